//! When each SecretSource is reconciled. No SecretSource has two reconciles at once.

#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::{
    backoff,
    queue::{Lane, Permit, Queue},
    reconcile::End,
    timers::Timers,
};
use crate::model::{Owner, Size, tasks::Backoff};

const WORKERS: usize = 32;
/// Timers follow a clock that stands still in a suspended machine, so a far wake-up is checked now and then.
const LONGEST_SLEEP: Duration = Duration::from_secs(30 * 60);
/// Most interruptions are conflicts, which a fresh read resolves. This many are retried within milliseconds.
const QUICK_RETRIES: u32 = 8;
/// However long a backlog lasts, the statuses that wait for its end begin to be written after this time.
const LONGEST_DEFERRAL: Duration = Duration::from_secs(120);
const AFTER_INTERRUPTION: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(10) };
const AFTER_REFUSAL: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };
const AFTER_OVER_BUDGET: Backoff = Backoff { first: Duration::from_secs(5), longest: Duration::from_secs(300) };

pub struct Scheduler {
    /// A SecretSource that has nothing ahead of it has no entry.
    entries: BTreeMap<Owner, Entry>,
    queue: Queue<Owner>,
    /// Large reconciles wait here for their one worker, and count as running meanwhile. They all wait in the same
    /// lane, since a tenant who kept a faster one busy would otherwise have the worker to itself.
    large: Queue<Due>,
    /// Those whose status is deferred. Its write costs the API server more than a Secret's, and no Pod waits for it.
    statuses: Queue<Owner>,
    /// When that queue was last empty, if it is not now.
    deferring_since: Option<Instant>,
    timers: Timers,
}

/// A reconcile whose turn has come in `lane`.
struct Due {
    owner: Owner,
    lane: Lane,
}

#[derive(Default)]
struct Entry {
    /// Where it waits, or is to wait once the reconcile that is running ends.
    queued: Option<Lane>,
    running: bool,
    /// Its last reconcile has deferred its status, and nothing has happened since that could make that untrue.
    owes_status: bool,
    wake: Option<Wake>,
    /// Reconciles in a row that were refused or interrupted.
    failures: u32,
}

/// The earlier of two is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Wake {
    time: Instant,
    lane: Lane,
}

/// The right to reconcile one SecretSource, until it is handed to [`Scheduler::finish`].
pub struct Turn {
    pub owner: Owner,
    pub purpose: Purpose,
    pub attempt: Attempt,
    pub size: Size,
    pub started: Instant,
    lane: Lane,
    permit: Permit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Reconcile,
    DeferredStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    First,
    /// The last reconcile was refused or interrupted.
    Retry,
}

/// The reasons, other than a failure, to reconcile again although nothing is seen to change.
#[derive(Clone, Copy, Default)]
pub struct WakeUps {
    /// How long until time alone changes the plan.
    pub planned: Option<Duration>,
    /// How long until it should read the objects that no watch covers.
    pub poll: Option<Duration>,
    /// When the write limiter wants another look.
    pub limiter: Option<Instant>,
}

impl Turn {
    pub fn lane(&self) -> Lane {
        self.lane
    }
}

impl Scheduler {
    pub fn new() -> Self {
        Self {
            entries: BTreeMap::new(),
            queue: Queue::new("reconcile", WORKERS),
            large: Queue::new("reconcile_large", 1),
            statuses: Queue::new("status", WORKERS),
            deferring_since: None,
            timers: Timers::default(),
        }
    }

    /// Asks for a reconcile as soon as possible. If one is running, another follows it.
    pub fn enqueue(&mut self, owner: &Owner, lane: Lane, now: Instant) {
        let entry = self.entries.entry(owner.clone()).or_default();
        // The reconcile takes the place of a deferred status, which must not wait for routine work as well.
        let lane = if std::mem::take(&mut entry.owes_status) { lane.min(Lane::New) } else { lane };
        if entry.queued.is_some_and(|queued| queued <= lane) {
            return;
        }
        entry.queued = Some(lane);
        if !entry.running {
            // If it waits in a slower lane too, `start_next` skips it there.
            self.queue.push(lane, &owner.namespace, owner.clone(), now);
        }
    }

