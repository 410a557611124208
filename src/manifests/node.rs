//! Holds a YAML or JSON tree together with the line of each node.
//!
//! A *path* names a node by the way to it from the root, such as `spec.rules[0].host`.

use std::collections::BTreeMap;

use serde_json::{Number, Value};

/// The path of the root itself.
pub const ROOT_PATH: &str = "";

/// A node may hold secrets, so it has no `Debug`.
#[derive(Clone)]
pub struct Node {
    /// For a value in a mapping, this is the line of its key.
    pub line: usize,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Null,
    Scalar {
        text: String,
        /// YAML calls a scalar without quotes *plain*. Only a plain scalar can mean a number or a boolean.
        plain: bool,
    },
    List(Vec<Node>),
    Map(BTreeMap<String, Node>),
}

/// One key or index of a path, and the node that it leads to.
pub struct Step<'n, 'p> {
    pub name: &'p str,
    pub is_index: bool,
    pub node: &'n Node,
}

/// As much of a path as a tree has.
struct Way<'n, 'p> {
    steps: Vec<Step<'n, 'p>>,
    is_complete: bool,
}

static ABSENT: Node = Node { line: 0, content: Content::Null };

impl Node {
    fn entry(&self, key: &str) -> Option<&Self> {
        match &self.content {
            Content::Map(entries) => entries.get(key),
            _ => None,
        }
    }

    /// Returns a null node if there is no such key, so that calls can be chained.
    pub fn get(&self, key: &str) -> &Self {
        self.entry(key).unwrap_or(&ABSENT)
    }

    /// Calls [`Node::get`] for each of several keys that are joined by dots.
    pub fn at(&self, keys: &str) -> &Self {
        keys.split('.').fold(self, Self::get)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn non_empty_text(&self) -> Option<&str> {
        self.text().filter(|text| !text.is_empty())
    }

    /// Returns the items of a list. Any other node has none.
    pub fn items(&self) -> &[Self] {
        match &self.content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    /// Returns the entries of a mapping, in the order of their keys. Any other node has none.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Self)> {
        let entries = match &self.content {
            Content::Map(entries) => entries.iter(),
            _ => Default::default(),
        };
        entries.map(|(key, node)| (key.as_str(), node))
    }

    /// Calls `visit` with the path of this node and of every node below it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&str, &'a Self)) {
        self.walk_from(&mut ROOT_PATH.to_owned(), visit);
    }

    /// All nodes share one buffer for their path, since a render can have millions of them.
    fn walk_from<'a>(&'a self, path: &mut String, visit: &mut impl FnMut(&str, &'a Self)) {
        visit(path, self);
        let own_length = path.len();
        for (index, item) in self.items().iter().enumerate() {
            path.push_str(&format!("[{index}]"));
            item.walk_from(path, visit);
            path.truncate(own_length);
        }
        for (key, value) in self.entries() {
            push_key(path, key);
            value.walk_from(path, visit);
            path.truncate(own_length);
        }
    }

    /// Returns the line of the node at `path`. If there is no such node, it returns that of the nearest one above.
    pub fn line_of(&self, path: &str) -> usize {
        self.follow(path).steps.last().map_or(self.line, |step| step.node.line)
    }

    /// Returns the steps down to the node at `path`, if there is such a node.
    pub fn steps_to<'n, 'p>(&'n self, path: &'p str) -> Option<Vec<Step<'n, 'p>>> {
        let way = self.follow(path);
        way.is_complete.then_some(way.steps)
    }

    /// Returns a null node if there is none at `path`.
    pub fn at_path(&self, path: &str) -> &Self {
        self.steps_to(path).map_or(&ABSENT, |steps| steps.last().map_or(self, |step| step.node))
    }

    fn follow<'n, 'p>(&'n self, mut path: &'p str) -> Way<'n, 'p> {
        let mut steps = Vec::new();
        let mut node = self;
        while let Some((step, rest)) = node.follow_index(path).or_else(|| node.follow_key(path)) {
            node = step.node;
            steps.push(step);
            path = rest.strip_prefix('.').unwrap_or(rest);
        }
        Way { steps, is_complete: path.is_empty() }
    }

