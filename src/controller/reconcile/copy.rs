//! One reconcile of what a ClusterSecretSource has in one namespace.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{Instrument, info_span};

use super::{
    End, Finished, Handover, Learnt, Memory, Reads, apply::Applier, plan_now, snapshot::Snapshot, source::SourceHandle,
    spec_check::run_planner,
};
use crate::{
    cluster::{Cluster, Failure, SourceObject},
    controller::{Context, dependency::Dependency},
    model::{
        Allowance, CopyOf, CopyReport, Fault, Footprint, LiveSecret, Mark, Meta, ObjectRef, Observed, OverBudget,
        Owner, Ownership, Part, Reason, Size, Standing, Stored, state::Authority,
    },
    plan::{self, Plan},
    telemetry::metrics::{self, Outcome},
};

/// After this many conflicts in a row a namespace is reported, so that the status of the others does not wait for it.
const CONFLICTS_BORNE: u8 = 6;
const LARGEST_REMEMBERED: usize = 4096;

pub struct CopyInput {
    pub owner: Owner,
    /// The ClusterSecretSource.
    pub source: SourceObject,
    pub copy: CopyOf,
    pub reads: Reads,
    pub previous: Vec<Dependency>,
    pub rivals: Vec<Ownership>,
    pub memory: Memory,
    pub allowance: Allowance,
    /// The budget of the namespace has no room for it.
    pub is_refused: bool,
}

/// What one reconcile of a namespace hands on to the next.
#[derive(Default)]
pub struct CopyMemory {
    /// See [`CopyReport::lacked_root_at`].
    lacked_root_at: Option<Timestamp>,
    conflicts: u8,
    /// The small copies, as the last reconcile left them.
    secrets: Vec<(ObjectRef, LiveSecret)>,
}

impl Footprint for CopyMemory {
    fn footprint(&self) -> usize {
        self.secrets.iter().map(|(_, secret)| secret.footprint()).sum()
    }
}

/// A plan with nothing left to write.
struct Converged {
    plan: Plan,
    was_refused: bool,
}

pub async fn run(context: &Context, input: CopyInput) -> Finished {
    let CopyInput { owner, source, copy, reads, previous, rivals, mut memory, allowance, is_refused } = input;
    let started = Instant::now();
    memory.writes.forget_past(started);
    let span = info_span!("reconcile", namespace = &*owner.namespace, clustersecretsource = &*owner.name);
    let observed =
        Observed { slowed: memory.writes.faults(), allowance, rivals, ..observation(context, &owner, &copy) };
    let mut reconcile = CopyReconcile {
        cluster: &context.cluster,
        source: SourceHandle::new(&context.cluster, &owner, source, allowance),
        copy: &copy,
        previous: &previous,
        memory,
        dependencies: None,
    };
    let result = if is_refused {
        Err(OverBudget.into())
    } else {
        reconcile.converge(observed, reads).instrument(span.clone()).await
    };

    let CopyReconcile { mut memory, mut dependencies, .. } = reconcile;
    let own = memory.copy.get_or_insert_default();
    own.conflicts =
        if matches!(result, Err(Failure::Conflict | Failure::NotFound)) { own.conflicts.saturating_add(1) } else { 0 };
    let (mut wake, failed) = (None, |fault| Some(CopyReport::failed(fault)));
    let (end, report) = match result {
        Ok(Converged { plan, .. }) if copy.standing == Standing::Left && plan.report.is_none() => {
            (End::CleanedUp, None)
        }
        Ok(Converged { plan, was_refused }) => {
            wake = plan.wake;
            (if was_refused { End::Refused } else { End::Settled }, plan.report)
        }
        Err(failure) if failure.is_over_budget() && allowance.size == Size::Small && !is_refused => {
            (End::Outgrown, None)
        }
        Err(failure) if failure.is_over_budget() => (End::OverBudget, failed(OverBudget.into())),
        Err(Failure::Conflict | Failure::NotFound) if own.conflicts < CONFLICTS_BORNE => (End::Interrupted, None),
        Err(Failure::Conflict | Failure::NotFound) => (
            End::Interrupted,
            failed(Fault::retry(
                Reason::Contested,
                "somebody keeps changing its copies; find the other writer and stop it",
            )),
        ),
        Err(failure) => {
            span.in_scope(|| tracing::warn!("cannot reconcile: {failure}"));
            (
                End::Interrupted,
                failed(Fault::retry(
                    Reason::ApiServerFailed,
                    "the API server does not answer requests for its copies; the controller tries again",
                )),
            )
        }
    };
    match end {
        End::CleanedUp => dependencies = Some(Vec::new()),
        // The large reconcile must find what others have changed.
        End::Outgrown => dependencies = None,
        _ => metrics::reconciled(outcome(end, report.as_ref()), started.elapsed()),
    }
    let handover = match (report, copy.standing) {
        (None, _) => Handover::Nothing,
        (Some(report), Standing::Left) => report.unready.map_or(Handover::Nothing, Handover::Leftover),
        (Some(report), Standing::Selected) => Handover::Report {
            edition: copy.edition.clone(),
            report: Arc::new(CopyReport { lacked_root_at: own.lacked_root_at, ..report }),
        },
    };
    Finished { wake, ..Finished::new(end, Learnt { source: None, dependencies, memory, handover }) }
}

