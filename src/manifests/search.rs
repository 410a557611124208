//! Finds one value inside another.

use std::{
    collections::{BTreeMap, HashSet},
    ops::{
        Bound::{Included, Unbounded},
        Range,
    },
};

use memchr::memmem;

/// Returns the first position of `needle` in `text`.
pub fn find(text: &[u8], needle: &[u8]) -> Option<usize> {
    memmem::find(text, needle)
}

pub fn contains(text: &[u8], needle: &[u8]) -> bool {
    find(text, needle).is_some()
}

/// Returns the first position at which `needle` has no letter or digit on either side.
pub fn find_word(text: &[u8], needle: &[u8]) -> Option<usize> {
    // Most texts are short, and this saves setting up a search for each of them.
    if text.len() < needle.len() {
        return None;
    }
    memmem::find_iter(text, needle).find(|&start| is_word(text, &(start..start + needle.len())))
}

fn is_word(text: &[u8], range: &Range<usize>) -> bool {
    let is_alphanumeric_at = |position: usize| text.get(position).is_some_and(u8::is_ascii_alphanumeric);
    let continues_a_word = range.start > 0 && is_alphanumeric_at(range.start - 1);
    !continues_a_word && !is_alphanumeric_at(range.end)
}

pub fn contains_word(text: &[u8], needle: &[u8]) -> bool {
    find_word(text, needle).is_some()
}

/// A shorter value may appear inside another text by chance, so it is not searched for.
pub const SHORTEST_SEARCHED_VALUE: usize = 6;

/// Many values to search for at once, each with items of its own. A search takes about as long for thousands of values
/// as for one, and values can be added between searches.
pub struct Dictionary<T> {
    items: BTreeMap<Vec<u8>, Vec<T>>,
    /// The first bytes of each value. They rule out most positions of a text.
    beginnings: HashSet<Vec<u8>>,
}

/// One place at which a text has a value of a [`Dictionary`].
pub struct Match<'a, T> {
    pub range: Range<usize>,
    pub items: &'a [T],
}

impl<T> Default for Dictionary<T> {
    fn default() -> Self {
        Self { items: BTreeMap::new(), beginnings: HashSet::new() }
    }
}

impl<T> Dictionary<T> {
    pub fn insert(&mut self, value: &[u8], item: T) {
        self.beginnings.extend(value.get(..SHORTEST_SEARCHED_VALUE).map(Vec::from));
        self.items.entry(value.into()).or_default().push(item);
    }

    /// Returns the items of exactly this value, however short it is.
    pub fn get(&self, value: &[u8]) -> &[T] {
        self.items.get(value).map_or(&[], Vec::as_slice)
    }

    /// Returns the matches from left to right, and the longer ones first where several start together.
    pub fn find_in(&self, text: &[u8]) -> Vec<Match<'_, T>> {
        let mut matches = Vec::new();
        for (start, beginning) in text.windows(SHORTEST_SEARCHED_VALUE).enumerate() {
            if self.beginnings.contains(beginning) {
                self.add_matches_at(text, start, &mut matches);
            }
        }
        matches
    }

    /// Returns the matches that have no letter or digit on either side.
    pub fn find_words_in(&self, text: &[u8]) -> Vec<Match<'_, T>> {
        let mut matches = self.find_in(text);
        matches.retain(|found| is_word(text, &found.range));
        matches
    }

    /// Every value that `rest` starts with sorts before it, and before any longer value that it starts with. So each
    /// step takes the nearest value before `rest`, and cuts `rest` to what a shorter match could be.
    fn add_matches_at<'a>(&'a self, text: &[u8], start: usize, matches: &mut Vec<Match<'a, T>>) {
        let mut rest = &text[start..];
        while rest.len() >= SHORTEST_SEARCHED_VALUE
            && let Some((value, items)) = self.items.range::<[u8], _>((Unbounded, Included(rest))).next_back()
        {
            let shared = value.iter().zip(rest).take_while(|(ours, theirs)| ours == theirs).count();
            if shared == value.len() && shared >= SHORTEST_SEARCHED_VALUE {
                matches.push(Match { range: start..start + shared, items });
                rest = &rest[..shared - 1];
            } else {
                rest = &rest[..shared];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dictionary_finds_what_a_search_for_each_value_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut draw = |length: Range<usize>| Vec::from_iter((0..rng.usize(length)).map(|_| rng.u8(b'a'..=b'b')));
        let values = std::collections::BTreeSet::from_iter((0..60).map(|_| draw(0..10)));
        let mut dictionary = Dictionary::default();
        for value in &values {
            dictionary.insert(value, ());
        }
        let text = draw(400..401);
        let mut expected = Vec::new();
        for start in 0..text.len() {
            let searched = values.iter().rev().filter(|value| value.len() >= SHORTEST_SEARCHED_VALUE);
            expected.extend(searched.filter(|value| text[start..].starts_with(value)).map(|v| start..start + v.len()));
        }
        assert!(expected.len() > 20);
        assert_eq!(Vec::from_iter(dictionary.find_in(&text).into_iter().map(|found| found.range)), expected);
    }
}
