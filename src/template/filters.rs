//! The filters, tests and function that a template may use.
//!
//! Those taken from the engine make no more than a small multiple of their input. The rest are ours, and stop at
//! the size limit while they build their result.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters as builtin, tests};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::context::{Binary, Rendering};
use super::{MAX_BYTES, json, refusal};
use crate::material::{decode_base64, encode_base64};

const MAX_ITEMS: usize = 10_000;
const BYTES_PER_STEP: usize = 64;
/// Everything but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

type Table = LazyLock<Vec<(&'static str, Value)>>;

static FILTERS: Table = LazyLock::new(|| {
    vec![
        ("b64decode", Value::from_function(b64decode)),
        ("b64encode", Value::from_function(b64encode)),
        ("bcrypt", Value::from_function(bcrypt)),
        ("capitalize", Value::from_function(builtin::capitalize)),
        ("default", Value::from_function(builtin::default)),
        ("first", Value::from_function(builtin::first)),
        ("indent", Value::from_function(indent)),
        ("int", Value::from_function(builtin::int)),
        ("items", Value::from_function(builtin::items)),
        ("join", Value::from_function(join)),
        ("last", Value::from_function(last)),
        ("length", Value::from_function(builtin::length)),
        ("lines", Value::from_function(|value: &Value| list(text(value)?.lines()))),
        ("lower", Value::from_function(builtin::lower)),
        ("replace", Value::from_function(replace)),
        ("sort", Value::from_function(builtin::sort)),
        ("split", Value::from_function(split)),
        ("string", Value::from_function(builtin::string)),
        ("title", Value::from_function(|value: &Value| text(value).map(builtin::title))),
        ("tojson", Value::from_function(json::tojson)),
        ("trim", Value::from_function(trim)),
        ("upper", Value::from_function(builtin::upper)),
        ("urlencode", Value::from_function(urlencode)),
    ]
});

static TESTS: Table = LazyLock::new(|| {
    vec![
        ("defined", Value::from_function(tests::is_defined)),
        ("endingwith", Value::from_function(|state: &State, a: &Value, b: &Value| affix(state, a, b, true))),
        ("even", Value::from_function(tests::is_even)),
        ("none", Value::from_function(tests::is_none)),
        ("odd", Value::from_function(tests::is_odd)),
        ("startingwith", Value::from_function(|state: &State, a: &Value, b: &Value| affix(state, a, b, false))),
        ("string", Value::from_function(tests::is_string)),
        ("undefined", Value::from_function(tests::is_undefined)),
    ]
});

pub fn is_filter(name: &str) -> bool {
    FILTERS.iter().any(|(known, _)| *known == name)
}

pub fn is_test(name: &str) -> bool {
    TESTS.iter().any(|(known, _)| *known == name)
}

pub fn install(environment: &mut Environment<'static>) {
    let call = |name: &str, function: &'static Value| {
        let is_strict = !matches!(name, "default" | "defined" | "undefined");
        move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
            let arguments = arguments.into_values();
            if is_strict {
                arguments.iter().try_for_each(require_defined)?;
            }
            function.call(state, &arguments)
        }
    };
    FILTERS.iter().for_each(|(name, filter)| environment.add_filter(*name, call(name, filter)));
    TESTS.iter().for_each(|(name, test)| environment.add_test(*name, call(name, test)));
    environment.add_function("range", range);
}

/// The engine takes an undefined value for an argument that was left out, even when it is strict.
fn require_defined(argument: &Value) -> Result<(), Error> {
    if defined(argument)?.is_kwargs() {
        argument.try_iter()?.try_for_each(|name| defined(&argument.get_item(&name)?).map(drop))?;
    }
    Ok(())
}

/// Text that refuses to grow past the limit.
#[derive(Default)]
pub struct Bounded(pub String);

impl Bounded {
    pub fn push(&mut self, text: &str) -> Result<(), Error> {
        if self.0.len() + text.len() > MAX_BYTES {
            return Err(refusal("a filter's result is past the limit of 1 MiB"));
        }
        self.0.push_str(text);
        Ok(())
    }
}

pub fn charge(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel((bytes / BYTES_PER_STEP) as u64)
}

pub fn defined(value: &Value) -> Result<&Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

pub fn text(value: &Value) -> Result<Cow<'_, str>, Error> {
    if let Some(text) = defined(value)?.as_str() {
        return Ok(Cow::Borrowed(text));
    }
    if matches!(value.kind(), ValueKind::Seq | ValueKind::Map | ValueKind::Iterable) {
        return Err(refusal("a filter needs text, and got a list or a whole source; name a field, as in admin.value"));
    }
    Ok(Cow::Owned(value.to_string()))
}

fn bytes(value: &Value) -> Result<Cow<'_, [u8]>, Error> {
    if let Some(binary) = value.downcast_object_ref::<Binary>() {
        return Ok(Cow::Borrowed(binary.bytes.expose()));
    }
    Ok(match text(value)? {
        Cow::Borrowed(text) => Cow::Borrowed(text.as_bytes()),
        Cow::Owned(text) => Cow::Owned(text.into_bytes()),
    })
}

