//! Simple templates, which are only a sequence of text and fields, so that their output can be taken apart again.

use minijinja::machinery::ast::{Expr, Stmt};
use percent_encoding::{percent_decode, percent_encode};

use super::{MAX_TEXT_BYTES, engine, filters::ESCAPED, tags::Tags};
use crate::material::{Hidden, decode_base64, encode_base64};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Plain text, or a tag that holds only a string, such as `{{ "{" }}`.
    Text(String),
    Field(FieldTag),
}

/// A tag such as `{{ admin.value | b64encode }}` or `{{ vault["config.yaml"] }}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldTag {
    pub source: String,
    pub field: String,
    /// In the order in which they are applied. `Bcrypt` can only be the last.
    pub filters: Vec<Filter>,
}

/// The filters that a simple template may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    B64Encode,
    UrlEncode,
    Bcrypt,
}

/// Splits a simple template into its pieces, of which no two neighbours are both text. Gives `None` for any other
/// template, and for text that is no template.
pub fn pieces(text: &str) -> Option<Vec<Piece>> {
    if text.len() > MAX_TEXT_BYTES {
        return None;
    }
    let split = engine::contain_panic(|| {
        Tags::read(text)?;
        Ok(pieces_of(&engine::parse(text)?))
    });
    split.ok()?
}

fn pieces_of(tree: &Stmt) -> Option<Vec<Piece>> {
    let Stmt::Template(template) = tree else { return None };
    let mut pieces = Vec::new();
    for statement in &template.children {
        let piece = match statement {
            Stmt::EmitRaw(raw) => Piece::Text(raw.raw.to_string()),
            Stmt::EmitExpr(emit) => match string_constant(&emit.expr) {
                Some(text) => Piece::Text(text.into()),
                None => Piece::Field(field_tag(&emit.expr)?),
            },
            _ => return None,
        };
        match (pieces.last_mut(), piece) {
            (Some(Piece::Text(earlier)), Piece::Text(text)) => earlier.push_str(&text),
            (_, piece) => pieces.push(piece),
        }
    }
    Some(pieces)
}

fn string_constant<'e>(expression: &'e Expr) -> Option<&'e str> {
    let Expr::Const(constant) = expression else { return None };
    constant.value.as_str()
}

fn field_tag(expression: &Expr) -> Option<FieldTag> {
    let of_source = |owner: &Expr, field: &str| {
        let Expr::Var(source) = owner else { return None };
        Some(FieldTag { source: source.id.into(), field: field.into(), filters: Vec::new() })
    };
    match expression {
        Expr::GetAttr(attribute) => of_source(&attribute.expr, attribute.name),
        Expr::GetItem(item) => of_source(&item.expr, string_constant(&item.subscript_expr)?),
        Expr::Filter(filter) if filter.args.is_empty() => {
            let mut tag = field_tag(filter.expr.as_ref()?)?;
            if tag.is_hashed() {
                return None;
            }
            tag.filters.push(Filter::named(filter.name)?);
            Some(tag)
        }
        _ => None,
    }
}

/// Replaces each `{` that could open a tag by a tag that prints it. That includes one at the end of the text, because
/// the next piece may start with a brace.
pub fn escape_braces(text: &str) -> String {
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

/// Gives the same result as the `urlencode` filter.
pub fn url_encode(bytes: &[u8]) -> String {
    percent_encode(bytes, ESCAPED).to_string()
}

impl FieldTag {
    /// Whether it prints a hash, from which the field cannot be read back.
    pub fn is_hashed(&self) -> bool {
        self.filters.contains(&Filter::Bcrypt)
    }
}

impl Filter {
    fn named(name: &str) -> Option<Self> {
        match name {
            "b64encode" => Some(Self::B64Encode),
            "urlencode" => Some(Self::UrlEncode),
            "bcrypt" => Some(Self::Bcrypt),
            _ => None,
        }
    }

    /// What the filter makes of `input`. Gives `None` for a hash, which has a random salt.
    pub fn apply(self, input: &[u8]) -> Option<Hidden> {
        match self {
            Self::B64Encode => Some(Hidden::new(encode_base64(input))),
            Self::UrlEncode => Some(Hidden::new(url_encode(input))),
            Self::Bcrypt => None,
        }
    }

    /// The input of which the filter makes exactly `output`, if there is one and it can be found.
    pub fn undo(self, output: &[u8]) -> Option<Hidden> {
        let input = match self {
            Self::B64Encode => decode_base64(output).ok()?,
            Self::UrlEncode => Hidden::new(percent_decode(output).collect::<Vec<u8>>()),
            Self::Bcrypt => return None,
        };
        (self.apply(input.expose())?.expose() == output).then_some(input)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(source: &str, field: &str, filters: &[Filter]) -> Piece {
        Piece::Field(FieldTag { source: source.into(), field: field.into(), filters: filters.into() })
    }

    #[test]
    fn a_simple_template_is_split_into_text_and_fields() {
        let text =
            "{{ \"{\" }}a {# note #} {{- pw.value | urlencode | b64encode }}{{ v['x.1'] }}{{ pw.value|bcrypt }}\n";
        let expected = vec![
            Piece::Text("{a ".into()),
            field("pw", "value", &[Filter::UrlEncode, Filter::B64Encode]),
            field("v", "x.1", &[]),
            field("pw", "value", &[Filter::Bcrypt]),
            Piece::Text("\n".into()),
        ];
        assert_eq!(pieces(text), Some(expected));
    }

    #[test]
    fn any_other_template_has_no_pieces() {
        let nested = format!("{{{{ {}a.b }}}}", "(".repeat(5000));
        for text in [
            "{{ a }}",
            "{{ 1 }}",
            "{{ a.b.c }}",
            "{{ a[b.c] }}",
            "{{ a.b ~ a.c }}",
            "{{ a.b | upper }}",
            "{{ a.b | b64encode(1) }}",
            "{{ a.b | bcrypt | b64encode }}",
            "{% if a.b %}x{% endif %}",
            "{{ a.b",
            &nested,
        ] {
            assert_eq!(pieces(text), None, "{text:.40}");
        }
    }

    #[test]
    fn only_what_a_filter_would_write_is_undone() {
        assert_eq!(Filter::UrlEncode.undo(b"a%2Fb"), Some(Hidden::new("a/b")));
        assert_eq!(Filter::B64Encode.undo(b"YQ=="), Some(Hidden::new("a")));
        for output in ["a%2fb", "a/b", "%61", "%"] {
            assert_eq!(Filter::UrlEncode.undo(output.as_bytes()), None, "{output}");
        }
        for output in ["YQ", "YQ==\n", "YR=="] {
            assert_eq!(Filter::B64Encode.undo(output.as_bytes()), None, "{output}");
        }
    }
}
