//! What a rotation needs to know about those who use its roots.
//!
//! A *member* is anything that trusts a source's roots or serves certificates from them. The steps of a rotation
//! see no object, only this evidence, and each step waits for every member. The Secrets, targets and workloads of
//! the SecretSource itself are one member; `own_evidence` speaks for it.

use std::{collections::BTreeSet, fmt::Display};

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{Fault, ObjectRef, ServicePort},
    plan::{effects::Effects, publish::restart, time::after},
};

/// A clock that started further ahead than this was set by a wrong time, and starts again.
const SKEW: SignedDuration = SignedDuration::from_mins(5);
/// How long a rollout may take after a step is due before the rotation counts as held.
const ROLLOUT_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// One member's evidence for the Trust step.
#[derive(Clone, Debug, Default)]
pub struct TrustEvidence {
    /// Somewhere it lacks the new root, so `settle` starts again.
    pub lacks_new_root: bool,
    /// What has not been read back yet with the whole set of roots.
    pub unwritten: Option<Wait>,
    /// A workload that does not run with the whole set yet.
    pub rollout: Option<ObjectRef>,
}

/// One member's evidence for the Retire step.
#[derive(Clone, Debug, Default)]
pub struct RetireEvidence {
    /// What may still publish a certificate from an old root.
    pub unswitched: Option<Wait>,
    /// A workload that does not run with the new certificates yet.
    pub rollout: Option<ObjectRef>,
    /// The Services whose Pods `verify` looks at.
    pub services: BTreeSet<ServicePort>,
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

/// Gives when a clock started, and starts it now if it has not.
pub fn start_clock(since: &mut Option<Timestamp>, now: Timestamp) -> Timestamp {
    let start = since.filter(|since| *since <= after(now, SKEW)).unwrap_or(now);
    *since = Some(start);
    start
}

/// Waits for a workload, if there is one, on behalf of a step that has been `due` since then.
pub fn await_rollout(
    workload: Option<&ObjectRef>,
    due: Timestamp,
    now: Timestamp,
    effects: &mut Effects,
) -> Result<(), Wait> {
    let Some(workload) = workload else { return Ok(()) };
    restart::poll(effects, now);
    let what = format!("the rollout of {workload}");
    Err(if now < after(due, ROLLOUT_PATIENCE) { Wait::Passing(what) } else { Wait::Held(what) })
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
