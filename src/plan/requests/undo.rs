//! `undo.<source>`: going back to an earlier value.

use crate::{
    api::{Role, Source},
    model::state::{RotationRequest, State},
    plan::input::Input,
};

/// Notes in the state what the source is to go back to, or says why it cannot.
pub fn run(input: &Input, state: &mut State, name: &str, request: RotationRequest) -> Result<(), String> {
    // A path that we know nothing of is followed, whatever it holds.
    if state.persisted.get(name).is_some_and(|known| known.disputed && known.pending.is_none()) {
        state.persisted.remove(name);
        return Ok(());
    }
    let is_being_persisted = state.persisted.get(name).is_some_and(|known| known.pending.is_some());
    if state.requested.contains_key(name) || is_being_persisted {
        return Err(format!("source {name} is still getting another value; ask again once it has that"));
    }
    let has_earlier = match input.spec.sources.get(name).map(Source::role) {
        Some(Role::Generated(kind)) => {
            let current = state.generated(kind).get(name).filter(|_| !state.lost.contains(name));
            current.and_then(|current| state.previous_value(kind, name, current)).is_some()
        }
        _ => state.has_former_cas(name),
    };
    if !has_earlier {
        return Err(format!("source {name} has no earlier value to go back to"));
    }
    state.requested.insert(name.into(), request);
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{effects::Problems, fixture::Fixture, sources::generated};

    #[test]
    fn a_password_or_key_goes_back_one_value_and_a_second_undo_returns() {
        for (source, field) in [(json!({"password": {}}), "value"), (json!({"key": {}}), "private")] {
            Fixture::new(json!({"sources": {"it": source}})).step(|input, state| {
                let request = |name: &str| RotationRequest { annotation: Some(format!("{name}.it=1")), revoke: false };
                let value = |state: &mut State| {
                    assert!(generated::run(input, state, &Problems::default()).problems.failed.is_empty());
                    state.passwords.get("it").or(state.keys.get("it")).unwrap()[field].clone()
                };
                let first = value(state);
                assert!(run(input, state, "it", request("undo")).unwrap_err().contains("no earlier value"));

                state.requested.insert("it".into(), request("rotate"));
                assert!(run(input, state, "it", request("undo")).unwrap_err().contains("still getting"));
                let second = value(state);
                assert_ne!(first, second);
                for expected in [first, second] {
                    run(input, state, "it", request("undo")).unwrap();
                    assert_eq!(value(state), expected);
                }
            });
        }
    }
}
