//! Making the writes of one plan after another.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::{REQUESTS_AT_ONCE, plan_now, snapshot::Snapshot, source::SourceHandle};
use crate::{
    cluster::{Cluster, Failure, Written},
    controller::repair_limiter::RepairLimiter,
    model::{Change, Event, ObjectRef, Stored, Write, tasks::AnyTask},
    plan::Plan,
    telemetry::metrics,
};

/// A whole rotation with no waiting takes about 20 plans.
const MOST_PLANS: usize = 40;

pub struct Applier<'a, 'r> {
    pub cluster: &'r Cluster,
    pub source: &'a mut SourceHandle<'r>,
    pub snapshot: &'a mut Snapshot,
    pub repairs: &'a mut RepairLimiter,
    /// The first write to each of these objects is a repair.
    pub changed_by_others: BTreeSet<ObjectRef>,
    /// Collects the tasks of the plans before the final one.
    pub tasks: &'a mut BTreeSet<AnyTask>,
}

impl Applier<'_, '_> {
    /// Gives the first plan that has nothing to write.
    pub async fn run(mut self) -> Result<Plan, Failure> {
        let mut intent_is_confirmed = false;
        for _ in 0..MOST_PLANS {
            let mut plan = plan_now(&self.snapshot.observed);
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

    /// Counts a write that undoes somebody's change as a repair, and holds it back if there are too many.
    fn admit(&mut self, write: &Write) -> bool {
        let object = &write.object;
        let writes_data = matches!(write.change, Change::Secret { .. } | Change::Target { .. });
        if !writes_data || !self.changed_by_others.remove(object) {
            return true;
        }
        let manager = self.snapshot.meta(object).and_then(|meta| meta.last_manager.as_deref());
        let admitted = match self.repairs.admit(object, manager, Instant::now()) {
            Ok(()) => {
                tracing::info!(%object, manager, "repairing");
                metrics::repaired(&self.source.owner.namespace, &self.source.owner.name, object.kind.name());
                true
            }
            Err(fault) => {
                self.snapshot.observed.refused.insert(object.clone(), fault);
                false
            }
        };
        self.snapshot.observed.contested = self.repairs.faults();
        admitted
    }

    /// Makes every write, even if one fails, and announces `events` once the state is written. A refusal goes into
    /// the snapshot for the planner to see. Any other failure ends the reconcile.
    async fn write_all(&mut self, writes: Vec<Write>, events: &[Event]) -> Result<(), Failure> {
        let cluster = self.cluster;
        let requests = writes.into_iter().map(async |write| {
            let result = cluster.write(&write).await;
            (write, result)
        });
        let results: Vec<_> = stream::iter(requests).buffered(REQUESTS_AT_ONCE).collect().await;

        let mut end = Ok(());
        for (write, result) in results {
            match result {
                Ok(Written { live, undone }) => {
                    tracing::debug!(object = %write.object, "written");
                    if let Some(fault) = undone {
                        self.snapshot.observed.refused.insert(write.object.clone(), fault);
                    }
                    if matches!(write.change, Change::State { .. }) {
                        self.source.announce(events).await;
                    }
                    self.snapshot.record(write.object, live, Some(write.change));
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
