//! One reconcile: observe, then plan and apply until nothing is left to write, then report.

use std::{collections::BTreeSet, sync::Arc};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::{Instrument, Span, info_span};

use super::{
    Context,
    contest::Contests,
    departure::Leases,
    index::Reading,
    observe::{Versions, take_in},
    tracked::Access,
};
use crate::{
    api::{Fetched, READY, Role, STALLED, SecretSourceSpec, SecretSourceStatus},
    cluster::{Failure, source::Declared},
    model::{Change, Event, Fault, Kind, Listed, Mark, ObjectRef, Observed, Owner, Reason, Stored, Write, tasks::*},
    model::{Ownership, Severity},
    plan::{self, Plan, report},
    providers::Caller,
    telemetry::metrics,
    template::Templates,
};

/// A whole rotation with no waiting takes about 20 plans.
const MOST_PLANS: usize = 40;
pub const REQUESTS_AT_ONCE: usize = 4;

pub struct Reconcile {
    pub owner: Owner,
    pub declared: Declared,
    pub spec: Result<SecretSourceSpec, Fault>,
    /// What to read, apart from the state.
    pub objects: BTreeSet<ObjectRef>,
    /// Secrets that the watch has not seen.
    pub absent: Vec<ObjectRef>,
    pub before: Vec<Reading>,
    pub rivals: Vec<Ownership>,
    pub replies: Replies,
    pub access: Option<Arc<Access>>,
    pub contests: Contests,
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Settled,
    /// A write was refused, and is to be tried again.
    Refused,
    /// What was observed went out of date, or the API server did not answer.
    Interrupted,
    Departed,
}

pub struct Outcome {
    pub end: End,
    /// The SecretSource as it was last read or written.
    pub declared: Option<Declared>,
    /// `None` if they are not known any better than before.
    pub readings: Option<Vec<Reading>>,
    pub errands: BTreeSet<AnyTask>,
    pub wake: Option<Timestamp>,
    pub access: Option<Arc<Access>>,
    pub contests: Contests,
    pub leases: Option<Box<Leases>>,
    /// What its errands are traced under.
    pub span: Span,
}

impl Outcome {
    pub fn new(end: End) -> Self {
        let (errands, contests) = Default::default();
        Self {
            end,
            declared: None,
            readings: None,
            errands,
            wake: None,
            access: None,
            contests,
            leases: None,
            span: Span::none(),
        }
    }
}

impl Reconcile {
    pub async fn run(mut self, context: &Context) -> Outcome {
        let started = Instant::now();
        let span = info_span!("reconcile", namespace = &*self.owner.namespace, secretsource = &*self.owner.name);
        let mut outcome = Outcome::new(End::Settled);
        self.contests.forget_past(started);
        let result = self.converge(context, &mut outcome).instrument(span.clone()).await;
        match &result {
            Ok(_) => {}
            Err(Failure::Conflict | Failure::NotFound) => outcome.end = End::Interrupted,
            Err(failure) => {
                span.in_scope(|| tracing::warn!("cannot reconcile: {failure}"));
                outcome.end = End::Interrupted;
            }
        }
        metrics::reconciled(result.unwrap_or("error"), started.elapsed());
        Outcome { declared: Some(self.declared), access: self.access, contests: self.contests, span, ..outcome }
    }

    /// Gives a word for how things stand.
    async fn converge(&mut self, context: &Context, outcome: &mut Outcome) -> Result<&'static str, Failure> {
        let (previous, generation) = (self.declared.status(), self.declared.generation);
        let validate = |spec: SecretSourceSpec| match aside(&spec, || spec.check(&self.owner.name)) {
            Ok(templates) => Ok((spec, templates)),
            Err(problems) => Err(Fault::stalled(Reason::InvalidSpec, Listed(&problems).to_string())),
        };
        let (spec, templates) =
            match std::mem::replace(&mut self.spec, Ok(SecretSourceSpec::default())).and_then(validate) {
                _ if self.declared.deleting => return Err(Failure::NotFound),
                Ok((spec, templates)) if spec.suspend != Some(true) => (Arc::new(spec), Arc::new(templates)),
                Ok(_) => {
                    outcome.wake = previous.not_after.filter(|end| *end > Timestamp::now());
                    return self
                        .report(context, &previous, report::suspended(&previous, generation, Timestamp::now()))
                        .await;
                }
                Err(fault) => {
                    return self
                        .report(context, &previous, report::halted(&previous, generation, &fault, Timestamp::now()))
                        .await;
                }
            };
        let mut seen = self.blank(context, spec, templates, previous);
        let only_fetches = seen.spec.ca_bundles.is_empty()
            && seen.spec.sources.values().all(|source| matches!(source.role(), Role::Fetched(Fetched::Remote(_))));
        if only_fetches && seen.replies.is_empty() {
            // Nothing can be done before Vault answers, so nothing needs to be read yet.
            outcome.errands = plan_now(&seen).tasks;
            if !outcome.errands.is_empty() {
                return Ok("waiting");
            }
        }

