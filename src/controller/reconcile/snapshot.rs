//! What a reconcile has read and written, which is what each plan is made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use futures::{StreamExt, stream};

use super::REQUESTS_AT_ONCE;
use crate::{
    api::STATE_TYPE,
    cluster::{Cluster, Failure, Live},
    controller::{
        dependency::{self, Dependency},
        limiter::WriteLimiter,
    },
    model::{
        Change, Fault, Kind, LiveSecret, Mark, Meta, ObjectRef, Observed, Reason, Stored,
        state::{STATE_KEY, State},
    },
    plan::Plan,
};

/// What a reconcile looks at, apart from the state.
pub struct Reads {
    pub objects: BTreeSet<ObjectRef>,
    /// Secrets, perhaps the state among them, that the watch has not seen. They are taken for absent without a request.
    pub absent: Vec<ObjectRef>,
    /// See [`Observed::state_was_deleted`].
    pub state_was_deleted: bool,
}

pub struct Snapshot {
    pub observed: Observed,
    /// Of each object that was looked for. `None` if it did not exist, or could not be read.
    versions: BTreeMap<ObjectRef, Option<Arc<str>>>,
}

impl Snapshot {
    /// Reads the objects, and the state after them, as [`Observed::state`] requires.
    pub async fn read(cluster: &Cluster, observed: Observed, reads: Reads) -> Result<Self, Failure> {
        let Reads { mut objects, absent, state_was_deleted } = reads;
        let observed = Observed { state_was_deleted, ..observed };
        let read = async |object: ObjectRef| {
            let live = if absent.contains(&object) { Ok(None) } else { cluster.read(&object).await };
            (object, live)
        };
        let state = observed.owner.state_secret();
        objects.remove(&state);
        let mut results: Vec<_> = stream::iter(objects).map(&read).buffered(REQUESTS_AT_ONCE).collect().await;
        results.push(read(state.clone()).await);

        let mut snapshot = Self { observed, versions: BTreeMap::new() };
        for (object, result) in results {
            snapshot.versions.insert(object.clone(), None);
            match result {
                Ok(Some(live)) => snapshot.record(object, live, None),
                Ok(None) => {}
                Err(Failure::Refused(fault)) => {
                    if object == state {
                        snapshot.observed.state = Stored::Unusable(fault.clone());
                    }
                    snapshot.observed.unreadable.insert(object, fault);
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(snapshot)
    }

    /// Takes in an object that was read, or that the change `written` has left.
    pub fn record(&mut self, object: ObjectRef, live: Live, written: Option<Change>) {
        self.versions.insert(object.clone(), Some(live.version().into()));
        let observed = &mut self.observed;
        match live {
            Live::Secret(live) if object == observed.owner.state_secret() => {
                let state = match written {
                    Some(Change::State { state, .. }) => Ok(state),
                    _ => decode_state(&live),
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

    /// The objects on which we own something, and which somebody has changed since we last saw or repaired them.
    pub fn changed_by_others(&self, previous: &[Dependency], writes: &WriteLimiter) -> BTreeSet<ObjectRef> {
        let mut changed = BTreeSet::new();
        for (object, version) in &self.versions {
            let known = dependency::find(previous, object);
            if known.is_some_and(|known| known.owned.is_some() && known.version != *version)
                || writes.is_repair_waiting(object)
            {
                changed.insert(object.clone());
            }
        }
        changed
    }

    /// Whether a Secret that is a source has changed since the last reconcile.
    pub fn source_secret_has_changed(&self, previous: &[Dependency]) -> bool {
        self.observed.owner.source_secrets(&self.observed.spec).any(|object| {
            dependency::find(previous, &object).is_some_and(|known| self.versions.get(&object) != Some(&known.version))
        })
    }

    /// The objects whose changes must wake the SecretSource. `plan` is the final plan, if there was one.
    pub fn dependencies(&self, plan: Option<&Plan>, previous: &[Dependency], writes: &WriteLimiter) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        // Workloads are not watched.
        for (object, version) in self.versions.iter().filter(|(object, _)| !matches!(object.kind, Kind::Workload(_))) {
            let ownership = plan.and_then(|plan| plan.owned.iter().find(|owned| owned.object == *object));
            let owned = if let Some(ownership) = ownership {
                let Mark { keys, whole, .. } = &ownership.mark;
                Some(Mark { keys: keys.clone(), whole: *whole, ..Mark::new(&self.observed.owner) }.to_string().into())
            } else if plan.is_none() || version.is_none() || writes.is_repair_waiting(object) {
                // What is gone for now, or waits for its repair, is still ours.
                dependency::find(previous, object).and_then(|known| known.owned.clone())
            } else {
                None
            };
            dependencies.push(Dependency { object: object.clone(), version: version.clone(), owned });
        }
        dependencies.shrink_to_fit();
        dependencies
    }
}

fn decode_state(live: &LiveSecret) -> Result<Arc<State>, Fault> {
    if live.type_ != STATE_TYPE {
        return Err(Fault::stalled(
            Reason::StateDamaged,
            format!("it is not of type {STATE_TYPE}; delete it, or rename the SecretSource"),
        ));
    }
    State::decode(live.data.get(STATE_KEY).map_or(&[], |text| text.expose())).map(Arc::new)
}
