//! Keeping the state within the size of a Secret.
//!
//! A state that cannot be written stops every source, also a certificate that is about to expire. So the source that
//! would overflow it is *refused*: the plan is made again, and that source keeps what is stored for it.

use std::collections::BTreeSet;

use super::{
    Plan,
    effects::{Effects, Problems},
    input::Input,
};
use crate::{
    api::limits,
    model::{Change, Fault, Reason, state::State},
};

/// A source that grows by more than [`SMALL_GROWTH`] must leave this much room for the rotations of the others.
const RESERVE: usize = 64 * 1024;
const SMALL_GROWTH: usize = 16 * 1024;

/// Makes plans until the state fits. `run_steps` takes the effects to start from, which name the refused sources.
pub fn plan_within(input: &Input, run_steps: impl Fn(Effects) -> Result<Plan, Fault>) -> Result<Plan, Fault> {
    let mut refused = BTreeSet::new();
    let mut plan = run_steps(Effects::default())?;
    while let Some(source) = overflowing_source(input, &plan)
        && refused.insert(source)
    {
        // Without the answers that overflowed the state, they would be asked for again and again.
        let mut effects = Effects { tasks: plan.tasks, ..Effects::default() };
        for source in &refused {
            effects.problems.blocked.insert(source.to_string(), too_large());
            effects.source_failed(source, too_large());
        }
        plan = run_steps(effects)?;
    }
    Ok(plan)
}

pub fn is_refused(problems: &Problems, source: &str) -> bool {
    problems.blocked.get(source).is_some_and(|fault| fault.reason == Reason::TooLarge)
}

fn too_large() -> Fault {
    let limit = limits::SECRET_BYTES;
    let advice = "make it smaller, or move it to a SecretSource of its own";
    Fault::stalled(
        Reason::TooLarge,
        format!("it does not fit into the state Secret, which holds {limit} bytes; {advice}"),
    )
}

/// The source that has grown most, if the plan writes a state that has no room for that.
fn overflowing_source<'i>(input: &'i Input, plan: &Plan) -> Option<&'i str> {
    let Change::State { state, .. } = &plan.writes.first()?.change else { return None };
    let size = state.encoded_len();
    if size <= limits::SECRET_BYTES - RESERVE {
        return None;
    }
    let growths = input.spec.sources.keys().map(|name| (growth(input.stored, state, name), name.as_str()));
    let (growth, source) = growths.max()?;
    let harmless_growth = if size > limits::SECRET_BYTES { 0 } else { SMALL_GROWTH };
    (growth > harmless_growth).then_some(source)
}

fn growth(stored: Option<&State>, next: &State, source: &str) -> usize {
    next.share_of(source).saturating_sub(stored.map_or(0, |stored| stored.share_of(source)))
}
