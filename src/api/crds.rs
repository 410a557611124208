//! The CustomResourceDefinitions, and the pieces of schema that the types share.

use kube::CustomResourceExt;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

pub(super) use super::patterns::{
    ADDRESS, DNS_LABEL, DNS_NAME, DNS_SUBDOMAIN, NAMESPACE_PATTERN, OBJECT_NAME, ROLE_ARN, SECRET_KEY, URI,
};
use super::{
    AwsConnection, SecretSource, VaultConnection, cluster_crd, patterns,
    sources::{ca_issuer_kinds, leaf_issuer_kinds},
};

pub(super) fn rule(rule: &str, message: &str) -> Value {
    json!({"rule": rule, "message": message})
}

pub(super) fn pkcs1_rule() -> Value {
    rule(
        "!(has(self.format) && self.format == 'PKCS1' && has(self.algorithm) && self.algorithm == 'Ed25519')",
        "format PKCS1 does not exist for algorithm Ed25519",
    )
}

pub(super) fn openssh_rule() -> Value {
    rule("!has(self.format) || self.format != 'OpenSSH'", "format OpenSSH is only for a key source")
}

/// Rules that span fields of a spec.
pub(super) fn spec_rules() -> Value {
    let issuer_fits = |kind: &str, allowed: &[&str]| {
        let issuer = format!("self.sources[n].{kind}.issuer");
        let kinds: Vec<_> = allowed.iter().map(|kind| format!("has(self.sources[{issuer}].{kind})")).collect();
        let fits = kinds.join(" || ");
        json!({
            "rule": format!("self.sources.all(n, !has(self.sources[n].{kind}) || !has({issuer}) || ({issuer} in self.sources && ({fits})))"),
            "message": format!("{kind}.issuer must name a source of kind {}", allowed.join(", ")),
            "fieldPath": ".sources",
        })
    };
    let at = |field: &str, rule: &str, message: &str| json!({"rule": rule, "message": message, "fieldPath": field});
    json!([
        issuer_fits("certificate", &leaf_issuer_kinds()),
        issuer_fits("ca", &ca_issuer_kinds()),
        at(
            ".secrets",
            "!has(self.secrets) || self.secrets.all(s, !has(s.include) || s.include.all(n, n in self.sources))",
            "each name in include must be the name of a source in spec.sources",
        ),
        at(
            ".secrets",
            "!has(self.secrets) || self.secrets.all(s, !has(s.dataFrom) || s.dataFrom.all(d, d.from in self.sources))",
            "each from in dataFrom must be the name of a source in spec.sources",
        ),
        at(
            ".secrets",
            "!has(self.secrets) || self.secrets.all(s, !has(s.data) || s.data.all(k, !has(s.data[k].from) || s.data[k].from in self.sources))",
            "each from in data must be the name of a source in spec.sources",
        ),
        at(
            ".secrets",
            "!has(self.secrets) || self.secrets.all(a, self.secrets.exists_one(b, has(a.name) ? has(b.name) && a.name == b.name : !has(b.name)))",
            "each Secret must have a different name",
        ),
        at(
            ".caBundles",
            "!has(self.caBundles) || self.caBundles.all(t, !has(t.from) || (t.from in self.sources && !has(self.sources[t.from].password) && !has(self.sources[t.from].key)))",
            "from must name a source that has a ca.crt",
        ),
        at(
            ".refreshInterval",
            "!has(self.refreshInterval) || self.refreshInterval.matches('[1-9]')",
            "must be at least 1s",
        ),
    ])
}

pub(super) fn free_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn timestamp(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time"})
}

/// Turns an enum's `oneOf` into one object with a rule, whose message says more than a failed `oneOf`.
pub(super) fn exactly_one_of(schema: &mut Schema) {
    let mut properties = Map::new();
    for variant in schema.remove("oneOf").as_ref().and_then(Value::as_array).into_iter().flatten() {
        for (name, inner) in variant["properties"].as_object().into_iter().flatten() {
            let mut inner = inner.clone();
            inner["description"] = variant["description"].clone();
            properties.insert(name.clone(), inner);
        }
    }
    let names: Vec<_> = properties.keys().map(String::as_str).collect();
    let count: Vec<_> = names.iter().map(|name| format!("(has(self.{name}) ? 1 : 0)")).collect();
    let only = rule(&format!("{} == 1", count.join(" + ")), &format!("needs exactly one of {}", names.join(", ")));
    schema.insert("type".into(), "object".into());
    schema.insert("x-kubernetes-validations".into(), json!([only]));
    schema.insert("properties".into(), properties.into());
}

