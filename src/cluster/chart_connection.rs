//! Applying the chart's VaultConnection.
//!
//! Helm cannot install an object in the same release as its CRD. So the chart puts the manifest into a ConfigMap, and
//! each replica applies it when it starts. The chart's `_helpers.tpl` says when it does that.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Cluster, Failure, Resource,
    request::{Collection, FIELD_MANAGER},
};
use crate::{api::VaultConnection, model::Reason};

const MANIFEST_KEY: &str = "connection.json";

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Trying again cannot help.
    #[error("the chart's vaultConnection is invalid: {0}")]
    Invalid(String),
    /// This is usual for a moment, while the rest of the release is still being installed.
    #[error("{0}")]
    Failed(Failure),
}

impl From<Failure> for ApplyError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Refused(fault) if fault.reason == Reason::WriteRefused => Self::Invalid(fault.message),
            other => Self::Failed(other),
        }
    }
}

impl Cluster {
    /// Applies the manifest in this ConfigMap. It tries until that works, unless the manifest is invalid.
    pub async fn apply_chart_connection(&self, namespace: &str, config_map: &str) -> Result<(), ApplyError> {
        let backoff =
            ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).without_max_times();
        let attempt = || async {
            let manifest = self.read_manifest(namespace, config_map).await?;
            self.apply_connection(&manifest).await
        };
        attempt
            .retry(backoff)
            .when(|error| matches!(error, ApplyError::Failed(_)))
            .notify(|error, _| tracing::warn!(%error, config_map, "cannot apply the chart's VaultConnection yet"))
            .await
    }

    async fn read_manifest(&self, namespace: &str, name: &str) -> Result<Value, ApplyError> {
        let config_maps = Collection::new(Resource::builtin::<ConfigMap>(), namespace);
        let config_map: ConfigMap = self.send(config_maps.get(name)).await?;
        let Some(text) = config_map.data.unwrap_or_default().remove(MANIFEST_KEY) else {
            return Err(ApplyError::Invalid(format!("ConfigMap {namespace}/{name} has no key {MANIFEST_KEY}")));
        };
        serde_json::from_str(&text).map_err(|error| ApplyError::Invalid(error.to_string()))
    }

    async fn apply_connection(&self, manifest: &Value) -> Result<(), ApplyError> {
        // The API server would drop a mistyped field, and with it perhaps a restriction.
        let connection =
            VaultConnection::deserialize(manifest).map_err(|error| ApplyError::Invalid(error.to_string()))?;
        let name = connection.metadata.name.unwrap_or_default();
        let connections = Collection::new(Resource::CONNECTIONS, "");

        let mut live: Value = match self.find(connections.get(&name)).await? {
            Some(live) => live,
            // RBAC can limit a creation to one name only if it is made by a server-side apply.
            None => self.send(connections.apply(&name, manifest)).await?,
        };
        let updated = with_manifest(&live, manifest);
        if updated != live {
            live = self.send(connections.replace(&name, &updated)).await?;
        }
        let disowned = without_our_ownership_of_spec(&live);
        if disowned != live {
            self.bytes(connections.replace(&name, &disowned)).await?;
        }
        Ok(())
    }
}

/// Replaces the whole spec, whoever wrote it. The labels and annotations of others stay.
fn with_manifest(live: &Value, manifest: &Value) -> Value {
    let mut updated = live.clone();
    updated["spec"] = manifest["spec"].clone();
    for map in ["labels", "annotations"] {
        for (key, value) in manifest["metadata"][map].as_object().into_iter().flatten() {
            updated["metadata"][map][key] = value.clone();
        }
    }
    updated
}

/// Argo CD renders the connection itself once the cluster serves its kind. If we still owned a field then, a
/// server-side apply could never remove it.
fn without_our_ownership_of_spec(live: &Value) -> Value {
    let mut disowned = live.clone();
    let entries = disowned.pointer_mut("/metadata/managedFields").and_then(Value::as_array_mut);
    for entry in entries.into_iter().flatten() {
        if entry["manager"] == FIELD_MANAGER
            && let Some(fields) = entry["fieldsV1"].as_object_mut()
        {
            fields.remove("f:spec");
        }
    }
    disowned
}
