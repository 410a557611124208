//! Objects of the cluster, reduced to what the planner looks at.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Mark;
use crate::{api::RestartSpec, material::Fields};

/// The entry name of a target that has one bundle.
pub const SOLE_ENTRY: &str = "caBundle";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub version: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    /// The owner references, whole, since a patch replaces the list.
    pub owners: Vec<serde_json::Value>,
    /// The field manager, other than us, that wrote last.
    pub last_manager: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveSecret {
    pub meta: Meta,
    pub type_: String,
    pub immutable: bool,
    pub data: Fields,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveTarget {
    pub meta: Meta,
    /// Webhook entries, ConfigMap keys, or the one `caBundle`.
    pub entries: BTreeMap<String, Entry>,
    /// A ConfigMap's `binaryData`, which is never written.
    pub binary_data: Fields,
    /// The webhook entries in their order, which a write must keep.
    pub order: Vec<String>,
    /// Why it cannot take a bundle.
    pub unfit: Option<&'static str>,
}

impl LiveTarget {
    /// Whether it holds nothing but what `mark` names.
    pub fn holds_only(&self, mark: &Mark) -> bool {
        self.binary_data.is_empty() && self.entries.keys().all(|entry| mark.names(entry))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub service: Option<ServicePort>,
    pub bundle: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LiveWorkload {
    pub version: String,
    /// The Secrets that its pod template refers to.
    pub secrets: BTreeSet<String>,
    pub labels: BTreeMap<String, String>,
    /// The annotations with which SecretSources have restarted it.
    pub annotations: BTreeMap<String, String>,
    /// The label selector of its Pods, as a query spells it.
    pub selector: String,
    /// Every Pod comes from the current template and is available, apart from those that are terminating.
    pub rolled_out: bool,
}

impl LiveWorkload {
    /// Whether a change to the Secret of this name rolls it out, under an entry that names or selects it.
    pub fn uses(&self, secret: &str, entry: &RestartSpec) -> bool {
        let refers_to_it = self.secrets.contains(secret);
        match &entry.secrets {
            Some(names) => names.iter().any(|name| name == secret) && (refers_to_it || entry.selector.is_none()),
            None => refers_to_it,
        }
    }
}

/// A port of a Service, as a target names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServicePort {
    pub namespace: String,
    pub name: String,
    pub port: i32,
}

impl ServicePort {
    /// The name that the API server expects in the Service's certificate.
    pub fn server_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }
}
