//! A SecretSource or a ClusterSecretSource as the API server holds it, its status and its events.

use std::{
    collections::BTreeMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use super::{Cluster, Failure, PackedStatus, Resource, client::parse, request::Collection, watch::Item};
use crate::{
    api::{
        SecretSourceSpec, SecretSourceStatus,
        annotations::{REFRESH, request_name},
    },
    model::{
        Allowance, Event, Fault, Footprint, OverBudget, Owner, OwnerKind, Reason, Severity, footprint::parsed_json,
    },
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
    status: PackedStatus,
}

impl From<Item> for SourceObject {
    fn from(item: Item) -> Self {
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
            spec: Some(item.spec.as_deref().map_or("{}", RawValue::get).into()),
            status: item.status.map(|status| PackedStatus::from_json(status.get())).unwrap_or_default(),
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
        Self { requests: BTreeMap::new(), spec: None, status: PackedStatus::default(), ..self }
    }

    pub fn is_abridged(&self) -> bool {
        self.spec.is_none()
    }

    /// What its spec and status take once they are parsed.
    pub fn parsed_footprint(&self) -> usize {
        parsed_json(self.spec_text().as_bytes()) + self.status.parsed_footprint() + self.requests.footprint()
    }

    pub fn status(&self) -> SecretSourceStatus {
        self.status.unpack()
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

/// The SecretSource that an item of a list or a watch is, or the home of the ClusterSecretSource.
pub fn owner_of(item: &Item) -> Owner {
    #[derive(Default, Deserialize)]
    struct Spec {
        home: String,
    }
    let meta = &item.metadata;
    if !meta.namespace.is_empty() {
        return Owner::new(&meta.namespace, &meta.name);
    }
    let spec: Spec = item.spec.as_ref().and_then(|spec| serde_json::from_str(spec.get()).ok()).unwrap_or_default();
    Owner::home(&spec.home, &meta.name)
}

fn resource_of(owner: &Owner) -> Resource {
    match owner.kind {
        OwnerKind::SecretSource => Resource::SECRET_SOURCES,
        OwnerKind::Home | OwnerKind::Copy => Resource::CLUSTER_SOURCES,
    }
}

fn collection_of(owner: &Owner) -> Collection {
    Collection::new(resource_of(owner), owner.resource_namespace())
}

impl Cluster {
    pub async fn read_source(&self, owner: &Owner, allowance: Allowance) -> Result<Option<SourceObject>, Failure> {
        let item: Item = match self.bytes_within(collection_of(owner).get(&owner.name), allowance).await {
            Ok(body) => parse(&body)?,
            Err(Failure::NotFound) => return Ok(None),
            Err(failure) => return Err(failure),
        };
        // A ClusterSecretSource that has been created again with another home is another owner.
        let has_moved = owner.kind == OwnerKind::Home && owner_of(&item) != *owner;
        Ok((!has_moved).then(|| item.into()))
    }

    /// A ClusterSecretSource with its home, by its name.
    pub async fn read_cluster_source(&self, name: &str) -> Result<Option<(Owner, SourceObject)>, Failure> {
        let item: Option<Item> = self.find(Collection::new(Resource::CLUSTER_SOURCES, "").get(name)).await?;
        Ok(item.map(|item| (owner_of(&item), item.into())))
    }

    /// Fails if the object has changed since `source`, and gives it as it is afterwards.
    pub async fn write_status(
        &self,
        owner: &Owner,
        source: &SourceObject,
        status: PackedStatus,
    ) -> Result<SourceObject, Failure> {
        let request = collection_of(owner).replace_status(&owner.name, &source.version, &status.json());
        let written: Item = self.send(request).await?;
        Ok(SourceObject { version: written.metadata.resource_version.into(), status, ..source.clone() })
    }

    pub async fn record_event(&self, owner: &Owner, source: &SourceObject, event: &Event) -> Result<(), Failure> {
        let (namespace, name) = (owner.resource_namespace(), &*owner.name);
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
                "apiVersion": resource_of(owner).api_version(),
                "kind": resource_of(owner).kind,
                "namespace": namespace,
                "name": name,
                "uid": *source.uid,
            },
        });
        // The API server takes the events of a cluster-scoped object only in this namespace, or in kube-system.
        let namespace = if namespace.is_empty() { "default" } else { namespace };
        let events = Collection::new(Resource::builtin::<k8s_openapi::api::events::v1::Event>(), namespace);
        self.bytes(events.create(&body)).await?;
        Ok(())
    }
}
