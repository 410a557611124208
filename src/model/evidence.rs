//! What a rotation needs to know about those who use its roots.

use std::{collections::BTreeSet, fmt::Display};

use super::{Fault, ObjectRef, ServicePort};

/// One member's evidence for the Trust step.
#[derive(Clone, Debug, PartialEq)]
pub enum Trust {
    /// Somewhere it lacks the new root, so `settle` starts again.
    Lacking(Wait),
    /// It has the new root, but has not been read back with the whole set. A `settle` that has started runs on.
    Unconfirmed(Wait),
    /// `rollout` is a workload that does not run with the whole set yet.
    Confirmed { rollout: Option<ObjectRef> },
}

/// One member's evidence for the Retire step.
#[derive(Clone, Debug, PartialEq)]
pub enum Switch {
    /// It may still publish a certificate from an old root.
    Unconfirmed(Wait),
    Confirmed {
        /// A workload that does not run with the new certificates yet.
        rollout: Option<ObjectRef>,
        /// The Services whose Pods `verify` looks at.
        services: BTreeSet<ServicePort>,
    },
}

/// Why a step cannot be taken yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    /// It will pass by itself.
    Passing(String),
    /// It needs a person, so the SecretSource is `Degraded`.
    Held(String),
}

impl Wait {
    /// Waits for something, which is held up if it has a fault that is not our own work under way.
    pub fn on(what: impl Display, fault: Option<&Fault>) -> Self {
        match fault {
            Some(fault) if !fault.is_pending() => Self::Held(format!("{what}: {fault}")),
            _ => Self::Passing(what.to_string()),
        }
    }
}

#[cfg(test)]
impl Wait {
    pub fn describe(outcome: &Result<(), Self>) -> String {
        match outcome {
            Ok(()) => "goes on".into(),
            Err(Self::Passing(what)) => format!("waits for {what}"),
            Err(Self::Held(what)) => format!("held by {what}"),
        }
    }
}
