//! Carries a Secret's name, type, labels and annotations over to its SecretSource.

use std::collections::BTreeMap;

use super::{renders::Renders, secrets::Secret, sensitive::SensitiveValues};
use crate::{
    api::SecretSpec,
    manifests::{
        encoding::holds_digest,
        object::{ARGO_CD_HOOK, HELM_HOOK},
        placeholder::{ANNOTATION_PREFIX, VaultPlugin},
        report::Report,
        secret::type_of,
        waves::SYNC_WAVE,
    },
};

/// Keys that start like this are meant for the tool that applied the Secret. That tool no longer does, so they go.
const DEPLOY_TOOL_PREFIXES: [&str; 7] = [
    ANNOTATION_PREFIX,
    HELM_HOOK,
    "meta.helm.sh/",
    ARGO_CD_HOOK,
    SYNC_WAVE,
    "argocd.argoproj.io/tracking-id",
    "kubectl.kubernetes.io/last-applied-configuration",
];
/// Argo CD can track objects by these labels, and would list a Secret that has one in its Application. The controller
/// removes them from an adopted Secret, but only if the SecretSource does not ask for them.
const TRACKING_LABELS: [&str; 2] = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];

/// Returns the Secret's entry for `spec.secrets`, and notes whatever cannot be carried over.
pub fn secret_spec_without_keys(secret: &Secret, renders: &Renders, report: &mut Report) -> SecretSpec {
    let object = secret.object;
    let mut labels = entries_to_keep("metadata.labels", secret, renders, report);
    labels.retain(|key, _| !TRACKING_LABELS.contains(&key.as_str()));
    let annotations = entries_to_keep("metadata.annotations", secret, renders, report);
    if object.annotation(HELM_HOOK).is_some() {
        let message =
            "is a Helm hook, which a post-renderer of Helm 3 never sees; use Helm 4 or kustomize's helmCharts";
        report.note(object, message);
    }
    if object.root.get("immutable").to_json() == true {
        let message = "a new Secret will not be immutable; a live one that is cannot take a new value";
        report.note_at(object, "immutable", message);
    }
    SecretSpec {
        name: Some(object.name().into()),
        type_: Some(type_of(object).into()),
        labels,
        annotations,
        ..Default::default()
    }
}

/// Returns the labels or the annotations, depending on `path`, that are safe to write to git.
fn entries_to_keep(path: &str, secret: &Secret, renders: &Renders, report: &mut Report) -> BTreeMap<String, String> {
    let object = secret.object;
    let varying_paths = renders.varying_paths(object);
    let sensitive = SensitiveValues::of(&secret.keys);
    let mut kept = BTreeMap::new();
    for (key, node) in object.root.at(path).entries() {
        if DEPLOY_TOOL_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            continue;
        }
        let value = node.text().unwrap_or_default();
        let mut drop_because = |why| {
            report.note_at(object, &format!("{path}.{key}"), format!("{why}, so it is not carried over"));
        };
        if varying_paths.contains(&format!("{path}.{key}")) {
            drop_because("differs between the renders");
        } else if VaultPlugin::for_object(object).has_placeholder(value) {
            drop_because("holds a placeholder");
        } else if key.contains("checksum") || holds_digest(value) || sensitive.is_revealed_by(value) {
            drop_because("may give a value away");
        } else {
            kept.insert(key.into(), value.into());
        }
    }
    kept
}
