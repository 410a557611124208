//! The metadata of a Secret or a target.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::request::FIELD_MANAGER;
use crate::model::Meta;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct RawMeta {
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Value>,
    managed_fields: Vec<ManagedFields>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    manager: String,
    time: String,
    subresource: String,
}

impl From<RawMeta> for Meta {
    fn from(raw: RawMeta) -> Self {
        let others = raw
            .managed_fields
            .into_iter()
            .filter(|entry| entry.manager != FIELD_MANAGER && entry.subresource.is_empty());
        Self {
            version: raw.resource_version,
            labels: raw.labels,
            annotations: raw.annotations,
            owners: raw.owner_references,
            last_manager: others.max_by(|a, b| a.time.cmp(&b.time)).map(|entry| entry.manager),
        }
    }
}
