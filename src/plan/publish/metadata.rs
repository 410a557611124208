//! The owner references and annotations that we put on Secrets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    api::{GROUP, SecretSourceSpec},
    model::{Meta, ObjectRef, Observed},
};

/// Keeps the tool that made an adopted Secret from pruning it, reverting it, or counting it as drift.
const KEEP: [(&str, &str); 4] = [
    ("helm.sh/resource-policy", "keep"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("helm.toolkit.fluxcd.io/driftDetection", "disabled"),
];
/// The same for Argo CD, whose annotations are lists of options.
const KEEP_OPTIONS: [(&str, &[&str]); 2] = [
    ("argocd.argoproj.io/sync-options", &["Prune=false", "Delete=false"]),
    ("argocd.argoproj.io/compare-options", &["IgnoreExtraneous"]),
];

/// Whether the garbage collector deletes an object together with its SecretSource.
#[derive(Clone, Copy, PartialEq)]
pub enum Collect {
    WithSource,
    Never,
}

impl Collect {
    pub fn by_policy(spec: &SecretSourceSpec) -> Self {
        if spec.deletes() { Self::WithSource } else { Self::Never }
    }
}

/// The owner references that an object should have, if those are not the ones that it has.
pub fn changed_owners(
    observed: &Observed,
    object: &ObjectRef,
    current: &[Value],
    collect: Collect,
) -> Option<Vec<Value>> {
    if observed.disowned.contains(object) {
        return None;
    }
    let (kind, name) = (observed.owner.resource_kind(), &*observed.owner.name);
    let is_ours = |reference: &Value| {
        reference["kind"] == kind
            && reference["name"] == name
            && reference["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP))
    };
    let (ours, mut others): (Vec<_>, Vec<_>) = current.iter().cloned().partition(is_ours);
    match (collect, ours.as_slice()) {
        (Collect::Never, []) => None,
        (Collect::Never, _) => Some(others),
        (Collect::WithSource, [only]) if only["uid"] == *observed.uid => None,
        (Collect::WithSource, _) => {
            let version = format!("{GROUP}/v1");
            others.push(json!({"apiVersion": version, "kind": kind, "name": name, "uid": observed.uid}));
            Some(others)
        }
    }
}

/// The annotations that protect an adopted Secret. Options of Argo CD that it has already stay.
pub fn keep_annotations(meta: Option<&Meta>) -> BTreeMap<String, String> {
    let mut annotations: BTreeMap<_, _> =
        KEEP.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    for (key, ours) in KEEP_OPTIONS {
        let present = meta.and_then(|meta| meta.annotations.get(key)).map_or("", String::as_str);
        let is_overridden = |option: &str| ours.iter().any(|own| option_name(own) == option_name(option));
        let mut options: Vec<_> = present.split(',').map(str::trim).collect();
        options.retain(|option| !option.is_empty() && !is_overridden(option));
        options.extend(ours);
        annotations.insert(key.into(), options.join(","));
    }
    annotations
}

fn option_name(option: &str) -> &str {
    option.split_once('=').map_or(option, |(name, _)| name)
}
