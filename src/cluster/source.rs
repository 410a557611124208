//! A SecretSource as the API server holds it, its status and its events.

use std::{collections::BTreeMap, sync::Arc};

use http::Method;
use jiff::Timestamp;
use serde_json::{json, value::RawValue};

use super::{
    api::{Call, Cluster, Failure, JSON, METADATA, Resource},
    watch::Item,
};
use crate::{
    api::{SecretSourceSpec, SecretSourceStatus, annotations::request_name},
    model::{Event, Fault, Owner, Reason},
};

/// Spec and status stay text until they are needed: that is smaller, and one that cannot be parsed stops no watch.
#[derive(Clone, Debug)]
pub struct Declared {
    pub uid: Arc<str>,
    pub version: Arc<str>,
    pub generation: i64,
    pub deleting: bool,
    pub requests: BTreeMap<String, String>,
    spec: Arc<str>,
    status: Arc<str>,
}

impl From<Item> for Declared {
    fn from(item: Item) -> Self {
        let text = |raw: Option<Box<RawValue>>| raw.as_deref().map_or("{}", RawValue::get).into();
        let meta = item.metadata;
        Self {
            uid: meta.uid.into(),
            version: meta.resource_version.into(),
            generation: meta.generation,
            deleting: meta.deletion_timestamp.is_some(),
            requests: meta
                .annotations
                .0
                .into_iter()
                .filter_map(|(key, value)| Some((request_name(&key)?.into(), value)))
                .collect(),
            spec: text(item.spec),
            status: text(item.status),
        }
    }
}

impl Declared {
    /// The spec, not yet validated.
    pub fn spec(&self) -> Result<SecretSourceSpec, Fault> {
        serde_json::from_str(&self.spec)
            .map_err(|error| Fault::stalled(Reason::InvalidSpec, format!("the spec cannot be read: {error}")))
    }

    pub fn status(&self) -> SecretSourceStatus {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    pub fn has_spec_of(&self, other: &Self) -> bool {
        self.uid == other.uid && self.generation == other.generation
    }

    /// Whether both call for the same plan.
    pub fn asks_as(&self, other: &Self) -> bool {
        self.has_spec_of(other) && self.requests == other.requests && self.deleting == other.deleting
    }
}

impl Cluster {
    pub async fn read_source(&self, owner: &Owner) -> Result<Option<Declared>, Failure> {
        Ok(self
            .find::<Item>(Call::get(Resource::SECRET_SOURCES, &owner.namespace, &owner.name))
            .await?
            .map(Declared::from))
    }

    /// Fails if the object has changed since `declared`, and gives it as it is afterwards.
    pub async fn write_status(
        &self,
        owner: &Owner,
        declared: &Declared,
        status: &SecretSourceStatus,
    ) -> Result<Declared, Failure> {
        let status = json!(status);
        let patch = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": *declared.version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let call = Call::get(Resource::SECRET_SOURCES, &owner.namespace, &owner.name).then("/status").accept(METADATA);
        let written: Item = self.send(call.with(Method::PATCH, "application/json-patch+json", &patch)).await?;
        Ok(Declared {
            version: written.metadata.resource_version.into(),
            status: status.to_string().into(),
            ..declared.clone()
        })
    }

    pub async fn record_event(&self, owner: &Owner, declared: &Declared, event: &Event) -> Result<(), Failure> {
        let (namespace, name) = (&*owner.namespace, &*owner.name);
        let body = json!({
            "metadata": {"generateName": format!("{:.40}-", name.replace('.', "-"))},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "type": if event.severity == crate::model::Severity::Warning { "Warning" } else { "Normal" },
            "reason": event.reason.name(),
            "action": "Reconcile",
            "note": event.message,
            "reportingController": "secretsource.dev/controller",
            "reportingInstance": "secretsource",
            "regarding": {
                "apiVersion": Resource::SECRET_SOURCES.api_version,
                "kind": "SecretSource",
                "namespace": namespace,
                "name": name,
                "uid": *declared.uid,
            },
        });
        let call = Call::get(Resource::new("events.k8s.io/v1", "events"), namespace, "");
        self.bytes(call.with(Method::POST, JSON, &body)).await.map(drop)
    }
}
