//! Keeping what the store holds within the [`Budget`](super::Budget).

use std::time::Duration;

use tokio::time::Instant;

use super::{Effect, Lane, Part, Store};
use crate::{
    api::SecretSourceSpec,
    cluster::SourceObject,
    model::{Allowance, Fault, Footprint, ObjectRef, Owner, Size, footprint::hashed},
    telemetry::metrics,
};

const READMISSION_PACE: Duration = Duration::from_secs(5);
/// A spec is held as it is parsed, as the list of its Secrets, and in their writes.
const SPEC_COPIES: usize = 3;
/// What the first mark on an object takes in the index.
const FIRST_MARK: usize = 256;
/// Further marks are rare, and may be forged. Each can then bring names of its own, and a place in the scheduler.
const FURTHER_MARK: usize = 1024;
/// How many bytes of leases a refused SecretSource may keep.
const LEASES_KEPT: usize = 4096;

fn footprint_of_marks(count: usize) -> usize {
    count.checked_sub(1).map_or(0, |further| FIRST_MARK + further * FURTHER_MARK)
}

impl Store {
    pub fn is_refused(&self, owner: &Owner) -> bool {
        self.budget.is_refused(owner)
    }

    pub fn size_of(&self, owner: &Owner) -> Size {
        self.tracked.get(owner).map_or(Size::Small, |tracked| tracked.size)
    }

    pub(super) fn allowance(&self, owner: &Owner, size: Size) -> Allowance {
        match size {
            Size::Small => Allowance::SMALL,
            Size::Large => Allowance::large(self.budget.room(&owner.namespace)),
        }
    }

    /// The spec of a SecretSource, and what is left of `allowance` beside it.
    pub(super) fn parse_spec(
        source: &SourceObject,
        allowance: Allowance,
    ) -> Result<(SecretSourceSpec, Allowance), Fault> {
        let left = allowance.without(SPEC_COPIES * source.parsed_footprint())?;
        Ok((source.spec()?, left))
    }

    /// Records what a part of a SecretSource takes now, and lets go of those that have to make room for it.
    pub fn charge(&mut self, owner: &Owner, part: Part, bytes: usize) -> Vec<Effect> {
        let mut effects = Vec::new();
        for refused in self.budget.charge(owner, part, bytes) {
            effects.append(&mut self.let_go(&refused));
            effects.push(Effect::ForgetTasks(refused.clone()));
            effects.push(Effect::Reconcile { owner: refused, lane: Lane::New });
        }
        metrics::memory_budget(self.budget.used(), self.budget.limit());
        effects
    }

    /// Charges for all that the store holds of a SecretSource, or drops that if it has been refused.
    pub(super) fn account_for(&mut self, owner: &Owner) -> Vec<Effect> {
        if self.budget.is_refused(owner) {
            return self.let_go(owner);
        }
        let Some(tracked) = self.tracked.get(owner) else { return Vec::new() };
        let (source, is_running) = (tracked.source.footprint(), tracked.running.is_some());
        let memory = tracked.memory.footprint()
            + tracked.dependencies.footprint()
            + self.family_at(owner).map_or(0, Footprint::footprint);
        let mut effects = self.charge(owner, Part::Source, source);
        // A reconcile that is running has borrowed the memory.
        if !is_running {
            effects.append(&mut self.charge(owner, Part::Memory, memory));
        }
        effects
    }

    fn let_go(&mut self, owner: &Owner) -> Vec<Effect> {
        let Some(tracked) = self.tracked.get_mut(owner) else { return Vec::new() };
        tracked.source = tracked.source.take().map(SourceObject::abridged);
        // The limiter stays, since the status is still written. So does what it takes to revoke a few leases.
        tracked.memory.spec_check = None;
        tracked.memory.deferred_status = None;
        tracked.memory.leases.take_if(|leases| hashed(&leases.revocations) > LEASES_KEPT);
        self.set_dependencies(owner, Vec::new())
    }

    /// As many of the owners of an object's marks as its namespace has room for, and in any case one that we
    /// serve. A mark that is left out may never be released, and nothing else depends on it.
    pub(super) fn affordable_marks(&mut self, object: &ObjectRef, mut owners: Vec<Owner>) -> Vec<Owner> {
        let count = self.index.marks_on(object).count();
        let before = footprint_of_marks(count);
        if footprint_of_marks(owners.len()) > before + self.budget.room_for_more(&object.namespace) {
            owners.retain(|owner| self.tracked.contains_key(owner));
            owners.truncate(count.max(1));
        }
        if owners.len() != count {
            self.budget.change(&object.namespace, before, footprint_of_marks(owners.len()));
        }
        owners.into_iter().map(|owner| self.shared(owner)).collect()
    }

    pub(super) fn next_readmission(&self) -> Option<Instant> {
        (self.synced && self.budget.has_refused()).then_some(self.readmission)
    }

    /// Wakes the refused SecretSources for which there is room by now.
    pub(super) fn readmit_if_due(&mut self, now: Instant) -> Vec<Effect> {
        if self.next_readmission().is_none_or(|due| due > now) {
            return Vec::new();
        }
        self.readmission = now + READMISSION_PACE;
        self.budget.readmit().into_iter().map(|owner| Effect::Reconcile { owner, lane: Lane::New }).collect()
    }
}
