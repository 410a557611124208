//! Defines the Secrets and keys that the steps of a migration fill in and read.

use std::ops::Range;

use super::{options::Mode, previous::PreviousKey, recipe::Recipe};
use crate::manifests::{Object, secret::Entry};

/// A Secret of the first render that a SecretSource may replace.
pub struct Secret<'a> {
    pub object: &'a Object,
    pub namespace: &'a str,
    pub keys: Vec<SecretKey<'a>>,
    /// There is a previous Component, and it lacks this Secret. So a running release may lack it too.
    pub is_new: bool,
}

impl<'a> Secret<'a> {
    pub fn name(&self) -> &'a str {
        self.object.name()
    }

    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.keys.iter().filter_map(|key| key.recipe.as_ref())
    }
}

/// One key of a Secret, in the sense of `data.<key>`.
pub struct SecretKey<'a> {
    pub name: &'a str,
    /// The key as the first render has it.
    pub entry: Entry<'a>,
    /// The decoded value. It is empty if the key has a placeholder, because then only Vault knows the value.
    pub value: ValuePair,
    pub has_placeholder: bool,
    pub mode: Mode,
    pub previous: Option<PreviousKey>,
    /// The key is empty, and the SecretSource leaves it to whatever fills it.
    pub is_unowned: bool,
    /// It stays `None` if no recipe can be found.
    pub recipe: Option<Recipe>,
}

/// A value, or a part of one, as each render has it. It is secret, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ValuePair {
    pub first: Vec<u8>,
    pub second: Vec<u8>,
}

impl ValuePair {
    pub fn new(first: impl Into<Vec<u8>>, second: impl Into<Vec<u8>>) -> Self {
        Self { first: first.into(), second: second.into() }
    }

    /// Makes a value that is the same in both renders.
    pub fn fixed(value: &[u8]) -> Self {
        Self::new(value, value)
    }

    pub fn varies(&self) -> bool {
        self.first != self.second
    }

    /// Whether it is empty in both renders.
    pub fn is_empty(&self) -> bool {
        self.first.is_empty() && self.second.is_empty()
    }

    /// Returns the bytes of both renders, one render after the other.
    pub fn all_bytes(&self) -> impl Iterator<Item = &u8> {
        self.first.iter().chain(&self.second)
    }

    /// Takes the same range from both renders.
    pub fn slice(&self, range: Range<usize>) -> Option<Self> {
        Some(Self::new(self.first.get(range.clone())?, self.second.get(range)?))
    }
}
