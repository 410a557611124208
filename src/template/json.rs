//! The `tojson` filter. The engine's own escapes for HTML, and has no limit while it writes.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::errors::refusal;
use super::filters::{BoundedText, defined, text};

/// Compact, with sorted keys.
pub fn tojson(state: &State, value: &Value) -> Result<String, Error> {
    let mut json = BoundedText::default();
    write(state, value, &mut json)?;
    Ok(json.into_string())
}

/// The rules for lists and maps keep the recursion shallow.
fn write(state: &State, value: &Value, json: &mut BoundedText) -> Result<(), Error> {
    state.consume_fuel(1)?;
    match defined(value)?.kind() {
        ValueKind::None => json.push("null"),
        ValueKind::Bool => json.push(if value.is_true() { "true" } else { "false" }),
        ValueKind::Number => {
            let number = value.to_string();
            number.parse::<serde_json::Number>().map_err(|_| refusal("JSON has no such number"))?;
            json.push(&number)
        }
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
    json.push(&serde_json::to_string(&text(value)?).map_err(|_| refusal("a value has no JSON form"))?)
}
