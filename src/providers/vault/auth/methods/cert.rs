//! `auth.cert`: a TLS client certificate from a Secret.

use futures::future::BoxFuture;
use serde_json::json;

use super::{LoginMethod, Tenancy};
use crate::{
    api::{BundleKind, CertAuth, TLS_CRT, TLS_KEY},
    material::Hidden,
    model::Fault,
    providers::{
        credentials::ObjectKeys,
        vault::{
            auth::{Login, Token, login::auth_mount, pauses::Pauses},
            http::{ClientCertificate, Request},
        },
    },
};

pub struct Cert(pub CertAuth);

impl LoginMethod for Cert {
    fn tenancy(&self) -> Tenancy<'_> {
        Tenancy::Shared
    }

    fn secret(&self) -> Option<ObjectKeys> {
        Some(ObjectKeys {
            kind: BundleKind::Secret,
            namespace: self.0.secret_ref.namespace.clone(),
            name: self.0.secret_ref.name.clone(),
            keys: vec![TLS_CRT.into(), TLS_KEY.into()],
        })
    }

    fn client_certificate(&self, secret: &Hidden) -> Option<ClientCertificate> {
        Some(ClientCertificate { pem: secret.clone(), setting: "auth.cert" })
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            // vaultrs's endpoint sends the role as `cert_name`, which Vault ignores.
            let path = format!("auth/{}/login", auth_mount(self.0.mount.as_deref(), "cert")?);
            let body = json!({"name": self.0.role.as_deref().unwrap_or_default()});
            login.send(Request::post("login", path, body)).await
        })
    }

    fn pauses_after_refusal(&self) -> Pauses {
        Pauses::USUAL
    }

    fn logs_in_after_denial(&self) -> bool {
        true
    }

    fn keeps_idle_token(&self) -> bool {
        false
    }

    fn invalid_token(&self, login: &Login) -> Fault {
        login.short_lived_tokens()
    }
}
