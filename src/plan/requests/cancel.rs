//! `cancel`: withdrawing a staged root.
//!
//! Only the switch lets anything be signed with a root, and it is a write of the same state. So a root that is still
//! staged is served by nobody, and can go at once.

use crate::{
    api::Source,
    model::{
        Reason,
        state::{Authority, State},
    },
    plan::{effects::Effects, input::Input, pki::roots},
};

/// Withdraws the new root of each of `roots`, or says why it changes nothing.
pub fn run(input: &Input, state: &mut State, effects: &mut Effects, roots: &[&str]) -> Result<(), String> {
    let mut rotating = Vec::new();
    for &name in roots {
        if let Some(authority) = state.authorities.get(name).filter(|authority| has_new_root(authority)) {
            check(input, name, authority)?;
            rotating.push(name);
        }
    }
    if rotating.is_empty() {
        return Err("no generated root is staged, so there is nothing to cancel; after the switch, only another \
                    rotation replaces the new root"
            .into());
    }
    for name in rotating {
        let Some(authority) = state.authorities.get_mut(name) else { continue };
        (authority.staged, authority.requested, authority.trusted_since) = (None, None, None);
        effects.announce(Reason::RootWithdrawn, format!("source {name} keeps its root, and the new one is withdrawn"));
    }
    Ok(())
}

fn has_new_root(authority: &Authority) -> bool {
    authority.staged.is_some() || authority.requested.is_some()
}

fn check(input: &Input, name: &str, authority: &Authority) -> Result<(), String> {
    let why = if authority.has_open_revocation() {
        "a revocation is under way, which cannot be taken back"
    } else if input.spec.sources.get(name).and_then(Source::persist_path).is_some() {
        "its new root is persisted in Vault, and another cluster may be using it already"
    } else if authority.active.pair.key.is_none() {
        "its root was taken over without its key, so only a new one can sign"
    } else if roots::must_replace(input, name, &authority.active) {
        "its root is due for renewal, or its settings were edited, so another would be staged at once; revert the \
         edit or change renewBefore first"
    } else {
        return Ok(());
    };
    Err(format!("the rotation of source {name} cannot be cancelled: {why}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::{
        fixture::{Fixture, authority, describe},
        pki::settings::Settings,
    };

    #[test]
    fn only_a_root_that_nobody_can_be_using_and_nothing_calls_for_is_withdrawn() {
        let cases = [
            (json!({"renewBefore": "1d"}), "A +B", Ok("A")),
            (json!({"renewBefore": "1d"}), "B +C -A", Ok("B -A")),
            (json!({"renewBefore": "1d"}), "A requested", Ok("A")),
            (json!({"renewBefore": "1d"}), "B -A", Err("after the switch")),
            (json!({"renewBefore": "1d"}), "A +B revoking", Err("revocation")),
            (json!({"renewBefore": "1d", "persist": "kv/ca"}), "A +B", Err("another cluster")),
            (json!({"renewBefore": "400d"}), "A +B", Err("is due")),
        ];
        for (settings, before, expected) in cases {
            Fixture::new(json!({"sources": {"ca": {"ca": settings}}})).step(|input, state| {
                let mut roots = authority(before);
                roots.active.pair.made_for = Settings::of_root(input.observed, "ca").unwrap().made_for;
                state.authorities.insert("ca".into(), roots.clone());
                let outcome = run(input, state, &mut Effects::default(), &["ca"]);
                let after = &state.authorities["ca"];
                match expected {
                    Ok(left) => {
                        assert_eq!((outcome, describe(after), has_new_root(after)), (Ok(()), left.into(), false))
                    }
                    Err(why) => assert!(outcome.unwrap_err().contains(why) && *after == roots, "{before}"),
                }
            });
        }
    }

    #[test]
    fn a_root_without_its_key_does_not_stay() {
        Fixture::new(json!({"sources": {"ca": {"ca": {}}}})).step(|input, state| {
            let mut roots = authority("A +B");
            roots.active.pair.key = None;
            state.authorities.insert("ca".into(), roots);
            assert!(run(input, state, &mut Effects::default(), &["ca"]).unwrap_err().contains("without its key"));
        });
    }
}
