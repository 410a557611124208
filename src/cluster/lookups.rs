//! Single reads of what the controller watches, for a command that runs only once.

use super::{Cluster, ConnectionObject, Detail, Failure, Resource, request::Collection, watch::Item};
use crate::{api::ConnectionId, model::domain::Namespace};

impl Cluster {
    pub async fn list_namespaces(&self) -> Result<Vec<Namespace>, Failure> {
        let mut all = Vec::new();
        self.scan(Resource::NAMESPACES, Detail::Metadata, |item| all.push(item.metadata.into())).await?;
        Ok(all)
    }

    pub async fn read_connection(&self, id: &ConnectionId) -> Result<Option<ConnectionObject>, Failure> {
        let item: Option<Item> = self.find(Collection::new(Resource::connections(id.kind), "").get(&id.name)).await?;
        Ok(item.map(Into::into))
    }
}
