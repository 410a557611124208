//! Holds the renders of one chart, and finds the same object in each of them.

use std::collections::{BTreeMap, BTreeSet};

use super::variable_secrets::{self, VariableSecret};
use crate::manifests::{Object, object::OwnedId};

/// With `--chart`, the renders are made in these steps, until more would change nothing.
pub const RENDER_COUNTS: [usize; 11] = [8, 16, 24, 32, 40, 52, 68, 96, 140, 200, 300];

pub struct Renders {
    pub first: Vec<Object>,
    /// Secrets that the chart could have rendered for its environment variables. See [`super::variable_secrets`].
    pub(super) variable_secrets: Vec<VariableSecret>,
    later: Vec<LaterRender>,
    /// The namespace of the objects that do not name one.
    default_namespace: String,
}

/// Only what differs from the first render is kept, so that many renders of a large chart fit into memory.
#[derive(Default)]
struct LaterRender {
    changed: BTreeMap<OwnedId, Object>,
    missing: BTreeSet<OwnedId>,
    added: Vec<Object>,
}

impl Renders {
    pub fn new(first: Vec<Object>, default_namespace: &str) -> Self {
        let variable_secrets = variable_secrets::candidates(&first);
        Self { first, variable_secrets, later: Vec::new(), default_namespace: default_namespace.into() }
    }

    pub fn add(&mut self, objects: Vec<Object>) {
        let originals: BTreeMap<_, _> = self.first.iter().map(|object| (OwnedId::from(object.id()), object)).collect();
        let mut render = LaterRender { missing: originals.keys().cloned().collect(), ..Default::default() };
        for object in objects {
            let id = OwnedId::from(object.id());
            render.missing.remove(&id);
            match originals.get(&id) {
                None => render.added.push(object),
                Some(original) if original.root.differences(&object.root).is_empty() => {}
                Some(_) => drop(render.changed.insert(id, object)),
            }
        }
        self.later.push(render);
    }

    pub fn count(&self) -> usize {
        1 + self.later.len()
    }

    /// Returns an object of the first render as each render has it, or `None` if a render lacks it.
    pub fn versions<'a>(&'a self, object: &'a Object) -> Option<Vec<&'a Object>> {
        let id = OwnedId::from(object.id());
        let mut versions = vec![object];
        for render in &self.later {
            if render.missing.contains(&id) {
                return None;
            }
            versions.push(render.changed.get(&id).unwrap_or(object));
        }
        Some(versions)
    }

    /// Returns the paths of the fields that differ between the renders which have the object.
    pub fn varying_paths(&self, object: &Object) -> BTreeSet<String> {
        let id = OwnedId::from(object.id());
        let changed = self.later.iter().filter_map(|render| render.changed.get(&id));
        changed.flat_map(|version| object.root.differences(&version.root)).collect()
    }

    /// Returns the objects that the first render lacks, from the earliest render that has any.
    pub fn not_in_first(&self) -> &[Object] {
        self.later.iter().map(|render| render.added.as_slice()).find(|added| !added.is_empty()).unwrap_or_default()
    }

    pub fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        object.namespace().unwrap_or(&self.default_namespace)
    }

    /// Returns the Secrets of the first render by namespace and name, so that the render's own order changes nothing.
    pub fn secrets(&self) -> Vec<&Object> {
        let mut secrets: Vec<_> = self.first.iter().filter(|object| object.is_secret()).collect();
        secrets.sort_by_key(|secret| (self.namespace_of(secret), secret.name()));
        secrets
    }
}
