//! Has the equivalent of each function of Go and Sprig that has an exact one.
//!
//! `upper` and `quote` have none. Our `upper` turns `ß` into `SS` and Go's does not, and `quote` has its own escapes.

use super::{
    Data,
    expression::{ESCAPE_HTML, ESCAPE_SEPARATORS, Operand, literal},
};

pub const MAX_ARGUMENTS: usize = 64;
const MAX_INDENT: usize = 1024;

/// The functions of one string that are a chain of filters here.
const FILTERS: [(&str, &str); 6] = [
    ("b64dec", "b64decode"),
    ("b64enc", "b64encode"),
    // These are the two letters for which Go's rule is simpler than ours.
    ("lower", r#"replace("Σ", "σ") | replace("İ", "i") | lower"#),
    ("sha256sum", "sha256"),
    ("trim", "trim"),
    ("urlquery", r#"urlencode | replace("%20", "+")"#),
];
const OTHER_FUNCTIONS: [&str; 18] = [
    "and",
    "default",
    "eq",
    "get",
    "indent",
    "index",
    "ne",
    "nindent",
    "not",
    "or",
    "print",
    "printf",
    "replace",
    "squote",
    "toJson",
    "toRawJson",
    "toString",
    "trimAll",
];

fn filters_for(function: &str) -> Option<&'static str> {
    FILTERS.iter().find(|(name, _)| *name == function).map(|(_, filters)| *filters)
}

pub fn is_known(function: &str) -> bool {
    filters_for(function).is_some() || OTHER_FUNCTIONS.contains(&function)
}

/// Returns the operand for an expression that reads the map of values.
pub fn fetched(expression: String, data: &dyn Data) -> Operand {
    if data.holds_only_strings() { Operand::Text(expression) } else { Operand::Typed(expression) }
}

pub fn call(function: &str, arguments: &[Operand], data: &dyn Data) -> Result<Operand, String> {
    use Operand::{Condition, Literal, Number, Text, Values};

    if let (Some(filters), [value]) = (filters_for(function), arguments) {
        return Ok(Text(format!("{} | {filters}", value.text()?)));
    }
    Ok(match (function, arguments) {
        // Both give an empty string for a key that is missing from a map of strings. `get` does so for any map.
        ("index", [Values, Literal(key)]) if data.holds_only_strings() => value_or_empty(key, data)?,
        ("get", [Values, Literal(key)]) if !data.holds_only_strings() => value_or_empty(key, data)?,
        ("index", [Values, Literal(key)]) => fetched(data.value(key)?.ok_or("uses a key that is never fetched")?, data),
        ("toString", [value]) => Text(value.text()?),
        ("squote", [value]) => Text(format!(r#"("'" ~ {} ~ "'")"#, value.text()?)),
        ("toJson", [value]) => Text(format!("{} | tojson | {ESCAPE_HTML} | {ESCAPE_SEPARATORS}", value.string()?)),
        ("toRawJson", [value]) => Text(format!("{} | tojson | {ESCAPE_SEPARATORS}", value.string()?)),
        ("trimAll", [Literal(characters), value]) => Text(format!("{} | trim({})", value.text()?, literal(characters))),
        ("replace", [Literal(old), new, value]) if !old.is_empty() => {
            Text(format!("{} | replace({}, {})", value.text()?, literal(old), new.text()?))
        }
        ("indent", [Number(width), value]) if *width <= MAX_INDENT => Text(indented("", *width, value)?),
        ("nindent", [Number(width), value]) if *width <= MAX_INDENT => Text(indented("\n", *width, value)?),
        ("default", [fallback, value]) => Text(format!("{} | default({}, true)", value.string()?, fallback.string()?)),
        ("print", [_, ..]) => Text(joined(arguments, Operand::string, " ~ ")?),
        ("printf", [Literal(format), values @ ..]) => Text(formatted(format, values)?),
        ("eq", [_, _]) => Condition(joined(arguments, Operand::string, " == ")?),
        ("ne", [_, _]) => Condition(joined(arguments, Operand::string, " != ")?),
        ("and", [_, ..]) => Condition(joined(arguments, Operand::condition, " and ")?),
        ("or", [_, ..]) => Condition(joined(arguments, Operand::condition, " or ")?),
        ("not", [value]) => Condition(format!("(not {})", value.condition()?)),
        _ => return Err(format!("uses `{function}` with arguments for which it has no exact equivalent")),
    })
}

fn value_or_empty(key: &str, data: &dyn Data) -> Result<Operand, String> {
    Ok(match data.value(key)? {
        Some(expression) => fetched(format!(r#"{expression} | default("")"#), data),
        None => Operand::Literal(String::new()),
    })
}

fn joined(
    operands: &[Operand],
    expression: fn(&Operand) -> Result<String, String>,
    operator: &str,
) -> Result<String, String> {
    let expressions: Vec<_> = operands.iter().map(expression).collect::<Result<_, _>>()?;
    Ok(format!("({})", expressions.join(operator)))
}

/// Sprig also indents empty lines, and what follows a final newline.
fn indented(start: &str, width: usize, value: &Operand) -> Result<String, String> {
    let margin = " ".repeat(width);
    let (start, line_break) = (literal(&format!("{start}{margin}")), literal(&format!("\n{margin}")));
    Ok(format!(r#"({start} ~ {} | replace("\n", {line_break}))"#, value.text()?))
}

fn formatted(format: &str, values: &[Operand]) -> Result<String, String> {
    const UNSUPPORTED: &str = "uses `printf` with other verbs than one `%s` or `%v` for each value";
    let mut values = values.iter();
    let mut parts = Vec::new();
    let mut text = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        if character != '%' {
            text.push(character);
            continue;
        }
        let value = match characters.next() {
            Some('%') => {
                text.push('%');
                continue;
            }
            Some('s' | 'v') => values.next().filter(|value| !matches!(value, Operand::Number(_))),
            _ => None,
        };
        if !text.is_empty() || parts.is_empty() {
            parts.push(literal(&std::mem::take(&mut text)));
        }
        parts.push(value.ok_or(UNSUPPORTED)?.text()?);
    }
    if values.next().is_some() {
        return Err(UNSUPPORTED.into());
    }
    if !text.is_empty() || parts.is_empty() {
        parts.push(literal(&text));
    }
    Ok(format!("({})", parts.join(" ~ ")))
}
