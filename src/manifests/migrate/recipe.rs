//! Defines a *recipe*, which says how to make the value of one key, and writes it as a key of a SecretSource.

use std::fmt;

use super::{names::SourceNames, sources::SourceId};
use crate::api::{Decode, KeySpec};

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
}

/// One field of a source, passed through any number of template filters.
#[derive(Clone)]
pub struct Reference {
    pub source: SourceId,
    pub field: String,
    pub filters: Vec<Filter>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Filter {
    Base64Encode,
    Base64Decode,
    UrlEncode,
    Bcrypt,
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
            Self::Indent(width) => write!(f, "indent({width})"),
        }
    }
}

impl Reference {
    pub fn new(source: SourceId, field: &str) -> Self {
        Self { source, field: field.into(), filters: Vec::new() }
    }

    pub fn with_filter(&self, filter: Filter) -> Self {
        let mut filtered = self.clone();
        filtered.filters.push(filter);
        filtered
    }

    /// Writes it as a template tag, such as `{{ db.password | urlencode }}`.
    fn to_tag(&self, source_name: &str) -> String {
        let field = self.field.as_str();
        let is_identifier = field.starts_with(|c: char| c.is_ascii_alphabetic())
            && field.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let access = if is_identifier { format!(".{field}") } else { format!("[{}]", serde_json::Value::from(field)) };
        let filters: String = self.filters.iter().map(|filter| format!(" | {filter}")).collect();
        format!("{{{{ {source_name}{access}{filters} }}}}")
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
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Reference(reference) => Some(reference),
            Piece::Text(_) => None,
        })
    }

    /// Returns the field that the value is an exact copy of. The controller adopts live values only from such keys.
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
    fn literal_text(&self) -> Option<String> {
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
            spec.field = Some(reference.field.clone());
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
                Piece::Reference(reference) => reference.to_tag(names.name_of(reference.source)),
            };
        }
        template
    }
}

/// Replaces each `{` that could open a tag by a tag that prints it. That includes one at the end of the text, because
/// the next piece may start with a brace.
fn escape_braces(text: &str) -> String {
    let mut escaped = String::new();
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '{' && matches!(characters.peek(), None | Some('{' | '%' | '#')) {
            escaped.push_str(r#"{{ "{" }}"#);
        } else {
            escaped.push(character);
        }
    }
    escaped
}
