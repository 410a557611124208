//! Takes values from a helm-secrets file, which holds a chart's values encrypted by SOPS.
//!
//! The chart is rendered with a *dummy* for each encrypted value, and with other dummies in later renders. So such a
//! value varies, and is found wherever the chart puts it, as a generated one is. One more render has the real values.
//! It only serves to prove that the recipes give what the chart would.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    draws::Draws,
    known::{Form, KnownValue, Origin},
    leftovers::Patched,
    recipe::{Filter, Piece, Recipe, Reference},
    renders::Renders,
    secrets::Secret,
    sources::Sources,
};
use crate::{
    api::{Source, limits},
    manifests::{
        Object,
        convert::{
            Step,
            sops_secrets::{EncryptedFile, key_steps, sops_source},
        },
        documents::{Accept, parse_objects},
        encoding::{hex_digests, to_base64},
        json_patch::pointer,
        node::Node,
        object::ObjectId,
        report::Report,
        search::find,
        secret, sops,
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

    /// Returns the steps that let the SecretSources of a namespace open the file.
    pub(super) fn key_steps(&self, namespace: &str) -> Vec<Step> {
        key_steps(namespace, &self.file.keys)
    }

    /// Returns the dummies of the first render, by their pointers.
    pub(super) fn first_dummies(&self) -> BTreeMap<&str, String> {
        self.leaves.iter().map(|leaf| (leaf.pointer.as_str(), as_text(&leaf.dummy(0)))).collect()
    }

    fn real_objects(&self) -> BTreeMap<ObjectId<'_>, &Object> {
        self.real_render.iter().map(|object| (object.id(), object)).collect()
    }

    /// Takes its recipe from each key to which it would give another value than the chart does.
    pub(super) fn verify_recipes(&self, secrets: &mut [Secret], sources: &Sources, report: &mut Report) {
        let real_objects = self.real_objects();
        for secret in secrets {
            let real_entries =
                real_objects.get(&secret.object.id()).map(|real| secret::entries(real)).unwrap_or_default();
            let has_same_keys = real_entries.keys().eq(secret.keys.iter().map(|key| &key.name));
            for key in &mut secret.keys {
                let Some(recipe) = key.recipe.as_ref().filter(|_| !key.has_placeholder) else { continue };
                let real = real_entries.get(key.name).and_then(secret::Entry::value).filter(|_| has_same_keys);
                if !real.is_some_and(|real| self.could_give(recipe, &real, sources)) {
                    let message = "is made from the SOPS file in a way that migrate does not know, such as quoting or \
                                   indenting; put the whole value into that file, or write its template by hand";
                    report.problem_at(secret.object, &key.entry.field, message);
                    key.recipe = None;
                }
            }
        }
    }

    /// Whether `value` has the known pieces of the recipe in their order, with other text only for the unknown ones.
    fn could_give(&self, recipe: &Recipe, value: &[u8], sources: &Sources) -> bool {
        let encoded = recipe.decode.map(|_| to_base64(value));
        let mut rest = encoded.as_ref().map_or(value, String::as_bytes);
        let mut may_skip = false;
        for piece in &recipe.pieces {
            let Some(text) = self.real_text(piece, sources) else {
                may_skip = true;
                continue;
            };
            let Some(start) = find(rest, &text).filter(|start| may_skip || *start == 0) else { return false };
            rest = &rest[start + text.len()..];
            may_skip = false;
        }
        may_skip || rest.is_empty()
    }

    /// Returns `None` for a piece that is generated or salted.
    fn real_text(&self, piece: &Piece, sources: &Sources) -> Option<Vec<u8>> {
        let reference = match piece {
            Piece::Text(text) => return Some(text.as_bytes().into()),
            Piece::Reference(reference) => reference,
            Piece::Base64(pieces) => {
                let texts: Option<Vec<_>> = pieces.iter().map(|piece| self.real_text(piece, sources)).collect();
                return Some(to_base64(&texts?.concat()).into());
            }
        };
        let draft = &sources[reference.source];
        let text = match draft.source {
            Source::Sops(_) => as_text(self.decrypted.pointer(&reference.to_pointer())?).into_bytes(),
            _ => draft.to_store.get(&reference.field).filter(|_| !sources.is_salted(reference))?.expose().into(),
        };
        reference.filters.iter().try_fold(text, |text, filter| match filter {
            Filter::Base64Encode => Some(Form::Base64.apply(&text)),
            Filter::UrlEncode => Some(Form::UrlEncoded.apply(&text)),
            Filter::Sha256 => Some(Form::Sha256.apply(&text)),
            Filter::Base64Decode | Filter::Bcrypt | Filter::Indent(_) => None,
        })
    }

    /// Reports what the chart renders in another way for dummies than for the real values, apart from the fields that
    /// vary anyway.
    pub(super) fn verify_objects(&self, renders: &Renders, patched: &Patched, report: &mut Report) {
        const DIFFERS: &str =
            "depends on a value of the SOPS file, so a dummy changes it; move that value to plain values";
        let mut real_objects = self.real_objects();
        for object in &renders.first {
            let real = real_objects.remove(&object.id());
            if patched.is_gone(object) || renders.versions(object).is_none() {
                continue;
            }
            let Some(real) = real else {
                report.problem(object, DIFFERS);
                continue;
            };
            let varying_paths = renders.varying_paths(object);
            for path in object.root.differences(&real.root).iter().filter(|path| !varying_paths.contains(*path)) {
                report.problem_at(object, path, DIFFERS);
            }
        }
        if renders.not_in_first().is_empty() {
            real_objects.into_values().for_each(|object| report.problem(object, DIFFERS));
        }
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

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
