//! A JSON value as the engine holds it, and what it means as a whole.

use std::fmt;
use std::sync::{Arc, Weak};

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};

use crate::template::context::{Origin, Rendering, Unprintable};

/// Tags the text of a boolean, number, list or map. The tag is the engine's mark for text that needs no escaping,
/// which has no other use here, since nothing is escaped.
pub fn json(text: &str) -> Value {
    Value::from_safe_string(text.to_owned())
}

pub fn is_json(value: &Value) -> bool {
    value.is_safe()
}

/// The text of a value that has the tag.
pub fn json_text(value: &Value) -> Option<&str> {
    if is_json(value) { value.as_str() } else { None }
}

/// Tells a text and its clones from every other text, for as long as one of them is alive.
pub fn address(text: &str) -> usize {
    text.as_ptr().addr()
}

/// Whether it is a string, and not some other value of JSON.
pub fn is_plain_text(value: &Value) -> bool {
    value.as_str().is_some() && !is_json(value)
}

pub fn without_tag(value: Value) -> Value {
    match value.to_str() {
        Some(text) if is_json(&value) => Value::from(text),
        _ => value,
    }
}

/// JSON's `null`. It has no text, so printing it fails the render, as a missing field does.
#[derive(Debug)]
pub struct Null {
    pub origin: Origin,
    /// Weak, because the rendering keeps the lists that it has opened, and they may hold a null.
    pub rendering: Weak<Rendering>,
}

impl Object for Null {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(rendering) = self.rendering.upgrade() {
            rendering.note_printed(Unprintable::Null(self.origin.clone()));
        }
        Ok(())
    }
}

pub fn is_null(value: &Value) -> bool {
    value.downcast_object_ref::<Null>().is_some()
}

/// Longer text is no number that the engine could hold, and reading it would be work that nothing pays for.
const MAX_NUMBER_BYTES: usize = 512;

/// The engine's own value for a JSON boolean, number or null. Anything else comes back as it is.
pub fn scalar(value: &Value) -> Value {
    if is_null(value) {
        return Value::from(());
    }
    let Some(text) = json_text(value).filter(|text| text.len() <= MAX_NUMBER_BYTES) else { return value.clone() };
    if let Ok(boolean) = text.parse::<bool>() {
        Value::from(boolean)
    } else if let Ok(integer) = text.parse::<i128>() {
        Value::from(integer)
    } else if let Ok(float) = text.parse::<f64>() {
        Value::from(float)
    } else {
        value.clone()
    }
}

/// The digits of a JSON integer that is too long for the engine, and that [`scalar`] therefore rounds.
pub fn long_integer(value: &Value) -> Option<&str> {
    let text = json_text(value).filter(|text| text.len() <= MAX_NUMBER_BYTES)?;
    let is_integer = text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    (is_integer && text.parse::<i128>().is_err()).then_some(text)
}

/// The engine's own value for a JSON number that it can calculate with. Anything else comes back as it is.
pub fn number(value: &Value) -> Value {
    let converted = scalar(value);
    if converted.is_number() && long_integer(value).is_none() { converted } else { value.clone() }
}

/// False for `false`, `null`, zero, and an empty list or map.
pub fn is_true(value: &Value) -> bool {
    !matches!(json_text(value), Some("[]" | "{}")) && scalar(value).is_true()
}
