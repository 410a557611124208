//! What is known of each SecretSource between reconciles, and whom a change concerns.
//!
//! All of it can be lost without harm: a restart builds it again from lists and reads.

mod admission;
mod copies;
mod deleted;
mod events;
mod first_look;
mod index;
mod loops;

use std::{
    collections::{BTreeSet, HashMap},
    mem,
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

pub use self::events::{Change, Origin};
use self::{
    copies::{Duty, Family, Namespaces},
    deleted::DeletedStates,
    events::{Cursor, EventLog, ObjectEvent},
    first_look::FirstLook,
    index::Index,
};
use super::{
    budget::{Budget, Part},
    cleanup::Cleanup,
    dependency::{self, Dependency, is_at_least},
    effect::Effect,
    queue::Lane,
    reconcile::{DeferredWrite, End, Finished, Input, Learnt, Memory, Reads, copy::CopyInput},
    scheduler::Attempt,
};
use crate::{
    cluster::{SourceObject, owner_of, targets, watch::Item},
    model::{self, Allowance, CopyOf, Kind, ObjectRef, Owner, OwnerKind, Ownership, Size, Standing},
    telemetry::metrics,
};

/// How long a status that somebody else wrote may stand, so that two leaders cannot rewrite it in a tight loop.
const RECHECK_DELAY: Duration = Duration::from_secs(2);
/// Other tenants can put our mark on any number of large ConfigMaps, so a reconcile releases only this many.
const RELEASES_AT_ONCE: usize = 8;

/// Counts the lists of one watch. What a complete list has not confirmed no longer exists.
pub type ListNumber = u32;

pub struct Store {
    /// Boxed, so that growing the table does not hold two copies of them all.
    tracked: HashMap<Owner, Box<Tracked>>,
    /// The ClusterSecretSources among them, by name.
    families: HashMap<Arc<str>, Family>,
    namespaces: Namespaces,
    index: Index,
    log: EventLog,
    budget: Budget,
    /// When to look next whether there is room for those that were refused.
    readmission: Instant,
    deleted_states: DeletedStates,
    started: Instant,
    /// Until the first lists are complete, events are recorded and wake nobody.
    synced: bool,
    first_look: FirstLook,
}

struct Tracked {
    /// `None` once it is deleted or belongs to another shard, until its cleanup has succeeded. A copy never has one.
    source: Option<SourceObject>,
    /// The list that last confirmed it.
    list: ListNumber,
    /// When the user last asked for something new. No read of a provider from before then will do.
    last_asked: Instant,
    dependencies: Vec<Dependency>,
    /// Lent to the reconcile while one runs.
    memory: Memory,
    /// Where the event log stood when the reconcile that is running began.
    running: Option<Cursor>,
    /// What its reconciles have needed since its spec was last edited.
    size: Size,
    has_had_a_turn: bool,
}

/// What to do when it is a SecretSource's turn.
pub enum Work {
    Reconcile(Box<Input>),
    Copy(Box<CopyInput>),
    Cleanup(Cleanup),
    DeferredStatus(Box<DeferredWrite>),
    /// It takes no request to know the result.
    Nothing(Box<Finished>),
}

impl Tracked {
    fn new(last_asked: Instant) -> Box<Self> {
        let memory = Memory::default();
        Box::new(Self {
            source: None,
            list: 0,
            last_asked,
            dependencies: Vec::new(),
            memory,
            running: None,
            size: Size::Small,
            has_had_a_turn: false,
        })
    }

    fn dependency(&self, object: &ObjectRef) -> Option<&Dependency> {
        dependency::find(&self.dependencies, object)
    }

    /// Takes in another version of the SecretSource.
    fn update_source(&mut self, owner: &Owner, source: SourceObject, now: Instant) -> Vec<Effect> {
        let owner = owner.clone();
        let (lane, asks_anew) = match self.source.replace(source.clone()) {
            None => (Lane::New, true),
            Some(known) if !known.has_same_intent(&source) => {
                if !known.is_same_generation(&source) {
                    self.size = Size::Small;
                }
                (Lane::Urgent, !known.has_same_refresh(&source) || !known.is_same_generation(&source))
            }
            // While a reconcile runs, this is most likely its own status.
            Some(_) if self.running.is_some() => return Vec::new(),
            Some(_) => return vec![Effect::ReconcileAt { owner, time: now + RECHECK_DELAY, lane: Lane::Routine }],
        };
        if !asks_anew {
            return vec![Effect::Reconcile { owner, lane }];
        }
        self.last_asked = now;
        vec![Effect::RepeatTasks(owner.clone()), Effect::Reconcile { owner, lane }]
    }

    /// The lane in which to reconcile after an event, if it calls for that.
    fn lane_for(&self, owner: &Owner, event: &ObjectEvent) -> Option<Lane> {
        // A reconcile that is running is compared with the event log when it ends.
        let is_known = self.dependency(&event.object).is_some_and(|known| !event.change.is_news_to(known));
        if self.running.is_some() || is_known {
            None
        } else if (self.source.is_some() || owner.kind == OwnerKind::Copy) && event.change.origin() == Origin::Watch {
            Some(Lane::Urgent)
        } else {
            Some(Lane::Routine)
        }
    }
}

impl Store {
    pub fn new(memory_limit: usize, now: Instant) -> Self {
        Self {
            budget: Budget::new(memory_limit),
            readmission: now,
            tracked: HashMap::new(),
            families: HashMap::new(),
            namespaces: Namespaces::default(),
            index: Index::default(),
            log: EventLog::default(),
            deleted_states: DeletedStates::default(),
            started: now,
            synced: false,
            first_look: FirstLook::default(),
        }
    }

    pub fn is_synced(&self) -> bool {
        self.synced
    }

    pub fn dependencies(&self, owner: &Owner) -> &[Dependency] {
        self.tracked.get(owner).map_or(&[], |tracked| &tracked.dependencies)
    }

    pub fn last_asked(&self, owner: &Owner) -> Option<Instant> {
        self.tracked.get(owner).map(|tracked| tracked.last_asked)
    }

    pub fn next_timer(&self) -> Option<Instant> {
        [self.next_look(), self.next_readmission()].into_iter().flatten().min()
    }

    pub fn wake_due(&mut self, now: Instant) -> Vec<Effect> {
        let mut effects = self.look_further(now);
        effects.append(&mut self.readmit_if_due(now));
        effects
    }

    pub fn source_seen(&mut self, item: Item, list: ListNumber, origin: Origin, now: Instant) -> Vec<Effect> {
        let owner = self.shared(owner_of(&item));
        if owner.kind == OwnerKind::Home {
            self.found_family(&owner);
        }
        let tracked = self.tracked.entry(owner.clone()).or_insert_with(|| Tracked::new(self.started));
        tracked.list = list;
        let is_known = tracked.source.as_ref().is_some_and(|known| match origin {
            Origin::Watch => is_at_least(&known.version, &item.metadata.resource_version),
            Origin::List => *known.version == *item.metadata.resource_version,
        });
        if is_known {
            return Vec::new();
        }
        let mut effects = self.update_source(&owner, item.into(), now);
        effects.append(&mut self.account_for(&owner));
        // The first look at each is planned when the lists are complete.
        if !self.synced {
            effects.clear();
            if origin == Origin::Watch {
                self.first_look.note_change(&owner);
            }
        }
        effects
    }

    /// Takes in another version of a SecretSource. One that is new or asks for something new may need less memory.
    fn update_source(&mut self, owner: &Owner, source: SourceObject, now: Instant) -> Vec<Effect> {
        let asked_at = if self.synced { now } else { self.started };
        let Some(tracked) = self.tracked.get_mut(owner) else { return Vec::new() };
        let effects = tracked.update_source(owner, source, asked_at);
        if effects.iter().any(|effect| matches!(effect, Effect::RepeatTasks(_))) {
            self.budget.admit(owner);
        }
        effects
    }

    pub fn source_gone(&mut self, owner: &Owner) -> Vec<Effect> {
        // A standby must not collect what the leader cleans up. The first look finds any marks that are left, and
        // takes those of the latest deletions first.
        if !self.synced && owner.kind == OwnerKind::SecretSource {
            self.tracked.remove(owner);
            self.budget.forget(owner);
            self.first_look.note_change(owner);
            return Vec::new();
        }
        let Some(tracked) = self.tracked.get_mut(owner) else { return Vec::new() };
        tracked.source = None;
        let mut effects = self.dissolve_family(owner);
        effects.push(Effect::Reconcile { owner: owner.clone(), lane: Lane::New });
        effects
    }

    /// Takes the sources of one kind that a complete list did not bring as gone.
    pub fn sweep_sources(&mut self, kind: OwnerKind, list: ListNumber) -> Vec<Effect> {
        let listed = self.tracked.iter().filter(|(owner, tracked)| owner.kind == kind && tracked.source.is_some());
        let gone = listed.filter(|(_, tracked)| tracked.list != list);
        let gone: Vec<_> = gone.map(|(owner, _)| owner.clone()).collect();
        gone.iter().flat_map(|owner| self.source_gone(owner)).collect()
    }

    pub fn object_seen(
        &mut self,
        object: ObjectRef,
        change: Change,
        mark_owners: Vec<Owner>,
        list: ListNumber,
    ) -> Vec<Effect> {
        self.index.set_present(&object, list);
        self.object_changed(ObjectEvent { object, change }, mark_owners)
    }

    pub fn object_deleted(&mut self, object: ObjectRef, version: Arc<str>) -> Vec<Effect> {
        self.index.set_absent(&object);
        self.object_changed(ObjectEvent { object, change: Change::Deleted { version } }, Vec::new())
    }

    /// Takes the objects that a complete list did not bring as gone.
    pub fn sweep_objects(&mut self, kind: Kind, list: ListNumber) -> Vec<Effect> {
        self.index.sweep(kind, list);
        let needed = self.tracked.values().flat_map(|tracked| &tracked.dependencies).map(|known| &known.object);
        let is_gone = |object: &&ObjectRef| object.kind == kind && !self.index.is_present(object);
        let gone: BTreeSet<_> = needed.chain(self.index.marked_objects()).filter(is_gone).cloned().collect();
        let mut effects = Vec::new();
        for object in gone {
            effects.append(&mut self.object_changed(ObjectEvent { object, change: Change::Vanished }, Vec::new()));
        }
        effects
    }

    /// Records the marks that an object has now, and wakes those to whom the event is news.
    fn object_changed(&mut self, event: ObjectEvent, mark_owners: Vec<Owner>) -> Vec<Effect> {
        let object = &event.object;
        if !matches!(event.change, Change::Present { .. }) {
            self.deleted_states.note(object);
        }
        let mark_owners = self.affordable_marks(object, mark_owners);
        let former_owners = self.index.set_marks(object, &mark_owners);
        let mut effects = Vec::new();
        if !self.synced {
            if event.change.origin() == Origin::Watch {
                mark_owners.iter().chain(&former_owners).for_each(|owner| self.first_look.note_change(owner));
            }
            return effects;
        }
        if let Some(kind) = targets::bundle_kind(object.kind) {
            effects.push(Effect::CredentialsMayHaveChanged { kind, object: object.clone() });
        }
        let concerned: BTreeSet<_> =
            mark_owners.iter().chain(&former_owners).chain(self.index.dependents(object)).collect();
        for owner in concerned {
            let Some(tracked) = self.tracked.get(owner) else {
                effects.push(Effect::CleanUpSoon(owner.clone()));
                continue;
            };
            if let Some(lane) = tracked.lane_for(owner, &event) {
                effects.push(Effect::Reconcile { owner: owner.clone(), lane });
            }
        }
        self.log.push(event);
        effects
    }

    /// The same owner, with the names that the store holds already, so that there is one copy of each.
    fn shared(&self, owner: Owner) -> Owner {
        match (self.tracked.get_key_value(&owner), self.budget.known_namespace(&owner.namespace)) {
            (Some((known, _)), _) => known.clone(),
            (None, Some(namespace)) => Owner::of_kind(owner.kind, namespace.clone(), owner.name.clone()),
            (None, None) => owner,
        }
    }

    /// Gathers what a reconcile or a cleanup needs. [`Self::finish_reconcile`] must follow.
    pub fn start_reconcile(&mut self, owner: &Owner, attempt: Attempt, size: Size, now: Instant) -> Work {
        let allowance = self.allowance(owner, size);
        let tracked = self.tracked.entry(owner.clone()).or_insert_with(|| Tracked::new(now));
        tracked.running = Some(self.log.open());
        tracked.has_had_a_turn = true;
        let mut memory = mem::take(&mut tracked.memory);
        let Some(source) = tracked.source.clone() else {
            if owner.kind == OwnerKind::Copy && self.families.contains_key(&owner.name) {
                return self.start_copy(owner, attempt, allowance, memory);
            }
            let marked = self.marked_by(owner).into_iter().cloned().collect();
            return Work::Cleanup(Cleanup { owner: owner.clone(), marked, memory, allowance });
        };
        let (previous, last_asked) = (tracked.dependencies.clone(), tracked.last_asked);
        memory.writes.stop_loops(last_asked, |secret| self.find_loop(owner, secret));
        let (spec, allowance) = match Self::parse_spec(&source, allowance) {
            Ok((spec, left)) => (Ok(spec), left),
            Err(fault) => (Err(fault), allowance),
        };
        let named = spec.as_ref().map(|spec| owner.objects(spec)).unwrap_or_default();
        let rivals = named.iter().flat_map(|object| self.rivals(owner, object)).collect();
        let reads = self.reads(owner, named, attempt);
        Work::Reconcile(Box::new(Input {
            owner: owner.clone(),
            part: self.copies(owner).map_or(model::Part::Whole, model::Part::Home),
            source,
            spec,
            reads,
            previous,
            rivals,
            memory,
            allowance,
            is_refused: self.is_refused(owner),
        }))
    }

    /// Gathers what the write of a deferred status needs. [`Self::finish_reconcile`] must follow.
    pub fn start_deferred_status(&mut self, owner: &Owner, now: Instant) -> Work {
        let tracked = self.tracked.entry(owner.clone()).or_insert_with(|| Tracked::new(now));
        tracked.running = Some(self.log.open());
        let (source, memory) = (tracked.source.clone(), mem::take(&mut tracked.memory));
        Work::DeferredStatus(Box::new(DeferredWrite { owner: owner.clone(), source, memory }))
    }

    fn start_copy(&mut self, owner: &Owner, attempt: Attempt, allowance: Allowance, memory: Memory) -> Work {
        let nothing = |end, learnt| Work::Nothing(Box::new(Finished::new(end, learnt)));
        let (source, edition, standing) = match self.duty(owner) {
            Duty::Reconcile { source, edition, standing } => (source, edition, standing),
            Duty::Wait => return nothing(End::Settled, Learnt { memory, ..Learnt::default() }),
            Duty::Forget => {
                return nothing(End::CleanedUp, Learnt { dependencies: Some(Vec::new()), ..Learnt::default() });
            }
        };
        let mut named = BTreeSet::new();
        if standing == Standing::Selected {
            named = owner.objects(&edition.spec);
            if !self.is_refused(owner) {
                self.budget.admit(owner);
            }
        }
        let previous = self.dependencies(owner).to_vec();
        let as_ownership =
            |known: &Dependency| Some(Ownership { object: known.object.clone(), mark: known.owned_mark()? });
        Work::Copy(Box::new(CopyInput {
            owner: owner.clone(),
            source,
            copy: CopyOf { edition, standing, owned: previous.iter().filter_map(as_ownership).collect() },
            rivals: named.iter().flat_map(|object| self.rivals(owner, object)).collect(),
            reads: self.reads(owner, named, attempt),
            previous,
            memory,
            allowance,
            is_refused: standing == Standing::Selected && self.is_refused(owner),
        }))
    }

    /// The objects on which `owner` may have something to keep up or to release. The watch takes a ConfigMap that
    /// was restored from a backup for a copy, so what the last reconcile found counts too.
    fn marked_by<'s>(&'s self, owner: &'s Owner) -> BTreeSet<&'s ObjectRef> {
        let owned = self.dependencies(owner).iter().filter(|known| known.owned.is_some() && known.version.is_some());
        self.index.marked_by(owner).chain(owned.map(|known| &known.object)).collect()
    }

    /// What other SecretSources own on an object.
    fn rivals(&self, owner: &Owner, object: &ObjectRef) -> Vec<Ownership> {
        let others = self.index.dependents(object).filter(|other| *other != owner);
        let marks = others.filter_map(|other| dependency::find(self.dependencies(other), object)?.owned_mark());
        marks.map(|mark| Ownership { object: object.clone(), mark }).collect()
    }

    fn reads(&self, owner: &Owner, named: BTreeSet<ObjectRef>, attempt: Attempt) -> Reads {
        let seems_absent = |object: &ObjectRef| {
            let existed =
                dependency::find(self.dependencies(owner), object).is_some_and(|known| known.version.is_some());
            object.kind == Kind::Secret && !self.index.is_present(object) && !existed
        };
        let absent = match attempt {
            Attempt::First => named.iter().cloned().chain([owner.state_secret()]).filter(seems_absent).collect(),
            // The last attempt may have failed because the watch lags.
            Attempt::Retry => Vec::new(),
        };
        let is_ours = |object: &&ObjectRef| {
            let was_owned =
                dependency::find(self.dependencies(owner), object).is_some_and(|known| known.owned.is_some());
            object.namespace == owner.namespace || object.namespace.is_empty() || named.contains(object) || was_owned
        };
        let (ours, strays): (Vec<_>, Vec<_>) = self.marked_by(owner).into_iter().partition(is_ours);
        let strays = strays.into_iter().take(RELEASES_AT_ONCE).cloned().collect();
        let mut objects = named;
        objects.extend(ours.into_iter().cloned());
        Reads { objects, strays, absent, state_was_deleted: self.deleted_states.contains(&owner.state_secret()) }
    }

    /// Takes in what a reconcile or a cleanup has learnt, and says who needs another look because of it.
    pub fn finish_reconcile(&mut self, owner: &Owner, end: End, learnt: Learnt, now: Instant) -> Vec<Effect> {
        let mut effects = match learnt.dependencies {
            Some(dependencies) => self.set_dependencies(owner, dependencies),
            None => Vec::new(),
        };
        effects.append(&mut self.hand_over(owner, learnt.handover, now));
        let Some(tracked) = self.tracked.get_mut(owner) else { return effects };
        tracked.memory = learnt.memory;
        if end == End::Outgrown {
            tracked.size = Size::Large;
        }

        // A newer SecretSource that the reconcile read or wrote is taken in before the watch brings it.
        let mut saw_latest = owner.kind == OwnerKind::Copy;
        if let (Some(known), Some(source)) = (&tracked.source, learnt.source)
            && is_at_least(&source.version, &known.version)
        {
            saw_latest = true;
            effects.append(&mut self.update_source(owner, source, now));
        }

        let Some(tracked) = self.tracked.get_mut(owner) else { return effects };
        let Some(cursor) = tracked.running.take() else { return effects };
        if tracked.source.is_some() || (owner.kind == OwnerKind::Copy && end != End::CleanedUp) {
            let unread: Vec<_> =
                self.index.marked_by(owner).filter(|object| tracked.dependency(object).is_none()).collect();
            let changed_meanwhile = |known: &Dependency| {
                self.log.latest(&cursor, &known.object).is_some_and(|change| change.is_news_to(known))
            };
            let marked_meanwhile = |object: &&ObjectRef| self.log.latest(&cursor, object).is_some();
            if tracked.dependencies.iter().any(changed_meanwhile) || unread.iter().any(marked_meanwhile) {
                effects.push(Effect::Reconcile { owner: owner.clone(), lane: Lane::Urgent });
            }
            // A stray that was left alone would be the first to be read again, and so hold up the others for ever.
            let was_left_alone = |object| tracked.dependency(object).is_some_and(|known| known.version.is_none());
            let has_more_to_release = end != End::Deleting
                && !tracked.dependencies.is_empty()
                && !unread.is_empty()
                && !self.index.marked_by(owner).any(was_left_alone);
            // If somebody else has written the SecretSource meanwhile, its status may need putting right.
            if !saw_latest || has_more_to_release {
                let time = now + RECHECK_DELAY;
                effects.push(Effect::ReconcileAt { owner: owner.clone(), time, lane: Lane::Routine });
            }
        } else if end == End::CleanedUp {
            self.tracked.remove(owner);
            self.budget.forget(owner);
            effects.extend(self.set_leftover(owner, None, now));
            // A mark can name another home for a ClusterSecretSource that we serve.
            let is_served = owner.kind == OwnerKind::Home && self.families.contains_key(&owner.name);
            if owner.kind != OwnerKind::Copy && !is_served {
                metrics::forgotten(owner.resource_namespace(), &owner.name);
            }
            // The watch of another kind may lag, and bring a mark only after the cleanup has begun.
            if self.index.marked_by(owner).any(|object| self.log.latest(&cursor, object).is_some()) {
                effects.push(Effect::CleanUpSoon(owner.clone()));
            }
        }
        self.log.close(cursor);
        effects.append(&mut self.account_for(owner));
        effects
    }

    /// Wakes those who may be waiting for something that `owner` has given up.
    fn set_dependencies(&mut self, owner: &Owner, dependencies: Vec<Dependency>) -> Vec<Effect> {
        let mut effects = Vec::new();
        let Some(tracked) = self.tracked.get_mut(owner) else { return effects };
        let before = mem::replace(&mut tracked.dependencies, dependencies);
        self.index.set_dependencies(owner, &before, &tracked.dependencies);
        for old in before.iter().filter(|old| old.owned.is_some()) {
            if tracked.dependency(&old.object).is_none_or(|new| new.owned != old.owned) {
                let others = self.index.dependents(&old.object).filter(|other| *other != owner);
                effects.extend(others.map(|other| Effect::Reconcile { owner: other.clone(), lane: Lane::New }));
            }
        }
        effects
    }
}
