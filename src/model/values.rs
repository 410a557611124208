//! The values of one source.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Fault, Footprint};
use crate::material::{Fields, Hidden};

/// Each field holds the text that its provider sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values {
    pub fields: Fields,
    /// Keys whose value is `null`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// The type of each field whose text reads as a JSON boolean, number, list or map. Version 0.1 ignores this when
    /// it opens a state, and stores values without it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, FieldType>,
    /// It is not stored, so values go into the state only [`without_version`](Self::without_version).
    #[serde(skip)]
    pub version: Option<StoreVersion>,
}

/// One version of a secret, in a store that has versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreVersion {
    pub id: String,
    pub created: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FieldType {
    /// A string, such as `"false"`.
    Text,
    Json,
}

impl Values {
    pub fn without_version(mut self: Arc<Self>) -> Arc<Self> {
        if self.version.is_some() {
            Arc::make_mut(&mut self).version = None;
        }
        self
    }

    /// Adds a field from a provider that has JSON's types.
    pub fn insert(&mut self, name: String, text: Hidden, type_: FieldType) {
        if type_ == FieldType::Json || reads_as_json(&text) {
            self.types.insert(name.clone(), type_);
        }
        self.fields.insert(name, text);
    }

    /// The fields that are known to hold a boolean, number, list or map.
    pub fn json_fields(&self) -> impl Iterator<Item = &str> {
        self.types.iter().filter(|(_, type_)| **type_ == FieldType::Json).map(|(name, _)| name.as_str())
    }

    /// The fields that could have either type, if they came from a provider that has JSON's types.
    pub fn untyped_fields(&self) -> impl Iterator<Item = &str> {
        let untyped = self.fields.iter().filter(|(name, text)| !self.types.contains_key(*name) && reads_as_json(text));
        untyped.map(|(name, _)| name.as_str())
    }
}

fn reads_as_json(text: &Hidden) -> bool {
    matches!(text.expose().first(), Some(b't' | b'f' | b'-' | b'0'..=b'9' | b'[' | b'{'))
        && serde_json::from_slice::<IgnoredAny>(text.expose()).is_ok()
}

impl From<Fields> for Values {
    fn from(fields: Fields) -> Self {
        Self { fields, ..Self::default() }
    }
}

/// [`Values`] as they are kept from one read to the next. A map makes room for eleven entries, which is a tenth of all
/// that a SecretSource takes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct PackedValues {
    fields: Box<[(String, Hidden)]>,
    nulls: Box<[String]>,
    types: Box<[(String, FieldType)]>,
    version: Option<StoreVersion>,
    /// That of the unpacked values.
    footprint: usize,
}

impl Values {
    pub fn pack(self) -> Arc<PackedValues> {
        Arc::new(PackedValues {
            footprint: self.footprint(),
            fields: self.fields.into_iter().collect(),
            nulls: self.nulls.into(),
            types: self.types.into_iter().collect(),
            version: self.version,
        })
    }
}

impl PackedValues {
    pub fn unpack(&self) -> Values {
        Values {
            fields: self.fields.iter().cloned().collect(),
            nulls: self.nulls.to_vec(),
            types: self.types.iter().cloned().collect(),
            version: self.version.clone(),
        }
    }
}

impl Footprint for PackedValues {
    fn footprint(&self) -> usize {
        self.footprint
    }
}

/// The values of each source that is in use, by the source's name. The roots that sources add to targets are here too,
/// under ids that no source can have.
pub type SourceValues = BTreeMap<String, Result<Arc<Values>, Fault>>;
