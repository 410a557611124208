//! `pointer`: a value inside the JSON of one field.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Access, Encoding, Gap, KeyContext, Lookup, Read};
use crate::{
    api::pointer_tokens,
    material::{Fields, Hidden},
    model::{Fault, Observed, Reason},
};

pub struct Pointer<'a> {
    pub source: &'a str,
    pub pointer: &'a str,
}

impl<'a> Encoding<'a> for Pointer<'a> {
    fn reads(&self, _: &'a Observed) -> Vec<Read<'a>> {
        vec![Read { source: self.source, access: Access::Any }]
    }

    fn value(&self, key: &mut KeyContext) -> Result<Hidden, Gap> {
        self.find(key.sources)
    }
}

impl Pointer<'_> {
    fn find(&self, sources: &Lookup) -> Result<Hidden, Gap> {
        let tokens = pointer_tokens(self.pointer).unwrap_or_default();
        let Some((field, inside)) = tokens.split_first() else {
            return Err(Gap::Broken(Fault::stalled(Reason::InvalidSpec, "pointer names no key")));
        };
        let text = sources.field(self.source, field)?;
        if inside.is_empty() {
            return Ok(text);
        }
        match find(text.expose(), inside) {
            Ok(Some(value)) => Ok(value),
            Ok(None) => Err(self.broken(Reason::KeyMissing, "has no value at")),
            Err(_) => Err(self.broken(Reason::InvalidValue, "has text that is not valid JSON on the way to")),
        }
    }

    /// The keys of the object that it points to, but for those that are `null`.
    pub fn members(&self, sources: &Lookup) -> Result<Fields, Gap> {
        let text = self.find(sources)?;
        sources.observed.allowance.check_parse(text.expose()).map_err(|over| Gap::Broken(over.into()))?;
        let no_object = |_| self.broken(Reason::InvalidValue, "has no JSON object at");
        let mut members = Fields::new();
        for (name, json) in serde_json::from_slice::<BTreeMap<String, &RawValue>>(text.expose()).map_err(no_object)? {
            if let Some(value) = published_form(json).map_err(no_object)? {
                members.insert(name, value);
            }
        }
        Ok(members)
    }

    fn broken(&self, reason: Reason, what: &str) -> Gap {
        Gap::Broken(Fault::waiting(reason, format!("source {} {what} {}", self.source, self.pointer)))
    }
}

fn find(json: &[u8], tokens: &[String]) -> serde_json::Result<Option<Hidden>> {
    if !matches!(json.trim_ascii_start().first(), Some(b'{' | b'[')) {
        return Ok(None);
    }
    let mut reader = serde_json::Deserializer::from_slice(json);
    let found = Descent(tokens).deserialize(&mut reader)?;
    reader.end()?;
    found.map_or(Ok(None), published_form)
}

/// A string loses its quotes, and `null` counts as no value. Anything else stays the text that it is.
fn published_form(json: &RawValue) -> serde_json::Result<Option<Hidden>> {
    match json.get() {
        "null" => Ok(None),
        text if text.starts_with('"') => Ok(Some(Hidden::new(serde_json::from_str::<String>(text)?))),
        text => Ok(Some(Hidden::new(text))),
    }
}

/// Follows these tokens in one pass, and keeps nothing of what is beside them.
struct Descent<'t>(&'t [String]);

impl<'de> DeserializeSeed<'de> for Descent<'_> {
    type Value = Option<&'de RawValue>;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Self::Value, D::Error> {
        match self.0.split_first() {
            None => Deserialize::deserialize(json).map(Some),
            Some((token, rest)) => json.deserialize_any(Step { token, rest }),
        }
    }
}

struct Step<'t> {
    token: &'t str,
    rest: &'t [String],
}

impl<'de> Visitor<'de> for Step<'_> {
    type Value = Option<&'de RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = map.next_key::<String>()? {
            if key == self.token {
                found = map.next_value_seed(Descent(self.rest))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(found)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        if let Some(index) = self.token.parse::<usize>().ok().filter(|index| index.to_string() == self.token) {
            for _ in 0..index {
                if list.next_element::<IgnoredAny>()?.is_none() {
                    return Ok(None);
                }
            }
            let Some(inside) = list.next_element_seed(Descent(self.rest))? else { return Ok(None) };
            found = inside;
        }
        while list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(found)
    }

    // A scalar has nothing inside.
    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(None)
    }
}
