//! The `fromyaml` filter. It turns the parser's events into JSON text, without a tree and without recursion.
//!
//! Each value takes fuel for its text whenever it is copied, so aliases cannot make more than the fuel pays for.

use std::collections::BTreeMap;

use minijinja::{Error, State, Value};
use serde_json::value::RawValue;
use serde_saphyr::granit_parser::{self, ErrorKind, Event, Parser, ScalarStyle, Tag};

use super::{MAX_DEPTH, json_string, too_deep};
use crate::template::{
    errors::refusal,
    filters::{BoundedText, charge, text},
    types::of_json,
};

/// Gives a value that behaves as a part of a JSON field does.
pub fn fromyaml(state: &State, value: &Value) -> Result<Value, Error> {
    let text = text(value)?;
    charge(state, text.len())?;
    let mut reader = Reader { state, open: Vec::new(), anchors: BTreeMap::new(), document: None };
    let without_byte_order_mark = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let options = granit_parser::options! { emit_comments: false };
    for event in Parser::new_from_str_with_options(without_byte_order_mark, options) {
        let (event, _) = event.map_err(|error| match error.kind() {
            ErrorKind::RecursionLimitExceeded => too_deep(),
            _ => unusable(&format!("is not valid YAML in its line {}", error.marker().line())),
        })?;
        state.consume_fuel(1)?;
        reader.read(event)?;
    }
    of_json(state, reader.document.as_deref().unwrap_or("null"))
}

fn unusable(why: &str) -> Error {
    refusal(format!("the input of fromyaml {why}"))
}

/// All values in it are JSON text.
struct Reader<'r, 't, 'e> {
    state: &'r State<'t, 'e>,
    open: Vec<Open>,
    anchors: BTreeMap<usize, String>,
    document: Option<String>,
}

/// A list or a map whose end has not come yet.
struct Open {
    anchor: usize,
    parts: Parts,
}

enum Parts {
    List(Vec<String>),
    Map(Map),
}

#[derive(Default)]
struct Map {
    entries: BTreeMap<String, String>,
    /// The entries that `<<` has brought. The map's own win over them.
    merged: BTreeMap<String, String>,
    /// The key whose value comes next.
    key: Option<Key>,
}

enum Key {
    Name(String),
    Merge,
}

/// The parser's id for a value without an anchor.
const NO_ANCHOR: usize = 0;

impl Reader<'_, '_, '_> {
    fn read(&mut self, event: Event<'_>) -> Result<(), Error> {
        match event {
            Event::SequenceStart(_, anchor, _) => self.begin(Open { anchor, parts: Parts::List(Vec::new()) }),
            Event::MappingStart(_, anchor, _) => self.begin(Open { anchor, parts: Parts::Map(Map::default()) }),
            Event::SequenceEnd | Event::MappingEnd => {
                let Open { anchor, parts } = self.open.pop().ok_or_else(|| unusable("is not valid YAML"))?;
                self.add(parts.into_json()?, anchor)
            }
            Event::Scalar(text, style, anchor, tag) => {
                if let Some(Open { parts: Parts::Map(Map { key: key @ None, .. }), .. }) = self.open.last_mut() {
                    let is_merge = text == "<<" && style == ScalarStyle::Plain;
                    *key = Some(if is_merge { Key::Merge } else { Key::Name(text.into()) });
                    return Ok(());
                }
                self.add(scalar(&text, style, tag.as_deref())?, anchor)
            }
            Event::Alias(anchor) => {
                let json = self.anchors.get(&anchor).ok_or_else(|| unusable("has an alias of no finished value"))?;
                self.add(json.clone(), NO_ANCHOR)
            }
            _ => Ok(()),
        }
    }

    fn begin(&mut self, open: Open) -> Result<(), Error> {
        if self.open.len() >= MAX_DEPTH {
            return Err(too_deep());
        }
        self.open.push(open);
        Ok(())
    }

    /// Puts a finished value in its place.
    fn add(&mut self, json: String, anchor: usize) -> Result<(), Error> {
        charge(self.state, json.len())?;
        if anchor != NO_ANCHOR {
            charge(self.state, json.len())?;
            self.anchors.insert(anchor, json.clone());
        }
        match self.open.last_mut().map(|open| &mut open.parts) {
            Some(Parts::List(items)) => items.push(json),
            Some(Parts::Map(map)) => map.add(self.state, json)?,
            None if self.document.is_some() => return Err(unusable("has more than one document")),
            None => self.document = Some(json),
        }
        Ok(())
    }
}

impl Map {
    fn add(&mut self, state: &State, json: String) -> Result<(), Error> {
        match self.key.take() {
            Some(Key::Name(name)) if self.entries.contains_key(&name) => Err(unusable("has a key twice in one map")),
            Some(Key::Name(name)) => {
                self.entries.insert(name, json);
                Ok(())
            }
            Some(Key::Merge) => self.merge(state, &json),
            None => Err(unusable("has a list, a map or an alias as a key")),
        }
    }

    /// `json` is a map, or a list of maps of which the earlier ones win.
    fn merge(&mut self, state: &State, json: &str) -> Result<(), Error> {
        // Each entry and each item has one of these signs, and takes far more memory than its text.
        state.consume_fuel(2 * json.matches([':', ',']).count() as u64)?;
        let list = if json.starts_with('[') { json.to_owned() } else { format!("[{json}]") };
        let not_maps = |_| unusable("has `<<` with something other than maps");
        for map in serde_json::from_str::<Vec<&RawValue>>(&list).map_err(not_maps)? {
            for (name, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(map.get()).map_err(not_maps)? {
                self.merged.entry(name).or_insert_with(|| value.get().into());
            }
        }
        Ok(())
    }
}

impl Parts {
    fn into_json(self) -> Result<String, Error> {
        let mut json = BoundedText::default();
        match self {
            Self::List(items) => {
                json.push("[")?;
                for (index, item) in items.iter().enumerate() {
                    json.push(if index > 0 { "," } else { "" })?;
                    json.push(item)?;
                }
                json.push("]")?;
            }
            Self::Map(Map { entries, merged: mut all, .. }) => {
                all.extend(entries);
                json.push("{")?;
                for (index, (name, value)) in all.iter().enumerate() {
                    json.push(if index > 0 { "," } else { "" })?;
                    json.push(&json_string(name)?)?;
                    json.push(":")?;
                    json.push(value)?;
                }
                json.push("}")?;
            }
        }
        Ok(json.into_string())
    }
}

/// By YAML 1.2, so `no` is a string. So is a number that JSON cannot spell, such as `0755`, which thus keeps its text.
fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<String, Error> {
    if style != ScalarStyle::Plain || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str")) {
        return json_string(text);
    }
    let is_number = || {
        text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            && serde_json::from_str::<&RawValue>(text).is_ok()
    };
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Ok("null".into()),
        "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Ok(text.to_ascii_lowercase()),
        _ if is_number() => Ok(text.into()),
        _ => json_string(text),
    }
}
