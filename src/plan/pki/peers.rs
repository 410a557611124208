//! The other side of a trust domain, whose agreement a step of a rotation needs last of all.
//!
//! Both sides run the same clocks at the same time. A member that has reached a step votes for it and waits. The
//! ClusterSecretSource that has reached it counts the votes.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::evidence::PATIENCE;
use crate::{
    material::Certificate,
    model::{
        Listed, Wait,
        domain::{
            Domain, Issuer, Pace,
            votes::{Holdouts, Motion, Voter},
        },
        state::{Authority, State},
        tasks::CountVotes,
    },
    plan::{effects::Effects, input::Input, time::after},
};

pub enum Peers<'a> {
    /// Nobody else shares these roots.
    None,
    /// We are the issuer of this domain.
    Members { domain: Arc<Domain>, is_revoking: bool },
    /// We are a member of this domain, by the source `source`.
    Issuer { domain: &'a Domain, source: &'a str, needs_settle: bool },
}

impl<'a> Peers<'a> {
    /// `None` for a member that does not know how its domain stands, and so may take no step.
    pub fn of(input: &'a Input, state: &State, root: &'a str) -> Option<Self> {
        let authority = state.authorities.get(root)?;
        if input.cluster_issuer(root).is_some() {
            let needs_settle = authority.receiving || state.memberships.get(root)?.joined_with.is_none();
            return Some(Self::Issuer { domain: input.domain(root)?, source: root, needs_settle });
        }
        if input.spec.cluster_issuer().and_then(|from| input.spec.root_of(from)) != Some(root) {
            return Some(Self::None);
        }
        let domain = Issuer::of(&input.observed.owner.name, input.spec, input.stored?).ok()?.domain;
        Some(Self::Members { domain, is_revoking: authority.revoking })
    }

    /// A member keeps its issuer's pace. It may only choose not to have its own Pods looked at.
    pub fn pace(&self, input: &Input) -> Pace {
        let Self::Issuer { domain, needs_settle, .. } = self else { return Pace::of(input.spec) };
        let settle = if *needs_settle { domain.pace.settle } else { SignedDuration::ZERO };
        Pace { settle, overlap: domain.pace.overlap, verify: domain.pace.verify && input.spec.verify() }
    }

    /// Whether the switch may follow, now that our own objects trust the newest root.
    pub fn agree_to_switch(&self, input: &Input, effects: &mut Effects, authority: &mut Authority) -> Result<(), Wait> {
        let due = authority.trusted_since.map(|since| after(since, input.spec.settle().get()));
        match self {
            Self::Members { domain, .. } if domain.staged.is_some() && domain.active.not_after() > input.now => {
                self.agree(input, effects, &Motion::Switch, due)
            }
            Self::Issuer { domain, .. } if domain.staged.is_some() => {
                authority.receiving = false;
                self.agree(input, effects, &Motion::Switch, due)
            }
            Self::None | Self::Members { .. } | Self::Issuer { .. } => Ok(()),
        }
    }

    /// Whether an old root may go, now that our own objects have not needed it since `due`.
    pub fn agree_to_retire(
        &self,
        input: &Input,
        effects: &mut Effects,
        root: &Certificate,
        due: Option<Timestamp>,
    ) -> Result<(), Wait> {
        let is_shared = match self {
            Self::None => false,
            Self::Members { domain, .. } => domain.holds(root),
            Self::Issuer { domain, .. } => domain.holds(root),
        };
        if !is_shared {
            return Ok(());
        }
        self.agree(input, effects, &Motion::Retire(root.fingerprint().into()), due)
    }

    fn agree(&self, input: &Input, effects: &mut Effects, motion: &Motion, due: Option<Timestamp>) -> Result<(), Wait> {
        let observed = input.observed;
        match self {
            Self::None => Ok(()),
            Self::Issuer { domain, source, .. } => {
                let voter = Voter { uid: &observed.uid, generation: observed.generation, source };
                effects.notes.votes.insert(domain.ballot.vote(&voter, motion));
                Err(Wait::Passing("the other members of its cluster issuer".into()))
            }
            Self::Members { domain, .. } if !domain.ballot.motions.contains(motion) => {
                Err(Wait::Passing("a new certificate for the issuer".into()))
            }
            Self::Members { domain, is_revoking } => {
                let task = CountVotes {
                    issuer: observed.owner.name.to_string(),
                    namespaces: input.spec.namespaces.clone().unwrap_or_default(),
                    skip: input.spec.skipped().to_vec(),
                    ballot: domain.ballot.clone(),
                };
                let tally =
                    effects.ask(observed, task).map_err(|fault| Wait::on("a list of the members", Some(&fault)))?;
                let Some(holdouts) = tally.holdouts(motion) else { return Ok(()) };
                let is_late = due.is_some_and(|due| effects.is_due_else_wake(after(due, PATIENCE), input.now));
                let is_only_failing = holdouts.silent.is_empty();
                let is_held = if *is_revoking { is_only_failing } else { is_late || !holdouts.failing.is_empty() };
                if is_held {
                    let advice = "fix them, or name their namespaces in rotation.skip";
                    return Err(Wait::Held(format!("{}; {advice}", describe(holdouts))));
                }
                Err(Wait::Passing(describe(holdouts)))
            }
        }
    }
}

fn describe(holdouts: &Holdouts) -> String {
    let failing = holdouts.failing.iter().map(|member| format!("{} ({})", member.owner.title(), member.reason));
    let silent = holdouts.silent.iter().map(|owner| owner.title());
    let named: Vec<_> = failing.chain(silent).take(Listed::<String>::SHOWN).collect();
    match holdouts.count - named.len() {
        0 => Listed(&named).to_string(),
        more => format!("{}; and {more} more", Listed(&named)),
    }
}
