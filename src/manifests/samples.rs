//! Reads the sample values for `render`.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use serde_json::Value;

use super::{
    Finding,
    documents::Accept,
    node::{Content, Node},
    read::read_file,
};
use crate::{model::Values, providers::json::to_values};

/// The values of sources, each under `<source>` or `<name of its SecretSource>/<source>`.
#[derive(Default)]
pub struct Samples(BTreeMap<String, Arc<Values>>);

impl Samples {
    pub fn read(path: &Path) -> Result<Self, Finding> {
        let mut samples = BTreeMap::new();
        for document in read_file(path, Accept::AnyYaml)? {
            let refuse = |node: &Node, message| Finding::unreadable(&document.file, Some(node.line), message);
            if !matches!(document.root.content, Content::Map(_)) {
                return Err(refuse(&document.root, "must be a mapping from sources to their fields"));
            }
            for (name, fields) in document.root.entries() {
                let values = serde_json::from_str(&json_text(fields)).ok().and_then(to_values);
                let values = values.ok_or_else(|| refuse(fields, "a source must be a mapping of its fields"))?;
                samples.insert(name.into(), Arc::new(values));
            }
        }
        Ok(Self(samples))
    }

    /// The values for one source of the SecretSource called `owner`.
    pub fn get(&self, owner: &str, source: &str) -> Option<&Arc<Values>> {
        self.0.get(&format!("{owner}/{source}")).or_else(|| self.0.get(source))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

/// A node as a store would send it. Unlike [`Node::to_json`], this keeps a `null` and the spelling of a number, and takes
/// `no` and `007` for text.
fn json_text(node: &Node) -> String {
    let quoted = |text: &str| Value::from(text).to_string();
    let is_literal = |text| matches!(serde_json::from_str(text), Ok(Value::Bool(_) | Value::Number(_)));
    match &node.content {
        Content::Null => "null".into(),
        Content::Scalar { text, plain: true } if is_literal(text) => text.clone(),
        Content::Scalar { text, .. } => quoted(text),
        Content::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(json_text)).join(",")),
        Content::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| format!("{}:{}", quoted(key), json_text(value)));
            format!("{{{}}}", Vec::from_iter(entries).join(","))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Samples, Finding> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Samples::read(file.path())
    }

    #[test]
    fn a_sample_has_the_text_and_the_type_that_a_store_would_give() {
        let samples = read("db: {a: 2.50, b: '1', c: no, d: 007, e: null, f: [true, {x: y}]}\nweb/db: {}").unwrap();
        let db = samples.get("other", "db").unwrap();
        let texts: Vec<_> = db.fields.values().map(|value| str::from_utf8(value.expose()).unwrap()).collect();
        assert_eq!(texts, ["2.50", "1", "no", "007", r#"[true,{"x":"y"}]"#]);
        assert!(db.json_fields().eq(["a", "f"]) && db.nulls == ["e"]);
        assert!(samples.get("web", "db").unwrap().fields.is_empty());
    }

    #[test]
    fn another_shape_is_refused_without_its_value() {
        for text in ["hunter2", "db: hunter2", "db: [hunter2]"] {
            let message = read(text).err().unwrap().to_string();
            assert!(message.contains("must be a mapping") && !message.contains("hunter2"), "{message}");
        }
    }
}
