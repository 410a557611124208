//! Opens a JSON list or map, one level at a time and only when a template looks inside.
//!
//! The parts are tagged text again, so nothing here recurses. Each opening takes fuel for the memory that it uses.

use std::collections::BTreeMap;
use std::fmt;

use minijinja::{Error, State, Value};
use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::value::{address, json, json_text};
use crate::template::context::{Origin, Rendering};
use crate::template::errors::refusal;
use crate::template::filters::{MAX_ITEMS, charge};

/// About what the engine needs for one item or key, besides its text.
const BYTES_PER_PART: usize = 64;

/// The lists and maps that one render has opened, by the address of their text. A loop that looks into the same one
/// on each turn pays for it once.
#[derive(Default)]
pub struct Opened(BTreeMap<usize, Opening>);

struct Opening {
    /// Keeps the address from being used again.
    _text: Value,
    parts: Value,
}

/// The engine's own list or map for one of JSON. Anything else comes back as it is.
pub fn open(state: &State, value: &Value) -> Result<Value, Error> {
    let Some(text) = json_text(value).filter(|text| text.starts_with(['[', '{'])) else { return Ok(value.clone()) };
    let rendering = Rendering::of(state)?;
    if let Some(opening) = rendering.opened().0.get(&address(text)) {
        return Ok(opening.parts.clone());
    }

    charge(state, text.len())?;
    let level = serde_json::Deserializer::from_str(text).deserialize_any(LevelVisitor).map_err(|error| {
        // The only error that is not one of syntax is the visitor's own.
        if error.is_data() {
            refusal(format!("a list or map is past the limit of {MAX_ITEMS} items"))
        } else {
            not_json()
        }
    })?;
    let null = rendering.null(Origin::Derived);
    let parts = match level {
        Level::List(items) => {
            charge(state, items.len() * BYTES_PER_PART)?;
            Value::from(items.into_iter().map(|item| part(item.get(), &null)).collect::<Result<Vec<_>, _>>()?)
        }
        Level::Map(entries) => {
            charge(state, entries.len() * 2 * BYTES_PER_PART)?;
            let mut map = BTreeMap::new();
            for (key, item) in entries {
                map.insert(Value::from(key), part(item.get(), &null)?);
            }
            Value::from_object(map)
        }
    };
    rendering.opened().0.insert(address(text), Opening { _text: value.clone(), parts: parts.clone() });
    Ok(parts)
}

/// The value for valid, compact JSON that a filter has made.
pub fn of_json(state: &State, text: &str) -> Result<Value, Error> {
    part(text, &Rendering::of(state)?.null(Origin::Derived))
}

fn part(text: &str, null: &Value) -> Result<Value, Error> {
    match text {
        "null" => Ok(null.clone()),
        text if text.starts_with('"') => serde_json::from_str::<String>(text).map(Value::from).map_err(|_| not_json()),
        text => Ok(json(text)),
    }
}

fn not_json() -> Error {
    refusal("a list or map is not valid JSON")
}

enum Level<'a> {
    List(Vec<&'a RawValue>),
    Map(Vec<(String, &'a RawValue)>),
}

/// Stops at the limit, before a long list of small items has taken many times the memory of its text.
struct LevelVisitor;

impl<'a> Visitor<'a> for LevelVisitor {
    type Value = Level<'a>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        up_to_limit(|| list.next_element()).map(Level::List)
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        up_to_limit(|| map.next_entry()).map(Level::Map)
    }
}

fn up_to_limit<T, E: serde::de::Error>(mut next: impl FnMut() -> Result<Option<T>, E>) -> Result<Vec<T>, E> {
    let mut items = Vec::new();
    while let Some(item) = next()? {
        if items.len() == MAX_ITEMS {
            return Err(E::custom("too many items"));
        }
        items.push(item);
    }
    Ok(items)
}
