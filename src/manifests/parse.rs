//! YAML and JSON text to trees, within limits.

use std::collections::{BTreeMap, HashMap};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, Tag};

use super::node::{Content, Node};

const DEPTH: usize = 200;
const NODES: usize = 4_000_000;
/// What anchors and aliases may copy in one file.
const COPIED_BYTES: usize = 32 << 20;

pub struct Document<'a> {
    pub root: Node,
    pub text: &'a str,
}

/// A line, and a message that quotes no value.
pub type Error = (usize, String);

pub fn parse(text: &str) -> Result<Vec<Document<'_>>, Error> {
    let mut builder = Builder::default();
    let (mut documents, mut lines_before) = (Vec::new(), 0);
    for part in json_stream(text).unwrap_or_else(|| vec![text]) {
        builder.read(part, lines_before, &mut documents)?;
        lines_before += part.matches('\n').count();
    }
    Ok(documents)
}

/// JSON objects may follow each other with nothing between them, which is not YAML.
fn json_stream(text: &str) -> Option<Vec<&str>> {
    text.trim_start().strip_prefix('{')?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        parts.push(text.get(start..stream.byte_offset())?);
        start = stream.byte_offset();
    }
    Some(parts)
}

/// A node with what a copy of it costs.
#[derive(Clone)]
struct Measured {
    node: Node,
    bytes: usize,
    depth: usize,
}

/// A list or a mapping whose end has not come yet.
struct Open {
    line: usize,
    anchor: usize,
    children: Vec<Measured>,
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Measured>,
    nodes: usize,
    copied: usize,
}

impl Builder {
    fn read<'a>(&mut self, text: &'a str, lines_before: usize, documents: &mut Vec<Document<'a>>) -> Result<(), Error> {
        let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
        let (mut start, mut root) = (0, None);
        for event in Parser::new_from_str_with_options(text, options) {
            let (event, span) =
                event.map_err(|error| (lines_before + error.marker().line(), describe(error.kind())))?;
            let line = lines_before + span.start.line();
            let (done, anchor) = match event {
                Event::DocumentStart(explicit, _) => {
                    start = if explicit { span.end } else { span.start }.byte_offset().unwrap_or(0);
                    continue;
                }
                Event::DocumentEnd => {
                    let text = text.get(start..span.start.byte_offset().unwrap_or(start)).unwrap_or_default();
                    documents.extend(root.take().map(|root| Document { root, text }));
                    continue;
                }
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                    self.fits(1, line)?;
                    self.open.push(Open { line, anchor, children: Vec::new() });
                    continue;
                }
                Event::SequenceEnd => self.close(|items| Ok(Content::List(items)))?,
                Event::MappingEnd => self.close(mapping)?,
                Event::Scalar(text, style, anchor, tag) => {
                    let node = Node { line, content: scalar(&text, style, tag.as_deref()) };
                    (Measured { node, bytes: size_of::<Node>() + text.len(), depth: 0 }, anchor)
                }
                Event::Alias(anchor) => {
                    let copy = self.anchors.get(&anchor).cloned();
                    let copy = copy.ok_or((line, "an alias stands inside its own anchor".into()))?;
                    self.charge(&copy, line)?;
                    self.fits(copy.depth, line)?;
                    (copy, 0)
                }
                _ => continue,
            };
            self.nodes += 1;
            if self.nodes > NODES {
                return Err((line, format!("the file has more than the limit of {NODES} keys and values")));
            }
            if anchor != 0 {
                self.charge(&done, line)?;
                self.anchors.insert(anchor, done.clone());
            }
            match self.open.last_mut() {
                Some(parent) => parent.children.push(done),
                None => root = Some(done.node),
            }
        }
        Ok(())
    }

    fn fits(&self, depth: usize, line: usize) -> Result<(), Error> {
        if self.open.len() + depth > DEPTH { Err((line, too_deep())) } else { Ok(()) }
    }

    fn charge(&mut self, copy: &Measured, line: usize) -> Result<(), Error> {
        self.copied += copy.bytes;
        if self.copied > COPIED_BYTES {
            return Err((line, format!("aliases expand to more than the limit of {} MiB", COPIED_BYTES >> 20)));
        }
        Ok(())
    }

    fn close(&mut self, make: fn(Vec<Node>) -> Result<Content, Error>) -> Result<(Measured, usize), Error> {
        let Open { line, anchor, children } = self.open.pop().ok_or((1, "is not valid YAML".into()))?;
        let bytes = size_of::<Node>() + children.iter().map(|child| child.bytes).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let content = make(children.into_iter().map(|child| child.node).collect())?;
        Ok((Measured { node: Node { line, content }, bytes, depth }, anchor))
    }
}

fn too_deep() -> String {
    format!("nested deeper than the limit of {DEPTH} levels")
}

fn describe(error: &ErrorKind) -> String {
    match error {
        ErrorKind::UnexpectedCharacter { .. } => "not valid YAML: unexpected character".into(),
        ErrorKind::RecursionLimitExceeded => too_deep(),
        error => format!("not valid YAML: {error}"),
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Content {
    let tag = tag.filter(|tag| tag.handle() == "tag:yaml.org,2002:").map(Tag::suffix);
    let plain = style == ScalarStyle::Plain && tag != Some("str");
    let binary = (tag == Some("binary")).then(|| super::encoding::from_base64(text.as_bytes())).flatten();
    match binary {
        Some(bytes) => Content::Scalar { text: String::from_utf8_lossy(&bytes).into(), plain: false },
        None if plain && ["", "~", "null", "Null", "NULL"].contains(&text) => Content::Null,
        None => Content::Scalar { text: text.into(), plain },
    }
}

fn mapping(children: Vec<Node>) -> Result<Content, Error> {
    let (mut entries, mut merged) = (BTreeMap::<String, Node>::new(), Vec::new());
    let mut children = children.into_iter();
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        let line = key.line;
        match (key.content, value.content) {
            (Content::Scalar { text, plain: true }, content) if text == "<<" => match content {
                Content::List(items) => merged.extend(items),
                content => merged.push(Node { line, content }),
            },
            (Content::Scalar { text, .. }, content) => {
                let value = Node { line, content };
                // Charts do repeat a label. Two different values could hide one of them from a check.
                if let Some(first) = entries.get(&text).filter(|first| !first.differences(&value).is_empty()) {
                    return Err((line, format!("repeats the key of line {}; is a `---` missing?", first.line)));
                }
                entries.insert(text, value);
            }
            _ => return Err((line, "a key is not text; is this a template that was not rendered?".into())),
        }
    }
    for node in merged {
        let Content::Map(more) = node.content else { return Err((node.line, "`<<` needs a mapping".into())) };
        for (key, value) in more {
            entries.entry(key).or_insert(value);
        }
    }
    Ok(Content::Map(entries))
}
