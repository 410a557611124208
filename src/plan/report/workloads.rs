//! `status.workloads`

use jiff::SignedDuration;

use crate::{
    api::{WorkloadState, WorkloadStatus},
    model::Kind,
    plan::{
        effects::Effects,
        input::{Input, workloads},
        time::after,
    },
};

/// Workloads are not watched, so only another look can clear an entry.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(60);

/// None of these is a fault. A workload is often deployed only once its SecretSource is healthy.
pub fn statuses(input: &Input, effects: &mut Effects) -> Vec<WorkloadStatus> {
    let observed = input.observed;
    let mut statuses = Vec::new();
    for workload in workloads(observed).iter().filter(|workload| workload.is_named()) {
        let Kind::Workload(kind) = workload.object.kind else { continue };
        let (state, message) = match workload.live {
            Some(_) if input.outputs.iter().any(|output| workload.uses(&output.object.name)) => continue,
            Some(_) => (
                WorkloadState::Unrelated,
                "its pod template refers to none of the Secrets; name them in restart[].secrets",
            ),
            None if observed.unreadable.contains_key(&workload.object) => continue,
            None => {
                (WorkloadState::Missing, "it does not exist; create it, or correct its kind and name under restart")
            }
        };
        statuses.push(WorkloadStatus { kind, name: workload.object.name.to_string(), state, message: message.into() });
        effects.wake_at(after(input.now, LOOK_AGAIN.min(input.spec.refresh_interval().get())), input.now);
    }
    statuses
}
