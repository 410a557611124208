//! The control loop. One Tokio task owns all bookkeeping, and everything slow runs beside it.
//!
//! | Part | Knows | Decides |
//! |---|---|---|
//! | [`Watches`] | how far each watch is | what a watch event means |
//! | [`Store`] | each SecretSource, and what it depends on | whom a change concerns, and for whom there is room in the [`budget`] |
//! | [`Scheduler`] | who is waiting, running or asleep | which reconcile is next, and when to retry |
//! | [`Tasks`] | the planner's tasks and their replies | which task is next, and when to repeat it |
//!
//! These four make no request and read no clock. This file passes their [`Effect`]s on, and starts the work that
//! does make requests: a [`reconcile`], a [`cleanup`] or a task.
//!
//! A standby runs the same loop. It lacks the watches that begin with the lead, so its store is never synced, and wakes
//! nobody.

mod backoff;
mod budget;
mod cleanup;
mod connections;
mod dependency;
mod effect;
#[cfg(test)]
mod fixtures;
mod limiter;
mod queue;
mod reconcile;
mod scheduler;
mod store;
mod tasks;
#[cfg(test)]
mod tests;
mod timers;
mod watches;

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::{mpsc, oneshot},
    task::{JoinError, JoinSet},
    time::{Instant, sleep_until},
};

use self::{
    budget::Part,
    connections::Reporters,
    effect::Effect,
    queue::Lane,
    reconcile::{Finished, Situation},
    scheduler::{Purpose, Scheduler, Turn, WakeUps},
    store::{Store, Work},
    tasks::{Tasks, Ticket, Wanted},
    watches::{Watched, Watches},
};
pub use self::{
    reconcile::{Reads, Snapshot},
    tasks::run_offline,
    watches::Scope,
};
use crate::{
    cluster::{
        Cluster,
        watch::{Watch, WatchEvent},
    },
    model::{Owner, OwnerKind, ViewProof, tasks::AnyReply},
    providers::Providers,
    telemetry::Health,
};

/// What the controller works with, and on what.
pub struct Context {
    pub cluster: Cluster,
    pub providers: Providers,
    pub cluster_domain: Arc<str>,
    pub scope: Scope,
    /// Whether this controller writes the status of connections.
    pub reports_connections: bool,
    /// The most memory that the process may use, in bytes.
    pub memory_limit: usize,
}

/// When a controller may begin to act.
pub enum Lead {
    /// There is no election.
    AtOnce,
    /// It stands by until it is told that this replica holds the Lease.
    WhenElected(oneshot::Receiver<()>),
}

/// What ran beside the loop and has ended.
enum Done {
    Watch,
    Elected,
    /// Of the SecretSources, after the election.
    StorageVersion(String),
    Turn(Turn, Box<Finished>),
    Task(Ticket, AnyReply),
}

struct Controller {
    running: JoinSet<Done>,
    context: Arc<Context>,
    events: mpsc::Sender<(Watched, WatchEvent)>,
    is_leading: bool,
    watches: Watches,
    store: Store,
    scheduler: Scheduler,
    tasks: Tasks,
    connections: Reporters,
}

/// Runs until it is dropped, which stops every write. It returns only when one of its tasks has
/// panicked: the process should then end, rather than go on without it.
pub async fn run(context: Arc<Context>, lead: Lead, health: Arc<Health>) -> JoinError {
    // Few events may wait, because one can hold a spec of more than a megabyte.
    let (sender, mut events) = mpsc::channel(8);
    let mut controller = Controller::start(context, lead, sender);
    loop {
        let timers = [controller.scheduler.next_timer(), controller.tasks.next_timer(), controller.store.next_timer()];
        let timer = timers.into_iter().flatten().min();
        tokio::select! {
            Some((watched, event)) = events.recv() => {
                let now = Instant::now();
                let effects = controller.watches.handle(watched, event, &mut controller.store, now);
                controller.apply(effects, now);
                if controller.has_first_lists() {
                    health.has_first_lists.store(true, Ordering::Relaxed);
                }
            }
            Some(done) = controller.running.join_next() => match done {
                Ok(done) => controller.take_in(done, Instant::now()),
                Err(panic) => return panic,
            },
            () = sleep_until(timer.unwrap_or_else(Instant::now)), if timer.is_some() => {
                let now = Instant::now();
                controller.scheduler.queue_due(now);
                controller.tasks.queue_due(now);
                let effects = controller.store.wake_due(now);
                controller.apply(effects, now);
            }
        }
        controller.start_work(Instant::now());
    }
}

