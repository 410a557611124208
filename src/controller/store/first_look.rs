//! The first look at each SecretSource after a start or a takeover, which decides how soon it is reconciled.
//!
//! The look goes on in small batches beside other work, so that the first repair does not wait for the last status to
//! be parsed.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use tokio::time::Instant;

use super::{Effect, Lane, Store, index::Index};
use crate::{
    api::{DEGRADED, READY, SecretSourceStatus},
    cluster::SourceObject,
    model::{Kind, Owner, OwnerKind},
    telemetry::metrics,
};

const BATCH: usize = 128;
const BATCH_PACE: Duration = Duration::from_millis(1);
/// SecretSources that were converged are checked one by one at this pace, which spares Vault a stampede.
const RECHECK_PACE: Duration = Duration::from_millis(10);
/// How many of the latest changes are remembered. Those after the last leader's end are among them.
const RECENT: usize = 256;
/// How many may pass the backlog. When all are broken, as after a restore, they are the backlog.
const PASSES: usize = 512;

#[derive(Default)]
pub struct FirstLook {
    /// Whom the latest events before the look concerned, oldest first.
    recent: VecDeque<Owner>,
    /// The others that are still to be looked at.
    unseen: Vec<Owner>,
    /// These have their Secrets, so they join the backlog last.
    published: Vec<Owner>,
    rechecks: VecDeque<Owner>,
    passes_used: usize,
    next_batch: Option<Instant>,
    next_recheck: Option<Instant>,
}

/// What the last leader has left.
#[derive(Clone, Copy, PartialEq)]
enum Finding {
    /// There is nothing to do, as far as the status and the marks show.
    Converged,
    /// It was served once, and has since been edited, asked for something, or lost a Secret.
    Broken,
    /// It has nothing yet.
    Unpublished,
    /// It has Secrets or targets, and only a reconcile can tell whether they are right.
    Published,
}

#[derive(Clone, Copy, PartialEq)]
enum LastChange {
    Recent,
    Earlier,
}

impl FirstLook {
    pub fn note_change(&mut self, owner: &Owner) {
        self.recent.retain(|known| known != owner);
        self.recent.push_back(owner.clone());
        if self.recent.len() > RECENT {
            self.recent.pop_front();
        }
    }

    /// The lane for one that should pass the backlog, for as long as there are passes.
    fn take_pass(&mut self) -> Lane {
        self.passes_used += 1;
        if self.passes_used <= PASSES { Lane::New } else { Lane::Backlog }
    }
}

impl Store {
    /// Begins the look at every SecretSource, and at every mark whose SecretSource we do not have.
    pub fn set_synced(&mut self, now: Instant) -> Vec<Effect> {
        self.synced = true;
        tracing::info!(secretsources = self.tracked.len(), "watching");
        let mut effects = self.readmit_if_due(now);
        let recent = std::mem::take(&mut self.first_look.recent);
        let is_recent: HashSet<_> = recent.iter().collect();
        let orphans: HashSet<_> = self.index.mark_owners().filter(|owner| !self.tracked.contains_key(owner)).collect();
        let all = orphans.into_iter().chain(self.tracked.keys());
        self.first_look.unseen = all.filter(|owner| !is_recent.contains(owner)).cloned().collect();

        effects.extend(recent.into_iter().rev().filter_map(|owner| self.look_at(owner, LastChange::Recent)));
        (self.first_look.next_batch, self.first_look.next_recheck) = (Some(now), Some(now));
        effects.append(&mut self.look_further(now));
        effects
    }

    pub(super) fn next_look(&self) -> Option<Instant> {
        [self.first_look.next_batch, self.first_look.next_recheck].into_iter().flatten().min()
    }

    pub(super) fn look_further(&mut self, now: Instant) -> Vec<Effect> {
        let mut effects = Vec::new();
        if self.first_look.next_batch.is_some_and(|due| due <= now) {
            effects = self.look_at_batch(now);
        }
        while let Some(due) = self.first_look.next_recheck.filter(|due| *due <= now) {
            self.first_look.next_recheck = Some(due + RECHECK_PACE);
            match self.next_recheck() {
                Some(owner) => effects.push(Effect::Reconcile { owner, lane: Lane::Routine }),
                None if self.first_look.next_batch.is_none() => self.first_look = FirstLook::default(),
                None => {}
            }
        }
        effects
    }

