//! How the members of a trust domain say that they are ready for a step.
//!
//! A *vote* is a digest in a member's status, keyed by a secret of the ClusterSecretSource's state. So only the
//! controller can cast one, whatever a tenant writes. It counts for one generation of one member, and for the one set
//! of roots that the member has seen.

use std::collections::BTreeMap;

use crate::{
    api::{DEGRADED, READY, SecretSourceStatus},
    material::{Hidden, keyed_digest},
    model::{Footprint, Owner, Reason, footprint::hashed},
};

/// How many members of each sort a tally names.
const NAMED: usize = 5;

/// A step that needs the vote of every member.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Motion {
    /// To sign under the staged root.
    Switch,
    /// To drop the root with this fingerprint.
    Retire(String),
}

/// What votes on one set of roots are made from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ballot {
    pub key: Hidden,
    /// A digest of the set, which says which root is active, staged and retiring.
    pub roots: String,
    pub motions: Vec<Motion>,
}

/// One `clusterIssuer` source, in one generation of its SecretSource.
pub struct Voter<'a> {
    pub uid: &'a str,
    pub generation: i64,
    pub source: &'a str,
}

/// A member, as the API server lists it.
pub struct ListedMember {
    pub owner: Owner,
    pub uid: String,
    pub generation: i64,
    /// The names of its sources that name the issuer.
    pub sources: Vec<String>,
    pub status: SecretSourceStatus,
}

/// For each motion, the members that have not voted for it. Its size does not depend on the number of members.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally(BTreeMap<Motion, Holdouts>);

#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Holdouts {
    pub count: usize,
    /// The first of those whose status shows a fault.
    pub failing: Vec<FailingMember>,
    /// The first of the others, which may be on their way or have no controller.
    pub silent: Vec<Owner>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub struct FailingMember {
    pub owner: Owner,
    /// The name of a [`Reason`]. No text that a tenant has written is passed on.
    pub reason: &'static str,
}

impl Ballot {
    pub fn vote(&self, voter: &Voter, motion: &Motion) -> String {
        let generation = voter.generation.to_string();
        let motion = match motion {
            Motion::Switch => "switch",
            Motion::Retire(fingerprint) => fingerprint,
        };
        keyed_digest(&self.key, [voter.uid, &generation, voter.source, &self.roots, motion].map(str::as_bytes))
    }
}

impl Tally {
    pub fn count(&mut self, ballot: &Ballot, member: &ListedMember) {
        for motion in ballot.motions.iter().filter(|motion| !member.has_voted(ballot, motion)) {
            let holdouts = self.0.entry(motion.clone()).or_default();
            holdouts.count += 1;
            let owner = member.owner.clone();
            match member.fault() {
                Some(reason) if holdouts.failing.len() < NAMED => {
                    holdouts.failing.push(FailingMember { owner, reason: reason.name() });
                }
                None if holdouts.silent.len() < NAMED => holdouts.silent.push(owner),
                Some(_) | None => {}
            }
        }
    }

    /// `None` if every member has voted for the motion.
    pub fn holdouts(&self, motion: &Motion) -> Option<&Holdouts> {
        self.0.get(motion)
    }
}

impl ListedMember {
    fn has_voted(&self, ballot: &Ballot, motion: &Motion) -> bool {
        self.sources.iter().all(|source| {
            let voter = Voter { uid: &self.uid, generation: self.generation, source };
            self.status.votes.contains(&ballot.vote(&voter, motion))
        })
    }

    fn fault(&self) -> Option<Reason> {
        let reasons = [READY, DEGRADED].map(|type_| self.status.condition(type_)?.reason.parse().ok());
        let is_fault =
            |reason: &Reason| !matches!(reason, Reason::Published | Reason::AsExpected | Reason::Progressing);
        reasons.into_iter().flatten().find(is_fault)
    }
}

impl Footprint for Tally {
    fn footprint(&self) -> usize {
        hashed(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ballot(key: &str, roots: &str) -> Ballot {
        Ballot { key: Hidden::new(key), roots: roots.into(), motions: vec![Motion::Switch] }
    }

    fn member(name: &str, votes: Vec<String>) -> ListedMember {
        let status = SecretSourceStatus { votes, ..SecretSourceStatus::default() };
        ListedMember {
            owner: Owner::new("apps", name),
            uid: "uid".into(),
            generation: 2,
            sources: vec!["ca".into()],
            status,
        }
    }

    #[test]
    fn a_vote_counts_only_for_its_voter_its_roots_and_its_motion() {
        let voter = |uid, generation, source| Voter { uid, generation, source };
        let retire = Motion::Retire("a".into());
        let cases = [
            (ballot("key", "AB").vote(&voter("uid", 2, "ca"), &Motion::Switch), true),
            (ballot("guess", "AB").vote(&voter("uid", 2, "ca"), &Motion::Switch), false),
            (ballot("key", "A").vote(&voter("uid", 2, "ca"), &Motion::Switch), false),
            (ballot("key", "AB").vote(&voter("neighbour", 2, "ca"), &Motion::Switch), false),
            (ballot("key", "AB").vote(&voter("uid", 1, "ca"), &Motion::Switch), false),
            (ballot("key", "AB").vote(&voter("uid", 2, "other"), &Motion::Switch), false),
            (ballot("key", "AB").vote(&voter("uid", 2, "ca"), &retire), false),
        ];
        for (row, (vote, counts)) in cases.into_iter().enumerate() {
            let mut tally = Tally::default();
            tally.count(&ballot("key", "AB"), &member("web", vec![vote]));
            assert_eq!(tally.holdouts(&Motion::Switch).is_none(), counts, "row {row}");
        }
    }

    #[test]
    fn a_tally_counts_every_holdout_and_names_only_the_first() {
        let mut tally = Tally::default();
        for number in 0..100 {
            tally.count(&ballot("key", "AB"), &member(&format!("s{number}"), Vec::new()));
        }
        let holdouts = tally.holdouts(&Motion::Switch).unwrap();
        assert_eq!((holdouts.count, holdouts.silent.len()), (100, NAMED));
    }
}
