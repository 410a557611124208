//! The status of a SecretSource or a ClusterSecretSource. No published value ever comes from it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{TargetKind, WorkloadKind, crds::timestamp};

pub const READY: &str = "Ready";
pub const DEGRADED: &str = "Degraded";
pub const STALLED: &str = "Stalled";

/// What the controller last saw and did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretSourceStatus {
    /// The generation that this status describes; -1 until the controller has seen the object.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready, Degraded and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The earliest step that any rotation is in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// When the first certificate expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub not_after: Option<Timestamp>,
    /// One entry for each source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// One entry for each source that can be rotated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rotations: Vec<RotationStatus>,
    /// What became of each request annotation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestStatus>,
    /// One entry for each CA and certificate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub certificates: Vec<CertificateStatus>,
    /// One entry for each vaultLease whose credentials end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leases: Vec<LeaseStatus>,
    /// One entry for each Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretStatus>,
    /// One entry for each of caBundles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetStatus>,
    /// One entry for each workload of restart that no change would roll out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadStatus>,
    /// How the copies stand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<NamespacesStatus>,
    /// The state that the copies come from. It shows when the state has been lost, or an older one put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StateStatus>,
    /// Keyed digests that tell a cluster issuer which steps of its rotation this member is ready for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<String>,
}

impl SecretSourceStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    /// When the first certificate or lease ends.
    pub fn first_end(&self) -> Option<Timestamp> {
        self.leases.iter().map(|lease| lease.not_after).chain(self.not_after).min()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// Ready, Degraded or Stalled.
    #[serde(rename = "type")]
    pub type_: String,
    /// True or False.
    pub status: String,
    /// The cause, in CamelCase.
    pub reason: String,
    /// What is at fault, and what to do about it.
    pub message: String,
    /// The generation that this condition describes.
    pub observed_generation: i64,
    /// When status last changed.
    #[schemars(schema_with = "timestamp")]
    pub last_transition_time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The source's name.
    pub name: String,
    /// Its kind, as the spec spells it.
    pub kind: String,
    /// The version that was last read, if its store has versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When its value last changed, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub changed_at: Option<Timestamp>,
    /// When rotateEvery gives it a new value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub rotation_time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RotationStatus {
    /// The source's name.
    pub source: String,
    /// Idle, Trusting (a new root is being introduced) or Overlapping (an old one is still trusted).
    pub phase: Phase,
    /// The value of the last request that this source took up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled: Option<String>,
    /// What the next step waits for. Absent when there is nothing left to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// How the last retirement of a root was checked: verified, or unverified with the reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_retirement: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    Idle,
    Overlapping,
    Trusting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequestStatus {
    /// The annotation without its prefix: rotate, rotate.<source>, revoke, cancel, undo.<source> or refresh.
    pub name: String,
    /// The annotation's value, cut to 253 characters.
    pub value: String,
    /// Accepted, Ignored (there is nothing to do) or Refused.
    pub outcome: Outcome,
    /// Why it was ignored or refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Accepted,
    Ignored,
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertificateStatus {
    /// The source's name.
    pub source: String,
    /// When it expires. If a Secret still holds an earlier certificate, when that one does.
    #[schemars(schema_with = "timestamp")]
    pub not_after: Timestamp,
    /// When it is renewed. Absent when its issuer must change first, a Secret lacks the newest one, or it is not ours to renew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub renewal_time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaseStatus {
    /// The source's name.
    pub source: String,
    /// When the published credentials end, unless they are renewed.
    #[schemars(schema_with = "timestamp")]
    pub not_after: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretStatus {
    /// The Secret's name.
    pub name: String,
    /// Published; Stale (ours, but not as the spec says); or Unpublished.
    pub state: SecretState,
    /// Why it is not published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When its data last changed. Absent until it has changed after its first publication.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub changed_at: Option<Timestamp>,
    /// The first 32 of the keys that were added, changed or removed then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed_keys: Vec<String>,
}

impl SecretStatus {
    pub fn new(name: String, state: SecretState, message: Option<String>) -> Self {
        Self { name, state, message, changed_at: None, changed_keys: Vec::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SecretState {
    Published,
    Stale,
    Unpublished,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetStatus {
    /// The kind of the target.
    pub kind: TargetKind,
    /// The ConfigMap's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// The source whose ca.crt it gets.
    pub source: String,
    /// The sources whose roots it gets too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// The webhook entries or ConfigMap key that hold the bundle.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    /// Synced, Pending, Missing, Refused (no consent), Conflict (another owner) or Failed (the write was refused).
    pub state: TargetState,
    /// What is wrong, and what to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum TargetState {
    Synced,
    Pending,
    Missing,
    Refused,
    Conflict,
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkloadStatus {
    /// The kind of the workload.
    pub kind: WorkloadKind,
    /// The name of the workload.
    pub name: String,
    /// Missing, or Unrelated (it uses none of the Secrets).
    pub state: WorkloadState,
    /// What is wrong, and what to do about it.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WorkloadState {
    Missing,
    Unrelated,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespacesStatus {
    /// How many namespaces match, apart from those that are being deleted.
    pub selected: u32,
    /// How many of them have all their copies.
    pub synced: u32,
    /// How many of them have a fault, and how many others are left with copies that cannot be released or deleted.
    pub failed: u32,
    /// How many of the selected namespaces that are not synced are named in `rotation.skip`.
    #[serde(default)]
    pub skipped: u32,
    /// The first ten that have failed, by name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<NamespaceFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceFailure {
    /// The namespace's name.
    pub namespace: String,
    /// The cause, in CamelCase.
    pub reason: String,
    /// What is wrong, and what to do about it.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateStatus {
    /// The state's random id.
    pub id: String,
    /// How often it had been written.
    pub revision: i64,
}
