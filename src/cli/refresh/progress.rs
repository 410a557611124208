//! Reads from a SecretSource's status how far a refresh has come.
//!
//! The controller writes no status while it waits for a provider. So one that names the request has every answer.

use super::annotation_key;
use crate::{
    api::{
        Condition, DEGRADED, READY,
        annotations::{REFRESH, shown_value},
    },
    cli::live::LiveSecretSource,
    model::Reason,
};

/// With these the controller reads nothing, and so answers no request.
const HALTED: [Reason; 5] =
    [Reason::InvalidSpec, Reason::StateDamaged, Reason::StateTooNew, Reason::HomeMissing, Reason::Suspended];

#[derive(Debug, PartialEq)]
pub enum Progress {
    /// For what.
    Waiting(String),
    Failed(String),
    Done,
}

/// `before` is the object as it was before the request. A later request by somebody else serves as well as ours.
pub fn assess(before: &LiveSecretSource, now: &LiveSecretSource) -> Progress {
    let key = annotation_key();
    let Some(value) = now.annotation(&key).filter(|value| Some(*value) != before.annotation(&key)) else {
        return Progress::Failed(
            "something else removed or reverted the refresh annotation, so this command cannot follow the request"
                .into(),
        );
    };
    let status = &now.status;
    let Some(ready) = status.condition(READY).filter(|_| now.has_current_status()) else {
        return Progress::Waiting("the controller".into());
    };
    if HALTED.iter().any(|reason| reason.name() == ready.reason) {
        return Progress::Failed(ready.message.clone());
    }
    if !status.requests.iter().any(|answer| answer.name == REFRESH && answer.value == shown_value(value)) {
        return Progress::Waiting("the controller".into());
    }

    let degraded = status.condition(DEGRADED).filter(|_| status.is(DEGRADED));
    let unready = Some(ready).filter(|_| !status.is(READY));
    let is_fault = |condition: &&Condition| condition.reason != Reason::Progressing.name();
    let is_complete = now.is_published_everywhere();
    // A fault of a target or a workload does not keep the values from being published.
    let blocking = degraded.filter(|degraded| !is_complete || names_a_source(now, degraded));
    match unready.filter(is_fault).or(blocking.filter(is_fault)) {
        Some(fault) => Progress::Failed(fault.message.clone()),
        None if is_complete => Progress::Done,
        None => Progress::Waiting("its Secrets to be published".into()),
    }
}

/// The reason is that of the gravest fault alone, so the message counts too.
fn names_a_source(live: &LiveSecretSource, condition: &Condition) -> bool {
    let mut names = live.spec.iter().flat_map(|spec| spec.sources.keys());
    condition.reason == Reason::RefreshFailed.name()
        || names.any(|name| condition.message.contains(&format!("source {name}:")))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Our request is `new`, and the one before it was `old`.
    fn live(change: &Value) -> LiveSecretSource {
        let or = |field: &str, default: &str| change.get(field).cloned().unwrap_or(json!(default));
        let condition = |type_, status, reason| {
            json!({"type": type_, "status": status, "reason": reason, "message": or("message", "why"),
                   "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z"})
        };
        let ready = condition("Ready", change.get("unready").map_or("True", |_| "False"), or("unready", "Published"));
        let degraded = condition("Degraded", change.get("degraded").map_or("False", |_| "True"), or("degraded", ""));
        let object = json!({
            "metadata": {"generation": 1, "annotations": {"secretsource.dev/refresh": or("annotation", "new")}},
            "spec": {"sources": {"db": {"vault": {"path": "kv/db"}}}},
            "status": {
                "observedGeneration": 1,
                "conditions": [ready, degraded],
                "requests": [{"name": "refresh", "value": or("answered", "new"), "outcome": "Accepted"}],
                "secrets": [{"name": "s", "state": or("secret", "Published")}],
                "namespaces": change["namespaces"],
            },
        });
        LiveSecretSource::new(serde_json::from_value(object).unwrap())
    }

    #[test]
    fn a_refresh_is_done_once_it_is_answered_and_every_source_is_read_and_published() {
        let counts = |synced| json!({"selected": 2, "synced": synced, "failed": 0});
        let cases = [
            (json!({}), "Done"),
            (json!({"annotation": "later", "answered": "later"}), "Done"),
            (json!({"degraded": "TargetRefused"}), "Done"),
            (json!({"namespaces": counts(2)}), "Done"),
            (json!({"answered": "old"}), "Waiting"),
            (json!({"answered": "old", "degraded": "RefreshFailed"}), "Waiting"),
            (json!({"unready": "Progressing"}), "Waiting"),
            (json!({"namespaces": counts(1)}), "Waiting"),
            (json!({"annotation": "old", "answered": "old"}), "Failed"),
            (json!({"degraded": "RefreshFailed"}), "Failed"),
            (json!({"degraded": "NotAllowed", "message": "source db: no"}), "Failed"),
            (json!({"degraded": "KeyMissing", "secret": "Stale"}), "Failed"),
            (json!({"degraded": "CopyFailed", "namespaces": counts(1)}), "Failed"),
            (json!({"unready": "KeyMissing"}), "Failed"),
            (json!({"unready": "InvalidSpec", "answered": "old"}), "Failed"),
        ];
        for (change, expected) in cases {
            let progress = assess(&live(&json!({"annotation": "old"})), &live(&change));
            assert!(format!("{progress:?}").starts_with(expected), "{change}: {progress:?}");
        }
    }
}
