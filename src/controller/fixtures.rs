//! Objects that the controller's unit tests share. All are in the namespace `apps`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Context, Scope};
use crate::{
    cluster::{Cluster, watch::Item},
    model::{Kind, ObjectRef, Owner},
    providers::Providers,
};

pub const MEMORY_LIMIT: usize = 256 * 1024 * 1024;

pub fn owner(name: &str) -> Owner {
    Owner::new("apps", name)
}

pub fn secret(name: &str) -> ObjectRef {
    ObjectRef::new(Kind::Secret, "apps", name)
}

/// A SecretSource that generates one password.
pub fn source_json(name: &str, version: &str) -> Value {
    json!({
        "metadata": {"namespace": "apps", "name": name, "uid": "uid", "generation": 1, "resourceVersion": version},
        "spec": {"sources": {"admin": {"password": {}}}},
    })
}

pub fn item(object: &Value) -> Item {
    serde_json::from_str(&object.to_string()).unwrap()
}

pub fn context(cluster: Cluster) -> Arc<Context> {
    let providers = Providers::new(&cluster, "cluster.local".into());
    Arc::new(Context {
        cluster,
        providers,
        cluster_domain: "cluster.local".into(),
        scope: Scope::default(),
        reports_connections: false,
        memory_limit: MEMORY_LIMIT,
    })
}
