//! Watches, queues and reconciles. One task owns all bookkeeping, and everything slow runs beside it.

mod contest;
mod departure;
mod dispatch;
mod errands;
mod index;
mod observe;
mod queue;
mod reconcile;
mod sights;
mod tracked;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
    time::{Instant, sleep_until},
};

use self::{
    dispatch::{Done, Queues},
    index::Index,
    sights::Feeds,
    tracked::Tracked,
};
use crate::{cluster::Cluster, model::Owner, providers::Providers};

/// What the controller works with, and on what.
pub struct Context {
    pub cluster: Cluster,
    pub providers: Providers,
    pub cluster_domain: Arc<str>,
    /// Empty for all.
    pub namespace: String,
    pub selector: String,
}

struct Controller {
    context: Arc<Context>,
    started: Instant,
    feeds: Feeds,
    index: Index,
    /// Boxed, so that growing the table does not hold two copies of them all.
    tracked: HashMap<Owner, Box<Tracked>>,
    timers: BTreeSet<(Instant, Owner)>,
    queues: Queues,
    tasks: JoinSet<Done>,
    /// Gives each errand a number of its own.
    errands_begun: u64,
}

/// Runs until it is dropped, which stops every write. It returns only when one of its tasks has
/// panicked: the process should then end, rather than go on without it.
pub async fn run(context: Arc<Context>, ready: &AtomicBool) -> JoinError {
    let (sender, mut sights) = mpsc::channel(64);
    let mut controller = Controller {
        feeds: Feeds::default(),
        started: Instant::now(),
        index: Index::default(),
        tracked: HashMap::new(),
        timers: BTreeSet::new(),
        queues: Queues::new(),
        tasks: JoinSet::new(),
        errands_begun: 0,
        context,
    };
    for watch in sights::watches(&controller.context) {
        let (cluster, sender) = (controller.context.cluster.clone(), sender.clone());
        controller.tasks.spawn(async move {
            watch.run(cluster, sender).await;
            Done::Watch
        });
    }
    loop {
        let timer = controller.timers.first().map(|(time, _)| *time);
        tokio::select! {
            Some((feed, sight)) = sights.recv() => controller.see(feed, sight, ready),
            Some(done) = controller.tasks.join_next() => match done {
                Ok(done) => controller.finish(done),
                Err(panic) => return panic,
            },
            () = sleep_until(timer.unwrap_or(controller.started)), if timer.is_some() => controller.ring(),
        }
        controller.dispatch();
    }
}

/// How long to wait after `failures` in a row: doubling from `first`, with jitter, to at most `longest`.
fn backoff(failures: u32, first: Duration, longest: Duration) -> Duration {
    let delays = ExponentialBuilder::new().with_min_delay(first.min(longest / 2)).with_max_delay(longest / 2);
    let mut delays = delays.with_jitter().without_max_times().build();
    delays.nth(failures.saturating_sub(1).min(16) as usize).unwrap_or(longest).min(longest)
}
