//! The five ways to get a token.

use std::sync::Arc;

use http::HeaderValue;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;
use vaultrs::api::{
    auth::{
        approle::requests::LoginWithApproleRequest, kubernetes::requests::LoginWithKubernetesRequest,
        oidc::requests::JWTLoginRequest,
    },
    token::requests::LookupTokenSelfRequest,
};

use super::{
    cluster,
    reply::{Advice, Reply, malformed},
    request::Request,
    rules::Account,
    token::{Issued, Life, Token, end_of},
    transport::Transport,
};
use crate::{
    api::{Auth, ServiceAccountAuth, check_vault_path},
    material::{Hidden, public_digest},
    model::{Fault, Reason},
};

/// The reason of a login that Vault turned down for its credentials.
pub const REFUSED: Reason = Reason::LoginRefused;

const ADVICE: &Advice = &[
    ("no handler for route", "no auth method is mounted there; enable it, or correct the connection's mount"),
    ("invalid role name", "the role does not exist; create it, or set vaultAuth.role"),
    ("could not be found", "the role does not exist; create it, or set vaultAuth.role"),
    ("namespace not authorized", "the role is not bound to this namespace"),
    ("service account name not authorized", "the role is not bound to this ServiceAccount"),
    ("audience", "the role's audience differs from the connection's"),
    ("claim", "the role's bound claims do not match this ServiceAccount"),
    ("subject", "the role's bound subject is not this ServiceAccount"),
    ("algorithm", "the method's jwt_supported_algs lacks the one that signs this cluster's tokens"),
    ("signature", "Vault does not know the key that signs this cluster's tokens"),
    ("secret id", "the role id or the secret id is wrong, used up or expired"),
    ("certificate", "no role accepts the client certificate"),
    ("no chain matching", "no role accepts the client certificate"),
];

pub struct Login {
    pub auth: Auth,
    pub account: Option<Account>,
    pub secret: Hidden,
    pub client: kube::Client,
}

impl Login {
    pub async fn token(&self, transport: &Arc<Transport>) -> Result<Token, Fault> {
        let request = match &self.auth {
            Auth::Token(_) => return self.supplied(transport).await,
            Auth::Kubernetes(method) => {
                let mount = mount(&method.mount, "kubernetes")?;
                let (role, jwt) = self.role_and_jwt(method).await?;
                Request::of("login", &LoginWithKubernetesRequest { mount, role, jwt })?
            }
            Auth::Jwt(method) => {
                let mount = mount(&method.mount, "jwt")?;
                let (role, jwt) = self.role_and_jwt(method).await?;
                Request::of("login", &JWTLoginRequest { mount, role: Some(role), jwt })?
            }
            Auth::AppRole(method) => {
                let (mount, role_id) = (mount(&method.mount, "approle")?, method.role_id.clone());
                let secret_id = String::from_utf8_lossy(self.secret.expose()).into_owned();
                Request::of("login", &LoginWithApproleRequest { mount, role_id, secret_id })?
            }
            // vaultrs sends the role as `cert_name`, which Vault ignores.
            Auth::Cert(method) => {
                let path = format!("auth/{}/login", mount(&method.mount, "cert")?);
                Request::post("login", path, json!({"name": method.role.as_deref().unwrap_or_default()}))
            }
        };
        let (request, asked) = (request.minting(), Timestamp::now());
        let reply = transport.send(&request, None).await?;
        if !reply.is_ok() {
            return Err(self.refusal(&transport.connection, &request.path, &reply));
        }
        let Issued { client_token, accessor, lease_duration, renewable } = Issued::from(&reply)?;
        let ttl = SignedDuration::from_secs(lease_duration.into());
        let life = Life { ends: end_of(asked, lease_duration), ttl, renewable };
        let header = header(client_token.as_bytes()).ok_or_else(malformed)?;
        Ok(Token::new(header, name(&accessor, asked), true, life, transport.clone()))
    }

    async fn role_and_jwt(&self, method: &ServiceAccountAuth) -> Result<(String, String), Fault> {
        let account =
            self.account.as_ref().ok_or_else(|| Fault::stalled(Reason::InvalidVaultAuth, "no ServiceAccount"))?;
        let audience = method.audience.as_deref().unwrap_or("vault");
        Ok((account.role.clone(), cluster::account_token(&self.client, account, audience).await?))
    }

    fn refusal(&self, connection: &str, path: &str, reply: &Reply) -> Fault {
        let who = self.account.as_ref().map_or_else(String::new, |Account { namespace, name, role }| {
            format!(" as role {} with ServiceAccount {namespace}/{name}", role.escape_debug())
        });
        let advice = reply.advice(ADVICE);
        let told = advice.unwrap_or("check the auth method's configuration and the role; Vault's log has the reason");
        let message =
            format!("the login of connection {connection} at {path}{who} fails (HTTP {}): {told}", reply.status);
        match reply.status {
            400 | 401 | 403 => Fault::waiting(REFUSED, message),
            _ if advice.is_some() => Fault::waiting(Reason::LoginFailed, message),
            _ => Fault::retry(Reason::LoginFailed, message),
        }
    }

    /// The user's token needs no login, but its life must be known to renew it.
    async fn supplied(&self, transport: &Arc<Transport>) -> Result<Token, Fault> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Found {
            accessor: String,
            ttl: u32,
            creation_ttl: u32,
            renewable: bool,
        }
        let header = header(self.secret.expose()).ok_or_else(|| self.dead(&transport.connection))?;
        let (request, asked) = (Request::of("lookup-token", &LookupTokenSelfRequest {})?, Timestamp::now());
        let reply = transport.send(&request, Some(&header)).await?;
        let found = match reply.status {
            403 if reply.says("invalid token") => return Err(self.dead(&transport.connection)),
            // Without the default policy a token may not look at itself, and still works.
            403 => Found::default(),
            _ => reply.ok(("read", &request.path), &[])?.data()?,
        };
        let ttl = SignedDuration::from_secs(found.creation_ttl.into());
        let life = Life { ends: end_of(asked, found.ttl), ttl, renewable: found.renewable };
        Ok(Token::new(header, name(&found.accessor, asked), false, life, transport.clone()))
    }

    /// What to say when Vault does not know a token that was only just obtained.
    pub fn dead(&self, connection: &str) -> Fault {
        let message = match cluster::login_secret(&self.auth) {
            Some((namespace, name, _)) if matches!(self.auth, Auth::Token(_)) => {
                format!(
                    "the token of connection {connection} is invalid or expired; replace it in Secret {namespace}/{name}"
                )
            }
            _ => format!(
                "the tokens of connection {connection} stop working at once; check the role's token_num_uses and token_ttl"
            ),
        };
        Fault::waiting(Reason::TokenInvalid, message)
    }
}

fn mount(given: &Option<String>, usual: &str) -> Result<String, Fault> {
    let mount = given.as_deref().unwrap_or(usual).trim_matches('/');
    match check_vault_path(&format!("login/{mount}")) {
        Ok(()) => Ok(mount.into()),
        Err(why) => Err(Fault::stalled(Reason::InvalidConnection, format!("the connection's auth mount {why}"))),
    }
}

fn header(token: &[u8]) -> Option<HeaderValue> {
    let mut header = HeaderValue::from_bytes(token).ok().filter(|header| !header.is_empty())?;
    header.set_sensitive(true);
    Some(header)
}

/// A user's token has the same name after a restart. A batch token has no accessor.
fn name(accessor: &str, obtained: Timestamp) -> String {
    public_digest(if accessor.is_empty() { obtained.to_string() } else { accessor.into() }.as_bytes())
}
