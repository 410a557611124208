//! The published keys from which passwords can be read back through a template.

use std::{cmp::Reverse, collections::BTreeSet};

use super::pattern::Mismatch;
use crate::{
    api::{KeySpec, VALUE},
    material::Hidden,
    model::{Fault, Reason, state::State},
    plan::input::{Input, Output},
    template::Piece,
};

/// A key of a live Secret whose template is simple.
pub struct TemplateKey<'a> {
    pub output: &'a Output<'a>,
    pub name: &'a str,
    pub spec: &'a KeySpec,
    pub pieces: Vec<Piece>,
    pub live: &'a Hidden,
    /// The revision in our mark, if we have published the key ourselves.
    pub revision: Option<u64>,
}

/// The sources whose field `value` can be read back from these pieces.
fn shown_sources(pieces: &[Piece]) -> impl Iterator<Item = &str> {
    pieces.iter().filter_map(|piece| match piece {
        Piece::Field(tag) if tag.field == VALUE && !tag.is_hashed() => Some(tag.source.as_str()),
        Piece::Field(_) | Piece::Text(_) => None,
    })
}

/// The keys that show any of these passwords, and that may be taken over. The newest come first.
pub fn showing<'a>(input: &'a Input, state: &State, passwords: &BTreeSet<&str>) -> Vec<TemplateKey<'a>> {
    let mut keys = Vec::new();
    for output in &input.outputs {
        for (name, spec) in &output.spec.data {
            let mut uses = output.uses.iter().filter(|used| used.key.as_ref() == Some(name));
            let Some(used) = uses.find(|used| passwords.contains(used.source)) else { continue };
            let Some(pieces) = spec.pieces() else { continue };
            let mark = output.mark.as_ref().filter(|mark| mark.names(name));
            let live = match mark {
                // Another template may have made the text, and this one would then divide it in the wrong places.
                Some(mark) if mark.recipe != output.recipe => None,
                // A key with a lost password stays as it was published, so it can still be read after the recovery.
                Some(_) if shown_sources(&pieces).any(|source| state.lost.contains(source)) => {
                    output.live.and_then(|live| live.data.get(name))
                }
                Some(_) => None,
                None => input.adoptable_value(output, used),
            };
            if let Some(live) = live
                && shown_sources(&pieces).any(|source| passwords.contains(source))
            {
                keys.push(TemplateKey { output, name, spec, pieces, live, revision: mark.map(|mark| mark.revision) });
            }
        }
    }
    keys.sort_by_key(|key| Reverse(key.revision));
    keys
}

impl TemplateKey<'_> {
    pub fn shows(&self, password: &str) -> bool {
        shown_sources(&self.pieces).any(|source| source == password)
    }

    /// Tells users why a password cannot be read from this key, and what they can do.
    pub fn fault(&self, password: &str, mismatch: Mismatch) -> Fault {
        let what = match mismatch {
            Mismatch::DoesNotFit => "does not fit its template, or disagrees with another key or source",
            Mismatch::Ambiguous => "fits its template in more than one way",
            Mismatch::TooMuchWork => "takes too much work to match with its template",
        };
        let problem = format!("key {} of {} {what}", self.name, self.output.object);
        let last_resort = format!("or set secretsource.dev/rotate.{password} to make a new value");
        if self.revision.is_some() {
            let message = format!("cannot be read back: {problem}; restore the state Secret, {last_resort}");
            return Fault::stalled(Reason::ValueLost, message);
        }
        let advice = "correct the template or the lengths of its passwords";
        Fault::stalled(Reason::AdoptionFailed, format!("cannot be adopted: {problem}; {advice}, {last_resort}"))
    }
}
