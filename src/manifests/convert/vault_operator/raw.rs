//! Converts the key `_raw`, under which the operator publishes the whole data of Vault's reply as JSON.
//!
//! For KV version 2 that includes Vault's metadata, which no source gives. The SecretSource then leaves the key alone,
//! and so the object is converted only if nothing in the input reads the key.

use std::collections::BTreeMap;

use serde_json::json;

use super::Request;
use crate::manifests::{
    Object,
    convert::{
        go_template::json_object,
        obstacle::Obstacle,
        stores::{Draft, Inventory},
    },
};

const RAW: &str = "_raw";
/// This annotation only repeats the object.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// The Secrets that a mention of the key may be about.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scope<'a> {
    /// It is empty for all namespaces.
    namespace: &'a str,
    /// It is `None` if the text does not say which Secret it means, as in a script.
    secret: Option<&'a str>,
}

/// The first object of the input that mentions the key, for each scope.
pub struct RawReaders<'a>(BTreeMap<Scope<'a>, &'a Object>);

impl<'a> RawReaders<'a> {
    pub fn among(objects: &'a [Object], inventory: &Inventory<'a>) -> Self {
        let mut readers = BTreeMap::new();
        // The operator's own CRDs describe the key.
        for object in objects.iter().filter(|object| object.kind() != "CustomResourceDefinition") {
            object.root.walk(&mut |path, node| {
                if node.text().is_some_and(mentions_raw) && !path.ends_with(LAST_APPLIED) {
                    let scope = Scope { namespace: inventory.namespace_of(object), secret: named_secret(object, path) };
                    readers.entry(scope).or_insert(object);
                }
            });
        }
        Self(readers)
    }

    fn of(&self, request: &Request<'a>) -> Option<&'a Object> {
        let Self(readers) = self;
        let reader = |namespace, secret| readers.get(&Scope { namespace, secret }).copied();
        let in_namespace = |namespace| reader(namespace, Some(request.target.name)).or(reader(namespace, None));
        in_namespace(request.namespace).or(in_namespace(""))
    }
}

/// A variable such as `DB__raw` is the key with a prefix, but `bytes_raw` and `_rawest` are other words.
fn mentions_raw(text: &str) -> bool {
    text.match_indices(RAW).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + RAW.len()..]);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(|c: char| c.is_alphanumeric() || c == '_')
    })
}

/// Returns the name beside the key at `path`, if that is in a `secretKeyRef`.
fn named_secret<'a>(object: &'a Object, path: &str) -> Option<&'a str> {
    let reference = path.strip_suffix(".key").filter(|parent| parent.ends_with("secretKeyRef"))?;
    object.root.at_path(reference).get("name").non_empty_text()
}

pub fn publish<'a>(
    request: &Request<'a>,
    source: &str,
    readers: &RawReaders<'a>,
    draft: &mut Draft<'a>,
) -> Result<(), Obstacle> {
    let exclude_raw = request.spec.get("destination").get("transformation").get("excludeRaw");
    // The operator can also be told to leave it out everywhere, which only a live Secret shows.
    if exclude_raw.is_set() || request.live_secret_has(RAW) == Some(false) {
        return Ok(());
    }
    if request.spec.get("type").text() != Some("kv-v2") {
        draft.data.insert(RAW.into(), json!({"template": json_object(source)}));
        return Ok(());
    }
    const WHY: &str = "is not set, so the Secret has the key _raw with Vault's metadata, which no source gives";
    if let Some(reader) = readers.of(request) {
        return Err(exclude_raw.obstacle(format!("{WHY}, and {reader} may read it; set it to true once nothing does")));
    }
    let message = format!(
        "{WHY}; a running Secret keeps that key with its present values, which are never updated, and a new Secret \
         lacks it. Nothing in the input names the key; make sure that no program reads it"
    );
    draft.note(&exclude_raw, message);
    Ok(())
}
