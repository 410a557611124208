//! Finds *rollers*: annotations and labels that differ in each render, such as `rollme: {{ randAlphaNum 5 }}` or the
//! time. A chart adds one so that every upgrade replaces the Pods. It must go, or the render would still vary.

use serde_json::{Value, json};

use super::{renders::Renders, sensitive::SensitiveValues, times::is_recent_time};
use crate::manifests::{Object, patch::Patch};

pub const POD_ANNOTATIONS: &str = "spec.template.metadata.annotations";
const POD_METADATA: [&str; 4] = [
    POD_ANNOTATIONS,
    "spec.template.metadata.labels",
    "spec.jobTemplate.spec.template.metadata.annotations",
    "spec.jobTemplate.spec.template.metadata.labels",
];
/// The random text of an object's own annotation may mean something, so only a checksum or a time goes there.
const OWN_ANNOTATIONS: &str = "metadata.annotations";

/// One annotation or label.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MetadataEntry<'a> {
    /// The path of the mapping that has it.
    pub mapping: &'static str,
    pub key: &'a str,
}

impl MetadataEntry<'_> {
    pub fn path(&self) -> String {
        format!("{}.{}", self.mapping, self.key)
    }
}

/// An entry that holds the value of a key is no roller, because something may read it there.
pub fn find_rollers<'a>(object: &'a Object, renders: &Renders, sensitive: &SensitiveValues) -> Vec<MetadataEntry<'a>> {
    let varying_paths = renders.varying_paths(object);
    let mut rollers = Vec::new();
    for mapping in POD_METADATA.into_iter().chain([OWN_ANNOTATIONS]) {
        for (key, node) in object.root.at(mapping).entries() {
            let (entry, value) = (MetadataEntry { mapping, key }, node.text().unwrap_or_default());
            let is_word = !value.contains(char::is_whitespace) && !value.starts_with(['{', '[']);
            let is_random = varying_paths.contains(&entry.path())
                && is_word
                && (mapping != OWN_ANNOTATIONS || key.contains("checksum"))
                && !sensitive.are_in_plain(value.as_bytes());
            if is_random || is_recent_time(value) {
                rollers.push(entry);
            }
        }
    }
    rollers
}

/// Makes the patch that removes the entries, if there are any.
pub fn removal<'a>(object: &'a Object, entries: &[MetadataEntry]) -> Option<Patch<'a>> {
    let mut body = json!({});
    for entry in entries {
        let mapping = entry.mapping.split('.').fold(&mut body, |value, key| &mut value[key]);
        mapping[entry.key] = Value::Null;
    }
    (!entries.is_empty()).then(|| Patch { object, body, fields: entries.iter().map(MetadataEntry::path).collect() })
}
