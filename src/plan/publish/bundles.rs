//! What each slot of a target should hold.

use std::collections::BTreeMap;

use crate::{
    api::TargetSpec,
    material::Hidden,
    model::{
        BundleText, SourceValues,
        state::{State, bundle_pem},
    },
    plan::{
        input::{Input, Slot},
        sources::also,
    },
};

/// The text of each slot that has been claimed, by the slot's id. It is worked out once for a plan.
#[derive(Default)]
pub struct Bundles(BTreeMap<String, BundleText>);

impl Bundles {
    pub fn of(input: &Input, state: &State, values: &SourceValues) -> Self {
        let mut texts = Vec::new();
        for target in input.targets.iter().filter(|target| !target.slots.is_empty()) {
            let Some(text) = text_for(input, state, values, target.spec) else { continue };
            for slot in &target.slots {
                if let Some(record) = state.slots.get(&slot.id).filter(|record| record.root == target.root) {
                    let inherited = record.inherited.iter().map(|retiring| &retiring.anchor);
                    texts.push((slot.id.clone(), text.with(inherited)));
                }
            }
        }
        Self::from_texts(texts)
    }

    /// From the id of each slot, and its text.
    pub fn from_texts(texts: impl IntoIterator<Item = (String, BundleText)>) -> Self {
        Self(texts.into_iter().collect())
    }

    /// What a slot should hold. `None` until it has been claimed.
    pub fn wanted(&self, slot: &Slot) -> Option<Hidden> {
        Some(self.0.get(&slot.id)?.final_text(slot.bundle))
    }
}

/// The text of one entry of `caBundles`, without the roots that a slot has inherited. `None` until it has a root.
pub fn text_for(input: &Input, state: &State, values: &SourceValues, target: &TargetSpec) -> Option<BundleText> {
    let root = input.spec.root_of(input.spec.source_of(target)?)?;
    let own = Hidden::new(bundle_pem(&state.authorities.get(root)?.bundle(&[])));
    Some(also::add_to(BundleText::complete(own), values, target))
}
