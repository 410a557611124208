//! Which SecretSources can wait their turn after a start.

use super::index::Index;
use crate::{
    api::{DEGRADED, READY, SecretSourceStatus},
    cluster::SourceObject,
    model::{Kind, Owner, OwnerKind},
};

/// Whether the status shows that the last leader left nothing to do.
pub fn was_converged(owner: &Owner, source: &SourceObject, status: &SecretSourceStatus, index: &Index) -> bool {
    // The status shows only the start of a long value.
    let is_handled = |(name, value): (&String, &String)| {
        status.requests.iter().any(|handled| handled.name == *name && value.starts_with(&handled.value))
    };
    let exists = |name: &str| index.is_present(&owner.object(Kind::Secret, name));
    // The copies of a ClusterSecretSource are not repaired before its home has been reconciled.
    owner.kind == OwnerKind::SecretSource
        && status.observed_generation == source.generation
        && (status.is(READY) || status.is(DEGRADED))
        && status.targets.is_empty()
        && status.rotations.iter().all(|rotation| rotation.waiting_for.is_none())
        && source.requests.iter().all(is_handled)
        && (!status.is(READY) || status.secrets.iter().all(|secret| exists(&secret.name)))
}
