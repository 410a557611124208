//! Taking over a password or a key.

use super::{Takeover, read_back::read_back};
use crate::{
    api::{Generated, PREVIOUS, VALUE},
    material::Fields,
    model::{
        Fault,
        state::{Persistence, State},
    },
    plan::{input::Input, sources::generated::complete},
};

pub(super) fn take_over(
    input: &Input,
    state: &mut State,
    name: &str,
    kind: Generated,
    persist_path: Option<&str>,
) -> Result<Takeover, Fault> {
    store(input, state, name, kind, persist_path, &read_back(input, name)?.fields)
}

/// Puts the fields that are published into the state, if the main one is among them.
pub(super) fn store(
    input: &Input,
    state: &mut State,
    name: &str,
    kind: Generated,
    persist_path: Option<&str>,
    published: &Fields,
) -> Result<Takeover, Fault> {
    let Some(mut fields) = complete(kind, published)? else { return Ok(Takeover::NothingPublished) };

    // A stored value that agrees is kept, since it knows the fields that are not published.
    let stored = state.generated(kind).get(name);
    let agrees = stored.is_some_and(|stored| published.iter().all(|(field, value)| stored.get(field) == Some(value)));
    if !agrees {
        // The password that the state remembers was the one before.
        if matches!(kind, Generated::Password(_))
            && !published.contains_key(PREVIOUS)
            && let Some(older) = stored.and_then(|stored| stored.get(VALUE))
        {
            fields.insert(PREVIOUS.into(), older.clone());
        }
        state.generated_mut(kind).insert(name.into(), fields);
    }
    if let Some(path) = persist_path
        && !input.is_recovering()
    {
        state
            .persisted
            .insert(name.into(), Persistence { path: path.into(), disputed: true, ..Persistence::default() });
    }
    Ok(Takeover::Taken)
}
