//! Converts the VaultStaticSecrets, VaultDynamicSecrets and VaultPKISecrets of the Vault Secrets Operator.
//!
//! [`auth`] makes one connection of a VaultAuth and its VaultConnection. [`source`] makes the source for each kind,
//! and [`destination`] and [`raw`] the keys of the Secret. [`hand_over`] writes the steps.

mod auth;
mod destination;
mod filter;
mod hand_over;
mod raw;
mod source;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use self::{auth::Auths, hand_over::HandOver, raw::RawReaders};
use super::{
    Conversion, Estate,
    obstacle::Obstacle,
    setting::Setting,
    stores::{Draft, Inventory, Ledger, Placement, Target, is_live},
};
use crate::manifests::{Object, secret};

const GROUP: &str = "secrets.hashicorp.com";
const OWNER_UID_LABEL: &str = "secrets.hashicorp.com/vso-ownerRefUID";
/// The operator puts these labels on each Secret that it makes.
const OWNER_LABELS: [&str; 4] =
    ["app.kubernetes.io/managed-by", "app.kubernetes.io/name", "app.kubernetes.io/component", OWNER_UID_LABEL];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Static,
    Dynamic,
    Pki,
}

impl Kind {
    const ALL: [Self; 3] = [Self::Static, Self::Dynamic, Self::Pki];

    fn name(self) -> &'static str {
        match self {
            Self::Static => "VaultStaticSecret",
            Self::Dynamic => "VaultDynamicSecret",
            Self::Pki => "VaultPKISecret",
        }
    }
}

struct Request<'a> {
    kind: Kind,
    object: &'a Object,
    namespace: &'a str,
    spec: Setting<'a>,
    target: Target<'a>,
}

pub fn convert<'a>(estate: &Estate<'a, '_>, conversion: &mut Conversion<'a>) {
    let inventory = Inventory::new(estate);
    let auths = Auths::new(&inventory);
    let raw_readers = RawReaders::among(estate.objects, &inventory);
    let mut ledger = Ledger::new(estate, conversion);
    let mut hand_over = HandOver::default();
    let mut converted_auths = BTreeMap::new();

    for kind in Kind::ALL {
        for object in inventory.all(GROUP, kind.name()) {
            let request = Request::new(kind, object, &inventory);
            match request.draft(&auths, &raw_readers).and_then(|draft| ledger.add(draft)) {
                Ok(()) => {
                    converted_auths.extend(auths.of(object).map(|auth| (auth.id(), auth)));
                    if ledger.is_running(object) {
                        hand_over.add(&request);
                    }
                }
                Err(obstacle) => ledger.leave(object, &request.target, &obstacle),
            }
        }
    }

    remove_auths(&Vec::from_iter(converted_auths.into_values()), estate, &auths, &mut ledger);
    ledger.keep_secrets_of_absent_requests(&inventory, GROUP, OWNER_UID_LABEL);
    hand_over.record(&mut ledger);
    ledger.finish();
}

impl<'a> Request<'a> {
    fn new(kind: Kind, object: &'a Object, inventory: &Inventory<'a>) -> Self {
        let (namespace, spec) = (inventory.namespace_of(object), Setting::of(object, "spec"));
        let destination = spec.get("destination");
        let name = destination.get("name").text().unwrap_or_default();
        let in_input = Vec::from_iter(inventory.secret(namespace, name));
        let target = Target { name, merges: !destination.get("create").is_set(), keys: None, in_input };
        Self { kind, object, namespace, spec, target }
    }

    fn draft(&self, auths: &Auths<'a, '_>, raw_readers: &RawReaders<'a>) -> Result<Draft<'a>, Obstacle> {
        if self.object.api_version() != "secrets.hashicorp.com/v1beta1" {
            return Err(Setting::of(self.object, "apiVersion").obstacle("is not known; use v1beta1"));
        }
        Setting::of(self.object, "metadata")
            .get("ownerReferences")
            .refuse_if_set("says that another object has made it, and would make it again; change that one")?;
        let mut draft = Draft::new(self.object, self.target.clone(), Placement::Namespace(self.namespace));
        draft.connections.push(auths.connect(self)?);
        let source = source::add(self, &mut draft)?;
        destination::publish(self, &source, &mut draft)?;
        raw::publish(self, &source, raw_readers, &mut draft)?;
        let restarts = self.restarts()?;
        if !restarts.is_empty() {
            draft.spec["restart"] = restarts.into();
        }
        Ok(draft)
    }

    /// Returns `None` unless the input has the Secret as the operator has filled it.
    fn live_secret_has(&self, key: &str) -> Option<bool> {
        let live = self.target.in_input.first().filter(|secret| is_live(secret))?;
        let entries = secret::entries(live);
        (!entries.is_empty()).then(|| entries.contains_key(key))
    }

    /// The operator restarts a workload whether or not its pod template refers to the Secret.
    fn restarts(&self) -> Result<Vec<Value>, Obstacle> {
        let mut restarts = Vec::new();
        for workload in self.spec.get("rolloutRestartTargets").items() {
            let kind = match workload.get("kind").required()? {
                kind @ ("Deployment" | "StatefulSet" | "DaemonSet") => kind,
                "argo.Rollout" => "Rollout",
                _ => return Err(workload.get("kind").obstacle("cannot be restarted; remove it")),
            };
            restarts.push(json!({"kind": kind, "name": workload.get("name").name()?, "secrets": [self.target.name]}));
        }
        // Without that digest the operator cannot tell a change, and restarts nothing.
        if self.spec.get("hmacSecretData").json() == false {
            restarts.clear();
        }
        Ok(restarts)
    }
}

/// Deletes the VaultAuths that nothing uses any more, and then their VaultConnections if nothing uses those.
fn remove_auths<'a>(
    converted: &[&'a Object],
    estate: &Estate<'a, '_>,
    auths: &Auths<'a, '_>,
    ledger: &mut Ledger<'a, '_>,
) {
    let remaining = |ledger: &Ledger<'a, '_>| -> Vec<&'a Object> {
        estate.objects.iter().filter(|object| object.group() == GROUP && !ledger.has_deleted(object)).collect()
    };
    let in_use: BTreeSet<_> = remaining(ledger).into_iter().filter_map(|user| auths.of(user)).map(Object::id).collect();
    let mut servers = Vec::new();
    for auth in converted {
        let metadata = Setting::of(auth, "metadata");
        if auths.is_shared(auth) {
            ledger.note(&metadata, "stays, since objects outside the input may use it; delete it once none does");
        } else if in_use.contains(&auth.id()) {
            ledger.note(&metadata, "stays, since an object that is not converted uses it");
        } else {
            ledger.delete(auth);
            // One in another namespace, and the operator's own, serve more than this input.
            servers.extend(auths.server_of(auth).filter(|server| server.namespace() == auth.namespace()));
        }
    }
    let in_use: BTreeSet<_> =
        remaining(ledger).into_iter().filter_map(|user| auths.server_of(user)).map(Object::id).collect();
    for server in servers {
        if !in_use.contains(&server.id()) && !auths.is_shared(server) {
            ledger.delete(server);
        }
    }
}
