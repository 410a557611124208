//! Starting reconciles and errands when there is a worker, and taking in what they did.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{Instrument, info_span};

use super::{
    Controller, backoff,
    departure::Departure,
    errands::{self, Job, Phase},
    index::{Reading, is_known},
    queue::{Lane, Queue, Seat},
    reconcile::{End, Outcome, Reconcile},
    tracked::Running,
};
use crate::{
    model::{Kind, ObjectRef, Owner, Ownership, tasks::*},
    telemetry::metrics,
};

/// Timers follow a clock that stands still in a suspended machine, so a far wake-up is checked now and then.
const LONGEST_SLEEP: Duration = Duration::from_secs(30 * 60);
const RELEASES_AT_ONCE: usize = 8;
const LONGEST_RETRY: Duration = Duration::from_secs(30);

pub struct Queues {
    pub reconciles: Queue<Owner>,
    /// Reads of Vault, calls that may wait for a database behind it, computing and probes: each can be slow
    /// without holding up the others.
    errands: [Queue<(Owner, u64)>; 4],
    /// How many running reconciles began at each event number.
    pub first_events: BTreeMap<u64, usize>,
}

pub enum Done {
    Watch,
    Reconcile(Owner, Seat, Box<Outcome>),
    Errand { owner: Owner, id: u64, pool: usize, seat: Seat, result: AnyReply },
}

impl Queues {
    pub fn new() -> Self {
        // One core stays free for the probes and the Lease.
        let computing = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, 4));
        let errands = [("vault", 32), ("vault_calls", 32), ("keys", computing), ("probes", 8)];
        let errands = errands.map(|(name, workers)| Queue::new(name, workers));
        Self { reconciles: Queue::new("reconcile", 32), errands, first_events: BTreeMap::new() }
    }

    pub fn errands_waiting(&self) -> usize {
        self.errands.iter().map(Queue::waiting).sum()
    }

    pub fn enqueue_job(&mut self, owner: &Owner, job: &mut Job, lane: Lane) {
        let [reads, calls, computing, probes] = &mut self.errands;
        let queue = match job.errand.policy().pool {
            Pool::Reads => reads,
            Pool::Calls => calls,
            Pool::Compute => computing,
            Pool::Probes => probes,
        };
        if !matches!(job.phase, Phase::Queued(queued) if queued <= lane) {
            job.phase = Phase::Queued(lane);
            queue.push(lane, &owner.namespace, (owner.clone(), job.id));
        }
    }
}

impl Controller {
    pub(super) fn dispatch(&mut self) {
        while self.feeds.synced
            && let Some((owner, seat)) = self.queues.reconciles.pop()
        {
            self.start_reconcile(owner, seat);
        }
        for (pool, queue) in self.queues.errands.iter_mut().enumerate() {
            while let Some(((owner, id), seat)) = queue.pop() {
                let tracked = self.tracked.get_mut(&owner).map(|tracked| (&mut tracked.jobs, tracked.access.clone()));
                let waits = |job: &&mut Job| job.id == id && job.phase == Phase::Queued(seat.lane);
                let Some((job, access)) = tracked.and_then(|(jobs, access)| jobs.iter_mut().find(waits).zip(access))
                else {
                    queue.give_back(seat);
                    continue;
                };
                job.phase = Phase::Running(job.since);
                let (context, errand, since, cause) =
                    (self.context.clone(), job.errand.clone(), job.since, job.cause.take());
                self.tasks.spawn(async move {
                    let span = cause.unwrap_or_else(|| {
                        info_span!("refresh", namespace = &*owner.namespace, secretsource = &*owner.name)
                    });
                    let result = errands::perform(&context, &access, errand, since).instrument(span).await;
                    Done::Errand { owner, id, pool, seat, result }
                });
            }
        }
    }

