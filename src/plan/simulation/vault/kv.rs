//! A KV version 2 mount, for `persist`.

use std::collections::BTreeMap;

use crate::{material::Fields, model::tasks::Persisted};

#[derive(Clone)]
pub struct Version {
    pub fields: Fields,
    pub is_deleted: bool,
}

/// The versions of each path, oldest first. Vault numbers them from 1.
#[derive(Clone, Default)]
pub struct Kv(BTreeMap<String, Vec<Version>>);

impl Kv {
    pub fn versions(&self, path: &str) -> &[Version] {
        self.0.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn newest_mut(&mut self, path: &str) -> Option<&mut Version> {
        self.0.get_mut(path)?.last_mut()
    }

    pub fn read(&self, path: &str) -> Persisted {
        let versions = self.versions(path);
        let version = versions.len() as u64;
        match versions.last() {
            None => Persisted::Absent,
            Some(newest) if newest.is_deleted => Persisted::Deleted { version },
            Some(newest) => Persisted::Present { version, fields: newest.fields.clone() },
        }
    }

    /// Adds a version if the newest one, deleted or not, is still `over`. Gives whether it did.
    pub fn check_and_set(&mut self, path: &str, over: u64, fields: Fields) -> bool {
        let versions = self.0.entry(path.into()).or_default();
        let is_newest = versions.len() as u64 == over;
        if is_newest {
            versions.push(Version { fields, is_deleted: false });
        }
        is_newest
    }
}
