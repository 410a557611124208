//! Takes values from a helm-secrets file, which holds a chart's values encrypted by SOPS.
//!
//! The chart is rendered with a *dummy* for each encrypted value, and with other dummies in later renders. So such a
//! value varies, and is found wherever the chart puts it, as a generated one is. One more render has the real values.
//! With it, [`verify`] proves that the recipes give what the chart would.

mod verify;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    draws::Draws,
    group::Group,
    known::{KnownValue, Origin},
    recipe::Reference,
    renders::Renders,
    sources::Sources,
};
use crate::{
    api::limits,
    manifests::{
        Object,
        convert::{
            Step,
            sops_secrets::{EncryptedFile, key_steps, sops_source},
        },
        documents::{Accept, parse_objects},
        encoding::{as_text, hex_digests},
        json_patch::pointer,
        node::Node,
        sops,
    },
};

/// The plus sign shows where a chart encodes a value for a URL.
const DUMMY_PREFIX: &str = "dummy+";
const SHORTEST_DUMMY: usize = 16;

pub struct SopsValues {
    /// The path of the file, from the Component's folder.
    pub path: String,
    file: EncryptedFile,
    decrypted: Value,
    leaves: Vec<Leaf>,
    /// The render with the real values.
    pub real_render: Vec<Object>,
}

/// One encrypted text or number. A switch is no secret, and decides what the chart renders, so it gets no dummy.
struct Leaf {
    steps: Vec<Value>,
    pointer: String,
    real: Value,
}

impl Leaf {
    /// The first two renders have the same dummies. What differs between those two is random.
    fn dummy(&self, render: usize) -> Value {
        let [digest, _sha1] = hex_digests(format!("{}#{}", self.pointer, render.saturating_sub(1)).as_bytes());
        let Some(real) = self.real.as_str() else {
            // This is a valid port, and Helm prints it without an exponent.
            return (10_000 + digest.bytes().fold(0, |sum, byte| (sum * 31 + u32::from(byte)) % 50_000)).into();
        };
        // A chart may check the length of a key. The ciphertext shows that length anyway.
        let letters = DUMMY_PREFIX.chars().chain(digest.chars().cycle());
        letters.take(real.len().clamp(SHORTEST_DUMMY, limits::PASSWORD_LENGTH as usize)).collect::<String>().into()
    }
}

impl SopsValues {
    /// `decrypted` is the JSON that `sops` makes of `text`.
    pub fn new(path: String, text: &str, decrypted: Value) -> Result<Self, String> {
        if text.len() > limits::SOPS_TEXT_BYTES {
            return Err(format!("is larger than the limit of {} KiB", limits::SOPS_TEXT_BYTES >> 10));
        }
        let documents = parse_objects(&path, text.as_bytes(), Accept::AnyYaml).map_err(|error| error.message)?;
        let [file] = documents.as_slice() else { return Err("must be one YAML or JSON document".into()) };
        let mut leaves = Vec::new();
        collect_leaves(&decrypted, &file.root, file, &mut Vec::new(), &mut leaves);
        Ok(Self { path, file: sops_source(text)?, decrypted, leaves, real_render: Vec::new() })
    }

    pub fn real_values(&self) -> &Value {
        &self.decrypted
    }

    /// Returns the file's values with the dummies of a render. Those of render 0 are the ones to deploy with.
    pub fn dummy_values(&self, render: usize) -> Value {
        let mut values = self.decrypted.clone();
        for leaf in &self.leaves {
            if let Some(value) = values.pointer_mut(&leaf.pointer) {
                *value = leaf.dummy(render);
            }
        }
        values
    }

    /// Drafts the `sops` source, and makes each dummy a known value.
    pub(super) fn draft_source(&self, renders: &Renders, sources: &mut Sources) {
        let source = sources.add(self.file.source.clone(), "values");
        for leaf in &self.leaves {
            let Some((Value::String(field), steps)) = leaf.steps.split_first() else { continue };
            let reference = Reference { steps: steps.into(), ..Reference::new(source, field) };
            let value = Draws::new((0..renders.count()).map(|render| as_text(&leaf.dummy(render))));
            sources.known.add(KnownValue { value, reference, origin: Origin::Replaced }, None);
        }
    }

    /// Returns the steps that let the groups' SecretSources open the file.
    pub(super) fn key_steps(&self, groups: &[Group]) -> Vec<Step> {
        let readers = groups.iter().filter(|group| group.reads_sops_file());
        let namespaces: BTreeSet<_> = readers.map(|group| group.namespace).collect();
        namespaces.into_iter().flat_map(|namespace| key_steps(namespace, &self.file.keys)).collect()
    }

    /// Returns the dummies of the first render, by their pointers.
    pub(super) fn first_dummies(&self) -> BTreeMap<&str, String> {
        self.leaves.iter().map(|leaf| (leaf.pointer.as_str(), as_text(&leaf.dummy(0)))).collect()
    }
}

/// `encrypted` is the node of `file` that `decrypted` was made from.
fn collect_leaves(decrypted: &Value, encrypted: &Node, file: &Object, steps: &mut Vec<Value>, leaves: &mut Vec<Leaf>) {
    let mut descend = |step: Value, value: &Value, node: &Node| {
        steps.push(step);
        collect_leaves(value, node, file, steps, leaves);
        steps.pop();
    };
    match decrypted {
        Value::Object(entries) => {
            entries.iter().for_each(|(key, value)| descend(key.as_str().into(), value, encrypted.get(key)))
        }
        Value::Array(items) => {
            // SOPS keeps a comment in a list as an item of its own.
            let nodes = encrypted
                .items()
                .iter()
                .filter(|node| !node.text().is_some_and(|text| text.ends_with("type:comment]")));
            items.iter().zip(nodes).enumerate().for_each(|(index, (value, node))| descend(index.into(), value, node));
        }
        Value::String(_) | Value::Number(_) if encrypted.text().is_none_or(|text| sops::is_encrypted(file, text)) => {
            let names: Vec<_> = steps.iter().map(as_text).collect();
            leaves.push(Leaf {
                steps: steps.clone(),
                pointer: pointer(names.iter().map(String::as_str)),
                real: decrypted.clone(),
            });
        }
        _ => {}
    }
}
