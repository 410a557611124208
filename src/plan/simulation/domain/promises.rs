//! What must hold after each change, and at the end. It is judged from the objects and the Pods alone.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::{
    super::{
        promises::{Promise, Verdict},
        scenario::SETTLE,
        world::ensure,
    },
    coverage::Situation,
    party::Party,
    roots::{Register, Root, Roots},
    specs::home,
    world::{Sent, World},
};
use crate::{
    api::{DEGRADED, Phase, READY},
    material::Hidden,
    model::{Owner, OwnerKind, state::Authority},
};

/// What has been seen so far.
#[derive(Default)]
pub struct Ledger {
    pub register: Register,
    /// The roots in the home's state, and the active one of them.
    pub current: Roots,
    pub active: Option<Root>,
    /// When each root came into the home's state.
    staged_at: BTreeMap<Root, Timestamp>,
    /// The roots that the home had when `revoke` was set.
    pub revoked: Roots,
    /// The same for any request for a new root.
    pub replaced: Roots,
    /// The namespace in which each private key was first seen.
    keys: BTreeMap<Hidden, Arc<str>>,
}

impl Ledger {
    fn is_revoking(&self) -> bool {
        !self.revoked.is_disjoint(&self.current)
    }
}

impl World {
    fn authority(&self) -> Option<&Authority> {
        self.home().cluster.state()?.authorities.get("root")
    }

    pub fn phase(&self) -> Phase {
        match self.authority() {
            Some(authority) if authority.is_trusting() => Phase::Trusting,
            Some(authority) if !authority.retiring.is_empty() => Phase::Overlapping,
            Some(_) | None => Phase::Idle,
        }
    }

    pub fn note_status(&mut self, owner: &Owner) {
        self.changes += 1;
        if self.trace.is_some() {
            let status = describe_status(&self.parties[owner]);
            self.log(|| format!("  status of {owner}: {status}"));
        }
    }

    pub fn judge_write(&mut self, sent: &Sent) {
        let (owner, object) = (&sent.owner, &sent.write.object);
        if *owner == home() {
            let verdict = self.follow_home();
            self.check(verdict);
        }
        let party = self.parties.get_mut(owner).unwrap();
        let before = party.bundles.get(object).cloned().unwrap_or_default();
        party.look(&mut self.ledger.register);
        let after = party.bundles.get(object).cloned().unwrap_or_default();
        let dropped = party.dropped.entry(object.clone()).or_default();
        let is_back = |root: &&Root| dropped.contains(root) && !before.contains(root);
        let returned = after.intersection(&self.ledger.revoked).find(is_back).copied();
        dropped.extend(before.difference(&after).filter(|root| !self.ledger.current.contains(root)));
        let (is_rogue, state_fault) = (party.is_rogue, party.cluster.state_fault.clone());

        if self.trace.is_some() {
            let line = self.describe(sent);
            self.log(|| format!("{}{object}: {line}", if sent.is_late { "LATE " } else { "" }));
        }
        self.check(ensure(state_fault.is_none(), Promise::StateRoundTrips, || format!("{object}: {state_fault:?}")));
        self.check(ensure(is_rogue || returned.is_none(), Promise::Revoked, || {
            format!("{object} holds the revoked {returned:?} again")
        }));
        let foreign = after.iter().find(|root| !self.ledger.staged_at.contains_key(root));
        self.check(ensure(is_rogue || foreign.is_none(), Promise::Confined, || {
            format!("{object} trusts {foreign:?}, which the home never had")
        }));
        self.note_change(owner);
    }

    /// Takes in the home's roots. Not even a revocation may switch before `settle`.
    fn follow_home(&mut self) -> Verdict {
        let Some(authority) = self.authority().cloned() else { return Ok(()) };
        let ledger = &mut self.ledger;
        let was_revoking = ledger.is_revoking();
        ledger.current = authority.bundle(&[]).into_iter().map(|root| ledger.register.root(root)).collect();
        for root in &ledger.current {
            ledger.staged_at.entry(*root).or_insert(self.now);
        }
        if was_revoking && !ledger.is_revoking() {
            self.coverage.note(Situation::RevocationFinished);
        }
        let active = ledger.register.root(&authority.active.anchors[0]);
        if ledger.active.replace(active).is_none_or(|before| before == active) {
            return Ok(());
        }
        if self.parties.values().any(|party| party.bundles.values().any(|roots| !roots.contains(&active))) {
            self.coverage.note(Situation::SwitchWithoutParty);
        }
        ensure(ledger.staged_at[&active] + SETTLE <= self.now, Promise::TrustBeforeUse, || {
            format!("{active:?} is active before settle has passed")
        })
    }

    /// Ends any change to the objects or the Pod of `owner`.
    pub fn note_change(&mut self, owner: &Owner) {
        self.changes += 1;
        self.parties.get_mut(owner).unwrap().look(&mut self.ledger.register);
        for (owner, party) in &mut self.parties {
            party.mount(&self.ledger.current, self.now);
            let is_awaited = owner.kind == OwnerKind::Home
                || (self.selected.contains(&owner.namespace) && !self.spec.skip.contains(&owner.namespace));
            if !is_awaited || self.ledger.is_revoking() {
                party.is_left_behind = true;
            } else if party.is_left_behind
                && self.ledger.active.is_some_and(|active| party.has_caught_up(&self.ledger.current, active))
            {
                party.is_left_behind = false;
                self.coverage.note(Situation::PartyCaughtUp);
            }
        }
        let verdict = self.judge_trust().and(self.judge_keys(owner));
        self.check(verdict);
    }

