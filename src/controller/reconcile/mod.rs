//! One reconcile: observe, then plan and apply until nothing is left to write, then report.

mod apply;
pub mod copy;
mod deferred;
mod snapshot;
mod source;
mod spec_check;
#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{Instrument, Span, info_span};

use self::{apply::Applier, copy::CopyMemory, deferred::DeferredStatus, source::SourceHandle, spec_check::SpecCheck};
pub use self::{
    deferred::DeferredWrite,
    snapshot::{Reads, Snapshot},
};
use super::{Context, dependency::Dependency, limiter::WriteLimiter, tasks::ProviderSettings};
use crate::{
    api::{Adopt, Fetched, READY, Role, STALLED, SecretSourceSpec, SecretSourceStatus},
    cluster::{Failure, SourceObject},
    model::{
        Allowance, CopyReport, Edition, Fault, Footprint, Observed, OverBudget, Owner, Ownership, Part, Reason, Size,
        footprint,
        tasks::{AnyTask, Replies, RevokeLease},
    },
    plan::{self, Plan, report},
    providers::{Caller, public_roots},
    telemetry::metrics::{self, Outcome},
    template::Templates,
};

pub struct Input {
    pub owner: Owner,
    pub part: Part,
    pub source: SourceObject,
    /// The spec of `source`, parsed and not yet checked. It is `OverBudget` if there is no room for it.
    pub spec: Result<SecretSourceSpec, Fault>,
    pub reads: Reads,
    /// The dependencies as the last reconcile left them.
    pub previous: Vec<Dependency>,
    pub rivals: Vec<Ownership>,
    pub memory: Memory,
    pub allowance: Allowance,
    /// The budget has no room for the SecretSource, so all that is to be done is to say so.
    pub is_refused: bool,
}

/// How the controller as a whole stands when a reconcile begins.
#[derive(Clone, Copy, PartialEq)]
pub enum Situation {
    Calm,
    /// Many others wait behind this one, so a status that can wait is deferred.
    Crowded,
    /// The [`ViewProof`](crate::model::ViewProof) does not hold yet, so the SecretSource is read before any write.
    ViewUnproven,
}

/// What one reconcile hands on to the next, and to the cleanup.
#[derive(Default)]
pub struct Memory {
    pub spec_check: Option<SpecCheck>,
    /// From the last spec that was valid and not suspended.
    pub settings: Option<Arc<ProviderSettings>>,
    pub writes: WriteLimiter,
    pub leases: Option<Box<Leases>>,
    pub copy: Option<Box<CopyMemory>>,
    pub deferred_status: Option<Box<DeferredStatus>>,
}

impl Footprint for Memory {
    fn footprint(&self) -> usize {
        let leases = self.leases.as_ref().map_or(0, |leases| footprint::hashed(&leases.revocations));
        self.spec_check.footprint()
            + self.writes.footprint()
            + leases
            + self.deferred_status.as_ref().map_or(0, |deferred| deferred.status.footprint())
            + self.copy.as_deref().map_or(0, Footprint::footprint)
    }
}

/// The leases to revoke when the SecretSource with this UID is gone.
pub struct Leases {
    pub uid: Arc<str>,
    pub revocations: Vec<RevokeLease>,
}

/// The result of a reconcile or a cleanup.
pub struct Finished {
    pub end: End,
    pub learnt: Learnt,
    pub tasks: BTreeSet<AnyTask>,
    /// When time alone would change the plan.
    pub wake: Option<Timestamp>,
    /// What its tasks are traced under.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// Nothing more can be done until something changes.
    Settled,
    /// The same, but the status has yet to be written.
    StatusDeferred,
    /// A read or a write was refused, and is to be tried again.
    Refused,
    /// What was observed went out of date, or the API server did not answer.
    Interrupted,
    /// The store held it abridged, and has room for it again. It has been read, and the next reconcile starts from that.
    Reloaded,
    /// It needs more memory than a small reconcile may use, and is to be run again as a large one.
    Outgrown,
    /// It needs more memory than its namespace has left.
    OverBudget,
    /// The SecretSource waits for somebody's finalizer, so nothing was done. The cleanup follows when it is gone.
    Deleting,
    CleanedUp,
}