    fn look_at_batch(&mut self, now: Instant) -> Vec<Effect> {
        let unseen = &mut self.first_look.unseen;
        let batch = unseen.split_off(unseen.len().saturating_sub(BATCH));
        let mut effects: Vec<_> =
            batch.into_iter().filter_map(|owner| self.look_at(owner, LastChange::Earlier)).collect();
        self.first_look.next_batch = Some(now + BATCH_PACE);
        if self.first_look.unseen.is_empty() {
            self.first_look.next_batch = None;
            let published = std::mem::take(&mut self.first_look.published);
            let waiting = published.into_iter().filter(|owner| !self.has_had_a_turn(owner));
            effects.extend(waiting.map(|owner| Effect::Reconcile { owner, lane: Lane::Backlog }));
        }
        effects
    }

    fn next_recheck(&mut self) -> Option<Owner> {
        while let Some(owner) = self.first_look.rechecks.pop_front() {
            if !self.has_had_a_turn(&owner) {
                return Some(owner);
            }
        }
        None
    }

    fn has_had_a_turn(&self, owner: &Owner) -> bool {
        self.tracked.get(owner).is_some_and(|tracked| tracked.has_had_a_turn)
    }

    /// Asks for a reconcile, or puts the SecretSource on a list for later.
    fn look_at(&mut self, owner: Owner, last_change: LastChange) -> Option<Effect> {
        // The first edition of its home wakes a copy.
        let waits_for_home = owner.kind == OwnerKind::Copy && self.families.contains_key(&owner.name);
        if waits_for_home || self.has_had_a_turn(&owner) {
            return None;
        }
        let finding = match self.tracked.get(&owner).and_then(|tracked| tracked.source.as_ref()) {
            Some(source) => {
                let status = source.status();
                metrics::reported(owner.resource_namespace(), &owner.name, &status);
                examine(&owner, source, &status, &self.index)
            }
            // The release of its marks is in no hurry.
            None => Finding::Converged,
        };
        let is_home = self.family_at(&owner).is_some();
        let look = &mut self.first_look;
        let lane = match (finding, last_change) {
            // The copies of a ClusterSecretSource are not repaired before its home has been reconciled.
            _ if is_home => Lane::New,
            (Finding::Converged, _) => {
                look.rechecks.push_back(owner);
                return None;
            }
            (Finding::Broken, _) | (_, LastChange::Recent) => look.take_pass(),
            (Finding::Unpublished, LastChange::Earlier) => Lane::Backlog,
            (Finding::Published, LastChange::Earlier) => {
                look.published.push(owner);
                return None;
            }
        };
        Some(Effect::Reconcile { owner, lane })
    }
}

fn examine(owner: &Owner, source: &SourceObject, status: &SecretSourceStatus, index: &Index) -> Finding {
    // The status shows only the start of a long value.
    let is_handled = |(name, value): (&String, &String)| {
        status.requests.iter().any(|handled| handled.name == *name && value.starts_with(&handled.value))
    };
    let is_marked = |name: &str| index.marks_on(&owner.object(Kind::Secret, name)).any(|by| by == owner);
    let was_served = !status.conditions.is_empty();
    let is_up_to_date = status.observed_generation == source.generation
        && source.requests.iter().all(is_handled)
        && (!status.is(READY) || status.secrets.iter().all(|secret| is_marked(&secret.name)));
    let is_at_rest = (status.is(READY) || status.is(DEGRADED))
        && status.targets.is_empty()
        && status.rotations.iter().all(|rotation| rotation.waiting_for.is_none());
    if was_served && !is_up_to_date {
        Finding::Broken
    } else if is_at_rest {
        Finding::Converged
    } else if index.marked_by(owner).next().is_some() {
        Finding::Published
    } else {
        Finding::Unpublished
    }
}
