//! Keeping the roots that come from `also` out of those that a slot has inherited.
//!
//! Inherited roots are stored, and leave only after an overlap. Those from `also` may be many, and follow their source.

use std::collections::HashSet;

use crate::{
    material::Hidden,
    model::{BundleText, Fault, Reason, SourceValues, state::State},
    plan::{
        effects::Effects,
        input::{Input, LARGEST_FOUND, Slot},
        sources::{also, fetched::LARGEST_REMEMBERED},
    },
};

/// Goes over the records of slots before they are stored. A first claim that cannot be judged is put off.
pub fn leave_out_added(input: &Input, state: &mut State, values: &SourceValues) -> Effects {
    let mut effects = Effects::default();
    for target in input.targets.iter().filter(|target| !target.spec.also.is_empty()) {
        let added = also::add_to(BundleText::complete(Hidden::default()), values, target.spec);
        let blocks: HashSet<_> = added.blocks().collect();
        for slot in &target.slots {
            let Some(record) = state.slots.get_mut(&slot.id) else { continue };
            record.inherited.retain(|old| !blocks.contains(old.anchor.pem()));
            if !is_first_claim(input, slot) {
                continue;
            }
            let size: usize = record.inherited.iter().map(|old| old.anchor.pem().len()).sum();
            if size > 0 && also::is_awaited(values, target.spec) {
                state.slots.remove(&slot.id);
            } else if size > LARGEST_REMEMBERED && !added.is_complete() {
                // So many roots are most likely those of the source that cannot be read. They stay until it can.
                record.inherited.clear();
            } else if size > LARGEST_FOUND {
                state.slots.remove(&slot.id);
                let message =
                    "it holds more than 256 KiB of roots that come from no source listed under also; use another key";
                effects.notes.degraded.push(Fault::waiting(Reason::TargetRefused, message).at(&target.object));
            }
        }
    }
    effects
}

fn is_first_claim(input: &Input, slot: &Slot) -> bool {
    input.is_recovering() || input.stored.is_none_or(|stored| !stored.slots.contains_key(&slot.id))
}
