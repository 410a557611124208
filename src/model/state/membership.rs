//! What the state of a member remembers of its trust domain. It needs format 2.

use serde::{Deserialize, Serialize};

/// The trust domain of one `clusterIssuer` source, as it was when its roots last changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Membership {
    pub version: DomainVersion,
    /// The fingerprint of a staged root that the member has had from its start, so that it needs no `settle`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined_with: Option<String>,
}

/// Where a trust domain stands, by the state of its ClusterSecretSource.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DomainVersion {
    /// The id of that state.
    pub state: String,
    pub fence: u64,
    pub revocations: u64,
}

impl DomainVersion {
    /// Whether it is `earlier`, or has come from it.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.state == earlier.state && self.fence >= earlier.fence
    }
}