/// The part of the result that the store keeps.
#[derive(Default)]
pub struct Learnt {
    /// The SecretSource as it was last read or written.
    pub source: Option<SourceObject>,
    /// `None` if they are not known any better than before.
    pub dependencies: Option<Vec<Dependency>>,
    pub memory: Memory,
    pub handover: Handover,
}

/// What one part of a ClusterSecretSource has for the others.
#[derive(Default)]
pub enum Handover {
    #[default]
    Nothing,
    /// From the home. `None` stops the copies.
    Edition(Option<Arc<Edition>>),
    /// From one namespace.
    Report { edition: Arc<Edition>, report: Arc<CopyReport> },
    /// From a namespace that is no longer selected: why it still has copies.
    Leftover(Fault),
}

impl Finished {
    pub fn new(end: End, learnt: Learnt) -> Self {
        Self { end, learnt, tasks: BTreeSet::new(), wake: None, span: Span::none() }
    }
}

pub async fn run(context: &Context, input: Input, replies: Replies, situation: Situation) -> Finished {
    let Input { owner, part, source, spec, reads, previous, rivals, mut memory, allowance, is_refused } = input;
    let started = Instant::now();
    memory.writes.forget_past(started);
    if source.deleting {
        return Finished::new(End::Deleting, Learnt { source: Some(source), memory, ..Learnt::default() });
    }

    let span = info_span!("reconcile", namespace = &*owner.namespace, secretsource = &*owner.name);
    let mut reconcile = Reconcile {
        context,
        source: SourceHandle::new(&context.cluster, &owner, source, allowance),
        situation,
        part,
        edition: None,
        previous: &previous,
        memory,
        dependencies: None,
        leases: None,
        tasks: BTreeSet::new(),
        wake: None,
        end: End::Settled,
    };
    let mut result = if reconcile.source.object.is_abridged() {
        match reconcile.source.read_again().instrument(span.clone()).await {
            Ok(()) if is_refused => reconcile.report_no_room().instrument(span.clone()).await,
            Ok(()) => return reconcile.start_over(End::Reloaded),
            Err(failure) => Err(failure),
        }
    } else {
        reconcile.converge(spec, reads, rivals, replies).instrument(span.clone()).await
    };
    let is_over_budget = result.as_ref().is_err_and(Failure::is_over_budget);
    if is_over_budget && allowance.size == Size::Small {
        return reconcile.start_over(End::Outgrown);
    }
    if is_over_budget && !reconcile.source.object.is_abridged() {
        result = reconcile.report_halted(&OverBudget.into()).instrument(span.clone()).await;
    }
    let Reconcile { source, edition, mut memory, dependencies, leases, tasks, wake, end, .. } = reconcile;
    let (end, outcome) = match result {
        Ok(outcome) if is_over_budget => (End::OverBudget, outcome),
        Ok(outcome) => {
            memory.leases = leases;
            (end, outcome)
        }
        Err(failure) => {
            if !matches!(failure, Failure::Conflict | Failure::NotFound) {
                span.in_scope(|| tracing::warn!("cannot reconcile: {failure}"));
            }
            (End::Interrupted, Outcome::Error)
        }
    };
    metrics::reconciled(outcome, started.elapsed());
    // The copies go on with their edition through a passing failure.
    let is_unknown = end == End::Interrupted && edition.is_none();
    let handover = if is_unknown { Handover::Nothing } else { Handover::Edition(edition) };
    Finished { end, learnt: Learnt { source: Some(source.object), dependencies, memory, handover }, tasks, wake, span }
}

/// A reconcile under way. What it has found out so far still counts if a request then fails.
struct Reconcile<'r> {
    context: &'r Context,
    source: SourceHandle<'r>,
    situation: Situation,
    part: Part,
    /// What a home has made for its copies.
    edition: Option<Arc<Edition>>,
    previous: &'r [Dependency],
    memory: Memory,
    dependencies: Option<Vec<Dependency>>,
    leases: Option<Box<Leases>>,
    tasks: BTreeSet<AnyTask>,
    wake: Option<Timestamp>,
    /// How it ends unless a request fails.
    end: End,
}

