//! Who depends on which object, who has marked it, and whether it exists. It holds names, never data.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, Hash, RandomState},
    sync::LazyLock,
};

use super::ListNumber;
use crate::{
    controller::dependency::{self, Dependency},
    model::{Kind, ObjectRef, Owner},
};

/// Stands for the name of an object or an owner. It has a random key, so nobody can choose two names that collide.
type NameHash = u64;

static LOWEST_OWNER: LazyLock<Owner> = LazyLock::new(|| Owner::new("", ""));
static LOWEST_OBJECT: LazyLock<ObjectRef> = LazyLock::new(|| ObjectRef::new(Kind::Secret, "", ""));

/// Sorted sets of pairs are the smallest way to look up many short lists.
#[derive(Default)]
pub struct Index {
    dependents: BTreeSet<(NameHash, Owner)>,
    marks_by_object: BTreeSet<(NameHash, Owner)>,
    marks_by_owner: BTreeSet<(NameHash, ObjectRef)>,
    /// Each watched object, with the list that last confirmed it.
    present: HashMap<Kind, HashMap<NameHash, ListNumber>>,
    hasher: RandomState,
}

fn paired_with<'s, T: Ord + Clone>(
    pairs: &'s BTreeSet<(NameHash, T)>,
    name: NameHash,
    lowest: &T,
) -> impl Iterator<Item = &'s T> + use<'s, T> {
    pairs.range((name, lowest.clone())..).take_while(move |(first, _)| *first == name).map(|(_, second)| second)
}

impl Index {
    fn hash(&self, name: &impl Hash) -> NameHash {
        self.hasher.hash_one(name)
    }

    pub fn dependents<'s>(&'s self, object: &ObjectRef) -> impl Iterator<Item = &'s Owner> + use<'s> {
        paired_with(&self.dependents, self.hash(object), &LOWEST_OWNER)
    }

    pub fn set_dependencies(&mut self, owner: &Owner, before: &[Dependency], after: &[Dependency]) {
        for old in before.iter().filter(|old| dependency::find(after, &old.object).is_none()) {
            self.dependents.remove(&(self.hash(&old.object), owner.clone()));
        }
        for new in after {
            self.dependents.insert((self.hash(&new.object), owner.clone()));
        }
    }

    /// The objects on which `owner` has something to keep up or to release.
    pub fn marked_by<'s>(&'s self, owner: &Owner) -> impl Iterator<Item = &'s ObjectRef> + use<'s> {
        paired_with(&self.marks_by_owner, self.hash(owner), &LOWEST_OBJECT)
    }

    /// Everybody who has a mark, once for each mark.
    pub fn mark_owners(&self) -> impl Iterator<Item = &Owner> {
        self.marks_by_object.iter().map(|(_, owner)| owner)
    }

    /// Every object that has a mark, once for each mark.
    pub fn marked_objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.marks_by_owner.iter().map(|(_, object)| object)
    }

    pub fn marks_on<'s>(&'s self, object: &ObjectRef) -> impl Iterator<Item = &'s Owner> + use<'s> {
        paired_with(&self.marks_by_object, self.hash(object), &LOWEST_OWNER)
    }

    /// Records who has marks on an object, and gives those whose mark is gone.
    pub fn set_marks(&mut self, object: &ObjectRef, owners: &[Owner]) -> Vec<Owner> {
        let former: Vec<_> = self.marks_on(object).filter(|owner| !owners.contains(owner)).cloned().collect();
        let name = self.hash(object);
        for owner in &former {
            self.marks_by_object.remove(&(name, owner.clone()));
            self.marks_by_owner.remove(&(self.hash(owner), object.clone()));
        }
        for owner in owners {
            self.marks_by_object.insert((name, owner.clone()));
            self.marks_by_owner.insert((self.hash(owner), owner.share_names(object)));
        }
        former
    }

    pub fn set_present(&mut self, object: &ObjectRef, list: ListNumber) {
        let name = self.hash(object);
        self.present.entry(object.kind).or_default().insert(name, list);
    }

    pub fn set_absent(&mut self, object: &ObjectRef) {
        let name = self.hash(object);
        self.present.entry(object.kind).or_default().remove(&name);
    }

    /// By the watch, which may lag.
    pub fn is_present(&self, object: &ObjectRef) -> bool {
        self.present.get(&object.kind).is_some_and(|present| present.contains_key(&self.hash(object)))
    }

    /// Forgets the objects of one kind that a list did not bring.
    pub fn sweep(&mut self, kind: Kind, list: ListNumber) {
        self.present.entry(kind).or_default().retain(|_, confirmed| *confirmed == list);
    }
}
