//! The `dotenv` filter: lines of `NAME='value'` that a POSIX shell can source.

use std::collections::BTreeSet;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, State, Value};

use crate::template::{
    KeyCase,
    errors::refusal,
    filters::{BoundedText, text},
    types::{is_null, open},
};

/// One line for each key of a source or a map, but for those that are `null`. `case` and `prefix` are as in `dataFrom`.
pub fn dotenv(state: &State, value: &Value, named: Kwargs) -> Result<String, Error> {
    let prefix = named.get::<Option<&str>>("prefix")?;
    let case = named.get::<Option<&str>>("case")?.map(parse_case).transpose()?;
    named.assert_all_used()?;
    let map = open(state, value)?;
    if map.kind() != ValueKind::Map {
        return Err(refusal("dotenv needs a whole source or a map"));
    }

    let (mut lines, mut names) = (BoundedText::default(), BTreeSet::new());
    for key in map.try_iter()? {
        state.consume_fuel(2)?;
        let value = map.get_item(&key)?;
        if value.is_none() || is_null(&value) {
            continue;
        }
        let name = KeyCase::rewrite(&text(&key)?, case, prefix);
        if !is_variable_name(&name) {
            return Err(refusal(
                "dotenv got a key that is not letters, digits and underscores, or starts with a digit; set case or prefix",
            ));
        }
        lines.push(&name)?;
        if !names.insert(name) {
            return Err(refusal("dotenv got two keys that end with one name"));
        }
        lines.push("=")?;
        match value.kind() {
            ValueKind::Bool => write_quoted(&value.is_true().to_string(), &mut lines)?,
            _ => write_quoted(&text(&value)?, &mut lines)?,
        }
        lines.push("\n")?;
    }
    Ok(lines.into_string())
}

fn parse_case(name: &str) -> Result<KeyCase, Error> {
    serde_json::from_value(name.into()).map_err(|_| refusal("the case of dotenv must be upperSnake or lowerSnake"))
}

fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Single quotes where they will do, and else double quotes. Few readers but a shell know `'\''`.
fn write_quoted(value: &str, lines: &mut BoundedText) -> Result<(), Error> {
    if value.contains('\0') {
        return Err(refusal("dotenv got a value with a NUL byte, which no variable can hold"));
    }
    if !value.contains('\'') {
        lines.push("'")?;
        lines.push(value)?;
        return lines.push("'");
    }
    lines.push("\"")?;
    for character in value.chars() {
        if matches!(character, '"' | '\\' | '$' | '`') {
            lines.push("\\")?;
        }
        lines.push(character.encode_utf8(&mut [0; 4]))?;
    }
    lines.push("\"")
}
