//! What a rotation needs to know about those who use its roots.
//!
//! A *member* is anything that trusts a source's roots or serves certificates from them. The steps of a rotation
//! see no object, only this evidence, and each step waits for every member. The Secrets, targets and workloads of
//! the SecretSource itself are one member, which is in `own_member`. The copies of a ClusterSecretSource in each
//! namespace are another, in `copy_member`. The SecretSources in its trust domain run the steps themselves: see `peers`.

use jiff::{SignedDuration, Timestamp};

use crate::{
    model::{
        ObjectRef, Switch, Trust, Wait,
        state::{Authority, State},
    },
    plan::{
        effects::{Answers, Effects},
        publish::restart,
        time::after,
    },
};

/// How long a rollout or a vote may take after a step is due before the rotation counts as held.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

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
    Err(if now < after(due, PATIENCE) { Wait::Passing(what) } else { Wait::Held(what) })
}
