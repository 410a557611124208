//! The smaller records in the state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{material::Fields, model::Values};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ask {
    /// `<annotation>=<value>`; absent when a certificate needs its issuer's key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoke: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Fetched {
    pub settings: String,
    pub values: Arc<Values>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Persistence {
    pub path: String,
    /// The version last seen in Vault; 0 before the first.
    pub version: u64,
    /// The value came from a running Secret, so another one in Vault must not replace it unasked.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
    /// What is being written over `version`. It is published only once Vault has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Fields>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Claim {
    pub whole: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}
