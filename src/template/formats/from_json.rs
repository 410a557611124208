//! The `fromjson` filter.

use minijinja::{Error, State, Value};
use serde::de::IgnoredAny;

use crate::template::{
    errors::refusal,
    filters::{charge, text},
    types::of_json,
};

/// Gives a value that behaves as a part of a JSON field does.
pub fn fromjson(state: &State, value: &Value) -> Result<Value, Error> {
    let text = text(value)?;
    charge(state, text.len())?;
    // Skipping a value does not recurse, and keeps nothing of it.
    serde_json::from_str::<IgnoredAny>(&text).map_err(|_| refusal("the input of fromjson is not valid JSON"))?;
    of_json(state, &compact_json(&text))
}

/// Valid JSON without the white space between its tokens. Numbers keep their spelling.
pub fn compact_json(json: &str) -> String {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let mut result = String::with_capacity(json.len());
    for character in json.chars() {
        if is_in_string || !character.is_ascii_whitespace() {
            result.push(character);
        }
        if character == '"' && !is_escaped {
            is_in_string = !is_in_string;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    result
}
