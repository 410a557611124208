//! What a reconcile has read and written, which is what each plan is made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    slice,
    sync::Arc,
};

use futures::future::join_all;

use crate::{
    api::WorkloadKind,
    cluster::{Cluster, Failure, Live},
    controller::{
        dependency::{self, Dependency},
        limiter::WriteLimiter,
    },
    model::{
        Allowance, Change, Footprint, Kind, LiveSecret, Mark, Meta, ObjectRef, Observed, OverBudget, OwnerKind, Reason,
        Stored,
        footprint::parsed_json,
        state::{STATE_KEY, State},
    },
    plan::Plan,
};

/// A state is held as it was stored, as a draft and as it is written.
const STATE_COPIES: usize = 3;
const LARGEST_STRAY: usize = 64 * 1024;

/// What a reconcile looks at, apart from the state.
pub struct Reads {
    pub objects: BTreeSet<ObjectRef>,
    /// Objects of other namespaces that carry our mark, and that we know nothing else of. Another tenant can have
    /// made them, so one that is large is left alone, and the others count against no allowance.
    pub strays: Vec<ObjectRef>,
    /// Secrets, perhaps the state among them, that the watch has not seen. They are taken for absent without a request.
    pub absent: Vec<ObjectRef>,
    /// See [`Observed::state_was_deleted`].
    pub state_was_deleted: bool,
}

pub struct Snapshot {
    pub observed: Observed,
    /// Of each object that was looked for. `None` if it did not exist, or could not be read.
    versions: BTreeMap<ObjectRef, Option<Arc<str>>>,
    /// What each object takes of the allowance.
    footprints: BTreeMap<ObjectRef, usize>,
    /// The Secrets and ConfigMaps that the spec has as sources.
    source_objects: BTreeSet<ObjectRef>,
}

impl Snapshot {
    /// Reads the objects, and the state after them, as [`Observed::state`] requires. A Secret that `observed` has
    /// already is not read again.
    pub async fn read(cluster: &Cluster, observed: Observed, reads: Reads) -> Result<Self, Failure> {
        let Reads { mut objects, strays, absent, state_was_deleted } = reads;
        let observed = Observed { state_was_deleted, ..observed };
        let (state, at_once) = (observed.owner.state_secret(), observed.allowance.requests_at_once());
        let source_objects = observed.owner.source_objects(&observed.spec).collect();
        let mut snapshot = Self { observed, versions: BTreeMap::new(), footprints: BTreeMap::new(), source_objects };
        for (object, secret) in std::mem::take(&mut snapshot.observed.secrets) {
            objects.remove(&object);
            snapshot.record(object, Live::Secret(secret), None)?;
        }
        for stray in strays {
            snapshot.read_stray(cluster, stray).await?;
        }

        let has_selector = snapshot.observed.spec.restart.iter().any(|entry| entry.selector.is_some());
        if has_selector && snapshot.observed.owner.kind != OwnerKind::Home {
            for &kind in WorkloadKind::ALL {
                Box::pin(snapshot.read_selected(cluster, kind)).await?;
            }
        }

        // A copy has its home's state already. A Secret that only has such a name is left alone.
        let has_own_state = snapshot.observed.owner.kind != OwnerKind::Copy;
        if objects.remove(&state) {
            snapshot.versions.insert(state.clone(), None);
        }
        let objects = Vec::from_iter(objects);
        for batch in objects.chunks(at_once).chain(has_own_state.then_some(slice::from_ref(&state))) {
            let allowance = snapshot.observed.allowance;
            let read =
                async |object| if absent.contains(object) { Ok(None) } else { cluster.read(object, allowance).await };
            for (object, result) in batch.iter().zip(join_all(batch.iter().map(read)).await) {
                snapshot.record_read(object.clone(), result)?;
            }
        }
        Ok(snapshot)
    }

    async fn read_selected(&mut self, cluster: &Cluster, kind: WorkloadKind) -> Result<(), Failure> {
        let Observed { owner, spec, allowance, .. } = &self.observed;
        match cluster.select_workloads(owner, spec, kind, *allowance).await {
            Ok(selected) => {
                for (object, live) in selected {
                    self.record(object, Live::Workload(live), None)?;
                }
                Ok(())
            }
            Err(failure) => self.record_read(owner.selected_workloads(kind), Err(failure)),
        }
    }

