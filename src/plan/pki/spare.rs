//! Keeping a revocation from the roots that join a source's set after it was asked for.
//!
//! A revocation can stay open for long, as when it waits for Vault. An edit may meanwhile bring a certificate or a
//! target to its source, along with roots that nobody has revoked. Those are *spared*: they outlast the revocation,
//! and then get the usual overlap.

use crate::{
    api::annotations::REVOKE,
    material::Certificate,
    model::state::{Retiring, State},
    plan::input::Input,
};

/// Marks the old roots that an open revocation must leave, and no others. It comes after each step that adds old roots.
pub fn run(input: &Input, state: &mut State) {
    let Some(stored) = input.stored else { return };
    // A new `revoke` is for every root that is there.
    let is_revoked_anew = stored.requests.get(REVOKE) != state.requests.get(REVOKE);
    for (source, authority) in &mut state.authorities {
        let may_spare = authority.has_open_revocation() && !is_revoked_anew;
        let records = state.slots.values_mut().filter(|record| record.root == *source);
        for old in records.flat_map(|record| &mut record.inherited).chain(&mut authority.retiring) {
            old.set_spared(may_spare && is_beyond_revocation(stored, source, &old.anchor));
        }
    }
}

/// A root that the source has had keeps its standing. One that joins it is spared, unless it is being revoked where
/// it comes from.
fn is_beyond_revocation(stored: &State, source: &str, anchor: &Certificate) -> bool {
    if let Some(known) = find_old(stored, source, anchor) {
        return known.is_spared();
    }
    let is_own = stored.authorities.get(source).is_none_or(|authority| authority.bundle(&[]).contains(&anchor));
    !is_own && !stored.authorities.keys().any(|other| is_being_revoked(stored, other, anchor))
}

fn is_being_revoked(state: &State, source: &str, anchor: &Certificate) -> bool {
    let Some(authority) = state.authorities.get(source).filter(|authority| authority.has_open_revocation()) else {
        return false;
    };
    if let Some(old) = find_old(state, source, anchor) {
        return !old.is_spared();
    }
    let is_replacement = !authority.is_asked_to_revoke() && authority.newest().anchors.contains(anchor);
    !is_replacement && authority.bundle(&[]).contains(&anchor)
}

fn find_old<'s>(state: &'s State, source: &str, anchor: &Certificate) -> Option<&'s Retiring> {
    let inherited = state.slots.values().filter(|record| record.root == source).flat_map(|record| &record.inherited);
    state.authorities.get(source)?.retiring.iter().chain(inherited).find(|old| old.anchor == *anchor)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::state::SlotRecord,
        plan::fixture::{Fixture, authority, root},
    };

    #[test]
    fn a_root_that_joins_during_a_revocation_is_spared_unless_it_is_revoked_too() {
        // The root C joins. The columns: the stored roots of its new source, those of another, and whether it is spared.
        let cases = [
            ("A +B revoking", "C", true),
            ("B -A revoking", "C", true),
            ("A +B revoking", "C -A revoking", true),
            ("A +B revoking", "C +B revoking", false),
            ("A +B revoking", "B -C revoking", false),
            ("A +B -C revoking", "C", false),
            ("A +B", "C", false),
        ];
        for (own, other, expected) in cases {
            let mut fixture = Fixture::new(json!({"sources": {"ca": {"ca": {}}}}));
            fixture.store(|state| {
                state.authorities = [("ca".into(), authority(own)), ("other".into(), authority(other))].into();
            });
            fixture.step(|input, state| {
                let anchor = root('C').anchors.remove(0);
                let inherited = vec![Retiring { anchor: anchor.clone(), since: None }];
                state.slots.insert("slot".into(), SlotRecord { root: "ca".into(), service: None, inherited });
                state.authorities.get_mut("ca").unwrap().retire([anchor]);
                run(input, state);
                let joined = [state.authorities["ca"].retiring.last().unwrap(), &state.slots["slot"].inherited[0]];
                assert_eq!(joined.map(Retiring::is_spared), [expected; 2], "{own}, beside {other}");
            });
        }
    }
}
