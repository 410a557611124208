//! The filters, tests and function that a template may use.
//!
//! Those taken from the engine make no more than a small multiple of their input. The rest are ours, and stop at
//! the size limit while they build their result.

use std::borrow::Cow;
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value, filters as builtin};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::context::{Binary, Origin, Rendering};
use super::errors::refusal;
use super::types::filters::{self as typed, on_items, on_scalars, on_text};
use super::{MAX_OUTPUT_BYTES, formats};
use crate::material::{self, Hidden, encode_base64};

pub const MAX_ITEMS: usize = 10_000;
const MAX_INDENT: usize = 1024;
const BYTES_PER_STEP: usize = 64;
/// Everything but the unreserved characters of RFC 3986.
pub const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

type Table = LazyLock<Vec<(&'static str, Value)>>;

static FILTERS: Table = LazyLock::new(|| {
    vec![
        ("b64decode", Value::from_function(b64decode)),
        ("b64encode", Value::from_function(b64encode)),
        ("bcrypt", Value::from_function(bcrypt)),
        ("capitalize", on_text(Value::from_function(builtin::capitalize))),
        ("default", Value::from_function(typed::default)),
        ("dotenv", Value::from_function(formats::dotenv)),
        ("first", on_items(Value::from_function(builtin::first))),
        ("fromjson", Value::from_function(formats::fromjson)),
        ("fromyaml", Value::from_function(formats::fromyaml)),
        ("indent", on_scalars(1, Value::from_function(indent))),
        ("int", Value::from_function(builtin::int)),
        ("items", on_items(Value::from_function(builtin::items))),
        ("join", on_items(Value::from_function(join))),
        ("last", on_items(Value::from_function(last))),
        ("length", on_items(Value::from_function(builtin::length))),
        ("lines", Value::from_function(lines)),
        ("lower", on_text(Value::from_function(builtin::lower))),
        ("replace", Value::from_function(replace)),
        ("sha256", Value::from_function(sha256)),
        ("sort", on_items(Value::from_function(typed::sort))),
        ("split", Value::from_function(split)),
        ("string", on_text(Value::from_function(builtin::string))),
        ("title", Value::from_function(title)),
        ("tojson", Value::from_function(formats::tojson)),
        ("toyaml", Value::from_function(formats::toyaml)),
        ("trim", Value::from_function(trim)),
        ("upper", on_text(Value::from_function(builtin::upper))),
        ("urlencode", Value::from_function(urlencode)),
    ]
});

static TESTS: Table = LazyLock::new(|| {
    vec![
        ("defined", Value::from_function(typed::is_defined)),
        ("endingwith", Value::from_function(is_ending_with)),
        ("even", Value::from_function(typed::is_even)),
        ("none", Value::from_function(typed::is_none)),
        ("odd", Value::from_function(typed::is_odd)),
        ("startingwith", Value::from_function(is_starting_with)),
        ("string", Value::from_function(typed::is_string)),
        ("undefined", Value::from_function(typed::is_undefined)),
    ]
});

pub fn is_filter(name: &str) -> bool {
    FILTERS.iter().any(|(known, _)| *known == name)
}

/// Whether a filter takes a list or a map apart and stops at the size limit, so that it may be given any.
pub fn is_consumer(name: &str) -> bool {
    matches!(name, "tojson" | "toyaml" | "dotenv" | "join")
}

/// Whether a filter gives values that have JSON's types.
pub fn is_parser(name: &str) -> bool {
    matches!(name, "fromjson" | "fromyaml")
}

pub fn is_test(name: &str) -> bool {
    TESTS.iter().any(|(known, _)| *known == name)
}

pub fn install(environment: &mut Environment<'static>) {
    for (name, filter) in FILTERS.iter() {
        environment.add_filter(*name, strict(name, filter));
    }
    for (name, test) in TESTS.iter() {
        environment.add_test(*name, strict(name, test));
    }
    environment.add_global("range", on_scalars(0, Value::from_function(range)));
}

/// Makes a filter or test fail on an undefined argument, unless those are what it is for. The engine takes an
/// undefined value for an argument that was left out, even when it is strict.
fn strict(
    name: &str,
    function: &'static Value,
) -> impl Fn(&mut State, Rest<ValueOrKwargs>) -> Result<Value, Error> + use<> {
    let takes_undefined = matches!(name, "default" | "defined" | "undefined");
    move |state, arguments| {
        let arguments = arguments.into_values();
        if !takes_undefined {
            for argument in &arguments {
                require_defined(argument)?;
            }
        }
        function.call(state, &arguments)
    }
}

/// Keyword arguments arrive as one map, whose values are checked too.
fn require_defined(argument: &Value) -> Result<(), Error> {
    if defined(argument)?.is_kwargs() {
        for name in argument.try_iter()? {
            defined(&argument.get_item(&name)?)?;
        }
    }
    Ok(())
}

/// Text that refuses to grow past the limit.
#[derive(Default)]
pub struct BoundedText(String);

impl BoundedText {
    pub fn push(&mut self, text: &str) -> Result<(), Error> {
        if self.0.len() + text.len() > MAX_OUTPUT_BYTES {
            return Err(refusal("a filter's result is past the limit of 1 MiB"));
        }
        self.0.push_str(text);
        Ok(())
    }

    pub fn into_string(self) -> String {
        self.0
    }
}

/// Takes fuel for bytes that a filter reads, which the engine does not see.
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
    let mut result = BoundedText::default();
    // A multiple of three bytes needs no padding, so the pieces join up.
    for chunk in bytes(value)?.chunks(3 * 1024) {
        result.push(&encode_base64(chunk))?;
    }
    Ok(result.into_string())
}

