//! What VaultConnection and AwsConnection have in common.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ConnectionKind {
    Vault,
    Aws,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId {
    pub kind: ConnectionKind,
    pub name: String,
}

impl ConnectionKind {
    pub const ALL: [Self; 2] = [Self::Vault, Self::Aws];

    pub fn named(self, name: &str) -> ConnectionId {
        ConnectionId { kind: self, name: name.into() }
    }
}

impl fmt::Display for ConnectionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}Connection {}", self.kind, self.name)
    }
}

/// Whether the connection can be used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionStatus {
    /// The metadata.generation that this status describes.
    #[serde(default)]
    pub observed_generation: i64,
    /// The Ready condition, which says whether the connection can be used.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}
