//! Passwords and keys: made once, and again only when somebody asks or `rotateEvery` has passed.

use super::{
    age,
    persist::{self, Persist, Want},
};
use crate::{
    api::{Algorithm, Generated, PREVIOUS, PRIVATE, PUBLIC, Role, Source, VALUE},
    material::{self, Fields, PrivateKey},
    model::{
        Fault, Reason,
        state::{RotationRequest, State},
        tasks::GenerateKey,
    },
    plan::{
        effects::{Effects, Problems},
        input::Input,
    },
};

pub fn run(input: &Input, state: &mut State, problems: &Problems) -> Effects {
    let mut effects = Effects::default();
    age::forget_unused(input, state);
    for (name, source) in &input.spec.sources {
        if let Role::Generated(kind) = source.role()
            && problems.may_make(state, name)
            && let Err(fault) = update(input, state, &mut effects, name, source, kind)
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
    source: &Source,
    kind: Generated,
) -> Result<(), Fault> {
    let current = state.generated(kind).get(name).cloned();
    let is_old = age::is_due(input, state, name, source);
    let want = Want::new(state.requested.get(name), current.is_none() || is_old);
    let is_undo = state.requested.get(name).is_some_and(RotationRequest::is_undo);
    let next = |state: &mut State, effects: &mut Effects, old: Option<&Fields>| {
        if !is_undo {
            return generate(input, state, effects, name, kind, old);
        }
        let none = || Fault::stalled(Reason::ValueLost, "it has no previous value; rotate it to get a new one");
        old.and_then(|newest| state.previous_value(kind, name, newest)).ok_or_else(none)
    };

    let mut made_at = None;
    let fields = match (source.persist_path(), &current) {
        (None, Some(current)) if want == Want::Nothing => current.clone(),
        (None, _) => {
            let fields = next(state, effects, current.as_ref())?;
            state.requested.remove(name);
            state.created.remove(name);
            fields
        }
        (Some(path), _) => {
            let takes_at_once = &|held: &Fields| matches!(complete(kind, held), Ok(Some(_)));
            let job = Persist { source: name, path, local: current.clone(), want, takes_at_once };
            let held = persist::sync(input, state, effects, job, |state, effects, old| {
                Ok(age::stamped(source, old, next(state, effects, old)?, input.now))
            })?;
            let incomplete = || {
                Fault::stalled(
                    Reason::InvalidValue,
                    "it lacks the field that holds the password or private key; write that field there",
                )
            };
            let fields = complete(kind, &held.fields).and_then(|fields| fields.ok_or_else(incomplete));
            let fields = fields.map_err(|fault| persist::at_path(fault, path))?;
            if held.is_wanted {
                state.requested.remove(name);
            }
            made_at = age::stamp_of(&held.fields);
            fields
        }
    };
    if current.is_some_and(|current| current != fields) {
        let what = if is_undo { "its previous value again" } else { "a new value" };
        effects.announce(Reason::Rotated, format!("source {name} has {what}"));
        // Somebody else may have written the value and left the time of an earlier one beside it.
        made_at = None;
        state.created.remove(name);
    }
    state.set_generated(kind, name, fields);
    age::keep_clock(input, state, effects, name, made_at);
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
        plan::fixture::{Fixture, at, fields},
    };

    #[test]
    fn a_value_is_rotated_once_when_it_is_old_however_many_periods_have_passed() {
        // The columns: when it was made, whether it is rotated, and when it is due next.
        let cases = [
            (None, false, 100),
            (Some(-99), false, 1),
            (Some(-100), true, 100),
            (Some(-950), true, 100),
            (Some(9000), false, 100),
        ];
        for (created, is_rotated, due) in cases {
            Fixture::new(json!({"sources": {"pw": {"password": {"rotateEvery": "100s"}}}})).step(|input, state| {
                state.passwords = [("pw".into(), fields(&[("value", "old"), ("previous", "old")]))].into();
                state.created.extend(created.map(|seconds| ("pw".into(), at(seconds))));
                let effects = run(input, state, &Problems::default());
                assert_eq!(state.passwords["pw"]["value"] != Hidden::new("old"), is_rotated, "{created:?}");
                assert_eq!(effects.wake, Some(at(due)), "{created:?}");
                let once = state.clone();
                assert!(run(input, state, &Problems::default()).events.is_empty() && *state == once, "{created:?}");
            });
        }
    }

    #[test]
    fn an_old_value_stays_while_a_secret_that_holds_it_is_yet_to_be_adopted() {
        let ours = Some("keys=pw whole=true");
        for (home, mark, is_rotated) in [(None, None, false), (None, ours, true), (Some("apps"), None, true)] {
            let sources = json!({"pw": {"password": {"rotateEvery": "100s"}}});
            let (secrets, namespaces) = (json!([{"name": "web", "include": ["pw"]}]), home.map(|_| json!({})));
            let mut fixture = Fixture::new(
                json!({"home": home, "namespaces": namespaces, "sources": sources, "secrets": secrets, "adopt": "IfEqual"}),
            );
            fixture.secret("web", &[("pw", "old")], mark);
            fixture.step(|input, state| {
                state.passwords = [("pw".into(), fields(&[("value", "old"), ("previous", "old")]))].into();
                state.created.insert("pw".into(), at(-100));
                assert!(run(input, state, &Problems::default()).problems.failed.is_empty());
                assert_eq!(state.passwords["pw"]["value"] != Hidden::new("old"), is_rotated, "{home:?}, {mark:?}");
            });
        }
    }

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
