//! A planned write as a request.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::{
    Cluster, Failure, Live, Resource,
    request::{Collection, PatchType, Request},
    targets, workloads,
};
use crate::{
    api::STATE_TYPE,
    model::{Change, Fault, HOME, Kind, Mark, MetaPatch, Reason, Write, home_annotation, state::STATE_KEY},
};

/// The result of a write that the API server accepted.
pub struct Written {
    /// The object as it was stored. `None` if it was deleted.
    pub live: Option<Live>,
    /// Set if admission changed what we wrote, other than by `lacks_owner`.
    pub undone: Option<Fault>,
    /// Admission has removed our owner reference.
    pub lacks_owner: bool,
}

impl Cluster {
    pub async fn write(&self, write: &Write) -> Result<Written, Failure> {
        let body = match self.bytes(request(write).map_err(Failure::Refused)?).await {
            Ok(body) => body,
            // The object, or its namespace, was deleted after it was observed.
            Err(Failure::NotFound) => return Err(Failure::Conflict),
            Err(failure) => return Err(failure),
        };
        if let Change::Delete = write.change {
            return Ok(Written { live: None, undone: None, lacks_owner: false });
        }
        let live = Live::decode(write.object.kind, &body)?;
        let lacks_owner = lacks_owner(&write.change, &live);
        if took_effect(&write.change, &live) {
            return Ok(Written { live: Some(live), undone: None, lacks_owner });
        }
        let message =
            "an admission webhook or policy changes what the controller writes; exempt the controller from it";
        Ok(Written { live: Some(live), undone: Some(Fault::retry(Reason::WriteUndone, message)), lacks_owner })
    }
}

fn request(write: &Write) -> Result<Request, Fault> {
    let (object, body) = (&write.object, body(write)?);
    let collection = Collection::new(Resource::of(object.kind), &object.namespace);
    let Some(version) = &write.version else { return Ok(collection.create(&body)) };
    if let Change::Delete = write.change {
        return Ok(collection.delete(&object.name, version));
    }
    let patch_type = match object.kind {
        Kind::Target(kind) => targets::descriptor(kind).patch_type,
        Kind::Secret | Kind::Workload(_) => PatchType::Merge,
    };
    Ok(collection.patch(&object.name, patch_type, &body))
}

fn body(write: &Write) -> Result<Value, Fault> {
    let mut body = match &write.change {
        Change::State { state, owners } => {
            let annotations = json!({HOME: home_annotation(&write.object.namespace, state)});
            let metadata = json!({"annotations": annotations, "ownerReferences": owners});
            json!({"metadata": metadata, "type": STATE_TYPE, "data": {STATE_KEY: state.encode()?}})
        }
        Change::Secret { type_, data, meta } => match write.version {
            Some(_) => json!({"metadata": metadata(meta), "data": data}),
            None => json!({"metadata": metadata(meta), "data": data, "type": type_}),
        },
        Change::Target { bundles, mark, order, owners } => {
            let Kind::Target(kind) = write.object.kind else {
                return Err(Fault::stalled(Reason::Internal, "it is not a target"));
            };
            let mut body = (targets::descriptor(kind).patch)(bundles, order);
            body["metadata"] = metadata(&MetaPatch::of_mark(mark, Some(mark.to_string()), owners));
            body
        }
        Change::Meta(patch) => json!({"metadata": metadata(patch)}),
        Change::Restart { annotation, token } => {
            let Kind::Workload(kind) = write.object.kind else {
                return Err(Fault::stalled(Reason::Internal, "it is not a workload"));
            };
            workloads::restart_patch(kind, annotation, token, Timestamp::now())
        }
        Change::Withdraw { mark, owners } => {
            let data: Map<_, _> = mark.keys.iter().map(|key| (key.clone(), Value::Null)).collect();
            json!({"metadata": metadata(&MetaPatch::of_mark(mark, None, owners)), "data": data})
        }
        Change::Delete => json!({}),
    };
    body["apiVersion"] = json!(Resource::of(write.object.kind).api_version());
    body["kind"] = json!(write.object.kind.name());
    body["metadata"]["name"] = json!(*write.object.name);
    if let Some(version) = &write.version {
        body["metadata"]["resourceVersion"] = json!(version);
    }
    Ok(body)
}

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
        (Change::Withdraw { mark, owners }, _) => has_meta(&MetaPatch::of_mark(mark, None, owners)),
        (Change::Restart { annotation, token }, Live::Workload(live)) => {
            live.annotations.get(annotation) == Some(token)
        }
        _ => true,
    }
}

/// Whether the stored object lacks a reference to a SecretSource that the write gave it.
fn lacks_owner(change: &Change, live: &Live) -> bool {
    let wanted = match change {
        Change::State { owners, .. } => owners.as_slice(),
        Change::Secret { meta, .. } | Change::Meta(meta) => meta.owners.as_deref().unwrap_or_default(),
        Change::Target { owners, .. } => owners.as_deref().unwrap_or_default(),
        Change::Restart { .. } | Change::Withdraw { .. } | Change::Delete => &[],
    };
    let stored = live.meta().map_or(&[][..], |meta| &meta.owners);
    let our_kinds = [Resource::SECRET_SOURCES.kind, Resource::CLUSTER_SOURCES.kind];
    let mut ours = wanted.iter().filter(|owner| our_kinds.iter().any(|kind| owner["kind"] == *kind));
    ours.any(|owner| stored.iter().all(|kept| kept["uid"] != owner["uid"]))
}