    /// Every certificate that an awaited member publishes or serves is trusted by every awaited object and Pod.
    fn judge_trust(&self) -> Verdict {
        let awaited = || self.parties.iter().filter(|(_, party)| !party.is_left_behind && !party.is_rogue);
        for (server, root) in awaited().flat_map(|(owner, party)| party.roots_in_use().map(move |root| (owner, root))) {
            for (client, party) in awaited() {
                for (object, roots) in party.bundles.iter().filter(|(object, _)| !party.damaged.contains(object)) {
                    ensure(roots.contains(&root), Promise::TrustBeforeUse, || {
                        format!("{server} uses {root:?}, and {object} trusts {roots:?}")
                    })?;
                }
                if let Some(roots) = &party.pod_trusts.value {
                    ensure(roots.contains(&root), Promise::TrustBeforeUse, || {
                        format!("{server} uses {root:?}, and the Pod of {client} trusts {roots:?}")
                    })?;
                }
            }
        }
        Ok(())
    }

    /// No private key is in two namespaces.
    fn judge_keys(&mut self, owner: &Owner) -> Verdict {
        let cluster = &self.parties[owner].cluster;
        let mut texts: Vec<_> = cluster.live.secrets.values().flat_map(|secret| secret.data.values()).collect();
        if let Some(state) = cluster.state() {
            for root in state.authorities.values().flat_map(|authority| [&authority.active, authority.newest()]) {
                texts.extend(root.pair.key.iter().chain(root.values.iter().flat_map(|values| values.fields.values())));
            }
            texts.extend(state.issued.values().filter_map(|issued| issued.pair.key.as_ref()));
        }
        let is_key = |text: &&Hidden| str::from_utf8(text.expose()).is_ok_and(|text| text.contains("PRIVATE KEY"));
        for key in texts.into_iter().filter(is_key) {
            let origin = self.ledger.keys.entry(key.clone()).or_insert_with(|| owner.namespace.clone());
            ensure(*origin == owner.namespace, Promise::Confined, || format!("{owner} holds a key from {origin}"))?;
        }
        Ok(())
    }

    /// At rest there is one root, every request has been served, and every selected party has just that root.
    pub fn judge_end(&self) -> Verdict {
        let Ledger { current, revoked, replaced, .. } = &self.ledger;
        ensure(current.len() == 1 && current.is_disjoint(replaced), Promise::Convergence, || {
            format!("the home is left with {current:?}: {}", describe_status(self.home()))
        })?;
        for (owner, party) in &self.parties {
            // A released copy is the tenant's, and only its state shows that a member has once been admitted.
            let was_admitted = party.cluster.state().is_some_and(|state| !state.memberships.is_empty());
            if !self.is_selected(owner) && !was_admitted {
                continue;
            }
            for (object, roots) in &party.bundles {
                ensure(roots.is_disjoint(revoked) || party.is_rogue, Promise::Revoked, || {
                    format!("{object} is left with {roots:?}, and {revoked:?} are revoked")
                })?;
            }
            if !self.is_selected(owner) {
                continue;
            }
            let status = &party.cluster.live.resource.status;
            let is_well = owner.kind == OwnerKind::Copy || (status.is(READY) && !status.is(DEGRADED));
            let has_certificate = match owner.kind {
                OwnerKind::Copy => self.spec.copies_secret,
                OwnerKind::Home | OwnerKind::SecretSource => {
                    party.cluster.live.resource.spec.sources.contains_key("tls")
                }
            };
            let has_converged = party.holders.iter().all(|object| party.bundles.get(object) == Some(current))
                && party.published.is_some() == has_certificate
                && party.roots_in_use().all(|root| current.contains(&root));
            ensure(is_well && has_converged, Promise::Convergence, || {
                let bundles = Vec::from_iter(party.bundles.values());
                format!("{owner} is left with {bundles:?}, not {current:?}: {}", describe_status(party))
            })?;
        }
        Ok(())
    }

    /// What a write has left in its object.
    fn describe(&mut self, sent: &Sent) -> String {
        let (party, register) = (&self.parties[&sent.owner], &mut self.ledger.register);
        if let Some(roots) = party.bundles.get(&sent.write.object) {
            return format!("trusts {roots:?}, uses {:?}", party.published.as_ref().map(|leaf| leaf.root));
        }
        let Some(state) = party.cluster.state() else { return "nothing".into() };
        let mut words = Vec::new();
        for authority in state.authorities.values() {
            words.push(format!("{:?}", register.root(&authority.active.anchors[0])));
            words.extend(authority.staged.iter().map(|root| format!("+{:?}", register.root(&root.anchors[0]))));
            words.extend(
                authority.retiring.iter().map(|old| format!("-{:?} {:?}", register.root(&old.anchor), old.since)),
            );
            let Authority { trusted_since, receiving, revoking, .. } = authority;
            words.push(format!("trusted since {trusted_since:?}, receiving {receiving}, revoking {revoking}"));
        }
        words.extend(state.issued.values().map(|issued| format!("issued by {:?}", register.root(&issued.anchor))));
        words.join(", ")
    }
}

fn describe_status(party: &Party) -> String {
    let status = &party.cluster.live.resource.status;
    let conditions = [READY, DEGRADED].into_iter().filter_map(|type_| status.condition(type_));
    let conditions = Vec::from_iter(conditions.map(|condition| format!("{} {}", condition.reason, condition.message)));
    let waits = Vec::from_iter(status.rotations.iter().map(|rotation| &rotation.waiting_for));
    format!("{} votes; waits for {waits:?}; {}", status.votes.len(), conditions.join("; "))
}
