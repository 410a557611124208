//! Parses YAML and JSON into trees of [`Node`]s. Limits on depth and size keep a small file from using up the stack
//! or the memory.

use std::collections::{BTreeMap, HashMap};

use serde::de::IgnoredAny;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, Tag};

use super::{
    encoding::from_base64,
    node::{Content, Node},
};

const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 4_000_000;
/// How much the anchors and aliases of one file may copy.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// Text that is copied from a web page often has these in place of spaces. YAML takes them for letters.
const NO_BREAK_SPACE: char = '\u{a0}';
const HAS_NO_BREAK_SPACE: &str = "has a no-break space (U+00A0) where a space belongs";

/// The parser numbers the anchors of a file, and gives this number to a node that has none.
const NO_ANCHOR: AnchorId = 0;
type AnchorId = usize;

pub struct Document<'a> {
    pub root: Node,
    /// The document as it was written.
    pub text: &'a str,
}

pub struct ParseError {
    pub line: usize,
    /// It never quotes the input, which may hold secrets.
    pub message: String,
}

impl ParseError {
    fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }

    fn too_deep(line: usize) -> Self {
        Self::new(line, format!("nested deeper than the limit of {MAX_DEPTH} levels"))
    }

    fn syntax(line: usize, kind: &ErrorKind) -> Self {
        match kind {
            // The parser's own message would quote the character.
            ErrorKind::UnexpectedCharacter { .. } => Self::new(line, "not valid YAML: unexpected character"),
            ErrorKind::RecursionLimitExceeded => Self::too_deep(line),
            kind => Self::new(line, format!("not valid YAML: {kind}")),
        }
    }
}

/// Names a cause of a syntax error on `line` that the parser's own message does not, or that an editor does not show.
/// The parser may notice it one line late.
fn likely_cause(text: &str, line: usize) -> Option<ParseError> {
    for (number, content) in (1..).zip(text.lines()).take(line).skip(line.saturating_sub(2)) {
        let cause = if content.starts_with("```") {
            "is a Markdown code fence; remove it"
        } else if content.trim_start().starts_with("//") {
            "is a `//` comment, which neither YAML nor JSON has; remove it"
        } else if content.contains(&format!(":{NO_BREAK_SPACE}")) || content.starts_with(NO_BREAK_SPACE) {
            HAS_NO_BREAK_SPACE
        } else {
            continue;
        };
        return Some(ParseError::new(number, format!("not valid YAML: this line {cause}")));
    }
    None
}

pub fn parse(text: &str) -> Result<Vec<Document<'_>>, ParseError> {
    let mut builder = TreeBuilder::default();
    let mut documents = Vec::new();
    let mut lines_before = 0;
    for part in split_json_stream(text).unwrap_or_else(|| vec![text]) {
        documents.extend(parse_yaml(part, lines_before, &mut builder)?);
        lines_before += part.matches('\n').count();
    }
    Ok(documents)
}

/// JSON objects may follow each other with no `---` between them. That is not YAML, although each object is.
/// Returns `None` if `text` is not such a stream.
fn split_json_stream(text: &str) -> Option<Vec<&str>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut parts = Vec::new();
    let mut start = 0;
    while let Some(value) = stream.next() {
        if value.is_err() {
            return None;
        }
        let end = stream.byte_offset();
        parts.push(text.get(start..end)?);
        start = end;
    }
    Some(parts)
}

/// `lines_before` is the number of lines of the file that come before `text`.
fn parse_yaml<'a>(
    text: &'a str,
    lines_before: usize,
    builder: &mut TreeBuilder,
) -> Result<Vec<Document<'a>>, ParseError> {
    let options = granit_parser::options! { emit_comments: false, block_scalar_eof_without_line_feed: true };
    let mut documents = Vec::new();
    let mut document_start = 0;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            let line = error.marker().line();
            let found = likely_cause(text, line).unwrap_or_else(|| ParseError::syntax(line, error.kind()));
            ParseError { line: lines_before + found.line, ..found }
        })?;
        let line = lines_before + span.start.line();
        match event {
            Event::DocumentStart(has_dashes, _) => {
                let marker = if has_dashes { span.end } else { span.start };
                document_start = marker.byte_offset().unwrap_or(0);
            }
            Event::DocumentEnd => {
                let document_end = span.start.byte_offset().unwrap_or(document_start);
                if let Some(root) = builder.root.take() {
                    documents.push(Document { root, text: text.get(document_start..document_end).unwrap_or_default() });
                }
            }
            Event::SequenceStart(_, anchor, _) => builder.open(CollectionKind::List, anchor, line)?,
            Event::MappingStart(_, anchor, _) => builder.open(CollectionKind::Map, anchor, line)?,
            Event::SequenceEnd | Event::MappingEnd => builder.close(line)?,
            Event::Scalar(text, style, anchor, tag) => {
                let node = Node { line, content: scalar(&text, style, tag.as_deref()) };
                builder.add(Subtree { node, bytes: size_of::<Node>() + text.len(), depth: 0 }, anchor, line)?;
            }
            Event::Alias(anchor) => builder.add_alias(anchor, line)?,
            _ => {}
        }
    }
    Ok(documents)
}

/// A finished node, with the size and the depth that a copy of it adds.
#[derive(Clone)]
struct Subtree {
    node: Node,
    bytes: usize,
    depth: usize,
}

enum CollectionKind {
    List,
    Map,
}

/// A list or a mapping whose end has not come yet.
struct OpenCollection {
    kind: CollectionKind,
    line: usize,
    anchor: AnchorId,
    /// In a mapping, keys and values alternate.
    children: Vec<Subtree>,
}

