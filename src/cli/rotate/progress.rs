//! Reads from a SecretSource's status how far a request has come.

use super::{Request, Until};
use crate::{
    api::{
        DEGRADED, Outcome, Phase, RotationStatus, STALLED, SecretSourceStatus, SecretState,
        annotations::{CANCEL, UNDO_SOURCE},
    },
    cli::{
        live::LiveSecretSource,
        output::sanitise,
        status::{describe_counts, describe_failures, describe_rotation},
    },
};

pub struct Progress {
    /// What to show the user.
    pub lines: Vec<String>,
    /// It is `None` while there is more to wait for.
    pub completion: Option<Completion>,
}

#[derive(Clone, Copy)]
pub enum Completion {
    Rotated,
    /// The new material is published, and the user did not ask to wait for the old root's retirement.
    Switched,
    Cancelled,
    Undone,
}

impl Completion {
    pub fn message(self) -> &'static str {
        match self {
            Self::Rotated => "Rotated.",
            Self::Cancelled => "Cancelled. The root stays as it was.",
            Self::Undone => "Undone. The earlier value is published.",
            Self::Switched => {
                "Switched. The old root stays trusted until it is retired; `secretsource status` shows when."
            }
        }
    }
}

/// An error says why the request will not complete.
pub fn assess(live: &LiveSecretSource, request: &Request) -> Result<Progress, String> {
    let all_rotations = live.status.rotations.iter();
    let rotations: Vec<_> =
        all_rotations.filter(|rotation| rotation.last_handled.as_ref() == Some(&request.value)).collect();
    check_can_complete(live, request, &rotations)?;
    let completion = match completion(live, request.until, &rotations) {
        Some(_) if request.name == CANCEL => Some(Completion::Cancelled),
        Some(_) if request.name.starts_with(UNDO_SOURCE) => Some(Completion::Undone),
        other => other,
    };
    Ok(Progress { lines: describe(&live.status, &rotations), completion })
}

/// Here and below, `rotations` are those that have taken up the request.
fn check_can_complete(live: &LiveSecretSource, request: &Request, rotations: &[&RotationStatus]) -> Result<(), String> {
    if live.is_suspended() {
        return Err(
            "the object has been suspended; the controller goes on with the request when you remove spec.suspend"
                .into(),
        );
    }
    let answer =
        live.status.requests.iter().find(|answer| answer.name == request.name && answer.value == request.value);
    if let Some(answer) = answer
        && matches!(answer.outcome, Outcome::Ignored | Outcome::Refused)
    {
        let outcome = format!("{:?}", answer.outcome).to_lowercase();
        let why = sanitise(answer.message.as_deref().unwrap_or("nothing was rotated"));
        return Err(format!("the request was {outcome}: {why}"));
    }
    if rotations.is_empty() && live.annotation(&request.annotation_key()) != Some(&request.value) {
        return Err("something else changed the annotation, so this request can no longer be followed".into());
    }
    // A stall counts only once the controller has answered. Before that, it may be what the request is meant to clear.
    if answer.is_some()
        && live.has_current_status()
        && let Some(why) = message_if_true(&live.status, STALLED)
    {
        return Err(format!("the object is stalled: {why}"));
    }
    Ok(())
}

fn describe(status: &SecretSourceStatus, rotations: &[&RotationStatus]) -> Vec<String> {
    let mut lines = Vec::new();
    if rotations.is_empty() {
        lines.push("waiting for the controller to take up the request".into());
    }
    for rotation in rotations {
        lines.push(format!("{}: {}", sanitise(&rotation.source), describe_rotation(rotation)));
    }
    for condition in [DEGRADED, STALLED] {
        if let Some(message) = message_if_true(status, condition) {
            lines.push(format!("{condition}: {message}"));
        }
    }
    for secret in &status.secrets {
        if secret.state != SecretState::Published {
            lines.push(format!("Secret {}: {:?}", sanitise(&secret.name), secret.state));
        }
    }
    // Until the request is taken up, the counts are about the old material.
    if let Some(namespaces) = &status.namespaces
        && !rotations.is_empty()
    {
        lines.push(describe_counts(namespaces));
        lines.append(&mut describe_failures(namespaces));
    }
    lines
}

