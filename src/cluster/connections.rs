//! A VaultConnection or an AwsConnection as the API server holds it, and its status.

use std::sync::Arc;

use serde_json::json;

use super::{Cluster, Failure, Resource, request::Collection, watch::Item};
use crate::api::{ConnectionId, ConnectionStatus};

#[derive(Clone, Debug)]
pub struct ConnectionObject {
    uid: String,
    version: String,
    pub generation: i64,
    /// As JSON, which may not fit our types.
    pub spec: Arc<str>,
    pub status: ConnectionStatus,
}

impl From<Item> for ConnectionObject {
    fn from(item: Item) -> Self {
        Self {
            uid: item.metadata.uid,
            version: item.metadata.resource_version,
            generation: item.metadata.generation,
            spec: item.spec.as_deref().map_or("{}", |spec| spec.get()).into(),
            status: item.status.and_then(|status| serde_json::from_str(status.get()).ok()).unwrap_or_default(),
        }
    }
}

impl ConnectionObject {
    pub fn is_same_generation(&self, other: &Self) -> bool {
        self.uid == other.uid && self.generation == other.generation
    }
}

impl Cluster {
    /// Fails if the connection has changed since `object`.
    pub async fn write_connection_status(
        &self,
        id: &ConnectionId,
        object: &ConnectionObject,
        status: &ConnectionStatus,
    ) -> Result<(), Failure> {
        let connections = Collection::new(Resource::connections(id.kind), "");
        self.bytes(connections.replace_status(&id.name, &object.version, &json!(status).to_string())).await.map(drop)
    }
}
