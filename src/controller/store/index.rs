//! Who depends on which object, who has marked it, and whether it exists. It holds names, never data.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
};

use super::ListNumber;
use crate::{
    controller::dependency::{self, Dependency},
    model::{Kind, ObjectRef, Owner},
};

/// Sorted sets of pairs are the smallest way to look up many short lists.
#[derive(Default)]
pub struct Index {
    dependents: BTreeSet<(ObjectRef, Owner)>,
    marks_by_object: BTreeSet<(ObjectRef, Owner)>,
    marks_by_owner: BTreeSet<(Owner, ObjectRef)>,
    /// Each watched object by the hash of its name, with the list that last confirmed it.
    present: HashMap<Kind, HashMap<u64, ListNumber>>,
    hasher: RandomState,
}

fn owners_of<'s>(pairs: &'s BTreeSet<(ObjectRef, Owner)>, object: &'s ObjectRef) -> impl Iterator<Item = &'s Owner> {
    let lowest = (object.clone(), Owner::new("", ""));
    pairs.range(lowest..).take_while(move |(at, _)| at == object).map(|(_, owner)| owner)
}

impl Index {
    pub fn dependents<'s>(&'s self, object: &'s ObjectRef) -> impl Iterator<Item = &'s Owner> {
        owners_of(&self.dependents, object)
    }

    pub fn set_dependencies(&mut self, owner: &Owner, before: &[Dependency], after: &[Dependency]) {
        for old in before.iter().filter(|old| dependency::find(after, &old.object).is_none()) {
            self.dependents.remove(&(old.object.clone(), owner.clone()));
        }
        self.dependents.extend(after.iter().map(|dependency| (dependency.object.clone(), owner.clone())));
    }

    /// The objects on which `owner` has something to keep up or to release.
    pub fn marked_by<'s>(&'s self, owner: &'s Owner) -> impl Iterator<Item = &'s ObjectRef> {
        let lowest = (owner.clone(), ObjectRef::new(Kind::Secret, "", ""));
        self.marks_by_owner.range(lowest..).take_while(move |(by, _)| by == owner).map(|(_, object)| object)
    }

    /// Everybody who has a mark, once for each mark.
    pub fn mark_owners(&self) -> impl Iterator<Item = &Owner> {
        self.marks_by_owner.iter().map(|(owner, _)| owner)
    }

    pub fn marks_on<'s>(&'s self, object: &'s ObjectRef) -> impl Iterator<Item = &'s Owner> {
        owners_of(&self.marks_by_object, object)
    }

    /// Records who has marks on an object, and gives those whose mark is gone.
    pub fn set_marks(&mut self, object: &ObjectRef, owners: &[Owner]) -> Vec<Owner> {
        let former: Vec<_> =
            owners_of(&self.marks_by_object, object).filter(|owner| !owners.contains(owner)).cloned().collect();
        for owner in &former {
            self.marks_by_object.remove(&(object.clone(), owner.clone()));
            self.marks_by_owner.remove(&(owner.clone(), object.clone()));
        }
        for owner in owners {
            self.marks_by_object.insert((object.clone(), owner.clone()));
            self.marks_by_owner.insert((owner.clone(), object.clone()));
        }
        former
    }

    pub fn set_present(&mut self, object: &ObjectRef, list: ListNumber) {
        self.present.entry(object.kind).or_default().insert(self.hasher.hash_one(object), list);
    }

    pub fn set_absent(&mut self, object: &ObjectRef) {
        self.present.entry(object.kind).or_default().remove(&self.hasher.hash_one(object));
    }

    /// By the watch, which may lag.
    pub fn is_present(&self, object: &ObjectRef) -> bool {
        self.present.get(&object.kind).is_some_and(|present| present.contains_key(&self.hasher.hash_one(object)))
    }

    /// Forgets what a list did not bring, and gives the objects of that kind that matter to somebody and are absent.
    pub fn sweep(&mut self, kind: Kind, list: ListNumber) -> BTreeSet<ObjectRef> {
        self.present.entry(kind).or_default().retain(|_, confirmed| *confirmed == list);
        let objects = self.dependents.iter().chain(&self.marks_by_object).map(|(object, _)| object);
        objects.filter(|object| object.kind == kind && !self.is_present(object)).cloned().collect()
    }
}
