//! The workloads that `restart` names or selects.

use std::collections::BTreeMap;

use crate::{
    api::{RestartSpec, WorkloadKind},
    model::{LiveWorkload, ObjectRef, Observed},
};

pub struct Workload<'a> {
    pub object: ObjectRef,
    /// `None` if it is missing or cannot be read.
    pub live: Option<&'a LiveWorkload>,
    /// The entries of `restart` that name or select it.
    entries: Vec<&'a RestartSpec>,
}

impl Workload<'_> {
    /// Whether a change to the Secret of this name rolls it out.
    pub fn uses(&self, secret: &str) -> bool {
        self.live.is_some_and(|live| self.entries.iter().any(|entry| live.uses(secret, entry)))
    }

    pub fn is_named(&self) -> bool {
        self.entries.iter().any(|entry| entry.named().is_some())
    }
}

/// Each workload once, in the order of the spec. A kind that cannot be listed counts as one that cannot be read.
pub fn workloads(observed: &Observed) -> Vec<Workload<'_>> {
    let mut workloads: Vec<Workload> = Vec::new();
    let mut positions = BTreeMap::new();
    for entry in &observed.spec.restart {
        for object in objects_of(observed, entry) {
            let position = *positions.entry(object.clone()).or_insert(workloads.len());
            match workloads.get_mut(position) {
                Some(known) => known.entries.push(entry),
                None => {
                    workloads.push(Workload { live: observed.workloads.get(&object), object, entries: vec![entry] })
                }
            }
        }
    }
    workloads
}

fn objects_of(observed: &Observed, entry: &RestartSpec) -> Vec<ObjectRef> {
    let owner = &observed.owner;
    let Some(selector) = &entry.selector else { return Vec::from_iter(owner.named_workload(entry)) };
    let matching = observed.workloads.iter().filter(|(_, live)| selector.matches(&live.labels));
    let kinds = WorkloadKind::ALL.iter().map(|kind| owner.selected_workloads(*kind));
    let unlisted = kinds.filter(|kind| observed.unreadable.contains_key(kind));
    matching.map(|(object, _)| object.clone()).chain(unlisted).collect()
}
