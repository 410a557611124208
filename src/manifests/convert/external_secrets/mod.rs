//! Converts the ExternalSecrets and ClusterExternalSecrets of the External Secrets Operator, with their stores.
//!
//! [`request`] makes the draft for one of them. It opens a [`store`] for each reference, lets [`fetch`] turn the
//! references into sources, and lets [`template`] make the Secret's keys of those. [`hand_over`] writes the steps.

mod aws;
mod conditions;
mod fetch;
mod hand_over;
mod namespaces;
mod property;
mod request;
mod rewrite;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod vault;

use std::collections::{BTreeMap, BTreeSet};

use self::{hand_over::HandOver, request::Request};
use super::{
    Conversion, Estate,
    setting::Setting,
    stores::{Inventory, Ledger},
};
use crate::manifests::Object;

const GROUP: &str = "external-secrets.io";
const EXTERNAL_SECRET: &str = "ExternalSecret";
const CLUSTER_EXTERNAL_SECRET: &str = "ClusterExternalSecret";
const SECRET_STORE: &str = "SecretStore";
const CLUSTER_SECRET_STORE: &str = "ClusterSecretStore";
/// The operator puts this label on each Secret that it writes, also on one that it does not own.
const MANAGED_LABEL: &str = "reconcile.external-secrets.io/managed";

pub fn convert<'a>(estate: &Estate<'a, '_>, conversion: &mut Conversion<'a>) {
    let inventory = Inventory::new(estate);
    let mut ledger = Ledger::new(estate, conversion);
    let mut hand_over = HandOver::default();
    let mut converted_stores = BTreeMap::new();

    for request in requests(&inventory) {
        let converted = request.draft(&inventory).and_then(|draft| {
            let stores: Vec<_> = draft.connections.iter().map(|connection| connection.store).collect();
            ledger.add(draft).map(|()| stores)
        });
        match converted {
            Ok(stores) => {
                converted_stores.extend(stores.into_iter().map(|store| (store.id(), store)));
                request.children.iter().for_each(|child| ledger.delete(child));
                if ledger.is_running(request.object) {
                    hand_over.add(&request);
                }
            }
            Err(obstacle) => ledger.leave(request.object, &request.target, &obstacle),
        }
    }

    remove_stores(converted_stores.into_values(), estate, &inventory, &mut ledger);
    ledger.keep_secrets_of_absent_requests(&inventory, GROUP, MANAGED_LABEL);
    hand_over.record(&mut ledger);
    ledger.finish();
}

/// An ExternalSecret that a ClusterExternalSecret of the input has made goes with that, and is no request by itself.
fn requests<'a>(inventory: &Inventory<'a>) -> Vec<Request<'a>> {
    let mut requests = Vec::new();
    let mut children: BTreeMap<&str, Vec<&Object>> = BTreeMap::new();
    for object in inventory.all(GROUP, EXTERNAL_SECRET) {
        let owners = object.root.at("metadata.ownerReferences").items();
        let owner = owners.iter().find(|owner| owner.get("kind").text() == Some(CLUSTER_EXTERNAL_SECRET));
        match owner.and_then(|owner| inventory.find(GROUP, CLUSTER_EXTERNAL_SECRET, "", owner.get("name").text()?)) {
            Some(parent) => children.entry(parent.name()).or_default().push(object),
            None => requests.push(Request::namespaced(object, inventory)),
        }
    }
    for object in inventory.all(GROUP, CLUSTER_EXTERNAL_SECRET) {
        requests.push(Request::cluster_wide(object, children.remove(object.name()).unwrap_or_default(), inventory));
    }
    requests
}

fn remove_stores<'a>(
    converted: impl Iterator<Item = &'a Object>,
    estate: &Estate<'a, '_>,
    inventory: &Inventory<'a>,
    ledger: &mut Ledger<'a, '_>,
) {
    let mut in_use = BTreeSet::new();
    for object in estate.objects.iter().filter(|object| object.group() == GROUP && !ledger.has_deleted(object)) {
        let namespace = if object.kind().starts_with("Cluster") { None } else { Some(inventory.namespace_of(object)) };
        in_use.extend(stores_named_by(object).into_iter().map(|name| StoreUse { namespace, name }));
    }
    for store in converted {
        let is_in_use = [None, Some(inventory.namespace_of(store))].into_iter().any(|namespace| {
            [None, Some(store.name())].into_iter().any(|name| in_use.contains(&StoreUse { namespace, name }))
        });
        let metadata = Setting::of(store, "metadata");
        if store.kind() == CLUSTER_SECRET_STORE {
            ledger.note(&metadata, "stays, since objects outside the input may use it; delete it once none does");
        } else if is_in_use {
            ledger.note(&metadata, "stays, since an object that is not converted uses it");
        } else {
            ledger.delete(store);
        }
    }
}

/// A reference to SecretStores. `None` stands for any namespace, or for any name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StoreUse<'a> {
    namespace: Option<&'a str>,
    name: Option<&'a str>,
}

/// A PushSecret can choose its stores by their labels, which gives `None`.
fn stores_named_by(object: &Object) -> Vec<Option<&str>> {
    let mut names = Vec::new();
    object.root.get("spec").walk(&mut |path, node| {
        let field = path.rsplit('.').next().unwrap_or_default();
        let is_reference = matches!(field, "secretStoreRef" | "storeRef") || field.starts_with("secretStoreRefs[");
        if !is_reference || node.get("kind").text() == Some(CLUSTER_SECRET_STORE) {
            return;
        }
        if !node.get("labelSelector").is_null() {
            names.push(None);
        } else if let Some(name) = node.get("name").non_empty_text() {
            names.push(Some(name));
        }
    });
    names
}