    /// Asks for a reconcile at `time`, unless another starts before then.
    pub fn wake_at(&mut self, owner: &Owner, time: Instant, lane: Lane) {
        let (entry, wake) = (self.entries.entry(owner.clone()).or_default(), Wake { time, lane });
        if entry.wake.is_none_or(|planned| wake < planned) {
            self.timers.change(owner, entry.wake.map(|planned| planned.time), Some(time));
            entry.wake = Some(wake);
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.next()
    }

    pub fn queue_due(&mut self, now: Instant) {
        while let Some(owner) = self.timers.pop_due(now) {
            if let Some(wake) = self.entries.get_mut(&owner).and_then(|entry| entry.wake.take()) {
                self.enqueue(&owner, wake.lane, now);
            }
        }
    }

    /// Whether so many wait behind a reconcile that it should defer a status that can wait.
    pub fn is_crowded(&self, turn: &Turn, now: Instant) -> bool {
        let is_crowded = match turn.lane {
            Lane::Backlog => self.queue.waiting_in(Lane::Backlog) >= WORKERS,
            // Whoever applies a few sources may be waiting for their status, whatever other tenants apply.
            Lane::New => self.queue.waiting_of(&turn.owner.namespace, Lane::New) >= WORKERS,
            Lane::Urgent | Lane::Routine => false,
        };
        is_crowded && !self.is_overdue(now)
    }

    fn is_overdue(&self, now: Instant) -> bool {
        self.deferring_since.is_some_and(|since| now >= since + LONGEST_DEFERRAL)
    }

    /// The next turn, if a worker is free for it. `size_of` says what each reconcile is known to need.
    pub fn start_next(&mut self, size_of: impl Fn(&Owner) -> Size, now: Instant) -> Option<Turn> {
        self.next_reconcile(size_of, now).or_else(|| self.next_status(now))
    }

    fn next_status(&mut self, now: Instant) -> Option<Turn> {
        if self.queue.waiting_in(Lane::New) + self.queue.waiting_in(Lane::Backlog) > 0 && !self.is_overdue(now) {
            return None;
        }
        while let Some((owner, permit)) = self.statuses.pop(now) {
            if self.statuses.waiting() == 0 {
                self.deferring_since = None;
            }
            let Some(entry) = self.entries.get_mut(&owner).filter(|entry| entry.owes_status) else {
                self.statuses.release(permit);
                continue;
            };
            (entry.owes_status, entry.running) = (false, true);
            let (purpose, attempt, size) = (Purpose::DeferredStatus, Attempt::First, Size::Small);
            // If it fails, a reconcile follows in this lane.
            return Some(Turn { owner, purpose, attempt, size, started: now, lane: Lane::New, permit });
        }
        None
    }

    fn next_reconcile(&mut self, size_of: impl Fn(&Owner) -> Size, now: Instant) -> Option<Turn> {
        while let Some((owner, permit)) = self.queue.pop(now) {
            let is_due = |entry: &&mut Entry| entry.queued == Some(permit.lane) && !entry.running;
            let Some(entry) = self.entries.get_mut(&owner).filter(is_due) else {
                self.queue.release(permit);
                continue;
            };
            entry.queued = None;
            entry.running = true;
            self.timers.change(&owner, entry.wake.take().map(|wake| wake.time), None);
            let due = Due { owner, lane: permit.lane };
            if size_of(&due.owner) == Size::Small {
                return Some(self.turn(due, Size::Small, permit, now));
            }
            self.large.push(Lane::Urgent, &due.owner.namespace.clone(), due, now);
            self.queue.release(permit);
        }
        let (due, permit) = self.large.pop(now)?;
        Some(self.turn(due, Size::Large, permit, now))
    }

    fn turn(&self, Due { owner, lane }: Due, size: Size, permit: Permit, now: Instant) -> Turn {
        let has_failed = self.entries.get(&owner).is_some_and(|entry| entry.failures > 0);
        let attempt = if has_failed { Attempt::Retry } else { Attempt::First };
        Turn { owner, purpose: Purpose::Reconcile, attempt, size, started: now, lane, permit }
    }

    pub fn finish(&mut self, turn: Turn, end: End, wake_ups: WakeUps, now: Instant) {
        let (lane, owner) = (turn.lane(), turn.owner);
        match (turn.purpose, turn.size) {
            (Purpose::DeferredStatus, _) => self.statuses.release(turn.permit),
            (Purpose::Reconcile, Size::Small) => self.queue.release(turn.permit),
            (Purpose::Reconcile, Size::Large) => self.large.release(turn.permit),
        }
        let Some(entry) = self.entries.get_mut(&owner) else { return };
        entry.running = false;
        let failures = entry.failures.saturating_add(1);
        let retry = retry(end, failures, lane, now);
        entry.failures = if retry.is_some() { failures } else { 0 };
        if let Some(lane) = entry.queued {
            self.queue.push(lane, &owner.namespace, owner.clone(), now);
        } else if end == End::StatusDeferred {
            entry.owes_status = true;
            self.statuses.push(Lane::Backlog, &owner.namespace, owner.clone(), now);
            self.deferring_since.get_or_insert(now);
        }

        let planned = wake_ups.planned.map(|wait| planned(wait, now));
        let poll = wake_ups.poll.map(|wait| Wake { time: now + wait, lane: Lane::Routine });
        let limiter = wake_ups.limiter.map(|time| Wake { time, lane: Lane::Urgent });
        if let Some(wake) = [retry, planned, poll, limiter].into_iter().flatten().min() {
            self.wake_at(&owner, wake.time, wake.lane);
        } else if entry.queued.is_none() && entry.wake.is_none() && !entry.owes_status {
            self.entries.remove(&owner);
        }
    }
}

/// When to try again after a reconcile in `lane`, if it failed. `failures` includes this one.
fn retry(end: End, failures: u32, lane: Lane, now: Instant) -> Option<Wake> {
    let (pause, lane) = match end {
        End::Settled | End::StatusDeferred | End::Deleting | End::CleanedUp => return None,
        End::Outgrown => (Duration::ZERO, lane),
        End::OverBudget => (backoff::pause(AFTER_OVER_BUDGET, failures), Lane::Routine),
        End::Interrupted | End::Reloaded if failures <= QUICK_RETRIES => (Duration::from_millis(1 << failures), lane),
        End::Interrupted | End::Reloaded => (backoff::pause(AFTER_INTERRUPTION, failures - QUICK_RETRIES), lane),
        // A refusal is likely to last, so its retries must not use the workers that are kept for urgent work.
        End::Refused => (backoff::pause(AFTER_REFUSAL, failures), lane.max(Lane::New)),
    };
    Some(Wake { time: now + pause, lane })
}

fn planned(wait: Duration, now: Instant) -> Wake {
    if wait > LONGEST_SLEEP {
        let jittered = backoff::pause(Backoff { first: LONGEST_SLEEP, longest: LONGEST_SLEEP }, 1);
        return Wake { time: now + jittered, lane: Lane::Routine };
    }
    // The extra millisecond makes sure that the planner finds the time passed.
    Wake { time: now + wait + Duration::from_millis(1), lane: Lane::Urgent }
}
