//! What must not reach git or a cluster: invalid SecretSources, secret material and placeholders.

use serde::de::DeserializeOwned;

use super::{
    Component, Finding, Object, finding::Rule, pem::holds_private_key, placeholder::Plugin, read::KUSTOMIZATIONS,
    secret,
};
use crate::api::{GROUP, SecretSourceSpec, VaultConnectionSpec, is_subdomain};

/// With a Component, `objects` are the chart's own render, and what the Component replaces passes.
pub fn check(objects: &[Object], component: Option<&Component>) -> Vec<Finding> {
    let kept = objects.iter().filter(|object| !component.is_some_and(|component| component.deletes(object)));
    let added = component.into_iter().flat_map(|component| &component.resources);
    let mut found: Vec<_> =
        kept.chain(added).flat_map(|object| [invalid(object), material(object)]).flatten().collect();
    found.extend(component.into_iter().flat_map(|component| component.misfits(objects)));
    found.sort();
    found
}

/// Secret data, private keys and placeholders.
pub fn material(object: &Object) -> Vec<Finding> {
    // The cluster would refuse a Secret whose kind is misspelt, but by then its values are in git.
    let is_secret = object.group().is_empty() && object.kind().to_lowercase().contains("secret");
    let plugin = Plugin::of(object);
    let mut found = Vec::new();
    object.root.walk(&mut |field, node| {
        let Some(text) = node.text().filter(|text| !text.is_empty()) else { return };
        let section = field.split(['.', '[']).next();
        let (rule, message) = if plugin.finds(text) {
            (Rule::Placeholder, "holds a placeholder of argocd-vault-plugin")
        } else if holds_private_key(text.as_bytes()) {
            (Rule::PrivateKey, "holds a private key")
        } else if section == Some("stringData") || is_secret && section == Some("data") {
            (Rule::SecretData, "holds Secret data")
        } else if is_secret && field.ends_with("/last-applied-configuration") && applied_data(text) {
            (Rule::SecretData, "holds a copy of Secret data")
        } else {
            return;
        };
        found.push(object.finding(rule, field, message));
    });
    let is_kustomization =
        object.group() == "kustomize.config.k8s.io" || KUSTOMIZATIONS.iter().any(|name| object.file.ends_with(name));
    if is_kustomization && !object.root.get("secretGenerator").items().is_empty() {
        found.push(object.finding(Rule::SecretData, "secretGenerator", "renders Secret data"));
    }
    found
}

fn applied_data(json: &str) -> bool {
    let applied = super::read::objects("", json.as_bytes(), false).unwrap_or_default();
    applied.iter().any(|secret| secret::entries(secret).values().any(|entry| !entry.text.is_empty()))
}

fn invalid(object: &Object) -> Vec<Finding> {
    let refuse = |field, message: &str| vec![object.finding(Rule::Invalid, field, message)];
    let is_source = object.kind() == "SecretSource";
    if object.group() != GROUP {
        // Other projects may have a kind of this name; a misspelt group still begins like ours.
        let meant = is_source && (object.group().is_empty() || object.group().starts_with("secretsource"));
        return if meant { refuse("apiVersion", "must be secretsource.dev/v1") } else { Vec::new() };
    }
    if object.api_version() != "secretsource.dev/v1" {
        return refuse("apiVersion", "must be secretsource.dev/v1");
    }
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    if let Some((field, _)) = object.root.entries().find(|(key, _)| !known.contains(key)) {
        return refuse(field, "is not a field here; does it belong under spec?");
    }
    if !is_subdomain(object.name()) {
        return refuse("metadata.name", "must be a name of lower-case letters, digits, '-' and '.'");
    }
    match object.kind() {
        "SecretSource" => match spec::<SecretSourceSpec>(object) {
            Ok(spec) => (spec.validate(object.name()).into_iter())
                .map(|invalid| object.finding(Rule::Invalid, &invalid.field, invalid.message))
                .collect(),
            Err(finding) => vec![finding],
        },
        "VaultConnection" => spec::<VaultConnectionSpec>(object).err().into_iter().collect(),
        _ => refuse("kind", "must be SecretSource or VaultConnection"),
    }
}

pub fn spec<T: DeserializeOwned>(object: &Object) -> Result<T, Finding> {
    serde_path_to_error::deserialize(object.root.get("spec").to_json()).map_err(|error| {
        let field = format!("spec.{}", error.path());
        object.finding(Rule::Invalid, field.trim_end_matches('.'), without_value(&error.inner().to_string()))
    })
}

/// Serde quotes what it did not expect, which may be a secret in the wrong field.
fn without_value(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    match expected {
        _ if found.starts_with("unknown field") => format!("unknown field; expected {expected}"),
        "a string" => "must be text; put it in quotes".into(),
        "u32" => "must be a whole number".into(),
        "a sequence" => "must be a list".into(),
        "map with a single key" | "string or map" => "needs exactly one kind, such as `password: {}`".into(),
        _ if expected.starts_with("struct ") || expected == "a map" => "must be a mapping".into(),
        _ => format!("must be {expected}"),
    }
}
