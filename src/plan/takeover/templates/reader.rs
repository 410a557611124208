//! Reading the passwords out of published keys, and checking that they give those keys again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    keys::TemplateKey,
    pattern::{self, FieldName, Mismatch, Part, Password, Split, Work},
};
use crate::{
    api::Source,
    material::{Fields, Hidden},
    model::{Fault, SourceValues, state::State},
    plan::{
        effects::{Effects, Problems},
        encodings::{self, Gap, KeyContext, Lookup},
        input::Input,
        sources,
    },
    template::{FieldTag, Piece},
};

/// Why a key gives no passwords.
#[derive(Clone)]
pub enum Obstacle {
    Mismatch(Mismatch),
    /// Something else that the key is made from is not there, or not yet.
    MissingInput(Fault),
}

impl From<Mismatch> for Obstacle {
    fn from(mismatch: Mismatch) -> Self {
        Self::Mismatch(mismatch)
    }
}

impl From<Gap> for Obstacle {
    fn from(gap: Gap) -> Self {
        let (Gap::SourceFails(fault) | Gap::Broken(fault)) = gap;
        Self::MissingInput(fault)
    }
}

pub struct Reading {
    /// The fields of each password that some key gave.
    pub passwords: BTreeMap<String, Fields>,
    /// For each key in turn, whether those passwords give its published text.
    pub outcomes: Vec<Result<(), Obstacle>>,
}

/// Only the tasks that check bcrypt hashes are added to `effects`.
pub fn read(
    input: &Input,
    state: &State,
    problems: &Problems,
    effects: &mut Effects,
    wanted: &BTreeSet<&str>,
    keys: &[TemplateKey],
) -> Reading {
    // The later steps that resolve the sources and render the keys do so on the real draft, and report the faults.
    let mut scratch = state.clone();
    // A certificate or key that is in doubt is confirmed only once its templates render, which takes these passwords.
    scratch.lost.retain(|name| wanted.contains(name.as_str()) || !sources::has_material(input, state, name));
    let mut values: SourceValues = sources::resolve(input, &mut scratch, problems).value;

    let sources = Lookup { observed: input.observed, values: &values, problems };
    let mut splitter = Splitter { sources, wanted, found: Split::new(), work: Work::default() };
    let mut outcomes = splitter.split_all(keys);
    let passwords = by_source(&splitter.found);

    for (name, fields) in &passwords {
        values.insert(name.clone(), Ok(Arc::new(fields.clone().into())));
    }
    let sources = Lookup { observed: input.observed, values: &values, problems };
    for (key, outcome) in keys.iter().zip(&mut outcomes) {
        if outcome.is_ok() {
            *outcome = check_renders_again(key, &sources, &mut scratch, effects);
        }
    }
    Reading { passwords, outcomes }
}

struct Splitter<'s, 't> {
    sources: Lookup<'s>,
    wanted: &'s BTreeSet<&'s str>,
    found: Split<'t>,
    work: Work,
}

impl<'t> Splitter<'_, 't> {
    /// A password from one key counts as known text in the others. So the keys must agree, and one that cannot be
    /// divided by itself is tried again when more is known.
    fn split_all(&mut self, keys: &'t [TemplateKey]) -> Vec<Result<(), Obstacle>> {
        let mut outcomes = vec![Err(Mismatch::DoesNotFit.into()); keys.len()];
        loop {
            let known_before = self.found.len();
            for (key, outcome) in keys.iter().zip(&mut outcomes) {
                if outcome.is_err() {
                    *outcome = self.split(key);
                }
            }
            if self.found.len() == known_before {
                return outcomes;
            }
        }
    }

    fn split(&mut self, key: &'t TemplateKey) -> Result<(), Obstacle> {
        let mut parts = Vec::new();
        let mut known_bytes = 0;
        for piece in &key.pieces {
            let part = match piece {
                Piece::Text(text) => Part::Text(Hidden::new(text.as_str())),
                Piece::Field(tag) => self.part_for(tag)?,
            };
            if let Part::Text(text) = &part {
                if text.expose().is_empty() {
                    continue;
                }
                known_bytes += text.expose().len();
            }
            // Stopping here keeps many copies of a large input from piling up in memory.
            if known_bytes > key.live.expose().len() {
                return Err(Mismatch::DoesNotFit.into());
            }
            parts.push(part);
        }
        self.work.spend(known_bytes + parts.len())?;
        let split = pattern::split(&parts, key.live.expose(), &mut self.work)?;
        self.found.extend(split);
        Ok(())
    }

    fn part_for(&mut self, tag: &'t FieldTag) -> Result<Part<'t>, Obstacle> {
        if tag.is_hashed() {
            return Ok(Part::Hash);
        }
        let value = match (self.found.get(&FieldName::of(tag)), self.sources.observed.spec.sources.get(&tag.source)) {
            (Some(value), _) => value.clone(),
            (None, Some(Source::Password(settings))) if self.wanted.contains(tag.source.as_str()) => {
                return Ok(Part::Password(Password { tag, length: settings.shape().length() }));
            }
            (None, _) => self.sources.field(&tag.source, &tag.field)?,
        };
        Ok(Part::Text(self.work.print(tag, &value)?))
    }
}

fn by_source(found: &Split) -> BTreeMap<String, Fields> {
    let mut passwords = BTreeMap::<String, Fields>::new();
    for (name, value) in found {
        passwords.entry(name.source.into()).or_default().insert(name.field.into(), value.clone());
    }
    passwords
}

/// The template engine has the last word. It also checks that each bcrypt hash is one of the right input.
fn check_renders_again(
    key: &TemplateKey,
    sources: &Lookup,
    state: &mut State,
    effects: &mut Effects,
) -> Result<(), Obstacle> {
    let mut context = KeyContext {
        sources,
        secret_name: &key.output.object.name,
        key: key.name,
        published: Some(key.live),
        state,
        hashes_in_use: &mut BTreeSet::new(),
        effects,
    };
    let rendered = encodings::value(key.spec, &mut context)?;
    if rendered.as_ref() == Some(key.live) { Ok(()) } else { Err(Mismatch::DoesNotFit.into()) }
}
