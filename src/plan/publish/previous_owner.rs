//! What users must hear about the previous owner of a Secret or of a key.

use std::collections::BTreeMap;

use crate::{
    api::{Adopt, CA_CRT, SecretState},
    material::{Fields, Hidden},
    model::{Event, Fault, Listed, Reason},
    plan::{
        encodings::Access,
        input::{Input, Output},
    },
};

/// Under `adopt: IfEqual`, fails if taking the Secret over would change a value in it.
pub fn check_equal(input: &Input, output: &Output, data: &Fields) -> Result<(), Fault> {
    let is_ours = if output.spec.merges() { output.claim.is_some() } else { output.is_wholly_ours() };
    let Some(live) = output.live.filter(|_| input.spec.adopt() == Adopt::IfEqual && !is_ours) else { return Ok(()) };
    let mut keys = Vec::new();
    for (key, value) in data {
        let was_ours = output.mark.as_ref().is_some_and(|mark| mark.keys.contains(key));
        if !was_ours && live.data.get(key).is_some_and(|held| held != value) {
            keys.push(key.as_str());
        }
    }
    if keys.is_empty() {
        return Ok(());
    }
    let message = format!(
        "it is not taken over, because these keys would change: {}; make the sources give the same values, or set \
         adopt: IfPresent",
        keys.join(", ")
    );
    Err(Fault::stalled(Reason::AdoptionFailed, message))
}

/// The warning for a write that replaces values which were never ours.
pub fn replaced_values(input: &Input, output: &Output, patch: &BTreeMap<String, Option<Hidden>>) -> Option<Event> {
    let live = output.live?;
    // Somebody has overwritten our Secret, mark and all, so this write is a repair.
    if output.mark.is_none() && output.last_reported == Some(SecretState::Published) {
        return None;
    }
    let mut keys = Vec::new();
    for key in patch.keys() {
        let has_value = live.data.get(key).is_some_and(|value| !value.expose().is_empty());
        let was_ours = output.mark.as_ref().is_some_and(|mark| mark.names(key));
        if has_value && !was_ours && !is_bundle(input, output, key) {
            keys.push(format!("key {key:.100}"));
        }
    }
    if keys.is_empty() {
        return None;
    }
    let message = format!(
        "{} held other values than its sources, and they were replaced: {}; if they are still in use, put them in the \
         sources",
        output.object,
        Listed(&keys)
    );
    Some(Event::warning(Reason::ValueReplaced, message).after_write_of(&output.object))
}

/// An adopted trust bundle may gain roots, but loses none.
fn is_bundle(input: &Input, output: &Output, key: &str) -> bool {
    let mut uses = output.uses.iter().filter(|used| used.key.as_deref() == Some(key));
    uses.any(|used| used.access == Access::Copy(CA_CRT) && input.is_made_here(used.source))
}

/// Another controller that owns a Secret may overwrite it, and the garbage collector deletes it with that owner.
pub fn other_controller(output: &Output) -> Option<Fault> {
    let mut owners = output.live?.meta.owners.iter();
    let owner = owners.find(|owner| owner["controller"] == true)?;
    let [kind, name] = ["kind", "name"].map(|field| owner[field].as_str().unwrap_or_default());
    let message = format!(
        "{kind} {name} still owns it, and may overwrite or delete it; delete that owner with --cascade=orphan, or set \
         merge: true"
    );
    Some(Fault::waiting(Reason::ForeignOwner, message).at(&output.object))
}
