//! The `tojson` filter. The engine's own escapes for HTML, and has no limit while it writes.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::json_string;
use crate::template::{
    context::{Origin, Rendering},
    errors::refusal,
    filters::{BoundedText, defined, text},
    types::{Null, is_json},
};

/// Compact, with sorted keys. A whole field of a source is written as a string whatever it holds, which is how one
/// document is put inside another. A part of a field keeps its type.
pub fn tojson(state: &State, value: &Value) -> Result<String, Error> {
    let mut json = BoundedText::default();
    write(state, value, &mut json)?;
    Ok(json.into_string())
}

/// The rules for lists and maps keep the recursion shallow.
fn write(state: &State, value: &Value, json: &mut BoundedText) -> Result<(), Error> {
    state.consume_fuel(1)?;
    if is_json(value) && !Rendering::of(state)?.is_field(&text(value)?) {
        return json.push(&text(value)?);
    }
    if let Some(Null { origin: Origin::Derived, .. }) = value.downcast_object_ref() {
        return json.push("null");
    }
    match defined(value)?.kind() {
        ValueKind::None => json.push("null"),
        ValueKind::Bool => json.push(if value.is_true() { "true" } else { "false" }),
        ValueKind::Number => json.push(&number_text(value)?),
        ValueKind::Seq | ValueKind::Iterable => {
            json.push("[")?;
            for (index, item) in value.try_iter()?.enumerate() {
                if index > 0 {
                    json.push(",")?;
                }
                write(state, &item, json)?;
            }
            json.push("]")
        }
        ValueKind::Map => {
            json.push("{")?;
            for (index, key) in value.try_iter()?.enumerate() {
                if index > 0 {
                    json.push(",")?;
                }
                write_string(&key, json)?;
                json.push(":")?;
                write(state, &value.get_item(&key)?, json)?;
            }
            json.push("}")
        }
        _ => write_string(value, json),
    }
}

fn write_string(value: &Value, json: &mut BoundedText) -> Result<(), Error> {
    json.push(&json_string(&text(value)?)?)
}

/// The text of one of the engine's own numbers.
pub(super) fn number_text(value: &Value) -> Result<String, Error> {
    let number = value.to_string();
    number.parse::<serde_json::Number>().map_err(|_| refusal("JSON has no such number"))?;
    Ok(number)
}
