//! Finds the objects whose `caBundle` cert-manager's injector fills, and writes the patches that end that.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::inventory::Inventory;
use crate::{
    api::{TargetKind, TargetShape, annotations::ALLOW, is_subdomain},
    cluster::targets::descriptor,
    manifests::{
        Object,
        bundles::{Bundle, removal_patch, target_kind, webhook_name, webhooks},
        convert::{Estate, obstacle::Obstacle, place::Place},
        node::Node,
        patch::{Patch, SYNC_OPTIONS, with_server_side_apply},
        report::Report,
    },
};

/// The injector obeys the first of these that an object has. The last two are the spellings of its first releases.
const ANNOTATIONS: [&str; 4] = [
    "cert-manager.io/inject-ca-from-secret",
    "cert-manager.io/inject-ca-from",
    "certmanager.k8s.io/inject-ca-from-secret",
    "certmanager.k8s.io/inject-ca-from",
];

pub struct Injection<'a> {
    pub object: &'a Object,
    pub kind: TargetKind,
    /// The annotations of [`ANNOTATIONS`] that the object has.
    pub annotations: Vec<&'static str>,
}

/// The injections, by the Secret whose `ca.crt` they get.
pub type Injections<'a> = BTreeMap<Place<'a>, Vec<Injection<'a>>>;

/// A place for a bundle in the object.
struct Slot<'a> {
    /// The name of the webhook, in a kind that has several.
    entry: Option<&'a str>,
    path: String,
    /// The mapping with the keys `caBundle` and `service`.
    config: &'a Node,
}

/// Reports the injections whose Secret is not known.
pub fn find_injections<'a>(estate: &Estate<'a, '_>, inventory: &Inventory<'a>, report: &mut Report) -> Injections<'a> {
    let secrets: BTreeMap<_, _> =
        inventory.certificates.iter().map(|certificate| (certificate.place, certificate.secret)).collect();
    let mut injections = Injections::new();
    for object in estate.objects {
        let Some(kind) = target_kind(object).filter(|kind| kind.shape() != TargetShape::Keys) else { continue };
        let annotations: Vec<_> = ANNOTATIONS.into_iter().filter(|key| object.annotation(key).is_some()).collect();
        let Some(obeyed) = annotations.first() else { continue };
        match injected_secret(object, obeyed, &secrets) {
            Ok(secret) => injections.entry(secret).or_default().push(Injection { object, kind, annotations }),
            Err(obstacle) => obstacle.report(object, report),
        }
    }
    for injections in injections.values_mut() {
        injections.sort_by_key(|injection| injection.object.id());
    }
    injections
}

fn injected_secret<'a>(
    object: &'a Object,
    annotation: &str,
    secrets: &BTreeMap<Place<'a>, Place<'a>>,
) -> Result<Place<'a>, Obstacle> {
    if !is_subdomain(object.name()) {
        return Err(Obstacle::at("metadata.name", "is not a valid name", "correct it"));
    }
    let path = annotation_path(annotation);
    let named = object.annotation(annotation).and_then(|value| value.split_once('/'));
    let Some(place) = named.map(|(namespace, name)| Place { namespace, name }).filter(|place| place.is_valid()) else {
        return Err(Obstacle::at(&path, "is not NAMESPACE/NAME", "correct it"));
    };
    if annotation.ends_with("-secret") {
        return Ok(place);
    }
    let missing = || Obstacle::at(&path, "names a Certificate that is not in the input", "add it to the input");
    secrets.get(&place).copied().ok_or_else(missing)
}

fn annotation_path(key: &str) -> String {
    format!("metadata.annotations.{key}")
}

impl<'a> Injection<'a> {
    /// Many charts annotate every CRD, though only one with a conversion webhook has a slot.
    fn slots(&self) -> Vec<Slot<'a>> {
        let path = descriptor(self.kind).path;
        let mut slots = Vec::new();
        if self.kind.has_webhooks() {
            for (index, webhook) in webhooks(self.object).iter().enumerate() {
                let path = format!("{path}[{index}].clientConfig.caBundle");
                slots.push(Slot { entry: webhook_name(webhook), path, config: webhook.get("clientConfig") });
            }
        } else {
            slots.push(Slot { entry: None, path: format!("{path}.caBundle"), config: self.object.root.at(path) });
        }
        slots.retain(|slot| !slot.config.get("service").is_null() || !slot.config.get("url").is_null());
        slots
    }

    /// Returns its entry of `caBundles`, if it has a bundle to fill.
    pub fn target(&self, source: &str) -> Option<Value> {
        (!self.slots().is_empty()).then(|| json!({"kind": self.kind, "name": self.object.name(), "from": source}))
    }

    /// The patch removes the annotations and any bundle, and lets the SecretSource `owner` write the object.
    pub fn patch(&self, owner: Place) -> Patch<'a> {
        let (object, slots) = (self.object, self.slots());
        let mut bundles = Vec::new();
        for slot in slots.iter().filter(|slot| !slot.config.get("caBundle").is_null()) {
            let (field, entry) = (slot.path.clone(), slot.entry);
            bundles.push(Bundle {
                object,
                kind: self.kind,
                field,
                entry,
                service_namespace: None,
                certificates: vec![],
            });
        }
        let mut body = removal_patch(&Vec::from_iter(&bundles));
        let mut fields: Vec<_> = bundles.into_iter().map(|bundle| bundle.field).collect();

        let annotations = &mut body["metadata"]["annotations"];
        for key in &self.annotations {
            annotations[key] = Value::Null;
            fields.push(annotation_path(key));
        }
        if !slots.is_empty() {
            annotations[SYNC_OPTIONS] = with_server_side_apply(object).into();
        }
        if slots.iter().any(|slot| slot.config.at("service.namespace").text() != Some(owner.namespace)) {
            annotations[ALLOW] = with_grant(object, &owner.to_string()).into();
        }
        Patch { object, body, fields }
    }
}

fn with_grant(object: &Object, grant: &str) -> String {
    let mut grants: Vec<_> = object.annotation(ALLOW).unwrap_or_default().split(',').map(str::trim).collect();
    grants.retain(|existing| !existing.is_empty() && *existing != grant);
    grants.push(grant);
    grants.join(",")
}
