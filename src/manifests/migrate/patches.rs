//! Makes the patches that take out of a render whatever the SecretSources now provide.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{checksums::annotation_path, group::Group, renders::Renders, secrets::Secret, workloads::Workload};
use crate::{
    api::{TargetShape, annotations::ALLOW},
    manifests::{
        Object,
        bundles::{Bundle, removal_patch},
        patch::{Patch, SYNC_OPTIONS, with_server_side_apply},
    },
};

/// Makes one patch for each replaced Secret.
pub fn delete_secrets<'a>(replaced: &[&Secret], renders: &Renders<'a>) -> Vec<Patch<'a>> {
    let mut patches = Vec::new();
    for object in renders.first {
        if replaced.iter().any(|secret| std::ptr::eq(secret.object, object)) {
            patches.push(Patch::delete(object));
        }
    }
    patches
}

/// Makes one patch for each object that has a bundle which one of the groups keeps up to date.
pub fn remove_bundles<'a>(groups: &[Group], renders: &Renders<'a>) -> Vec<Patch<'a>> {
    renders.first.iter().filter_map(|object| remove_bundles_from(object, groups, renders)).collect()
}

fn remove_bundles_from<'a>(object: &'a Object, groups: &[Group], renders: &Renders) -> Option<Patch<'a>> {
    let mut bundles = Vec::new();
    let mut grants = BTreeSet::new();
    for group in groups {
        for target in group.targets.iter().filter(|target| std::ptr::eq(target.bundle.object, object)) {
            bundles.push(target.bundle);
            if let Some(grant) = needed_grant(target.bundle, group, renders) {
                grants.insert(grant);
            }
        }
    }
    if bundles.is_empty() {
        return None;
    }

    let mut body = removal_patch(&bundles);
    body["metadata"] = json!({"annotations": {SYNC_OPTIONS: with_server_side_apply(object)}});
    if !grants.is_empty() {
        let mut grants = Vec::from_iter(grants);
        if let Some(existing) = object.annotation(ALLOW) {
            grants.insert(0, existing.into());
        }
        body["metadata"]["annotations"][ALLOW] = grants.join(",").into();
    }
    Some(Patch { object, body, fields: bundles.iter().map(|bundle| bundle.field.clone()).collect() })
}

/// A SecretSource may write a bundle that belongs to its own namespace. For any other bundle, the object must name the
/// SecretSource in its [`ALLOW`] annotation. This returns that entry, or *grant*, if one is needed.
fn needed_grant(bundle: &Bundle, group: &Group, renders: &Renders) -> Option<String> {
    let bundle_namespace = match bundle.kind.shape() {
        TargetShape::Keys => Some(renders.namespace_of(bundle.object)),
        TargetShape::Webhooks | TargetShape::Single => bundle.service_namespace,
    };
    if bundle_namespace == Some(group.namespace) {
        return None;
    }
    Some(match bundle.entry {
        Some(entry) => format!("{}/{}:{entry}", group.namespace, group.name),
        None => format!("{}/{}", group.namespace, group.name),
    })
}

/// Makes one patch for each workload that has a checksum of a replaced Secret.
pub fn remove_checksums<'a>(workloads: &[Workload<'a>], replaced: &[&Secret]) -> Vec<Patch<'a>> {
    let mut patches = Vec::new();
    for workload in workloads {
        let keys = workload.checksum_annotations_of(replaced);
        if keys.is_empty() {
            continue;
        }
        let annotations: Value = keys.iter().map(|key| (*key, Value::Null)).collect();
        patches.push(Patch {
            object: workload.object,
            body: json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}),
            fields: keys.into_iter().map(annotation_path).collect(),
        });
    }
    patches
}
