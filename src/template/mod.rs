//! Jinja templates over the fields of sources.
//!
//! A template is tenant input in a shared process, so its time, memory and stack are bounded. The engine's fuel
//! pays for each instruction and each byte made, but it charges for printing a list only afterwards, and a list
//! can hold one large value any number of times. The language is therefore cut down so that no list is ever much
//! larger than what was paid for it:
//!
//! - The statements are `if`, `for` (not `recursive`), `set`, `with` (one name), `filter` and `raw`.
//! - There is no `+`, `*` or `**`. `~` joins text.
//! - A list or map that is written out holds only constants, unless `| tojson` or `| join` follows it at once, or
//!   it is the flat list that a `for` runs over.
//! - A slice has no step.
//! - The filters and tests are those that `filters` lists. The only function is `range`, and there are no methods.
//!
//! | Limit | |
//! |---|---|
//! | Text | 16 KiB |
//! | Words and signs in one tag | 256 |
//! | Nested brackets; nested blocks | 8; 8 |
//! | `elif` tags; slices and subscripts other than `["text"]` | 64; 64 |
//! | Output, and what a filter makes | 1 MiB |
//! | Items from `range`, `split` or `lines` | 10,000 |
//! | Work: an instruction, or 64 bytes read or made, is one step | 200,000 steps |
//! | The same with a loop; with such a slice or subscript in a loop | 25,000; 5,000 |
//! | `bcrypt` calls | 16 |
//!
//! A message takes names from the template's text only. The engine's own, which may quote a value, are dropped.

mod context;
mod filters;
mod json;
mod rules;
#[cfg(test)]
mod tests;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error as _;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};

use self::context::Context;
use self::rules::Outline;
use crate::material::{Error, Fields, Hidden};

pub const MAX_TEXT_BYTES: usize = 16 * 1024;
/// What a Secret can hold.
const MAX_BYTES: usize = 1024 * 1024;

/// Comparing a long text costs one step whatever its length, and so does indexing it, which is slower still.
/// Only a loop can do either often, so it gets less fuel.
static ENVIRONMENTS: LazyLock<[Environment<'static>; 3]> = LazyLock::new(|| [200_000, 25_000, 5_000].map(environment));

fn environment(fuel: u64) -> Environment<'static> {
    let mut environment = Environment::empty();
    environment.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default());
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_fuel(Some(fuel));
    filters::install(&mut environment);
    environment
}

/// A template that has passed the rules.
#[derive(Debug)]
pub struct Template {
    text: String,
    variables: BTreeSet<String>,
}

/// The templates of one spec, by their text.
pub type Templates = BTreeMap<String, Template>;

impl Template {
    /// Gives an error for bad syntax, and for a template past the limits.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let outline = rules::check(text)?;
        contain_panic(|| compile(text, &outline))?;
        Ok(Self { text: text.into(), variables: outline.variables.into_iter().map(str::to_owned).collect() })
    }

    /// The top-level names that it reads.
    pub fn variables(&self) -> &BTreeSet<String> {
        &self.variables
    }

    /// `bcrypt` maps an input to its hash. It must be stable, so the caller supplies it.
    pub fn render(
        &self,
        sources: &BTreeMap<&str, &Fields>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Result<Hidden, Error> {
        render(&self.text, sources, bcrypt)
    }
}

fn render(
    template: &str,
    sources: &BTreeMap<&str, &Fields>,
    bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
) -> Result<Hidden, Error> {
    let outline = rules::check(template)?;
    let named = sources.iter().filter(|(name, _)| template.contains(**name));
    let context = Context::new(named.map(|(name, fields)| (*name, *fields)), bcrypt);
    let rendered = contain_panic(|| Ok(compile(template, &outline)?.render(context.value())))?.map(Hidden::new);
    if let Some(origin) = context.printed_binary() {
        // Which field it was may depend on a value, unless the template spells it out.
        let what = match origin.filter(|(source, field)| outline.names(None, source, Some(field))) {
            Some((source, field)) => format!("field {field:?} of `{source}`"),
            None => "a value".to_owned(),
        };
        return Err(Error(format!("{what} is not UTF-8 text; pass it through b64encode")));
    }
    match rendered {
        Ok(output) if output.expose().len() > MAX_BYTES => Err(Error::new("the output is past the limit of 1 MiB")),
        Ok(output) => Ok(output),
        Err(error) => Err(at_line(error.line(), &explain(&error, &outline, &context))),
    }
}

fn compile<'a>(template: &'a str, outline: &Outline<'_>) -> Result<minijinja::Template<'a, 'a>, Error> {
    let [plain, looping, indexing] = &*ENVIRONMENTS;
    let environment = match outline {
        Outline { has_subscript_in_loop: true, .. } => indexing,
        Outline { has_loop: true, .. } => looping,
        _ => plain,
    };
    // No value has been seen yet, so the engine's words are safe.
    environment.template_from_str(template).map_err(|error| {
        at_line(error.line(), &format!("syntax error: {}", error.detail().unwrap_or("a string has a bad escape")))
    })
}

/// One tenant's template must not take the controller down, even through a bug in the engine.
fn contain_panic<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::new("the template engine failed")))
}

fn explain(error: &minijinja::Error, outline: &Outline<'_>, context: &Context) -> String {
    if let Some(ours) = error.source().and_then(|source| source.downcast_ref::<Error>()) {
        return ours.0.clone();
    }
    if error.kind() == ErrorKind::OutOfFuel {
        return "the template does too much work; shorten its loops or its values".to_owned();
    }
    let missed = context.last_miss().filter(|(name, field)| outline.names(error.line(), name, field.as_deref()));
    match (error.kind(), missed) {
        (ErrorKind::UndefinedError, Some((name, None))) => format!("`{name}` is not a source"),
        (ErrorKind::UndefinedError, Some((name, Some(field)))) => format!("`{name}` has no field {field:?}"),
        (ErrorKind::UndefinedError, None) => "a name, field or item is not defined".to_owned(),
        (ErrorKind::InvalidOperation, _) => "a filter or operator got a value that it cannot work on".to_owned(),
        (kind, _) => kind.to_string(),
    }
}

fn at_line(line: Option<usize>, message: &str) -> Error {
    Error(line.map_or_else(|| message.to_owned(), |line| format!("line {line}: {message}")))
}

/// A failure in our own words, which `explain` lets through.
fn refusal(message: impl Into<String>) -> minijinja::Error {
    minijinja::Error::from(ErrorKind::InvalidOperation).with_source(Error::new(message))
}