    /// Returns the item that `path` starts with, and the rest of the path.
    fn follow_index<'p>(&self, path: &'p str) -> Option<(Step<'_, 'p>, &'p str)> {
        let (index, rest) = path.strip_prefix('[')?.split_once(']')?;
        let node = self.items().get(index.parse::<usize>().ok()?)?;
        Some((Step { name: index, is_index: true, node }, rest))
    }

    /// Returns the entry that `path` starts with, and the rest of the path. A key may hold dots itself, as `tls.crt`
    /// does, so the longest key that exists wins.
    fn follow_key<'p>(&self, path: &'p str) -> Option<(Step<'_, 'p>, &'p str)> {
        let mut key = path;
        loop {
            if let Some(node) = self.entry(key) {
                return Some((Step { name: key, is_index: false, node }, path.strip_prefix(key)?));
            }
            (key, _) = key.rsplit_once(['.', '['])?;
        }
    }

    /// Gives a tree that was read from a part of a file the line numbers that it has in the whole.
    pub fn shift_lines(&mut self, lines_before: usize) {
        self.line += lines_before;
        match &mut self.content {
            Content::List(items) => items.iter_mut().for_each(|item| item.shift_lines(lines_before)),
            Content::Map(entries) => entries.values_mut().for_each(|value| value.shift_lines(lines_before)),
            Content::Null | Content::Scalar { .. } => {}
        }
    }

    /// Returns the paths at which two trees differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let mut paths = Vec::new();
        self.collect_differences(other, ROOT_PATH, &mut paths);
        paths
    }

    fn collect_differences(&self, other: &Self, path: &str, found: &mut Vec<String>) {
        match (&self.content, &other.content) {
            (Content::Null, Content::Null) => {}
            (Content::Scalar { text: ours, .. }, Content::Scalar { text: theirs, .. }) if ours == theirs => {}
            (Content::List(ours), Content::List(theirs)) if ours.len() == theirs.len() => {
                for (index, (our_item, their_item)) in ours.iter().zip(theirs).enumerate() {
                    our_item.collect_differences(their_item, &format!("{path}[{index}]"), found);
                }
            }
            (Content::Map(ours), Content::Map(theirs)) => {
                let only_theirs = theirs.keys().filter(|key| !ours.contains_key(*key));
                for key in ours.keys().chain(only_theirs) {
                    let mut path = path.to_owned();
                    push_key(&mut path, key);
                    self.get(key).collect_differences(other.get(key), &path, found);
                }
            }
            _ => found.push(path.into()),
        }
    }

    /// Returns what the API server would store. It applies the types of YAML 1.1 and drops keys whose value is null.
    pub fn to_json(&self) -> Value {
        match &self.content {
            Content::Null => Value::Null,
            Content::Scalar { text, plain: true } => plain_scalar_to_json(text),
            Content::Scalar { text, plain: false } => text.as_str().into(),
            Content::List(items) => items.iter().map(Self::to_json).collect(),
            Content::Map(_) => {
                self.entries().filter(|(_, node)| !node.is_null()).map(|(key, node)| (key, node.to_json())).collect()
            }
        }
    }
}

fn push_key(path: &mut String, key: &str) {
    if path != ROOT_PATH {
        path.push('.');
    }
    path.push_str(key);
}

fn plain_scalar_to_json(text: &str) -> Value {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ => parse_number(text).map_or_else(|| text.into(), Value::Number),
    }
}

/// YAML 1.1 allows underscores after the first digit, and reads a leading zero as octal.
fn parse_number(text: &str) -> Option<Number> {
    if text.starts_with('_') {
        return None;
    }
    let text = text.replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)] {
        if let Some(digits) = text.strip_prefix(prefix)
            && let Ok(integer) = i64::from_str_radix(digits, radix)
        {
            return Some(integer.into());
        }
    }
    Number::from_f64(text.parse().ok()?)
}
