//! The filters and tests to which JSON's types matter.

use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Error, State, Value, filters as builtin, tests};

use super::parts::open;
use super::value::{is_json, is_null, is_plain_text, is_true, long_integer, number, scalar, without_tag};

/// Wraps a filter so that it gets a JSON list or map opened.
pub fn on_items(filter: Value) -> Value {
    Value::from_function(move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let mut arguments = arguments.into_values();
        if let Some(input) = arguments.first_mut() {
            *input = open(state, input)?;
        }
        filter.call(state, &arguments)
    })
}

/// Wraps a filter of the engine that would pass the tag of its input on to its result.
pub fn on_text(filter: Value) -> Value {
    Value::from_function(move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        filter.call(state, &arguments.into_values()).map(without_tag)
    })
}

/// Wraps a filter or function whose arguments are numbers and booleans, from the one at `first` on.
pub fn on_scalars(first: usize, function: Value) -> Value {
    Value::from_function(move |state: &mut State, arguments: Rest<ValueOrKwargs>| {
        let mut arguments = arguments.into_values();
        for argument in arguments.iter_mut().skip(first) {
            if argument.is_kwargs() {
                let mut named = Vec::new();
                for name in argument.try_iter()? {
                    named.push((name.to_string(), scalar_unless_null(&argument.get_item(&name)?)));
                }
                *argument = Kwargs::from_iter(named).into();
            } else {
                *argument = scalar_unless_null(argument);
            }
        }
        function.call(state, &arguments)
    })
}

/// The engine would take `none` for an argument that was left out.
fn scalar_unless_null(value: &Value) -> Value {
    if is_null(value) { value.clone() } else { scalar(value) }
}

pub fn default(state: &State, value: &Value, mut arguments: Rest<Value>) -> Result<Value, Error> {
    let mut replaces_false = false;
    if let Some(flag) = arguments.get_mut(1).filter(|flag| !flag.is_undefined()) {
        replaces_false = is_true(flag);
        *flag = Value::from(replaces_false);
    }
    let is_missing = is_null(value) || (replaces_false && !is_true(value));
    builtin::default(state, if is_missing { &Value::UNDEFINED } else { value }, arguments)
}

/// The engine would sort JSON by its text, and so 10 before 9. It gets each item with its keys in front.
pub fn sort(state: &State, value: Value, settings: Kwargs) -> Result<Value, Error> {
    let is_typed = |item: Value| is_json(&item) || is_null(&item);
    if value.as_str().is_some() || !value.try_iter()?.any(is_typed) {
        return builtin::sort(state, value, settings);
    }
    let attributes = settings.get::<Option<&str>>("attribute")?.unwrap_or_default();
    state.consume_fuel(attributes.len() as u64)?;
    let paths: Vec<_> = attributes.split(',').collect();
    let mut rows = Vec::new();
    for item in value.try_iter()? {
        let mut keys = Vec::new();
        for path in &paths {
            keys.push(scalar(&follow(state, &item, path.trim())?));
        }
        state.consume_fuel(2 + keys.len() as u64)?;
        keys.push(item);
        rows.push(Value::from(keys));
    }

    let columns: Vec<_> = (0..paths.len()).map(|column| column.to_string()).collect();
    let by_columns = Kwargs::from_iter([
        ("attribute", Value::from(columns.join(","))),
        ("reverse", Value::from(settings.get::<Option<bool>>("reverse")?)),
        ("case_sensitive", Value::from(settings.get::<Option<bool>>("case_sensitive")?)),
    ]);
    settings.assert_all_used()?;
    let sorted = builtin::sort(state, Value::from(rows), by_columns)?;
    sorted.try_iter()?.map(|row| row.get_item_by_index(paths.len())).collect()
}

/// What a path such as `address.port` leads to. It is undefined where the path ends early.
fn follow(state: &State, item: &Value, path: &str) -> Result<Value, Error> {
    let mut found = item.clone();
    for step in path.split_terminator('.') {
        if found.is_undefined() {
            break;
        }
        state.consume_fuel(1)?;
        let key = step.parse::<usize>().map_or_else(|_| Value::from(step), Value::from);
        found = open(state, &found)?.get_item(&key)?;
    }
    Ok(found)
}

/// A null counts as not defined, so that `is defined` guards all that cannot be printed for lack of a value.
pub fn is_defined(value: &Value) -> bool {
    !value.is_undefined() && !is_null(value)
}

pub fn is_undefined(value: &Value) -> bool {
    !is_defined(value)
}

pub fn is_none(value: &Value) -> bool {
    value.is_none() || is_null(value)
}

pub fn is_string(value: &Value) -> bool {
    is_plain_text(value)
}

pub fn is_even(value: &Value) -> bool {
    match long_integer(value) {
        Some(digits) => digits.ends_with(['0', '2', '4', '6', '8']),
        None => tests::is_even(number(value)),
    }
}

pub fn is_odd(value: &Value) -> bool {
    match long_integer(value) {
        Some(_) => !is_even(value),
        None => tests::is_odd(number(value)),
    }
}
