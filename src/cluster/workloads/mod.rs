//! The kinds of workload that a SecretSource can restart.
//!
//! A new kind needs a variant of [`WorkloadKind`], a file here with its [`Descriptor`], and a line in [`descriptor`].
//! A test then says what the chart's RBAC lacks. Every kind keeps its pod template in `spec.template`.

mod daemon_set;
mod deployment;
mod rollout;
mod select;
mod stateful_set;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Resource;
use crate::{
    api::{WorkloadKind, annotations::RESTART_PREFIX},
    model::LiveWorkload,
};

pub struct Descriptor {
    pub resource: Resource,
    restart: Restart,
    /// Whether the object's status says that every Pod comes from the current template and is available.
    /// Deployments count no terminating Pod, and DaemonSets miss those on nodes that they have left.
    pods_are_current: fn(&Value) -> bool,
}

/// How the Pods of a kind are replaced.
enum Restart {
    /// Our annotation goes on the pod template, which makes that a new one.
    ByTemplate,
    /// `spec.restartAt` is set, since a new template would go through the steps of a release. Our annotation goes on
    /// the object itself.
    ByTime,
}

pub fn descriptor(kind: WorkloadKind) -> &'static Descriptor {
    match kind {
        WorkloadKind::Deployment => &deployment::DESCRIPTOR,
        WorkloadKind::StatefulSet => &stateful_set::DESCRIPTOR,
        WorkloadKind::DaemonSet => &daemon_set::DESCRIPTOR,
        WorkloadKind::Rollout => &rollout::DESCRIPTOR,
    }
}

pub(super) fn read(kind: WorkloadKind, object: &Value) -> LiveWorkload {
    let (metadata, template) = (&object["metadata"], &object["spec"]["template"]);
    let status_is_current = observed_generation(object) >= metadata["generation"].as_i64().unwrap_or(0);
    let annotated = match descriptor(kind).restart {
        Restart::ByTemplate => &template["metadata"],
        Restart::ByTime => metadata,
    };
    let mut annotations = BTreeMap::<String, String>::deserialize(&annotated["annotations"]).unwrap_or_default();
    annotations.retain(|key, _| key.starts_with(RESTART_PREFIX));
    // A Rollout may take its selector from a Deployment, and then shows it only in its status.
    let reported_selector = || object["status"]["selector"].as_str().map(String::from);
    let mut secrets = BTreeSet::new();
    find_secrets(&template["spec"], &mut secrets);
    LiveWorkload {
        version: metadata["resourceVersion"].as_str().unwrap_or_default().into(),
        secrets,
        labels: BTreeMap::deserialize(&metadata["labels"]).unwrap_or_default(),
        annotations,
        selector: selector_query(&object["spec"]["selector"]).or_else(reported_selector).unwrap_or_default(),
        rolled_out: status_is_current && (descriptor(kind).pods_are_current)(object),
    }
}

fn selector_query(selector: &Value) -> Option<String> {
    Some(Selector::try_from(LabelSelector::deserialize(selector).ok()?).ok()?.to_string())
}

/// A merge patch that restarts a workload.
pub(super) fn restart_patch(kind: WorkloadKind, annotation: &str, token: &str, now: Timestamp) -> Value {
    let metadata = json!({"annotations": {annotation: token}});
    match descriptor(kind).restart {
        Restart::ByTemplate => json!({"spec": {"template": {"metadata": metadata}}}),
        Restart::ByTime => {
            // Times have whole seconds, and a Pod from that very second would count as restarted.
            let next_second = Timestamp::from_second(now.as_second() + 1).unwrap_or(now);
            json!({"metadata": metadata, "spec": {"restartAt": next_second}})
        }
    }
}

/// A Rollout gives it as text.
fn observed_generation(object: &Value) -> i64 {
    let generation = &object["status"]["observedGeneration"];
    generation.as_i64().or_else(|| generation.as_str()?.parse().ok()).unwrap_or(0)
}

/// The API server leaves out a count that is zero.
fn status_count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

/// The test for kinds that have `spec.replicas`.
fn replicas_are_current(object: &Value) -> bool {
    let wanted = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let updated = status_count(object, "updatedReplicas");
    updated >= wanted
        && status_count(object, "replicas") <= updated
        && status_count(object, "availableReplicas") >= wanted
}

/// Every way in which a pod spec names a Secret that its containers read. Image pull Secrets are not among them.
fn find_secrets(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => {
            for item in items {
                find_secrets(item, found);
            }
        }
        Value::Object(fields) => {
            for (field, inner) in fields {
                let name = match field.as_str() {
                    "secretName" => inner.as_str(),
                    "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" => inner["name"].as_str(),
                    _ => None,
                };
                if let Some(name) = name {
                    found.insert(name.into());
                }
                find_secrets(inner, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_template_refers_to_secrets_in_volumes_and_in_the_environment() {
        let pod = json!({
            "imagePullSecrets": [{"name": "pull"}],
            "volumes": [{"secret": {"secretName": "a"}}, {"projected": {"sources": [{"secret": {"name": "b"}}, {"configMap": {"name": "map"}}]}}],
            "initContainers": [{"envFrom": [{"secretRef": {"name": "c"}}]}],
            "containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "d", "key": "k"}}}]}],
        });
        let found = read(WorkloadKind::Deployment, &json!({"spec": {"template": {"spec": pod}}})).secrets;
        assert_eq!(Vec::from_iter(found), ["a", "b", "c", "d"]);
    }

    #[test]
    fn a_rollout_is_done_only_when_no_old_pod_is_left() {
        let done = |status: Value| {
            read(
                WorkloadKind::Deployment,
                &json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}),
            )
            .rolled_out
        };
        assert!(done(json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 1})));
    }

    #[test]
    fn a_daemon_set_is_rolled_out_when_every_node_runs_an_available_new_pod() {
        for (updated, available, expected) in [(3, 3, true), (2, 3, false), (3, 2, false)] {
            let status =
                json!({"desiredNumberScheduled": 3, "updatedNumberScheduled": updated, "numberAvailable": available});
            assert_eq!(read(WorkloadKind::DaemonSet, &json!({"status": status})).rolled_out, expected);
        }
    }

    #[test]
    fn an_argo_rollout_is_done_when_its_controller_has_seen_it_and_no_old_pod_is_left() {
        let cases = [
            ("2", "Healthy", 1, true),
            ("1", "Healthy", 1, false),
            ("2", "Progressing", 1, false),
            ("2", "Paused", 1, false),
            ("2", "Healthy", 2, false),
        ];
        for (seen, phase, replicas, expected) in cases {
            let status = json!({
                "observedGeneration": seen, "phase": phase,
                "replicas": replicas, "updatedReplicas": 1, "availableReplicas": 1,
            });
            let rollout = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(read(WorkloadKind::Rollout, &rollout).rolled_out, expected, "{status}");
        }
    }

    #[test]
    fn a_selector_keeps_its_labels_and_its_expressions() {
        let expressions = json!([{"key": "tier", "operator": "In", "values": ["a", "b"]}]);
        let workload = json!({"spec": {"selector": {"matchLabels": {"app": "web"}, "matchExpressions": expressions}}});
        assert_eq!(read(WorkloadKind::Deployment, &workload).selector, "app=web,tier in (a,b)");
    }

    #[test]
    fn each_kind_has_its_own_descriptor() {
        for kind in WorkloadKind::ALL {
            assert_eq!(descriptor(*kind).resource.kind, kind.name());
        }
    }
}
