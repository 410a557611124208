//! Says why an object is not converted.

use serde::de::DeserializeOwned;

use crate::manifests::{
    Object,
    check::{find_secret_material, parse_spec},
    node::ROOT_PATH,
    report::Report,
    sops,
};

/// The object goes on working under its own operator, so an obstacle is only a note.
#[derive(Clone)]
pub struct Obstacle {
    path: String,
    why: String,
    remedy: String,
}

impl Obstacle {
    /// `why` is a predicate of the field at `path`, and `remedy` is an imperative. Neither may quote a value.
    pub fn at(path: &str, why: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { path: path.into(), why: why.into(), remedy: remedy.into() }
    }

    pub fn new(why: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::at(ROOT_PATH, why, remedy)
    }

    pub fn unsupported(path: &str) -> Self {
        Self::at(path, "has no equivalent in a SecretSource", "remove it if nothing needs it")
    }

    pub fn report(&self, object: &Object, report: &mut Report) {
        let Self { path, why, remedy } = self;
        report.note_at(object, path, format!("{why}, so the {} stays as it is; {remedy}", object.kind()));
    }
}

/// Reads the spec of an object in the only API version that `T` describes. `T` must refuse unknown fields, since any
/// of them may matter.
pub fn read_spec<T: DeserializeOwned>(object: &Object, api_version: &str) -> Result<T, Obstacle> {
    if object.api_version() != api_version {
        return Err(Obstacle::at("apiVersion", format!("is not {api_version}"), "render it in that version"));
    }
    if sops::has_metadata(&object.root) {
        return Err(Obstacle::new("is encrypted", "decrypt it before migrate reads it"));
    }
    if !find_secret_material(object).is_empty() {
        return Err(Obstacle::new("holds a placeholder or a private key", "take that out"));
    }
    parse_spec(object).map_err(|finding| {
        let path = finding.field.unwrap_or_default();
        if finding.message.starts_with("unknown field") {
            Obstacle::unsupported(&path)
        } else {
            Obstacle::at(&path, format!("cannot be converted ({})", finding.message), "change it")
        }
    })
}