fn observation(context: &Context, owner: &Owner, copy: &CopyOf) -> Observed {
    let edition = &copy.edition;
    Observed {
        uid: edition.uid.clone(),
        generation: edition.generation,
        state: Stored::Found { meta: Meta::default(), state: edition.state.clone() },
        part: Part::Copy(copy.clone()),
        ..Observed::new(owner.clone(), edition.spec.clone(), edition.templates.clone(), context.cluster_domain.clone())
    }
}

fn outcome(end: End, report: Option<&CopyReport>) -> Outcome {
    match report {
        _ if end == End::Interrupted => Outcome::Error,
        Some(CopyReport { unready: None, .. }) => Outcome::Ready,
        Some(_) | None => Outcome::Waiting,
    }
}

struct CopyReconcile<'r> {
    cluster: &'r Cluster,
    source: SourceHandle<'r>,
    copy: &'r CopyOf,
    previous: &'r [Dependency],
    memory: Memory,
    dependencies: Option<Vec<Dependency>>,
}

impl CopyReconcile<'_> {
    async fn converge(&mut self, mut observed: Observed, reads: Reads) -> Result<Converged, Failure> {
        self.recall_changing_secrets(&mut observed);
        let mut snapshot = Snapshot::read(self.cluster, observed, reads).await?;
        match self.copy.standing {
            Standing::Selected => {
                self.confirm_edition(&snapshot.observed).await?;
                self.note_lacking_root(&snapshot.observed);
            }
            Standing::Left => self.confirm_leaving(&snapshot.observed).await?,
        }
        snapshot.note_changes_by_others(self.previous, &self.memory.writes);
        let applier = Applier {
            cluster: self.cluster,
            source: &mut self.source,
            source_has_changed: false,
            snapshot: &mut snapshot,
            limiter: &mut self.memory.writes,
            tasks: &mut BTreeSet::new(),
        };
        let result = applier.run().await;
        self.dependencies = Some(snapshot.dependencies(result.as_ref().ok(), self.previous, &self.memory.writes));
        let converged = Converged { plan: result?, was_refused: snapshot.was_refused() };
        if snapshot.observed.refused.is_empty() {
            self.remember_secrets(snapshot.observed);
        }
        Ok(converged)
    }

    /// A Secret that the edition changes need not be read first, since its write fails unless it is as we left it.
    /// That halves the requests for a new value.
    fn recall_changing_secrets(&mut self, observed: &mut Observed) {
        let Some(memory) = self.memory.copy.as_mut().filter(|memory| !memory.secrets.is_empty()) else { return };
        observed.secrets = std::mem::take(&mut memory.secrets).into_iter().collect();
        let changing = run_planner(observed, || plan::copy::changing_secrets(observed, self.copy, Timestamp::now()));
        observed.secrets.retain(|object, _| changing.contains(object));
    }

    fn remember_secrets(&mut self, observed: Observed) {
        let is_worth_it = |secret: &LiveSecret| {
            let is_only_ours = |mark: Mark| mark.keys.iter().eq(secret.data.keys());
            secret.footprint() <= LARGEST_REMEMBERED && secret.meta.mark_of(&observed.owner).is_some_and(is_only_ours)
        };
        let mut secrets: Vec<_> = observed.secrets.into_iter().filter(|(_, secret)| is_worth_it(secret)).collect();
        secrets.shrink_to_fit();
        self.memory.copy.get_or_insert_default().secrets = secrets;
    }

    /// A leader that has been deposed must not write an old edition over a newer one.
    async fn confirm_edition(&self, observed: &Observed) -> Result<(), Failure> {
        if !plan::copy::has_newer_mark(observed, self.copy) {
            return Ok(());
        }
        let ours = &self.copy.edition.state;
        let stored = self.cluster.read_state(&observed.owner.at_home(&observed.spec)).await?;
        if stored.is_some_and(|stored| stored.id == ours.id && stored.revision == ours.revision) {
            return Ok(());
        }
        Err(Failure::Conflict)
    }

    fn note_lacking_root(&mut self, observed: &Observed) {
        if self.copy.edition.state.authorities.values().any(Authority::is_trusting)
            && plan_now(observed).report.is_some_and(|report| report.lacks_root())
        {
            self.memory.copy.get_or_insert_default().lacked_root_at = Some(Timestamp::now());
        }
    }

    /// Nothing is deleted on the word of a watch, which may lag.
    async fn confirm_leaving(&mut self, observed: &Observed) -> Result<(), Failure> {
        if !observed.spec.deletes() || plan_now(observed).writes.is_empty() {
            return Ok(());
        }
        self.source.confirm_intent().await?;
        let namespace = self.cluster.read_namespace(&observed.owner.namespace).await?;
        if observed.spec.namespaces.as_ref().is_some_and(|selection| namespace.matches(selection)) {
            return Err(Failure::Conflict);
        }
        Ok(())
    }
}
