//! DaemonSets, which count nodes in place of replicas.

use k8s_openapi::api::apps::v1::DaemonSet;
use serde_json::Value;

use super::{Descriptor, Resource, Restart, status_count};

pub(super) const DESCRIPTOR: Descriptor =
    Descriptor { resource: Resource::builtin::<DaemonSet>(), restart: Restart::ByTemplate, pods_are_current };

fn pods_are_current(object: &Value) -> bool {
    let wanted = status_count(object, "desiredNumberScheduled");
    status_count(object, "updatedNumberScheduled") >= wanted && status_count(object, "numberAvailable") >= wanted
}
