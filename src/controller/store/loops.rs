//! Finding SecretSources that feed each other.

use std::collections::{BTreeSet, VecDeque};

use super::{Store, dependency};
use crate::model::{ObjectRef, Owner, OwnerKind};

/// An object that a change reaches, and the SecretSources that pass it on to there.
struct Reached<'s> {
    object: &'s ObjectRef,
    through: Vec<Owner>,
}

impl Store {
    /// The shortest chain of other SecretSources by which a change of `object` can come back to its `owner`.
    pub(super) fn find_loop(&self, owner: &Owner, object: &ObjectRef) -> Option<Vec<Owner>> {
        let mut visited = BTreeSet::new();
        let mut queue = VecDeque::from([Reached { object, through: Vec::new() }]);
        while let Some(Reached { object, through }) = queue.pop_front() {
            let reads = |dependent: &&Owner| {
                dependency::find(self.dependencies(dependent), object).is_some_and(|known| known.is_source)
            };
            for reader in self.index.dependents(object).filter(reads) {
                if reader == owner && !through.is_empty() {
                    return Some(through);
                }
                if reader == owner || !visited.insert(reader) {
                    continue;
                }
                let writers = self.writers_for(reader);
                let known = writers.iter().flat_map(|writer| self.dependencies(writer));
                for written in known.filter(|known| known.owned.is_some()) {
                    let through = [through.as_slice(), std::slice::from_ref(reader)].concat();
                    queue.push_back(Reached { object: &written.object, through });
                }
            }
        }
        None
    }

    /// Those who write what `reader` has read. For the home of a ClusterSecretSource, its copies do too.
    fn writers_for(&self, reader: &Owner) -> BTreeSet<Owner> {
        let mut writers = if reader.kind == OwnerKind::Home { self.copies_of(&reader.name) } else { BTreeSet::new() };
        writers.insert(reader.clone());
        writers
    }
}
