//! Passwords and keys: made once, and again only when somebody asks.

use super::persist::{self, Persist, Want};
use crate::{
    api::{Algorithm, Generated, PREVIOUS, PRIVATE, PUBLIC, Role, VALUE},
    material::{self, Fields, PrivateKey},
    model::{Fault, Reason, state::State, tasks::GenerateKey},
    plan::{
        effects::{Effects, Problems},
        input::Input,
    },
};

pub fn run(input: &Input, state: &mut State, problems: &Problems) -> Effects {
    let mut effects = Effects::default();
    for (name, source) in &input.spec.sources {
        if let Role::Generated(kind) = source.role()
            && problems.may_make(state, name)
            && let Err(fault) = update(input, state, &mut effects, name, kind, source.persist_path())
        {
            effects.source_failed(name, fault);
        }
    }
    effects
}

fn update(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    kind: Generated,
    persist_path: Option<&str>,
) -> Result<(), Fault> {
    let current = state.generated(kind).get(name).cloned();
    let want = Want::new(state.requested.get(name), current.is_none());
    let fields = match persist_path {
        None if want == Want::Nothing => return Ok(()),
        None => {
            let fields = generate(input, state, effects, name, kind, current.as_ref())?;
            state.requested.remove(name);
            fields
        }
        Some(path) => {
            let takes_at_once = &|held: &Fields| matches!(complete(kind, held), Ok(Some(_)));
            let job = Persist { source: name, path, local: current.clone(), want, takes_at_once };
            let held = persist::sync(input, state, effects, job, |state, effects, old| {
                generate(input, state, effects, name, kind, old)
            })?;
            let incomplete = || Fault::stalled(Reason::InvalidValue, "it lacks the source's main field");
            let fields = complete(kind, &held.fields).and_then(|fields| fields.ok_or_else(incomplete));
            let fields = fields.map_err(|fault| persist::at_path(fault, path))?;
            if held.is_wanted {
                state.requested.remove(name);
            }
            fields
        }
    };
    if current.is_some_and(|current| current != fields) {
        effects.announce(Reason::Rotated, format!("source {name} has a new value"));
    }
    state.generated_mut(kind).insert(name.into(), fields);
    Ok(())
}

fn generate(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    kind: Generated,
    old: Option<&Fields>,
) -> Result<Fields, Fault> {
    match kind {
        Generated::Key(settings) => {
            let key = new_key(input, state, effects, name, settings.algorithm.unwrap_or_default())?;
            let format = settings.format.unwrap_or_default();
            state.next_epoch(name);
            Ok([(PRIVATE.into(), key.to_pem(format)?), (PUBLIC.into(), key.public(format)?)].into())
        }
        Generated::Password(settings) => {
            let value = material::password(&settings.shape())?;
            let previous = old.and_then(|old| old.get(VALUE)).unwrap_or(&value).clone();
            Ok([(VALUE.into(), value), (PREVIOUS.into(), previous)].into())
        }
    }
}

/// A new private key. RSA is too slow for a plan, so it comes from a task, which gives the same key until the
/// source's epoch moves on.
pub fn new_key(
    input: &Input,
    state: &State,
    effects: &mut Effects,
    source: &str,
    algorithm: Algorithm,
) -> Result<PrivateKey, Fault> {
    let task = GenerateKey { source: source.into(), epoch: state.epoch(source), algorithm };
    if algorithm.is_rsa() { effects.ask(input.observed, task).cloned() } else { task.run() }
}

/// All fields of a password or key, from some that came from elsewhere. `None` if the main one is not among them.
pub fn complete(kind: Generated, found: &Fields) -> Result<Option<Fields>, Fault> {
    match kind {
        Generated::Password(_) => {
            let Some(value) = found.get(VALUE) else { return Ok(None) };
            let previous = found.get(PREVIOUS).unwrap_or(value);
            Ok(Some([(VALUE.into(), value.clone()), (PREVIOUS.into(), previous.clone())].into()))
        }
        Generated::Key(settings) => {
            let Some(private) = found.get(PRIVATE) else { return Ok(None) };
            let key = PrivateKey::parse(private.expose()).map_err(|error| Fault::from(error).at(PRIVATE))?;
            let public = match found.get(PUBLIC) {
                None => key.public(settings.format.unwrap_or_default())?,
                Some(public) if key.has_public(public.expose()) => public.clone(),
                Some(_) => {
                    let message = "the public key does not belong to the private key";
                    return Err(Fault::stalled(Reason::InvalidValue, message));
                }
            };
            Ok(Some([(PRIVATE.into(), private.clone()), (PUBLIC.into(), public)].into()))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        material::Hidden,
        model::state::RotationRequest,
        plan::fixture::{Fixture, fields},
    };

    #[test]
    fn a_password_is_made_when_it_is_missing_or_requested_and_nothing_forbids_it() {
        let cases = [
            ("", true),
            ("stored", false),
            ("stored requested", true),
            ("blocked", false),
            ("lost", false),
            ("stored requested lost", false),
        ];
        for (facts, is_made) in cases {
            Fixture::new(json!({"sources": {"pw": {"password": {}}}})).step(|input, state| {
                let mut problems = Problems::default();
                for fact in facts.split_whitespace() {
                    match fact {
                        "stored" => state.passwords = [("pw".into(), fields(&[("value", "old")]))].into(),
                        "requested" => state.requested = [("pw".into(), RotationRequest::default())].into(),
                        "blocked" => problems.blocked = [("pw".into(), Fault::pending(""))].into(),
                        _ => state.lost = ["pw".into()].into(),
                    }
                }
                let before = state.passwords.clone();
                let effects = run(input, state, &problems);
                assert_eq!(state.passwords != before, is_made, "{facts}");
                let is_rotated = is_made && !before.is_empty();
                assert_eq!(effects.events.len(), usize::from(is_rotated), "{facts}");
                if is_rotated {
                    assert_eq!(state.passwords["pw"]["previous"], Hidden::new("old"));
                    assert!(state.requested.is_empty());
                }
            });
        }
    }
}
