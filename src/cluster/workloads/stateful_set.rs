//! StatefulSets.

use k8s_openapi::api::apps::v1::StatefulSet;

use super::{Descriptor, Resource, Restart, replicas_are_current};

pub(super) const DESCRIPTOR: Descriptor = Descriptor {
    resource: Resource::builtin::<StatefulSet>(),
    restart: Restart::ByTemplate,
    pods_are_current: replicas_are_current,
};
