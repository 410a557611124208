//! What a rotation needs to know about those who use its roots.
//!
//! A *member* is anything that trusts a source's roots or serves certificates from them. The steps of a rotation
//! see no object, only this evidence, and each step waits for every member. The Secrets, targets and workloads of
//! the SecretSource itself are one member, which is in `own_member`.

use std::{collections::BTreeSet, fmt::Display};

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{
        Fault, ObjectRef, ServicePort,
        state::{Authority, State},
    },
    plan::{
        effects::{Answers, Effects},
        publish::restart,
        time::after,
    },
};

/// A clock that started further ahead than this was set by a wrong time, and starts again.
const SKEW: SignedDuration = SignedDuration::from_mins(5);
/// How long a rollout may take after a step is due before the rotation counts as held.
const ROLLOUT_PATIENCE: SignedDuration = SignedDuration::from_mins(10);

pub trait Member {
    /// Whether it trusts the newest root of `roots`.
    fn trust(&self, roots: &Roots) -> Trust;

    /// Whether all that it publishes comes from the active root of `roots`.
    fn switch(&self, roots: &Roots) -> Switch;
}

/// The set of roots that a member is asked about. A member that has not seen this very set must make the step wait.
pub struct Roots<'a> {
    pub authority: &'a Authority,
    /// The draft of the state that holds the set.
    pub state: &'a State,
    /// While answers are pending, something that is missing may still come without the step.
    pub answers: Answers,
}

/// One member's evidence for the Trust step.
#[derive(Clone, Debug)]
pub enum Trust {
    /// Somewhere it lacks the new root, so `settle` starts again.
    Lacking(Wait),
    /// It has the new root, but has not been read back with the whole set. A `settle` that has started runs on.
    Unconfirmed(Wait),
    /// `rollout` is a workload that does not run with the whole set yet.
    Confirmed { rollout: Option<ObjectRef> },
}

/// One member's evidence for the Retire step.
#[derive(Clone, Debug)]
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
