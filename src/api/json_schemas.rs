//! The CRDs as JSON schemas, with which editors and kubeconform check a manifest without a cluster.

use serde_json::{Value, json};

use super::{
    GROUP,
    crds::{GenerateError, GeneratedFile, crds},
};

/// Each file has the name that kubeconform makes of `{{.ResourceKind}}_{{.ResourceAPIVersion}}.json`.
pub fn json_schemas() -> Result<Vec<GeneratedFile>, GenerateError> {
    let mut files = Vec::new();
    for crd in crds()? {
        let kind = crd["spec"]["names"]["kind"].as_str().ok_or("a CRD has no kind")?;
        let served = &crd["spec"]["versions"][0];
        let version = served["name"].as_str().ok_or("a CRD has no version")?;

        let mut schema = served["schema"]["openAPIV3Schema"].clone();
        convert(&mut schema);
        schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
        // The API server adds these three to every CRD.
        schema["properties"]["apiVersion"] = json!({"const": format!("{GROUP}/{version}")});
        schema["properties"]["kind"] = json!({"const": kind});
        schema["properties"]["metadata"] = json!({"type": "object"});
        schema["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);

        let name = format!("{}_{version}.json", kind.to_lowercase());
        files.push(GeneratedFile { name, text: serde_json::to_string_pretty(&schema)? + "\n" });
    }
    Ok(files)
}

/// Refuses unknown fields, as `kubectl apply` does, and drops what only Kubernetes understands.
fn convert(schema: &mut Value) {
    let Some(node) = schema.as_object_mut() else { return };
    let keeps_unknown_fields = node.contains_key("x-kubernetes-preserve-unknown-fields");
    if node.get("type").is_some_and(|name| name == "object") && !keeps_unknown_fields {
        node.entry("additionalProperties").or_insert(json!(false));
    }
    node.retain(|keyword, _| !keyword.starts_with("x-kubernetes-"));
    if node.get("type").is_some_and(|name| name == "integer") {
        node.remove("format");
    }
    for (keyword, child) in node {
        match (keyword.as_str(), child) {
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(convert),
            ("items" | "additionalProperties", child) => convert(child),
            _ => {}
        }
    }
}
