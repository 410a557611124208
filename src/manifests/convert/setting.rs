//! Reads the fields of another operator's object, and says why one cannot be converted.

use super::obstacle::Obstacle;
use crate::{
    api::{Span, is_subdomain},
    manifests::{Object, node::Node},
};

/// A field of an object, which may be absent.
#[derive(Clone)]
pub struct Setting<'a> {
    pub object: &'a Object,
    pub path: String,
    node: &'a Node,
}

impl<'a> Setting<'a> {
    /// Returns a top-level field, such as `spec`.
    pub fn of(object: &'a Object, key: &str) -> Self {
        Self { object, path: key.into(), node: object.root.get(key) }
    }

    pub fn get(&self, key: &str) -> Self {
        Self { object: self.object, path: format!("{}.{key}", self.path), node: self.node.get(key) }
    }

    pub fn items(&self) -> Vec<Self> {
        let item = |(index, node)| Self { object: self.object, path: format!("{}[{index}]", self.path), node };
        self.node.items().iter().enumerate().map(item).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.node.entries().map(|(key, _)| (key, self.get(key))).collect()
    }

    /// An empty mapping exists, but is not [set](Self::is_set).
    pub fn exists(&self) -> bool {
        !self.node.is_null()
    }

    /// Whether it holds more than `false`, an empty text, an empty list or an empty mapping.
    pub fn is_set(&self) -> bool {
        match self.node.text() {
            Some(text) => !text.is_empty() && self.node.to_json() != false,
            None => !self.node.items().is_empty() || self.node.entries().next().is_some(),
        }
    }

    /// The operators take an empty text for none.
    pub fn text(&self) -> Option<&'a str> {
        self.node.non_empty_text()
    }

    pub fn texts(&self) -> Vec<&'a str> {
        self.node.items().iter().filter_map(Node::non_empty_text).collect()
    }

    pub fn json(&self) -> serde_json::Value {
        self.node.to_json()
    }

    pub fn required(&self) -> Result<&'a str, Obstacle> {
        self.text().ok_or_else(|| self.obstacle("is missing; set it"))
    }

    /// Returns the name of an object. Such a name is safe in a pattern, and no command takes it for a flag.
    pub fn name(&self) -> Result<&'a str, Obstacle> {
        let name = self.required()?;
        if is_subdomain(name) { Ok(name) } else { Err(self.obstacle("is not a valid name; correct it")) }
    }

    pub fn duration(&self) -> Result<Option<Span>, Obstacle> {
        match self.text() {
            None => Ok(None),
            Some("0") => Ok(Some(Span::seconds(0))),
            Some(text) => text.parse().map(Some).map_err(|why| self.obstacle(format!("cannot be read; {why}"))),
        }
    }

    /// Refuses every field that is set and is not `known`, since it may change what the object means.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), Obstacle> {
        for (key, field) in self.entries() {
            if field.is_set() && !known.contains(&key) {
                return Err(field.obstacle("has no equivalent; remove it if you do not need it"));
            }
        }
        Ok(())
    }

    pub fn refuse_if_set(&self, why: &str) -> Result<(), Obstacle> {
        if self.is_set() { Err(self.obstacle(why)) } else { Ok(()) }
    }

    pub fn obstacle(&self, message: impl Into<String>) -> Obstacle {
        Obstacle::in_object(self.object, &self.path, message)
    }
}
