//! A SecretSource as the API server holds it, its status and its events.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde_json::{json, value::RawValue};

use super::{Cluster, Failure, Resource, client::parse, request::Collection, watch::Item};
use crate::{
    api::{
        SecretSourceSpec, SecretSourceStatus,
        annotations::{REFRESH, request_name},
    },
    model::{Allowance, Event, Fault, Footprint, OverBudget, Owner, Reason, Severity, footprint::parsed_json},
};

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// One version of a SecretSource.
///
/// Spec and status stay text until they are needed: that is smaller, and one that cannot be parsed stops no watch.
#[derive(Clone, Debug)]
pub struct SourceObject {
    pub uid: Arc<str>,
    pub version: Arc<str>,
    pub generation: i64,
    /// It has been deleted, and a finalizer keeps it for now.
    pub deleting: bool,
    /// The request annotations, without their prefix.
    pub requests: BTreeMap<String, String>,
    /// These tell whether `requests` and its `refresh` have changed, also when it is abridged.
    requests_digest: u64,
    refresh_digest: u64,
    /// `None` once it is [abridged](Self::abridged).
    spec: Option<Arc<str>>,
    status: Arc<str>,
}

impl From<Item> for SourceObject {
    fn from(item: Item) -> Self {
        let text = |raw: Option<Box<RawValue>>| raw.as_deref().map_or("{}", RawValue::get).into();
        let meta = item.metadata;
        let annotations = meta.annotations.0.into_iter();
        let requests: BTreeMap<String, String> =
            annotations.filter_map(|(key, value)| Some((request_name(&key)?.into(), value))).collect();
        Self {
            uid: meta.uid.into(),
            version: meta.resource_version.into(),
            generation: meta.generation,
            deleting: meta.deletion_timestamp.is_some(),
            requests_digest: HASHER.hash_one(&requests),
            refresh_digest: HASHER.hash_one(requests.get(REFRESH)),
            requests,
            spec: Some(text(item.spec)),
            status: text(item.status),
        }
    }
}

impl SourceObject {
    /// The spec, not yet validated.
    pub fn spec(&self) -> Result<SecretSourceSpec, Fault> {
        serde_json::from_str(self.spec.as_deref().ok_or(OverBudget)?)
            .map_err(|error| Fault::stalled(Reason::InvalidSpec, format!("the spec cannot be read: {error}")))
    }

    pub fn spec_text(&self) -> &str {
        self.spec.as_deref().unwrap_or_default()
    }

    /// Only what tells this version from others, for a SecretSource that there is no room for.
    pub fn abridged(self) -> Self {
        Self { requests: BTreeMap::new(), spec: None, status: "".into(), ..self }
    }

    pub fn is_abridged(&self) -> bool {
        self.spec.is_none()
    }

    /// What its spec and status take once they are parsed.
    pub fn parsed_footprint(&self) -> usize {
        parsed_json(self.spec_text().as_bytes()) + parsed_json(self.status.as_bytes()) + self.requests.footprint()
    }

    pub fn status(&self) -> SecretSourceStatus {
        serde_json::from_str(&self.status).unwrap_or_default()
    }

    pub fn is_same_generation(&self, other: &Self) -> bool {
        self.uid == other.uid && self.generation == other.generation
    }

    pub fn has_same_refresh(&self, other: &Self) -> bool {
        self.refresh_digest == other.refresh_digest
    }

    /// Whether both call for the same plan. They may still differ in their status or their labels.
    pub fn has_same_intent(&self, other: &Self) -> bool {
        self.is_same_generation(other)
            && self.requests_digest == other.requests_digest
            && self.deleting == other.deleting
    }
}

impl Footprint for SourceObject {
    fn footprint(&self) -> usize {
        self.spec.footprint() + self.status.footprint() + self.requests.footprint()
    }
}

impl Cluster {
    pub async fn read_source(&self, owner: &Owner, allowance: Allowance) -> Result<Option<SourceObject>, Failure> {
        let sources = Collection::new(Resource::SECRET_SOURCES, &owner.namespace);
        match self.bytes_within(sources.get(&owner.name), allowance).await {
            Ok(body) => Ok(Some(parse::<Item>(&body)?.into())),
            Err(Failure::NotFound) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// Fails if the object has changed since `source`, and gives it as it is afterwards.
    pub async fn write_status(
        &self,
        owner: &Owner,
        source: &SourceObject,
        status: &SecretSourceStatus,
    ) -> Result<SourceObject, Failure> {
        let status = json!(status);
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": *source.version},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let sources = Collection::new(Resource::SECRET_SOURCES, &owner.namespace);
        let written: Item = self.send(sources.patch_status(&owner.name, &operations)).await?;
        Ok(SourceObject {
            version: written.metadata.resource_version.into(),
            status: status.to_string().into(),
            ..source.clone()
        })
    }

    pub async fn record_event(&self, owner: &Owner, source: &SourceObject, event: &Event) -> Result<(), Failure> {
        let (namespace, name) = (&*owner.namespace, &*owner.name);
        let type_ = match event.severity {
            Severity::Normal => "Normal",
            Severity::Warning => "Warning",
        };
        let body = json!({
            "metadata": {"generateName": format!("{:.40}-", name.replace('.', "-"))},
            "eventTime": format!("{:.6}", Timestamp::now()),
            "type": type_,
            "reason": event.reason.name(),
            "action": "Reconcile",
            "note": event.message,
            "reportingController": "secretsource.dev/controller",
            "reportingInstance": "secretsource",
            "regarding": {
                "apiVersion": Resource::SECRET_SOURCES.api_version(),
                "kind": Resource::SECRET_SOURCES.kind,
                "namespace": namespace,
                "name": name,
                "uid": *source.uid,
            },
        });
        let events = Collection::new(Resource::builtin::<k8s_openapi::api::events::v1::Event>(), namespace);
        self.bytes(events.create(&body)).await?;
        Ok(())
    }
}
