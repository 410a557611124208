//! The result of analysing a template.

use std::collections::{BTreeMap, BTreeSet};

use super::dependencies::Reference;
use super::engine::{Budget, Typing};

#[derive(Debug)]
pub struct Outline {
    pub budget: Budget,
    /// What it needs even if all its sources hold only text.
    pub typing: Typing,
    pub variables: BTreeSet<String>,
    /// The string constants and attribute names, but for those that are applied straight to a source. Each may name a
    /// field of any source that is used as a whole.
    pub possible_keys: Vec<String>,
    /// One for each distinct `Reference`, in order.
    dependencies: Box<[Dependency]>,
}

/// The lines that one tag covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lines {
    pub first: u16,
    pub last: u16,
}

/// An owned `Reference`, with the tags that hold it.
#[derive(Debug)]
struct Dependency {
    source: Box<str>,
    field: Option<Box<str>>,
    tags: Box<[Lines]>,
}

impl Outline {
    pub fn new(
        budget: Budget,
        typing: Typing,
        references: BTreeMap<Reference<'_>, BTreeSet<Lines>>,
        possible_keys: BTreeSet<&str>,
    ) -> Self {
        let variables = references.keys().map(|reference| reference.source.to_owned()).collect();
        let dependencies = references.into_iter().map(|(reference, tags)| Dependency {
            source: reference.source.into(),
            field: reference.field.map(Box::from),
            tags: tags.into_iter().collect(),
        });
        let possible_keys = possible_keys.into_iter().map(String::from).collect();
        Self { budget, typing, variables, possible_keys, dependencies: dependencies.collect() }
    }

    pub fn references(&self) -> impl Iterator<Item = Reference<'_>> {
        self.dependencies.iter().map(|it| Reference { source: &it.source, field: it.field.as_deref() })
    }

    /// Whether the template spells out this source, in a tag on `line` if one is given.
    pub fn names_source(&self, source: &str, line: Option<usize>) -> bool {
        self.dependencies_on(source).any(|dependency| dependency.is_on(line))
    }

    /// Whether the template spells out this field, in a tag on `line` if one is given.
    pub fn names_field(&self, source: &str, field: &str, line: Option<usize>) -> bool {
        self.dependencies_on(source)
            .any(|dependency| dependency.field.as_deref() == Some(field) && dependency.is_on(line))
    }

    fn dependencies_on(&self, source: &str) -> impl Iterator<Item = &Dependency> {
        self.dependencies.iter().filter(move |dependency| &*dependency.source == source)
    }
}

impl Dependency {
    fn is_on(&self, line: Option<usize>) -> bool {
        let Some(line) = line else { return true };
        self.tags.iter().any(|tag| usize::from(tag.first) <= line && line <= usize::from(tag.last))
    }
}
