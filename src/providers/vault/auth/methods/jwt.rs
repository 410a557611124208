//! `auth.jwt`: Vault checks the signature of a ServiceAccount's token itself.

use futures::future::BoxFuture;
use vaultrs::api::auth::oidc::requests::JWTLoginRequest;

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

pub struct Jwt(pub ServiceAccountAuth);

impl LoginMethod for Jwt {
    fn tenancy(&self) -> Tenancy<'_> {
        Tenancy::PerNamespace(&self.0)
    }

    fn secret(&self) -> Option<ObjectKeys> {
        None
    }

    fn client_certificate(&self, _: &Hidden) -> Option<ClientCertificate> {
        None
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            let mount = auth_mount(self.0.mount.as_deref(), "jwt")?;
            let AccountProof { role, jwt } = login.account_proof(&self.0).await?;
            login.send(Request::from_endpoint("login", &JWTLoginRequest { mount, role: Some(role), jwt })?).await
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
