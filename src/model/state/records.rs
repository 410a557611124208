//! The smaller records in the state.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{api::annotations::UNDO_SOURCE, material::Fields, model::Values};

/// A source is to get new material.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct RotationRequest {
    /// `<annotation>=<value>`; absent when a certificate needs its issuer's key.
    #[serde(rename = "request", skip_serializing_if = "Option::is_none")]
    pub annotation: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub revoke: bool,
}

impl RotationRequest {
    /// Whether it asks for the previous value in place of a new one.
    pub fn is_undo(&self) -> bool {
        self.annotation.as_ref().is_some_and(|annotation| annotation.starts_with(UNDO_SOURCE))
    }
}

/// What a fetched source last held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LastFetched {
    /// The source's [`origin`](crate::model::digests::origin) when it was read.
    #[serde(rename = "settings")]
    pub origin: String,
    pub values: Arc<Values>,
}

/// What we know of a `persist` path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Persistence {
    pub path: String,
    /// The version last seen at the path; 0 before the first.
    pub version: u64,
    /// Another value at the path must not replace ours unasked. Ours came from a running Secret, or the path has
    /// gone back.
    #[serde(rename = "adopted", default, skip_serializing_if = "std::ops::Not::not")]
    pub disputed: bool,
    /// What is being written over `version`. It is published only once the provider has it.
    #[serde(rename = "draft", skip_serializing_if = "Option::is_none")]
    pub pending: Option<Fields>,
}

/// How a Secret is ours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Claim {
    /// The Secret itself is ours, and not only some keys.
    pub whole: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopted: bool,
}

/// One entry in the history of a request annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum PastRequest {
    Value(String),
    /// Follows a value that a recovery found, so that the status does not report that value as just accepted.
    Recovery,
    /// Follows a value that came at the wrong moment, and says why.
    Refusal(String),
}

const RECOVERY: &str = "\0recovered";
const REFUSAL: &str = "\0refused:";

impl From<String> for PastRequest {
    fn from(text: String) -> Self {
        match text.strip_prefix(REFUSAL) {
            Some(why) => Self::Refusal(why.into()),
            None if text == RECOVERY => Self::Recovery,
            None => Self::Value(text),
        }
    }
}

impl From<PastRequest> for String {
    fn from(request: PastRequest) -> Self {
        match request {
            PastRequest::Value(text) => text,
            PastRequest::Recovery => RECOVERY.into(),
            PastRequest::Refusal(why) => format!("{REFUSAL}{why}"),
        }
    }
}
