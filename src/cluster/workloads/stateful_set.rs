//! StatefulSets.

use k8s_openapi::api::apps::v1::StatefulSet;

use super::{Descriptor, Resource, replicas_are_current};

pub(super) const DESCRIPTOR: Descriptor =
    Descriptor { resource: Resource::builtin::<StatefulSet>(), pods_are_current: replicas_are_current };
