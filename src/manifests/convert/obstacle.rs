//! Says why an object is not converted.

use serde::de::DeserializeOwned;

use crate::manifests::{
    Finding, Object,
    check::{find_secret_material, parse_spec},
    finding::Rule,
    node::ROOT_PATH,
    report::Report,
    sops,
};

/// Why an object cannot be converted exactly, and what the user can do about that. It never quotes a value.
#[derive(Clone)]
pub enum Obstacle {
    /// It is in the object for which it is reported.
    Own { path: String, message: String },
    /// It knows its object, which may be another, such as the store that an ExternalSecret refers to.
    Located(Box<Finding>),
}

impl Obstacle {
    /// `why` is a predicate of the field at `path`, and `remedy` is an imperative.
    pub fn at(path: &str, why: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Own { path: path.into(), message: format!("{}; {}", why.into(), remedy.into()) }
    }

    pub fn new(why: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::at(ROOT_PATH, why, remedy)
    }

    pub fn unsupported(path: &str) -> Self {
        Self::at(path, "has no equivalent in a SecretSource", "remove it if nothing needs it")
    }

    /// `message` is a predicate of the field at `path`, a semicolon, and an imperative.
    pub fn in_object(object: &Object, path: &str, message: impl Into<String>) -> Self {
        Self::Located(Box::new(object.finding_at(Rule::Migration, path, message)))
    }

    /// The object goes on working under its own operator, so this is only a note.
    pub fn report(&self, object: &Object, report: &mut Report) {
        report.notes.push(self.finding(object, "stays as it is"));
    }

    /// `outcome` is a predicate that says what becomes of `object`.
    pub fn finding(&self, object: &Object, outcome: &str) -> Finding {
        let mut finding = match self {
            Self::Own { path, message } => object.finding_at(Rule::Migration, path, message),
            Self::Located(finding) => Finding::clone(finding),
        };
        let name = object.to_string();
        let subject = if finding.object.as_ref() == Some(&name) { format!("the {}", object.kind()) } else { name };
        finding.message += &format!(". For now {subject} {outcome}");
        finding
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
