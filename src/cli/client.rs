//! Reads and annotates the SecretSources or ClusterSecretSources in a cluster, for the commands that people run.

use std::time::Duration;

use jiff::Timestamp;
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
};
use serde_json::json;

use super::{ClusterArgs, Error, live::LiveSecretSource};
use crate::{cluster::Resource, material};

/// kube's client would retry for minutes, and a person is waiting.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 500;

/// Where to look, and so for which kind.
pub enum Scope<'a> {
    /// `None` means the namespace of the kubeconfig context.
    Namespace(Option<&'a str>),
    AllNamespaces,
    /// ClusterSecretSources.
    Cluster,
}

pub struct SecretSourceClient {
    client: Client,
    api: Api<DynamicObject>,
    resource: ApiResource,
    /// Where this client looks, in words that can follow "in".
    place: String,
}

impl SecretSourceClient {
    pub async fn connect(cluster: &ClusterArgs, scope: Scope<'_>) -> Result<Self, Error> {
        let client = Client::try_from(cluster.config().await?)?;
        let resource = ApiResource::from(match scope {
            Scope::Namespace(_) | Scope::AllNamespaces => Resource::SECRET_SOURCES,
            Scope::Cluster => Resource::CLUSTER_SOURCES,
        });
        let (api, place) = match scope {
            Scope::Namespace(namespace) => {
                let namespace = namespace.unwrap_or(client.default_namespace()).to_owned();
                (Api::namespaced_with(client.clone(), &namespace, &resource), format!("namespace {namespace}"))
            }
            Scope::AllNamespaces => (Api::all_with(client.clone(), &resource), "any namespace".into()),
            Scope::Cluster => (Api::all_with(client.clone(), &resource), "the cluster".into()),
        };
        Ok(Self { client, api, resource, place })
    }

    pub fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub fn none_found(&self) -> String {
        format!("There is no {} in {}.", self.kind(), self.place)
    }

    pub fn not_found(&self, name: &str) -> Error {
        format!("there is no {} {name} in {}", self.kind(), self.place).into()
    }

    pub async fn get(&self, name: &str) -> Result<Option<LiveSecretSource>, Error> {
        Ok(self.send(self.api.get_opt(name)).await?.map(LiveSecretSource::new))
    }

    /// The object as it is now. `None` if it has been deleted, even if another has its name.
    pub async fn get_again(&self, live: &LiveSecretSource) -> Result<Option<LiveSecretSource>, Error> {
        let found = self.send(self.api_of(live).get_opt(live.name())).await?;
        Ok(found.filter(|object| object.metadata.uid == live.object.metadata.uid).map(LiveSecretSource::new))
    }

    /// Lists the objects that have this name, or all of them.
    pub async fn list(&self, name: Option<&str>) -> Result<Vec<LiveSecretSource>, Error> {
        let mut params = ListParams::default().limit(PAGE_SIZE);
        params.field_selector = name.map(|name| format!("metadata.name={name}"));
        let mut all = Vec::new();
        loop {
            let page = self.send(self.api.list(&params)).await?;
            all.extend(page.items.into_iter().map(LiveSecretSource::new));
            match page.metadata.continue_ {
                Some(token) if !token.is_empty() => params.continue_token = Some(token),
                _ => return Ok(all),
            }
        }
    }

    /// The patch holds the UID, so it fails if the object has been replaced by another of the same name.
    pub async fn annotate(&self, live: &LiveSecretSource, key: &str, value: &str) -> Result<(), Error> {
        let patch = Patch::Merge(json!({"metadata": {"uid": live.object.metadata.uid, "annotations": {key: value}}}));
        let params = PatchParams { field_manager: Some("secretsource-cli".into()), ..Default::default() };
        self.send(self.api_of(live).patch(live.name(), &params, &patch)).await?;
        Ok(())
    }

    /// A client for all namespaces can only list.
    fn api_of(&self, live: &LiveSecretSource) -> Api<DynamicObject> {
        match &live.object.metadata.namespace {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &self.resource),
            None => self.api.clone(),
        }
    }

    /// Waits for a request for a limited time, and puts any failure into words for a person.
    async fn send<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<T, Error> {
        match tokio::time::timeout(REQUEST_TIMEOUT, request).await {
            Ok(Ok(response)) => Ok(response),
            Ok(Err(error)) => Err(explain(error, &self.resource).into()),
            Err(_) => Err(format!("the cluster did not answer within {}s", REQUEST_TIMEOUT.as_secs()).into()),
        }
    }
}

fn explain(error: kube::Error, ApiResource { kind, plural, .. }: &ApiResource) -> String {
    match error {
        // When one object is missing, the message starts with the name of its resource. Any other 404 means that
        // the resource itself is missing.
        kube::Error::Api(status) if status.code == 404 && !status.message.starts_with(&format!("{plural}.")) => {
            format!("the cluster has no {kind}s; is secretsource installed?")
        }
        kube::Error::Api(status) => status.message,
        error => format!("cannot reach the cluster: {}", root_cause(&error)),
    }
}

fn root_cause(mut error: &dyn std::error::Error) -> &dyn std::error::Error {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error
}

/// A value for a request annotation. The time alone would not do, because two requests may fall in the same second.
pub fn new_request_value() -> Result<String, Error> {
    let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ");
    Ok(format!("{time}-{}", material::hex(material::random(3)?.expose())))
}
