//! Mirroring the roots of a trust domain in the state of one of its members.
//!
//! A member stages and switches when its domain has. It may trust further roots of its own, such as the one of a
//! certificate that it has adopted, and retires those by itself.

use jiff::Timestamp;

use super::{cross_signed, revocation, stage, supplied, switch};
use crate::{
    api::{ClusterIssuerRef, RemoteIssuer},
    material::Certificate,
    model::{
        Fault, Reason,
        domain::{Domain, Signing},
        state::{Authority, Membership, Retiring, State},
    },
    plan::{
        effects::Effects,
        input::{Input, Output},
        time::after,
    },
};

pub fn follow(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    name: &str,
    issuer: &ClusterIssuerRef,
) -> Result<(), Fault> {
    let domain = input.read_domain(effects, name, issuer)?;
    mirror(state, effects, name, domain, Readers::of(input, name), input.now);
    supplied::confirm_signers(input, state, name);
    cross_signed::hand_down(state, name, input.now);
    if domain.signing == Signing::Remote {
        for leaf in input.spec.issued_by(name) {
            revocation::watch(input, state, effects, leaf, &RemoteIssuer::Cluster(issuer.clone()));
        }
    }
    Ok(())
}

/// Whether some program may be running with what a source's Secrets and targets hold now.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    Possible,
}

impl Readers {
    /// It looks at the objects, since the state may have been lost.
    fn of(input: &Input, root: &str) -> Self {
        let is_filled = |output: &Output| {
            let mut uses = output.uses.iter().filter(|used| input.spec.root_of(used.source) == Some(root));
            uses.any(|used| used.key.as_ref().zip(output.live).is_some_and(|(key, live)| live.data.contains_key(key)))
        };
        let mut slots = input.targets.iter().filter(|target| target.gets(root)).flat_map(|target| &target.slots);
        if input.outputs.iter().any(is_filled) || slots.any(|slot| !slot.bundle.is_empty()) {
            Self::Possible
        } else {
            Self::None
        }
    }
}

fn mirror(state: &mut State, effects: &mut Effects, name: &str, domain: &Domain, readers: Readers, now: Timestamp) {
    let known = state.memberships.remove(name).filter(|known| known.version.state == domain.version.state);
    let was_revoked = known.as_ref().is_some_and(|known| known.version.revocations < domain.version.revocations);
    let staged = domain.staged.as_ref().and_then(|root| root.anchors.first()).map(Certificate::fingerprint);
    let mut membership = Membership {
        version: domain.version.clone(),
        joined_with: known.as_ref().and_then(|known| known.joined_with.clone()).filter(|root| Some(&**root) == staged),
    };

    let mut next = Authority { staged: domain.staged.clone(), ..Authority::new(domain.active.clone()) };
    match state.authorities.get(name) {
        // It has served nothing and trusted nothing, so it need not wait for any clock.
        None if readers == Readers::None => {
            membership.joined_with = staged.map(String::from);
            let since = Some(after(now, -domain.pace.overlap));
            next.retiring =
                domain.retiring.iter().map(|old| Retiring { since: old.since.or(since), ..old.clone() }).collect();
        }
        None => next.retiring = domain.retiring.clone(),
        Some(before) => {
            next.retiring = shared_retiring(before, domain);
            if !was_revoked {
                next.retiring.extend(own_retiring(before, domain));
                // It has missed the Trust step, or comes from another CA. So it takes that step on its own.
                let trusted = before.bundle(&[]);
                next.receiving = before.receiving || !next.active.anchors.iter().all(|root| trusted.contains(&root));
            }
            if next.is_trusting() && next.newest().anchors == before.newest().anchors {
                next.trusted_since = before.trusted_since;
            }
            next.last_retirement = before.last_retirement.clone();
            next.adopted_bundle = before.adopted_bundle.clone();
            announce_steps(effects, name, before, &next);
        }
    }
    // The domain is about to drop these too, and the Retire step would drop them in each plan.
    next.retiring.retain(|old| old.anchor.not_after() > now);
    if was_revoked {
        effects.announce(Reason::RootRetired, format!("source {name} no longer trusts an old root (revoked)"));
        next.last_retirement = Some(Authority::REVOKED.into());
    }
    for record in state.slots.values_mut().filter(|record| record.root == name) {
        record.inherited.retain(|old| !was_revoked && !domain.holds(&old.anchor));
    }
    // The domain's state also changes for other reasons, which are not worth a write of ours.
    if let Some(known) = known
        && state.authorities.get(name) == Some(&next)
        && domain.version.follows(&known.version)
        && domain.version.revocations == known.version.revocations
    {
        membership.version = known.version;
    }
    state.authorities.insert(name.into(), next);
    state.memberships.insert(name.into(), membership);
}

