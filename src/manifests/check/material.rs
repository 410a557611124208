//! Finds Secret data, private keys and placeholders in an object.

use crate::manifests::{
    Finding, Object,
    documents::{Accept, parse_objects},
    finding::Rule,
    pem::holds_private_key,
    placeholder::VaultPlugin,
    read::KUSTOMIZATION_FILES,
    secret, sops,
};

pub fn find_secret_material(object: &Object) -> Vec<Finding> {
    let mut findings = Vec::new();
    object.root.walk(&mut |path, node| {
        if let Some(text) = node.non_empty_text()
            && let Some(finding) = check_value(object, path, text)
        {
            findings.push(finding);
        }
    });
    if is_kustomization(object) && !object.root.get("secretGenerator").items().is_empty() {
        findings.push(object.finding_at(Rule::SecretData, "secretGenerator", "renders Secret data"));
    }
    findings
}

fn check_value(object: &Object, path: &str, text: &str) -> Option<Finding> {
    let found = |rule, message| Some(object.finding_at(rule, path, message));
    if sops::is_encrypted(object, text) {
        return None;
    }
    if VaultPlugin::for_object(object).has_placeholder(text) {
        return found(Rule::Placeholder, "holds a placeholder of argocd-vault-plugin");
    }
    if holds_private_key(text.as_bytes()) {
        return found(Rule::PrivateKey, "holds a private key");
    }
    let top_level_key = path_in_item(object, path).split(['.', '[']).next();
    if top_level_key == Some("stringData") || (top_level_key == Some("data") && is_meant_as_secret(object)) {
        return found(Rule::SecretData, "holds Secret data");
    }
    if path.ends_with("/last-applied-configuration") && is_meant_as_secret(object) && has_secret_values(text) {
        return found(Rule::SecretData, "holds a copy of Secret data");
    }
    None
}

/// A `List` whose kind is encrypted has not been taken apart, so its objects are still under `items`.
fn path_in_item<'p>(object: &Object, path: &'p str) -> &'p str {
    match path.strip_prefix("items[").and_then(|rest| rest.split_once("].")) {
        Some((_index, inner)) if sops::is_encrypted(object, object.kind()) => inner,
        _ => path,
    }
}

/// The cluster would refuse a Secret whose kind is misspelt, but by then its values are in git. An object whose kind
/// is encrypted may be a Secret.
fn is_meant_as_secret(object: &Object) -> bool {
    if sops::is_encrypted(object, object.kind()) {
        return true;
    }
    let kind = object.kind().to_lowercase();
    let is_core = object.group().is_empty() || sops::is_encrypted(object, object.api_version());
    // In `v1`, only Secrets and ConfigMaps have `data`.
    (is_core && kind.contains("secret"))
        || (object.api_version() == "v1" && object.has_kind() && !kind.contains("config"))
}

/// `applied` is the JSON copy of a Secret that `kubectl apply` keeps in an annotation.
fn has_secret_values(applied: &str) -> bool {
    let Ok(copies) = parse_objects("annotation", applied.as_bytes(), Accept::ObjectsOnly) else { return false };
    copies.iter().any(|copy| secret::entries(copy).values().any(|entry| !entry.text.is_empty()))
}

fn is_kustomization(object: &Object) -> bool {
    object.is_kustomize_config() || KUSTOMIZATION_FILES.iter().any(|name| object.file.ends_with(name))
}
