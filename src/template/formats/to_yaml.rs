//! The `toyaml` filter. What it writes means the same in YAML 1.1 and 1.2.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::{MAX_DEPTH, json_string, to_json::number_text, too_deep};
use crate::template::{
    errors::refusal,
    filters::{BoundedText, defined, text},
    types::{is_json, is_null, open},
};

/// YAML allows no longer key before a colon.
const MAX_KEY_BYTES: usize = 1024;
/// Unquoted, these are booleans or null to some parsers.
const SPECIAL_WORDS: [&str; 9] = ["true", "false", "yes", "no", "y", "n", "on", "off", "null"];

/// In block style, with sorted keys and without a final newline. Every JSON value keeps its type.
pub fn toyaml(state: &State, value: &Value) -> Result<String, Error> {
    let mut writer = Writer { state, yaml: BoundedText::default() };
    writer.value(value, 0)?;
    Ok(writer.yaml.into_string())
}

struct Writer<'w, 't, 'e> {
    state: &'w State<'t, 'e>,
    yaml: BoundedText,
}

impl Writer<'_, '_, '_> {
    /// Starts on the present line. Further lines are indented for `depth`.
    fn value(&mut self, value: &Value, depth: usize) -> Result<(), Error> {
        self.state.consume_fuel(1)?;
        let value = open(self.state, defined(value)?)?;
        if !is_block(&value)? {
            return self.yaml.push(&scalar(&value)?);
        }
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        for (index, item) in value.try_iter()?.enumerate() {
            if index > 0 {
                self.new_line(depth)?;
            }
            if value.kind() == ValueKind::Map {
                self.entry(&item, &value.get_item(&item)?, depth)?;
            } else {
                self.yaml.push("- ")?;
                self.value(&item, depth + 1)?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, name: &Value, value: &Value, depth: usize) -> Result<(), Error> {
        self.yaml.push(&key(&text(name)?)?)?;
        self.yaml.push(":")?;
        let value = open(self.state, value)?;
        if is_block(&value)? {
            self.new_line(depth + 1)?;
        } else {
            self.yaml.push(" ")?;
        }
        self.value(&value, depth + 1)
    }

    fn new_line(&mut self, depth: usize) -> Result<(), Error> {
        self.yaml.push("\n")?;
        self.yaml.push(&"  ".repeat(depth))
    }
}

/// Whether it is a list or a map that is not empty.
fn is_block(value: &Value) -> Result<bool, Error> {
    let has_parts = matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable | ValueKind::Map);
    Ok(has_parts && value.try_iter()?.next().is_some())
}

fn scalar(value: &Value) -> Result<String, Error> {
    if is_json(value) {
        return Ok(with_full_exponent(&text(value)?));
    }
    match value.kind() {
        _ if is_null(value) => Ok("null".into()),
        ValueKind::None => Ok("null".into()),
        ValueKind::Bool => Ok(value.is_true().to_string()),
        ValueKind::Number => Ok(with_full_exponent(&number_text(value)?)),
        ValueKind::Seq | ValueKind::Iterable => Ok("[]".into()),
        ValueKind::Map => Ok("{}".into()),
        _ => quoted(&text(value)?),
    }
}

/// YAML 1.1 takes `1e3` for a string, and `1.0e+3` for a number.
fn with_full_exponent(json: &str) -> String {
    match json.split_once(['e', 'E']) {
        Some((digits, exponent)) if digits.ends_with(|last: char| last.is_ascii_digit()) => {
            let fraction = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
            format!("{digits}{fraction}e{sign}{exponent}")
        }
        _ => json.into(),
    }
}

fn key(name: &str) -> Result<String, Error> {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        && !SPECIAL_WORDS.iter().any(|word| word.eq_ignore_ascii_case(name));
    let key = if is_plain { name.into() } else { quoted(name)? };
    if key.len() > MAX_KEY_BYTES {
        return Err(refusal(format!("a key is past YAML's limit of {MAX_KEY_BYTES} bytes")));
    }
    Ok(key)
}

/// A JSON string, in which the characters that YAML forbids or takes for a line break are escaped too.
fn quoted(text: &str) -> Result<String, Error> {
    let mut result = BoundedText::default();
    for character in json_string(text)?.chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
        {
            result.push(&format!("\\u{:04x}", u32::from(character)))?;
        } else {
            result.push(character.encode_utf8(&mut [0; 4]))?;
        }
    }
    Ok(result.into_string())
}
