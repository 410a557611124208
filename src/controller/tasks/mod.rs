//! The planner's tasks, for all SecretSources: which wait for a worker, which run, and which are due later.

mod perform;
mod pools;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use tracing::Span;

pub use self::perform::{Run, run_offline};
use self::{
    pools::{PoolId, Pools, Waiting, Worker},
    table::{Completion, Entry, Queued, Repetition, TaskId, TaskTable},
};
use super::{queue::Lane, reconcile::End, timers::Timers};
use crate::{
    api::ConnectionId,
    model::{
        Footprint, Owner,
        tasks::{AnyReply, AnyTask, Replies},
    },
    providers::Caller,
};

/// Behind a longer queue a task gets a trace of its own, since each open span takes memory.
const TRACED_BACKLOG: usize = 100;

/// How a SecretSource uses its providers.
#[derive(PartialEq, Eq, Hash)]
pub struct ProviderSettings {
    pub caller: Caller,
    pub refresh_interval: Duration,
}

/// The tasks that a reconcile asked for.
pub struct Wanted {
    pub tasks: BTreeSet<AnyTask>,
    /// Only a reconcile that has settled knows all that it wants. After any other end, no task is dropped.
    pub end: End,
    pub lane: Lane,
    /// A new task may share a read that began at this time or later.
    pub fresh_since: Instant,
    /// The reconcile's span.
    pub span: Span,
}

/// Names a task that is running, until it is handed to [`Tasks::finish`].
pub struct Ticket {
    pub owner: Owner,
    id: TaskId,
    worker: Worker,
}

pub struct Tasks {
    /// A SecretSource without tasks has no table. They are boxed, so that the map's spare room stays small.
    tables: HashMap<Owner, Box<TaskTable>>,
    /// One copy of each, since most SecretSources of a namespace have the same.
    settings: HashSet<Arc<ProviderSettings>>,
    pools: Pools,
    timers: Timers,
    /// Ids are never reused, so the reply to a task that was dropped cannot be taken for another's.
    last_id: TaskId,
    /// Refresh intervals are counted from here.
    origin: Instant,
}

impl Tasks {
    pub fn new(now: Instant) -> Self {
        Self {
            tables: HashMap::new(),
            settings: HashSet::new(),
            pools: Pools::new(),
            timers: Timers::default(),
            last_id: 0,
            origin: now,
        }
    }

    /// The same settings, in the copy that others use too.
    pub fn share(&mut self, settings: Arc<ProviderSettings>) -> Arc<ProviderSettings> {
        if let Some(known) = self.settings.get(&settings) {
            return known.clone();
        }
        if self.settings.len() == self.settings.capacity() {
            self.settings.retain(|known| Arc::strong_count(known) > 1);
            self.settings.reserve(self.settings.len());
        }
        self.settings.insert(settings.clone());
        settings
    }

    pub fn replies(&self, owner: &Owner) -> Replies {
        self.tables.get(owner).map(|table| table.replies()).unwrap_or_default()
    }

    /// What the tasks of a SecretSource and their replies take.
    pub fn footprint(&self, owner: &Owner) -> usize {
        self.tables.get(owner).map_or(0, |table| table.footprint())
    }

    /// Drops all tasks of a SecretSource, with their replies.
    pub fn forget(&mut self, owner: &Owner) {
        self.take_table(owner);
    }

    fn take_table(&mut self, owner: &Owner) -> Option<Box<TaskTable>> {
        let table = self.tables.remove(owner)?;
        self.timers.change(owner, table.next_due(), None);
        Some(table)
    }

    /// Queues the tasks that are new, and drops those that are no longer wanted. Without `settings`, or with
    /// another caller than before, all former tasks are dropped: their replies were for somebody else.
    pub fn set(&mut self, owner: &Owner, settings: Option<Arc<ProviderSettings>>, wanted: Wanted, now: Instant) {
        let former = self.take_table(owner);
        let Some(settings) = settings else { return };
        let mut table = match former {
            Some(mut table) if table.settings.caller == settings.caller => {
                table.change_settings(settings, self.origin, now);
                table
            }
            _ => Box::new(TaskTable::new(settings)),
        };

        if matches!(wanted.end, End::Settled | End::StatusDeferred) {
            table.keep_only(&wanted.tasks);
        }
        let new: Vec<_> = wanted.tasks.into_iter().filter(|task| !table.contains(task)).collect();
        table.reserve(new.len());
        for task in new {
            self.last_id += 1;
            let fresh_since = if task.follows_a_change() { now } else { wanted.fresh_since };
            let cause = (self.pools.waiting() < TRACED_BACKLOG).then(|| wanted.span.clone());
            let queued = table.add(Entry::new(self.last_id, task, fresh_since, cause), wanted.lane);
            queue(&mut self.pools, owner, &table, queued, now);
        }
        if !table.is_empty() {
            self.timers.change(owner, None, table.next_due());
            self.tables.insert(owner.clone(), table);
        }
    }

