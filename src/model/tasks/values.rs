//! Tasks that read values from a provider, and keep generated ones there.

use crate::{
    api::{Location, ObjectInput},
    material::Fields,
    model::{Fault, Reason},
};

/// Reads the values of a fetched source. If they are missing or deleted, that is a fault.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fetch {
    pub location: Location,
    /// The data of each of [`Location::inputs`], or why it cannot be had.
    pub inputs: Vec<Result<Fields, Fault>>,
    /// Then their absence is an answer with no fields. As a fault, it would let a later outage bring the answer from
    /// before it back.
    pub is_optional: bool,
}

impl Fetch {
    pub fn input(&self, wanted: &ObjectInput) -> Result<&Fields, Fault> {
        match self.location.inputs().into_iter().zip(&self.inputs).find(|(input, _)| *input == wanted) {
            Some((_, result)) => result.as_ref().map_err(Fault::clone),
            None => Err(Fault::stalled(
                Reason::Internal,
                "a Secret or ConfigMap that it needs was not read; report this as a bug",
            )),
        }
    }
}

/// Reads what a `persist` path holds.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadPersisted {
    pub path: String,
    /// The version that the state has seen, or 0. Asking anew for each version keeps an older answer from undoing it.
    pub known_version: u64,
}

/// Writes text fields to a `persist` path if its newest version is still `over`, where 0 means that there is none.
/// The answer is what the path holds afterwards, which is somebody else's value if they came first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WritePersisted {
    pub source: String,
    pub path: String,
    pub over: u64,
    pub fields: Fields,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Persisted {
    /// The path has never been written.
    Absent,
    /// The newest version is deleted or destroyed.
    Deleted {
        version: u64,
    },
    Present {
        version: u64,
        fields: Fields,
    },
}

impl Persisted {
    /// The newest version, or 0 if there is none.
    pub fn version(&self) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Deleted { version } | Self::Present { version, .. } => *version,
        }
    }
}
