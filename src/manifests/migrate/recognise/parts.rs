//! Holds a value that is partly recognised.
//!
//! A value starts as one unresolved part. Each thing that is recognised in it splits a part in three. For example,
//! `postgres://app:Xk29fLq8@db` becomes `postgres://app:`, a reference to a password, and `@db`.

use crate::manifests::{
    migrate::{draws::Draws, recipe::Reference},
    search::find,
};

/// Returns the first position of its second argument in its first.
pub type Search = fn(&[u8], &[u8]) -> Option<usize>;

#[derive(Clone)]
pub enum Part {
    /// Text for which no source has been found yet.
    Unresolved(Draws),
    Resolved(Reference),
    /// The base64 of these parts, joined.
    Base64(Vec<Part>),
}

impl Part {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Unresolved(text) if text.is_empty())
    }

    fn is_whitespace(&self) -> bool {
        matches!(self, Self::Unresolved(text) if text.all_bytes().all(|byte| byte.is_ascii_whitespace()))
    }
}

pub struct Parts(Vec<Part>);

impl Parts {
    pub fn new(value: Draws) -> Self {
        Self(vec![Part::Unresolved(value)])
    }

    pub fn as_slice(&self) -> &[Part] {
        &self.0
    }

    pub fn into_vec(self) -> Vec<Part> {
        self.0
    }

    pub fn unresolved(&self) -> impl Iterator<Item = &Draws> {
        self.0.iter().filter_map(|part| match part {
            Part::Unresolved(text) => Some(text),
            Part::Resolved(_) | Part::Base64(_) => None,
        })
    }

    /// Puts `replacement` wherever every render has `needle`.
    pub fn replace(&mut self, needle: &Draws, replacement: &Part, search: Search) {
        self.split_around(needle, Some(replacement), search);
    }

    /// Drops `needle` wherever every render has it.
    pub fn remove(&mut self, needle: &Draws) {
        self.split_around(needle, None, find);
    }

    fn split_around(&mut self, needle: &Draws, replacement: Option<&Part>, search: Search) {
        for part in std::mem::take(&mut self.0) {
            let Part::Unresolved(mut text) = part else {
                self.0.push(part);
                continue;
            };
            while let Some([before, after]) = split_once(&text, needle, search) {
                self.0.push(Part::Unresolved(before));
                self.0.extend(replacement.cloned());
                text = after;
            }
            self.0.push(Part::Unresolved(text));
        }
        self.0.retain(|part| !part.is_empty());
    }

    /// Gives every render the first render's text for `needle`, so that it no longer varies.
    pub fn make_fixed(&mut self, needle: &Draws) {
        for part in &mut self.0 {
            if let Part::Unresolved(text) = part
                && let Some([before, after]) = split_once(text, needle, find)
            {
                let joined = |render| [before.of_render(render), &needle.first, after.of_render(render)].concat();
                *text = Draws::new((0..text.count()).map(joined));
            }
        }
    }

    /// If all parts but one are whitespace, keeps only that one.
    pub fn trim_around_single_part(&mut self) {
        if self.0.iter().filter(|part| !part.is_whitespace()).count() == 1 {
            self.0.retain(|part| !part.is_whitespace());
        }
    }
}

/// Returns the text before and after the first `needle`, if every render has one.
fn split_once(text: &Draws, needle: &Draws, search: Search) -> Option<[Draws; 2]> {
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for render in 0..text.count().max(needle.count()) {
        let (text, needle) = (text.of_render(render), needle.of_render(render));
        let start = search(text, needle).filter(|_| !needle.is_empty())?;
        before.push(&text[..start]);
        after.push(&text[start + needle.len()..]);
    }
    Some([Draws::new(before), Draws::new(after)])
}