    fn start_reconcile(&mut self, owner: Owner, seat: Seat) {
        let is_next =
            |tracked: &&mut Box<super::Tracked>| tracked.queued == Some(seat.lane) && tracked.running.is_none();
        let Some(tracked) = self.tracked.get_mut(&owner).filter(is_next) else {
            return self.queues.reconciles.give_back(seat);
        };
        let first_event = self.feeds.next_event();
        (tracked.queued, tracked.wake, tracked.running) = (None, None, Some(Running { first_event }));
        *self.queues.first_events.entry(first_event).or_default() += 1;

        let context = self.context.clone();
        let marked: Vec<_> = self.index.marked_by(&owner).cloned().collect();
        let Some(declared) = tracked.declared.clone() else {
            let departure =
                Departure { owner: owner.clone(), marked, leases: tracked.access.clone().zip(tracked.leases.clone()) };
            self.tasks.spawn(async move { Done::Reconcile(owner, seat, Box::new(departure.run(&context).await)) });
            return;
        };
        let (before, replies) = (tracked.readings.clone(), errands::replies(&tracked.jobs));
        let (contests, access, distrust_watch) =
            (tracked.contests.clone(), tracked.access.clone(), tracked.failures > 0);
        let spec = declared.spec();
        let named = spec.as_ref().map(|spec| owner.objects(spec)).unwrap_or_default();
        let rivals = named.iter().flat_map(|object| self.rivals(&owner, object)).collect();
        let seems_absent = |object: &ObjectRef| {
            !distrust_watch
                && object.kind == Kind::Secret
                && !self.index.is_present(object)
                && before.iter().all(|reading| reading.object != *object || reading.version.is_none())
        };
        let absent = named.iter().cloned().chain([owner.state_secret()]).filter(seems_absent).collect();
        // Other tenants can put our mark on any number of large ConfigMaps, so those are let go of a few at a time.
        let (own, others): (Vec<_>, Vec<_>) =
            marked.into_iter().partition(|object| object.namespace == owner.namespace || named.contains(object));
        let objects = named.into_iter().chain(own).chain(others.into_iter().take(RELEASES_AT_ONCE)).collect();
        let reconcile = Reconcile {
            owner: owner.clone(),
            declared,
            spec,
            objects,
            absent,
            before,
            rivals,
            replies,
            access,
            contests,
        };
        self.tasks.spawn(async move { Done::Reconcile(owner, seat, Box::new(reconcile.run(&context).await)) });
    }

    fn rivals(&self, owner: &Owner, object: &ObjectRef) -> Vec<Ownership> {
        let others = self.index.readers(object).filter(|reader| *reader != owner);
        others
            .filter_map(|other| {
                Some(Ownership { object: object.clone(), mark: self.tracked.get(other)?.reading(object)?.held_mark()? })
            })
            .collect()
    }

    pub(super) fn finish(&mut self, done: Done) {
        match done {
            Done::Watch => {}
            Done::Errand { owner, id, pool, seat, result } => {
                self.finish_errand(&owner, id, seat.lane, result);
                self.queues
                    .errands
                    .get_mut(pool)
                    .into_iter()
                    .zip([seat])
                    .for_each(|(queue, seat)| queue.give_back(seat));
            }
            Done::Reconcile(owner, seat, outcome) => {
                self.finish_reconcile(&owner, seat.lane, *outcome);
                self.queues.reconciles.give_back(seat);
            }
        }
    }

