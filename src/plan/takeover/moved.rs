//! A state that was restored from another namespace, where its first owner may still be running.

use crate::{
    model::{Event, Observed, Owner, Reason, digests, state::State},
    plan::{input::Input, pki::settings::Settings},
};

/// Makes the state this SecretSource's own, and gives the event that tells users about it.
pub fn settle_in(input: &Input, state: &mut State, original: &Owner) -> Event {
    // The two states go their own ways from here, so the marks of one must not pass for those of the other.
    let id = digests::next_state_id(&state.key, &format!("{} {}", state.id, input.observed.owner));
    state.former_ids.insert(std::mem::replace(&mut state.id, id));

    // The original's Pods may be using these. They are forgotten, and so neither renewed nor revoked.
    state.leases.clear();
    state.replaced.clear();

    keep_authorities(input.observed, state, original);
    let secret = input.observed.owner.state_secret();
    Event::normal(
        Reason::StateMoved,
        format!(
            "{secret} comes from SecretSource {original}; its values are kept, and its leases stay with that \
             SecretSource"
        ),
    )
}

/// A CA's default common name holds the namespace. That it differs now is no edit, and must not rotate the CA.
fn keep_authorities(here: &Observed, state: &mut State, original: &Owner) {
    let there = Observed::new(original.clone(), here.spec.clone(), here.templates.clone(), here.cluster_domain.clone());
    for (name, source) in &here.spec.sources {
        if !source.is_ca() {
            continue;
        }
        let settings_of = if source.is_issued() { Settings::of_issued } else { Settings::of_root };
        let (Some(old), Some(new)) = (settings_of(&there, name), settings_of(here, name)) else { continue };
        let mut pairs = Vec::new();
        if let Some(issued) = state.issued.get_mut(name) {
            pairs.push(&mut issued.pair);
        }
        if let Some(authority) = state.authorities.get_mut(name) {
            pairs.push(&mut authority.active.pair);
            if let Some(staged) = &mut authority.staged {
                pairs.push(&mut staged.pair);
            }
        }
        for pair in pairs {
            if pair.made_for == old.made_for {
                pair.made_for = new.made_for.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        model::{
            HOME, Stored,
            state::{Claim, LeaseMethod, Replaced},
        },
        plan::{
            final_revocations,
            fixture::{Fixture, grant},
            takeover,
        },
    };

    #[test]
    fn only_a_state_from_another_namespace_gives_up_its_leases() {
        const OURS: Option<&str> = Some("owner=apps/web state=current revision=5 keys=pw");
        const COPIED: Option<&str> = Some("owner=old/web state=current revision=5 keys=pw");
        // The columns: the state's annotation, the mark on its Secret, and whether it has moved.
        let cases = [
            (Some("apps current"), OURS, false),
            (Some("apps current"), COPIED, false),
            (Some("old current"), None, true),
            (Some("old another"), OURS, false),
            (Some("apps another"), COPIED, true),
            (None, None, false),
            (None, OURS, false),
            (None, COPIED, true),
            (None, Some("owner=old/web state=another revision=5 keys=pw"), false),
        ];
        for (home, mark, has_moved) in cases {
            let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {}}}, "deletionPolicy": "Delete"}));
            fixture.secret("web", &[("pw", "x")], mark);
            fixture.store(|state| {
                state.claims.insert("web".into(), Claim { whole: true, adopted: false });
                let (source, path) = ("db".into(), "db/creds/app".into());
                state.replaced.push(Replaced { source, path, method: LeaseMethod::Get, grant: grant(60), since: None });
            });
            if let (Some(home), Stored::Found { meta, .. }) = (home, &mut fixture.observed.state) {
                meta.annotations.insert(HOME.into(), home.into());
            }
            assert_eq!(final_revocations(&fixture.observed).is_none(), has_moved, "{home:?}, {mark:?}");
            fixture.step(|input, state| {
                let events = takeover::run(input, state).events;
                let outcome = [!events.is_empty(), state.replaced.is_empty(), state.former_ids.contains("current")];
                assert_eq!(outcome, [has_moved; 3], "{home:?}, {mark:?}");
            });
        }
    }
}
