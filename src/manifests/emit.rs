//! Writes YAML that people will read and commit.

use serde::{Serialize, Serializer};
use serde_json::Value;

/// These keys come first in a mapping, in this order. The others follow in alphabetical order.
const LEADING_KEYS: [&str; 20] = [
    "op",
    "target",
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "namespace",
    "type",
    "labels",
    "annotations",
    "adopt",
    "sources",
    "secrets",
    "resources",
    "include",
    "issuer",
    "services",
    "from",
    "field",
    "template",
];

/// In a spec, an empty mapping under one of these keys means the same as no key.
const OPTIONAL_MAPPINGS: [&str; 3] = ["labels", "annotations", "data"];

/// Serialises a value with the keys of each mapping in the order of [`LEADING_KEYS`].
struct Ordered<'a>(&'a Value);

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Ordered)),
            Value::Object(entries) => {
                let mut entries: Vec<_> = entries.iter().map(|(key, value)| (key, Ordered(value))).collect();
                entries.sort_by_key(|(key, _)| rank(key));
                serializer.collect_map(entries)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

fn rank(key: &str) -> usize {
    LEADING_KEYS.iter().position(|leading| *leading == key).unwrap_or(LEADING_KEYS.len())
}

pub fn yaml(value: &Value) -> Result<String, serde_saphyr::SerializeError> {
    let options = serde_saphyr::ser_options! { compact_list_indent: false, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&Ordered(value), options)
}

/// Removes the fields that are not set from a serialised spec. An empty mapping that has a meaning, such as
/// `password: {}`, stays.
pub fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                prune(item);
            }
        }
        Value::Object(entries) => {
            for value in entries.values_mut() {
                prune(value);
            }
            entries.retain(|key, value| !is_unset(key, value));
        }
        _ => {}
    }
}

fn is_unset(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty() && OPTIONAL_MAPPINGS.contains(&key),
        _ => false,
    }
}
