//! Jinja templates over the fields of sources.
//!
//! A template is tenant input in a shared process, so its time, memory and stack are bounded. The engine's fuel
//! pays for each instruction and each byte made, but it charges for printing a list only afterwards, and a list
//! can hold one large value any number of times. The language is therefore cut down so that no list is ever much
//! larger than what was paid for it:
//!
//! - The statements are `if`, `for` (not `recursive`), `set`, `with` (one name), `filter` and `raw`.
//! - There is no `+`, `*` or `**`. `~` joins text.
//! - A list or map that is written out holds only constants, unless `tojson`, `toyaml`, `dotenv` or `join` follows
//!   it at once, or it is the flat list that a `for` runs over.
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
//! | Items from `range`, `split` or `lines`, or in one JSON list or map that is looked into | 10,000 |
//! | Work: an instruction, or 64 bytes read or made, is one step | 200,000 steps |
//! | The same with a loop; with such a slice or subscript in a loop | 25,000; 5,000 |
//! | Those two where JSON is read, whose conversions take steps too | 75,000; 15,000 |
//! | Nested lists and maps in `fromyaml` and `toyaml` | 32 |
//! | `bcrypt` calls | 16 |
//!
//! [`Template::parse`] checks all that can be checked without values, in three steps. `tags` bounds size and
//! nesting on the engine's tokens, so that parsing cannot overflow the stack. The engine then parses the text.
//! Last, `rules` walks the syntax tree and returns an `Outline`.
//!
//! A message takes names from the template's text only. The engine's own, which may quote a value, are dropped.

mod context;
mod dependencies;
mod engine;
mod errors;
mod exceptions;
mod filters;
mod formats;
mod hints;
mod key_case;
mod outline;
mod pieces;
mod rules;
mod tags;
#[cfg(test)]
mod tests;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use self::context::Context;
use self::dependencies::{Dependencies, Reference};
use self::engine::{Budget, Typing};
pub use self::formats::compact_json;
pub use self::key_case::KeyCase;
use self::outline::Outline;
pub use self::pieces::{FieldTag, Filter, Piece, escape_braces, pieces, url_encode};
use self::tags::Tags;
use crate::material::{Error, Fields, Hidden};

pub const MAX_TEXT_BYTES: usize = 16 * 1024;
/// What a Secret can hold.
const MAX_OUTPUT_BYTES: usize = 1024 * 1024;

/// A template that has passed the rules. It is kept for as long as its spec is, so it holds little but its text.
#[derive(Debug, PartialEq)]
pub struct Template {
    text: Box<str>,
    budget: Budget,
    /// See `Outline::typing`.
    typing: Typing,
    variables: Box<[String]>,
    dependencies: Dependencies,
}

/// What a template sees of one source.
#[derive(Clone)]
pub struct Source<'a> {
    pub fields: &'a Fields,
    /// The fields whose text is a JSON boolean, number, list or map. All others are strings, whatever they look like.
    pub json: BTreeSet<&'a str>,
    /// The names of fields that are `null`. They are not in `fields`.
    pub nulls: &'a [String],
}

impl<'a> Source<'a> {
    /// A source that holds only strings.
    pub fn text(fields: &'a Fields) -> Self {
        Self { fields, json: BTreeSet::new(), nulls: &[] }
    }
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

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|template| &*template.text)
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
        let outline = analyse(text)?;
        let dependencies = Dependencies::new(outline.references(), &outline.possible_keys);
        let Outline { budget, typing, variables, .. } = outline;
        // The compiler evaluates constants. If that fails, the template is refused now and not at each render.
        engine::contain_panic(|| engine::compile(text).map(drop))?;
        Ok(Self { text: text.into(), budget, typing, variables: variables.into_iter().collect(), dependencies })
    }

    /// The top-level names that it reads, in order.
    pub fn variables(&self) -> &[String] {
        &self.variables
    }

    /// Whether it names this field of this source, or uses the source as a whole.
    pub fn may_read(&self, source: &str, field: &str) -> bool {
        self.dependencies.contains(source, Some(field)) || self.dependencies.contains(source, None)
    }

    /// Whether it names no field of this source but these, and does not use the source as a whole.
    pub fn reads_only(&self, source: &str, fields: &[&str]) -> bool {
        let mut references = self.dependencies.iter().filter(|reference| reference.source == source);
        references.all(|reference| reference.field.is_some_and(|field| fields.contains(&field)))
    }

    /// Whether it asks for this field of this source. A use of the source as a whole, such as a loop, does with the
    /// fields that there are. It counts only if the template spells out the field's name where that could be a key of
    /// this source. So `other["name"]`, plain text and comments do not count.
    pub fn asks_for(&self, source: &str, field: &str) -> bool {
        self.dependencies.contains(source, Some(field))
            || (self.dependencies.contains(source, None) && self.dependencies.is_possible_key(field))
    }

    /// Advice for one of its `variables` that is no source, if that may be the end of a field's name.
    pub fn hint_for(&self, variable: &str) -> Option<String> {
        hints::for_unknown_name(&self.text, variable)
    }

    fn typing(&self, sources: &BTreeMap<&str, Source<'_>>) -> Typing {
        let reads_json = |reference: Reference<'_>| match (sources.get(reference.source), reference.field) {
            (Some(source), _) if !source.nulls.is_empty() => true,
            (Some(source), Some(field)) => source.json.contains(field),
            (Some(source), None) => !source.json.is_empty(),
            (None, _) => false,
        };
        if self.dependencies.iter().any(reads_json) { Typing::Json } else { self.typing }
    }

    /// `bcrypt` maps an input to its hash. It must be stable, so the caller supplies it.
    pub fn render(
        &self,
        sources: &BTreeMap<&str, Source<'_>>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Result<Hidden, Error> {
        self.render_within(self.budget, sources, bcrypt)
    }

    /// Gives what [`Self::render`] would, unless that takes more than a little time or memory.
    pub fn render_if_light(
        &self,
        sources: &BTreeMap<&str, Source<'_>>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Option<Result<Hidden, Error>> {
        match self.render_within(Budget::Trial, sources, bcrypt) {
            Err(error) if errors::is_out_of_fuel(&error) => None,
            result => Some(result),
        }
    }

    fn render_within(
        &self,
        budget: Budget,
        sources: &BTreeMap<&str, Source<'_>>,
        bcrypt: impl Fn(&Hidden) -> Hidden + Send + Sync + 'static,
    ) -> Result<Hidden, Error> {
        // The context copies each source, so it gets only those that the template could name.
        let named = sources.iter().filter(|(name, _)| self.text.contains(**name));
        let context = Context::new(named.map(|(name, source)| (*name, source)), bcrypt);
        let rendered = engine::contain_panic(|| {
            let compiled = engine::compile(&self.text)?;
            Ok(engine::run(compiled, budget, self.typing(sources), context.value()).map(Hidden::new))
        })?;
        // Only the message of a failure needs the whole outline, so that is not kept.
        if let Some(value) = context.unprintable() {
            return Err(errors::not_text(&value, &analyse(&self.text)?));
        }
        let output = match rendered {
            Ok(output) => output,
            Err(error) => {
                let has_field = |source: &str, field: &str| {
                    sources.get(source).is_some_and(|source| source.fields.contains_key(field))
                };
                let hint = error.line().and_then(|line| hints::for_failure(&self.text, line, has_field));
                return Err(errors::render_error(&error, &analyse(&self.text)?, context.last_miss(), hint));
            }
        };
        if output.expose().len() > MAX_OUTPUT_BYTES {
            return Err(Error::new("the output is past the limit of 1 MiB"));
        }
        Ok(output)
    }
}
