//! Writes the commands for Vault and kubectl that the steps show.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::group::Group;
use crate::{
    api::annotations::ALLOW,
    manifests::{patch::Patch, shell::shell_quote},
};

/// What the SecretSources of one namespace read from Vault.
pub struct VaultReads {
    /// The name of the first SecretSource that reads any of the paths.
    first_reader: String,
    paths: BTreeSet<String>,
}

/// Returns the reads by namespace.
pub fn vault_reads(groups: &[Group]) -> BTreeMap<String, VaultReads> {
    let mut reads = BTreeMap::new();
    for group in groups {
        for path in group.vault_paths() {
            let new = || VaultReads { first_reader: group.name.clone(), paths: BTreeSet::new() };
            reads.entry(group.namespace.to_owned()).or_insert_with(new).paths.insert(path.into());
        }
    }
    reads
}

/// Returns the commands that write a policy for the reads, and a role that has it.
pub fn policy_commands(namespace: &str, reads: &VaultReads) -> [String; 2] {
    let rules: Vec<_> = reads.paths.iter().map(|path| shell_quote(&read_rule(path))).collect();
    let policy = shell_quote(&format!("secretsource-{namespace}-{}", reads.first_reader));
    let namespace = shell_quote(namespace);
    [
        format!("printf '%s\\n' {} | vault policy write {policy} -", rules.join(" ")),
        format!(
            "vault write auth/kubernetes/role/{namespace} audience=vault token_period=24h token_policies={policy} \
             bound_service_account_namespaces={namespace} bound_service_account_names=default"
        ),
    ]
}

/// Returns the rule of a Vault policy that lets a KV path be read. Its first segment is taken for the mount.
fn read_rule(path: &str) -> String {
    let (mount, name) = path.split_once('/').unwrap_or((path, ""));
    format!(r#"path {} {{ capabilities = ["read"] }}"#, Value::from(format!("{mount}/data/{name}")))
}

/// Returns the command that lets the controller take a bundle over before the patch removes it. That is `None` for an
/// object that needs no grant.
pub fn consent_command(patch: &Patch, release_namespace: &str) -> Option<String> {
    let object = patch.object;
    let annotation = shell_quote(&format!("{ALLOW}={}", patch.grants()?));
    let namespace = shell_quote(object.namespace().unwrap_or(release_namespace));
    let (kind, name) = (shell_quote(object.kind()), shell_quote(object.name()));
    Some(format!("kubectl annotate --overwrite -n {namespace} {kind} {name} {annotation}"))
}

pub fn has_ready_condition(manifest: &Value) -> bool {
    manifest["kind"] == "SecretSource" || manifest["kind"] == "ClusterSecretSource"
}

/// Returns the commands that wait for the SecretSources among the manifests, one for each namespace.
pub fn wait_commands(manifests: &[Value]) -> Vec<String> {
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for manifest in manifests.iter().filter(|manifest| has_ready_condition(manifest)) {
        let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str);
        let name = format!("{}/{}", text("/kind").unwrap_or_default(), text("/metadata/name").unwrap_or_default());
        by_namespace.entry(text("/metadata/namespace")).or_default().push(shell_quote(&name));
    }
    let commands = by_namespace.into_iter().map(|(namespace, names)| {
        let scope = namespace.map(|namespace| format!(" -n {}", shell_quote(namespace))).unwrap_or_default();
        format!("kubectl wait --for=condition=Ready{scope} {}", names.join(" "))
    });
    commands.collect()
}
