//! Plans until nothing is left to do at this moment, for a SecretSource or for all parts of a ClusterSecretSource.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use super::memory;
use crate::{
    api::SecretSourceStatus,
    controller::run_offline,
    model::{
        Copies, CopyOf, CopyReport, Edition, Event, Fault, Meta, NamespaceReport, Observed, Part, Reason, Standing,
        Stored,
        tasks::{AnyReply, AnyTask, Pool},
    },
    plan::{Plan, plan},
};

/// A reconcile has at most 40, and here each round of tasks takes a plan too.
const MOST_PLANS: usize = 200;
/// Each step of a rotation takes a round through the namespaces.
const MOST_ROUNDS: usize = 40;
const NAMESPACES_AT_ONCE: usize = 8;

/// What surrounds the planner.
pub trait World {
    /// Adds the objects to an observation that has none.
    async fn observe(&self, blank: Observed) -> Result<Observed, Fault>;

    /// Answers a task that needs more than the processor. It may set [`Observed::stand_ins`].
    async fn answer(&mut self, task: &AnyTask, observed: &mut Observed) -> AnyReply;
}

/// The namespaces in which a ClusterSecretSource has, or should have, copies.
pub type Namespaces = BTreeMap<Arc<str>, Standing>;

/// What one owner has observed, and what its writes have made of that.
pub struct Progress {
    pub before: Observed,
    pub after: Observed,
    /// What it would have announced.
    pub events: Vec<Event>,
    replies: Vec<AnyReply>,
}

pub struct DryRun {
    /// The SecretSource, or the home of the ClusterSecretSource.
    pub main: Progress,
    pub copies: Vec<Progress>,
    pub status: SecretSourceStatus,
}

/// Time stands still at `now`, so a rotation goes only as far as its first wait.
pub async fn run(
    world: &mut impl World,
    mut blank: Observed,
    namespaces: &Namespaces,
    now: Timestamp,
) -> Result<DryRun, Fault> {
    let mut reports = BTreeMap::new();
    if blank.spec.is_cluster_wide() {
        blank.part = home_part(None, namespaces, &reports);
    }
    let mut main = Progress::new(world.observe(blank).await?);
    let mut copies = Vec::new();
    for _ in 0..MOST_ROUNDS {
        let Plan { status, edition, .. } = main.converge(world, now).await?;
        if let Some(status) = status {
            return Ok(DryRun { main, copies, status });
        }
        let edition = edition.ok_or_else(endless)?;
        if copies.is_empty() {
            copies = observe_copies(world, &main.after, &edition, namespaces).await?;
        }
        for copy in &mut copies {
            hand_out(&edition, &mut copy.after);
            let report = copy.converge(world, now).await?.report;
            reports.insert(copy.after.owner.namespace.clone(), report.map(Arc::new));
        }
        main.after.part = home_part(Some(edition), namespaces, &reports);
    }
    Err(endless())
}

fn home_part(
    edition: Option<Arc<Edition>>,
    namespaces: &Namespaces,
    reports: &BTreeMap<Arc<str>, Option<Arc<CopyReport>>>,
) -> Part {
    let mut selected = Vec::new();
    for (namespace, standing) in namespaces {
        if *standing == Standing::Selected {
            let report = reports.get(namespace).cloned().flatten();
            selected.push(NamespaceReport { namespace: namespace.clone(), report });
        }
    }
    Part::Home(Copies { edition, reports: Ok(selected), leftovers: BTreeMap::new() })
}

async fn observe_copies(
    world: &impl World,
    home: &Observed,
    edition: &Arc<Edition>,
    namespaces: &Namespaces,
) -> Result<Vec<Progress>, Fault> {
    let observations = namespaces.iter().map(|(namespace, &standing)| {
        let owner = home.owner.copy_in(namespace);
        let mut blank = Observed {
            uid: home.uid.clone(),
            generation: home.generation,
            part: Part::Copy(CopyOf { edition: edition.clone(), standing, owned: Vec::new() }),
            ..Observed::new(owner, home.spec.clone(), home.templates.clone(), home.cluster_domain.clone())
        };
        hand_out(edition, &mut blank);
        world.observe(blank)
    });
    stream::iter(observations).buffered(NAMESPACES_AT_ONCE).map_ok(Progress::new).try_collect().await
}

fn hand_out(edition: &Arc<Edition>, copy: &mut Observed) {
    copy.state = Stored::Found { meta: Meta::default(), state: edition.state.clone() };
    if let Part::Copy(part) = &mut copy.part {
        part.edition = edition.clone();
    }
}

impl Progress {
    fn new(observed: Observed) -> Self {
        Self { before: observed.clone(), after: observed, events: Vec::new(), replies: Vec::new() }
    }

    /// Gives the first plan that has no write to make and no task to run.
    async fn converge(&mut self, world: &mut impl World, now: Timestamp) -> Result<Plan, Fault> {
        for _ in 0..MOST_PLANS {
            let mut plan = plan(&self.after, now);
            plan.tasks.retain(|task| !self.after.replies.contains(task));
            if plan.writes.is_empty() && plan.tasks.is_empty() {
                return Ok(plan);
            }
            for write in &plan.writes {
                memory::apply(write, &mut self.after);
                self.events.extend(plan.events.iter().filter(|event| event.follows(write)).cloned());
            }
            for task in &plan.tasks {
                self.replies.push(match task.policy().pool {
                    Pool::Compute => run_offline(task).await,
                    Pool::Reads | Pool::Calls | Pool::Probes => world.answer(task, &mut self.after).await,
                });
            }
            self.after.replies = self.replies.iter().cloned().collect();
        }
        Err(endless())
    }
}

fn endless() -> Fault {
    Fault::stalled(Reason::Internal, "its plans do not come to an end")
}
