//! What is remembered of one SecretSource between reconciles. All of it can be lost without harm.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Controller,
    contest::Contests,
    departure::Leases,
    errands::Job,
    index::{Reading, Version},
    queue::Lane,
};
use crate::{
    cluster::source::Declared,
    model::{ObjectRef, Owner},
    providers::Caller,
};

/// How a SecretSource uses Vault.
#[derive(Clone, PartialEq)]
pub struct Access {
    pub caller: Caller,
    pub interval: Duration,
}

pub struct Tracked {
    /// `None` once it is deleted or belongs to another shard, until its marks have been seen to.
    pub declared: Option<Declared>,
    /// The number of the list that last confirmed it.
    pub list: u32,
    /// When it last asked for something new. No read of Vault from before then will do.
    pub changed: Instant,
    /// Where it waits, or is to wait once the reconcile that is running ends.
    pub queued: Option<Lane>,
    pub running: Option<Running>,
    pub wake: Option<(Instant, Lane)>,
    /// Its entry among the timers: the earliest of `wake` and its errands' times.
    pub timer: Option<Instant>,
    pub failures: u32,
    pub readings: Vec<Reading>,
    pub access: Option<Arc<Access>>,
    pub jobs: Vec<Job>,
    pub contests: Contests,
    pub leases: Option<Box<Leases>>,
}

pub struct Running {
    /// The number of the first event that may have come after one of its reads.
    pub first_event: u64,
}

/// A change to a watched object. `version` is that of the deletion if it is `gone`, and absent if a list showed that.
pub struct Event {
    pub object: ObjectRef,
    pub version: Version,
    pub gone: bool,
    /// From a list, where an older version is news too: etcd may have been restored.
    pub listed: bool,
}

impl Event {
    pub fn is_news_to(&self, reading: &Reading) -> bool {
        match (&reading.version, &self.version) {
            (None, _) => !self.gone,
            (Some(_), None) => true,
            (Some(seen), Some(version)) if self.listed => seen != version,
            (Some(seen), Some(version)) => !super::index::is_known(seen, version),
        }
    }
}

impl Tracked {
    pub fn new(now: Instant) -> Self {
        Self {
            declared: None,
            list: 0,
            changed: now,
            queued: None,
            running: None,
            wake: None,
            timer: None,
            failures: 0,
            readings: Vec::new(),
            access: None,
            jobs: Vec::new(),
            contests: Contests::default(),
            leases: None,
        }
    }

    pub fn reading(&self, object: &ObjectRef) -> Option<&Reading> {
        self.readings.iter().find(|reading| reading.object == *object)
    }
}

impl Controller {
    /// Asks for a reconcile. An owner that is not tracked gets one that looks after its marks.
    pub(super) fn enqueue(&mut self, owner: &Owner, lane: Lane) {
        let tracked = self.tracked.entry(owner.clone()).or_insert_with(|| Box::new(Tracked::new(Instant::now())));
        // An entry that stays behind in a slower lane is skipped when its turn comes.
        if tracked.queued.is_none_or(|queued| lane < queued) {
            tracked.queued = Some(lane);
            if tracked.running.is_none() {
                self.queues.reconciles.push(lane, &owner.namespace, owner.clone());
            }
        }
    }

    pub(super) fn enqueue_at(&mut self, owner: &Owner, time: Instant, lane: Lane) {
        if let Some(tracked) = self.tracked.get_mut(owner) {
            tracked.wake = Some(tracked.wake.map_or((time, lane), |wake| wake.min((time, lane))));
            self.set_timer(owner);
        }
    }

    pub(super) fn set_timer(&mut self, owner: &Owner) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        let next = tracked.jobs.iter().filter_map(Job::due).chain(tracked.wake.map(|(time, _)| time)).min();
        if let Some(old) = std::mem::replace(&mut tracked.timer, next) {
            self.timers.remove(&(old, owner.clone()));
        }
        self.timers.extend(next.map(|time| (time, owner.clone())));
    }

    /// Starts what has come due.
    pub(super) fn ring(&mut self) {
        let now = Instant::now();
        while self.timers.first().is_some_and(|(time, _)| *time <= now) {
            let Some((_, owner)) = self.timers.pop_first() else { break };
            let Some(tracked) = self.tracked.get_mut(&owner) else { continue };
            for job in tracked.jobs.iter_mut().filter(|job| job.due().is_some_and(|due| due <= now)) {
                self.queues.enqueue_job(&owner, job, job.repeat_lane());
            }
            if let Some((_, lane)) = tracked.wake.take_if(|(time, _)| *time <= now) {
                self.enqueue(&owner, lane);
            }
            self.set_timer(&owner);
        }
    }
}