/// Freeing 50,000 SecretSources takes longer than handing the Lease over, which needs this thread.
impl Drop for Controller {
    fn drop(&mut self) {
        let now = Instant::now();
        let store = std::mem::replace(&mut self.store, Store::new(0, now));
        let tasks = std::mem::replace(&mut self.tasks, Tasks::new(now));
        std::thread::Builder::new().spawn(move || drop((store, tasks))).ok();
    }
}

impl Controller {
    fn start(context: Arc<Context>, lead: Lead, events: mpsc::Sender<(Watched, WatchEvent)>) -> Self {
        let now = Instant::now();
        let proof = if matches!(lead, Lead::AtOnce) { ViewProof::given() } else { ViewProof::default() };
        let mut controller = Self {
            running: JoinSet::new(),
            events,
            is_leading: false,
            watches: Watches::new(context.scope.clone(), proof),
            store: Store::new(context.memory_limit, now),
            scheduler: Scheduler::new(),
            tasks: Tasks::new(now),
            connections: Reporters::default(),
            context,
        };
        controller.watch(controller.context.scope.warm_watches());
        match lead {
            Lead::AtOnce => controller.lead(),
            Lead::WhenElected(election) => controller.spawn(async {
                if election.await.is_err() {
                    std::future::pending::<()>().await;
                }
                Done::Elected
            }),
        }
        controller
    }

    fn watch(&mut self, watches: Vec<Watch<Watched>>) {
        for watch in watches {
            let watching = watch.run(self.context.cluster.clone(), self.events.clone());
            self.spawn(async move {
                watching.await;
                Done::Watch
            });
        }
    }

    fn lead(&mut self) {
        self.is_leading = true;
        self.watch(self.context.scope.leader_watches());
        if !self.watches.proof.holds() {
            let version = self.context.scope.watch(Watched::Sources).storage_version(self.context.cluster.clone());
            self.spawn(async { Done::StorageVersion(version.await) });
        }
    }

    fn has_first_lists(&self) -> bool {
        if self.is_leading { self.store.is_synced() } else { self.watches.is_warm() }
    }

    fn take_in(&mut self, done: Done, now: Instant) {
        match done {
            Done::Watch => {}
            Done::Elected => self.lead(),
            Done::StorageVersion(version) => self.watches.proof.storage_was_at(&version),
            Done::Turn(turn, finished) => self.finish_turn(turn, *finished, now),
            Done::Task(ticket, reply) => self.finish_task(ticket, reply, now),
        }
    }

    fn apply(&mut self, effects: Vec<Effect>, now: Instant) {
        let providers = &self.context.providers;
        for effect in effects {
            match effect {
                Effect::Reconcile { owner, lane } => self.scheduler.enqueue(&owner, lane, now),
                Effect::ReconcileAt { owner, time, lane } => self.scheduler.wake_at(&owner, time, lane),
                Effect::CleanUpSoon(owner) => self.scheduler.wake_at(&owner, now + cleanup::PAUSE, Lane::Routine),
                Effect::ForgetTasks(owner) => self.tasks.forget(&owner),
                Effect::RepeatTasks(owner) => self.tasks.repeat_on_request(&owner, now),
                Effect::SetConnection { id, object } => {
                    if providers.set_connection(&id, object.as_ref().map(|object| &*object.spec)) {
                        self.tasks.repeat_for_connection(&id, now);
                    }
                    self.connections.set(&self.context, id, object.map(|object| *object));
                }
                Effect::CredentialsMayHaveChanged { kind, object } => {
                    for id in providers.object_changed(kind, &object.namespace, &object.name) {
                        self.tasks.repeat_for_connection(&id, now);
                        self.connections.check_soon(&id);
                    }
                }
                Effect::IssuerChanged(name) => {
                    providers.cluster_issuer_changed(&name);
                    self.tasks.repeat_for_issuer(&name, now);
                }
                Effect::NamespaceChanged(namespace) => self.tasks.repeat_for_namespace(&namespace, now),
            }
        }
    }

    /// Tokio aligns a task to a cache line, and glibc's allocator is poor at reusing aligned blocks once they are
    /// freed. With a large future inside its task, 10,000 SecretSources took a quarter more memory.
    fn spawn(&mut self, work: impl Future<Output = Done> + Send + 'static) {
        self.running.spawn(Box::pin(work));
    }

