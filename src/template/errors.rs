//! Turns the engine's failures into messages that hold no value.

use std::error::Error as _;

use minijinja::ErrorKind;

use super::context::{Miss, Origin, Unprintable};
use super::outline::Outline;
use crate::material::Error;

const OUT_OF_FUEL: &str = "the template does too much work; shorten its loops or its values";

pub fn is_out_of_fuel(error: &Error) -> bool {
    error.0.ends_with(OUT_OF_FUEL)
}

pub fn at_line(line: Option<usize>, message: &str) -> Error {
    match line {
        Some(line) => Error(format!("line {line}: {message}")),
        None => Error::new(message),
    }
}

/// For a filter to fail in our own words, which `render_error` lets through.
pub fn refusal(message: impl Into<String>) -> minijinja::Error {
    minijinja::Error::from(ErrorKind::InvalidOperation).with_source(Error::new(message))
}

/// The engine has seen no value yet, so its words are safe. It has none for a bad escape.
pub fn syntax_error(line: Option<usize>, error: &minijinja::Error) -> Error {
    let detail = error.detail().unwrap_or("a string has a bad escape");
    at_line(line, &format!("syntax error: {detail}"))
}

/// `hint` is advice on a spelling in the failing line.
pub fn render_error(
    error: &minijinja::Error,
    outline: &Outline,
    last_miss: Option<Miss>,
    hint: Option<String>,
) -> Error {
    let line = error.line();
    if let Some(refusal) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        return at_line(line, &refusal.0);
    }
    let message = match error.kind() {
        ErrorKind::OutOfFuel => OUT_OF_FUEL.to_owned(),
        ErrorKind::UndefinedError => undefined(last_miss, line, outline),
        ErrorKind::InvalidOperation => "a filter or operator got a value that it cannot work on".to_owned(),
        kind => kind.to_string(),
    };
    match hint {
        Some(hint) if error.kind() != ErrorKind::OutOfFuel => at_line(line, &format!("{message}; {hint}")),
        _ => at_line(line, &message),
    }
}

/// The name that was missed may have come from a value, unless the failing tag spells it out.
fn undefined(last_miss: Option<Miss>, line: Option<usize>, outline: &Outline) -> String {
    match last_miss {
        Some(Miss::Source(source)) if outline.names_source(&source, line) => format!("`{source}` is not a source"),
        Some(Miss::Field { source, field }) if outline.names_field(&source, &field, line) => {
            format!("`{source}` has no field {field:?}")
        }
        _ => "a name, field or item is not defined".to_owned(),
    }
}

/// Which field was printed may depend on a value, unless the template spells it out.
pub fn not_text(value: &Unprintable, outline: &Outline) -> Error {
    let (origin, problem) = match value {
        Unprintable::Binary(origin) => (origin, "is not UTF-8 text; pass it through b64encode"),
        Unprintable::Null(origin) => (origin, "is null; give it a default"),
    };
    let what = match origin {
        Origin::Field { source, field } if outline.names_field(source, field, None) => {
            format!("field {field:?} of `{source}`")
        }
        _ => "a value".to_owned(),
    };
    Error(format!("{what} {problem}"))
}
