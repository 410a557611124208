//! Which ConfigMaps of one namespace get the edition's bundles.

use crate::{
    api::{Adopt, TargetState},
    material::Certificate,
    model::{BundleText, CopyOf, Fault, Observed, Reason},
    plan::{
        input::{Input, Obstacle, Slot, Target},
        publish::Bundles,
    },
};

/// Gives each slot its text, and takes away the slots that hold somebody else's.
pub fn claim(input: &mut Input, copy: &CopyOf) -> Bundles {
    let mut texts = Vec::new();
    for target in &mut input.targets {
        let place = input.spec.ca_bundles.iter().position(|spec| std::ptr::eq(spec, target.spec));
        let Some(text) = place.and_then(|place| copy.edition.bundles.get(place)?.as_ref()) else { continue };
        let mut strangers = target.slots.iter().filter(|slot| !is_ours(input.observed, target, slot));
        if let Some(fault) = strangers.find_map(|slot| refusal(input.spec.adopt(), slot, text)) {
            target.slots.clear();
            target.obstacle = Some(Obstacle { state: TargetState::Refused, fault });
        }
        texts.extend(target.slots.iter().map(|slot| (slot.id.clone(), text.clone())));
    }
    Bundles::from_texts(texts)
}

fn is_ours(observed: &Observed, target: &Target, slot: &Slot) -> bool {
    let mark = target.mark.as_ref().or(observed.owned_before(&target.object));
    slot.bundle.is_empty() || mark.is_some_and(|mark| mark.names(slot.entry))
}

/// No state could remember what a copy trusted before it was ours. So it is taken over only if it loses no root.
fn refusal(adopt: Adopt, slot: &Slot, text: &BundleText) -> Option<Fault> {
    let key = slot.entry;
    let refused = |why: &str| Fault::waiting(Reason::TargetRefused, format!("its key {key} {why}"));
    if adopt == Adopt::Never {
        return Some(refused(
            "is not owned by this ClusterSecretSource; set adopt: IfPresent to take it over, or use another key",
        ));
    }
    let ours = Certificate::salvage(text.final_text(&[]).expose());
    let loses_root = Certificate::salvage(slot.bundle).iter().any(|root| !ours.contains(root));
    if loses_root && !text.is_complete() {
        return Some(Fault::pending(format!("its key {key} is taken over once all roots of the new bundle are known")));
    }
    loses_root.then(|| {
        refused("holds a root that the new bundle lacks; add a source with that root to also, or empty the key")
    })
}
