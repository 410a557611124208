//! A KV version 2 mount, for `persist`.

use std::collections::BTreeMap;

use crate::{
    material::{Fields, Hidden},
    model::tasks::Persisted,
};

#[derive(Clone)]
pub struct Version {
    pub fields: Fields,
    pub is_deleted: bool,
}

#[derive(Clone, Default)]
pub struct Kv {
    /// The versions of each path, oldest first. Vault numbers them from 1.
    paths: BTreeMap<String, Vec<Version>>,
    /// The versions that restores have taken away.
    lost: Vec<Version>,
}

impl Kv {
    pub fn versions(&self, path: &str) -> &[Version] {
        self.paths.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn newest_mut(&mut self, path: &str) -> Option<&mut Version> {
        self.paths.get_mut(path)?.last_mut()
    }

    /// Takes a path back to when it had only so many versions. Their successors' numbers are given out again.
    pub fn restore(&mut self, path: &str, versions: usize) {
        self.lost.extend(self.paths.get_mut(path).unwrap().split_off(versions));
    }

    pub fn was_restored(&self) -> bool {
        !self.lost.is_empty()
    }

    /// Every version of any path that there has been.
    pub fn all_versions(&self) -> impl Iterator<Item = &Version> {
        self.paths.values().flatten().chain(&self.lost)
    }

    pub fn has_held(&self, field: &str, value: &Hidden) -> bool {
        self.all_versions().any(|version| version.fields.get(field) == Some(value))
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
        let versions = self.paths.entry(path.into()).or_default();
        let is_newest = versions.len() as u64 == over;
        if is_newest {
            versions.push(Version { fields, is_deleted: false });
        }
        is_newest
    }
}
