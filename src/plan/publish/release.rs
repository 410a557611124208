//! Letting go of objects that carry our mark, and that the spec no longer has us write.

use super::metadata::{Collect, changed_owners};
use crate::{
    model::{OwnerKind, Write, release},
    plan::input::Input,
};

pub fn writes(input: &Input) -> Vec<Write> {
    let observed = input.observed;
    let mut writes = Vec::new();
    for (object, live) in &observed.secrets {
        if input.outputs.iter().any(|output| output.object == *object) {
            continue;
        }
        // Under `Delete`, a Secret that has left the spec still goes with the SecretSource.
        let owners = match Collect::by_policy(input.spec) {
            Collect::WithSource => None,
            Collect::Never => changed_owners(observed, object, &live.meta.owners, Collect::Never),
        };
        if let Some(write) = release(object, &live.meta, &observed.owner, owners) {
            writes.push(write);
        }
    }
    for (object, live) in &observed.targets {
        let is_filled = input.targets.iter().any(|target| target.object == *object && !target.slots.is_empty());
        // Only a copy can have an owner reference of ours, and no watch would find it again once it is released.
        let mut owners = None;
        if observed.owner.kind == OwnerKind::Copy {
            owners = changed_owners(observed, object, &live.meta.owners, Collect::Never);
        }
        if !is_filled && let Some(write) = release(object, &live.meta, &observed.owner, owners) {
            writes.push(write);
        }
    }
    writes
}
