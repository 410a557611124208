//! The Rollouts of Argo Rollouts, from its version 1.0 on.

use serde_json::Value;

use super::{Descriptor, Resource, Restart, replicas_are_current};

pub(super) const DESCRIPTOR: Descriptor = Descriptor {
    resource: Resource { group: "argoproj.io", version: "v1alpha1", kind: "Rollout", plural: "rollouts" },
    restart: Restart::ByTime,
    pods_are_current,
};

/// Argo's controller says `Progressing` until it has evicted every Pod from before `spec.restartAt`. It says `Healthy`
/// while the last ReplicaSet waits to be scaled down, so the counts must agree too.
fn pods_are_current(object: &Value) -> bool {
    object["status"]["phase"] == "Healthy" && replicas_are_current(object)
}
