//! Pairs the objects of the two renders.

use std::collections::{BTreeMap, BTreeSet};

use crate::manifests::{Object, object::ObjectId};

pub struct Renders<'a> {
    pub first: &'a [Object],
    second: Option<BTreeMap<ObjectId<'a>, &'a Object>>,
    /// The namespace of the objects that do not name one.
    default_namespace: &'a str,
}

impl<'a> Renders<'a> {
    pub fn new(first: &'a [Object], second: Option<&'a [Object]>, default_namespace: &'a str) -> Self {
        let second = second.map(|objects| objects.iter().map(|object| (object.id(), object)).collect());
        Self { first, second, default_namespace }
    }

    /// Returns the same object in the second render, or `None` if that render lacks it. If there is only one render,
    /// each object is its own counterpart, so that nothing varies.
    pub fn counterpart(&self, object: &'a Object) -> Option<&'a Object> {
        match &self.second {
            Some(second) => second.get(&object.id()).copied(),
            None => Some(object),
        }
    }

    pub fn only_in_second(&self) -> Vec<&'a Object> {
        let Some(second) = &self.second else { return Vec::new() };
        let in_first: BTreeSet<_> = self.first.iter().map(Object::id).collect();
        second.values().copied().filter(|object| !in_first.contains(&object.id())).collect()
    }

    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        object.namespace().unwrap_or(self.default_namespace)
    }

    /// Returns the Secrets of the first render by namespace and name, so that the render's own order changes nothing.
    pub fn secrets(&self) -> Vec<&'a Object> {
        let mut secrets: Vec<_> = self.first.iter().filter(|object| object.is_secret()).collect();
        secrets.sort_by_key(|secret| (self.namespace_of(secret), secret.name()));
        secrets
    }
}