        let mut versions = self.observe(context, &mut seen, only_fetches).await?;
        let result = self.apply_plans(context, &mut seen, &mut versions, outcome).await;
        let holds = result.as_ref().map(|plan| plan.owned.as_slice()).ok();
        outcome.readings = Some(self.readings(versions, holds));
        outcome.leases = plan::final_revocations(&seen)
            .map(|revocations| Box::new(Leases { uid: self.declared.uid.clone(), revocations }));
        let plan = result?;
        outcome.wake = plan.wake;
        // An answer that the state could not take must not be thrown away: it may be a lease.
        if !seen.refused.contains_key(&self.owner.state_secret()) {
            outcome.errands = plan.tasks;
        }
        if seen.refused.values().chain(seen.unreadable.values()).any(|fault| fault.reason != Reason::Contested) {
            outcome.end = End::Refused;
        }
        match plan.status {
            Some(status) => self.report(context, &seen.previous, status).await,
            None => Ok("waiting"),
        }
    }

    /// An observation without objects.
    fn blank(
        &mut self,
        context: &Context,
        spec: Arc<SecretSourceSpec>,
        templates: Arc<Templates>,
        previous: SecretSourceStatus,
    ) -> Observed {
        let caller = Caller::new(&self.owner, &spec);
        if self.access.as_ref().is_some_and(|access| access.caller != caller) {
            self.replies = Replies::default();
        }
        self.access = Some(Arc::new(Access { caller, interval: spec.refresh_interval().get().unsigned_abs() }));
        Observed {
            uid: self.declared.uid.to_string(),
            generation: self.declared.generation,
            requests: self.declared.requests.clone(),
            previous,
            contested: self.contests.faults(),
            rivals: std::mem::take(&mut self.rivals),
            replies: std::mem::take(&mut self.replies),
            ..Observed::new(self.owner.clone(), spec, templates, context.cluster_domain.clone())
        }
    }

    /// Gives the first plan that has nothing to write.
    async fn apply_plans(
        &mut self,
        context: &Context,
        seen: &mut Observed,
        versions: &mut Versions,
        outcome: &mut Outcome,
    ) -> Result<Plan, Failure> {
        let is_foreign = |reading: &&Reading| {
            reading.hold.is_some() && versions.get(&reading.object).is_some_and(|version| *version != reading.version)
        };
        let mut disturbed: Vec<_> =
            self.before.iter().filter(is_foreign).map(|reading| reading.object.clone()).collect();
        disturbed.extend(versions.keys().filter(|object| self.contests.is_owed(object)).cloned());
        let mut spec_is_confirmed = false;
        for _ in 0..MOST_PLANS {
            let mut plan = plan_now(seen);
            if plan.writes.is_empty() {
                return Ok(plan);
            }
            outcome.errands.append(&mut plan.tasks);
            let changes_state = plan.writes.iter().any(|write| matches!(write.change, Change::State { .. }));
            if changes_state
                && matches!(seen.state, Stored::Found { .. })
                && !std::mem::replace(&mut spec_is_confirmed, true)
            {
                self.confirm_spec(context).await?;
            }
            plan.writes.retain(|write| self.admit(write, seen, &mut disturbed));
            let writes = plan.writes.into_iter().map(async |write| {
                let result = context.cluster.write(&write).await;
                (write, result)
            });
            let mut interruption = None;
            for (write, result) in stream::iter(writes).buffered(REQUESTS_AT_ONCE).collect::<Vec<_>>().await {
                match result {
                    Ok((live, undone)) => {
                        tracing::debug!(object = %write.object, "written");
                        seen.refused.extend(undone.map(|fault| (write.object.clone(), fault)));
                        take_in(seen, versions, write.object, live, Some(write.change));
                        if changes_state {
                            self.announce(context, &plan.events).await;
                        }
                    }
                    Err(Failure::Refused(fault)) => _ = seen.refused.insert(write.object, fault),
                    Err(failure) => interruption = Some(failure),
                }
            }
            interruption.map_or(Ok(()), Err)?;
        }
        Err(Failure::Unavailable("its plans do not come to an end".into()))
    }

    /// A replica whose watch lags would otherwise undo, with an old spec, what another did for a new one.
    async fn confirm_spec(&mut self, context: &Context) -> Result<(), Failure> {
        let current = context.cluster.read_source(&self.owner).await?.ok_or(Failure::NotFound)?;
        let known = std::mem::replace(&mut self.declared, current);
        if known.asks_as(&self.declared) { Ok(()) } else { Err(Failure::Conflict) }
    }

    /// Counts a write that undoes somebody's change as a repair, and holds it back if there are too many.
    fn admit(&mut self, write: &Write, seen: &mut Observed, disturbed: &mut Vec<ObjectRef>) -> bool {
        let object = &write.object;
        if !disturbed.contains(object) || !matches!(write.change, Change::Secret { .. } | Change::Target { .. }) {
            return true;
        }
        disturbed.retain(|other| other != object);
        let meta = seen.secrets.get(object).map(|live| &live.meta).or(seen.targets.get(object).map(|live| &live.meta));
        let manager = meta.and_then(|meta| meta.last_manager.as_deref());
        let verdict = self.contests.admit(object, manager, Instant::now());
        if verdict.is_ok() {
            tracing::info!(%object, manager, "repairing");
            metrics::repaired(&self.owner.namespace, &self.owner.name, object.kind.name());
        }
        seen.contested = self.contests.faults();
        verdict.map_err(|fault| seen.refused.insert(object.clone(), fault)).is_ok()
    }

    fn readings(&self, versions: Versions, holds: Option<&[Ownership]>) -> Vec<Reading> {
        let watched = versions.into_iter().filter(|(object, _)| !matches!(object.kind, Kind::Workload(_)));
        let reading = |(object, version): (ObjectRef, Option<Arc<str>>)| {
            let before =
                || self.before.iter().find(|before| before.object == object).and_then(|before| before.hold.clone());
            let hold = match holds.map(|holds| holds.iter().find(|held| held.object == object)) {
                Some(Some(Ownership { mark, .. })) => Some(
                    Mark { keys: mark.keys.clone(), whole: mark.whole, ..Mark::new(&self.owner) }.to_string().into(),
                ),
                // What is gone for now, or waits for its repair, is still ours.
                Some(None) if version.is_some() && !self.contests.is_owed(&object) => None,
                _ => before(),
            };
            Reading { object, version, hold }
        };
        let mut readings: Vec<_> = watched.map(reading).collect();
        readings.shrink_to_fit();
        readings
    }

    async fn report(
        &mut self,
        context: &Context,
        previous: &SecretSourceStatus,
        status: SecretSourceStatus,
    ) -> Result<&'static str, Failure> {
        if status != *previous {
            self.declared = match context.cluster.write_status(&self.owner, &self.declared, &status).await {
                Err(Failure::Conflict) => {
                    self.confirm_spec(context).await?;
                    return Err(Failure::Conflict);
                }
                written => written?,
            };
            self.announce(context, &report::warnings(previous, &status)).await;
        }
        metrics::reported(&self.owner.namespace, &self.owner.name, &status);
        Ok(match (status.is(STALLED), status.is(READY)) {
            (true, _) => "stalled",
            (false, true) => "ready",
            (false, false) => "waiting",
        })
    }

    /// Events are best effort: one that is lost is still in the log.
    async fn announce(&self, context: &Context, events: &[Event]) {
        for event in events {
            match event.severity {
                Severity::Warning => tracing::warn!(reason = event.reason.name(), "{}", event.message),
                Severity::Normal => tracing::info!(reason = event.reason.name(), "{}", event.message),
            }
            if let Err(failure) = context.cluster.record_event(&self.owner, &self.declared, event).await {
                tracing::debug!("cannot record an event: {failure}");
            }
        }
    }
}

/// Templates are a tenant's programs. Each is bounded, but many can take a while, so they do not run on a
/// thread that other tasks wait for.
fn aside<T>(spec: &SecretSourceSpec, work: impl FnOnce() -> T) -> T {
    let mut keys = spec.secrets.iter().flatten().flat_map(|secret| secret.data.values());
    if keys.any(|key| key.template.is_some()) { tokio::task::block_in_place(work) } else { work() }
}

fn plan_now(seen: &Observed) -> Plan {
    aside(&seen.spec, || plan::plan(seen, Timestamp::now()))
}
