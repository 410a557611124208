//! Applying the chart's VaultConnection.
//!
//! Helm cannot install an object in the same release as its CRD. So the chart puts the manifest into a ConfigMap, and
//! each replica applies it when it starts. The chart's `_helpers.tpl` says when it does that.
//!
//! The rollback of a stuck rollout starts no replica, since those of the old revision are still running. So each
//! replica applies its manifest again when the ConfigMap has been rewritten and holds that manifest once more.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use http::StatusCode;
use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::sleep;

use super::{
    Cluster, Failure, Resource,
    client::parse,
    request::{Collection, FIELD_MANAGER, Request},
};
use crate::{
    api::{ConnectionKind, VaultConnection},
    model::Reason,
};

const CHECKSUM_KEY: &str = "checksum";
const MANIFEST_KEY: &str = "connection.json";
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// Where a replica finds the manifest of its own revision.
pub struct ChartConfigMap<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The ConfigMap has this checksum for as long as it belongs to that revision.
    pub checksum: &'a str,
}

struct Manifest {
    object: Value,
    /// The `resourceVersion` of the ConfigMap that it was read from.
    version: String,
}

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
    /// Applies the manifest in this ConfigMap, and again after each rollback to it. It returns only if the manifest is
    /// invalid at the start. Later that is only logged, because all replicas would stop at once.
    pub async fn follow_chart_connection(&self, config_map: &ChartConfigMap<'_>) -> ApplyError {
        let mut applied = match self.apply_at_start(config_map).await {
            Ok(version) => version,
            Err(error) => return error,
        };
        loop {
            sleep(POLL_INTERVAL).await;
            match self.apply_if_rewritten(config_map, Some(&applied)).await {
                Ok(version) => applied = version,
                // An upgrade or an uninstall is under way.
                Err(ApplyError::OtherRevision | ApplyError::Failed(Failure::NotFound)) => {}
                Err(error) => {
                    tracing::warn!(%error, config_map = config_map.name, "cannot keep the chart's VaultConnection current");
                }
            }
        }
    }

    /// Tries until it works, unless the manifest is invalid. Gives the version of the ConfigMap.
    async fn apply_at_start(&self, config_map: &ChartConfigMap<'_>) -> Result<String, ApplyError> {
        let backoff =
            ExponentialBuilder::new().with_jitter().with_max_delay(Duration::from_secs(30)).without_max_times();
        let attempt = || self.apply_if_rewritten(config_map, None);
        attempt
            .retry(backoff)
            .when(|error| !matches!(error, ApplyError::Invalid(_)))
            .notify(|error, _| {
                tracing::warn!(%error, config_map = config_map.name, "cannot apply the chart's VaultConnection yet");
            })
            .await
    }

    /// Applies the manifest unless the ConfigMap still has the version `applied`. Gives the version that it has now.
    async fn apply_if_rewritten(
        &self,
        config_map: &ChartConfigMap<'_>,
        applied: Option<&str>,
    ) -> Result<String, ApplyError> {
        let Manifest { object, version } = self.read_manifest(config_map).await?;
        if applied != Some(version.as_str()) {
            self.apply_connection(&object).await?;
        }
        Ok(version)
    }

    async fn read_manifest(&self, config_map: &ChartConfigMap<'_>) -> Result<Manifest, ApplyError> {
        let ChartConfigMap { namespace, name, checksum } = *config_map;
        let config_maps = Collection::new(Resource::builtin::<ConfigMap>(), namespace);
        let live: ConfigMap = self.send(config_maps.get(name)).await?;
        let mut data = live.data.unwrap_or_default();
        if data.get(CHECKSUM_KEY).is_none_or(|stored| stored != checksum) {
            return Err(ApplyError::OtherRevision);
        }
        let Some(text) = data.remove(MANIFEST_KEY) else {
            return Err(ApplyError::Invalid(format!("ConfigMap {namespace}/{name} has no key {MANIFEST_KEY}")));
        };
        let object = serde_json::from_str(&text).map_err(|error| ApplyError::Invalid(error.to_string()))?;
        Ok(Manifest { object, version: live.metadata.resource_version.unwrap_or_default() })
    }

    async fn apply_connection(&self, manifest: &Value) -> Result<(), ApplyError> {
        // The API server would drop a mistyped field, and with it perhaps a restriction.
        let connection =
            VaultConnection::deserialize(manifest).map_err(|error| ApplyError::Invalid(error.to_string()))?;
        let name = connection.metadata.name.unwrap_or_default();
        let connections = Collection::new(Resource::connections(ConnectionKind::Vault), "");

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
    use crate::cluster::fake::{FakeServer, soon};

    const CONFIG_MAP: ChartConfigMap = ChartConfigMap { namespace: "apps", name: "connection", checksum: "1" };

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
    async fn nothing_is_written_while_the_config_map_is_unchanged_or_belongs_to_another_revision() {
        let (mut server, cluster) = FakeServer::start();
        for (version, checksum, expected) in [("7", "1", Some("7")), ("8", "2", None)] {
            let data = json!({CHECKSUM_KEY: checksum, MANIFEST_KEY: manifest().to_string()});
            let live = json!({"metadata": {"resourceVersion": version}, "data": data});
            let answer = async { server.next().await.reply(200, &live) };
            let (result, ()) = tokio::join!(soon(cluster.apply_if_rewritten(&CONFIG_MAP, Some("7"))), answer);
            assert_eq!(result.ok().as_deref(), expected);
            assert!(!server.has_requests());
        }
    }

    #[tokio::test]
    async fn a_refused_read_says_nothing_about_the_spec() {
        let (mut server, cluster) = FakeServer::start();
        for status in [400, 500] {
            let answer = async { server.next().await.reply(status, &json!({})) };
            let (result, ()) = tokio::join!(cluster.read_manifest(&CONFIG_MAP), answer);
            assert!(matches!(result, Err(ApplyError::Failed(_))), "{status}");
        }
    }
}
