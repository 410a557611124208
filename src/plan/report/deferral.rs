//! Which statuses may wait behind a backlog of Secrets.

use super::events;
use crate::api::{DEGRADED, Phase, READY, SecretSourceStatus};

/// Whether `stored` may stand for a while in place of `status`. That is so if `status` brings only good news, and
/// `stored` says no more than is true.
pub fn can_wait(stored: &SecretSourceStatus, status: &SecretSourceStatus) -> bool {
    let is_good_news = status.is(READY) && !status.is(DEGRADED) && events(stored, status).is_empty();
    let promises_the_same =
        stored.observed_generation == status.observed_generation && stored.first_end() == status.first_end();
    is_good_news && is_at_rest(stored) && is_at_rest(status) && (!stored.is(READY) || promises_the_same)
}

/// Whether no person and no other object waits to read it.
fn is_at_rest(status: &SecretSourceStatus) -> bool {
    status.phase.is_none_or(|phase| phase == Phase::Idle)
        && status.requests.is_empty()
        && status.votes.is_empty()
        && status.namespaces.is_none()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn status(ready: &str, degraded: &str, more: Value) -> SecretSourceStatus {
        let condition = |type_, status| {
            json!({"type": type_, "status": status, "reason": "Progressing", "message": "", "observedGeneration": 1,
                   "lastTransitionTime": "2030-01-01T00:00:00Z"})
        };
        let mut status =
            json!({"observedGeneration": 1, "conditions": [condition(READY, ready), condition(DEGRADED, degraded)]});
        status.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        serde_json::from_value(status).unwrap()
    }

    #[test]
    fn only_good_news_can_wait_and_only_if_the_stored_status_stays_true() {
        let ready = |more| status("True", "False", more);
        let (none, good, unready) =
            (SecretSourceStatus::default(), ready(json!({})), status("False", "False", json!({})));
        let missing = json!({"kind": "APIService", "name": "a", "source": "tls", "state": "Missing"});
        let cases = [
            ("the first publication", &none, good.clone(), true),
            ("a recovery", &unready, good.clone(), true),
            (
                "a new version",
                &good,
                ready(json!({"sources": [{"name": "db", "kind": "vault", "version": "2"}]})),
                true,
            ),
            ("a failure", &none, unready.clone(), false),
            ("a failed refresh", &good, status("True", "True", json!({})), false),
            ("a missing target", &none, ready(json!({"targets": [missing]})), false),
            ("an edit", &good, ready(json!({"observedGeneration": 2})), false),
            ("another expiry", &good, ready(json!({"notAfter": "2030-01-01T00:00:00Z"})), false),
            ("a rotation", &none, ready(json!({"phase": "Trusting"})), false),
            ("the end of a rotation", &ready(json!({"phase": "Overlapping"})), good.clone(), false),
            ("a vote", &none, ready(json!({"votes": ["a"]})), false),
            ("a vote that is taken back", &ready(json!({"votes": ["a"]})), good.clone(), false),
            (
                "a request",
                &none,
                ready(json!({"requests": [{"name": "a", "value": "1", "outcome": "Accepted"}]})),
                false,
            ),
        ];
        for (case, stored, status, expected) in cases {
            assert_eq!(can_wait(stored, &status), expected, "{case}");
        }
    }
}
