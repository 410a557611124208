//! Holds a value as each render has it. The value of one render is a *draw*.

use std::ops::Range;

/// The draws of a value, or of a part of one. They are secret, so they have no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Draws {
    pub first: Vec<u8>,
    /// It is empty if every render has the same value.
    later: Vec<Vec<u8>>,
}

impl Draws {
    /// Takes one draw for each render, in the order of the renders.
    pub fn new(draws: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        let mut draws = draws.into_iter().map(Into::into);
        let first = draws.next().unwrap_or_default();
        let mut later: Vec<_> = draws.collect();
        if later.iter().all(|draw| *draw == first) {
            later.clear();
        }
        Self { first, later }
    }

    /// Makes a value that is the same in every render.
    pub fn fixed(value: &[u8]) -> Self {
        Self::new([value])
    }

    /// Takes a list of finds from each draw, and returns the draws of the first find, of the second, and so on. There
    /// are none unless all lists have the same length.
    pub fn find_all<T: AsRef<[u8]>>(&self, find: impl Fn(&[u8]) -> Vec<T>) -> Vec<Self> {
        let lists: Vec<_> = self.iter().map(find).collect();
        let count = lists.first().map_or(0, Vec::len);
        if lists.iter().any(|list| list.len() != count) {
            return Vec::new();
        }
        (0..count).map(|index| Self::new(lists.iter().map(|list| list[index].as_ref()))).collect()
    }

    pub fn varies(&self) -> bool {
        !self.later.is_empty()
    }

    /// Whether it is empty in every render.
    pub fn is_empty(&self) -> bool {
        self.first.is_empty() && !self.varies()
    }

    /// A fixed value counts as one draw.
    pub fn count(&self) -> usize {
        1 + self.later.len()
    }

    /// Returns the draw of a render. The first render has the index 0.
    pub fn of_render(&self, index: usize) -> &[u8] {
        index.checked_sub(1).and_then(|index| self.later.get(index)).unwrap_or(&self.first)
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&self.first).chain(&self.later).map(Vec::as_slice)
    }

    /// Returns the bytes of all draws, one draw after the other.
    pub fn all_bytes(&self) -> impl Iterator<Item = u8> {
        self.iter().flatten().copied()
    }

    /// Returns the byte that each draw has at a position.
    pub fn column(&self, position: usize) -> impl Iterator<Item = u8> {
        self.iter().filter_map(move |draw| draw.get(position).copied())
    }

    /// Whether every draw has the same byte at a position.
    pub fn agrees_at(&self, position: usize) -> bool {
        self.later.iter().all(|draw| draw.get(position) == self.first.get(position))
    }

    pub fn has_one_length(&self) -> bool {
        self.later.iter().all(|draw| draw.len() == self.first.len())
    }

    pub fn map<T: Into<Vec<u8>>>(&self, change: impl Fn(&[u8]) -> T) -> Self {
        Self::new(self.iter().map(change))
    }

    /// Returns `None` if `change` does for any draw.
    pub fn try_map(&self, change: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Option<Self> {
        self.iter().map(change).collect::<Option<Vec<_>>>().map(Self::new)
    }

    /// Takes the same range from every draw.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        self.try_map(|draw| draw.get(range.clone()).map(Vec::from))
    }
}
