//! The planner's tasks, for all SecretSources: which wait for a worker, which run, and which are due later.

mod perform;
mod table;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;
use tracing::Span;

pub use self::perform::Run;
use self::table::{Completion, Entry, Queued, Repetition, TaskId, TaskTable};
use super::{
    queue::{Lane, Permit, Queue},
    reconcile::End,
    timers::Timers,
};
use crate::{
    model::{
        Owner,
        tasks::{AnyReply, AnyTask, Pool, Replies},
    },
    providers::Caller,
};

/// Behind a longer queue a task gets a trace of its own, since each open span takes memory.
const TRACED_BACKLOG: usize = 100;

/// How a SecretSource uses its providers.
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
    pool: Pool,
    permit: Permit,
}

pub struct Tasks {
    /// A SecretSource without tasks has no table. They are boxed, so that the map's spare room stays small.
    tables: HashMap<Owner, Box<TaskTable>>,
    pools: Pools,
    timers: Timers,
    /// Ids are never reused, so the reply to a task that was dropped cannot be taken for another's.
    last_id: TaskId,
    /// Refresh intervals are counted from here.
    origin: Instant,
}

struct Pools {
    reads: Queue<(Owner, TaskId)>,
    calls: Queue<(Owner, TaskId)>,
    compute: Queue<(Owner, TaskId)>,
    probes: Queue<(Owner, TaskId)>,
}

impl Pools {
    const ALL: [Pool; 4] = [Pool::Reads, Pool::Calls, Pool::Compute, Pool::Probes];

    fn new() -> Self {
        // One core stays free for the probes and the Lease.
        let cores = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, 4));
        Self {
            reads: Queue::new("vault", 32),
            calls: Queue::new("vault_calls", 32),
            compute: Queue::new("keys", cores),
            probes: Queue::new("probes", 8),
        }
    }

    fn queue(&mut self, pool: Pool) -> &mut Queue<(Owner, TaskId)> {
        match pool {
            Pool::Reads => &mut self.reads,
            Pool::Calls => &mut self.calls,
            Pool::Compute => &mut self.compute,
            Pool::Probes => &mut self.probes,
        }
    }

    fn push(&mut self, owner: &Owner, queued: impl IntoIterator<Item = Queued>, now: Instant) {
        for Queued { id, pool, lane } in queued {
            self.queue(pool).push(lane, &owner.namespace, (owner.clone(), id), now);
        }
    }

    fn waiting(&self) -> usize {
        self.reads.waiting() + self.calls.waiting() + self.compute.waiting() + self.probes.waiting()
    }
}

impl Tasks {
    pub fn new(now: Instant) -> Self {
        Self { tables: HashMap::new(), pools: Pools::new(), timers: Timers::default(), last_id: 0, origin: now }
    }

    pub fn replies(&self, owner: &Owner) -> Replies {
        self.tables.get(owner).map(|table| table.replies()).unwrap_or_default()
    }

    /// Queues the tasks that are new, and drops those that are no longer wanted. Without `settings`, or with
    /// another caller than before, all former tasks are dropped: their replies were for somebody else.
    pub fn set(&mut self, owner: &Owner, settings: Option<Arc<ProviderSettings>>, wanted: Wanted, now: Instant) {
        let former = self.tables.remove(owner);
        self.timers.change(owner, former.as_ref().and_then(|table| table.next_due()), None);
        let Some(settings) = settings else { return };
        let mut table = match former {
            Some(mut table) if table.settings.caller == settings.caller => {
                table.settings = settings;
                table
            }
            _ => Box::new(TaskTable::new(settings)),
        };

        if wanted.end == End::Settled {
            table.keep_only(&wanted.tasks);
        }
        let new: Vec<_> = wanted.tasks.into_iter().filter(|task| !table.contains(task)).collect();
        table.reserve(new.len());
        for task in new {
            self.last_id += 1;
            let fresh_since = if task.follows_a_change() { now } else { wanted.fresh_since };
            let cause = (self.pools.waiting() < TRACED_BACKLOG).then(|| wanted.span.clone());
            let queued = table.add(Entry::new(self.last_id, task, fresh_since, cause), wanted.lane);
            self.pools.push(owner, queued, now);
        }
        if !table.is_empty() {
            self.timers.change(owner, None, table.next_due());
            self.tables.insert(owner.clone(), table);
        }
    }

    /// Repeats the reads and the failed tasks of one SecretSource at once. Its next plan waits for their replies.
    pub fn repeat_on_request(&mut self, owner: &Owner, now: Instant) {
        let queued = self.change_table(owner, |table| table.repeat(Repetition::Requested, now));
        self.pools.push(owner, queued.unwrap_or_default(), now);
    }

    /// Repeats the same tasks, in no hurry, for all who use a connection that has changed.
    pub fn repeat_for_connection(&mut self, connection: &str, now: Instant) {
        let users = self.tables.iter().filter(|(_, table)| table.settings.caller.uses_connection(connection));
        let users: Vec<_> = users.map(|(owner, _)| owner.clone()).collect();
        for owner in users {
            let queued = self.change_table(&owner, |table| table.repeat(Repetition::ConnectionChanged, now));
            self.pools.push(&owner, queued.unwrap_or_default(), now);
        }
    }

    pub fn next_timer(&self) -> Option<Instant> {
        self.timers.next()
    }

    pub fn queue_due(&mut self, now: Instant) {
        while let Some(owner) = self.timers.pop_due(now) {
            let queued = self.change_table(&owner, |table| table.queue_due(now));
            self.pools.push(&owner, queued.unwrap_or_default(), now);
        }
    }

    /// The next task of any pool that has a free worker.
    pub fn start_next(&mut self, now: Instant) -> Option<(Ticket, Run)> {
        for pool in Pools::ALL {
            let queue = self.pools.queue(pool);
            while let Some(((owner, id), permit)) = queue.pop(now) {
                match self.tables.get_mut(&owner).and_then(|table| table.start(id, permit.lane)) {
                    Some(run) => return Some((Ticket { owner, id, pool, permit }, run)),
                    // It was dropped, or has moved to a faster lane.
                    None => queue.release(permit),
                }
            }
        }
        None
    }

    /// Takes a reply in. If the planner would see a difference, gives the lane in which to reconcile the owner.
    pub fn finish(&mut self, ticket: Ticket, reply: AnyReply, now: Instant) -> Option<Lane> {
        let Ticket { owner, id, pool, permit } = ticket;
        let (lane, origin) = (permit.lane, self.origin);
        self.pools.queue(pool).release(permit);
        match self.change_table(&owner, |table| table.finish(id, lane, reply, origin, now))? {
            Completion::Changed(lane) => return Some(lane),
            Completion::Unchanged => {}
            Completion::RunAgain(queued) => self.pools.push(&owner, queued, now),
        }
        None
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
