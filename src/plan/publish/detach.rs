//! Detaching an adopted Secret from the tool that made it.
//!
//! Argo CD lists a Secret in its Application for as long as the Secret has the tracking annotation or label. But while
//! a chart still renders the Secret, Argo CD puts those back, and nothing tells us when the chart has stopped. So
//! we remove them at once, and each time that they come back we wait four times as long before we try again.
//!
//! Flux and Helm keep their lists of objects elsewhere. Their labels stay, since a rollback needs them.

use jiff::{SignedDuration, Timestamp};

use super::applied::OPAQUE_COPIES;
use crate::{
    api::SecretState,
    model::{Detaching, Meta, MetaPatch, Tracking},
    plan::{
        effects::Effects,
        input::{Input, Output},
        time::after,
    },
};

const TRACKING_ANNOTATION: &str = "argocd.argoproj.io/tracking-id";
/// Argo CD's default label for tracking. Most charts set it too.
const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
/// What installations commonly track by in its place.
const ARGO_CD_LABEL: &str = "argocd.argoproj.io/instance";
/// What the names of Argo CD's field managers start with.
const ARGO_CD_MANAGER: &str = "argocd";

const FIRST_WAIT_SECONDS: i64 = 60;
/// After so many attempts the wait has reached 45 days, and grows no more.
const MOST_ATTEMPTS: u8 = 9;
/// A sync that replaces the Secret wipes our count with the mark. It then starts from here, a wait of 17 hours.
const ATTEMPTS_AFTER_WIPE: u8 = 6;

/// Adds to `patch` what is to be removed now, and gives the record for the Secret's mark.
pub fn run(input: &Input, effects: &mut Effects, output: &Output, patch: &mut MetaPatch) -> Option<Detaching> {
    let record = output.mark.as_ref().and_then(|mark| mark.detaching);
    let meta = &output.live?.meta;
    let tracking = tracking(meta, record);
    let removals = leftovers(output, meta, tracking);
    if removals.is_empty() {
        return record;
    }

    let was_ours = output.last_reported.is_some_and(|state| state != SecretState::Unpublished);
    if output.mark.is_none() && was_ours {
        return Some(record_of(tracking, ATTEMPTS_AFTER_WIPE, input.now));
    }
    if record.is_some_and(|record| !effects.is_due_else_wake(record.next, input.now)) {
        return record;
    }
    patch.annotations.extend(removals.annotations);
    patch.labels.extend(removals.labels);
    let attempts = record.map_or(0, |record| record.attempts);
    Some(record_of(tracking, attempts.saturating_add(1), input.now))
}

/// The instance label counts only if Argo CD wrote the Secret and has never tracked it in another way. Otherwise that
/// label is the chart's.
fn tracking(meta: &Meta, record: Option<Detaching>) -> Tracking {
    let is_from_argo_cd = meta.last_manager.as_ref().is_some_and(|manager| manager.starts_with(ARGO_CD_MANAGER));
    let has_own_keys = meta.annotations.contains_key(TRACKING_ANNOTATION) || meta.labels.contains_key(ARGO_CD_LABEL);
    if is_from_argo_cd && !has_own_keys && record.is_none_or(|record| record.tracking == Tracking::InstanceLabel) {
        Tracking::InstanceLabel
    } else {
        Tracking::OwnKeys
    }
}

/// The patch that removes what ties the Secret to a tool, apart from what the spec asks for.
fn leftovers(output: &Output, meta: &Meta, tracking: Tracking) -> MetaPatch {
    let mut patch = MetaPatch::default();
    for key in [TRACKING_ANNOTATION].into_iter().chain(OPAQUE_COPIES) {
        if meta.annotations.contains_key(key) && !output.spec.annotations.contains_key(key) {
            patch.annotations.insert(key.into(), None);
        }
    }
    let label = match tracking {
        Tracking::InstanceLabel => INSTANCE_LABEL,
        Tracking::OwnKeys => ARGO_CD_LABEL,
    };
    if meta.labels.contains_key(label) && !output.spec.labels.contains_key(label) {
        patch.labels.insert(label.into(), None);
    }
    patch
}

