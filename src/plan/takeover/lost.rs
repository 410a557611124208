//! Values that were published, and that the state does not know for sure.

use crate::{
    api::Role,
    model::state::State,
    plan::{
        effects::{Effects, Problems},
        encodings::Lookup,
        input::{Input, Output, Use, is_ahead},
        publish::render,
        sources::{self, has_material},
    },
};

/// Whether a source that could not be taken over has a value that somebody may be using.
pub fn was_published(input: &Input, state: &State, name: &str) -> bool {
    let Some(source) = input.spec.sources.get(name) else { return false };
    // The provider still has what was persisted.
    if source.persist_path().is_some() {
        return false;
    }
    // A request for a new value is the answer to a loss.
    let was_answered =
        state.requested.contains_key(name) || (state.handled.contains_key(name) && !state.lost.contains(name));
    if was_answered && !input.is_recovering() {
        return false;
    }

    // A certificate that is gone can be issued again without harm. A password or a key cannot.
    let is_irreplaceable = matches!(source.role(), Role::Generated(_));
    let has_published = input.outputs.iter().flat_map(|output| &output.mark).any(|mark| is_ahead(mark, input.stored));
    let is_gone_with_secret =
        |output: &Output| output.live.is_none() && has_published && !has_material(input, state, name);
    let is_marked = |output: &Output, used: &Use| match (&output.mark, &used.key) {
        (Some(mark), Some(key)) => input.is_recovering() && mark.names(key),
        _ => false,
    };
    input.outputs.iter().any(|output| {
        output.uses_of(name).filter(|used| used.access.may_serve()).any(|used| {
            input.adoptable_value(output, used).is_some()
                || (is_irreplaceable && (is_marked(output, used) || is_gone_with_secret(output)))
        })
    })
}

/// A stored value that is in doubt is right after all if it gives what is published.
pub fn confirm_lost(input: &Input, state: &mut State, problems: &Problems) -> Effects {
    let mut effects = Effects::default();
    let in_doubt: Vec<_> = state.lost.iter().filter(|name| has_material(input, state, name)).cloned().collect();
    for name in in_doubt {
        state.lost.remove(&name);
        let values = effects.unpack(sources::resolve(input, state, problems));
        let sources = Lookup { observed: input.observed, values: &values, problems };
        let gives_published = |output: &Output| {
            let Some(live) = output.live else { return true };
            let Ok(rendered) = render(input, state, &mut effects, &sources, output) else { return false };
            let mut keys = output.uses_of(&name).filter_map(|used| used.key.as_ref());
            rendered.is_fresh() && keys.all(|key| rendered.data.get(key) == live.data.get(key))
        };
        if !input.users_of(&name).all(gives_published) {
            state.lost.insert(name);
        }
    }
    effects
}
