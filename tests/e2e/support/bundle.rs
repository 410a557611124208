//! Reading the trust bundle of a target.

use serde_json::Value;

use super::*;

/// The JSON pointer to the bundle of a kind: of a webhook configuration, that of the first entry.
pub fn bundle_pointer(kind: &str) -> &'static str {
    match kind {
        "CustomResourceDefinition" => "/spec/conversion/webhook/clientConfig/caBundle",
        "APIService" => "/spec/caBundle",
        "ConfigMap" => "/data/ca.crt",
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => "/webhooks/0/clientConfig/caBundle",
        other => panic!("say here where a {other} keeps its bundle"),
    }
}

/// A `caBundle` field as PEM; empty if it is absent.
pub fn bundle_text(field: &Value) -> String {
    String::from_utf8(unbase64(field.as_str().unwrap_or_default())).unwrap()
}

fn bundle_of(object: &Value) -> String {
    let kind = object["kind"].as_str().unwrap();
    match object.pointer(bundle_pointer(kind)) {
        Some(Value::String(text)) if kind == "ConfigMap" => text.clone(),
        field => field.map(bundle_text).unwrap_or_default(),
    }
}

impl Sandbox {
    /// What a target trusts now, as PEM.
    #[track_caller]
    pub fn bundle(&self, kind: &str, name: &str) -> String {
        bundle_of(&self.get(kind, name).unwrap())
    }

    /// Waits until a target trusts exactly these certificates, and returns the target.
    #[track_caller]
    pub fn trusts(&self, kind: &str, name: &str, pem: &str) -> Value {
        let set = |pem: &str| certificates(pem).into_iter().collect::<std::collections::BTreeSet<_>>();
        assert!(!set(pem).is_empty(), "no certificate to wait for");
        self.wait(kind, name, |target| set(&bundle_of(target)) == set(pem))
    }

    /// Waits until a SecretSource reports the target of this name in this state.
    #[track_caller]
    pub fn target_state(&self, source: &str, target: &str, state: &str) -> Value {
        let find = |source: &Value| {
            let mut targets = source["status"]["targets"].as_array().into_iter().flatten();
            targets.find(|t| t["name"] == target && t["state"] == state).cloned()
        };
        find(&self.wait("SecretSource", source, |source| find(source).is_some())).unwrap()
    }
}
