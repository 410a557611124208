//! What a Secret keeps besides its values.

use std::collections::BTreeMap;

use super::{Renders, Report, slots::Secret, telltale::gives_away};
use crate::{
    api::SecretSpec,
    manifests::{
        encoding::looks_like_digest,
        placeholder::{ANNOTATION_PREFIX, Plugin},
        secret::type_of,
    },
};

/// What speaks to the tool that applied the Secret, which no longer does.
const OF_TOOLS: [&str; 7] = [
    ANNOTATION_PREFIX,
    "helm.sh/hook",
    "meta.helm.sh/",
    "argocd.argoproj.io/hook",
    "argocd.argoproj.io/sync-wave",
    "argocd.argoproj.io/tracking-id",
    "kubectl.kubernetes.io/last-applied-configuration",
];
/// Argo CD can track by this label, and would then prune a Secret that has it and is not in git.
const TRACKING_LABEL: &str = "app.kubernetes.io/instance";
const NOT_PRUNED: [(&str, &str); 2] = [
    ("argocd.argoproj.io/compare-options", "IgnoreExtraneous"),
    ("argocd.argoproj.io/sync-options", "Prune=false,Delete=false"),
];

/// The Secret's name, type, labels and annotations.
pub fn output<'a>(secret: &Secret<'a>, renders: &Renders<'a>, report: &mut Report) -> SecretSpec {
    let object = secret.object;
    let twin = renders.twin(object).unwrap_or(object);
    let mut kept = |section: &str| {
        let mut kept = BTreeMap::new();
        for (key, node) in object.root.at(section).entries() {
            let value = node.text().unwrap_or_default();
            let has_digest =
                value.split(|c: char| !c.is_ascii_hexdigit()).any(looks_like_digest) || key.contains("checksum");
            let why = if OF_TOOLS.iter().any(|prefix| key.starts_with(prefix)) {
                continue;
            } else if twin.root.at(section).get(key).text() != node.text() {
                "differs between the renders"
            } else if Plugin::of(object).finds(value) {
                "holds a placeholder"
            } else if has_digest || gives_away(value, secret.slots.iter()) {
                "may give a value away"
            } else {
                kept.insert(key.to_owned(), value.to_owned());
                continue;
            };
            report.note(object, &format!("{section}.{key}"), format!("{why}, so it is not carried over"));
        }
        kept
    };
    let (labels, mut annotations) = (kept("metadata.labels"), kept("metadata.annotations"));
    if labels.contains_key(TRACKING_LABEL) {
        annotations.extend(NOT_PRUNED.map(|(key, value)| (key.into(), value.into())));
    }
    if object.annotation("helm.sh/hook").is_some() {
        report.note(
            object,
            "",
            "is a Helm hook, which a post-renderer of Helm 3 never sees; use Helm 4 or kustomize's helmCharts",
        );
    }
    if object.root.get("immutable").to_json() == true {
        report.note(
            object,
            "immutable",
            "a new Secret will not be immutable; a live one that is cannot take a new value",
        );
    }
    SecretSpec {
        name: Some(object.name().into()),
        type_: Some(type_of(object).into()),
        labels,
        annotations,
        ..Default::default()
    }
}