fn b64decode(state: &State, value: &Value) -> Result<Value, Error> {
    let decoded =
        Hidden::from_any_base64(&bytes(value)?).map_err(|_| refusal("the input of b64decode is not valid base64"))?;
    Ok(Rendering::of(state)?.value(&decoded, || Origin::Derived))
}

fn bcrypt(state: &State, value: &Value) -> Result<Value, Error> {
    let rendering = Rendering::of(state)?;
    let hash = rendering.bcrypt(&bytes(value)?)?;
    Ok(rendering.value(&hash, || Origin::Derived))
}

fn sha256(state: &State, value: &Value) -> Result<String, Error> {
    let bytes = bytes(value)?;
    charge(state, bytes.len())?;
    Ok(material::sha256(&bytes))
}

fn urlencode(value: &Value) -> Result<String, Error> {
    let mut result = BoundedText::default();
    for piece in percent_encode(&bytes(value)?, ESCAPED) {
        result.push(piece)?;
    }
    Ok(result.into_string())
}

fn lines(value: &Value) -> Result<Value, Error> {
    list(text(value)?.lines())
}

fn title(value: &Value) -> Result<String, Error> {
    Ok(builtin::title(text(value)?))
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
    if width > MAX_INDENT {
        return Err(refusal(format!("an indent is past the limit of {MAX_INDENT} columns")));
    }
    let margin = " ".repeat(width);
    let mut result = BoundedText::default();
    for (index, line) in text(value)?.split_inclusive('\n').enumerate() {
        let is_empty = matches!(line, "\n" | "\r\n");
        let is_indented = if index == 0 { first } else { blank || !is_empty };
        if is_indented {
            result.push(&margin)?;
        }
        result.push(line)?;
    }
    Ok(result.into_string())
}

fn replace(state: &State, value: &Value, from: &Value, to: &Value, count: Option<usize>) -> Result<String, Error> {
    let (text, from, to) = (text(value)?, text(from)?, text(to)?);
    charge(state, from.len())?;
    let mut result = BoundedText::default();
    for (index, piece) in text.splitn(max_pieces(count), &*from).enumerate() {
        if index > 0 {
            result.push(&to)?;
        }
        result.push(piece)?;
    }
    Ok(result.into_string())
}

fn split(state: &State, value: &Value, separator: Option<&str>, count: Option<usize>) -> Result<Value, Error> {
    let text = text(value)?;
    let Some(separator) = separator else { return list(text.split_whitespace()) };
    charge(state, separator.len())?;
    list(text.splitn(max_pieces(count), separator))
}

fn max_pieces(max_cuts: Option<usize>) -> usize {
    max_cuts.unwrap_or(usize::MAX).saturating_add(1)
}

fn join(state: &State, value: &Value, separator: Option<&str>) -> Result<String, Error> {
    let mut result = BoundedText::default();
    for (index, item) in value.try_iter()?.enumerate() {
        state.consume_fuel(1)?;
        if index > 0 {
            result.push(separator.unwrap_or_default())?;
        }
        result.push(&text(&item)?)?;
    }
    Ok(result.into_string())
}

fn last(state: &State, value: &Value) -> Result<Value, Error> {
    let mut last = Value::UNDEFINED;
    for item in value.try_iter()? {
        state.consume_fuel(1)?;
        last = item;
    }
    Ok(last)
}

fn is_starting_with(state: &State, value: &Value, prefix: &Value) -> Result<bool, Error> {
    let (value, prefix) = (text(value)?, text(prefix)?);
    charge(state, prefix.len())?;
    Ok(value.starts_with(&*prefix))
}

fn is_ending_with(state: &State, value: &Value, suffix: &Value) -> Result<bool, Error> {
    let (value, suffix) = (text(value)?, text(suffix)?);
    charge(state, suffix.len())?;
    Ok(value.ends_with(&*suffix))
}

fn range(first: i64, second: Option<i64>, step: Option<usize>) -> Result<Value, Error> {
    let numbers = match second {
        Some(end) => first..end,
        None => 0..first,
    };
    match step {
        Some(0) => Err(refusal("the step of a range must be above 0")),
        _ => list(numbers.step_by(step.unwrap_or(1))),
    }
}
