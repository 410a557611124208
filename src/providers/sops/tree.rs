//! The keys and values of a file, in the order in which they are written, and the limits on them.

use std::collections::BTreeSet;

use super::invalid;
use crate::{
    material::Hidden,
    model::{Fault, Reason},
};

const DEEPEST: usize = 32;
const MOST_NODES: usize = 20_000;

pub type Entries = Vec<(String, Node)>;

pub enum Node {
    Null,
    Bool(bool),
    /// In decimal with no exponent, which is both JSON and the form that the MAC covers.
    Number(String),
    Text(Hidden),
    List(Vec<Node>),
    Map(Entries),
}

impl Node {
    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(Hidden::new(text))
    }

    /// `None` unless `text` is a finite number in decimal. A whole number keeps every digit.
    pub fn number(text: &str) -> Option<Self> {
        let digits = text.strip_prefix('-').unwrap_or(text);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return (digits == "0" || !digits.starts_with('0')).then(|| Self::Number(text.into()));
        }
        let number: f64 = text.parse().ok()?;
        number.is_finite().then(|| Self::Number(number.to_string()))
    }

    /// A key that is repeated would hide one value behind another.
    pub fn map(entries: Entries) -> Result<Self, Fault> {
        let keys: BTreeSet<_> = entries.iter().map(|(key, _)| key).collect();
        if keys.len() < entries.len() {
            return Err(invalid("the file has the same key twice in one mapping"));
        }
        Ok(Self::Map(entries))
    }
}

/// Counts the nodes of one file as they are made.
#[derive(Default)]
pub struct Limits {
    nodes: usize,
}

impl Limits {
    /// `depth` is the number of lists and mappings around the node.
    pub fn admit(&mut self, depth: usize) -> Result<(), Fault> {
        self.nodes += 1;
        if self.nodes > MOST_NODES {
            return Err(too_large(&format!("has more than the limit of {MOST_NODES} values")));
        }
        if depth > DEEPEST {
            return Err(too_deep());
        }
        Ok(())
    }
}

pub fn too_deep() -> Fault {
    too_large(&format!("is nested deeper than the limit of {DEEPEST} levels"))
}

pub fn too_large(what: &str) -> Fault {
    Fault::stalled(Reason::TooLarge, format!("the file {what}"))
}
