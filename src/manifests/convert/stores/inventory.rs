//! Finds the objects of the input by their names.

use std::collections::BTreeMap;

use crate::manifests::{Object, convert::Estate};

const CLUSTER_SCOPED_KINDS: [&str; 4] =
    ["Namespace", "ClusterSecretStore", "ClusterExternalSecret", "ClusterSecretSource"];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a> {
    group: &'a str,
    kind: &'a str,
    /// It is empty for a cluster-scoped object.
    namespace: &'a str,
    name: &'a str,
}

pub struct Inventory<'a> {
    objects: BTreeMap<Key<'a>, &'a Object>,
    default_namespace: &'a str,
}

impl<'a> Inventory<'a> {
    pub fn new(estate: &Estate<'a, '_>) -> Self {
        let mut inventory = Self { objects: BTreeMap::new(), default_namespace: estate.namespace };
        for object in estate.objects {
            let namespace = inventory.namespace_of(object);
            let key = Key { group: object.group(), kind: object.kind(), namespace, name: object.name() };
            inventory.objects.insert(key, object);
        }
        inventory
    }

    /// It is empty for a cluster-scoped object.
    pub fn namespace_of(&self, object: &'a Object) -> &'a str {
        if CLUSTER_SCOPED_KINDS.contains(&object.kind()) {
            return "";
        }
        object.namespace().unwrap_or(self.default_namespace)
    }

    pub fn find(&self, group: &str, kind: &str, namespace: &str, name: &str) -> Option<&'a Object> {
        self.objects.get(&Key { group, kind, namespace, name }).copied()
    }

    pub fn secret(&self, namespace: &str, name: &str) -> Option<&'a Object> {
        self.find("", "Secret", namespace, name)
    }

    /// Returns the objects of a kind by namespace and name, so that the input's own order changes nothing.
    pub fn all(&self, group: &str, kind: &str) -> Vec<&'a Object> {
        self.objects.values().copied().filter(|object| object.is(group, kind)).collect()
    }
}

/// Whether the object was read from a cluster, and not rendered.
pub fn is_live(object: &Object) -> bool {
    !object.root.at("metadata.uid").is_null()
}
