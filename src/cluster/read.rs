//! Reading one Secret, target or workload, reduced to what the planner looks at.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Cluster, Failure, Resource, client::parse, meta::RawMeta, request::Collection, targets, workloads};
use crate::{
    material::{Fields, Hidden},
    model::{Allowance, Footprint, Kind, LiveSecret, LiveTarget, LiveWorkload, Meta, ObjectRef, Owner, state::State},
};

pub enum Live {
    Secret(LiveSecret),
    Target(LiveTarget),
    Workload(LiveWorkload),
}

impl Live {
    pub fn version(&self) -> &str {
        match self {
            Self::Secret(LiveSecret { meta, .. }) | Self::Target(LiveTarget { meta, .. }) => &meta.version,
            Self::Workload(workload) => &workload.version,
        }
    }

    pub fn meta(&self) -> Option<&Meta> {
        match self {
            Self::Secret(LiveSecret { meta, .. }) | Self::Target(LiveTarget { meta, .. }) => Some(meta),
            Self::Workload(_) => None,
        }
    }

    pub fn decode(kind: Kind, body: &[u8]) -> Result<Self, Failure> {
        Ok(match kind {
            Kind::Secret => {
                let RawSecret { metadata, type_, immutable, data } = parse(body)?;
                Self::Secret(LiveSecret { meta: metadata.into(), type_, immutable, data })
            }
            Kind::Target(kind) => Self::Target((targets::descriptor(kind).read)(body)?),
            Kind::Workload(kind) => Self::Workload(workloads::read(kind, &parse(body)?)),
        })
    }
}

impl Footprint for Live {
    fn footprint(&self) -> usize {
        match self {
            Self::Secret(secret) => secret.footprint(),
            Self::Target(target) => target.footprint(),
            Self::Workload(workload) => workload.footprint(),
        }
    }
}

impl Cluster {
    /// From the API server's storage, never from a cache.
    pub async fn read(&self, object: &ObjectRef, allowance: Allowance) -> Result<Option<Live>, Failure> {
        let collection = Collection::new(Resource::of(object.kind), &object.namespace);
        match self.bytes_within(collection.get(&object.name), allowance).await {
            Ok(body) => Live::decode(object.kind, &body).map(Some),
            Err(Failure::NotFound) => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// The state of a ClusterSecretSource. `None` if it is missing or cannot be used.
    pub async fn read_state(&self, home: &Owner) -> Result<Option<State>, Failure> {
        match self.read(&home.state_secret(), Allowance::UNLIMITED).await? {
            Some(Live::Secret(secret)) => Ok(State::of(&secret).ok()),
            Some(Live::Target(_) | Live::Workload(_)) | None => Ok(None),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawSecret {
    metadata: RawMeta,
    #[serde(rename = "type")]
    type_: String,
    immutable: bool,
    #[serde(deserialize_with = "base64_map")]
    data: Fields,
}

/// An empty value may be served as `null`.
pub(super) fn base64_map<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Fields, D::Error> {
    let data = BTreeMap::<String, Option<Hidden>>::deserialize(input)?;
    Ok(data.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}
