//! `auth.appRole`: a role id from the connection, and a secret id from a Secret.

use std::time::Duration;

use futures::future::BoxFuture;
use vaultrs::api::auth::approle::requests::LoginWithApproleRequest;

use super::{LoginMethod, Tenancy};
use crate::{
    api::AppRoleAuth,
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

pub struct AppRole(pub AppRoleAuth);

impl LoginMethod for AppRole {
    fn tenancy(&self) -> Tenancy<'_> {
        Tenancy::Shared
    }

    fn secret(&self) -> Option<ObjectKeys> {
        Some(ObjectKeys::from_key_ref(&self.0.secret_ref, "secret-id"))
    }

    fn client_certificate(&self, _: &Hidden) -> Option<ClientCertificate> {
        None
    }

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>> {
        Box::pin(async move {
            let endpoint = LoginWithApproleRequest {
                mount: auth_mount(self.0.mount.as_deref(), "approle")?,
                role_id: self.0.role_id.clone(),
                secret_id: String::from_utf8_lossy(login.secret.expose()).into_owned(),
            };
            login.send(Request::from_endpoint("login", &endpoint)?).await
        })
    }

    fn pauses_after_refusal(&self) -> Pauses {
        // By default Vault locks an AppRole out after five failures, unless 15 minutes lie between two of them.
        // A corrected Secret does not wait for this pause, because it makes a new identity.
        Pauses { first: Duration::from_secs(10), factor: 6, longest: Duration::from_secs(16 * 60) }
    }

    fn logs_in_after_denial(&self) -> bool {
        // The secret id may be good for only so many logins, and Vault does not say whether it is.
        false
    }

    fn keeps_idle_token(&self) -> bool {
        // Another login would spend a use of the secret id.
        true
    }

    fn invalid_token(&self, login: &Login) -> Fault {
        login.short_lived_tokens()
    }
}
