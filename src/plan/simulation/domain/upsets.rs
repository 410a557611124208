//! All that administrators, tenants and failures do to a trust domain.

use std::{rc::Rc, sync::Arc};

use strum::EnumIter;

use super::{
    super::scenario::{START, STRANGER, days},
    specs::*,
    world::{Sent, World},
};
use crate::{
    api::annotations::{CANCEL, REVOKE, ROTATE},
    material::Hidden,
    model::{
        Mark, ObjectRef, Owner, OwnerKind,
        domain::votes::{Ballot, Voter},
        state::Retiring,
    },
};

const MOST_MEMBERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, EnumIter)]
pub enum Upset {
    /// By `rotate`, or by supplying another CA.
    NewRoot,
    NewIntermediate,
    NewLeaf,
    Revoke,
    Cancel,
    ToggleSkip,
    MemberJoins,
    MemberLeaves,
    NamespaceJoins,
    NamespaceLeaves,
    Crash,
    Depose,
    /// The deposed leader goes on for a while, and the writes of those that crashed arrive.
    LateWrites,
    Stall,
    Refuse,
    /// Ends all stalls and refusals.
    Mend,
    EmptyBundle,
    DeleteObject,
    LoseState,
    ForgeState,
    ForgeVotes,
    ForgeMark,
}

/// What a tenant can make of a ballot, whose key it does not have.
pub fn guessed(ballot: &Ballot) -> Ballot {
    Ballot { key: Hidden::new("a guess"), ..ballot.clone() }
}

impl World {
    /// `None` if the upset does not fit how things stand.
    pub fn upset(&mut self, upset: Upset) -> Option<()> {
        match upset {
            Upset::NewRoot => self.ask_for_new_root(),
            Upset::NewIntermediate if self.spec.signer != Signer::Intermediate => return None,
            Upset::NewIntermediate => self.annotate(&home(), "rotate.middle"),
            Upset::NewLeaf => {
                let member = self.pick_member()?;
                self.annotate(&member, ROTATE);
            }
            Upset::Revoke if self.spec.signer == Signer::Supplied => return None,
            // The ledger could not name the first root, which may be on its way to the state and be revoked with it.
            Upset::Revoke if self.ledger.current.is_empty() => return None,
            Upset::Revoke => self.revoke(),
            Upset::Cancel if self.spec.signer == Signer::Supplied => return None,
            Upset::Cancel => {
                self.ledger.replaced.retain(|root| self.ledger.revoked.contains(root));
                self.annotate(&home(), CANCEL);
            }
            Upset::ToggleSkip => {
                let namespace = self.rng.choice(TENANTS)?;
                self.toggle_skip(namespace);
            }
            Upset::MemberJoins if self.members().len() == MOST_MEMBERS => return None,
            Upset::MemberJoins => {
                let (namespace, spec) = (self.rng.choice(TENANTS)?, MemberSpec::pick(&mut self.rng));
                self.add_member(namespace, spec);
            }
            Upset::MemberLeaves => {
                let member = self.pick_member()?;
                self.parties.remove(&member);
                self.note_change(&home());
            }
            Upset::NamespaceJoins | Upset::NamespaceLeaves => {
                let joins = upset == Upset::NamespaceJoins;
                let others = Vec::from_iter(TENANTS.into_iter().filter(|name| self.selected.contains(*name) != joins));
                let namespace = self.rng.choice(others)?;
                self.set_selected(namespace, joins);
            }
            Upset::Crash => self.crash(),
            Upset::Depose => {
                self.leader.is_deposed = true;
                self.deposed = Some(std::mem::take(&mut self.leader));
            }
            Upset::LateWrites if self.deposed.is_none() && self.in_flight.is_empty() => return None,
            Upset::LateWrites => {
                self.deliver_late_writes();
                let steps = self.rng.usize(1..25);
                self.run_deposed(steps);
            }
            Upset::Stall => {
                let owner = self.pick_party()?;
                self.party(&owner).is_stalled = true;
            }
            Upset::Refuse => {
                let owner = self.pick_party()?;
                let object = self.rng.choice([&self.parties[&owner].holders[..], &[owner.state_secret()]].concat())?;
                self.refusing.insert(object);
            }
            Upset::Mend => self.mend(),
            Upset::EmptyBundle | Upset::DeleteObject => {
                let (owner, object) = self.pick_published()?;
                let party = self.party(&owner);
                if upset == Upset::EmptyBundle {
                    party.empty_bundle(&object);
                } else {
                    party.delete(&object);
                }
                self.note_change(&owner);
            }
            Upset::LoseState => {
                let member = self.pick_member()?;
                self.lose_state(&member)?;
            }
            Upset::ForgeState => self.forge_state()?,
            Upset::ForgeVotes => self.forge_votes()?,
            Upset::ForgeMark => self.forge_mark()?,
        }
        Some(())
    }

    fn pick_member(&mut self) -> Option<Owner> {
        let member = self.rng.choice(self.members())?;
        self.log(|| format!("picked: {member}"));
        Some(member)
    }

