//! A planned write as a request.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use http::Method;
use serde_json::{Value, json};

use super::{
    api::{Call, Cluster, Failure, JSON, Resource},
    read::Live,
};
use crate::{
    api::{STATE_TYPE, TargetKind},
    model::Mark,
    model::{Change, Fault, Kind, MetaPatch, Reason, SOLE_ENTRY, Write, state::STATE_KEY},
};

const MERGE: &str = "application/merge-patch+json";
const STRATEGIC: &str = "application/strategic-merge-patch+json";

fn metadata(patch: &MetaPatch) -> Value {
    let mut metadata = json!({"annotations": patch.annotations});
    if !patch.labels.is_empty() {
        metadata["labels"] = json!(patch.labels);
    }
    if let Some(owners) = &patch.owners {
        metadata["ownerReferences"] = json!(owners);
    }
    metadata
}

/// The fields of a target that hold `bundles`.
fn bundle_fields(kind: TargetKind, bundles: &BTreeMap<String, Vec<u8>>, order: &[String]) -> Value {
    let config = |bundle: &Vec<u8>| json!({"caBundle": STANDARD.encode(bundle)});
    let sole = bundles.get(SOLE_ENTRY).map(config);
    match kind {
        TargetKind::MutatingWebhookConfiguration | TargetKind::ValidatingWebhookConfiguration => {
            // A patch that lists entries in another order than the object's would reorder them.
            let entry = |name| Some(json!({"name": name, "clientConfig": config(bundles.get(name)?)}));
            json!({"webhooks": Vec::from_iter(order.iter().filter_map(entry))})
        }
        TargetKind::CustomResourceDefinition => json!({"spec": {"conversion": {"webhook": {"clientConfig": sole}}}}),
        TargetKind::ApiService => json!({"spec": sole}),
        TargetKind::ConfigMap => {
            json!({"data": BTreeMap::from_iter(bundles.iter().map(|(key, bundle)| (key, String::from_utf8_lossy(bundle))))})
        }
    }
}

fn body(write: &Write) -> Result<Value, Fault> {
    let mut body = match (&write.change, write.object.kind) {
        (Change::State { state, owners }, _) => {
            json!({"metadata": {"ownerReferences": owners}, "type": STATE_TYPE, "data": {STATE_KEY: state.encode()?}})
        }
        (Change::Secret { type_, data, meta }, _) => match write.version {
            Some(_) => json!({"metadata": metadata(meta), "data": data}),
            None => json!({"metadata": metadata(meta), "data": data, "type": type_}),
        },
        (Change::Target { bundles, mark, order }, Kind::Target(kind)) => {
            let mut body = bundle_fields(kind, bundles, order);
            body["metadata"] = json!({"annotations": {Mark::annotation(&mark.owner): mark.to_string()}});
            body
        }
        (Change::Target { .. }, _) => return Err(Fault::stalled(Reason::Internal, "it is not a target")),
        (Change::Meta(patch), _) => json!({"metadata": metadata(patch)}),
        (Change::Restart { annotation, token }, _) => {
            json!({"spec": {"template": {"metadata": {"annotations": {annotation: token}}}}})
        }
    };
    body["apiVersion"] = json!(Resource::of(write.object.kind).api_version);
    body["kind"] = json!(write.object.kind.name());
    body["metadata"]["name"] = json!(*write.object.name);
    if let Some(version) = &write.version {
        body["metadata"]["resourceVersion"] = json!(version);
    }
    Ok(body)
}

/// Whether the stored object is as the write asked. Admission can accept a write and change it.
fn took_effect(change: &Change, live: &Live) -> bool {
    let has_meta = |patch: &MetaPatch| {
        live.meta().is_some_and(|meta| {
            patch.annotations.iter().all(|(key, value)| meta.annotations.get(key) == value.as_ref())
                && patch.labels.iter().all(|(key, value)| meta.labels.get(key) == value.as_ref())
        })
    };
    match (change, live) {
        (Change::Secret { data, meta, .. }, Live::Secret(live)) => {
            data.iter().all(|(key, value)| live.data.get(key) == value.as_ref()) && has_meta(meta)
        }
        (Change::Target { bundles, mark, .. }, Live::Target(live)) => {
            bundles.iter().all(|(name, bundle)| live.entries.get(name).is_some_and(|entry| entry.bundle == *bundle))
                && live.meta.annotations.get(&Mark::annotation(&mark.owner)) == Some(&mark.to_string())
        }
        (Change::Meta(patch), _) => has_meta(patch),
        (Change::Restart { annotation, token }, Live::Workload(live)) => {
            live.annotations.get(annotation) == Some(token)
        }
        _ => true,
    }
}

impl Cluster {
    /// Gives the object as it was stored, and a fault if that is not as asked.
    pub async fn write(&self, write: &Write) -> Result<(Live, Option<Fault>), Failure> {
        let (object, body) = (&write.object, body(write).map_err(Failure::Refused)?);
        // Not server-side apply: that would own the webhook entry itself, and git could no longer remove it.
        let call = match (&write.version, object.kind) {
            (None, _) => Call::get(Resource::of(object.kind), &object.namespace, "").with(Method::POST, JSON, &body),
            (Some(_), Kind::Target(kind)) if kind.has_webhooks() => {
                Call::object(object).with(Method::PATCH, STRATEGIC, &body)
            }
            (Some(_), _) => Call::object(object).with(Method::PATCH, MERGE, &body),
        };
        let live = match self.bytes(call).await {
            Err(Failure::NotFound) => return Err(Failure::Conflict),
            reply => Live::decode(object.kind, &reply?)?,
        };
        let undone = || {
            Fault::retry(
                Reason::WriteUndone,
                "an admission webhook or policy changes what we write; exempt the controller from it",
            )
        };
        let fault = (!took_effect(&write.change, &live)).then(undone);
        Ok((live, fault))
    }
}
