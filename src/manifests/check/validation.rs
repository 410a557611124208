//! Holds our custom resources to the rules that the cluster and the controller apply.

use serde::de::DeserializeOwned;

use crate::{
    api::{AwsConnectionSpec, GROUP, SecretSourceSpec, SopsSource, Source, VaultConnectionSpec, is_subdomain},
    manifests::{Finding, Object, finding::Rule, sops},
    providers,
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
        "SecretSource" | "ClusterSecretSource" => validate_secret_source(object),
        "VaultConnection" => Vec::from_iter(parse_spec::<VaultConnectionSpec>(object).err()),
        "AwsConnection" => Vec::from_iter(parse_spec::<AwsConnectionSpec>(object).err()),
        _ => invalid("kind", "must be SecretSource, ClusterSecretSource, VaultConnection or AwsConnection"),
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
    let has_our_kind = matches!(object.kind(), "SecretSource" | "ClusterSecretSource");
    group == GROUP || (has_our_kind && (group.is_empty() || group.starts_with("secretsource")))
}

fn validate_secret_source(object: &Object) -> Vec<Finding> {
    let spec: SecretSourceSpec = match parse_spec(object) {
        Ok(spec) => spec,
        Err(finding) => return vec![finding],
    };
    let invalid = |field: &str, message: &str| object.finding_at(Rule::Invalid, &format!("spec.{field}"), message);
    let misplaced = spec.cluster_only_fields();
    if object.kind() == "SecretSource" && !misplaced.is_empty() {
        return misplaced.iter().map(|field| invalid(field, "is only for a ClusterSecretSource")).collect();
    }
    if object.kind() == "ClusterSecretSource" && !spec.is_cluster_wide() {
        return vec![invalid("home", "is required; name the namespace that holds the state")];
    }
    let broken_rules = spec.validate(object.name());
    let mut findings: Vec<_> = broken_rules
        .into_iter()
        .map(|broken| object.finding_at(Rule::Invalid, &broken.field, broken.message))
        .collect();
    for (name, source) in &spec.sources {
        if let Source::Sops(SopsSource { text: Some(text), format, .. }) = source
            && let Err(fault) = providers::sops::inspect(text.as_bytes(), *format)
        {
            findings.push(invalid(&format!("sources.{name}.sops.text"), &fault.message));
        }
    }
    findings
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
