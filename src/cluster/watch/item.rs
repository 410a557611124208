//! The little that is kept of an object in a list or a watch.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::{api::annotations::REQUEST_PREFIX, cluster::request::FIELD_MANAGER, model::MARK_PREFIX};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Item {
    pub metadata: Metadata,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub owner_references: Vec<IgnoredAny>,
    /// Only those of a namespace are ever parsed.
    pub labels: Option<Box<RawValue>>,
    pub annotations: OurAnnotations,
    pub managed_fields: Managers,
}

/// Who has written the object.
#[derive(Debug, Default, Deserialize)]
#[serde(from = "Option<Vec<Manager>>")]
pub struct Managers {
    pub has_ours: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
}

impl From<Option<Vec<Manager>>> for Managers {
    fn from(managers: Option<Vec<Manager>>) -> Self {
        Self { has_ours: managers.iter().flatten().any(|entry| entry.manager == FIELD_MANAGER) }
    }
}

/// The keys and values of marks and requests. Other annotations are skipped while parsing.
#[derive(Debug, Default)]
pub struct OurAnnotations(pub Vec<(String, String)>);

impl<'de> Deserialize<'de> for OurAnnotations {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for OurAnnotations {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            if key.starts_with(MARK_PREFIX) || key.starts_with(REQUEST_PREFIX) {
                self.0.push((key, map.next_value()?));
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(self)
    }
}
