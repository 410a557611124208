//! SecretSources in a cluster, for the commands that people run.

use std::{error::Error as _, time::Duration};

use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ClusterArgs, Error};
use crate::api::{SecretSource, SecretSourceSpec, SecretSourceStatus};

/// The client retries for minutes by itself, and a person is waiting.
const DEADLINE: Duration = Duration::from_secs(30);
const PAGE: u32 = 500;

pub struct Remote {
    api: Api<DynamicObject>,
    /// `None` for all of them.
    pub namespace: Option<String>,
}

/// One SecretSource. A spec that this version cannot read still has a status to show.
pub struct Seen {
    pub object: DynamicObject,
    pub spec: Option<SecretSourceSpec>,
    pub status: SecretSourceStatus,
}

impl Seen {
    pub fn new(object: DynamicObject) -> Self {
        let part = |name| object.data.get(name).unwrap_or(&Value::Null);
        let unseen = || SecretSourceStatus { observed_generation: -1, ..Default::default() };
        let status = SecretSourceStatus::deserialize(part("status")).unwrap_or_else(|_| unseen());
        Self { spec: SecretSourceSpec::deserialize(part("spec")).ok(), status, object }
    }

    pub fn title(&self) -> String {
        let metadata = &self.object.metadata;
        format!(
            "{}/{}",
            metadata.namespace.as_deref().unwrap_or_default(),
            metadata.name.as_deref().unwrap_or_default()
        )
    }

    pub fn is_suspended(&self) -> bool {
        self.object.data.pointer("/spec/suspend") == Some(&Value::Bool(true))
    }

    pub fn was_reconciled(&self) -> bool {
        self.status.observed_generation > 0
    }

    /// Whether the status is about the spec as it is now.
    pub fn is_current(&self) -> bool {
        self.object.metadata.generation == Some(self.status.observed_generation)
    }
}

impl Remote {
    pub async fn connect(cluster: &ClusterArgs, namespace: Option<&str>, all: bool) -> Result<Self, Error> {
        let config = cluster.config().await?;
        let namespace = (!all).then(|| namespace.unwrap_or(&config.default_namespace).to_owned());
        let (client, resource) = (Client::try_from(config)?, ApiResource::erase::<SecretSource>(&()));
        let api = match &namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        };
        Ok(Self { api, namespace })
    }

    pub async fn get(&self, name: &str) -> Result<Option<Seen>, Error> {
        Ok(answer(self.api.get_opt(name)).await?.map(Seen::new))
    }

    pub async fn need(&self, name: &str) -> Result<Seen, Error> {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        self.get(name).await?.ok_or_else(|| format!("there is no SecretSource {name} in namespace {namespace}").into())
    }

    pub async fn list(&self, name: Option<&str>) -> Result<Vec<Seen>, Error> {
        let mut params = ListParams::default().limit(PAGE);
        params.field_selector = name.map(|name| format!("metadata.name={name}"));
        let mut all = Vec::new();
        loop {
            let page = answer(self.api.list(&params)).await?;
            all.extend(page.items.into_iter().map(Seen::new));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(all);
            }
        }
    }

    /// Fails if the object has been replaced by another of its name.
    pub async fn annotate(&self, seen: &Seen, key: &str, value: &str) -> Result<(), Error> {
        let metadata = &seen.object.metadata;
        let patch = Patch::Merge(json!({"metadata": {"uid": metadata.uid, "annotations": {key: value}}}));
        let params = PatchParams { field_manager: Some("secretsource-cli".into()), ..Default::default() };
        answer(self.api.patch(metadata.name.as_deref().unwrap_or_default(), &params, &patch)).await.map(drop)
    }
}

async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
    let late = |_| format!("the cluster did not answer within {}s", DEADLINE.as_secs());
    tokio::time::timeout(DEADLINE, request).await.map_err(late)?.map_err(|error| match error {
        kube::Error::Api(status) if status.code == 404 && !status.message.starts_with("secretsources.") => {
            "the cluster has no SecretSources; is secretsource installed?".into()
        }
        kube::Error::Api(status) => status.message.into(),
        error => {
            let cause = std::iter::successors(error.source(), |cause| (*cause).source()).last();
            format!("cannot reach the cluster: {}", cause.unwrap_or(&error)).into()
        }
    })
}
