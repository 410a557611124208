//! Makes a planned write in an observation, as the API server would make it in the cluster.

use std::collections::BTreeMap;

use crate::model::{Change, HOME, LiveSecret, Meta, MetaPatch, ObjectRef, Observed, Stored, Write, home_annotation};

pub fn apply(write: &Write, observed: &mut Observed) {
    let object = &write.object;
    match &write.change {
        Change::State { state, owners } => {
            let annotations = [(HOME.into(), home_annotation(&object.namespace, state))].into();
            let meta = Meta { annotations, owners: owners.clone(), ..Meta::default() };
            observed.state = Stored::Found { meta, state: state.clone() };
        }
        Change::Secret { type_, data, meta } => {
            let blank = || LiveSecret { type_: type_.clone(), ..LiveSecret::default() };
            let secret = observed.secrets.entry(object.clone()).or_insert_with(blank);
            merge(&mut secret.data, data);
            patch(&mut secret.meta, meta);
        }
        Change::Target { bundles, mark, owners, .. } => {
            let target = observed.targets.entry(object.clone()).or_default();
            for (entry, bundle) in bundles {
                target.entries.entry(entry.clone()).or_default().bundle.clone_from(bundle);
            }
            patch(&mut target.meta, &MetaPatch::of_mark(mark, Some(mark.to_string()), owners));
        }
        Change::Meta(change) => patch_object(observed, object, change),
        Change::Restart { annotation, token } => {
            if let Some(workload) = observed.workloads.get_mut(object) {
                workload.annotations.insert(annotation.clone(), token.clone());
                workload.rolled_out = false;
            }
        }
        Change::Withdraw { mark, owners } => {
            if let Some(secret) = observed.secrets.get_mut(object) {
                secret.data.retain(|key, _| !mark.keys.contains(key));
            }
            if let Some(target) = observed.targets.get_mut(object) {
                target.entries.retain(|key, _| !mark.keys.contains(key));
            }
            patch_object(observed, object, &MetaPatch::of_mark(mark, None, owners));
        }
        Change::Delete => {
            observed.secrets.remove(object);
            observed.targets.remove(object);
        }
    }
}

fn patch_object(observed: &mut Observed, object: &ObjectRef, change: &MetaPatch) {
    if let Some(secret) = observed.secrets.get_mut(object) {
        patch(&mut secret.meta, change);
    } else if let Some(target) = observed.targets.get_mut(object) {
        patch(&mut target.meta, change);
    } else if *object == observed.owner.state_secret()
        && let Stored::Found { meta, .. } = &mut observed.state
    {
        patch(meta, change);
    }
}

fn patch(meta: &mut Meta, change: &MetaPatch) {
    merge(&mut meta.labels, &change.labels);
    merge(&mut meta.annotations, &change.annotations);
    if let Some(owners) = &change.owners {
        meta.owners.clone_from(owners);
    }
}

fn merge<V: Clone>(map: &mut BTreeMap<String, V>, changes: &BTreeMap<String, Option<V>>) {
    for (key, value) in changes {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}
