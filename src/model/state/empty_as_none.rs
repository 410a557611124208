//! For `#[serde(with)]`: format 1 writes some absent values as empty text.

use serde::{Deserialize, Deserializer, Serializer};

pub fn serialize<S: Serializer>(value: &Option<String>, output: S) -> Result<S::Ok, S::Error> {
    output.serialize_str(value.as_deref().unwrap_or_default())
}

pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(input)?;
    Ok(if text.is_empty() { None } else { Some(text) })
}
