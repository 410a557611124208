//! Makes the patches that take out of a render the trust bundles that the SecretSources now provide.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{group::Group, renders::Renders};
use crate::{
    api::{TargetShape, annotations::ALLOW},
    manifests::{
        Object,
        bundles::{Bundle, removal_patch},
        patch::{Patch, SYNC_OPTIONS, with_server_side_apply},
    },
};

/// Makes one patch for each object that has a bundle which one of the groups keeps up to date.
pub fn remove_bundles<'a>(groups: &[Group], renders: &'a Renders) -> Vec<Patch<'a>> {
    let mut by_object = BTreeMap::<_, Vec<_>>::new();
    for group in groups {
        for target in &group.targets {
            by_object.entry(target.bundle.object.id()).or_default().push(KeptBundle { bundle: target.bundle, group });
        }
    }
    let with_bundles = renders.first.iter().filter_map(|object| Some((object, by_object.get(&object.id())?)));
    with_bundles.map(|(object, kept)| remove_bundles_from(object, kept, renders)).collect()
}

/// A bundle, and the group that keeps it up to date.
struct KeptBundle<'a> {
    bundle: &'a Bundle<'a>,
    group: &'a Group<'a>,
}

fn remove_bundles_from<'a>(object: &'a Object, kept: &[KeptBundle], renders: &Renders) -> Patch<'a> {
    let bundles: Vec<_> = kept.iter().map(|kept| kept.bundle).collect();
    let grants: BTreeSet<_> = kept.iter().filter_map(|kept| needed_grant(kept.bundle, kept.group, renders)).collect();
    let mut body = removal_patch(&bundles);
    body["metadata"] = json!({"annotations": {SYNC_OPTIONS: with_server_side_apply(object)}});
    if !grants.is_empty() {
        let mut grants = Vec::from_iter(grants);
        if let Some(existing) = object.annotation(ALLOW) {
            grants.insert(0, existing.into());
        }
        body["metadata"]["annotations"][ALLOW] = grants.join(",").into();
    }
    Patch { object, body, fields: bundles.iter().map(|bundle| bundle.field.clone()).collect() }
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
