//! The values of a source, from a file that has been decrypted. Lists and mappings become JSON.

use std::collections::{BTreeMap, BTreeSet};

use zeroize::Zeroizing;

use super::{
    formats::File,
    invalid,
    tree::{Entries, Node},
};
use crate::{
    api::SopsFormat,
    material::Hidden,
    model::{Fault, FieldType, Reason, Values},
};

/// YAML's key for a mapping whose entries are defaults. SOPS keeps it as it is, and leaves it to the reader.
const MERGE_KEY: &str = "<<";

pub fn of(file: File) -> Result<Values, Fault> {
    let mut fields = BTreeMap::new();
    for mut document in file.documents {
        if file.format == SopsFormat::Yaml {
            merge(&mut document);
        }
        for (key, node) in document {
            let field = field(node)?;
            let differs = fields.insert(key, field.clone()).is_some_and(|earlier| earlier != field);
            // Of a variable that is set twice, a shell keeps the last value.
            if differs && file.format != SopsFormat::Dotenv {
                let message = "the file has a top-level key twice, with different values; split it into two files";
                return Err(Fault::stalled(Reason::DuplicateKey, message));
            }
        }
    }
    if file.format == SopsFormat::Binary && !fields.keys().eq(["data"]) {
        return Err(invalid("the file is not one that sops has encrypted as binary; remove format"));
    }
    let mut values = Values::default();
    for (key, field) in fields {
        match field {
            Some((text, type_)) => values.insert(key, text, type_),
            None => values.nulls.push(key),
        }
    }
    Ok(values)
}

/// Applies merge keys, at any depth.
fn merge(entries: &mut Entries) {
    entries.iter_mut().for_each(|(_, node)| merge_below(node));
    let is_merge = |(key, node): &(String, Node)| key == MERGE_KEY && matches!(node, Node::Map(_) | Node::List(_));
    let Some(place) = entries.iter().position(is_merge) else { return };
    let sources = match entries.remove(place).1 {
        Node::List(sources) => sources,
        source => vec![source],
    };
    let mut taken: BTreeSet<_> = entries.iter().map(|(key, _)| key.clone()).collect();
    for source in sources {
        if let Node::Map(defaults) = source {
            entries.extend(defaults.into_iter().filter(|(key, _)| taken.insert(key.clone())));
        }
    }
}

fn merge_below(node: &mut Node) {
    match node {
        Node::Map(entries) => merge(entries),
        Node::List(items) => items.iter_mut().for_each(merge_below),
        Node::Null | Node::Bool(_) | Node::Number(_) | Node::Text(_) => {}
    }
}

/// `None` for `null`.
fn field(node: Node) -> Result<Option<(Hidden, FieldType)>, Fault> {
    match node {
        Node::Null => Ok(None),
        Node::Text(text) => Ok(Some((text, FieldType::Text))),
        other => {
            let mut json = Zeroizing::new(Vec::new());
            write_json(&other, &mut json)?;
            Ok(Some((Hidden::new(json.as_slice()), FieldType::Json)))
        }
    }
}

fn write_json(node: &Node, json: &mut Vec<u8>) -> Result<(), Fault> {
    match node {
        Node::Null => json.extend(b"null"),
        Node::Bool(value) => json.extend(value.to_string().bytes()),
        Node::Number(text) => json.extend(text.bytes()),
        Node::Text(text) => write_string(text.expose(), json)?,
        Node::List(items) => {
            json.push(b'[');
            for (i, item) in items.iter().enumerate() {
                json.extend((i > 0).then_some(b','));
                write_json(item, json)?;
            }
            json.push(b']');
        }
        Node::Map(entries) => {
            json.push(b'{');
            for (i, (key, value)) in entries.iter().enumerate() {
                json.extend((i > 0).then_some(b','));
                write_string(key.as_bytes(), json)?;
                json.push(b':');
                write_json(value, json)?;
            }
            json.push(b'}');
        }
    }
    Ok(())
}

fn write_string(bytes: &[u8], json: &mut Vec<u8>) -> Result<(), Fault> {
    let written = str::from_utf8(bytes).ok().and_then(|text| serde_json::to_writer(json, text).ok());
    let message = "the file has a nested value that is not text; move it to the top level, or write it in base64";
    written.ok_or_else(|| Fault::stalled(Reason::NotText, message))
}
