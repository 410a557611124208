//! What a login needs from the API server.

use std::time::Duration;

use k8s_openapi::api::{
    authentication::v1::TokenRequest,
    core::v1::{ConfigMap, Secret, ServiceAccount},
};
use kube::{Api, api::PostParams};
use serde_json::json;

use super::rules::Account;
use crate::{
    api::{Auth, BundleKind, CA_CRT, TLS_CRT, TLS_KEY, VaultConnectionSpec},
    material::{Fields, Hidden},
    model::{Fault, Reason},
};

const DEADLINE: Duration = Duration::from_secs(10);
/// The least that the API server grants.
const ACCOUNT_TOKEN_SECONDS: i64 = 600;

/// What a connection's Secrets and ConfigMaps hold.
#[derive(Clone, PartialEq, Eq)]
pub struct Credentials {
    pub ca: Option<Hidden>,
    /// The token, the secret id, or the client's certificates and key. Empty for the other methods.
    pub secret: Hidden,
}

/// The namespace, name and keys of the Secret that a method logs in with.
pub fn login_secret(auth: &Auth) -> Option<(&str, &str, [Option<&str>; 2])> {
    let (secret, usual_key) = match auth {
        Auth::Kubernetes(_) | Auth::Jwt(_) => return None,
        Auth::Cert(cert) => {
            return Some((&cert.secret_ref.namespace, &cert.secret_ref.name, [Some(TLS_CRT), Some(TLS_KEY)]));
        }
        Auth::AppRole(role) => (&role.secret_ref, "secret-id"),
        Auth::Token(token) => (&token.secret_ref, "token"),
    };
    Some((&secret.namespace, &secret.name, [Some(secret.key.as_deref().unwrap_or(usual_key)), None]))
}

pub async fn credentials(client: &kube::Client, spec: &VaultConnectionSpec) -> Result<Credentials, Fault> {
    let ca = match &spec.ca_bundle_ref {
        Some(at) => {
            let key = at.key.as_deref().unwrap_or(CA_CRT);
            Some(values(client, at.kind, &at.namespace, &at.name, [key]).await?)
        }
        None => spec.ca_bundle.as_deref().map(Hidden::new),
    };
    let secret = match login_secret(&spec.auth) {
        Some((namespace, name, keys)) => {
            values(client, BundleKind::Secret, namespace, name, keys.into_iter().flatten()).await?
        }
        None => Hidden::default(),
    };
    Ok(Credentials { ca, secret })
}

/// The values of `keys`, one a line, without the white space that pasting leaves around them.
async fn values(
    client: &kube::Client,
    kind: BundleKind,
    namespace: &str,
    name: &str,
    keys: impl IntoIterator<Item = &str>,
) -> Result<Hidden, Fault> {
    let object = format!("{kind:?} {namespace}/{name}");
    let data: Fields = match kind {
        BundleKind::Secret => {
            let secret = ask("read", &object, Api::<Secret>::namespaced(client.clone(), namespace).get(name)).await?;
            secret.data.into_iter().flatten().map(|(key, value)| (key, Hidden::new(value.0))).collect()
        }
        BundleKind::ConfigMap => {
            let map = ask("read", &object, Api::<ConfigMap>::namespaced(client.clone(), namespace).get(name)).await?;
            let binary = map.binary_data.into_iter().flatten().map(|(key, value)| (key, Hidden::new(value.0)));
            map.data.into_iter().flatten().map(|(key, value)| (key, Hidden::new(value))).chain(binary).collect()
        }
    };
    let value = |key: &str| {
        let value = data.get(key).map(|value| value.expose().trim_ascii()).filter(|value| !value.is_empty());
        value.ok_or_else(|| {
            Fault::waiting(Reason::CredentialMissing, format!("{object} has no value under {key}; add it"))
        })
    };
    Ok(Hidden::new(keys.into_iter().map(value).collect::<Result<Vec<_>, _>>()?.join(&b'\n')))
}

/// A short-lived token that is good only for `audience`. The controller's own is never used.
pub async fn account_token(client: &kube::Client, account: &Account, audience: &str) -> Result<String, Fault> {
    let object = format!("ServiceAccount {}/{}", account.namespace, account.name);
    let request = json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenRequest",
        "spec": {"audiences": [audience], "expirationSeconds": ACCOUNT_TOKEN_SECONDS},
    });
    let accounts = Api::<ServiceAccount>::namespaced(client.clone(), &account.namespace);
    let params = PostParams::default();
    let create = accounts.create_subresource("token", &account.name, &params, &request);
    let granted: TokenRequest = ask("get a token for", &object, create).await?;
    let token = granted.status.map(|status| status.token);
    token.ok_or_else(|| Fault::retry(Reason::ApiServerFailed, format!("the API server gave no token for {object}")))
}

async fn ask<T>(action: &str, object: &str, request: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
    match tokio::time::timeout(DEADLINE, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) if status.code == 404 => {
            Err(Fault::waiting(Reason::CredentialMissing, format!("{object} does not exist; create it")))
        }
        Ok(Err(kube::Error::Api(status))) if status.code == 403 => Err(Fault::waiting(
            Reason::CredentialMissing,
            format!("the controller may not {action} {object}; grant that in the chart's rbac values"),
        )),
        _ => Err(Fault::retry(Reason::ApiServerFailed, format!("the API server failed to {action} {object}"))),
    }
}