/// Builds trees from the parser's events. One builder serves a whole file, because the limits apply to the file.
#[derive(Default)]
struct TreeBuilder {
    /// The innermost collection is the last.
    open: Vec<OpenCollection>,
    /// The root of the current document, once it is complete.
    root: Option<Node>,
    anchors: HashMap<AnchorId, Subtree>,
    node_count: usize,
    copied_bytes: usize,
}

impl TreeBuilder {
    fn open(&mut self, kind: CollectionKind, anchor: AnchorId, line: usize) -> Result<(), ParseError> {
        self.check_depth(1, line)?;
        self.open.push(OpenCollection { kind, line, anchor, children: Vec::new() });
        Ok(())
    }

    fn close(&mut self, end_line: usize) -> Result<(), ParseError> {
        let Some(OpenCollection { kind, line, anchor, children }) = self.open.pop() else {
            return Err(ParseError::new(1, "is not valid YAML"));
        };
        let bytes = size_of::<Node>() + children.iter().map(|child| child.bytes).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let children = children.into_iter().map(|child| child.node).collect();
        let content = match kind {
            CollectionKind::List => Content::List(children),
            CollectionKind::Map => mapping(children)?,
        };
        self.add(Subtree { node: Node { line, content }, bytes, depth }, anchor, end_line)
    }

    fn add_alias(&mut self, anchor: AnchorId, line: usize) -> Result<(), ParseError> {
        // The parser refuses an unknown anchor, so one that is missing here belongs to a collection that is still open.
        let Some(copy) = self.anchors.get(&anchor).cloned() else {
            return Err(ParseError::new(line, "an alias stands inside its own anchor"));
        };
        self.count_copy(&copy, line)?;
        self.check_depth(copy.depth, line)?;
        self.add(copy, NO_ANCHOR, line)
    }

    /// Adds a finished node to the innermost open collection, or makes it the root if none is open.
    fn add(&mut self, subtree: Subtree, anchor: AnchorId, line: usize) -> Result<(), ParseError> {
        self.node_count += 1;
        if self.node_count > MAX_NODES {
            let message = format!("the file has more than the limit of {MAX_NODES} keys and values");
            return Err(ParseError::new(line, message));
        }
        if anchor != NO_ANCHOR {
            self.count_copy(&subtree, line)?;
            self.anchors.insert(anchor, subtree.clone());
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(subtree),
            None => self.root = Some(subtree.node),
        }
        Ok(())
    }

    fn check_depth(&self, added_levels: usize, line: usize) -> Result<(), ParseError> {
        if self.open.len() + added_levels > MAX_DEPTH { Err(ParseError::too_deep(line)) } else { Ok(()) }
    }

    fn count_copy(&mut self, copy: &Subtree, line: usize) -> Result<(), ParseError> {
        self.copied_bytes += copy.bytes;
        if self.copied_bytes > MAX_COPIED_BYTES {
            let message = format!("aliases expand to more than the limit of {} MiB", MAX_COPIED_BYTES >> 20);
            return Err(ParseError::new(line, message));
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Content {
    let standard_tag = tag.filter(|tag| tag.handle() == "tag:yaml.org,2002:").map(Tag::suffix);
    if standard_tag == Some("binary")
        && let Some(bytes) = from_base64(text.as_bytes())
    {
        return Content::Scalar { text: String::from_utf8_lossy(&bytes).into(), plain: false };
    }
    let plain = style == ScalarStyle::Plain && standard_tag != Some("str");
    if plain && ["", "~", "null", "Null", "NULL"].contains(&text) {
        return Content::Null;
    }
    Content::Scalar { text: text.into(), plain }
}

/// Builds a mapping from alternating keys and values, and applies YAML's merge key, `<<`.
fn mapping(keys_and_values: Vec<Node>) -> Result<Content, ParseError> {
    let mut entries = BTreeMap::new();
    let mut to_merge = Vec::new();
    let mut nodes = keys_and_values.into_iter();
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        let Content::Scalar { text: name, plain } = key.content else {
            return Err(ParseError::new(key.line, "a key is not text; is this a template that was not rendered?"));
        };
        // Such a key has slipped out of its mapping, and so out of a Secret's `data`.
        if plain && name.starts_with(NO_BREAK_SPACE) {
            return Err(ParseError::new(key.line, format!("the indentation {HAS_NO_BREAK_SPACE}")));
        }
        let value = Node { line: key.line, content: value.content };
        let is_merge_key = plain && name == "<<";
        if !is_merge_key {
            insert_entry(&mut entries, name, value)?;
        } else if let Content::List(mappings) = value.content {
            to_merge.extend(mappings);
        } else {
            to_merge.push(value);
        }
    }
    for node in to_merge {
        let Content::Map(defaults) = node.content else {
            return Err(ParseError::new(node.line, "`<<` needs a mapping"));
        };
        for (key, value) in defaults {
            entries.entry(key).or_insert(value);
        }
    }
    Ok(Content::Map(entries))
}

/// A key may be repeated with the same value, because charts do repeat labels. With two different values, one of
/// them would be hidden from `check`.
fn insert_entry(entries: &mut BTreeMap<String, Node>, key: String, value: Node) -> Result<(), ParseError> {
    if let Some(earlier) = entries.get(&key)
        && !earlier.differences(&value).is_empty()
    {
        let message = format!("repeats the key of line {}; is a `---` missing?", earlier.line);
        return Err(ParseError::new(value.line, message));
    }
    entries.insert(key, value);
    Ok(())
}
