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
//! [`Template::parse`] checks all that can be checked without values, in three steps. `tags` bounds size and
//! nesting on the engine's tokens, so that parsing cannot overflow the stack. The engine then parses the text.
//! Last, `rules` walks the syntax tree and returns an `Outline`.
//!
//! A message takes names from the template's text only. The engine's own, which may quote a value, are dropped.

mod context;
mod engine;
mod errors;
mod exceptions;
mod filters;
mod json;
mod outline;
mod rules;
mod tags;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::context::Context;
use self::engine::Budget;
use self::outline::Outline;
use self::tags::Tags;
use crate::material::{Error, Fields, Hidden};

pub const MAX_TEXT_BYTES: usize = 16 * 1024;
/// What a Secret can hold.
const MAX_OUTPUT_BYTES: usize = 1024 * 1024;

/// A template that has passed the rules. It is kept for as long as its spec is, so it holds little but its text.
#[derive(Debug)]
pub struct Template {
    text: Box<str>,
    budget: Budget,
    variables: Box<[String]>,
}

/// The templates of one spec. A sorted slice takes a tenth of the memory of a map with one entry.
#[derive(Debug, Default)]
pub struct Templates(Box<[Template]>);

impl Templates {
    pub fn new(mut templates: Vec<Template>) -> Self {
        templates.sort_by(|a, b| a.text.cmp(&b.text));
        templates.dedup_by(|a, b| a.text == b.text);
        Self(templates.into())
    }

    pub fn get(&self, text: &str) -> Option<&Template> {
        self.0.get(self.0.binary_search_by(|template| (*template.text).cmp(text)).ok()?)
    }
}

fn analyse(text: &str) -> Result<Outline, Error> {
    engine::contain_panic(|| {
        let tags = Tags::read(text)?;
        let tree = engine::parse(text)?;
        rules::check(&tree, &tags)
    })
}

impl Template {
    /// Gives an error for bad syntax, and for a template past the limits.
    pub fn parse(text: &str) -> Result<Self, Error> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(Error(format!("the template is past the limit of {} KiB", MAX_TEXT_BYTES / 1024)));
        }
        let Outline { budget, variables, .. } = analyse(text)?;
        // The compiler evaluates constants. If that fails, the template is refused now and not at each render.
        engine::contain_panic(|| engine::compile(text, budget).map(drop))?;
        Ok(Self { text: text.into(), budget, variables: variables.into_iter().collect() })
    }

    /// The top-level names that it reads, in order.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// `bcrypt` maps an input to its hash. It must be stable, so the caller supplies it.
    pub fn render(
        &self,
        sources: &BTreeMap<&str, &Fields>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Result<Hidden, Error> {
        // The context copies each source, so it gets only those that the template could name.
        let named = sources.iter().filter(|(name, _)| self.text.contains(**name));
        let context = Context::new(named.map(|(name, fields)| (*name, *fields)), bcrypt);
        let rendered = engine::contain_panic(|| {
            let compiled = engine::compile(&self.text, self.budget)?;
            Ok(compiled.render(context.value()).map(Hidden::new))
        })?;
        // Only the message of a failure needs the whole outline, so that is not kept.
        if let Some(origin) = context.printed_binary() {
            return Err(errors::not_text(&origin, &analyse(&self.text)?));
        }
        let output = match rendered {
            Ok(output) => output,
            Err(error) => return Err(errors::render_error(&error, &analyse(&self.text)?, context.last_miss())),
        };
        if output.expose().len() > MAX_OUTPUT_BYTES {
            return Err(Error::new("the output is past the limit of 1 MiB"));
        }
        Ok(output)
    }
}
