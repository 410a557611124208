//! The objects that a SecretSource depends on, by name and version.

use std::sync::Arc;

use crate::model::{Footprint, Mark, ObjectRef};

/// An object as a SecretSource last read or wrote it.
#[derive(Clone, Debug)]
pub struct Dependency {
    pub object: ObjectRef,
    /// `None` if the object did not exist.
    pub version: Option<Arc<str>>,
    /// What the SecretSource owns there, as the text of a mark, which is smaller than a [`Mark`].
    pub owned: Option<Arc<str>>,
    /// A source reads it.
    pub is_source: bool,
}

impl Dependency {
    pub fn owned_mark(&self) -> Option<Mark> {
        Mark::parse(self.owned.as_ref()?)
    }
}

impl Footprint for Dependency {
    /// The index has an entry for it too.
    fn footprint(&self) -> usize {
        2 * size_of::<Self>() + self.object.footprint() + self.owned.footprint()
    }
}

pub fn find<'d>(dependencies: &'d [Dependency], object: &ObjectRef) -> Option<&'d Dependency> {
    dependencies.iter().find(|dependency| dependency.object == *object)
}

/// Whether `version` is `other` or a later one. Versions that are not numbers are only compared for equality.
pub fn is_at_least(version: &str, other: &str) -> bool {
    match (version.parse::<u64>(), other.parse::<u64>()) {
        (Ok(version), Ok(other)) => version >= other,
        _ => version == other,
    }
}
