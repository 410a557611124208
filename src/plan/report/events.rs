//! The events that a change of status calls for. A status that stays the same calls for none.

use super::clip;
use crate::{
    api::{
        Condition, DEGRADED, Outcome, READY, SecretSourceStatus, TargetState, WorkloadState,
        annotations::REQUEST_PREFIX,
    },
    model::{Event, LastChange, Reason},
};

pub fn events(previous: &SecretSourceStatus, status: &SecretSourceStatus) -> Vec<Event> {
    let mut events = warnings(previous, status);
    // A SecretSource tells of each change when it writes the Secret, but copies are too many for that.
    if status.namespaces.is_some() {
        for secret in &status.secrets {
            let earlier = previous.secrets.iter().find(|earlier| earlier.name == secret.name);
            if let Some(change) = LastChange::reported(secret)
                && earlier.and_then(LastChange::reported).as_ref() != Some(&change)
            {
                events.push(change.event(&secret.name));
            }
        }
    }
    events
}

fn warnings(previous: &SecretSourceStatus, status: &SecretSourceStatus) -> Vec<Event> {
    let mut events: Vec<Event> = Vec::new();
    let mut warn = |reason: Reason, message: String| {
        if events.iter().all(|event| !event.message.contains(&message)) {
            events.push(Event::warning(reason, clip(message)));
        }
    };

    for (type_, bad) in [(READY, "False"), (DEGRADED, "True")] {
        let Some(condition) = status.condition(type_).filter(|condition| condition.status == bad) else { continue };
        let is_same =
            |old: &Condition| old.status == bad && old.reason == condition.reason && old.message == condition.message;
        if let Ok(reason) = condition.reason.parse()
            && !matches!(reason, Reason::Progressing | Reason::Suspended)
            && !previous.condition(type_).is_some_and(is_same)
        {
            warn(reason, condition.message.clone());
        }
    }
    for target in &status.targets {
        if target.state == TargetState::Missing && !previous.targets.contains(target) {
            let why = target.message.as_deref().unwrap_or_default();
            warn(Reason::TargetMissing, format!("{} {}: {why}", target.kind, target.name));
        }
    }
    for workload in status.workloads.iter().filter(|workload| !previous.workloads.contains(workload)) {
        let reason = match workload.state {
            WorkloadState::Missing => Reason::WorkloadMissing,
            WorkloadState::Unrelated => Reason::WorkloadUnrelated,
        };
        warn(reason, format!("{} {}: {}", workload.kind.name(), workload.name, workload.message));
    }
    for request in status.requests.iter().filter(|request| !previous.requests.contains(request)) {
        if let Some(message) = &request.message {
            let reason =
                if request.outcome == Outcome::Ignored { Reason::RequestIgnored } else { Reason::RequestRefused };
            warn(reason, format!("{REQUEST_PREFIX}{}: {message}", request.name));
        }
    }
    events
}