fn record_of(tracking: Tracking, attempts: u8, now: Timestamp) -> Detaching {
    let attempts = attempts.clamp(1, MOST_ATTEMPTS);
    let wait = SignedDuration::from_secs(FIRST_WAIT_SECONDS * 4_i64.pow(u32::from(attempts) - 1));
    Detaching { tracking, attempts, next: after(now, wait) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::SecretStatus,
        plan::fixture::{Fixture, NOW},
    };

    /// A Secret that `manager` has written with these annotations and labels.
    fn fixture(mark: Option<&str>, manager: &str, keys: &[&str]) -> Fixture {
        let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {}}}, "adopt": "Required"}));
        fixture.secret("web", &[], mark);
        let meta = &mut fixture.observed.secrets.values_mut().next().unwrap().meta;
        meta.last_manager = Some(manager.into());
        for key in keys {
            let map = if key.ends_with("/instance") { &mut meta.labels } else { &mut meta.annotations };
            map.insert(key.to_string(), "shop".into());
        }
        fixture
    }

    /// What is removed, and the seconds until the next attempt.
    fn outcome(fixture: &Fixture) -> (Vec<String>, Option<i64>) {
        let mut patch = MetaPatch::default();
        let record = fixture.step(|input, _| run(input, &mut Effects::default(), &input.outputs[0], &mut patch));
        let removed = patch.annotations.into_keys().chain(patch.labels.into_keys()).collect();
        (removed, record.map(|record| record.next.duration_since(NOW).as_secs()))
    }

    #[test]
    fn what_a_tool_tracks_by_is_removed_and_a_label_of_the_chart_is_not() {
        type Keys<'k> = &'k [&'k str];
        let cases: [(Option<&str>, &str, Keys, Keys); 7] = [
            (None, "argocd-controller", &[TRACKING_ANNOTATION, INSTANCE_LABEL], &[TRACKING_ANNOTATION]),
            (None, "argocd-controller", &[ARGO_CD_LABEL, INSTANCE_LABEL], &[ARGO_CD_LABEL]),
            (None, "argocd-controller", &[INSTANCE_LABEL], &[INSTANCE_LABEL]),
            (Some("detaching=label,1,0"), "argocd-controller", &[INSTANCE_LABEL], &[INSTANCE_LABEL]),
            (Some("detaching=own,1,0"), "argocd-controller", &[INSTANCE_LABEL], &[]),
            (None, "helm", &[INSTANCE_LABEL, "meta.helm.sh/release-name"], &[]),
            (None, "fleet", &[OPAQUE_COPIES[0]], &[OPAQUE_COPIES[0]]),
        ];
        for (mark, manager, keys, expected) in cases {
            assert_eq!(outcome(&fixture(mark, manager, keys)).0, expected, "{mark:?}, {manager}, {keys:?}");
        }
    }

    #[test]
    fn the_wait_grows_each_time_that_tracking_comes_back() {
        const DAY: i64 = 24 * 3600;
        let tracked = |mark: Option<&str>| fixture(mark, "argocd-controller", &[TRACKING_ANNOTATION]);
        // The columns: the attempts so far, the seconds until the next, whether that is made now, and the new wait.
        for (attempts, due_in, is_removed, wait) in
            [(1, 10, false, 10), (1, 0, true, 240), (3, -DAY, true, 3840), (255, 0, true, 60 * 65_536)]
        {
            let mark = format!("detaching=own,{attempts},{}", NOW.as_second() + due_in);
            let (removed, next) = outcome(&tracked(Some(&mark)));
            assert_eq!((!removed.is_empty(), next), (is_removed, Some(wait)), "{mark}");
        }

        let mut replaced = tracked(None);
        assert_eq!(outcome(&replaced).1, Some(60));
        let status = SecretStatus::new("web".into(), SecretState::Published, None);
        replaced.observed.previous.secrets.push(status);
        assert_eq!(outcome(&replaced), (Vec::new(), Some(60 * 1024)));
    }
}
