//! Reads back the kustomize Component that `migrate` wrote.
//!
//! A Component adds SecretSources to a render, and patches the render to delete what they replace. `check` compares
//! a Component with a newer render, and a later run of `migrate` keeps the choices that it records.

mod field_patch;
mod mismatches;
mod output;
mod text_digest;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde_json::Value;

use self::field_patch::ParsedFieldPatch;
pub use self::{
    output::{Output, UNOWNED_ANNOTATION, known_keys},
    text_digest::{MASK, Omissions, TEXT_ANNOTATION, TextDigest, lines_without_pem, masked, public_part, without_user},
};

use super::{
    Finding, Object,
    check::parse_spec,
    documents::{Accept, parse_objects},
    node::Node,
    read::{KUSTOMIZATION_FILES, read},
};
use crate::api::{GROUP, SecretSourceSpec};

/// This annotation of a SecretSource names the file that its `sops` source is a copy of, from the Component's folder.
pub const SOPS_FILE_ANNOTATION: &str = "migrate.secretsource.dev/sops-file";

pub struct Component {
    folder: PathBuf,
    /// The objects that the Component adds.
    pub resources: Vec<Object>,
    /// The strategic merge patches, by the name of their object.
    patches: BTreeMap<String, Vec<Object>>,
    /// The JSON patches, by the name of their object.
    field_patches: BTreeMap<String, Vec<ParsedFieldPatch>>,
    /// The SecretSources among `resources`.
    secret_sources: Vec<ParsedSecretSource>,
    /// The indices of the SecretSources that publish a Secret, by its name.
    publishers: BTreeMap<String, Vec<usize>>,
}

struct ParsedSecretSource {
    object: Object,
    spec: SecretSourceSpec,
}

impl Component {
    pub fn read(folder: &Path) -> Result<Self, Finding> {
        let Some(file) = KUSTOMIZATION_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
            return Err(Finding::unreadable(&folder.display().to_string(), None, "has no kustomization.yaml"));
        };
        let mut resources = Vec::new();
        let mut patches = BTreeMap::<_, Vec<_>>::new();
        let mut field_patches = BTreeMap::<_, Vec<_>>::new();
        for kustomization in read(&file).into_result()? {
            for path in kustomization.root.get("resources").items().iter().filter_map(Node::text) {
                resources.extend(read(&folder.join(path)).into_result()?);
            }
            for entry in kustomization.root.get("patches").items() {
                if entry.get("target").is_null() {
                    for patch in read_patch(entry, &kustomization, folder)? {
                        patches.entry(patch.name().to_owned()).or_default().push(patch);
                    }
                } else if let Some(patch) = ParsedFieldPatch::parse(entry, &kustomization) {
                    field_patches.entry(patch.name.clone()).or_default().push(patch);
                }
            }
        }

        let mut secret_sources = Vec::new();
        let mut publishers = BTreeMap::<_, Vec<_>>::new();
        for object in resources.iter().filter(|object| object.is(GROUP, "SecretSource")) {
            let spec: SecretSourceSpec = parse_spec(object)?;
            for secret in spec.outputs().iter() {
                publishers.entry(secret.name(object.name()).to_owned()).or_default().push(secret_sources.len());
            }
            secret_sources.push(ParsedSecretSource { object: object.clone(), spec });
        }
        Ok(Self { folder: folder.into(), resources, patches, field_patches, secret_sources, publishers })
    }

    fn patches_for<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        self.patches.get(object.name()).into_iter().flatten().filter(move |patch| is_same_object(patch, object))
    }

    fn field_patches_for<'s>(&'s self, object: &Object) -> Vec<&'s ParsedFieldPatch> {
        self.field_patches.get(object.name()).into_iter().flatten().filter(|patch| patch.is_for(object)).collect()
    }

    /// Whether the Component replaces or removes the field at `path` of a rendered object.
    pub fn patches_field(&self, object: &Object, path: &str) -> bool {
        self.field_patches_for(object).iter().any(|patch| patch.covers(object, path))
    }

    /// Returns what the Component puts in the place of the list item at `path`, such as an environment variable.
    pub fn replacement_of_item(&self, object: &Object, path: &str) -> Option<&Value> {
        self.field_patches_for(object).into_iter().find_map(|patch| patch.replacement_of_item(object, path))
    }

    /// Whether the Component gives a rendered object this annotation.
    pub fn annotates(&self, object: &Object, key: &str) -> bool {
        self.patches_for(object).any(|patch| patch.annotation(key).is_some())
    }

    pub fn deletes(&self, object: &Object) -> bool {
        self.patches_for(object).any(|patch| patch.root.get("$patch").text() == Some("delete"))
    }

    /// Returns every Secret that the Component publishes, each with its SecretSource.
    pub fn outputs(&self) -> impl Iterator<Item = (&Object, Output<'_>)> {
        self.secret_sources.iter().flat_map(|parsed| Output::all(parsed).map(|output| (&parsed.object, output)))
    }

    /// Returns the Secret that the Component publishes in place of a rendered one.
    pub fn output_for(&self, rendered: &Object) -> Option<Output<'_>> {
        self.publishers
            .get(rendered.name())?
            .iter()
            .find_map(|index| Output::find(&self.secret_sources[*index], rendered))
    }
}

/// Reads one entry of a kustomization's `patches`, which either names a file or holds the patch itself.
fn read_patch(entry: &Node, kustomization: &Object, folder: &Path) -> Result<Vec<Object>, Finding> {
    if let Some(path) = entry.get("path").text() {
        return read(&folder.join(path)).into_result();
    }
    let inline = entry.get("patch");
    let Some(text) = inline.text() else { return Ok(Vec::new()) };
    let mut patches = parse_objects(&kustomization.file, text.as_bytes(), Accept::ObjectsOnly)
        .map_err(|error| Finding { line: error.line.map(|line| line + inline.line), ..error })?;
    for patch in &mut patches {
        patch.root.shift_lines(inline.line);
    }
    Ok(patches)
}

/// Compares as kustomize does when it matches a patch to an object: a missing namespace means `default`.
fn is_same_object(a: &Object, b: &Object) -> bool {
    a.api_version() == b.api_version()
        && a.kind() == b.kind()
        && a.name() == b.name()
        && a.namespace().unwrap_or("default") == b.namespace().unwrap_or("default")
}
