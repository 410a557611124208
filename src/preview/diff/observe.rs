//! Reads the objects around one owner as a reconcile does, and lays those of the manifests over them.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    UNSEEN,
    estate::{Estate, read_failed},
};
use crate::{
    api::SecretSourceSpec,
    cluster::Live,
    controller::{Reads, Snapshot},
    model::{
        CopyOf, Fault, Kind, LiveSecret, LiveTarget, LiveWorkload, ObjectRef, Observed, Owner, Part, Reason, Standing,
        Stored,
    },
};

impl Estate<'_> {
    /// The controller's watch finds what it must release by its marks. Here `live_spec` names those objects.
    pub async fn observe(&self, blank: Observed, live_spec: Option<&SecretSourceSpec>) -> Result<Observed, Fault> {
        let owner = blank.owner.clone();
        let has_left = matches!(blank.part, Part::Copy(CopyOf { standing: Standing::Left, .. }));
        let named = if has_left { BTreeSet::new() } else { owner.objects(&blank.spec) };
        let mut objects = named.clone();
        objects.extend(live_spec.into_iter().flat_map(|spec| written_objects(&owner, spec)));

        let reads = Reads { objects, strays: Vec::new(), absent: Vec::new(), state_was_deleted: false };
        let snapshot = Snapshot::read(self.cluster, blank, reads).await;
        let mut observed = snapshot.map_err(|failure| read_failed(&owner.title(), failure))?.observed;
        for fault in observed.unreadable.values_mut().filter(|fault| fault.reason == Reason::Forbidden) {
            *fault = Fault::pending(UNSEEN);
        }
        if let Stored::Unusable(fault) = &mut observed.state
            && observed.unreadable.contains_key(&owner.state_secret())
        {
            *fault = Fault::pending(UNSEEN);
        }
        let listed = observed.workloads.keys().cloned().collect();
        for object in &named | &listed {
            if !observed.unreadable.contains_key(&object) && self.overlay(&object, &mut observed) {
                self.edited.borrow_mut().insert(object);
            }
        }
        Ok(observed)
    }

    /// Whether the manifests would change an object that a source reads.
    pub fn edits_source_of(&self, observed: &Observed) -> bool {
        observed.owner.source_objects(&observed.spec).any(|object| self.edited.borrow().contains(&object))
    }

    /// Returns whether the object would differ from the one in the cluster.
    fn overlay(&self, object: &ObjectRef, observed: &mut Observed) -> bool {
        if let Some(written) = self.secrets.get(object) {
            observed.secrets.insert(object.clone(), written.clone());
            return true;
        }
        if let Some(written) = self.targets.get(object) {
            observed.targets.insert(object.clone(), written.clone());
            return true;
        }
        let Some(json) = self.declarations.object(object) else { return false };
        // What a manifest would overwrite of ours is put back at once.
        let is_ours = observed.secrets.get(object).is_some_and(|live| live.meta.mark_of(&observed.owner).is_some());
        match Live::decode(object.kind, json.to_string().as_bytes()) {
            Ok(Live::Secret(given)) if !is_ours => lay(&mut observed.secrets, object, given, merge_secret),
            Ok(Live::Target(given)) => lay(&mut observed.targets, object, given, merge_target),
            Ok(Live::Workload(given)) => lay(&mut observed.workloads, object, given, merge_workload),
            // The API server would refuse one that cannot be decoded.
            Ok(Live::Secret(_)) | Err(_) => false,
        }
    }
}

pub fn written_objects(owner: &Owner, spec: &SecretSourceSpec) -> Vec<ObjectRef> {
    let targets = spec.ca_bundles.iter().filter(|target| owner.fills(target)).map(|target| owner.target(target));
    spec.outputs().iter().map(|secret| owner.object(Kind::Secret, secret.name(&owner.name))).chain(targets).collect()
}

/// Returns whether anything has changed.
fn lay<T: Clone + PartialEq>(
    objects: &mut BTreeMap<ObjectRef, T>,
    object: &ObjectRef,
    given: T,
    merge: fn(&mut T, T),
) -> bool {
    let Some(live) = objects.get_mut(object) else {
        objects.insert(object.clone(), given);
        return true;
    };
    let before = live.clone();
    merge(live, given);
    *live != before
}

// Whether applying a manifest removes a key depends on who has set that key. So these only add and replace.

fn merge_secret(live: &mut LiveSecret, given: LiveSecret) {
    live.meta.annotations.extend(given.meta.annotations);
    live.data.extend(given.data);
}

fn merge_target(live: &mut LiveTarget, given: LiveTarget) {
    live.meta.annotations.extend(given.meta.annotations);
    live.binary_data.extend(given.binary_data);
    for (name, mut entry) in given.entries {
        let is_filled = live.meta.marks().any(|mark| mark.keys.contains(&name));
        if let Some(old) = live.entries.get(&name).filter(|_| is_filled || entry.bundle.is_empty()) {
            entry.bundle.clone_from(&old.bundle);
        }
        live.entries.insert(name, entry);
    }
    for name in given.order {
        if !live.order.contains(&name) {
            live.order.push(name);
        }
    }
}

fn merge_workload(live: &mut LiveWorkload, given: LiveWorkload) {
    live.secrets = given.secrets;
    live.labels.extend(given.labels);
}
