//! One budget for the memory that tenants can make the controller use, shared fairly between their namespaces.
//!
//! A namespace may use up to as much as is still free. So one alone gets half of the budget, many can fill
//! nearly all of it, and some is always left for one that needs little. A SecretSource for which there is no room is
//! *refused*: the controller keeps only its name, and says so in its status.

#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use crate::model::Owner;

/// What a SecretSource costs beyond the parts that are charged: its entries in tables, timers and metrics.
const EACH_SOURCE: usize = 1024;
/// What a part takes beyond this counts twice, because its next version arrives before the last one is dropped. All
/// parts of all SecretSources do not change at once, so small ones need no such margin.
const COUNTED_ONCE: usize = 4096;
/// What each namespace keeps for the growth of the SecretSources that it has.
const RESERVE: usize = 1024 * 1024;

/// What a SecretSource holds between reconciles.
#[derive(Clone, Copy)]
pub enum Part {
    /// Its spec and its status.
    Source,
    /// Its dependencies, and what else one reconcile hands on to the next.
    Memory,
    /// Its tasks and their replies.
    Tasks,
}

pub struct Budget {
    limit: usize,
    used: usize,
    by_namespace: HashMap<Arc<str>, usize>,
    /// The bytes of each [`Part`].
    served: BTreeMap<Owner, [usize; 3]>,
    /// The least that each is known to need.
    refused: BTreeMap<Owner, usize>,
}

fn total(parts: &[usize; 3]) -> usize {
    EACH_SOURCE + parts.iter().sum::<usize>()
}

impl Budget {
    /// A full budget is to leave the process at about half of its `memory_limit`. The other half is a margin for what
    /// nobody is charged for: requests, refused SecretSources, and what the allocator has not given back.
    pub fn new(memory_limit: usize) -> Self {
        let limit = memory_limit / 8 * 3;
        Self { limit, used: 0, by_namespace: HashMap::new(), served: BTreeMap::new(), refused: BTreeMap::new() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn used(&self) -> usize {
        self.used
    }

    fn free(&self) -> usize {
        self.limit.saturating_sub(self.used)
    }

    /// How much more a namespace may use. Each byte that it takes is also one less that is free.
    pub fn room(&self, namespace: &str) -> usize {
        let used = self.by_namespace.get(namespace).copied().unwrap_or(0);
        self.free().saturating_sub(used) / 2
    }

    /// The same for something new, which must leave room for what is there to grow.
    pub fn room_for_more(&self, namespace: &str) -> usize {
        self.room(namespace).saturating_sub(RESERVE)
    }

    /// The copy of a namespace's name that is held here, for others to share.
    pub fn known_namespace(&self, namespace: &str) -> Option<&Arc<str>> {
        self.by_namespace.get_key_value(namespace).map(|(known, _)| known)
    }

    pub fn is_refused(&self, owner: &Owner) -> bool {
        self.refused.contains_key(owner)
    }

    pub fn has_refused(&self) -> bool {
        !self.refused.is_empty()
    }

    /// Takes a SecretSource on if there is room, or refuses it. What it needed before is forgotten.
    pub fn admit(&mut self, owner: &Owner) {
        if self.served.contains_key(owner) {
            return;
        }
        if self.room_for_more(&owner.namespace) < EACH_SOURCE {
            self.refused.insert(owner.clone(), EACH_SOURCE);
        } else {
            self.serve(owner, [0; 3]);
        }
    }

    /// Takes on the refused SecretSources for which there is room by now.
    pub fn readmit(&mut self) -> Vec<Owner> {
        let may_fit = self.refused.iter().filter(|(owner, need)| self.room_for_more(&owner.namespace) >= **need);
        let may_fit: Vec<_> = may_fit.map(|(owner, need)| (owner.clone(), *need)).collect();
        let mut admitted = Vec::new();
        for (owner, need) in may_fit {
            if self.room_for_more(&owner.namespace) >= need {
                // Its need is set aside until its first reconcile has ended, so that the next one does not count on it.
                let mut parts = [0; 3];
                parts[Part::Memory as usize] = need - EACH_SOURCE;
                self.serve(&owner, parts);
                admitted.push(owner);
            }
        }
        admitted
    }

    fn serve(&mut self, owner: &Owner, parts: [usize; 3]) {
        self.refused.remove(owner);
        self.served.insert(owner.clone(), parts);
        self.change(&owner.namespace, 0, total(&parts));
    }

    /// Records what one part of a SecretSource takes now. Gives those that are refused to make room for it: the
    /// largest of each namespace that is past its share, which need not be the one that has grown.
    pub fn charge(&mut self, owner: &Owner, part: Part, bytes: usize) -> Vec<Owner> {
        let Some(parts) = self.served.get_mut(owner) else { return Vec::new() };
        let bytes = bytes + bytes.saturating_sub(COUNTED_ONCE);
        let before = std::mem::replace(&mut parts[part as usize], bytes);
        self.change(&owner.namespace, before, bytes);
        let mut evicted = Vec::new();
        while let Some(largest) = self.largest_past_its_share() {
            let need = self.forget(&largest);
            self.refused.insert(largest.clone(), need);
            evicted.push(largest);
        }
        evicted
    }

    fn largest_past_its_share(&self) -> Option<Owner> {
        let is_past = |used: usize| used > self.free();
        // This spares the search for as long as all namespaces together use no more than one may.
        if !is_past(self.used) {
            return None;
        }
        let mut past: Vec<_> = self.by_namespace.iter().filter(|(_, used)| is_past(**used)).collect();
        past.sort_by_key(|(_, used)| Reverse(**used));
        past.into_iter().find_map(|(namespace, _)| self.largest_in(namespace))
    }

    fn largest_in(&self, namespace: &str) -> Option<Owner> {
        let sources = self.served.range(Owner::new(namespace, "")..);
        let sources = sources.take_while(|(owner, _)| *owner.namespace == *namespace);
        sources.max_by_key(|(_, parts)| total(parts)).map(|(owner, _)| owner.clone())
    }

    /// Gives the bytes that this frees.
    pub fn forget(&mut self, owner: &Owner) -> usize {
        self.refused.remove(owner);
        let bytes = self.served.remove(owner).map_or(0, |parts| total(&parts));
        self.change(&owner.namespace, bytes, 0);
        bytes
    }

    /// Records that something in a namespace took `before` bytes, and now takes `after`.
    pub fn change(&mut self, namespace: &Arc<str>, before: usize, after: usize) {
        self.used = self.used + after - before;
        let used = self.by_namespace.entry(namespace.clone()).or_default();
        *used = *used + after - before;
        if *used == 0 {
            self.by_namespace.remove(namespace);
        }
    }
}
