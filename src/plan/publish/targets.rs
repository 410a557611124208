//! Filling the bundles of targets.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Bundles,
    metadata::{Collect, changed_owners},
};
use crate::{
    material::Certificate,
    model::{
        Change, Mark, OwnerKind, Write, digests,
        state::{Authority, Retiring, SlotRecord, State},
    },
    plan::{
        capacity,
        effects::Problems,
        input::{Input, Mode, Slot, Target},
    },
};

/// Records each slot in the state before its first write, with the certificates that it trusts already.
pub fn record_slots(input: &Input, state: &mut State, problems: &Problems) {
    let mut earlier = std::mem::take(&mut state.slots);
    for target in &input.targets {
        let Some(authority) = state.authorities.get(target.root) else { continue };
        for slot in &target.slots {
            let mut record = match earlier.remove(&slot.id) {
                Some(record) if record.root == target.root => record,
                None if capacity::is_refused(problems, target.root) => continue,
                other => {
                    let inherited = inherited_roots(state, authority, slot, other.as_ref());
                    SlotRecord { root: target.root.into(), service: None, inherited }
                }
            };
            record.service = slot.service.cloned();
            state.slots.insert(slot.id.clone(), record);
        }
    }
    earlier.retain(|id, record| input.targets.iter().any(|target| may_be_claimed_again(target, id, record)));
    state.slots.append(&mut earlier);
}

/// What a slot trusts beside the active root, when it is first claimed or gets another source's root.
fn inherited_roots(state: &State, authority: &Authority, slot: &Slot, earlier: Option<&SlotRecord>) -> Vec<Retiring> {
    let filled_by_us = earlier.and_then(|record| Some(state.authorities.get(&record.root)?.bundle(&record.inherited)));
    let trusted = match filled_by_us {
        Some(bundle) => bundle.into_iter().cloned().collect(),
        None => Certificate::salvage(slot.bundle),
    };
    let mut inherited: Vec<Retiring> = Vec::new();
    for anchor in trusted {
        if !authority.active.anchors.contains(&anchor) && inherited.iter().all(|known| known.anchor != anchor) {
            inherited.push(Retiring { anchor, since: None });
        }
    }
    inherited
}

/// A record is kept while its entry is gone, since a re-created entry is no first claim. It is also kept while its
/// target waits for a root that has not been made yet.
fn may_be_claimed_again(target: &Target, slot_id: &str, record: &SlotRecord) -> bool {
    let Some(entry) = digests::slot_entry(slot_id, &target.object) else { return false };
    let awaits_root = target.root != record.root && target.slots.iter().any(|slot| slot.id == slot_id);
    target.entry(entry).is_none() || awaits_root
}

/// Whether a target has been read back with the whole set of roots, and nothing older can still land on it.
pub fn is_filled(input: &Input, bundles: &Bundles, target: &Target) -> bool {
    let is_filled = |slot: &Slot| {
        bundles.wanted(slot).is_some_and(|wanted| wanted.expose() == slot.bundle)
            && target.is_marked(slot)
            && input.is_fenced(target.mark.as_ref())
    };
    !target.is_unreadable() && target.slots.iter().all(is_filled)
}

/// One write for each object, however many entries of `caBundles` name it.
pub fn writes(input: &Input, bundles: &Bundles) -> Vec<Write> {
    let mut by_object = BTreeMap::<_, Vec<_>>::new();
    for target in &input.targets {
        by_object.entry(&target.object).or_default().push(target);
    }
    by_object.values().filter_map(|targets| write(input, bundles, targets)).collect()
}

fn write(input: &Input, texts: &Bundles, targets: &[&Target]) -> Option<Write> {
    let first = targets.first()?;
    let old_mark = first.mark.as_ref();
    let mut bundles = BTreeMap::new();
    let mut needs_repair = false;
    for target in targets {
        for slot in &target.slots {
            let Some(text) = texts.wanted(slot) else { continue };
            let mut bundle = text.expose().to_vec();
            if bundle != slot.bundle {
                needs_repair = true;
            } else if old_mark.is_none_or(|mark| !mark.names(slot.entry)) {
                // A field manager owns only what it has changed. So a bundle that is right at our first claim gets
                // one more newline until the next write. Else it would vanish when a chart stops applying it.
                bundle.push(b'\n');
            }
            bundles.insert(slot.entry.to_owned(), bundle);
        }
    }

    let keys: BTreeSet<_> = bundles.keys().cloned().collect();
    let was_unrecorded = old_mark.is_some_and(|mark| mark.unrecorded);
    let observed = input.observed;
    let was_whole = old_mark.or(observed.owned_before(&first.object)).is_some_and(|mark| mark.whole);
    let whole = observed.owner.kind == OwnerKind::Copy && (first.live.is_none() || was_whole);
    let mark = Mark {
        whole,
        released: released_entries(first, &keys),
        keys,
        unrecorded: input.mode == Mode::Frozen && (needs_repair || was_unrecorded),
        ..input.new_mark()
    };
    let owners = if whole { owners_of_copy(input, first, &mark) } else { None };
    let is_marked = input.is_fenced(old_mark) && old_mark.is_some_and(|old| old.says_the_same_as(&mark));
    if bundles.is_empty() || (is_marked && !needs_repair && owners.is_none()) {
        return None;
    }
    Some(Write {
        object: first.object.clone(),
        version: first.live.map(|live| live.meta.version.clone()),
        change: Change::Target {
            bundles,
            mark,
            order: first.live.map(|live| live.order.clone()).unwrap_or_default(),
            owners,
        },
    })
}

/// A ConfigMap that was made as a copy goes with its ClusterSecretSource, unless others have added keys to it.
fn owners_of_copy(input: &Input, target: &Target, mark: &Mark) -> Option<Vec<Value>> {
    let is_shared = target.live.is_some_and(|live| !live.holds_only(mark));
    let collect = if is_shared { Collect::Never } else { Collect::by_policy(input.spec) };
    let current = target.live.map_or(&[][..], |live| &live.meta.owners);
    changed_owners(input.observed, &target.object, current, collect)
}

/// The entries that were ours, are not among `keys`, and still hold a bundle.
fn released_entries(target: &Target, keys: &BTreeSet<String>) -> BTreeSet<String> {
    let Some(mark) = &target.mark else { return BTreeSet::new() };
    let holds_bundle = |entry: &str| target.entry(entry).is_some_and(|entry| !entry.bundle.is_empty());
    mark.keys.union(&mark.released).filter(|entry| !keys.contains(*entry) && holds_bundle(entry)).cloned().collect()
}
