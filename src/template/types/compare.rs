//! Compares values of which some may be JSON.
//!
//! Against a string, a JSON value is its text: `8080` equals `"8080"`. Against anything else it has its type.

use minijinja::value::ValueKind;
use minijinja::{Error, State, Value};

use super::parts::open;
use super::value::{is_null, is_plain_text, json_text, long_integer, scalar};
use crate::template::errors::refusal;

const MAX_DEPTH: usize = 32;

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub fn are_equal(state: &State, left: &Value, right: &Value) -> Result<bool, Error> {
    are_equal_at(0, state, left, right)
}

fn are_equal_at(depth: usize, state: &State, left: &Value, right: &Value) -> Result<bool, Error> {
    if depth > MAX_DEPTH {
        return Err(refusal(format!("values that are compared are nested past the limit of {MAX_DEPTH}")));
    }
    state.consume_fuel(1)?;
    if is_plain_text(left) || is_plain_text(right) {
        return Ok(left == right);
    }
    if json_text(left).is_some() && json_text(left) == json_text(right) {
        return Ok(true);
    }

    let (left, right) = (open(state, left)?, open(state, right)?);
    if is_list(&left) && is_list(&right) && left.is_tuple() == right.is_tuple() {
        let mut others = right.try_iter()?;
        for item in left.try_iter()? {
            match others.next() {
                Some(other) if are_equal_at(depth + 1, state, &item, &other)? => {}
                _ => return Ok(false),
            }
        }
        return Ok(others.next().is_none());
    }
    if left.kind() == ValueKind::Map && right.kind() == ValueKind::Map && left.len() == right.len() {
        for key in left.try_iter()? {
            if !are_equal_at(depth + 1, state, &left.get_item(&key)?, &right.get_item(&key)?)? {
                return Ok(false);
            }
        }
        return Ok(true);
    }
    let [left, right] = as_scalars(left, right);
    Ok(left == right)
}

/// The two values in the form in which the engine orders them rightly.
pub fn ordered(left: Value, right: Value) -> Result<[Value; 2], Error> {
    if is_null(&left) || is_null(&right) {
        return Err(refusal("a null is neither less nor greater than another value; give it a default"));
    }
    if is_plain_text(&left) || is_plain_text(&right) {
        return Ok([left, right]);
    }
    Ok(as_scalars(left, right))
}

/// Two integers that are too long for the engine may round to one float. Their digits then tell them apart.
fn as_scalars(left: Value, right: Value) -> [Value; 2] {
    let scalars = [scalar(&left), scalar(&right)];
    if scalars[0] == scalars[1] && long_integer(&left).is_some() && long_integer(&right).is_some() {
        return [left, right];
    }
    scalars
}
