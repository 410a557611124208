//! Making the writes of one plan after another.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{plan_now, snapshot::Snapshot, source::SourceHandle};
use crate::{
    cluster::{Cluster, Failure, Written},
    controller::limiter::{Attempt, WriteLimiter},
    model::{Change, Event, OverBudget, Stored, Write, tasks::AnyTask},
    plan::Plan,
    telemetry::metrics,
};

/// A whole rotation with no waiting takes about 20 plans.
const MOST_PLANS: usize = 40;

pub struct Applier<'a, 'r> {
    pub cluster: &'r Cluster,
    pub source: &'a mut SourceHandle<'r>,
    pub snapshot: &'a mut Snapshot,
    pub limiter: &'a mut WriteLimiter,
    /// A Secret that is a source has changed since the last reconcile.
    pub source_has_changed: bool,
    /// Collects the tasks of the plans before the final one.
    pub tasks: &'a mut BTreeSet<AnyTask>,
}

impl Applier<'_, '_> {
    /// Gives the first plan that has nothing to write.
    pub async fn run(mut self) -> Result<Plan, Failure> {
        let mut intent_is_confirmed = false;
        for _ in 0..MOST_PLANS {
            let mut plan = plan_now(&self.snapshot.observed);
            if plan.is_over_budget {
                return Err(OverBudget.into());
            }
            if plan.writes.is_empty() {
                return Ok(plan);
            }
            self.tasks.append(&mut plan.tasks);
            let writes_state = plan.writes.iter().any(|write| matches!(write.change, Change::State { .. }));
            // A replica whose watch lags would otherwise undo, with an old spec, what another did for a new one.
            if writes_state && matches!(self.snapshot.observed.state, Stored::Found { .. }) && !intent_is_confirmed {
                self.source.confirm_intent().await?;
                intent_is_confirmed = true;
            }
            plan.writes.retain(|write| self.admit(write));
            self.write_all(plan.writes, &plan.events).await?;
        }
        Err(Failure::Unavailable("its plans do not come to an end".into()))
    }

    /// Counts a write, or holds it back if there are too many.
    fn admit(&mut self, write: &Write) -> bool {
        let object = &write.object;
        let restores_ours = self.snapshot.observed.changed_by_others.remove(object);
        let attempt = Attempt {
            object,
            // Metadata alone is written only once, unless somebody puts it back as it was.
            is_repair: restores_ours || matches!(write.change, Change::Meta(_)),
            is_echo: self.source_has_changed && matches!(write.change, Change::Secret { .. } | Change::Target { .. }),
            creates: write.version.is_none(),
            manager: self.snapshot.meta(object).and_then(|meta| meta.last_manager.as_deref()),
        };
        let verdict = self.limiter.admit(&attempt, Instant::now());
        if verdict.is_ok() && restores_ours && !matches!(write.change, Change::Meta(_)) {
            tracing::info!(%object, manager = attempt.manager, "repairing");
            metrics::repaired(self.source.owner.resource_namespace(), &self.source.owner.name, object.kind.name());
        }
        self.snapshot.observed.slowed = self.limiter.faults();
        let Err(fault) = verdict else { return true };
        self.snapshot.observed.refused.insert(object.clone(), fault);
        false
    }

    /// Makes every write, even if one fails, and announces the `events` that follow from each. A refusal goes into
    /// the snapshot for the planner to see. Any other failure ends the reconcile.
    async fn write_all(&mut self, writes: Vec<Write>, events: &[Event]) -> Result<(), Failure> {
        let cluster = self.cluster;
        let requests = writes.into_iter().map(async |write| {
            let result = cluster.write(&write).await;
            (write, result)
        });
        let mut results = stream::iter(requests).buffered(self.snapshot.observed.allowance.requests_at_once());

        let mut end = Ok(());
        while let Some((write, result)) = results.next().await {
            match result {
                Ok(Written { live, undone, lacks_owner }) => {
                    tracing::debug!(object = %write.object, "written");
                    if let Some(fault) = undone {
                        self.snapshot.observed.refused.insert(write.object.clone(), fault);
                    }
                    if lacks_owner {
                        self.snapshot.observed.disowned.insert(write.object.clone());
                    }
                    let happened: Vec<_> = events.iter().filter(|event| event.follows(&write)).cloned().collect();
                    self.source.announce(&happened).await;
                    let Some(live) = live else {
                        self.snapshot.forget(&write.object);
                        continue;
                    };
                    if let Err(over_budget) = self.snapshot.record(write.object, live, Some(write.change)) {
                        end = Err(over_budget.into());
                    }
                }
                Err(Failure::Refused(fault)) => {
                    self.snapshot.observed.refused.insert(write.object, fault);
                }
                Err(failure) => end = Err(failure),
            }
        }
        end
    }
}
