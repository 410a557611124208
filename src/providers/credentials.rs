//! What a provider needs from the API server to log in: keys of Secrets and ConfigMaps, and ServiceAccount tokens.

use std::time::Duration;

use k8s_openapi::api::{
    authentication::v1::TokenRequest,
    core::v1::{ConfigMap, Secret, ServiceAccount},
};
use kube::{Api, api::PostParams};
use serde_json::json;

use crate::{
    api::{BundleKind, KeyRef},
    material::{Fields, Hidden},
    model::{Fault, Reason},
};

const DEADLINE: Duration = Duration::from_secs(10);
/// The least that the API server grants.
const ACCOUNT_TOKEN_SECONDS: i64 = 600;

/// Some keys of one Secret or ConfigMap.
pub struct ObjectKeys {
    pub kind: BundleKind,
    pub namespace: String,
    pub name: String,
    pub keys: Vec<String>,
}

impl ObjectKeys {
    pub fn from_key_ref(secret: &KeyRef, default_key: &str) -> Self {
        Self {
            kind: BundleKind::Secret,
            namespace: secret.namespace.clone(),
            name: secret.name.clone(),
            keys: vec![secret.key.as_deref().unwrap_or(default_key).into()],
        }
    }

    pub fn is_in(&self, kind: BundleKind, namespace: &str, name: &str) -> bool {
        self.kind == kind && self.namespace == namespace && self.name == name
    }

    /// Returns the values, one a line, without the white space that pasting leaves around them.
    pub async fn read(&self, kube: &kube::Client) -> Result<Hidden, Fault> {
        let object = format!("{:?} {}/{}", self.kind, self.namespace, self.name);
        let data = self.read_object(kube, &object).await?;
        let mut lines = Vec::new();
        for key in &self.keys {
            let value = data.get(key).map(|value| value.expose().trim_ascii()).unwrap_or_default();
            if value.is_empty() {
                let message = format!("{object} has no value under {key}; add it");
                return Err(Fault::waiting(Reason::CredentialMissing, message));
            }
            lines.push(value);
        }
        Ok(Hidden::new(lines.join(&b'\n')))
    }

    async fn read_object(&self, kube: &kube::Client, object: &str) -> Result<Fields, Fault> {
        match self.kind {
            BundleKind::Secret => {
                let secrets = Api::<Secret>::namespaced(kube.clone(), &self.namespace);
                let secret = ask(Action::Read, object, secrets.get(&self.name)).await?;
                Ok(secret
                    .data
                    .unwrap_or_default()
                    .into_iter()
                    .map(|(key, value)| (key, Hidden::new(value.0)))
                    .collect())
            }
            BundleKind::ConfigMap => {
                let maps = Api::<ConfigMap>::namespaced(kube.clone(), &self.namespace);
                let map = ask(Action::Read, object, maps.get(&self.name)).await?;
                let text = map.data.unwrap_or_default().into_iter().map(|(key, value)| (key, Hidden::new(value)));
                let binary = map.binary_data.unwrap_or_default().into_iter();
                Ok(text.chain(binary.map(|(key, value)| (key, Hidden::new(value.0)))).collect())
            }
        }
    }
}

/// Gets a short-lived token that is good only for `audience`. The controller's own token is never used to log in.
pub async fn service_account_token(
    kube: &kube::Client,
    namespace: &str,
    name: &str,
    audience: &str,
) -> Result<String, Fault> {
    let object = format!("ServiceAccount {namespace}/{name}");
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"audiences": [audience], "expirationSeconds": ACCOUNT_TOKEN_SECONDS},
    });
    let accounts = Api::<ServiceAccount>::namespaced(kube.clone(), namespace);
    let params = PostParams::default();
    let create = accounts.create_subresource("token", name, &params, &request);
    let granted: TokenRequest = ask(Action::GetToken, &object, create).await?;
    let token = granted.status.map(|status| status.token);
    token.ok_or_else(|| {
        Fault::retry(
            Reason::ApiServerFailed,
            format!("the API server gave no token for {object}; the controller tries again"),
        )
    })
}

#[derive(Clone, Copy)]
enum Action {
    Read,
    GetToken,
}

impl Action {
    fn verb(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::GetToken => "get a token for",
        }
    }

    /// What to do if the controller lacks the right.
    fn remedy(self) -> &'static str {
        match self {
            Self::Read => "move it into the chart's watchNamespace, or grant that with a Role",
            Self::GetToken => "add its name to the chart's rbac.tokenServiceAccounts",
        }
    }
}

/// Waits for a request, and describes its failure as one to do `action` to `object`.
async fn ask<T>(action: Action, object: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
    let verb = action.verb();
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => {
            Err(Fault::waiting(Reason::CredentialMissing, format!("{object} does not exist; create it")))
        }
        Ok(Err(kube::Error::Api(status))) if status.code == 403 => Err(Fault::waiting(
            Reason::CredentialMissing,
            format!("the controller may not {verb} {object}; {}", action.remedy()),
        )),
        _ => Err(Fault::retry(
            Reason::ApiServerFailed,
            format!("the API server failed to {verb} {object}; the controller tries again"),
        )),
    }
}
