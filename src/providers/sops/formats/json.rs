//! JSON. It is read level by level as raw text, so that keys keep their order and numbers their digits.

use std::fmt;

use serde::{
    Deserializer as _,
    de::{MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::syntax_error;
use crate::{
    model::Fault,
    providers::sops::{
        invalid,
        tree::{Entries, Limits, Node},
    },
};

pub fn parse(text: &str) -> Result<Entries, Fault> {
    let whole: &RawValue = serde_json::from_str(text).map_err(|error| syntax_error("JSON", error.line()))?;
    match node(whole.get(), 0, &mut Limits::default())? {
        Node::Map(entries) => Ok(entries),
        _ => Err(invalid("the file is not a JSON object")),
    }
}

/// `json` is known to be well formed.
fn node(json: &str, depth: usize, limits: &mut Limits) -> Result<Node, Fault> {
    limits.admit(depth)?;
    let not_unicode = |_| invalid("the file has a string that is not Unicode");
    match json {
        "null" => Ok(Node::Null),
        "true" | "false" => Ok(Node::Bool(json == "true")),
        _ if json.starts_with('"') => serde_json::from_str::<String>(json).map(Node::text).map_err(not_unicode),
        _ if json.starts_with(['{', '[']) => {
            let mut level = Level { depth: depth + 1, limits, fault: None };
            let result = serde_json::Deserializer::from_str(json).deserialize_any(&mut level);
            level.fault.map_or(result.map_err(not_unicode), Err)
        }
        _ => Node::number(json).ok_or_else(|| invalid("the file has a number that is out of range")),
    }
}

/// Reads the children of one list or mapping.
struct Level<'l> {
    depth: usize,
    limits: &'l mut Limits,
    /// Serde's error cannot carry it.
    fault: Option<Fault>,
}

impl Level<'_> {
    fn keep_fault<E: serde::de::Error>(&mut self, result: Result<Node, Fault>) -> Result<Node, E> {
        result.map_err(|fault| {
            self.fault = Some(fault);
            E::custom("a fault")
        })
    }

    fn child<E: serde::de::Error>(&mut self, json: &RawValue) -> Result<Node, E> {
        let result = node(json.get(), self.depth, self.limits);
        self.keep_fault(result)
    }
}

impl<'de> Visitor<'de> for &mut Level<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(self.child(item)?);
        }
        Ok(Node::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = map.next_entry()? {
            entries.push((key, self.child(value)?));
        }
        self.keep_fault(Node::map(entries))
    }
}