/// Drops what would make a stored spec differ from the applied one, and formats that Kubernetes does not know.
/// Replaces each pattern by rules that have a message.
fn tidy(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else { return };
    node.remove("default");
    node.remove("nullable");
    if node.get("format").and_then(Value::as_str).is_some_and(|format| format.starts_with("uint")) {
        node.insert("format".into(), "int32".into());
    }
    if let Some(Value::Array(values)) = node.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(rules) = node.get("pattern").and_then(Value::as_str).and_then(patterns::rules_for) {
        node.remove("pattern");
        if let Value::Array(present) = node.entry("x-kubernetes-validations").or_insert(json!([])) {
            present.extend(rules);
        }
    }
    for (name, child) in node {
        match (name.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(tidy),
            ("items" | "additionalProperties", child) => tidy(child),
            _ => {}
        }
    }
}

/// A file that is generated from the types.
pub struct GeneratedFile {
    pub name: String,
    pub text: String,
}

pub(super) type GenerateError = Box<dyn std::error::Error + Send + Sync>;

pub(super) fn crds() -> serde_json::Result<Vec<Value>> {
    let both_kinds = serde_json::to_value(SecretSource::crd())?;
    let mut sources = [cluster_crd::namespaced(both_kinds.clone()), cluster_crd::cluster_wide(both_kinds)];
    let mut connections = [serde_json::to_value(VaultConnection::crd())?, serde_json::to_value(AwsConnection::crd())?];
    for crd in sources.iter_mut().chain(&mut connections) {
        tidy(&mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
    }
    // kstatus takes an object without a status for healthy. That is right for a connection, which may have no
    // controller that reports on it.
    for crd in &mut sources {
        let status = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"];
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["observedGeneration"]["default"] = json!(-1);
    }
    Ok([sources, connections].concat())
}

pub fn crds_yaml() -> Result<Vec<GeneratedFile>, GenerateError> {
    let mut files = Vec::new();
    for crd in crds()? {
        let name = format!("{}.yaml", crd["spec"]["names"]["plural"].as_str().ok_or("a CRD has no plural")?);
        files.push(GeneratedFile { name, text: format!("---\n{}", serde_saphyr::to_string(&crd)?) });
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, fs, path::Path};

    use super::*;

    #[test]
    fn the_committed_crds_and_schemas_are_current() {
        let folders = [
            ("crds", crds_yaml()),
            ("charts/secretsource/files/crds", crds_yaml()),
            ("schemas", crate::api::json_schemas()),
        ];
        for (folder, files) in folders {
            let current: BTreeMap<_, _> = files.unwrap().into_iter().map(|file| (file.name, file.text)).collect();
            let mut committed = BTreeMap::new();
            for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap() {
                let entry = entry.unwrap();
                committed.insert(entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
            }
            assert!(committed == current, "{folder} is stale: run `make crds`");
        }
    }

    #[test]
    fn every_refusal_is_in_words() {
        fn walk(schema: &Value, path: &str, rules: &mut usize) {
            assert!(schema["pattern"].is_null(), "{path} has a pattern that patterns.rs has no words for");
            for rule in schema["x-kubernetes-validations"].as_array().into_iter().flatten() {
                assert!(rule["message"].as_str().is_some_and(|words| !words.contains('^')), "{path}: {rule}");
                *rules += 1;
            }
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                walk(field, &format!("{path}.{name}"), rules);
            }
            for inner in ["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)) {
                walk(inner, path, rules);
            }
        }
        for GeneratedFile { name: file, text } in crds_yaml().unwrap() {
            let crd: Value = serde_saphyr::from_str(&text).unwrap();
            let mut rules = 0;
            walk(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &file, &mut rules);
            assert!(rules > 5, "{file} has only {rules} rules");
        }
    }

    #[test]
    fn every_field_has_a_description() {
        fn walk(schema: &Value, path: &str, seen: &mut usize) {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                assert!(field["description"].is_string(), "{path}.{name} has no description");
                *seen += 1;
                for inner in [field, &field["items"], &field["additionalProperties"]] {
                    walk(inner, &format!("{path}.{name}"), seen);
                }
            }
        }
        for GeneratedFile { name: file, text } in crds_yaml().unwrap() {
            let crd: Value = serde_saphyr::from_str(&text).unwrap();
            let mut seen = 0;
            walk(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"], &file, &mut seen);
            assert!(seen > 20, "{file} has only {seen} fields");
        }
    }
}
