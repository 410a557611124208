//! `auth.kubernetes` and `auth.jwt`, which both log in with a ServiceAccount's token.

use futures::future::BoxFuture;
use vaultrs::api::auth::{kubernetes::requests::LoginWithKubernetesRequest, oidc::requests::JWTLoginRequest};

use super::{LoginMethod, Tenancy};
use crate::{
    api::ServiceAccountAuth,
    material::Hidden,
    model::Fault,
    providers::{
        credentials::ObjectKeys,
        vault::{
            auth::{
                Login, Token,
                login::{AccountProof, auth_mount},
                pauses::Pauses,
            },
            http::{ClientCertificate, Request},
        },
    },
};

pub struct ServiceAccount {
    pub backend: Backend,
    pub settings: ServiceAccountAuth,
}

/// The auth method in Vault that checks the token.
#[derive(Clone, Copy)]
pub enum Backend {
    /// Vault has the API server review it.
    Kubernetes,
    /// Vault checks its signature itself.
    Jwt,
}

impl Backend {
    fn default_mount(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubernetes",
            Self::Jwt => "jwt",
        }
    }
}

impl LoginMethod for ServiceAccount {
    fn tenancy(&self) -> Tenancy<'_> {
        Tenancy::PerNamespace(&self.settings)
    }

    fn secret(&self) -> Option<ObjectKeys> {
        None
    }

    fn client_certificate(&self, _: &Hidden) -> Option<ClientCertificate> {
        None
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            let mount = auth_mount(self.settings.mount.as_deref(), self.backend.default_mount())?;
            let AccountProof { role, jwt } = login.account_proof(&self.settings).await?;
            let request = match self.backend {
                Backend::Kubernetes => {
                    Request::from_endpoint("login", &LoginWithKubernetesRequest { mount, role, jwt })?
                }
                Backend::Jwt => Request::from_endpoint("login", &JWTLoginRequest { mount, role: Some(role), jwt })?,
            };
            login.send(request).await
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
