//! A ClusterSecretSource and its tenants.
//!
//! The sandbox's namespace is the home, and the ClusterSecretSource is named as it. So tests can share a cluster, as
//! long as each selects only its own tenants.

use serde_json::{Value, json};

use super::*;

pub const CLUSTER_SOURCE: &str = "ClusterSecretSource";

impl Sandbox {
    /// A neighbour that this sandbox's ClusterSecretSource selects.
    pub fn tenant(&self) -> Self {
        let tenant = self.neighbour();
        self.select(&tenant);
        tenant
    }

    pub fn select(&self, tenant: &Self) {
        self.patch("Namespace", &tenant.ns, json!({"metadata": {"labels": {"estate": self.ns}}}));
    }

    pub fn deselect(&self, tenant: &Self) {
        self.patch("Namespace", &tenant.ns, json!({"metadata": {"labels": {"estate": null}}}));
    }

    /// Applies the ClusterSecretSource with this `spec`, to which it adds `home` and `namespaces`.
    #[track_caller]
    pub fn cluster_source(&self, spec: &str) {
        let mut spec = yaml(&spec.replace("$NS", &self.ns));
        spec["home"] = json!(self.ns);
        spec["namespaces"] = json!({"selector": {"matchLabels": {"estate": self.ns}}});
        let metadata = json!({"name": self.ns});
        self.try_apply(
            json!({"apiVersion": "secretsource.dev/v1", "kind": CLUSTER_SOURCE, "metadata": metadata, "spec": spec}),
        )
        .ok();
    }

    /// Waits until the ClusterSecretSource is `Ready` and has synced this many namespaces, and returns it.
    #[track_caller]
    pub fn cluster_synced(&self, namespaces: usize) -> Value {
        self.wait(CLUSTER_SOURCE, &self.ns, |source| {
            condition_of(source, "Ready").is_some() && source["status"]["namespaces"]["synced"] == namespaces
        })
    }

    /// Sets `secretsource.dev/<request>` on the ClusterSecretSource.
    #[track_caller]
    pub fn annotate_cluster_source(&self, request: &str, value: &str) {
        let annotations = json!({format!("secretsource.dev/{request}"): value});
        self.patch(CLUSTER_SOURCE, &self.ns, json!({"metadata": {"annotations": annotations}}));
    }

    /// Waits until the ClusterSecretSource has handled the request `value`, and no rotation is under way.
    #[track_caller]
    pub fn cluster_rotated(&self, value: &str) -> Value {
        self.wait(CLUSTER_SOURCE, &self.ns, |source| has_rotated(source, value))
    }
}
