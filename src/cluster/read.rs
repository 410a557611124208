//! Secrets, targets and workloads, reduced to what the planner looks at.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use super::api::{Call, Cluster, Failure, MANAGER, parse};
use crate::{
    api::{TargetKind, WorkloadKind},
    material::{Fields, Hidden},
    model::{Entry, Kind, LiveSecret, LiveTarget, LiveWorkload, Meta, ObjectRef, SOLE_ENTRY, ServicePort},
};

pub enum Live {
    Secret(LiveSecret),
    Target(LiveTarget),
    Workload(LiveWorkload),
}

impl Live {
    pub fn version(&self) -> &str {
        match self {
            Self::Secret(LiveSecret { meta, .. }) | Self::Target(LiveTarget { meta, .. }) => &meta.version,
            Self::Workload(workload) => &workload.version,
        }
    }

    pub fn meta(&self) -> Option<&Meta> {
        match self {
            Self::Secret(LiveSecret { meta, .. }) | Self::Target(LiveTarget { meta, .. }) => Some(meta),
            Self::Workload(_) => None,
        }
    }

    pub(super) fn decode(kind: Kind, body: &[u8]) -> Result<Self, Failure> {
        Ok(match kind {
            Kind::Secret => {
                let RawSecret { metadata, type_, immutable, data } = parse(body)?;
                Self::Secret(LiveSecret { meta: metadata.into(), type_, immutable, data })
            }
            Kind::Target(kind) => Self::Target(parse::<RawTarget>(body)?.reduce(kind)),
            Kind::Workload(kind) => Self::Workload(workload(kind, &parse(body)?)),
        })
    }
}

