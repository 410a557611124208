//! From the state and the values of sources to writes: of the state, of targets, of Secrets and of workloads.

mod applied;
mod checks;
mod detach;
mod metadata;
mod previous_owner;
mod release;
mod render;
pub mod restart;
mod secret_type;
pub mod secrets;
mod state;
pub mod targets;
mod trust_gate;

pub use self::{
    render::render,
    restart::Rollouts,
    secrets::{Secret, Update},
};
use super::input::Input;
use crate::model::{Write, state::State};

/// How far the Secrets and their workloads have caught up with the state.
pub struct Published<'a> {
    pub secrets: Vec<Secret<'a>>,
    pub rollouts: Rollouts,
}

/// The writes of the first stage that has any. An object that has just refused a write does not hold the later
/// stages up, and is not tried again in this reconcile.
pub fn next_writes(input: &Input, draft: &State, published: &Published) -> Vec<Write> {
    if let Some(write) = state::write(input, draft) {
        return vec![write];
    }
    let unrefused = |mut writes: Vec<Write>| {
        writes.retain(|write| !input.observed.refused.contains_key(&write.object));
        writes
    };
    let writes = unrefused(targets::writes(input, draft));
    if !writes.is_empty() {
        return writes;
    }
    let writes = unrefused(secrets::writes(&published.secrets));
    if !writes.is_empty() {
        return writes;
    }
    let writes = unrefused([release::writes(input), published.rollouts.writes.clone()].concat());
    if !writes.is_empty() {
        return writes;
    }
    // These come last, since a Secret that refuses one takes no other write in this reconcile.
    unrefused(secrets::detachments(&published.secrets))
}