struct CheckedSpec {
    spec: SecretSourceSpec,
    templates: Arc<Templates>,
}

impl Reconcile<'_> {
    async fn converge(
        &mut self,
        spec: Result<SecretSourceSpec, Fault>,
        mut reads: Reads,
        rivals: Vec<Ownership>,
        replies: Replies,
    ) -> Result<Outcome, Failure> {
        let checked = match spec.and_then(|spec| self.check(spec)) {
            Ok(checked) => checked,
            Err(fault) if fault.reason == Reason::OverBudget => return Err(Failure::Refused(fault)),
            Err(fault) => return self.report_halted(&fault).await,
        };
        if checked.spec.suspend == Some(true) {
            return self.report_suspended().await;
        }

        let mut observed = self.begin_observation(checked, rivals, replies);
        let only_fetches = only_fetches(&observed.spec);
        if only_fetches && observed.replies.is_empty() {
            // Nothing can be done before a provider answers, so nothing needs to be read yet.
            self.tasks = plan_now(&observed).tasks;
            if !self.tasks.is_empty() {
                return Ok(Outcome::Waiting);
            }
        }
        if self.situation == Situation::ViewUnproven {
            self.source.confirm_intent().await?;
            observed.previous = self.last_status();
        }
        // Where nothing is generated or adopted, wrongly taking a Secret for absent costs only a failed create.
        let trusts_watch = only_fetches && observed.spec.restart.is_empty() && observed.spec.adopt() == Adopt::Never;
        if !trusts_watch {
            reads.absent.clear();
        }
        let snapshot = Snapshot::read(&self.context.cluster, observed, reads).await?;
        // The garbage collector can delete the state before the watch tells us that its SecretSource is gone. Starting
        // over would then make new values and leases for nobody, and forget the leases that are to be revoked.
        if snapshot.state_has_vanished(self.previous) {
            self.source.confirm_intent().await?;
        }
        self.apply_and_report(snapshot).await
    }

    /// Ends without an outcome. The next reconcile must find what others have changed, so the dependencies stay as
    /// they were.
    fn start_over(self, end: End) -> Finished {
        Finished::new(end, Learnt { source: Some(self.source.object), memory: self.memory, ..Learnt::default() })
    }

    fn check(&mut self, spec: SecretSourceSpec) -> Result<CheckedSpec, Fault> {
        let templates = SpecCheck::cached(&mut self.memory.spec_check, self.source.owner, &self.source.object, &spec)?;
        Ok(CheckedSpec { spec, templates })
    }

    /// The status that was made last, whether or not it has been written.
    fn last_status(&self) -> SecretSourceStatus {
        match &self.memory.deferred_status {
            Some(deferred) if deferred.uid == self.source.object.uid => deferred.status.unpack(),
            _ => self.source.object.status(),
        }
    }

    /// `previous` is from [`Self::last_status`].
    async fn report(&mut self, previous: &SecretSourceStatus, status: SecretSourceStatus) -> Result<Outcome, Failure> {
        let was_deferred = self.memory.deferred_status.is_some();
        let stored = if was_deferred { &self.source.object.status() } else { previous };
        // A status is deferred only once, which bounds its delay.
        let may_defer = self.situation == Situation::Crowded && self.end == End::Settled && !was_deferred;
        if status == *stored {
            self.memory.deferred_status = None;
        } else if may_defer && report::can_wait(stored, &status) {
            self.memory.deferred_status = Some(Box::new(DeferredStatus::new(&self.source.object, &status)));
            self.end = End::StatusDeferred;
        } else if self.memory.writes.admit_status(Instant::now()) {
            self.source.write_status(&status).await?;
            self.memory.deferred_status = None;
            self.source.announce(&report::events(stored, &status)).await;
        }
        metrics::reported(self.source.owner.resource_namespace(), &self.source.owner.name, &status);
        Ok(outcome_of(&status))
    }

    async fn report_halted(&mut self, fault: &Fault) -> Result<Outcome, Failure> {
        let previous = self.last_status();
        let status = report::halted(&previous, self.source.object.generation, fault, Timestamp::now());
        self.report(&previous, status).await
    }

    /// Says that the budget has refused the SecretSource. Its leases are kept for the cleanup.
    async fn report_no_room(&mut self) -> Result<Outcome, Failure> {
        let outcome = self.report_halted(&OverBudget.into()).await?;
        self.leases = self.memory.leases.take();
        Ok(outcome)
    }

    async fn report_suspended(&mut self) -> Result<Outcome, Failure> {
        let (previous, now) = (self.last_status(), Timestamp::now());
        // It stops being ready when a certificate or a lease ends.
        self.wake = previous.first_end().filter(|end| *end > now);
        let status = report::suspended(&previous, self.source.object.generation, now);
        self.report(&previous, status).await
    }

    /// Takes over the spec's provider settings, and makes an observation that has no objects yet.
    fn begin_observation(&mut self, checked: CheckedSpec, rivals: Vec<Ownership>, replies: Replies) -> Observed {
        let (owner, source, spec) = (self.source.owner, &self.source.object, checked.spec);
        let caller = Caller::new(owner, &spec);
        let replies_are_ours = self.memory.settings.as_ref().is_none_or(|settings| settings.caller == caller);
        let refresh_interval = spec.refresh_interval().get().unsigned_abs();
        self.memory.settings = Some(Arc::new(ProviderSettings { caller, refresh_interval }));
        let needs_public_roots =
            spec.sources.values().any(|source| matches!(source.role(), Role::Fetched(Fetched::PublicRoots)));
        Observed {
            public_roots: if needs_public_roots { public_roots() } else { None },
            part: std::mem::take(&mut self.part),
            uid: source.uid.to_string(),
            generation: source.generation,
            requests: source.requests.clone(),
            previous: self.last_status(),
            slowed: self.memory.writes.faults(),
            allowance: self.source.allowance,
            rivals,
            replies: if replies_are_ours { replies } else { Replies::default() },
            ..Observed::new(owner.clone(), Arc::new(spec), checked.templates, self.context.cluster_domain.clone())
        }
    }

    async fn apply_and_report(&mut self, mut snapshot: Snapshot) -> Result<Outcome, Failure> {
        snapshot.note_changes_by_others(self.previous, &self.memory.writes);
        let applier = Applier {
            cluster: &self.context.cluster,
            source: &mut self.source,
            source_has_changed: snapshot.source_has_changed(self.previous),
            snapshot: &mut snapshot,
            limiter: &mut self.memory.writes,
            tasks: &mut self.tasks,
        };
        let result = applier.run().await;
        self.dependencies = Some(snapshot.dependencies(result.as_ref().ok(), self.previous, &self.memory.writes));
        let plan = result?;
        if self.previous.is_empty() {
            self.memory.writes.forgive_objects();
        }

        let observed = &snapshot.observed;
        let uid = self.source.object.uid.clone();
        self.leases = plan::final_revocations(observed).map(|revocations| Box::new(Leases { uid, revocations }));
        self.wake = plan.wake;
        // An answer that the state could not take must not be thrown away: it may be a lease.
        if !observed.refused.contains_key(&observed.owner.state_secret()) {
            self.tasks = plan.tasks;
        }
        if snapshot.was_refused() {
            self.end = End::Refused;
        }
        self.edition = plan.edition;
        match plan.status {
            Some(status) => self.report(&observed.previous, status).await,
            None => Ok(Outcome::Waiting),
        }
    }
}

fn outcome_of(status: &SecretSourceStatus) -> Outcome {
    if status.is(STALLED) {
        Outcome::Stalled
    } else if status.is(READY) {
        Outcome::Ready
    } else {
        Outcome::Waiting
    }
}

/// Whether all that the SecretSource does is to copy values from a provider.
fn only_fetches(spec: &SecretSourceSpec) -> bool {
    let needs_no_object =
        |role| matches!(role, Role::Fetched(Fetched::Remote(location)) if location.inputs().is_empty());
    !spec.is_cluster_wide()
        && spec.ca_bundles.is_empty()
        && spec.sources.values().all(|source| needs_no_object(source.role()))
}

fn plan_now(observed: &Observed) -> Plan {
    spec_check::run_planner(observed, || plan::plan(observed, Timestamp::now()))
}