fn completion(live: &LiveSecretSource, until: Until, rotations: &[&RotationStatus]) -> Option<Completion> {
    if rotations.is_empty() || !live.has_current_status() || !live.is_published_everywhere() {
        return None;
    }
    if rotations.iter().all(|rotation| is_finished(rotation)) {
        return Some(Completion::Rotated);
    }
    if until == Until::Switched && rotations.iter().all(|rotation| has_switched(rotation)) {
        return Some(Completion::Switched);
    }
    None
}

fn is_finished(rotation: &RotationStatus) -> bool {
    rotation.phase == Phase::Idle && rotation.waiting_for.is_none()
}

fn has_switched(rotation: &RotationStatus) -> bool {
    is_finished(rotation) || rotation.phase == Phase::Overlapping
}

/// Returns the message of the condition of this type, if that condition is true.
fn message_if_true(status: &SecretSourceStatus, type_: &str) -> Option<String> {
    let condition = status.condition(type_)?;
    status.is(type_).then(|| sanitise(&condition.message))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn outcome(until: Until, change: Value) -> Result<Option<&'static str>, String> {
        let condition = |type_| json!({"type": type_, "status": "True", "reason": "R", "message": "why", "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z"});
        let mut object = json!({
            "metadata": {"generation": 1, "annotations": {"secretsource.dev/rotate": change.get("annotation").unwrap_or(&json!("v"))}},
            "spec": {"suspend": change["suspend"], "sources": {}},
            "status": {
                "observedGeneration": 1,
                "conditions": [condition(change["condition"].as_str().unwrap_or("Ready"))],
                "requests": [{"name": "rotate", "value": "v", "outcome": change.get("outcome").unwrap_or(&json!("Accepted"))}],
                "secrets": [{"name": "s", "state": change.get("secret").unwrap_or(&json!("Published"))}],
                "namespaces": change["namespaces"],
                "rotations": [{"source": "tls", "phase": "Idle", "lastHandled": "v"}],
            },
        });
        for field in ["phase", "lastHandled", "waitingFor"].into_iter().filter(|field| change.get(field).is_some()) {
            object["status"]["rotations"][0][field] = change[field].clone();
        }
        let request = Request { name: "rotate".into(), value: "v".into(), until, uid: None };
        let progress = assess(&LiveSecretSource::new(serde_json::from_value(object).unwrap()), &request)?;
        Ok(progress.completion.map(Completion::message))
    }

    #[test]
    fn success_needs_this_request_handled_and_every_secret_published() {
        assert_eq!(outcome(Until::Retired, json!({})), Ok(Some("Rotated.")));
        assert!(outcome(Until::Switched, json!({"phase": "Overlapping"})).unwrap().unwrap().starts_with("Switched"));
        assert_eq!(outcome(Until::Retired, json!({"phase": "Overlapping"})), Ok(None));
        for change in [
            json!({"phase": "Trusting"}),
            json!({"lastHandled": "older"}),
            json!({"waitingFor": "a rollout"}),
            json!({"secret": "Stale"}),
            json!({"condition": "Degraded"}),
        ] {
            assert_eq!(outcome(Until::Switched, change.clone()), Ok(None), "{change}");
        }
    }

    #[test]
    fn success_needs_the_copies_of_every_namespace_that_is_not_skipped() {
        for (synced, skipped, is_done) in [(3, 0, true), (2, 0, false), (2, 1, true), (1, 1, false)] {
            let namespaces = json!({"selected": 3, "synced": synced, "failed": 3 - synced, "skipped": skipped});
            let completion = outcome(Until::Switched, json!({"namespaces": namespaces})).unwrap();
            assert_eq!(completion.is_some(), is_done, "{synced} synced, {skipped} skipped");
        }
    }

    #[test]
    fn a_request_that_will_not_finish_fails_at_once() {
        for (change, word) in [
            (json!({"outcome": "Ignored"}), "ignored"),
            (json!({"outcome": "Refused"}), "refused"),
            (json!({"suspend": true}), "suspended"),
            (json!({"condition": "Stalled"}), "stalled: why"),
            (json!({"annotation": "other", "lastHandled": "other"}), "changed the annotation"),
        ] {
            assert!(outcome(Until::Switched, change).unwrap_err().contains(word), "{word}");
        }
    }
}
