//! YAML. SOPS writes every scalar in one form, quotes a string that looks like anything else, and expands aliases.

use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, Tag};

use super::syntax_error;
use crate::{
    material::decode_base64,
    model::Fault,
    providers::sops::{
        invalid,
        tree::{Entries, Limits, Node, too_deep},
    },
};

/// A list or a mapping whose end has not come yet.
enum Open {
    List(Vec<Node>),
    Map { entries: Entries, key: Option<String> },
}

pub fn parse(text: &str) -> Result<Vec<Entries>, Fault> {
    let (mut documents, mut open, mut limits) = (Vec::new(), Vec::new(), Limits::default());
    for event in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
        let (event, span) = event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => too_deep(),
            _ => syntax_error("YAML", error.marker().line()),
        })?;
        let error = || syntax_error("YAML", span.start.line());
        let node = match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                limits.admit(open.len())?;
                let is_list = matches!(event, Event::SequenceStart(..));
                open.push(if is_list { Open::List(Vec::new()) } else { Open::Map { entries: Vec::new(), key: None } });
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => match open.pop().ok_or_else(error)? {
                Open::List(items) => Node::List(items),
                Open::Map { entries, .. } => Node::map(entries)?,
            },
            Event::Scalar(text, style, _, tag) => {
                if let Some(Open::Map { key: key @ None, .. }) = open.last_mut() {
                    *key = Some(text.into());
                    continue;
                }
                limits.admit(open.len())?;
                scalar(&text, style, tag.as_deref()).ok_or_else(error)?
            }
            Event::Alias(_) => return Err(error()),
            _ => continue,
        };
        match (open.last_mut(), node) {
            (Some(Open::List(items)), node) => items.push(node),
            (Some(Open::Map { entries, key }), node) => entries.push((key.take().ok_or_else(error)?, node)),
            (None, Node::Map(entries)) => documents.push(entries),
            (None, Node::Null) => {}
            (None, _) => {
                return Err(invalid(
                    "the file is not a mapping; it is not encrypted, or is cut short; use the whole file as sops \
                     wrote it",
                ));
            }
        }
    }
    Ok(documents)
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Option<Node> {
    match tag.filter(|tag| tag.handle() == "tag:yaml.org,2002:").map(Tag::suffix) {
        Some("binary") => return decode_base64(text.as_bytes()).ok().map(Node::Text),
        Some("str") => return Some(Node::text(text)),
        _ if style != ScalarStyle::Plain => return Some(Node::text(text)),
        _ => {}
    }
    Some(match text {
        "" | "~" | "null" => Node::Null,
        "true" | "false" => Node::Bool(text == "true"),
        // JSON has no such numbers. These are the words that SOPS has for them once they are decrypted.
        ".inf" => Node::text("+Inf"),
        "-.inf" => Node::text("-Inf"),
        ".nan" => Node::text("NaN"),
        _ => Node::number(text).unwrap_or_else(|| Node::text(text)),
    })
}
