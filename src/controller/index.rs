//! Who depends on which object. It holds names and versions, never data.

use std::{
    collections::{BTreeSet, HashMap},
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use crate::model::{Kind, Mark, ObjectRef, Owner};

/// `None`: the object did not exist.
pub type Version = Option<Arc<str>>;

/// Whether `seen` is the version that an event brings, or a later one. Versions that are not numbers are only compared for equality.
pub fn is_known(seen: &str, event: &str) -> bool {
    seen == event || seen.parse::<u64>().ok().zip(event.parse::<u64>().ok()).is_some_and(|(seen, event)| seen >= event)
}

/// An object as a SecretSource last read or wrote it.
#[derive(Clone, Debug)]
pub struct Reading {
    pub object: ObjectRef,
    pub version: Version,
    /// The text of a mark with the keys that it holds there.
    pub hold: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Index {
    /// Sorted sets of pairs are the smallest way to look up many short lists.
    readers: BTreeSet<(ObjectRef, Owner)>,
    marks: BTreeSet<(ObjectRef, Owner)>,
    marked: BTreeSet<(Owner, ObjectRef)>,
    /// Each watched object by the hash of its name, with the number of the list that last confirmed it.
    present: HashMap<Kind, HashMap<u64, u32>>,
    hasher: RandomState,
}

fn owners_at<'s>(pairs: &'s BTreeSet<(ObjectRef, Owner)>, object: &'s ObjectRef) -> impl Iterator<Item = &'s Owner> {
    pairs.range((object.clone(), Owner::new("", ""))..).take_while(move |(at, _)| at == object).map(|(_, owner)| owner)
}

impl Index {
    pub fn readers<'s>(&'s self, object: &'s ObjectRef) -> impl Iterator<Item = &'s Owner> {
        owners_at(&self.readers, object)
    }

    pub fn set_readings(&mut self, owner: &Owner, before: &[Reading], now: &[Reading]) {
        for old in before.iter().filter(|old| now.iter().all(|reading| reading.object != old.object)) {
            self.readers.remove(&(old.object.clone(), owner.clone()));
        }
        self.readers.extend(now.iter().map(|reading| (reading.object.clone(), owner.clone())));
    }

    /// The objects on which `owner` has something to keep up or let go of.
    pub fn marked_by<'s>(&'s self, owner: &'s Owner) -> impl Iterator<Item = &'s ObjectRef> {
        let from = (owner.clone(), ObjectRef::new(Kind::Secret, "", ""));
        self.marked.range(from..).take_while(move |(by, _)| by == owner).map(|(_, object)| object)
    }

    pub fn markers(&self) -> impl Iterator<Item = &Owner> {
        self.marked.iter().map(|(owner, _)| owner)
    }

    /// Records who has marks on an object, and gives those who have or had one.
    pub fn set_marks(&mut self, object: &ObjectRef, mut owners: Vec<Owner>) -> Vec<Owner> {
        let former: Vec<_> = owners_at(&self.marks, object).filter(|owner| !owners.contains(owner)).cloned().collect();
        for owner in &former {
            self.marks.remove(&(object.clone(), owner.clone()));
            self.marked.remove(&(owner.clone(), object.clone()));
        }
        for owner in &owners {
            self.marks.insert((object.clone(), owner.clone()));
            self.marked.insert((owner.clone(), object.clone()));
        }
        owners.extend(former);
        owners
    }

    pub fn set_present(&mut self, object: &ObjectRef, list: Option<u32>) {
        let (name, present) = (self.hasher.hash_one(object), self.present.entry(object.kind).or_default());
        match list {
            Some(list) => present.insert(name, list),
            None => present.remove(&name),
        };
    }

    /// By the watch, which may lag.
    pub fn is_present(&self, object: &ObjectRef) -> bool {
        self.present.get(&object.kind).is_some_and(|present| present.contains_key(&self.hasher.hash_one(object)))
    }

    /// Forgets what a list did not bring, and gives the objects of that kind that matter to somebody and are absent.
    pub fn sweep(&mut self, kind: Kind, list: u32) -> BTreeSet<ObjectRef> {
        self.present.entry(kind).or_default().retain(|_, confirmed| *confirmed == list);
        let objects = self.readers.iter().chain(&self.marks).map(|(object, _)| object);
        objects.filter(|object| object.kind == kind && !self.is_present(object)).cloned().collect()
    }
}

impl Reading {
    pub fn held_mark(&self) -> Option<Mark> {
        Mark::parse(self.hold.as_ref()?)
    }
}
