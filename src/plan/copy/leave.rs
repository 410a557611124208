//! What becomes of the copies in a namespace that is no longer selected.

use crate::{
    model::{Change, CopyReport, Mark, Meta, ObjectRef, Observed, Write, release},
    plan::{
        Plan,
        publish::metadata::{Collect, changed_owners},
    },
};

/// It has a report only if something is left behind.
pub fn plan(observed: &Observed) -> Plan {
    let obstacle = observed.refused.iter().chain(&observed.unreadable).next();
    let report = obstacle.map(|(object, fault)| CopyReport::failed(fault.clone().at(object)));
    Plan { writes: writes(observed), report, ..Plan::default() }
}

fn writes(observed: &Observed) -> Vec<Write> {
    let mut writes = Vec::new();
    for (object, live) in &observed.secrets {
        writes.extend(write(observed, object, &live.meta, |_| true));
    }
    for (object, live) in &observed.targets {
        // A ConfigMap that we have made may have been given keys of the tenant's since.
        writes.extend(write(observed, object, &live.meta, |mark| live.holds_only(mark)));
    }
    writes.retain(|write| !observed.refused.contains_key(&write.object));
    writes
}

fn write(observed: &Observed, object: &ObjectRef, meta: &Meta, has_only_ours: impl Fn(&Mark) -> bool) -> Option<Write> {
    let owners = changed_owners(observed, object, &meta.owners, Collect::Never);
    if !observed.spec.deletes() {
        return release(object, meta, &observed.owner, owners);
    }
    // What was released under `Retain` is the tenant's.
    let mark = meta.mark_of(&observed.owner).filter(|mark| !mark.keys.is_empty() || owners.is_some())?;
    // A copy that was restored from another namespace still has the mark of that one.
    let is_rival = |other: &Mark| other.owner != mark.owner.copy_in(&other.owner.namespace);
    let is_shared = meta.marks().any(|other| is_rival(&other) && !other.keys.is_empty());
    let change = if mark.whole && !is_shared && has_only_ours(&mark) {
        Change::Delete
    } else {
        Change::Withdraw { mark, owners }
    };
    Some(Write { object: object.clone(), version: Some(meta.version.clone()), change })
}
