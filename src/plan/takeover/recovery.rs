//! The start of a recovery: the state catches up with the marks that are ahead of it.

use std::collections::BTreeSet;

use crate::{
    model::{Event, HIGHEST_REVISION, Reason, digests, state::State},
    plan::input::{Input, marks_ahead},
};

/// How many ids from earlier recoveries are kept.
const FORMER_IDS: usize = 16;

/// Gives the warning that tells users about it.
pub fn begin(input: &Input, state: &mut State) -> Event {
    let ahead = marks_ahead(input.stored, &input.outputs, &input.targets);
    let mut former_ids: BTreeSet<_> = ahead.iter().filter_map(|mark| mark.state.clone()).collect();
    former_ids.extend(state.former_ids.iter().take(FORMER_IDS).cloned());
    if let Some(newest) = ahead.iter().max_by_key(|mark| mark.revision) {
        if newest.revision < HIGHEST_REVISION / 4 {
            state.revision = state.revision.max(newest.revision);
            if let (None, Some(id)) = (input.stored, &newest.state) {
                state.id = id.clone();
            }
        } else {
            // No real count gets this high, and going on from it would run out of numbers.
            former_ids.insert(state.id.clone());
            state.id = digests::next_state_id(&state.key, &state.id);
        }
    }
    former_ids.remove(&state.id);
    state.former_ids = former_ids;

    // What was under way may have been finished, or undone, since.
    state.requested.clear();
    state.leases.clear();
    state.replaced.clear();
    state.restarts.clear();
    state.fetched.clear();
    state.persisted.clear();
    state.slots.clear();

    let what = if input.stored.is_none() { "is missing" } else { "is older than what is published" };
    let message = format!("{} {what}; the published values were taken over", input.observed.owner.state_secret());
    Event::warning(Reason::StateRecovered, message)
}