    /// Repeats the reads and the failed tasks of one SecretSource at once. Its next plan waits for their replies.
    pub fn repeat_on_request(&mut self, owner: &Owner, now: Instant) {
        self.queue_from_table(owner, now, |table| table.repeat(Repetition::Requested, now));
    }

    /// Repeats the same tasks, in no hurry, for all who use a connection that has changed.
    pub fn repeat_for_connection(&mut self, id: &ConnectionId, now: Instant) {
        let users = self.tables.iter().filter(|(_, table)| table.settings.caller.connection(id.kind) == id.name);
        let users: Vec<_> = users.map(|(owner, _)| owner.clone()).collect();
        for owner in users {
            self.queue_from_table(&owner, now, |table| table.repeat(Repetition::ConnectionChanged(id.kind), now));
        }
    }

    /// Has the members of a trust domain read it again.
    pub fn repeat_for_issuer(&mut self, issuer: &str, now: Instant) {
        for owner in self.members(|_| true) {
            self.queue_from_table(&owner, now, |table| table.repeat_for_issuers(|name| name == issuer, now));
        }
    }

    /// Has the members in one namespace read all their domains again.
    pub fn repeat_for_namespace(&mut self, namespace: &str, now: Instant) {
        for owner in self.members(|owner| *owner.namespace == *namespace) {
            self.queue_from_table(&owner, now, |table| table.repeat_for_issuers(|_| true, now));
        }
    }

    fn members(&self, wanted: impl Fn(&Owner) -> bool) -> Vec<Owner> {
        let members = self.tables.iter().filter(|(owner, table)| wanted(owner) && table.uses_cluster_issuer());
        members.map(|(owner, _)| owner.clone()).collect()
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.next()
    }

    pub fn queue_due(&mut self, now: Instant) {
        while let Some(owner) = self.timers.pop_due(now) {
            self.queue_from_table(&owner, now, |table| table.queue_due(now));
        }
    }

    /// The next task of any pool that has a free worker.
    pub fn start_next(&mut self, now: Instant) -> Option<(Ticket, Run)> {
        while let Some((Waiting { owner, id }, worker)) = self.pools.pop(now) {
            match self.tables.get_mut(&owner).and_then(|table| table.start(id, worker.lane())) {
                Some(run) => return Some((Ticket { owner, id, worker }, run)),
                // It was dropped, or has moved to a faster lane.
                None => self.pools.release(worker),
            }
        }
        None
    }

    /// Takes a reply in. If the planner would see a difference, gives the lane in which to reconcile the owner.
    pub fn finish(&mut self, ticket: Ticket, reply: AnyReply, now: Instant) -> Option<Lane> {
        let Ticket { owner, id, worker } = ticket;
        let (lane, origin) = (worker.lane(), self.origin);
        self.pools.release(worker);
        match self.change_table(&owner, |table| table.finish(id, lane, reply, origin, now))? {
            Completion::Changed(lane) => return Some(lane),
            Completion::Unchanged => {}
            Completion::RunAgain(queued) => queue(&mut self.pools, &owner, self.tables.get(&owner)?, queued, now),
        }
        None
    }

    /// Queues the tasks that `pick` takes from a table.
    fn queue_from_table(&mut self, owner: &Owner, now: Instant, pick: impl FnOnce(&mut TaskTable) -> Vec<Queued>) {
        if let Some(picked) = self.change_table(owner, pick)
            && let Some(table) = self.tables.get(owner)
        {
            queue(&mut self.pools, owner, table, picked, now);
        }
    }

    /// Changes a table, if there is one, and moves its timer to match.
    fn change_table<T>(&mut self, owner: &Owner, change: impl FnOnce(&mut TaskTable) -> T) -> Option<T> {
        let table = self.tables.get_mut(owner)?;
        let due = table.next_due();
        let result = change(table);
        self.timers.change(owner, due, table.next_due());
        Some(result)
    }
}

fn queue(pools: &mut Pools, owner: &Owner, table: &TaskTable, tasks: impl IntoIterator<Item = Queued>, now: Instant) {
    for Queued { id, task, lane } in tasks {
        let pool = match (task.cluster_issuer(), task.connection_kind()) {
            (Some(issuer), _) => PoolId::ClusterIssuer(issuer.into(), task.policy().pool),
            (None, Some(kind)) => PoolId::new(task.policy().pool, kind.named(table.settings.caller.connection(kind))),
            (None, None) => PoolId::Files,
        };
        pools.push(pool, lane, Waiting { owner: owner.clone(), id }, now);
    }
}
