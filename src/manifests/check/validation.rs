//! Holds SecretSources and VaultConnections to the rules that the cluster and the controller apply.

use serde::de::DeserializeOwned;

use crate::{
    api::{GROUP, SecretSourceSpec, VaultConnectionSpec, is_subdomain},
    manifests::{Finding, Object, finding::Rule, sops},
};

const TOP_LEVEL_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// An object of another API group has no findings. Nor has one with encrypted values, since they cannot be judged.
pub fn validate(object: &Object) -> Vec<Finding> {
    if !is_meant_for_us(object) || has_encrypted_values(object) {
        return Vec::new();
    }
    let invalid = |path, message: &str| vec![object.finding_at(Rule::Invalid, path, message)];
    if object.api_version() != "secretsource.dev/v1" {
        return invalid("apiVersion", "must be secretsource.dev/v1");
    }
    let is_known =
        |key: &str| TOP_LEVEL_FIELDS.contains(&key) || (key == sops::METADATA_KEY && sops::has_metadata(&object.root));
    if let Some((key, _)) = object.root.entries().find(|(key, _)| !is_known(key)) {
        return invalid(key, "is not a field here; does it belong under spec?");
    }
    if !is_subdomain(object.name()) {
        return invalid("metadata.name", "must be a name of lower-case letters, digits, '-' and '.'");
    }
    match object.kind() {
        "SecretSource" => validate_secret_source(object),
        "VaultConnection" => match parse_spec::<VaultConnectionSpec>(object) {
            Ok(_) => Vec::new(),
            Err(finding) => vec![finding],
        },
        _ => invalid("kind", "must be SecretSource or VaultConnection"),
    }
}

fn has_encrypted_values(object: &Object) -> bool {
    let mut found = false;
    for field in TOP_LEVEL_FIELDS {
        object.root.get(field).walk(&mut |_, node| {
            found |= node.text().is_some_and(|text| sops::is_encrypted(object, text));
        });
    }
    found
}

/// Other projects may also have a kind called SecretSource. It is taken for ours if its group is missing, or begins
/// like ours and so is probably misspelt.
fn is_meant_for_us(object: &Object) -> bool {
    let group = object.group();
    group == GROUP || (object.kind() == "SecretSource" && (group.is_empty() || group.starts_with("secretsource")))
}

fn validate_secret_source(object: &Object) -> Vec<Finding> {
    let spec: SecretSourceSpec = match parse_spec(object) {
        Ok(spec) => spec,
        Err(finding) => return vec![finding],
    };
    let broken_rules = spec.validate(object.name());
    broken_rules.into_iter().map(|broken| object.finding_at(Rule::Invalid, &broken.field, broken.message)).collect()
}

/// Deserialises the object's `spec`. An error names the field that does not fit.
pub fn parse_spec<T: DeserializeOwned>(object: &Object) -> Result<T, Finding> {
    serde_path_to_error::deserialize(object.root.get("spec").to_json()).map_err(|error| {
        let path = format!("spec.{}", error.path());
        object.finding_at(Rule::Invalid, path.trim_end_matches('.'), without_value(&error.inner().to_string()))
    })
}

/// Rewrites a message from serde. Serde quotes the value that it did not expect, and that may be a secret in the
/// wrong field.
fn without_value(message: &str) -> String {
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.into() };
    if found.starts_with("unknown field") {
        return format!("unknown field; expected {expected}");
    }
    if expected == "a map" || expected.starts_with("struct ") {
        return "must be a mapping".into();
    }
    match expected {
        "a string" => "must be text; put it in quotes".into(),
        "u32" if found.starts_with("invalid type: string") => "must be a whole number, without quotes".into(),
        "u32" => "must be a whole number".into(),
        "a sequence" => "must be a list".into(),
        "map with a single key" | "string or map" => "needs exactly one kind, such as `password: {}`".into(),
        _ => format!("must be {expected}"),
    }
}
