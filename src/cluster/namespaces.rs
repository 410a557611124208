//! Namespaces, as far as a ClusterSecretSource selects them.

use super::{
    Cluster, Failure, Resource,
    request::Collection,
    watch::{Item, Metadata},
};
use crate::model::domain::Namespace;

impl From<Metadata> for Namespace {
    fn from(meta: Metadata) -> Self {
        let labels = meta.labels.and_then(|text| serde_json::from_str(text.get()).ok()).unwrap_or_default();
        Self { name: meta.name.into(), labels, is_terminating: meta.deletion_timestamp.is_some() }
    }
}

impl Cluster {
    /// From the API server's storage, never from a cache.
    pub async fn read_namespace(&self, name: &str) -> Result<Namespace, Failure> {
        let item: Item = self.send(Collection::new(Resource::NAMESPACES, "").get(name)).await?;
        Ok(item.metadata.into())
    }
}