    /// Starts all that waits and has a free worker.
    fn start_work(&mut self, now: Instant) {
        while self.store.is_synced()
            && let Some(turn) = self.scheduler.start_next(|owner| self.store.size_of(owner), now)
        {
            self.start_turn(turn, now);
        }
        while let Some((ticket, run)) = self.tasks.start_next(now) {
            let context = self.context.clone();
            self.spawn(async move {
                let reply = run.perform(&context, &ticket.owner).await;
                Done::Task(ticket, reply)
            });
        }
    }

    fn start_turn(&mut self, turn: Turn, now: Instant) {
        let context = self.context.clone();
        let work = match turn.purpose {
            Purpose::Reconcile => self.store.start_reconcile(&turn.owner, turn.attempt, turn.size, now),
            Purpose::DeferredStatus => self.store.start_deferred_status(&turn.owner, now),
        };
        match work {
            Work::Reconcile(input) => {
                let (replies, situation) = (self.tasks.replies(&turn.owner), self.situation(&turn, now));
                self.spawn_turn(turn, async move { reconcile::run(&context, *input, replies, situation).await });
            }
            Work::Copy(input) => self.spawn_turn(turn, async move { reconcile::copy::run(&context, *input).await }),
            Work::Cleanup(cleanup) => self.spawn_turn(turn, async move { cleanup.run(&context).await }),
            Work::DeferredStatus(write) => self.spawn_turn(turn, async move { write.run(&context).await }),
            Work::Nothing(finished) => self.finish_turn(turn, *finished, now),
        }
    }

    fn spawn_turn(&mut self, turn: Turn, work: impl Future<Output = Finished> + Send + 'static) {
        // Without this box, the block below would hold the large future twice: as a capture, and while it awaits it.
        let work = Box::pin(work);
        self.spawn(async move { Done::Turn(turn, Box::new(work.await)) });
    }

    fn situation(&self, turn: &Turn, now: Instant) -> Situation {
        if turn.owner.kind == OwnerKind::SecretSource && !self.watches.proof.holds() {
            Situation::ViewUnproven
        } else if self.scheduler.is_crowded(turn, now) {
            Situation::Crowded
        } else {
            Situation::Calm
        }
    }

    fn finish_turn(&mut self, turn: Turn, finished: Finished, now: Instant) {
        if turn.purpose == Purpose::Reconcile {
            return self.finish_reconcile(turn, finished, now);
        }
        // The tasks and the wake-ups of the last reconcile still stand.
        let effects = self.store.finish_reconcile(&turn.owner, finished.end, finished.learnt, now);
        self.apply(effects, now);
        self.scheduler.finish(turn, finished.end, WakeUps::default(), now);
    }

    fn finish_reconcile(&mut self, turn: Turn, finished: Finished, now: Instant) {
        let Finished { end, mut learnt, tasks, wake, span } = finished;
        let owner = &turn.owner;
        learnt.memory.settings = learnt.memory.settings.map(|settings| self.tasks.share(settings));
        let mut settings = learnt.memory.settings.clone();
        let limiter = learnt.memory.writes.next_wake(turn.started);
        let effects = self.store.finish_reconcile(owner, end, learnt, now);
        self.apply(effects, now);
        if self.store.is_refused(owner) {
            settings = None;
        }

        let must_poll = self.store.dependencies(owner).iter().any(|known| !self.watches.covers(&known.object));
        let poll = if must_poll { settings.as_ref().map(|settings| settings.refresh_interval) } else { None };
        let planned = wake.map(|time| Duration::try_from(time.duration_since(Timestamp::now())).unwrap_or_default());

        let fresh_since = self.store.last_asked(owner).unwrap_or(now);
        self.tasks.set(owner, settings, Wanted { tasks, end, lane: turn.lane(), fresh_since, span }, now);
        self.charge_tasks(owner, now);
        self.scheduler.finish(turn, end, WakeUps { planned, poll, limiter }, now);
    }

    fn finish_task(&mut self, ticket: Ticket, reply: AnyReply, now: Instant) {
        let owner = ticket.owner.clone();
        if let Some(lane) = self.tasks.finish(ticket, reply, now) {
            self.scheduler.enqueue(&owner, lane, now);
            self.charge_tasks(&owner, now);
        }
    }

    fn charge_tasks(&mut self, owner: &Owner, now: Instant) {
        let effects = self.store.charge(owner, Part::Tasks, self.tasks.footprint(owner));
        self.apply(effects, now);
    }
}
