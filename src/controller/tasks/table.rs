//! The tasks of one SecretSource and their replies. Each task's [`Policy`] says when it runs again.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use tokio::time::Instant;
use tracing::Span;

use super::{ProviderSettings, Run};
use crate::{
    api::ConnectionKind,
    controller::{backoff, queue::Lane},
    model::{
        Class, Footprint, footprint,
        tasks::{AnyReply, AnyTask, Backoff, Policy, Repeat, Replies},
    },
};

/// A poll takes one step of its backoff for this many runs that bring nothing new.
const POLLS_IN_A_STEP: u32 = 4;

pub type TaskId = u64;

pub struct TaskTable {
    pub settings: Arc<ProviderSettings>,
    entries: Vec<Entry>,
}

pub struct Entry {
    id: TaskId,
    task: AnyTask,
    phase: Phase,
    reply: Option<AnyReply>,
    /// The reply is from before an edit or a `refresh`. The planner does not get it, but its answer still stands
    /// in if the next run fails.
    outdated: bool,
    /// Of the task and its reply.
    footprint: usize,
    /// Its next run may share a read that began at this time or later.
    fresh_since: Instant,
    /// Runs in a row that failed or, for a poll, brought nothing new.
    fruitless_runs: u32,
    /// The reconcile that asked for it, so that its first run is part of that trace. Boxed, since it is soon gone.
    cause: Option<Box<Span>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Queued(Lane),
    Running,
    /// It was asked for again after this run began, so the run may bring what was true before that.
    Superseded,
    Sleeping(Instant),
    Idle,
}

/// A task that has to be put into its pool's queue.
pub struct Queued {
    pub id: TaskId,
    pub task: AnyTask,
    pub lane: Lane,
}

/// Why tasks run again before their time.
#[derive(Clone, Copy)]
pub enum Repetition {
    /// The user has edited the spec or set `refresh`.
    Requested,
    /// Only the tasks that may need a connection of this kind do.
    ConnectionChanged(ConnectionKind),
    IssuerChanged,
}

/// What follows from a reply.
pub enum Completion {
    /// The planner would see a difference, so the SecretSource needs a reconcile in this lane.
    Changed(Lane),
    Unchanged,
    /// The reply was discarded.
    RunAgain(Option<Queued>),
}

impl TaskTable {
    pub fn new(settings: Arc<ProviderSettings>) -> Self {
        Self { settings, entries: Vec::new() }
    }

