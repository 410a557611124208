//! Reads back the kustomize Component that `migrate` wrote.
//!
//! A Component adds SecretSources to a render, and patches the render to delete what they replace. `check` compares
//! a Component with a newer render, and a later run of `migrate` keeps the choices that it records.

mod mismatches;
mod output;

use std::path::Path;

pub use output::{Output, UNOWNED_ANNOTATION};

use super::{
    Finding, Object,
    check::parse_spec,
    documents::{Accept, parse_objects},
    node::Node,
    read::{KUSTOMIZATION_FILES, read},
};
use crate::api::{GROUP, SecretSourceSpec};

pub struct Component {
    /// The objects that the Component adds.
    pub resources: Vec<Object>,
    patches: Vec<Object>,
    /// The SecretSources among `resources`.
    secret_sources: Vec<ParsedSecretSource>,
}

struct ParsedSecretSource {
    name: String,
    namespace: Option<String>,
    /// The value of [`UNOWNED_ANNOTATION`].
    unowned_keys: Option<String>,
    spec: SecretSourceSpec,
}

impl ParsedSecretSource {
    fn parse(object: &Object) -> Result<Self, Finding> {
        Ok(Self {
            name: object.name().into(),
            namespace: object.namespace().map(String::from),
            unowned_keys: object.annotation(UNOWNED_ANNOTATION).map(String::from),
            spec: parse_spec(object)?,
        })
    }
}

impl Component {
    pub fn read(folder: &Path) -> Result<Self, Finding> {
        let Some(file) = KUSTOMIZATION_FILES.iter().map(|name| folder.join(name)).find(|file| file.is_file()) else {
            return Err(Finding::unreadable(&folder.display().to_string(), None, "has no kustomization.yaml"));
        };
        let mut resources = Vec::new();
        let mut patches = Vec::new();
        for kustomization in read(&file).into_result()? {
            for path in kustomization.root.get("resources").items().iter().filter_map(Node::text) {
                resources.extend(read(&folder.join(path)).into_result()?);
            }
            for entry in kustomization.root.get("patches").items() {
                patches.extend(read_patch(entry, &kustomization, folder)?);
            }
        }
        let secret_sources = resources.iter().filter(|object| object.is(GROUP, "SecretSource"));
        let secret_sources = secret_sources.map(ParsedSecretSource::parse).collect::<Result<_, _>>()?;
        Ok(Self { resources, patches, secret_sources })
    }

    fn patches_for<'a>(&'a self, object: &'a Object) -> impl Iterator<Item = &'a Object> {
        self.patches.iter().filter(move |patch| is_same_object(patch, object))
    }

    pub fn deletes(&self, object: &Object) -> bool {
        self.patches_for(object).any(|patch| patch.root.get("$patch").text() == Some("delete"))
    }

    /// Returns every Secret that the Component publishes, each with its SecretSource.
    pub fn outputs(&self) -> impl Iterator<Item = (&Object, Output<'_>)> {
        let objects = self.resources.iter().filter(|object| object.is(GROUP, "SecretSource"));
        objects
            .zip(&self.secret_sources)
            .flat_map(|(object, parsed)| Output::all(parsed).map(move |output| (object, output)))
    }

    /// Returns the Secret that the Component publishes in place of a rendered one.
    pub fn output_for(&self, rendered: &Object) -> Option<Output<'_>> {
        self.secret_sources.iter().find_map(|secret_source| Output::find(secret_source, rendered))
    }
}

/// Reads one entry of a kustomization's `patches`, which either names a file or holds the patch itself.
fn read_patch(entry: &Node, kustomization: &Object, folder: &Path) -> Result<Vec<Object>, Finding> {
    // `migrate` writes no patch with a target. Such a patch is the user's own, and may be a JSON patch.
    if !entry.get("target").is_null() {
        return Ok(Vec::new());
    }
    if let Some(path) = entry.get("path").text() {
        return read(&folder.join(path)).into_result();
    }
    let inline = entry.get("patch");
    let Some(text) = inline.text() else { return Ok(Vec::new()) };
    // Blank lines in front give the patch the line numbers that it has in the kustomization.
    let padded = "\n".repeat(inline.line) + text;
    parse_objects(&kustomization.file, padded.as_bytes(), Accept::ObjectsOnly)
}

/// Compares as kustomize does when it matches a patch to an object: a missing namespace means `default`.
fn is_same_object(a: &Object, b: &Object) -> bool {
    a.api_version() == b.api_version()
        && a.kind() == b.kind()
        && a.name() == b.name()
        && a.namespace().unwrap_or("default") == b.namespace().unwrap_or("default")
}
