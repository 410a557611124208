//! A state that is lost or behind: it catches up with the marks that are ahead of it, or else we start over.

use std::collections::BTreeSet;

use crate::{
    api::Source,
    model::{Event, HIGHEST_REVISION, Reason, digests, state::State},
    plan::{
        effects::Problems,
        input::{Input, marks_ahead},
        sources::has_material,
    },
};

/// How many ids from earlier recoveries are kept.
const FORMER_IDS: usize = 16;
/// A restore beside a running controller is skipped or undone, one object at a time. This is how it succeeds.
const WAY_BACK: &str = "to go back to the values in a backup, set spec.suspend, delete the state Secret and the \
                        published Secrets, restore them all, and unset spec.suspend";

/// Gives the warning that tells users about it.
pub fn begin(input: &Input, state: &mut State) -> Event {
    let ahead = marks_ahead(input);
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
    state.created.clear();

    let what = match input.stored {
        None => "is missing",
        Some(stored) if ahead.iter().all(|mark| mark.state.as_ref() == Some(&stored.id)) => {
            "is older than what is published"
        }
        Some(_) => "is not the state Secret that the published values come from",
    };
    let secret = input.observed.owner.state_secret();
    let outcome = if input.spec.is_cluster_wide() {
        "values were taken over only from the copies in the home namespace, and all other copies now get those values"
            .into()
    } else {
        format!("the published values were taken over; {WAY_BACK}")
    };
    Event::warning(Reason::StateRecovered, format!("{secret} {what}; {outcome}"))
}

/// The warning that values are about to be made anew, because the state was deleted and nothing published is left.
pub fn starting_over(input: &Input, state: &State, problems: &Problems) -> Option<Event> {
    if input.stored.is_some() || input.is_recovering() || !input.observed.state_was_deleted {
        return None;
    }
    let is_made_anew = |name: &String, source: &Source| {
        source.is_made_here()
            && source.persist_path().is_none()
            && input.users_of(name).any(|output| output.may_serve(name))
            && !has_material(input, state, name)
            && problems.may_make(state, name)
    };
    if !input.spec.sources.iter().any(|(name, source)| is_made_anew(name, source)) {
        return None;
    }
    let secret = input.observed.owner.state_secret();
    Some(Event::warning(Reason::StartedOver, format!("{secret} was deleted, so new values were generated; {WAY_BACK}")))
}