    fn finish_reconcile(&mut self, owner: &Owner, lane: Lane, outcome: Outcome) {
        let now = Instant::now();
        if let Some(readings) = outcome.readings {
            self.set_readings(owner, readings);
        }
        // A newer SecretSource that the reconcile read or wrote is taken in before the watch brings it.
        let known = self.tracked.get(owner).and_then(|tracked| tracked.declared.clone());
        let is_current = known
            .as_ref()
            .zip(outcome.declared.as_ref())
            .is_some_and(|(known, last)| is_known(&last.version, &known.version));
        if let Some(declared) = outcome.declared.filter(|_| is_current) {
            self.update_source(owner, declared);
        }
        let missed = self.missed_events(owner);
        let polls = self
            .tracked
            .get(owner)
            .is_some_and(|tracked| tracked.readings.iter().any(|reading| !self.is_watched(&reading.object)));
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        let more_to_release =
            !tracked.readings.is_empty() && self.index.marked_by(owner).any(|object| tracked.reading(object).is_none());
        let again = tracked.queued.take().into_iter().chain(missed.filter(|_| known.is_some())).min();
        if outcome.end == End::Departed && known.is_none() && again.is_none() {
            tracked.wake = None;
            tracked.jobs.clear();
            self.set_timer(owner);
            self.tracked.remove(owner);
            return metrics::forgotten(&owner.namespace, &owner.name);
        }

        if tracked.access.as_ref().map(|access| &access.caller) != outcome.access.as_ref().map(|access| &access.caller)
        {
            tracked.jobs.clear();
        }
        (tracked.access, tracked.contests) = (outcome.access, outcome.contests);
        if outcome.end != End::Interrupted {
            tracked.leases = outcome.leases;
        }
        tracked.failures =
            if matches!(outcome.end, End::Settled | End::Departed) { 0 } else { tracked.failures.saturating_add(1) };
        let retry = match (outcome.end, tracked.failures) {
            (_, 0) => None,
            (End::Interrupted, failures @ ..=8) => Some((now + Duration::from_millis(1 << failures), lane)),
            (End::Interrupted, failures) => {
                Some((now + backoff(failures - 8, Duration::from_millis(500), LONGEST_RETRY / 3), lane))
            }
            (_, failures) => {
                Some((now + backoff(failures, Duration::from_millis(250), LONGEST_RETRY), lane.max(Lane::New)))
            }
        };
        let planned = outcome.wake.map(|time| {
            match Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default() {
                wait if wait > LONGEST_SLEEP => (now + backoff(1, LONGEST_SLEEP, LONGEST_SLEEP), Lane::Routine),
                wait => (now + wait + Duration::from_millis(1), Lane::Urgent),
            }
        });
        let polled = tracked.access.as_ref().filter(|_| polls).map(|access| (now + access.interval, Lane::Routine));
        let contested = tracked.contests.wake(now).map(|time| (time, Lane::Urgent));
        // If somebody else has written the object since we last saw it, the status may need putting right.
        let touched = (known.is_some() && (!is_current || more_to_release))
            .then_some((now + Duration::from_secs(2), Lane::Routine));
        tracked.wake = [retry, planned, polled, contested, touched].into_iter().flatten().min();

        self.set_errands(owner, outcome.errands, outcome.end == End::Settled, lane, &outcome.span);
        self.set_timer(owner);
        if let Some(lane) = again {
            self.enqueue(owner, lane);
        }
    }

    /// Ends a run, and gives a lane if something that matters to it changed while it ran.
    fn missed_events(&mut self, owner: &Owner) -> Option<Lane> {
        let tracked = self.tracked.get_mut(owner)?;
        let Running { first_event } = tracked.running.take()?;
        let is_news = |reading: &Reading| {
            let latest = self.feeds.events_from(first_event).find(|event| event.object == reading.object);
            latest.is_some_and(|event| event.is_news_to(reading))
        };
        let is_new_mark = |object: &ObjectRef| {
            tracked.reading(object).is_none()
                && self.feeds.events_from(first_event).any(|event| event.object == *object)
        };
        let missed = tracked.readings.iter().any(is_news) || self.index.marked_by(owner).any(is_new_mark);

        let first_events = &mut self.queues.first_events;
        match first_events.get_mut(&first_event) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = first_events.remove(&first_event),
        }
        self.feeds.forget_events_before(first_events.keys().next().copied().unwrap_or(self.feeds.next_event()));
        missed.then_some(Lane::Urgent)
    }

    fn set_readings(&mut self, owner: &Owner, readings: Vec<Reading>) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        let before = std::mem::replace(&mut tracked.readings, readings);
        self.index.set_readings(owner, &before, &tracked.readings);
        // Another claimant may be waiting for what we no longer hold.
        let is_given_up = |old: &&Reading| {
            old.hold.is_some() && tracked.reading(&old.object).is_none_or(|reading| reading.hold != old.hold)
        };
        let others = before
            .iter()
            .filter(is_given_up)
            .flat_map(|old| self.index.readers(&old.object))
            .filter(|reader| *reader != owner);
        others.cloned().collect::<Vec<_>>().iter().for_each(|other| self.enqueue(other, Lane::New));
    }
}