fn list<T: Into<Value>>(items: impl Iterator<Item = T>) -> Result<Value, Error> {
    let items: Vec<Value> = items.take(MAX_ITEMS + 1).map(Into::into).collect();
    if items.len() > MAX_ITEMS {
        return Err(refusal(format!("a list is past the limit of {MAX_ITEMS} items")));
    }
    Ok(Value::from(items))
}

fn b64encode(value: &Value) -> Result<String, Error> {
    let mut result = Bounded::default();
    // A multiple of three bytes needs no padding, so the pieces join up.
    bytes(value)?.chunks(3 * 1024).try_for_each(|chunk| result.push(&encode_base64(chunk)))?;
    Ok(result.0)
}

fn b64decode(state: &State, value: &Value) -> Result<Value, Error> {
    let decoded = decode_base64(&bytes(value)?).map_err(|_| refusal("the input of b64decode is not valid base64"))?;
    Ok(Rendering::of(state)?.value(&decoded, None))
}

fn bcrypt(state: &State, value: &Value) -> Result<Value, Error> {
    let rendering = Rendering::of(state)?;
    Ok(rendering.value(&rendering.bcrypt(&bytes(value)?)?, None))
}

fn urlencode(value: &Value) -> Result<String, Error> {
    let mut result = Bounded::default();
    percent_encode(&bytes(value)?, ESCAPED).try_for_each(|piece| result.push(piece))?;
    Ok(result.0)
}

fn trim(state: &State, value: &Value, characters: Option<&str>) -> Result<String, Error> {
    let text = text(value)?;
    let Some(characters) = characters else { return Ok(text.trim().to_owned()) };
    charge(state, text.len().saturating_mul(1 + characters.len() / BYTES_PER_STEP))?;
    Ok(text.trim_matches(|character| characters.contains(character)).to_owned())
}

/// As in Jinja: the first line and empty lines are left alone unless asked for, and a final newline stays.
fn indent(
    value: &Value,
    width: Option<usize>,
    first: Option<bool>,
    blank: Option<bool>,
    named: Kwargs,
) -> Result<String, Error> {
    let width = width.or(named.get("width")?).unwrap_or(4);
    let first = first.or(named.get("first")?).unwrap_or(false);
    let blank = blank.or(named.get("blank")?).unwrap_or(false);
    named.assert_all_used()?;
    if width > 1024 {
        return Err(refusal("an indent is past the limit of 1024 columns"));
    }
    let margin = " ".repeat(width);
    let mut result = Bounded::default();
    for (number, line) in text(value)?.split_inclusive('\n').enumerate() {
        if if number == 0 { first } else { blank || !matches!(line, "\n" | "\r\n") } {
            result.push(&margin)?;
        }
        result.push(line)?;
    }
    Ok(result.0)
}

fn replace(state: &State, value: &Value, from: &Value, to: &Value, count: Option<usize>) -> Result<String, Error> {
    let (text, from, to) = (text(value)?, text(from)?, text(to)?);
    charge(state, from.len())?;
    let mut result = Bounded::default();
    for (number, piece) in text.splitn(count.unwrap_or(usize::MAX).saturating_add(1), &*from).enumerate() {
        result.push(if number == 0 { "" } else { &to })?;
        result.push(piece)?;
    }
    Ok(result.0)
}

fn split(state: &State, value: &Value, separator: Option<&str>, count: Option<usize>) -> Result<Value, Error> {
    let text = text(value)?;
    let Some(separator) = separator else { return list(text.split_whitespace()) };
    charge(state, separator.len())?;
    list(text.splitn(count.unwrap_or(usize::MAX).saturating_add(1), separator))
}

fn join(state: &State, value: &Value, separator: Option<&str>) -> Result<String, Error> {
    let mut result = Bounded::default();
    for (number, item) in value.try_iter()?.enumerate() {
        state.consume_fuel(1)?;
        result.push(separator.filter(|_| number > 0).unwrap_or_default())?;
        result.push(&text(&item)?)?;
    }
    Ok(result.0)
}

fn last(state: &State, value: &Value) -> Result<Value, Error> {
    value.try_iter()?.try_fold(Value::UNDEFINED, |_, item| state.consume_fuel(1).map(|()| item))
}

fn affix(state: &State, value: &Value, part: &Value, at_end: bool) -> Result<bool, Error> {
    let (value, part) = (text(value)?, text(part)?);
    charge(state, part.len())?;
    Ok(if at_end { value.ends_with(&*part) } else { value.starts_with(&*part) })
}

fn range(first: i64, second: Option<i64>, step: Option<usize>) -> Result<Value, Error> {
    let numbers = second.map_or(0..first, |end| first..end);
    match step {
        Some(0) => Err(refusal("the step of a range must be above 0")),
        _ => list(numbers.step_by(step.unwrap_or(1))),
    }
}
