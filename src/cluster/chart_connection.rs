//! Applying the chart's VaultConnection.
//!
//! Helm cannot install an object in the same release as its CRD. So the chart puts the manifest into a ConfigMap, and
//! each replica applies it when it starts. The chart's `_helpers.tpl` says when it does that.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Cluster, Failure, Resource,
    client::parse,
    request::{Collection, FIELD_MANAGER, Request},
};
use crate::{api::VaultConnection, model::Reason};

const CHECKSUM_KEY: &str = "checksum";
const MANIFEST_KEY: &str = "connection.json";

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Trying again cannot help.
    #[error("the chart's vaultConnection is invalid: {0}")]
    Invalid(String),
    /// This is usual for a moment, while the rest of the release is still being installed.
    #[error(transparent)]
    Failed(#[from] Failure),
    /// An older Pod that restarts must not exit for the invalid spec of an upgrade, or no replica would be left.
    #[error("the ConfigMap belongs to another revision of the release than this Pod")]
    OtherRevision,
}

impl Cluster {
    /// Applies the manifest in this ConfigMap once that has this checksum. It tries until that works, unless the
    /// manifest is invalid.
    pub async fn apply_chart_connection(
        &self,
        namespace: &str,
        config_map: &str,
        checksum: &str,
    ) -> Result<(), ApplyError> {
        let backoff =
            ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).without_max_times();
        let attempt = || async {
            let manifest = self.read_manifest(namespace, config_map, checksum).await?;
            self.apply_connection(&manifest).await
        };
        attempt
            .retry(backoff)
            .when(|error| !matches!(error, ApplyError::Invalid(_)))
            .notify(|error, _| tracing::warn!(%error, config_map, "cannot apply the chart's VaultConnection yet"))
            .await
    }

    async fn read_manifest(&self, namespace: &str, name: &str, checksum: &str) -> Result<Value, ApplyError> {
        let config_maps = Collection::new(Resource::builtin::<ConfigMap>(), namespace);
        let config_map: ConfigMap = self.send(config_maps.get(name)).await?;
        let mut data = config_map.data.unwrap_or_default();
        if data.get(CHECKSUM_KEY).is_none_or(|stored| stored != checksum) {
            return Err(ApplyError::OtherRevision);
        }
        let Some(text) = data.remove(MANIFEST_KEY) else {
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
            None => self.write_connection(connections.apply(&name, manifest)).await?,
        };
        let updated = with_manifest(&live, manifest);
        if updated != live {
            live = self.write_connection(connections.replace(&name, &updated)).await?;
        }
        let disowned = without_our_ownership_of_spec(&live);
        if disowned != live {
            self.bytes(connections.replace(&name, &disowned)).await?;
        }
        Ok(())
    }

    /// Admission control can deny a write with the statuses that mean "invalid", but it may change its mind.
    async fn write_connection(&self, request: Request) -> Result<Value, ApplyError> {
        let response = self.response(request).await?;
        let is_invalid = matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY);
        match self.body_if_successful(response).await {
            Ok(body) => Ok(parse(&self.collect(body).await?)?),
            Err(Failure::Refused(fault)) if is_invalid && fault.reason == Reason::WriteRefused => {
                Err(ApplyError::Invalid(fault.message))
            }
            Err(failure) => Err(failure.into()),
        }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cluster::fake::FakeServer;

    fn manifest() -> Value {
        json!({"apiVersion": "secretsource.dev/v1", "kind": "VaultConnection", "metadata": {"name": "default"},
               "spec": {"address": "https://vault.example.com", "auth": {"jwt": {}}}})
    }

    #[tokio::test]
    async fn only_the_api_servers_own_400_or_422_for_the_write_means_that_the_spec_is_invalid() {
        let (mut server, cluster) = FakeServer::start();
        let manifest = manifest();
        for (status, message, is_invalid) in [
            (400, "", true),
            (422, "", true),
            (400, r#"admission webhook "a.example.com" denied the request"#, false),
            (403, "", false),
            (405, "", false),
            (500, "etcdserver: leader changed", false),
        ] {
            for (read_status, live) in [(404, json!({})), (200, json!({"metadata": {"name": "default"}}))] {
                let answer = async {
                    server.next().await.reply(read_status, &live);
                    server.next().await.reply(status, &json!({"message": message}));
                };
                let (result, ()) = tokio::join!(cluster.apply_connection(&manifest), answer);
                assert_eq!(matches!(result.unwrap_err(), ApplyError::Invalid(_)), is_invalid, "{status} {message}");
            }
        }
    }

    #[tokio::test]
    async fn a_refused_read_says_nothing_about_the_spec() {
        let (mut server, cluster) = FakeServer::start();
        for status in [400, 500] {
            let answer = async { server.next().await.reply(status, &json!({})) };
            let (result, ()) = tokio::join!(cluster.read_manifest("apps", "connection", "1"), answer);
            assert!(matches!(result, Err(ApplyError::Failed(_))), "{status}");
        }
    }
}