    /// A read that an edit causes can answer before the edit is reconciled, and then sleeps for the former interval.
    /// So a shorter interval brings the next runs forward.
    pub fn change_settings(&mut self, settings: Arc<ProviderSettings>, origin: Instant, now: Instant) {
        let is_shorter = settings.refresh_interval < self.settings.refresh_interval;
        self.settings = settings;
        if !is_shorter {
            return;
        }
        for entry in &mut self.entries {
            if let Some(due) = entry.due()
                && let Some(next) = entry.next_run(self.settings.refresh_interval, origin, now)
            {
                entry.sleep_until(due.min(next));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn contains(&self, task: &AnyTask) -> bool {
        self.entries.iter().any(|entry| entry.task == *task)
    }

    pub fn replies(&self) -> Replies {
        self.entries.iter().filter(|entry| !entry.outdated).filter_map(|entry| entry.reply.clone()).collect()
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.entries.iter().filter_map(Entry::due).min()
    }

    pub fn keep_only(&mut self, wanted: &BTreeSet<AnyTask>) {
        self.entries.retain(|entry| wanted.contains(&entry.task));
    }

    /// Most tables hold one task for good, and a `Vec` that grows by itself makes room for four.
    pub fn reserve(&mut self, additional: usize) {
        self.entries.reserve_exact(additional);
    }

    pub fn add(&mut self, mut entry: Entry, lane: Lane) -> Option<Queued> {
        let queued = entry.queue(lane);
        self.entries.push(entry);
        queued
    }

    pub fn queue_due(&mut self, now: Instant) -> Vec<Queued> {
        let due = self.entries.iter_mut().filter(|entry| entry.due().is_some_and(|due| due <= now));
        // A call that failed may be about a lease that will soon end. A read can wait.
        due.filter_map(|entry| entry.queue(if entry.is_read() { Lane::Routine } else { Lane::New })).collect()
    }

    /// Runs the reads, and the tasks that have failed, again.
    pub fn repeat(&mut self, repetition: Repetition, now: Instant) -> Vec<Queued> {
        let repeated = self.entries.iter_mut().filter(|entry| entry.is_read() || entry.has_failed());
        repeated.filter_map(|entry| entry.repeat(repetition, now)).collect()
    }

    /// Reads the cluster issuers that `has_changed` names again, and repeats what they have refused.
    pub fn repeat_for_issuers(&mut self, has_changed: impl Fn(&str) -> bool, now: Instant) -> Vec<Queued> {
        let concerned = self.entries.iter_mut().filter(|entry| entry.task.cluster_issuer().is_some_and(&has_changed));
        // A signing that is under way may be about to be refused for what has just changed.
        let may_differ = |entry: &&mut Entry| {
            matches!(entry.task, AnyTask::ReadDomain(_)) || entry.has_failed() || entry.phase == Phase::Running
        };
        concerned.filter(may_differ).filter_map(|entry| entry.repeat(Repetition::IssuerChanged, now)).collect()
    }

    pub fn uses_cluster_issuer(&self) -> bool {
        self.entries.iter().any(|entry| entry.task.cluster_issuer().is_some())
    }

    /// `None` unless the task still waits in that lane.
    pub fn start(&mut self, id: TaskId, lane: Lane) -> Option<Run> {
        let entry = self.entries.iter_mut().find(|entry| entry.id == id && entry.phase == Phase::Queued(lane))?;
        entry.phase = Phase::Running;
        Some(Run {
            task: entry.task.clone(),
            settings: self.settings.clone(),
            fresh_since: entry.fresh_since,
            cause: entry.cause.take().map(|span| *span),
        })
    }

    /// Takes in the reply of a run in `lane`, and plans the next run.
    pub fn finish(&mut self, id: TaskId, lane: Lane, reply: AnyReply, origin: Instant, now: Instant) -> Completion {
        let Some(entry) = self.entries.iter_mut().find(|entry| entry.id == id) else { return Completion::Unchanged };
        // The answer of a call is kept in any case, because the call has had its effect.
        if entry.phase == Phase::Superseded && (entry.is_read() || reply.fault().is_some()) {
            return Completion::RunAgain(entry.queue(lane.min(Lane::New)));
        }

        let last = entry.reply.take();
        let reply = reply.following(last.as_ref());
        let changed = entry.outdated || last.as_ref() != Some(&reply);
        let fault = reply.fault().map(|fault| fault.class);
        let is_fruitless = fault.is_some() || (entry.task.policy().repeat == Repeat::Poll && !changed);
        entry.fruitless_runs = if is_fruitless { entry.fruitless_runs.saturating_add(1) } else { 0 };
        entry.footprint = footprint::hashed(&entry.task) + reply.footprint();
        entry.reply = Some(reply);
        entry.outdated = false;

        match entry.next_run(self.settings.refresh_interval, origin, now) {
            Some(next) => entry.sleep_until(next),
            None => (entry.phase, entry.fresh_since) = (Phase::Idle, now),
        }

        if !changed {
            Completion::Unchanged
        } else if last.is_some() && fault.is_none() {
            // A value that has changed is published ahead of routine work, even if a routine read found it.
            Completion::Changed(lane.min(Lane::New))
        } else {
            Completion::Changed(lane)
        }
    }
}

impl Footprint for TaskTable {
    fn footprint(&self) -> usize {
        self.entries.iter().map(|entry| size_of::<Entry>() + entry.footprint).sum()
    }
}

impl Entry {
    pub fn new(id: TaskId, task: AnyTask, fresh_since: Instant, cause: Option<Span>) -> Self {
        let cause = cause.map(Box::new);
        let footprint = footprint::hashed(&task);
        Self {
            id,
            task,
            footprint,
            phase: Phase::Idle,
            reply: None,
            outdated: false,
            fresh_since,
            fruitless_runs: 0,
            cause,
        }
    }

    fn due(&self) -> Option<Instant> {
        match self.phase {
            Phase::Sleeping(until) => Some(until),
            _ => None,
        }
    }

    fn sleep_until(&mut self, time: Instant) {
        self.phase = Phase::Sleeping(time);
        self.fresh_since = time;
    }

    fn is_read(&self) -> bool {
        self.task.policy().repeat == Repeat::EachRefresh
    }

    fn has_failed(&self) -> bool {
        self.reply.as_ref().is_some_and(|reply| reply.fault().is_some())
    }

    /// `None` if it already waits in that lane or a faster one.
    fn queue(&mut self, lane: Lane) -> Option<Queued> {
        if matches!(self.phase, Phase::Queued(queued) if queued <= lane) {
            return None;
        }
        self.phase = Phase::Queued(lane);
        Some(Queued { id: self.id, task: self.task.clone(), lane })
    }

    fn repeat(&mut self, repetition: Repetition, now: Instant) -> Option<Queued> {
        let lane = match repetition {
            Repetition::Requested => {
                self.outdated = true;
                Lane::Urgent
            }
            Repetition::ConnectionChanged(kind) if self.task.connection_kind().is_some_and(|own| own != kind) => {
                return None;
            }
            Repetition::ConnectionChanged(_) => Lane::Routine,
            Repetition::IssuerChanged => Lane::New,
        };
        self.fresh_since = now;
        self.fruitless_runs = 0;
        if matches!(self.phase, Phase::Running | Phase::Superseded) {
            self.phase = Phase::Superseded;
            return None;
        }
        self.queue(lane)
    }

    /// When to run again after its last reply. `interval` is that of the SecretSource.
    fn next_run(&self, interval: Duration, origin: Instant, now: Instant) -> Option<Instant> {
        let interval = self.task.refresh_interval(interval);
        let fault = self.reply.as_ref().and_then(AnyReply::fault).map(|fault| fault.class);
        let Policy { repeat, retry, .. } = self.task.policy();
        let pause = match (repeat, fault) {
            (Repeat::Poll, _) | (Repeat::WhilePending, Some(Class::Pending)) => {
                backoff::pause(retry, self.fruitless_runs / POLLS_IN_A_STEP)
            }
            (Repeat::EachRefresh, None | Some(Class::Stalled)) => {
                return Some(next_refresh(self.task.subject_hash(), interval, origin, now));
            }
            (Repeat::EachRefresh, Some(_)) => {
                backoff::pause(Backoff { longest: retry.longest.min(interval), ..retry }, self.fruitless_runs)
            }
            (Repeat::Never | Repeat::WhilePending, None) => return None,
            (Repeat::Never | Repeat::WhilePending, Some(Class::Stalled)) => interval.max(retry.longest),
            (Repeat::Never | Repeat::WhilePending, Some(_)) => backoff::pause(retry, self.fruitless_runs),
        };
        Some(now + pause)
    }
}

/// Each path has its own moment in the interval. That spreads the load, and those who share a path share its read.
fn next_refresh(path_hash: u64, interval: Duration, origin: Instant, now: Instant) -> Instant {
    let interval = u64::try_from(interval.as_millis()).unwrap_or(u64::MAX).max(1);
    let elapsed = u64::try_from((now - origin).as_millis()).unwrap_or(0);
    let since_last_moment = (elapsed + path_hash % interval) % interval;
    origin + Duration::from_millis(elapsed + interval - since_last_moment)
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
