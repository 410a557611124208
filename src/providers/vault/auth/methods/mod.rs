//! The login methods, one file for each kind of credential. Nothing outside this folder knows which one a connection uses.

mod app_role;
mod cert;
mod personal;
mod service_account;
mod token;

use std::sync::Arc;

use futures::future::BoxFuture;

use self::service_account::{Backend, ServiceAccount};
use super::{Login, Token, pauses::Pauses};
use crate::{
    api::{Auth, ServiceAccountAuth},
    material::Hidden,
    model::Fault,
    providers::{credentials::ObjectKeys, vault::http::ClientCertificate},
};

pub fn login_method(auth: &Auth) -> Arc<dyn LoginMethod> {
    match auth.clone() {
        Auth::Kubernetes(settings) => Arc::new(ServiceAccount { backend: Backend::Kubernetes, settings }),
        Auth::Jwt(settings) => Arc::new(ServiceAccount { backend: Backend::Jwt, settings }),
        Auth::AppRole(settings) => Arc::new(app_role::AppRole(settings)),
        Auth::Cert(settings) => Arc::new(cert::Cert(settings)),
        Auth::Token(settings) => Arc::new(token::UserToken(settings)),
    }
}

/// A person's own token, in place of the login that `auth` describes.
pub fn personal_method(auth: &Auth, token: Hidden) -> Arc<dyn LoginMethod> {
    Arc::new(personal::Personal { token, replaces: login_method(auth) })
}

/// All that differs between login methods. There are no defaults, so a new method must decide each point.
pub trait LoginMethod: Send + Sync {
    fn tenancy(&self) -> Tenancy<'_>;

    /// The Secret that it logs in with. When the values change, every identity of the connection is made anew.
    fn secret(&self) -> Option<ObjectKeys>;

    /// The certificate to present in each TLS handshake, given the values of its Secret.
    fn client_certificate(&self, secret: &Hidden) -> Option<ClientCertificate>;

    fn log_in<'a>(&'a self, login: &'a Login) -> BoxFuture<'a, Result<Token, Fault>>;

    /// How long to wait after Vault has turned the credentials down.
    fn pauses_after_refusal(&self) -> Pauses;

    /// Whether a denied path is worth a new login, in case the role has a new policy.
    fn logs_in_after_denial(&self) -> bool;

    /// Whether a token that nobody uses is still renewed, in place of being given up.
    fn keeps_idle_token(&self) -> bool;

    /// The fault for a token that is invalid although it was only just obtained.
    fn invalid_token(&self, login: &Login) -> Fault;
}

/// Whether Vault can tell namespaces apart. If it cannot, a connection allows no path until it lists one.
#[derive(Clone, Copy)]
pub enum Tenancy<'a> {
    /// Each namespace logs in as one of its own ServiceAccounts, with these defaults.
    PerNamespace(&'a ServiceAccountAuth),
    /// All namespaces share one identity.
    Shared,
}
