//! Finding SecretSources that feed each other.

use std::collections::{BTreeSet, VecDeque};

use super::{Store, dependency};
use crate::model::{Kind, ObjectRef, Owner};

/// A Secret that a change reaches, and the SecretSources that pass it on to there.
struct Reached<'s> {
    secret: &'s ObjectRef,
    through: Vec<Owner>,
}

impl Store {
    /// The shortest chain of other SecretSources by which a change of `secret` can come back to its `owner`.
    pub(super) fn find_loop(&self, owner: &Owner, secret: &ObjectRef) -> Option<Vec<Owner>> {
        let mut visited = BTreeSet::new();
        let mut queue = VecDeque::from([Reached { secret, through: Vec::new() }]);
        while let Some(Reached { secret, through }) = queue.pop_front() {
            let reads = |dependent: &&Owner| {
                dependency::find(self.dependencies(dependent), secret).is_some_and(|known| known.is_source)
            };
            for reader in self.index.dependents(secret).filter(reads) {
                if reader == owner && !through.is_empty() {
                    return Some(through);
                }
                if reader == owner || !visited.insert(reader) {
                    continue;
                }
                let owned = self.dependencies(reader).iter().filter(|known| known.owned.is_some());
                for written in owned.filter(|known| known.object.kind == Kind::Secret) {
                    let through = [through.as_slice(), std::slice::from_ref(reader)].concat();
                    queue.push_back(Reached { secret: &written.object, through });
                }
            }
        }
        None
    }
}
