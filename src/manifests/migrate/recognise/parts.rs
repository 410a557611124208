//! Holds a value that is partly recognised.
//!
//! A value starts as one unresolved part. Each thing that is recognised in it splits a part in three. For example,
//! `postgres://app:Xk29fLq8@db` becomes `postgres://app:`, a reference to a password, and `@db`.

use crate::manifests::{
    migrate::{recipe::Reference, secrets::ValuePair},
    search::find,
};

/// Returns the first position of its second argument in its first.
pub type Search = fn(&[u8], &[u8]) -> Option<usize>;

pub enum Part {
    /// Text for which no source has been found yet.
    Unresolved(ValuePair),
    Resolved(Reference),
}

impl Part {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Unresolved(text) if text.is_empty())
    }

    fn is_whitespace(&self) -> bool {
        matches!(self, Self::Unresolved(text) if text.first.iter().all(u8::is_ascii_whitespace))
    }
}

pub struct Parts(Vec<Part>);

impl Parts {
    pub fn new(value: ValuePair) -> Self {
        Self(vec![Part::Unresolved(value)])
    }

    pub fn as_slice(&self) -> &[Part] {
        &self.0
    }

    pub fn into_vec(self) -> Vec<Part> {
        self.0
    }

    pub fn unresolved(&self) -> impl Iterator<Item = &ValuePair> {
        self.0.iter().filter_map(|part| match part {
            Part::Unresolved(text) => Some(text),
            Part::Resolved(_) => None,
        })
    }

    /// Puts `reference` wherever both renders have `needle`.
    pub fn replace(&mut self, needle: &ValuePair, reference: &Reference, search: Search) {
        self.split_around(needle, Some(reference), search);
    }

    /// Drops `needle` wherever both renders have it.
    pub fn remove(&mut self, needle: &ValuePair) {
        self.split_around(needle, None, find);
    }

    fn split_around(&mut self, needle: &ValuePair, replacement: Option<&Reference>, search: Search) {
        for part in std::mem::take(&mut self.0) {
            let Part::Unresolved(text) = part else {
                self.0.push(part);
                continue;
            };
            let (mut first, mut second) = (text.first.as_slice(), text.second.as_slice());
            while !needle.first.is_empty()
                && let Some(in_first) = search(first, &needle.first)
                && let Some(in_second) = search(second, &needle.second)
            {
                self.0.push(Part::Unresolved(ValuePair::new(&first[..in_first], &second[..in_second])));
                if let Some(reference) = replacement {
                    self.0.push(Part::Resolved(reference.clone()));
                }
                first = &first[in_first + needle.first.len()..];
                second = &second[in_second + needle.second.len()..];
            }
            self.0.push(Part::Unresolved(ValuePair::new(first, second)));
        }
        self.0.retain(|part| !part.is_empty());
    }

    /// Gives the second render the first render's text for `needle`, so that it no longer varies.
    pub fn make_fixed(&mut self, needle: &ValuePair) {
        for part in &mut self.0 {
            if let Part::Unresolved(text) = part
                && let Some(start) = find(&text.second, &needle.second)
            {
                text.second.splice(start..start + needle.second.len(), needle.first.iter().copied());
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
