//! Writing the state, which is the commit point of every change.

use std::sync::Arc;

use super::metadata::{Collect, changed_owners};
use crate::{
    model::{Change, MetaPatch, Stored, Write, state::State},
    plan::input::{Input, Mode},
};

pub fn write(input: &Input, draft: &State) -> Option<Write> {
    if input.mode == Mode::Frozen {
        return None;
    }
    let meta = match &input.observed.state {
        Stored::Found { meta, .. } => Some(meta),
        Stored::Missing | Stored::Unusable(_) => None,
    };
    let owners = meta.map_or(&[][..], |meta| &meta.owners);
    let object = input.observed.owner.state_secret();
    let new_owners = changed_owners(input.observed, &object, owners, Collect::by_policy(input.spec));
    let has_changed = match input.stored {
        Some(stored) => stored != draft,
        // The marks of copies always name a state.
        None => input.is_recovering() || draft.is_worth_storing() || input.spec.is_cluster_wide(),
    };
    let change = if has_changed {
        Change::State { state: Arc::new(next_revision(input, draft)), owners: new_owners.unwrap_or(owners.to_vec()) }
    } else if meta.is_some() && new_owners.is_some() {
        Change::Meta(MetaPatch { owners: new_owners, ..MetaPatch::default() })
    } else {
        return None;
    };
    Some(Write { object, version: meta.map(|meta| meta.version.clone()), change })
}

/// A change of trust also moves the fence, so that every mark is written again before the next step.
fn next_revision(input: &Input, draft: &State) -> State {
    let mut state = draft.clone();
    state.revision += 1;
    state.choose_format(input.spec);
    if input.is_recovering() || input.stored.is_none_or(|stored| !stored.trusts_as(draft)) {
        state.fence = state.revision;
    }
    state
}