/// The domain's old roots, with the clocks that the member has started for them.
fn shared_retiring(before: &Authority, domain: &Domain) -> Vec<Retiring> {
    let started = |anchor: &Certificate| before.retiring.iter().find(|old| old.anchor == *anchor)?.since;
    domain.retiring.iter().map(|old| Retiring { since: old.since.or(started(&old.anchor)), ..old.clone() }).collect()
}

/// The roots that the member trusts and the domain does not. If the member has voted to retire one, its clock has run
/// out already. If the domain went on without the member, its Pods may still serve that root.
fn own_retiring(before: &Authority, domain: &Domain) -> Vec<Retiring> {
    let started = |anchor: &Certificate| before.retiring.iter().find(|old| old.anchor == *anchor)?.since;
    let own = before.bundle(&[]).into_iter().filter(|anchor| !domain.holds(anchor));
    own.map(|anchor| Retiring { anchor: anchor.clone(), since: started(anchor) }).collect()
}

fn announce_steps(effects: &mut Effects, name: &str, before: &Authority, next: &Authority) {
    if next.staged.is_some() && next.newest().anchors != before.newest().anchors {
        stage::announce(effects, name);
    }
    if next.active.anchors != before.active.anchors {
        switch::announce(effects, name);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        model::domain::Issuer,
        plan::fixture::{Fixture, NOW, authority, describe},
    };

    /// The domain of a ClusterSecretSource with these roots. A `!` at the end stands for a finished revocation.
    fn domain(roots: &str, fence: u64) -> std::sync::Arc<Domain> {
        let spec = json!({"home": "ops", "namespaces": {}, "sources": {"ca": {"ca": {}}}, "issuer": {"from": "ca"}});
        let mut state = State::new().unwrap();
        (state.id, state.fence, state.revocations) = ("home".into(), fence, u64::from(roots.ends_with('!')));
        state.authorities.insert("ca".into(), authority(roots.trim_end_matches('!')));
        Issuer::of("company", &serde_json::from_value(spec).unwrap(), &state).unwrap().domain
    }

    #[test]
    fn a_member_follows_its_domain_and_keeps_an_old_root_only_while_it_needs_it() {
        // The columns: the domain's roots over time, who reads the member's objects at first, and the member's roots.
        let cases: [(&[&str], Readers, &str); 10] = [
            (&["A +B"], Readers::None, "A +B, joined with it"),
            (&["A +B"], Readers::Possible, "A +B"),
            (&["B -A"], Readers::None, "B -A, overlap started"),
            (&["B -A"], Readers::Possible, "B -A"),
            (&["A", "A +B"], Readers::None, "A +B"),
            (&["A", "A +B", "B -A", "B"], Readers::None, "B -A"),
            (&["B -A", "B"], Readers::None, "B -A, overlap started"),
            (&["A", "A +B", "A +C"], Readers::None, "A +C -B"),
            (&["A", "B"], Readers::None, "B -A, receiving"),
            (&["A", "B!"], Readers::None, "B"),
        ];
        for (history, readers, expected) in cases {
            let mut state = State::new().unwrap();
            for (fence, roots) in (1..).zip(history) {
                mirror(&mut state, &mut Effects::default(), "company", &domain(roots, fence), readers, NOW);
                let once = state.clone();
                mirror(&mut state, &mut Effects::default(), "company", &domain(roots, fence + 1), readers, NOW);
                assert!(state == once, "{history:?}: it changes with nothing new at {roots}");
            }
            let authority = &state.authorities["company"];
            let notes = [
                (state.memberships["company"].joined_with.is_some(), ", joined with it"),
                (authority.retiring.iter().any(|old| old.since.is_some()), ", overlap started"),
                (authority.receiving, ", receiving"),
            ];
            let notes: String = notes.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note).collect();
            assert_eq!(describe(authority) + &notes, expected, "{history:?}");
        }
    }

    #[test]
    fn a_member_has_readers_once_a_secret_holds_its_bundle() {
        let sources = json!({"company": {"clusterIssuer": {"name": "company"}}});
        let mut fixture = Fixture::new(json!({"sources": sources, "secrets": [{"include": ["company"]}]}));
        for (key, expected) in [("other", Readers::None), ("ca.crt", Readers::Possible)] {
            fixture.secret("web", &[(key, "text")], None);
            assert!(fixture.step(|input, _| Readers::of(input, "company")) == expected, "{key}");
        }
    }
}