    /// Its metadata would be enough to plan its release. But the reply to that write is the whole object, and counts
    /// against the allowance, so its whole size must be known first.
    async fn read_stray(&mut self, cluster: &Cluster, object: ObjectRef) -> Result<(), Failure> {
        self.versions.insert(object.clone(), None);
        match cluster.read(&object, Allowance::SMALL).await {
            Ok(Some(live)) if live.footprint() <= LARGEST_STRAY => self.keep(object, live, None),
            Ok(_) | Err(Failure::Refused(_)) => {}
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    fn record_read(&mut self, object: ObjectRef, result: Result<Option<Live>, Failure>) -> Result<(), Failure> {
        self.versions.insert(object.clone(), None);
        match result {
            Ok(Some(live)) => self.record(object, live, None)?,
            Ok(None) => {}
            Err(Failure::Refused(fault)) if fault.reason != Reason::OverBudget => {
                if object == self.observed.owner.state_secret() {
                    self.observed.state = Stored::Unusable(fault.clone());
                }
                self.observed.unreadable.insert(object, fault);
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Takes in an object that was read, or that the change `written` has left, if there is room for it.
    pub fn record(&mut self, object: ObjectRef, live: Live, written: Option<Change>) -> Result<(), OverBudget> {
        let footprint = match &live {
            Live::Secret(live) if object == self.observed.owner.state_secret() => {
                live.footprint() + STATE_COPIES * parsed_json(state_text(live))
            }
            _ => live.footprint(),
        };
        let before = self.footprints.insert(object.clone(), footprint).unwrap_or(0);
        self.observed.allowance = self.observed.allowance.with(before).without(footprint)?;
        self.keep(object, live, written);
        Ok(())
    }

    fn keep(&mut self, object: ObjectRef, live: Live, written: Option<Change>) {
        self.versions.insert(object.clone(), Some(live.version().into()));
        let observed = &mut self.observed;
        match live {
            Live::Secret(live) if object == observed.owner.state_secret() => {
                let state = match written {
                    Some(Change::State { state, .. }) => Ok(state),
                    _ => State::of(&live).map(Arc::new),
                };
                observed.state = state.map_or_else(Stored::Unusable, |state| Stored::Found { meta: live.meta, state });
            }
            Live::Secret(live) => {
                observed.secrets.insert(object, live);
            }
            Live::Target(live) => {
                observed.targets.insert(object, live);
            }
            Live::Workload(live) => {
                observed.workloads.insert(object, live);
            }
        }
    }

    /// Takes note of an object that we have deleted.
    pub fn forget(&mut self, object: &ObjectRef) {
        self.versions.insert(object.clone(), None);
        self.observed.secrets.remove(object);
        self.observed.targets.remove(object);
    }

    /// Whether a read or a write was refused, and must be tried again. One that is slowed down has a timer of its own.
    pub fn was_refused(&self) -> bool {
        let mut faults = self.observed.refused.values().chain(self.observed.unreadable.values());
        faults.any(|fault| !matches!(fault.reason, Reason::Contested | Reason::TooManyWrites))
            || !self.observed.disowned.is_empty()
    }

    pub fn meta(&self, object: &ObjectRef) -> Option<&Meta> {
        let secret = self.observed.secrets.get(object).map(|live| &live.meta);
        secret.or(self.observed.targets.get(object).map(|live| &live.meta))
    }

    /// Whether the last reconcile saw a state that is not there any more.
    pub fn state_has_vanished(&self, previous: &[Dependency]) -> bool {
        matches!(self.observed.state, Stored::Missing)
            && dependency::find(previous, &self.observed.owner.state_secret())
                .is_some_and(|known| known.version.is_some())
    }

    /// Finds the objects on which we own something, and which somebody has changed since we last saw or repaired them.
    pub fn note_changes_by_others(&mut self, previous: &[Dependency], writes: &WriteLimiter) {
        for (object, version) in &self.versions {
            let known = dependency::find(previous, object);
            if known.is_some_and(|known| known.owned.is_some() && known.version != *version)
                || writes.is_repair_waiting(object)
            {
                self.observed.changed_by_others.insert(object.clone());
            }
        }
    }

    /// Whether an object that is a source has changed since the last reconcile.
    pub fn source_has_changed(&self, previous: &[Dependency]) -> bool {
        self.source_objects.iter().any(|object| {
            dependency::find(previous, object).is_some_and(|known| self.versions.get(object) != Some(&known.version))
        })
    }

    /// The objects whose changes must wake the SecretSource. `plan` is the final plan, if there was one.
    pub fn dependencies(&self, plan: Option<&Plan>, previous: &[Dependency], writes: &WriteLimiter) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        // Workloads are not watched.
        for (object, version) in self.versions.iter().filter(|(object, _)| !matches!(object.kind, Kind::Workload(_))) {
            let ownership = plan.and_then(|plan| plan.owned.iter().find(|owned| owned.object == *object));
            let owned = if let Some(ownership) = ownership {
                let Mark { ref keys, whole, adopted, .. } = ownership.mark;
                Some(Mark { keys: keys.clone(), whole, adopted, ..Mark::new(&self.observed.owner) }.to_string().into())
            } else if plan.is_none() || version.is_none() || writes.is_repair_waiting(object) {
                // What is gone for now, or waits for its repair, is still ours.
                dependency::find(previous, object).and_then(|known| known.owned.clone())
            } else {
                None
            };
            let is_source = self.source_objects.contains(object);
            dependencies.push(Dependency { object: object.clone(), version: version.clone(), owned, is_source });
        }
        dependencies.shrink_to_fit();
        dependencies
    }
}

fn state_text(live: &LiveSecret) -> &[u8] {
    live.data.get(STATE_KEY).map_or(&[], |text| text.expose())
}