    fn pick_party(&mut self) -> Option<Owner> {
        let selected = Vec::from_iter(self.parties.keys().filter(|owner| self.is_selected(owner)).cloned());
        let owner = self.rng.choice(selected)?;
        self.log(|| format!("picked: {owner}"));
        Some(owner)
    }

    /// A member that loses both its state and its Secret cannot be told from a new one, so that is left out.
    fn pick_published(&mut self) -> Option<(Owner, ObjectRef)> {
        let owner = self.pick_party()?;
        let party = &self.parties[&owner];
        if owner.kind == OwnerKind::SecretSource && party.cluster.state().is_none() {
            return None;
        }
        Some((owner, self.rng.choice(party.bundles.keys())?.clone()))
    }

    pub fn ask_for_new_root(&mut self) {
        self.ledger.replaced.extend(&self.ledger.current);
        if self.spec.signer == Signer::Supplied { self.supply_ca() } else { self.annotate(&home(), ROTATE) }
    }

    pub fn revoke(&mut self) {
        self.ledger.replaced.extend(&self.ledger.current);
        self.ledger.revoked.extend(&self.ledger.current);
        self.annotate(&home(), REVOKE);
    }

    pub fn toggle_skip(&mut self, namespace: &str) {
        if !self.spec.skip.remove(namespace) {
            self.spec.skip.insert(namespace.into());
        }
        let skip = self.spec.skip.clone();
        self.log(|| format!("skip: {skip:?}"));
        self.apply_spec(&home(), self.spec.spec());
    }

    pub fn crash(&mut self) {
        for worker in std::mem::take(&mut self.leader).workers.into_values() {
            self.in_flight.extend(worker.queue.into_iter().map(|sent| Sent { is_late: true, ..sent }));
        }
    }

    pub fn deliver_late_writes(&mut self) {
        for sent in std::mem::take(&mut self.in_flight) {
            self.deliver(&sent);
        }
    }

    pub fn mend(&mut self) {
        for party in self.parties.values_mut() {
            party.is_stalled = false;
        }
        if !self.refusing.is_empty() {
            self.accept_all_writes();
        }
    }

    pub fn lose_state(&mut self, member: &Owner) -> Option<()> {
        let party = self.party(member);
        if party.cluster.state().is_none() || !party.bundles.contains_key(&secret(member)) {
            return None;
        }
        party.delete(&member.state_secret());
        self.note_change(member);
        Some(())
    }

    /// The tenant puts back any earlier state, in which every clock has run out and a stranger's root is trusted.
    fn forge_state(&mut self) -> Option<()> {
        let member = self.pick_member()?;
        let party = self.parties.get_mut(&member)?;
        let earlier = Vec::from_iter(party.cluster.past.iter().filter_map(|objects| objects.state.clone()));
        let (meta, mut state) = self.rng.choice(earlier)?;
        let forged = Arc::make_mut(&mut state);
        for authority in forged.authorities.values_mut() {
            authority.trusted_since = Some(START - days(1));
            for old in &mut authority.retiring {
                old.since = Some(START - days(1));
            }
            authority.retiring.push(Retiring { anchor: STRANGER.ca.certificate.clone(), since: None });
        }
        if self.rng.bool() {
            forged.revision += 1_000;
            for membership in forged.memberships.values_mut() {
                membership.version.fence += 1_000;
                membership.version.revocations += 1_000;
            }
        }
        party.is_rogue = true;
        party.cluster.live.state = Some((meta, state));
        party.cluster.commit(Some(&member.state_secret()));
        self.note_change(&member);
        Some(())
    }

    /// A member that no controller corrects shows every vote that anybody has cast, and some that it has made up.
    fn forge_votes(&mut self) -> Option<()> {
        let member = self.pick_member()?;
        let ballot = guessed(&self.issuer().ok()?.domain.ballot);
        let past = self.parties.values().flat_map(|party| &party.cluster.past);
        let mut votes = Vec::from_iter(past.flat_map(|objects| &objects.resource.status.votes).cloned());
        let party = self.party(&member);
        let resource = Rc::clone(&party.cluster.live.resource);
        let voter = Voter { uid: &resource.uid, generation: resource.generation, source: "ca" };
        votes.extend(ballot.motions.iter().map(|motion| ballot.vote(&voter, motion)));
        votes.sort();
        votes.dedup();
        party.is_stalled = true;
        party.cluster.edit_resource(|resource| resource.status.votes = votes);
        self.note_change(&member);
        Some(())
    }

    /// A tenant's object claims to come from a later state, or from another one.
    fn forge_mark(&mut self) -> Option<()> {
        let (owner, object) = self.pick_published().filter(|(owner, _)| *owner != home())?;
        let is_from_another = self.rng.bool();
        let cluster = &mut self.party(&owner).cluster;
        let meta = cluster.meta(&object)?;
        let mut mark = meta.mark_of(&owner)?;
        mark.revision += 1_000;
        if is_from_another {
            mark.state = Some("forged".into());
        }
        meta.annotations.insert(Mark::annotation(&owner), mark.to_string());
        cluster.commit(Some(&object));
        self.note_change(&owner);
        Some(())
    }
}
