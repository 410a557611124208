//! Finds the trust bundles in rendered objects, and writes and recognises the patches that remove them.
//!
//! A trust bundle is a list of CA certificates in PEM, such as a webhook's `caBundle`.

use serde_json::{Value, json};

use super::{Object, encoding::text_from_base64, node::Node, pem};
use crate::{
    api::{TargetKind, TargetShape},
    cluster::targets::descriptor,
    material::Certificate,
};

pub struct Bundle<'a> {
    pub object: &'a Object,
    pub kind: TargetKind,
    /// The path of the field that holds the bundle.
    pub field: String,
    /// The name of the webhook, or the key of the ConfigMap. Kinds that have only one bundle have no entry.
    pub entry: Option<&'a str>,
    /// The namespace of the Service that the API server verifies with this bundle.
    pub service_namespace: Option<&'a str>,
    pub certificates: Vec<Certificate>,
}

/// A field that is meant for a bundle, and the text in it.
struct Candidate<'a> {
    field: String,
    entry: Option<&'a str>,
    service_namespace: Option<&'a str>,
    text: Option<String>,
}

/// Returns `None` if a SecretSource cannot keep a bundle in this kind of object.
pub fn target_kind(object: &Object) -> Option<TargetKind> {
    TargetKind::ALL.iter().copied().find(|kind| object.is(descriptor(*kind).resource.group, kind.name()))
}

/// Returns the object's bundles. A field that holds anything besides certificates is not a bundle.
pub fn find_bundles(object: &Object) -> Vec<Bundle<'_>> {
    let Some(kind) = target_kind(object) else { return Vec::new() };
    let mut bundles = Vec::new();
    for Candidate { field, entry, service_namespace, text } in candidates(object, kind) {
        if let Some(certificates) = text.as_deref().and_then(parse_if_only_certificates) {
            bundles.push(Bundle { object, kind, field, entry, service_namespace, certificates });
        }
    }
    bundles
}

fn candidates(object: &Object, kind: TargetKind) -> Vec<Candidate<'_>> {
    let path = descriptor(kind).path;
    let holder = object.root.at(path);
    match kind.shape() {
        TargetShape::Single => vec![in_client_config(path, None, holder)],
        TargetShape::Keys => holder.entries().map(|(key, value)| in_key(path, key, value)).collect(),
        TargetShape::Webhooks => {
            holder.items().iter().enumerate().map(|(index, webhook)| in_webhook(path, index, webhook)).collect()
        }
    }
}

fn in_key<'a>(path: &str, key: &'a str, value: &Node) -> Candidate<'a> {
    let text = value.text().map(String::from);
    Candidate { field: format!("{path}.{key}"), entry: Some(key), service_namespace: None, text }
}

fn in_webhook<'a>(path: &str, index: usize, webhook: &'a Node) -> Candidate<'a> {
    in_client_config(&format!("{path}[{index}].clientConfig"), webhook_name(webhook), webhook.get("clientConfig"))
}

/// `config` is a mapping with the keys `caBundle` and `service`, and `path` is where it is in its object.
fn in_client_config<'a>(path: &str, entry: Option<&'a str>, config: &'a Node) -> Candidate<'a> {
    Candidate {
        field: format!("{path}.caBundle"),
        entry,
        service_namespace: config.at("service.namespace").text(),
        text: config.get("caBundle").text().and_then(text_from_base64),
    }
}

fn parse_if_only_certificates(text: &str) -> Option<Vec<Certificate>> {
    let certificates = Certificate::parse_all(text.as_bytes()).ok()?;
    let blocks = pem::blocks(text.as_bytes());
    let words_in_blocks: usize = blocks.iter().map(|block| block.text.split_whitespace().count()).sum();
    let has_other_text = words_in_blocks != text.split_whitespace().count();
    let has_other_blocks = blocks.len() != certificates.len();
    if has_other_text || has_other_blocks { None } else { Some(certificates) }
}

/// Returns the entries of a webhook configuration, or of a patch for one.
pub fn webhooks(object: &Object) -> &[Node] {
    object.root.get("webhooks").items()
}

pub fn webhook_name(webhook: &Node) -> Option<&str> {
    webhook.get("name").text()
}

/// Returns the body of a strategic merge patch that removes `bundles`, which must all be in one object.
pub fn removal_patch(bundles: &[&Bundle]) -> Value {
    let Some(Bundle { object, kind, .. }) = bundles.first() else { return json!({}) };
    let no_bundle = json!({"caBundle": null});
    let path = descriptor(*kind).path;
    let holder = match kind.shape() {
        TargetShape::Single => no_bundle,
        TargetShape::Keys => {
            let keys = bundles.iter().filter_map(|bundle| bundle.entry);
            Value::Object(keys.map(|key| (key.to_owned(), Value::Null)).collect())
        }
        TargetShape::Webhooks => {
            // kustomize moves the webhooks that a patch names to the front. Naming all of them keeps their order.
            let mut entries = Vec::new();
            for name in object.root.at(path).items().iter().map(webhook_name) {
                if bundles.iter().any(|bundle| bundle.entry == name) {
                    entries.push(json!({"name": name, "clientConfig": no_bundle}));
                } else {
                    entries.push(json!({"name": name}));
                }
            }
            Value::Array(entries)
        }
    };
    // Wrap it in one mapping for each name in the path, from the innermost outwards.
    path.rsplit('.').fold(holder, |inner, name| json!({name: inner}))
}

impl Bundle<'_> {
    /// Whether `patch` removes this bundle in the way that [`removal_patch`] does.
    pub fn is_removed_by(&self, patch: &Object) -> bool {
        let holder = patch.root.at(descriptor(self.kind).path);
        match self.kind.shape() {
            TargetShape::Single => sets_to_null(holder, "caBundle"),
            TargetShape::Keys => self.entry.is_some_and(|key| sets_to_null(holder, key)),
            TargetShape::Webhooks => holder
                .items()
                .iter()
                .filter(|webhook| webhook_name(webhook) == self.entry)
                .any(|webhook| sets_to_null(webhook.get("clientConfig"), "caBundle")),
        }
    }
}

/// In a patch, a null removes a key, while a key that is not mentioned stays.
fn sets_to_null(mapping: &Node, key: &str) -> bool {
    mapping.entries().any(|(found, value)| found == key && value.is_null())
}
