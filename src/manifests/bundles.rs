//! The places in an object that can hold a trust bundle.

use serde_json::{Value, json};

use super::{
    Object,
    node::Node,
    scan::{pem_blocks, unbase64},
};
use crate::{api::TargetKind, material::Certificate};

pub struct Bundle<'a> {
    pub object: &'a Object,
    pub kind: TargetKind,
    pub field: String,
    /// The name of a webhook, or the key of a ConfigMap.
    pub entry: Option<&'a str>,
    /// The namespace of the Service that is called.
    pub service_namespace: Option<&'a str>,
    pub certificates: Vec<Certificate>,
}

pub fn target_kind(object: &Object) -> Option<TargetKind> {
    TargetKind::ALL.iter().copied().find(|kind| {
        let group = match kind {
            TargetKind::ConfigMap => "",
            TargetKind::ApiService => "apiregistration.k8s.io",
            TargetKind::CustomResourceDefinition => "apiextensions.k8s.io",
            _ => "admissionregistration.k8s.io",
        };
        object.is(group, kind.name())
    })
}

/// Those that hold certificates and nothing else.
pub fn bundles<'a>(object: &'a Object) -> Vec<Bundle<'a>> {
    let Some(kind) = target_kind(object) else { return Vec::new() };
    let bundle = |field, entry, service_namespace, pem: &str| {
        let in_blocks: usize = pem_blocks(pem).iter().map(|block| block.text.split_whitespace().count()).sum();
        let certificates = Certificate::parse_all(pem.as_bytes()).ok()?;
        let pure = in_blocks == pem.split_whitespace().count() && certificates.len() == pem_blocks(pem).len();
        pure.then_some(Bundle { object, kind, field, entry, service_namespace, certificates })
    };
    let client = |field: &str, entry, config: &'a Node| {
        let pem = String::from_utf8(unbase64(config.get("caBundle").text()?.as_bytes())?).ok()?;
        bundle(format!("{field}.caBundle"), entry, config.at("service.namespace").text(), &pem)
    };
    let only = |field| client(field, None, object.root.at(field)).into_iter().collect();
    match kind {
        TargetKind::ApiService => only("spec"),
        TargetKind::CustomResourceDefinition => only("spec.conversion.webhook.clientConfig"),
        TargetKind::ConfigMap => (object.root.get("data").entries())
            .filter_map(|(key, node)| bundle(format!("data.{key}"), Some(key), None, node.text()?))
            .collect(),
        _ => (object.root.get("webhooks").items().iter().enumerate())
            .filter_map(|(i, hook)| {
                client(&format!("webhooks[{i}].clientConfig"), hook.get("name").text(), hook.get("clientConfig"))
            })
            .collect(),
    }
}

/// The body of a strategic merge patch that removes these bundles, all of which are in one object.
pub fn removal(bundles: &[&Bundle]) -> Value {
    let Some(Bundle { object, kind, .. }) = bundles.first() else { return json!({}) };
    let client = json!({"caBundle": null});
    match kind {
        TargetKind::ApiService => json!({"spec": client}),
        TargetKind::CustomResourceDefinition => json!({"spec": {"conversion": {"webhook": {"clientConfig": client}}}}),
        TargetKind::ConfigMap => {
            json!({"data": bundles.iter().filter_map(|bundle| Some((bundle.entry?, Value::Null))).collect::<Value>()})
        }
        _ => {
            // Every entry is named, because kustomize moves those that a patch names to the front.
            let names = object.root.get("webhooks").items().iter().map(|hook| hook.get("name").text());
            let hooks = names.map(|name| match bundles.iter().any(|bundle| bundle.entry == name) {
                true => json!({"name": name, "clientConfig": client}),
                false => json!({"name": name}),
            });
            json!({"webhooks": hooks.collect::<Value>()})
        }
    }
}

/// Whether a patch of that form removes this bundle.
pub fn removes(patch: &Object, bundle: &Bundle) -> bool {
    let nulls = |node: &Node, key: &str| node.entries().any(|(found, value)| found == key && value.is_null());
    match bundle.kind {
        TargetKind::ApiService => nulls(patch.root.get("spec"), "caBundle"),
        TargetKind::CustomResourceDefinition => {
            nulls(patch.root.at("spec.conversion.webhook.clientConfig"), "caBundle")
        }
        TargetKind::ConfigMap => bundle.entry.is_some_and(|key| nulls(patch.root.get("data"), key)),
        _ => (patch.root.get("webhooks").items().iter())
            .any(|hook| hook.get("name").text() == bundle.entry && nulls(hook.get("clientConfig"), "caBundle")),
    }
}
