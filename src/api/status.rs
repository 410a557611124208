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
    /// The metadata.generation that this status describes. It is -1 until the controller has seen the object.
    #[serde(default)]
    pub observed_generation: i64,
    /// Ready means that every Secret is published as the spec says, and nothing in it has expired. Degraded means that something is failing, but whatever was published before stays in place. Stalled means that the controller cannot go on until you do what the message says.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The step that the rotation is in: Trusting, Overlapping or Idle. If several rotations are running, this is the earliest of their steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// The earliest time at which one of the certificates expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub not_after: Option<Timestamp>,
    /// The status of each source.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<SourceStatus>,
    /// The progress of the rotation of each source that can be rotated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rotations: Vec<RotationStatus>,
    /// The controller's answer to each annotation that asks for an action, such as secretsource.dev/rotate.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestStatus>,
    /// When each CA and certificate expires, and when it will be renewed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub certificates: Vec<CertificateStatus>,
    /// When the credentials of each vaultLease source expire. Credentials that never expire are not listed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leases: Vec<LeaseStatus>,
    /// The status of each Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretStatus>,
    /// The status of each object in spec.caBundles.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<TargetStatus>,
    /// The workloads in spec.restart that the controller will never restart, because they are missing or use none of the Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub workloads: Vec<WorkloadStatus>,
    /// How many of the selected namespaces have their copies, and which have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<NamespacesStatus>,
    /// Identifies the state Secret, which stores the generated values that the copies hold. The controller uses this to notice when that Secret is lost, or replaced by an older version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<StateStatus>,
    /// Digests that tell a cluster issuer which steps of its CA rotation this SecretSource is ready for. Only the controller reads them.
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
    /// The type of the condition: Ready, Degraded or Stalled. A connection has only Ready.
    #[serde(rename = "type")]
    pub type_: String,
    /// Whether the condition holds: True or False.
    pub status: String,
    /// The cause as one CamelCase word, such as PermissionDenied.
    pub reason: String,
    /// The details. If something is wrong, the message says what to do about it.
    pub message: String,
    /// The metadata.generation that this condition describes.
    pub observed_generation: i64,
    /// When the status of this condition last changed.
    #[schemars(schema_with = "timestamp")]
    pub last_transition_time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    /// The source's name.
    pub name: String,
    /// The kind of the source, such as vault or password.
    pub kind: String,
    /// The version that the controller last read, if the source has versions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// When the source's value last changed, if the controller knows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub changed_at: Option<Timestamp>,
    /// When the controller will next replace the value because of rotateEvery.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub rotation_time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RotationStatus {
    /// The source's name.
    pub source: String,
    /// The step that the rotation is in. In Trusting, clients get the new root, but no certificate from it is published yet. In Overlapping, the new certificates are published and the old root is still trusted, and Idle means that neither step is running.
    pub phase: Phase,
    /// The value of the last request annotation that the controller acted on for this source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled: Option<String>,
    /// What the rotation is waiting for before its next step. It is absent when there is nothing left to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting_for: Option<String>,
    /// Whether the controller checked that no Pod still served the last old root before it removed that root. The value is verified, or unverified with the reason.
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
    /// The name of the annotation without secretsource.dev/. It is rotate, `rotate.<source>`, revoke, cancel, `undo.<source>` or refresh.
    pub name: String,
    /// The annotation's value, cut to 253 characters.
    pub value: String,
    /// What the controller did with the request: Accepted, Ignored (there was nothing to do) or Refused.
    pub outcome: Outcome,
    /// Why the controller ignored or refused the request.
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
    /// When the certificate expires. If a Secret still holds an earlier certificate, this is when that earlier certificate expires.
    #[schemars(schema_with = "timestamp")]
    pub not_after: Timestamp,
    /// When the controller will renew the certificate. It is absent if the issuer must be replaced first, if a Secret does not hold the newest certificate yet, or if the controller is not the one to renew it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub renewal_time: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LeaseStatus {
    /// The source's name.
    pub source: String,
    /// When the published credentials expire, unless the controller renews them first.
    #[schemars(schema_with = "timestamp")]
    pub not_after: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretStatus {
    /// The Secret's name.
    pub name: String,
    /// Published means that the Secret is as the spec says. Stale means that the controller owns the Secret, but it is not as the spec says. Unpublished means that the controller has not written it.
    pub state: SecretState,
    /// Why the Secret is not published.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// When the Secret's data last changed. The first time that the controller writes the Secret does not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "timestamp")]
    pub changed_at: Option<Timestamp>,
    /// The keys that were added, changed or removed at changedAt. At most 32 are listed.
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
    /// The namespace of a ConfigMap target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// The source whose ca.crt the controller writes into the target.
    pub source: String,
    /// The other sources whose root certificates the controller adds to the target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<String>,
    /// The webhooks, or the ConfigMap key, into which the controller writes the root certificates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<String>,
    /// Synced means that the target is up to date, Pending that it is not yet, and Missing that it does not exist. Refused means that the target does not allow the write, as when it lacks the secretsource.dev/allow annotation. Conflict means that it has another owner, and Failed that the API server rejected the write.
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
    /// Missing means that the workload does not exist. Unrelated means that it uses none of the Secrets.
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
    /// How many namespaces spec.namespaces selects. Namespaces that are being deleted do not count.
    pub selected: u32,
    /// How many of the selected namespaces have all their copies.
    pub synced: u32,
    /// How many namespaces have an error. This includes namespaces that are no longer selected, if the controller cannot release or delete their copies.
    pub failed: u32,
    /// How many of the selected namespaces are not synced and are listed in spec.rotation.skip.
    #[serde(default)]
    pub skipped: u32,
    /// The first ten namespaces that have an error, in order of name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<NamespaceFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamespaceFailure {
    /// The namespace's name.
    pub namespace: String,
    /// The cause as one CamelCase word.
    pub reason: String,
    /// What is wrong, and what to do about it.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateStatus {
    /// The random ID that is stored in the state Secret.
    pub id: String,
    /// How many times the controller had written the state Secret.
    pub revision: i64,
}
