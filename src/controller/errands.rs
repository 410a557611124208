//! The planner's errands: run once, retried, or repeated at each refresh.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::Instant;
use tracing::Span;

use super::{Context, Controller, backoff, queue::Lane, tracked::Access};
use crate::model::{Class, Fault, Owner, Reason, tasks::*};

/// Behind a longer queue an errand gets a trace of its own, since each open span takes memory.
const TRACED_BACKLOG: usize = 100;

pub struct Job {
    pub id: u64,
    pub errand: AnyTask,
    reply: Option<AnyReply>,
    /// The reply is from before an edit or a `refresh`. It only serves to fall back on.
    outdated: bool,
    pub phase: Phase,
    /// No shared read from before this will do.
    pub since: Instant,
    /// Failures in a row; for a probe, looks that found no change.
    repeats: u32,
    /// The reconcile that asked for it, so that its first run is part of that trace.
    pub cause: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Queued(Lane),
    /// With the `since` that it was started with.
    Running(Instant),
    Until(Instant),
    Done,
}

impl Job {
    pub fn due(&self) -> Option<Instant> {
        match self.phase {
            Phase::Until(time) => Some(time),
            _ => None,
        }
    }

    /// A call that failed may be a lease about to end; a read can wait.
    pub fn repeat_lane(&self) -> Lane {
        if self.is_read() { Lane::Routine } else { Lane::New }
    }

    fn is_read(&self) -> bool {
        self.errand.policy().repeat == Repeat::EachRefresh
    }

    fn has_failed(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.fault().is_some())
    }

    /// Takes a result in, plans the next run, and gives whether the planner would see a difference.
    fn settle(&mut self, result: AnyReply, interval: Duration, origin: Instant) -> bool {
        let now = Instant::now();
        let last = self.reply.take();
        let reply = result.following(last.as_ref());
        let changed = self.outdated || last.is_none_or(|last| last != reply);
        let Policy { repeat, retry, .. } = self.errand.policy();
        let is_probe = repeat == Repeat::Poll;
        self.repeats =
            if reply.fault().is_some() || (is_probe && !changed) { self.repeats.saturating_add(1) } else { 0 };
        let next = match (repeat, reply.fault()) {
            (Repeat::Poll, _) => Some(now + backoff(self.repeats / 4, retry.first, retry.longest)),
            (Repeat::EachRefresh, Some(fault)) if fault.class != Class::Stalled => {
                Some(now + backoff(self.repeats, retry.first, retry.longest.min(interval)))
            }
            (Repeat::EachRefresh, _) => Some(next_refresh(self.errand.subject_hash(), interval, origin, now)),
            (Repeat::Never, Some(fault)) if fault.class != Class::Stalled => {
                Some(now + backoff(self.repeats, retry.first, retry.longest))
            }
            (Repeat::Never, Some(_)) => Some(now + interval.max(retry.longest)),
            (Repeat::Never, None) => None,
        };
        self.since = next.unwrap_or(now);
        (self.reply, self.outdated, self.phase) = (Some(reply), false, next.map_or(Phase::Done, Phase::Until));
        changed
    }
}

/// Each path has its own moment in the interval. That spreads the load, and those who share a path share its read.
fn next_refresh(path_hash: u64, interval: Duration, origin: Instant, now: Instant) -> Instant {
    let interval = u64::try_from(interval.as_millis()).unwrap_or(u64::MAX).max(1);
    let elapsed = u64::try_from((now - origin).as_millis()).unwrap_or(0);
    origin + Duration::from_millis(elapsed + interval - (elapsed + path_hash % interval) % interval)
}

pub fn replies(jobs: &[Job]) -> Replies {
    jobs.iter().filter(|job| !job.outdated).filter_map(|job| job.reply.clone()).collect()
}

pub async fn perform(context: &Context, access: &Access, errand: AnyTask, since: Instant) -> AnyReply {
    let (providers, caller, since) = (&context.providers, &access.caller, since.into_std());
    match &errand {
        AnyTask::Fetch(task) => AnyReply::new(task, providers.fetch(caller, task, since).await),
        AnyTask::ReadPersisted(task) => AnyReply::new(task, providers.read_persisted(caller, task, since).await),
        AnyTask::WritePersisted(task) => AnyReply::new(task, providers.write_persisted(caller, task).await),
        AnyTask::ReadIssuer(task) => AnyReply::new(task, providers.read_issuer(caller, task, since).await),
        AnyTask::Sign(task) => AnyReply::new(task, providers.sign(caller, task).await),
        AnyTask::TakeLease(task) => AnyReply::new(task, providers.take_lease(caller, task).await),
        AnyTask::CheckLease(task) => AnyReply::new(task, providers.check_lease(caller, task, since).await),
        AnyTask::RenewLease(task) => AnyReply::new(task, providers.renew_lease(caller, task).await),
        AnyTask::RevokeLease(task) => AnyReply::new(task, providers.revoke_lease(caller, task).await),
        AnyTask::GenerateKey(task) => compute(task, GenerateKey::run).await,
        AnyTask::GenerateRequest(task) => compute(task, GenerateRequest::run).await,
        AnyTask::Bcrypt(task) => compute(task, Bcrypt::run).await,
        AnyTask::Probe(task) => {
            let served = context.cluster.probe(&task.service).await;
            AnyReply::new(task, served.map_err(|failure| Fault::retry(Reason::ProbeFailed, failure.to_string())))
        }
    }
}

