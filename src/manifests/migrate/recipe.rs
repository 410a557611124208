//! Defines a *recipe*, which says how to make the value of one key, and writes it as a key of a SecretSource.

use std::fmt;

use serde_json::Value;

use super::{names::SourceNames, sources::SourceId};
use crate::{
    api::{Decode, KeySpec},
    manifests::{encoding::as_text, json_patch::pointer},
    template::escape_braces,
};

/// Names the field in Vault for the text between the other parts of a key. The numbers start at 1.
pub fn piece_field(key: &str, number: usize) -> String {
    format!("{key}.{number}")
}

pub fn is_piece_field(field: &str, key: &str) -> bool {
    let number = field.rsplit_once('.').and_then(|(_, number)| number.parse().ok());
    number.is_some_and(|number| piece_field(key, number) == field)
}

/// The value is the pieces, joined. A recipe without pieces makes an empty value.
#[derive(Clone, Default)]
pub struct Recipe {
    pub pieces: Vec<Piece>,
    /// If it is set, the pieces make an encoded text, and the value is what that decodes to.
    pub decode: Option<Decode>,
}

#[derive(Clone)]
pub enum Piece {
    /// Text that is written into the SecretSource, and so ends up in git.
    Text(String),
    Reference(Reference),
    /// The base64 of these pieces, joined.
    Base64(Vec<Piece>),
}

/// One field of a source, passed through any number of template filters.
#[derive(Clone)]
pub struct Reference {
    pub source: SourceId,
    pub field: String,
    /// The keys and indices that lead to a value inside the field, if that is a document.
    pub steps: Vec<Value>,
    pub filters: Vec<Filter>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Filter {
    Base64Encode,
    Base64Decode,
    UrlEncode,
    Bcrypt,
    Sha256,
    /// The width is kept as the digits that the placeholder has.
    Indent(String),
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Base64Encode => f.write_str("b64encode"),
            Self::Base64Decode => f.write_str("b64decode"),
            Self::UrlEncode => f.write_str("urlencode"),
            Self::Bcrypt => f.write_str("bcrypt"),
            Self::Sha256 => f.write_str("sha256"),
            Self::Indent(width) => write!(f, "indent({width})"),
        }
    }
}

impl Reference {
    pub fn new(source: SourceId, field: &str) -> Self {
        Self { source, field: field.into(), steps: Vec::new(), filters: Vec::new() }
    }

    pub fn with_filter(&self, filter: Filter) -> Self {
        let mut filtered = self.clone();
        filtered.filters.push(filter);
        filtered
    }

    /// Writes it as the inside of a template's tag, such as `db.password | urlencode`.
    fn to_expression(&self, names: &SourceNames) -> String {
        let field = Value::from(self.field.as_str());
        let access: String = std::iter::once(&field).chain(&self.steps).map(access).collect();
        let filters: String = self.filters.iter().map(|filter| format!(" | {filter}")).collect();
        format!("{}{access}{filters}", names.name_of(self.source))
    }

    pub fn to_pointer(&self) -> String {
        let steps: Vec<_> = self.steps.iter().map(as_text).collect();
        pointer(std::iter::once(&self.field).chain(&steps).map(String::as_str))
    }
}

/// Writes one step into a value, as `.name`, `["tls.crt"]` or `[0]`.
fn access(step: &Value) -> String {
    let is_identifier = |name: &&str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    match step.as_str().filter(is_identifier) {
        Some(name) => format!(".{name}"),
        None => format!("[{step}]"),
    }
}

impl Piece {
    pub fn references(&self) -> Vec<&Reference> {
        match self {
            Self::Text(_) => Vec::new(),
            Self::Reference(reference) => vec![reference],
            Self::Base64(pieces) => pieces.iter().flat_map(Self::references).collect(),
        }
    }

    fn to_expression(&self, names: &SourceNames) -> String {
        match self {
            Self::Text(text) => Value::from(text.as_str()).to_string(),
            Self::Reference(reference) => reference.to_expression(names),
            Self::Base64(pieces) => {
                let joined: Vec<_> = pieces.iter().map(|piece| piece.to_expression(names)).collect();
                format!("({}) | {}", joined.join(" ~ "), Filter::Base64Encode)
            }
        }
    }
}

impl Recipe {
    pub fn text(text: impl Into<String>) -> Self {
        Self { pieces: vec![Piece::Text(text.into())], decode: None }
    }

    pub fn reference(reference: Reference) -> Self {
        Self { pieces: vec![Piece::Reference(reference)], decode: None }
    }

    pub fn decoded_from_base64(self) -> Self {
        Self { decode: Some(Decode::Base64), ..self }
    }

    pub fn references(&self) -> impl Iterator<Item = &Reference> {
        self.pieces.iter().flat_map(Piece::references)
    }

    /// Returns the field that the value is an exact copy of.
    pub fn copied_field(&self) -> Option<&Reference> {
        if self.decode.is_some() { None } else { self.sole_unfiltered_reference() }
    }

    fn sole_unfiltered_reference(&self) -> Option<&Reference> {
        match self.pieces.as_slice() {
            [Piece::Reference(reference)] if reference.filters.is_empty() => Some(reference),
            _ => None,
        }
    }

    /// Returns the value of a recipe that refers to no source.
    pub fn literal_text(&self) -> Option<String> {
        let mut literal = String::new();
        for piece in &self.pieces {
            let Piece::Text(text) = piece else { return None };
            literal += text;
        }
        Some(literal)
    }

    /// Writes the recipe in the simplest form that can express it: `from`, `value` or `template`.
    pub fn to_key_spec(&self, names: &SourceNames) -> KeySpec {
        let mut spec = KeySpec { decode: self.decode, ..Default::default() };
        if let Some(reference) = self.sole_unfiltered_reference() {
            spec.from = Some(names.name_of(reference.source).into());
            if reference.steps.is_empty() {
                spec.field = Some(reference.field.clone());
            } else {
                spec.pointer = Some(reference.to_pointer());
            }
        } else if let Some(text) = self.literal_text() {
            spec.value = Some(text);
        } else {
            spec.template = Some(self.to_template(names));
        }
        spec
    }

    fn to_template(&self, names: &SourceNames) -> String {
        let mut template = String::new();
        for piece in &self.pieces {
            template += &match piece {
                Piece::Text(text) => escape_braces(text),
                Piece::Reference(_) | Piece::Base64(_) => format!("{{{{ {} }}}}", piece.to_expression(names)),
            };
        }
        template
    }
}
