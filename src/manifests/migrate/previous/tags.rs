//! Reads back the tags of a template that [`Recipe`](crate::manifests::migrate::recipe::Recipe) wrote, such as
//! `{{ db.password | urlencode }}` and `{{ ("admin:" ~ db["tls.crt"]) | b64encode }}`.

use serde_json::{Deserializer, Value};

use crate::manifests::{encoding::as_text, json_patch::pointer};

/// One place at which a template prints a field of a source.
pub struct FieldUse<'a> {
    pub source: &'a str,
    /// For a value inside a field, this is a JSON pointer.
    pub field: String,
    /// The text after the field, such as `| urlencode`, and `in base64` for each pair of parentheses around it.
    pub filters: String,
}

pub fn field_uses(template: &str) -> Vec<FieldUse<'_>> {
    let mut uses = Vec::new();
    let mut rest = template;
    while let Some((_text, tag)) = rest.split_once("{{") {
        rest = read_tag(tag, &mut uses);
    }
    uses
}

/// Returns the text after the tag.
fn read_tag<'a>(mut rest: &'a str, uses: &mut Vec<FieldUse<'a>>) -> &'a str {
    let mut depth = 0_usize;
    while let Some(next) = rest.chars().next().filter(|_| !rest.starts_with("}}")) {
        let after_next = &rest[next.len_utf8()..];
        rest = match next {
            '"' => split_json(rest).map_or(after_next, |(_text, after)| after),
            '(' => {
                depth += 1;
                after_next
            }
            ')' => {
                depth = depth.saturating_sub(1);
                after_next
            }
            _ if next.is_ascii_alphabetic() => read_use(rest, depth, uses),
            _ => after_next,
        };
    }
    rest
}

/// Reads from the name at the start of `text`, which is a source's if a step follows it. Returns what is left.
fn read_use<'a>(text: &'a str, depth: usize, uses: &mut Vec<FieldUse<'a>>) -> &'a str {
    let (source, mut rest) = split_identifier(text);
    let mut steps = Vec::new();
    while let Some((step, after)) = split_step(rest) {
        steps.push(step);
        rest = after;
    }
    let field = match steps.as_slice() {
        [] => return rest,
        [only] => only.clone(),
        _ => pointer(steps.iter().map(String::as_str)),
    };
    let ends: &[char] = if depth == 0 { &['}'] } else { &['~', ')'] };
    let (filters, rest) = rest.split_at(rest.find(ends).unwrap_or(rest.len()));
    uses.push(FieldUse { source, field, filters: filters.trim().to_owned() + &" in base64".repeat(depth) });
    rest
}

fn split_step(text: &str) -> Option<(String, &str)> {
    if let Some(after_dot) = text.strip_prefix('.') {
        let (name, rest) = split_identifier(after_dot);
        return Some((name.into(), rest));
    }
    let (step, rest) = split_json(text.strip_prefix('[')?)?;
    Some((as_text(&step), rest.strip_prefix(']')?))
}

fn split_json(text: &str) -> Option<(Value, &str)> {
    let mut values = Deserializer::from_str(text).into_iter::<Value>();
    let value = values.next()?.ok()?;
    Some((value, text.get(values.byte_offset()..)?))
}

fn split_identifier(text: &str) -> (&str, &str) {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    text.split_at(end.unwrap_or(text.len()))
}
