//! From the state and the values of sources to writes: of the state, of targets, of Secrets and of workloads.

mod applied;
pub mod bundles;
mod checks;
mod detach;
pub mod edition;
pub mod inherited;
pub mod metadata;
mod previous_owner;
mod release;
mod render;
pub mod restart;
pub mod rollout_record;
pub mod secret_type;
pub mod secrets;
mod state;
pub mod stores;
pub mod targets;
mod trust_gate;

pub use self::{
    bundles::Bundles,
    edition::Edited,
    render::render,
    restart::Rollouts,
    secrets::{Secret, Update},
};
use super::input::Input;
use crate::model::{Write, state::State};

/// How far the Secrets and their workloads have caught up with the state, and what the targets should hold.
pub struct Published<'a> {
    pub secrets: Vec<Secret<'a>>,
    pub rollouts: Rollouts,
    pub bundles: Bundles,
    /// A home has this in place of Secrets and rollouts.
    pub edited: Option<Edited<'a>>,
}

/// The writes of the first stage that has any. An object that has just refused a write does not hold the later
/// stages up, and is not tried again in this reconcile.
pub fn next_writes(input: &Input, draft: &State, published: &Published) -> Vec<Write> {
    match state::write(input, draft) {
        Some(write) => vec![write],
        None => next_publications(input, published),
    }
}

/// The same once the state is stored.
pub fn next_publications(input: &Input, published: &Published) -> Vec<Write> {
    let unrefused = |mut writes: Vec<Write>| {
        writes.retain(|write| !input.observed.refused.contains_key(&write.object));
        writes
    };
    let writes = unrefused(targets::writes(input, &published.bundles));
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
