//! The order of the dry runs, in which each sees what it would see once the cluster has settled.

use std::collections::BTreeSet;

use super::observe::written_objects;
use crate::{
    manifests::Declared,
    model::{ObjectRef, OwnerKind},
};

/// The ClusterSecretSources come first, since others may use their issuers and copies. Within each kind, one that reads
/// an object comes after the one that writes it.
pub fn writers_first(sources: &[Declared]) -> Vec<&Declared> {
    let (homes, others): (Vec<_>, Vec<_>) = sources.iter().partition(|each| each.owner.kind == OwnerKind::Home);
    let mut ordered = Vec::new();
    for mut waiting in [homes, others] {
        while !waiting.is_empty() {
            let unwritten: BTreeSet<ObjectRef> =
                waiting.iter().flat_map(|each| written_objects(&each.owner, &each.spec)).collect();
            let must_wait =
                |each: &&Declared| each.owner.source_objects(&each.spec).any(|read| unwritten.contains(&read));
            let mut ready: Vec<_>;
            (waiting, ready) = waiting.into_iter().partition(must_wait);
            // Those that read each other have no right order.
            if ready.is_empty() {
                ready.append(&mut waiting);
            }
            ordered.append(&mut ready);
        }
    }
    ordered
}
