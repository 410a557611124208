//! Reading what a plan is made from.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream};

use super::{
    Context,
    reconcile::{REQUESTS_AT_ONCE, Reconcile},
};
use crate::{
    api::{Adopt, STATE_TYPE},
    cluster::{Failure, Live},
    model::{
        Change, Fault, LiveSecret, ObjectRef, Observed, Reason, Stored,
        state::{STATE_KEY, State},
    },
};

impl Reconcile {
    /// Reads the objects, and the state after them.
    pub async fn observe(
        &mut self,
        context: &Context,
        seen: &mut Observed,
        only_fetches: bool,
    ) -> Result<Versions, Failure> {
        // Where nothing is generated or adopted, wrongly taking a Secret for absent costs only a failed create.
        let trusts_watch =
            only_fetches && seen.spec.restart.is_empty() && seen.spec.adopt.unwrap_or_default() == Adopt::Never;
        let absent = if trusts_watch { std::mem::take(&mut self.absent) } else { Vec::new() };
        let read = async |object: ObjectRef| {
            let live = if absent.contains(&object) { Ok(None) } else { context.cluster.read(&object).await };
            (object, live)
        };
        let state = self.owner.state_secret();
        self.objects.remove(&state);
        let mut results: Vec<_> =
            stream::iter(std::mem::take(&mut self.objects)).map(&read).buffered(REQUESTS_AT_ONCE).collect().await;
        results.push(read(state.clone()).await);

        let mut versions = Versions::new();
        for (object, result) in results {
            versions.insert(object.clone(), None);
            match result {
                Ok(Some(live)) => take_in(seen, &mut versions, object, live, None),
                Ok(None) => {}
                Err(Failure::Refused(fault)) if object == state => {
                    seen.state = Stored::Unusable(seen.unreadable.entry(object).or_insert(fault).clone())
                }
                Err(Failure::Refused(fault)) => _ = seen.unreadable.insert(object, fault),
                Err(failure) => return Err(failure),
            }
        }
        Ok(versions)
    }
}

/// Of each object that was looked for; `None` if it did not exist.
pub type Versions = BTreeMap<ObjectRef, super::index::Version>;

/// Puts an object that was read, or `written`, into the observation.
pub fn take_in(seen: &mut Observed, versions: &mut Versions, object: ObjectRef, live: Live, written: Option<Change>) {
    versions.insert(object.clone(), Some(live.version().into()));
    match live {
        Live::Secret(live) if object == seen.owner.state_secret() => {
            let state = match written {
                Some(Change::State { state, .. }) => Ok(state),
                _ => open_state(&live),
            };
            seen.state = state.map_or_else(Stored::Unusable, |state| Stored::Found { meta: live.meta, state });
        }
        Live::Secret(live) => _ = seen.secrets.insert(object, live),
        Live::Target(live) => _ = seen.targets.insert(object, live),
        Live::Workload(live) => _ = seen.workloads.insert(object, live),
    }
}

fn open_state(live: &LiveSecret) -> Result<Arc<State>, Fault> {
    if live.type_ != STATE_TYPE {
        return Err(Fault::stalled(
            Reason::StateDamaged,
            format!("it is not of type {STATE_TYPE}; delete it, or rename the SecretSource"),
        ));
    }
    State::decode(live.data.get(STATE_KEY).map_or(&[], |text| text.expose())).map(Arc::new)
}
