//! Finds *rollers*: annotations and labels that differ in each render, such as `rollme: {{ randAlphaNum 5 }}` or the
//! time. A chart adds one so that every upgrade replaces the Pods. It must go, or the render would still vary.

use serde_json::{Value, json};

use super::{
    options::Options,
    renders::Renders,
    sensitive::SensitiveValues,
    times::{has_recent_time, is_shared_time_of_rendering},
};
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

pub struct RollerFinder<'a> {
    pub renders: &'a Renders,
    pub sensitive: &'a SensitiveValues,
    pub options: &'a Options,
}

impl RollerFinder<'_> {
    pub fn find<'a>(&self, object: &'a Object) -> Vec<MetadataEntry<'a>> {
        let varying_paths = self.renders.varying_paths(object);
        let mut rollers = Vec::new();
        for mapping in POD_METADATA.into_iter().chain([OWN_ANNOTATIONS]) {
            for (key, node) in object.root.at(mapping).entries() {
                let (entry, value) = (MetadataEntry { mapping, key }, node.text().unwrap_or_default());
                let is_roller = if varying_paths.contains(&entry.path()) {
                    self.means_nothing(object, entry)
                } else {
                    is_shared_time_of_rendering(value, self.options)
                };
                let is_selected_by =
                    mapping.ends_with("labels") && !object.root.at("spec.selector.matchLabels").get(key).is_null();
                if is_roller && !is_selected_by {
                    rollers.push(entry);
                }
            }
        }
        rollers
    }

    /// Something may read a document or the value of a key there, but hardly a time or one random word.
    fn means_nothing(&self, object: &Object, entry: MetadataEntry) -> bool {
        let versions = self.renders.versions(object).unwrap_or_else(|| vec![object]);
        let values: Vec<_> =
            versions.iter().filter_map(|version| version.root.at(entry.mapping).get(entry.key).text()).collect();
        // Random text may have any of these forms in some renders, so a form counts only if every render has it.
        let has_blanks = values.iter().all(|value| value.contains(char::is_whitespace));
        let is_document = values.iter().all(|value| value.starts_with(['{', '[']));
        let is_time = values.iter().all(|value| has_recent_time(value.as_bytes()));

        let is_word = !has_blanks && entry.mapping != OWN_ANNOTATIONS;
        let holds_secret = values.first().is_some_and(|value| self.sensitive.are_in_plain(value.as_bytes()));
        (is_word || entry.key.contains("checksum") || is_time) && !is_document && !holds_secret
    }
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
