//! `auth.kubernetes`: Vault has the API server review a ServiceAccount's token.

use futures::future::BoxFuture;
use vaultrs::api::auth::kubernetes::requests::LoginWithKubernetesRequest;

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

pub struct Kubernetes(pub ServiceAccountAuth);

impl LoginMethod for Kubernetes {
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
            let mount = auth_mount(self.0.mount.as_deref(), "kubernetes")?;
            let AccountProof { role, jwt } = login.account_proof(&self.0).await?;
            login.send(Request::from_endpoint("login", &LoginWithKubernetesRequest { mount, role, jwt })?).await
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
