//! The one place that turns faults into conditions.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::clip;
use crate::{
    api::{Condition, DEGRADED, READY, STALLED, SecretSourceStatus},
    model::{Class, Fault, Listed, Reason},
};

#[derive(Default)]
pub struct Faults {
    /// Why something is not published for this generation, or has expired.
    pub unready: Vec<Fault>,
    /// What is wrong although the last good data is published.
    pub degraded: Vec<Fault>,
}

/// The reason of the gravest fault, and every different message.
struct Summary {
    reason: Reason,
    message: String,
}

impl Summary {
    fn of<'f>(faults: impl IntoIterator<Item = &'f Fault>) -> Option<Self> {
        let mut faults = Vec::from_iter(faults);
        faults.sort_by_key(|fault| Reverse(fault.class));
        let mut messages: Vec<&str> = Vec::new();
        for fault in &faults {
            // A source's fault comes again with the name of each Secret that it holds up.
            if messages.iter().all(|earlier| !earlier.contains(&fault.message)) {
                messages.retain(|earlier| !fault.message.contains(earlier));
                messages.push(&fault.message);
            }
        }
        Some(Self { reason: faults.first()?.reason, message: clip(Listed(&messages).to_string()) })
    }
}

impl Faults {
    /// `Ready`, `Degraded` and `Stalled`, in this order.
    pub fn conditions(&self, previous: &SecretSourceStatus, generation: i64, now: Timestamp) -> Vec<Condition> {
        let condition = |type_: &str, holds: bool, summary: Summary| {
            let status = if holds { "True" } else { "False" };
            let unchanged = previous.condition(type_).filter(|old| old.status == status);
            Condition {
                type_: type_.into(),
                status: status.into(),
                reason: summary.reason.to_string(),
                message: summary.message,
                observed_generation: generation,
                last_transition_time: unchanged.map_or(whole_seconds(now), |old| old.last_transition_time),
            }
        };
        let unready = Summary::of(&self.unready);
        let degraded = Summary::of(&self.degraded);
        let stalled =
            Summary::of(self.unready.iter().chain(&self.degraded).filter(|fault| fault.class == Class::Stalled));
        // `kubectl get` shows only the message of `Ready`, which must therefore not hide a fault.
        let message = match &degraded {
            Some(degraded) => clip(format!("published, but degraded: {}", degraded.message)),
            None => "every Secret is published".into(),
        };
        let published = Summary { reason: Reason::Published, message };
        let as_expected = || Summary { reason: Reason::AsExpected, message: String::new() };
        vec![
            condition(READY, unready.is_none(), unready.unwrap_or(published)),
            condition(DEGRADED, degraded.is_some(), degraded.unwrap_or_else(as_expected)),
            condition(STALLED, stalled.is_some(), stalled.unwrap_or_else(as_expected)),
        ]
    }
}

pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// The status when nothing can be planned. What was reported about Secrets and targets stays.
pub fn halted(previous: &SecretSourceStatus, generation: i64, fault: &Fault, now: Timestamp) -> SecretSourceStatus {
    let faults = Faults { unready: vec![fault.clone()], degraded: Vec::new() };
    let conditions = faults.conditions(previous, generation, now);
    SecretSourceStatus { observed_generation: generation, conditions, ..previous.clone() }
}

/// The status while `spec.suspend` is true. Suspending changes nothing that is published, so a ready SecretSource
/// stays ready until its spec is edited again or a certificate or lease ends.
pub fn suspended(previous: &SecretSourceStatus, generation: i64, now: Timestamp) -> SecretSourceStatus {
    let fault = Fault::waiting(Reason::Suspended, "spec.suspend is true, so nothing is read or written");
    let was_suspended = previous.condition(READY).is_some_and(|ready| ready.reason == fault.reason.name());
    let is_edited = was_suspended && previous.observed_generation != generation;
    let has_expired = previous.first_end().is_some_and(|end| end <= now);
    if !previous.is(READY) || is_edited || has_expired {
        return halted(previous, generation, &fault, now);
    }
    let mut conditions = Faults::default().conditions(previous, generation, now);
    if let Some(ready) = conditions.first_mut() {
        ready.reason = fault.reason.to_string();
        ready.message = fault.message;
    }
    SecretSourceStatus { observed_generation: generation, conditions, ..previous.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_has_the_gravest_reason_and_says_each_thing_once() {
        let waiting = || Fault::waiting(Reason::KeyMissing, "no key");
        let stalled = || Fault::stalled(Reason::TooLarge, "too large");
        let cases = [
            (vec![], vec![], ["True Published: every Secret is published", "False AsExpected: ", "False AsExpected: "]),
            (
                vec![waiting().at("a"), waiting()],
                vec![],
                ["False KeyMissing: a: no key", "False AsExpected: ", "False AsExpected: "],
            ),
            (
                vec![],
                vec![waiting(), waiting().at("a")],
                [
                    "True Published: published, but degraded: a: no key",
                    "True KeyMissing: a: no key",
                    "False AsExpected: ",
                ],
            ),
            (
                vec![waiting()],
                vec![waiting(), stalled()],
                ["False KeyMissing: no key", "True TooLarge: too large; no key", "True TooLarge: too large"],
            ),
        ];
        for (unready, degraded, expected) in cases {
            let conditions =
                Faults { unready, degraded }.conditions(&SecretSourceStatus::default(), 1, Timestamp::UNIX_EPOCH);
            let texts: Vec<_> =
                conditions.iter().map(|c| format!("{} {}: {}", c.status, c.reason, c.message)).collect();
            assert_eq!(texts, expected);
        }
    }

    #[test]
    fn a_suspended_source_is_ready_until_it_is_edited_or_expires() {
        let [now, end] = [1000, 2000].map(|second| Timestamp::from_second(second).unwrap());
        let conditions = Faults::default().conditions(&SecretSourceStatus::default(), 1, now);
        let ready =
            SecretSourceStatus { observed_generation: 1, conditions, not_after: Some(end), ..Default::default() };
        let paused = suspended(&ready, 2, now);
        assert!(paused.is(READY));
        assert_eq!(suspended(&paused, 2, now), paused);
        assert!(!suspended(&paused, 3, now).is(READY));
        assert!(!suspended(&paused, 2, end).is(READY));

        let leases = vec![crate::api::LeaseStatus { source: "db".into(), not_after: end }];
        let leased = SecretSourceStatus { not_after: None, leases, ..paused };
        assert!(suspended(&leased, 2, now).is(READY) && !suspended(&leased, 2, end).is(READY));
    }
}
