//! Puts into words what only a ClusterSecretSource has: its home, its namespaces and its issuer.

use super::tree::Tree;
use crate::{
    api::{NamespaceFailure, NamespacesStatus, SecretSourceSpec},
    cli::{
        live::LiveSecretSource,
        output::{BAD, PENDING, sanitise, styled},
    },
};

/// There are none for a SecretSource.
pub fn sections(live: &LiveSecretSource) -> Vec<Tree> {
    let mut sections = Vec::new();
    if let Some(spec) = &live.spec {
        if let Some(home) = &spec.home {
            sections.push(Tree::leaf(sanitise(&format!("Home: {home}"))));
        }
        if let Some(issuer) = &spec.issuer {
            let label = format!("Issuer: {} signs for up to {}", issuer.from, issuer.max_duration());
            sections.push(Tree::leaf(sanitise(&label)));
        }
    }
    if let Some(namespaces) = &live.status.namespaces {
        let mut lines: Vec<_> = describe_failures(namespaces).iter().map(|line| styled(BAD, line)).collect();
        let skipped = live.spec.as_ref().map(SecretSourceSpec::skipped).unwrap_or_default();
        if !skipped.is_empty() {
            lines.push(styled(PENDING, sanitise(&format!("rotations do not wait for {}", skipped.join(", ")))));
        }
        sections.push(Tree::new(describe_counts(namespaces), lines.into_iter().map(Tree::leaf)));
    }
    sections
}

/// The ConfigMaps that each namespace gets. They are not in `status.targets`, since the counts cover them.
pub fn copied_targets(live: &LiveSecretSource) -> Vec<Tree> {
    let Some(spec) = live.spec.as_ref().filter(|spec| spec.is_cluster_wide()) else { return Vec::new() };
    let copied = spec.ca_bundles.iter().filter(|target| target.is_copied());
    copied.map(|target| Tree::leaf(sanitise(&format!("{} {} in each namespace", target.kind, target.name)))).collect()
}

pub fn describe_counts(NamespacesStatus { selected, synced, failed, .. }: &NamespacesStatus) -> String {
    format!("Namespaces: {selected} selected, {synced} synced, {failed} failed")
}

/// Gives a line for each failure that the status names, and one for those that it only counts.
pub fn describe_failures(namespaces: &NamespacesStatus) -> Vec<String> {
    let mut lines = Vec::new();
    for NamespaceFailure { namespace, reason, message } in &namespaces.failures {
        lines.push(sanitise(&format!("{namespace} ({reason}): {message}")));
    }
    let unnamed = (namespaces.failed as usize).saturating_sub(lines.len());
    if unnamed > 0 {
        lines.push(format!("and {unnamed} more"));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::status::describe::status_tree;

    #[test]
    fn the_tree_shows_the_home_the_issuer_the_namespaces_and_who_holds_a_rotation() {
        let object = serde_saphyr::from_str(
            r#"
apiVersion: secretsource.dev/v1
kind: ClusterSecretSource
metadata: {name: company, generation: 1}
spec:
  home: platform
  namespaces: {}
  sources: {root: {ca: {}}}
  caBundles: [{kind: ConfigMap, name: trust}, {kind: ConfigMap, namespace: argocd, name: certs}]
  issuer: {from: root, maxDuration: 90d}
  rotation: {skip: [old, older]}
status:
  observedGeneration: 1
  conditions:
    - {type: Ready, status: "True", reason: Published, message: "", observedGeneration: 1, lastTransitionTime: 2030-01-01T00:00:00Z}
  rotations: [{source: root, phase: Trusting, waitingFor: SecretSource shop/api (Suspended)}]
  targets: [{kind: ConfigMap, namespace: argocd, name: certs, source: root, state: Synced}]
  namespaces: {selected: 9, synced: 6, failed: 3, failures: [{namespace: shop, reason: Forbidden, message: "no\nquota"}]}
"#,
        );
        let tree = status_tree(&LiveSecretSource::new(object.unwrap()), jiff::Timestamp::UNIX_EPOCH);
        let expected = "ClusterSecretSource company: Ready
├─ Home: platform
├─ Issuer: root signs for up to 90d
├─ Namespaces: 9 selected, 6 synced, 3 failed
│  ├─ shop (Forbidden): no quota
│  ├─ and 2 more
│  └─ rotations do not wait for old, older
├─ Sources
│  └─ root: CA
│     └─ Trusting, waiting for SecretSource shop/api (Suspended)
└─ Trusted by
   ├─ ConfigMap argocd/certs from root: Synced
   └─ ConfigMap trust in each namespace";
        assert_eq!(anstream::adapter::strip_str(&tree.lines().join("\n")).to_string(), expected);
    }
}
