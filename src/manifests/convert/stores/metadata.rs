//! Picks the labels and annotations that a Secret keeps.

use std::collections::BTreeMap;

use crate::manifests::convert::setting::Setting;

/// Keys that start like this are meant for the tool that applied an object, or for the operator that acted on it.
const TOOL_PREFIXES: [&str; 12] = [
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/tracking-id",
    "external-secrets.io/",
    "helm.sh/hook",
    "helm.toolkit.fluxcd.io/name",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kustomize.toolkit.fluxcd.io/name",
    "meta.helm.sh/",
    "reconcile.external-secrets.io/",
];

/// `entries` are the labels or the annotations that the other tool put on the Secret.
pub fn metadata_to_keep(entries: &Setting) -> BTreeMap<String, String> {
    let mut kept = BTreeMap::new();
    for (key, value) in entries.entries() {
        if !TOOL_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            kept.insert(key.into(), value.text().unwrap_or_default().into());
        }
    }
    kept
}
