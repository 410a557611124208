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
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use jiff::Timestamp;
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{Instant, sleep_until},
};

use self::{
    budget::Part,
    connections::Reporters,
    effect::Effect,
    queue::Lane,
    reconcile::Finished,
    scheduler::{Scheduler, Turn, WakeUps},
    store::{Store, Work},
    tasks::{Tasks, Ticket, Wanted},
    watches::Watches,
};
pub use self::{
    reconcile::{Reads, Snapshot},
    tasks::run_offline,
    watches::Scope,
};
use crate::{
    cluster::Cluster,
    model::{Owner, tasks::AnyReply},
    providers::Providers,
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

/// What ran beside the loop and has ended.
enum Done {
    Watch,
    Reconcile(Turn, Box<Finished>),
    Task(Ticket, AnyReply),
}

struct Controller<'r> {
    context: Arc<Context>,
    ready: &'r AtomicBool,
    watches: Watches,
    store: Store,
    scheduler: Scheduler,
    tasks: Tasks,
    connections: Reporters,
    running: JoinSet<Done>,
}

/// Runs until it is dropped, which stops every write. It returns only when one of its tasks has
/// panicked: the process should then end, rather than go on without it.
pub async fn run(context: Arc<Context>, ready: &AtomicBool) -> JoinError {
    let started = Instant::now();
    let mut controller = Controller {
        watches: Watches::new(context.scope.clone()),
        store: Store::new(context.memory_limit, started),
        scheduler: Scheduler::new(),
        tasks: Tasks::new(started),
        connections: Reporters::default(),
        running: JoinSet::new(),
        context,
        ready,
    };
    // Few events may wait, because one can hold a spec of more than a megabyte.
    let (sender, mut events) = mpsc::channel(8);
    for watch in controller.context.scope.watches() {
        let watching = watch.run(controller.context.cluster.clone(), sender.clone());
        controller.running.spawn(async move {
            watching.await;
            Done::Watch
        });
    }
    loop {
        let timers =
            [controller.scheduler.next_timer(), controller.tasks.next_timer(), controller.store.next_readmission()];
        let timer = timers.into_iter().flatten().min();
        tokio::select! {
            Some((watched, event)) = events.recv() => {
                let now = Instant::now();
                let effects = controller.watches.handle(watched, event, &mut controller.store, now);
                controller.apply(effects, now);
            }
            Some(done) = controller.running.join_next() => match done {
                Ok(Done::Watch) => {}
                Ok(Done::Reconcile(turn, finished)) => controller.finish_reconcile(turn, *finished, Instant::now()),
                Ok(Done::Task(ticket, reply)) => controller.finish_task(ticket, reply, Instant::now()),
                Err(panic) => return panic,
            },
            () = sleep_until(timer.unwrap_or(started)), if timer.is_some() => {
                let now = Instant::now();
                controller.scheduler.queue_due(now);
                controller.tasks.queue_due(now);
                let effects = controller.store.readmit_if_due(now);
                controller.apply(effects, now);
            }
        }
        controller.start_work(Instant::now());
    }
}

impl Controller<'_> {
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
                Effect::Ready => self.ready.store(true, Ordering::Relaxed),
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
            let context = self.context.clone();
            match self.store.start_reconcile(&turn.owner, turn.attempt, turn.size, now) {
                Work::Reconcile(input) => {
                    let replies = self.tasks.replies(&turn.owner);
                    self.spawn(async move {
                        Done::Reconcile(turn, Box::new(reconcile::run(&context, *input, replies).await))
                    });
                }
                Work::Copy(input) => {
                    self.spawn(
                        async move { Done::Reconcile(turn, Box::new(reconcile::copy::run(&context, *input).await)) },
                    );
                }
                Work::Nothing(finished) => self.finish_reconcile(turn, *finished, now),
                Work::Cleanup(cleanup) => {
                    self.spawn(async move { Done::Reconcile(turn, Box::new(cleanup.run(&context).await)) });
                }
            }
        }
        while let Some((ticket, run)) = self.tasks.start_next(now) {
            let context = self.context.clone();
            self.spawn(async move {
                let reply = run.perform(&context, &ticket.owner).await;
                Done::Task(ticket, reply)
            });
        }
    }

    fn finish_reconcile(&mut self, turn: Turn, finished: Finished, now: Instant) {
        let Finished { end, learnt, tasks, wake, span } = finished;
        let owner = &turn.owner;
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
