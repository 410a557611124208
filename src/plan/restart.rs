//! `restart`: one rollout for each change to the Secrets that a workload uses.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::{
    planner::{Planner, after},
    render::Secret,
};
use crate::model::{Change, Kind, ObjectRef, Reason, Write};

pub const RESTART_PREFIX: &str = "restart.secretsource.dev/";
/// Workloads are not watched, since a cluster has many and we wait for few.
const POLL: SignedDuration = SignedDuration::from_secs(2);

#[derive(Default)]
pub(super) struct Rollouts {
    pub writes: Vec<Write>,
    /// Workloads that do not run on the current Secrets yet, with the names of those that they use.
    unfinished: Vec<(ObjectRef, BTreeSet<String>)>,
}

impl Planner<'_> {
    pub(super) fn rollouts(&mut self, secrets: &[Secret]) -> Rollouts {
        let mut rollouts = Rollouts::default();
        let mut records = BTreeMap::new();
        // More changes are on their way, and should share the rollout.
        let busy = self.unanswered || secrets.iter().any(|secret| secret.rendered.is_ok() && !secret.is_current());
        for restart in &self.spec.restart {
            let object = self.seen.owner.object(Kind::Workload(restart.kind), &restart.name);
            let id = crate::model::digests::workload_id(restart);
            let mut record = self.state.restarts.get(&id).cloned().unwrap_or_default();
            let Some(live) = self.seen.workloads.get(&object) else {
                if let Some(fault) = self.seen.unreadable.get(&object) {
                    self.degraded.push(fault.clone().at(&object));
                    rollouts
                        .unfinished
                        .push((object, secrets.iter().map(|secret| secret.output.object.name.to_string()).collect()));
                    records.insert(id, record);
                }
                continue;
            };
            let watches = |name: &str| {
                restart.secrets.as_ref().map_or(live.secrets.contains(name), |names| names.iter().any(|n| n == name))
            };
            let watched: Vec<_> = secrets.iter().filter(|secret| watches(&secret.output.object.name)).collect();
            let names: BTreeSet<_> = watched.iter().map(|secret| secret.output.object.name.to_string()).collect();

            // A Secret is first recorded as it stands once it is ours, so publishing or adopting it rolls nothing out.
            record.retain(|name, _| names.contains(name));
            let mut current = record.clone();
            for secret in &watched {
                if let Some(digest) = self.published_digest(secret) {
                    let name = secret.output.object.name.to_string();
                    record.entry(name.clone()).or_insert_with(|| digest.clone());
                    if secret.is_current() || !current.contains_key(&name) {
                        current.insert(name, digest);
                    }
                }
            }
            if current != record && !busy && !self.frozen {
                // Made from both sides, so that going back to earlier data is a change too.
                let token = crate::model::digests::restart_token(&self.state.key, &record, &current);
                let annotation = format!("{RESTART_PREFIX}{}", crate::model::digests::owner_id(&self.seen.owner));
                if live.annotations.get(&annotation) == Some(&token) {
                    self.announce(Reason::Restarted, format!("{object} is being rolled out for its changed Secrets"));
                    record = current.clone();
                } else {
                    self.degraded.extend(self.seen.refused.get(&object).map(|fault| fault.clone().at(&object)));
                    let version = Some(live.version.clone());
                    rollouts.writes.push(Write {
                        object: object.clone(),
                        version,
                        change: Change::Restart { annotation, token },
                    });
                }
            }
            if current != record || !live.rolled_out {
                rollouts.unfinished.push((object, names));
            }
            records.insert(id, record);
        }
        if !self.frozen {
            records.retain(|_, record| !record.is_empty());
            self.state.restarts = records;
        }
        rollouts
    }

    fn published_digest(&self, secret: &Secret) -> Option<String> {
        let (mark, live) = (secret.output.mark.as_ref()?, secret.output.live?);
        let values = live.data.iter().filter(|(key, _)| mark.names(key));
        Some(crate::model::digests::secret_data(&self.state.key, values))
    }

    /// The first workload that uses one of `secrets` and has not been rolled out.
    pub(super) fn await_rollouts(&mut self, rollouts: &Rollouts, secrets: &[&Secret]) -> Option<String> {
        let uses_one =
            |names: &BTreeSet<String>| secrets.iter().any(|secret| names.contains(&*secret.output.object.name));
        let (workload, _) = rollouts.unfinished.iter().find(|(_, names)| uses_one(names))?;
        self.reached(after(self.now, POLL));
        Some(format!("the rollout of {workload}"))
    }
}
