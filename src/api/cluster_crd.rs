//! One Rust type serves two kinds. This makes the CRD of each from the schema that has the fields of both.

use serde_json::{Value, json};

use super::{
    GROUP,
    issuer::{SIGNING_KINDS, SIGNING_KINDS_RULE},
    sources::ONLY_FOR_TENANTS,
};

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
/// The fields that only a ClusterSecretSource has, each with the path to its object in the schema.
const CLUSTER_ONLY: [(&str, &str); 6] = [
    ("/properties/spec", "home"),
    ("/properties/spec", "namespaces"),
    ("/properties/spec", "issuer"),
    ("/properties/spec/properties/rotation", "skip"),
    ("/properties/status", "namespaces"),
    ("/properties/status", "state"),
];

pub fn namespaced(mut crd: Value) -> Value {
    for (object, field) in CLUSTER_ONLY {
        if let Some(Value::Object(properties)) = crd.pointer_mut(&format!("{SCHEMA}{object}/properties")) {
            properties.remove(field);
        }
    }
    crd
}

pub fn cluster_wide(mut crd: Value) -> Value {
    crd["metadata"]["name"] = json!(format!("clustersecretsources.{GROUP}"));
    crd["spec"]["scope"] = json!("Cluster");
    let names = &mut crd["spec"]["names"];
    names["kind"] = json!("ClusterSecretSource");
    names["plural"] = json!("clustersecretsources");
    names["singular"] = json!("clustersecretsource");
    names["shortNames"] = json!(["cssrc"]);

    let version = &mut crd["spec"]["versions"][0];
    if let Value::Array(columns) = &mut version["additionalPrinterColumns"] {
        let count = |name: &str| json!({"name": name, "type": "integer", "jsonPath": format!(".status.namespaces.{}", name.to_lowercase())});
        let after_conditions = columns.iter().take_while(|column| column["name"] != "Rotation").count();
        columns.splice(after_conditions..after_conditions, ["Selected", "Synced", "Failed"].map(count));
    }

    let schema = &mut version["schema"]["openAPIV3Schema"];
    schema["title"] = json!("ClusterSecretSource");
    schema["description"] = json!(
        "A ClusterSecretSource does the work of a SecretSource for many namespaces. The controller keeps copies of its Secrets and root certificates in each selected namespace. It can also sign certificates for those namespaces with one shared CA."
    );
    let spec = &mut schema["properties"]["spec"];
    spec["required"] = json!(["home", "namespaces", "sources"]);
    spec["properties"]["secrets"]["description"] =
        json!("The Secrets that the controller copies to every selected namespace. Default: none.");
    spec["properties"]["caBundles"]["items"]["properties"]["namespace"]["description"] =
        json!("The namespace of a ConfigMap target. By default, every selected namespace gets a copy.");
    if let Value::Array(rules) = &mut spec["x-kubernetes-validations"] {
        rules.extend(spec_rules());
    }
    crd
}

/// The rules that are cheap in CEL. The controller checks templates and supplied CAs.
fn spec_rules() -> [Value; 3] {
    let signs = SIGNING_KINDS.map(|kind| format!("has(self.sources[self.issuer.from].{kind})")).join(" || ");
    [
        json!({
            "rule": format!("!has(self.issuer) || (self.issuer.from in self.sources && ({signs}))"),
            "message": SIGNING_KINDS_RULE,
            "fieldPath": ".issuer.from",
        }),
        json!({
            "rule": "self.sources.all(n, !has(self.sources[n].clusterIssuer))",
            "message": ONLY_FOR_TENANTS,
            "fieldPath": ".sources",
        }),
        json!({
            "rule": "!has(self.secrets) || self.secrets.all(s, !has(s.data) || s.data.all(k, !has(s.data[k].field) || s.data[k].field != 'tls.key' || !has(s.data[k].from) || !(s.data[k].from in self.sources) || !has(self.sources[s.data[k].from].ca)))",
            "message": "the private key of a CA cannot be copied to other namespaces",
            "fieldPath": ".secrets",
        }),
    ]
}