async fn compute<T>(task: &Arc<T>, run: fn(&T) -> Result<T::Answer, Fault>) -> AnyReply
where
    T: Task<Answer: Send> + Send + Sync + 'static,
{
    let moved = task.clone();
    let result = tokio::task::spawn_blocking(move || run(&moved)).await;
    AnyReply::new(task, result.unwrap_or_else(|_| Err(Fault::retry(Reason::Internal, "it was cut short"))))
}

impl Controller {
    /// Starts the errands that are new, and with `complete` drops those that are no longer wanted.
    pub(super) fn set_errands(
        &mut self,
        owner: &Owner,
        mut wanted: BTreeSet<AnyTask>,
        complete: bool,
        lane: Lane,
        span: &Span,
    ) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        tracked.jobs.retain(|job| wanted.remove(&job.errand) || !complete);
        tracked.jobs.reserve_exact(wanted.len());
        for errand in wanted {
            self.errands_begun += 1;
            let since = if errand.follows_a_change() { Instant::now() } else { tracked.changed };
            let (errand, cause) = (errand, (self.queues.errands_waiting() < TRACED_BACKLOG).then(|| span.clone()));
            let mut job = Job {
                id: self.errands_begun,
                errand,
                reply: None,
                outdated: false,
                phase: Phase::Done,
                since,
                repeats: 0,
                cause,
            };
            self.queues.enqueue_job(owner, &mut job, lane);
            tracked.jobs.push(job);
        }
    }

    pub(super) fn finish_errand(&mut self, owner: &Owner, id: u64, lane: Lane, result: AnyReply) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        let Some((job, access)) = tracked.jobs.iter_mut().find(|job| job.id == id).zip(tracked.access.as_ref()) else {
            return;
        };
        if job.phase != Phase::Running(job.since) && (job.is_read() || result.fault().is_some()) {
            // It was asked for again meanwhile, and this result may be from before that.
            return self.queues.enqueue_job(owner, job, lane.min(Lane::New));
        }
        let is_first = job.reply.is_none();
        if job.settle(result, access.interval, self.started) {
            let lane = if is_first || job.has_failed() { lane } else { lane.min(Lane::New) };
            self.enqueue(owner, lane);
        }
        self.set_timer(owner);
    }

    /// Reads Vault again, and tries what failed, before the next report.
    pub(super) fn ask_again(&mut self, owner: &Owner) {
        if let Some(tracked) = self.tracked.get_mut(owner) {
            tracked.changed = Instant::now();
            self.repeat_errands(owner, Lane::Urgent, Instant::now());
        }
    }

    /// The same, in no hurry, for all who use a connection that has changed.
    pub(super) fn reconnect(&mut self, connection: &str) {
        let users = self.tracked.iter().filter(|(_, tracked)| {
            tracked.access.as_ref().is_some_and(|access| access.caller.uses_connection(connection))
        });
        let now = Instant::now();
        users
            .map(|(owner, _)| owner.clone())
            .collect::<Vec<_>>()
            .iter()
            .for_each(|owner| self.repeat_errands(owner, Lane::Routine, now));
    }

    fn repeat_errands(&mut self, owner: &Owner, lane: Lane, since: Instant) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        for job in tracked.jobs.iter_mut().filter(|job| job.is_read() || job.has_failed()) {
            (job.since, job.repeats) = (since, 0);
            job.outdated |= lane == Lane::Urgent;
            if !matches!(job.phase, Phase::Running(_)) {
                self.queues.enqueue_job(owner, job, lane);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_refreshed_once_an_interval_at_a_moment_of_its_own() {
        let (origin, interval) = (Instant::now(), Duration::from_secs(300));
        let first = next_refresh(12_345, interval, origin, origin);
        assert!(first > origin && first <= origin + interval);
        assert_eq!(next_refresh(12_345, interval, origin, first - Duration::from_secs(1)), first);
        assert_eq!(next_refresh(12_345, interval, origin, first), first + interval);
        assert_ne!(next_refresh(54_321, interval, origin, origin), first);
    }
}