impl Cluster {
    /// From the API server's storage, never from a cache.
    pub async fn read(&self, object: &ObjectRef) -> Result<Option<Live>, Failure> {
        match self.bytes(Call::object(object)).await {
            Ok(body) => Live::decode(object.kind, &body).map(Some),
            Err(Failure::NotFound) => Ok(None),
            Err(failure) => Err(failure),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RawMeta {
    resource_version: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    owner_references: Vec<Value>,
    managed_fields: Vec<Manager>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manager {
    manager: String,
    time: String,
    subresource: String,
}

impl From<RawMeta> for Meta {
    fn from(raw: RawMeta) -> Self {
        let others =
            raw.managed_fields.into_iter().filter(|entry| entry.manager != MANAGER && entry.subresource.is_empty());
        Self {
            version: raw.resource_version,
            labels: raw.labels,
            annotations: raw.annotations,
            owners: raw.owner_references,
            last_manager: others.max_by(|a, b| a.time.cmp(&b.time)).map(|entry| entry.manager),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawSecret {
    metadata: RawMeta,
    #[serde(rename = "type")]
    type_: String,
    immutable: bool,
    #[serde(deserialize_with = "secret_data")]
    data: Fields,
}

/// An empty value may be served as `null`.
fn secret_data<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Fields, D::Error> {
    let data = BTreeMap::<String, Option<Hidden>>::deserialize(input)?;
    Ok(data.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

/// The fields of all five kinds. The rest of a CRD, which can be large, is skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RawTarget {
    metadata: RawMeta,
    webhooks: Vec<Webhook>,
    spec: TargetSpec,
    data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: Option<ClientConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TargetSpec {
    conversion: Conversion,
    service: Option<Service>,
    ca_bundle: Option<Hidden>,
    #[serde(rename = "insecureSkipTLSVerify")]
    insecure: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Conversion {
    webhook: Webhook,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClientConfig {
    service: Option<Service>,
    ca_bundle: Option<Hidden>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    namespace: String,
    name: String,
    port: Option<i32>,
}

impl From<ClientConfig> for Entry {
    fn from(config: ClientConfig) -> Self {
        let service = config.service.map(|Service { namespace, name, port }| ServicePort {
            namespace,
            name,
            port: port.unwrap_or(443),
        });
        Self { service, bundle: config.ca_bundle.map(|bundle| bundle.expose().to_vec()).unwrap_or_default() }
    }
}

impl RawTarget {
    fn reduce(self, kind: TargetKind) -> LiveTarget {
        let TargetSpec { conversion, service, ca_bundle, insecure } = self.spec;
        let sole = |config: Option<ClientConfig>| {
            config.map(|config| (SOLE_ENTRY.into(), config.into())).into_iter().collect()
        };
        let order = self.webhooks.iter().map(|hook| hook.name.clone()).collect();
        let entries = match kind {
            TargetKind::MutatingWebhookConfiguration | TargetKind::ValidatingWebhookConfiguration => self
                .webhooks
                .into_iter()
                .map(|hook| (hook.name, hook.client_config.unwrap_or_default().into()))
                .collect(),
            TargetKind::CustomResourceDefinition => sole(conversion.webhook.client_config),
            TargetKind::ApiService => sole(service.map(|service| ClientConfig { service: Some(service), ca_bundle })),
            TargetKind::ConfigMap => self
                .data
                .into_iter()
                .map(|(key, text)| (key, Entry { service: None, bundle: text.into_bytes() }))
                .collect(),
        };
        let unfit = insecure.then_some("it sets insecureSkipTLSVerify, which excludes a caBundle; remove that");
        LiveTarget { meta: self.metadata.into(), entries, order, unfit }
    }
}

fn workload(kind: WorkloadKind, object: &Value) -> LiveWorkload {
    let (spec, status) = (&object["spec"], &object["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    let complete = match kind {
        WorkloadKind::Deployment | WorkloadKind::StatefulSet => {
            count("updatedReplicas") >= wanted
                && count("replicas") <= count("updatedReplicas")
                && count("availableReplicas") >= wanted
        }
        WorkloadKind::DaemonSet => {
            count("updatedNumberScheduled").min(count("numberAvailable")) >= count("desiredNumberScheduled")
        }
    };
    let mut secrets = BTreeSet::new();
    find_secrets(&spec["template"]["spec"], &mut secrets);
    LiveWorkload {
        version: object["metadata"]["resourceVersion"].as_str().unwrap_or_default().into(),
        secrets,
        annotations: BTreeMap::deserialize(&spec["template"]["metadata"]["annotations"]).unwrap_or_default(),
        rolled_out: complete && Some(count("observedGeneration")) >= object["metadata"]["generation"].as_i64(),
    }
}

/// Every way in which a pod spec names a Secret that its containers read. Image pull Secrets are not among them.
fn find_secrets(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| find_secrets(item, found)),
        Value::Object(fields) => {
            for (field, inner) in fields {
                let name = match field.as_str() {
                    "secretName" => inner.as_str(),
                    "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" => inner["name"].as_str(),
                    _ => None,
                };
                found.extend(name.map(String::from));
                find_secrets(inner, found);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_template_refers_to_secrets_in_volumes_and_in_the_environment() {
        let pod = json!({
            "imagePullSecrets": [{"name": "pull"}],
            "volumes": [{"secret": {"secretName": "a"}}, {"projected": {"sources": [{"secret": {"name": "b"}}, {"configMap": {"name": "map"}}]}}],
            "initContainers": [{"envFrom": [{"secretRef": {"name": "c"}}]}],
            "containers": [{"env": [{"valueFrom": {"secretKeyRef": {"name": "d", "key": "k"}}}]}],
        });
        let found = workload(WorkloadKind::Deployment, &json!({"spec": {"template": {"spec": pod}}})).secrets;
        assert_eq!(Vec::from_iter(found), ["a", "b", "c", "d"]);
    }

    #[test]
    fn a_rollout_is_done_only_when_no_old_pod_is_left() {
        let done = |status: Value| {
            workload(
                WorkloadKind::Deployment,
                &json!({"metadata": {"generation": 2}, "spec": {"replicas": 2}, "status": status}),
            )
            .rolled_out
        };
        assert!(done(json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 1, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 2, "replicas": 3, "updatedReplicas": 2, "availableReplicas": 2})));
        assert!(!done(json!({"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 1})));
    }
}
