//! The parts of a login that the methods have in common.

use std::sync::Arc;

use jiff::Timestamp;

use super::{
    Account, Token,
    token::{IssuedToken, Life, Origin, token_header, token_name},
    uses::Uses,
};
use crate::{
    api::{ServiceAccountAuth, check_vault_path},
    material::Hidden,
    model::{Fault, Reason},
    providers::{
        credentials::service_account_token,
        vault::http::{Advice, Bearer, Request, Response, Transport, malformed},
    },
};

/// What Vault says when it turns a login down. The first phrase that is found counts, whatever the method.
const ADVICE: &Advice = &[
    ("no handler for route", "no auth method is mounted there; enable it, or correct the connection's mount"),
    ("invalid role name", "the role does not exist; create it, or set vaultAuth.role"),
    ("could not be found", "the role does not exist; create it, or set vaultAuth.role"),
    ("namespace not authorized", "the role is not bound to this namespace; add it to bound_service_account_namespaces"),
    (
        "service account name not authorized",
        "the role is not bound to this ServiceAccount; add it to bound_service_account_names",
    ),
    ("audience", "the role's audience differs from the connection's; make them equal"),
    ("claim", "the role's bound claims do not match this ServiceAccount; correct its bound_claims"),
    ("subject", "the role's bound subject is not this ServiceAccount; correct its bound_subject"),
    ("algorithm", "the method's jwt_supported_algs lacks the algorithm that signs this cluster's tokens; add it"),
    (
        "signature",
        "Vault does not know the key that signs this cluster's tokens; check the auth method's configuration",
    ),
    (
        "secret id",
        "the role id or the secret id is wrong, used up or expired; check the connection's roleId, and the secret id in its Secret",
    ),
    ("certificate", "no role accepts the client certificate; check the roles of the cert auth method"),
    ("no chain matching", "no role accepts the client certificate; check the roles of the cert auth method"),
];

/// What a method has at hand to log one identity in.
pub struct Login {
    /// `None` if all namespaces share the identity.
    pub account: Option<Account>,
    /// The values that [`super::LoginMethod::secret`] names.
    pub secret: Hidden,
    pub kube: kube::Client,
    pub transport: Arc<Transport>,
}

/// The role to ask for, and the ServiceAccount's token that proves the right to it.
pub struct AccountProof {
    pub role: String,
    pub jwt: String,
}

impl Login {
    pub async fn account_proof(&self, settings: &ServiceAccountAuth) -> Result<AccountProof, Fault> {
        let Some(account) = &self.account else {
            return Err(Fault::stalled(Reason::InvalidVaultAuth, "no ServiceAccount"));
        };
        let audience = settings.audience.as_deref().unwrap_or("vault");
        let jwt = service_account_token(&self.kube, &account.namespace, &account.name, audience).await?;
        Ok(AccountProof { role: account.role.clone(), jwt })
    }

    /// Sends a login request, and returns the token that Vault issues.
    pub async fn send(&self, request: Request) -> Result<Token, Fault> {
        let request = request.not_repeatable();
        let asked = Timestamp::now();
        let response = self.transport.send(&request, &Bearer::default()).await?;
        if !response.is_success() {
            return Err(self.failure(&request, &response));
        }
        let issued = IssuedToken::parse(&response)?;
        let header = token_header(issued.client_token.as_bytes()).filter(|header| !header.is_empty());
        let header = header.ok_or_else(malformed)?;
        let life = Life::of(&issued, asked);
        let name = token_name(&issued.accessor, asked);
        let token = Token::new(header, name, Origin::Login, life, Uses::of(issued.num_uses), self.transport.clone());
        token.note_index(&response);
        Ok(token)
    }

    /// The fault for a login that works, but gives tokens that do not.
    pub fn short_lived_tokens(&self) -> Fault {
        let message = format!(
            "the tokens of connection {} stop working at once; check the role's token_ttl and token_bound_cidrs",
            self.transport.connection
        );
        Fault::waiting(Reason::TokenInvalid, message)
    }

    fn failure(&self, request: &Request, response: &Response) -> Fault {
        let who = match &self.account {
            Some(Account { namespace, name, role }) => {
                format!(" as role {} with ServiceAccount {namespace}/{name}", role.escape_debug())
            }
            None => String::new(),
        };
        let advice = response.advice(ADVICE);
        let message = format!(
            "the login of connection {} at {}{who} fails (HTTP {}): {}",
            self.transport.connection,
            request.path,
            response.status,
            advice.unwrap_or("check the auth method's configuration and the role; Vault's log has the reason")
        );
        match response.status {
            400 | 401 | 403 => Fault::waiting(Reason::LoginRefused, message),
            _ if advice.is_some() => Fault::waiting(Reason::LoginFailed, message),
            _ => Fault::retry(Reason::LoginFailed, message),
        }
    }
}

/// Where a method is mounted, without slashes at its ends.
pub fn auth_mount(configured: Option<&str>, default: &str) -> Result<String, Fault> {
    let mount = configured.unwrap_or(default).trim_matches('/');
    // The check refuses some first parts, such as `identity`. Below `auth/` they are harmless, hence the prefix.
    match check_vault_path(&format!("login/{mount}")) {
        Ok(()) => Ok(mount.into()),
        Err(why) => Err(Fault::stalled(Reason::InvalidConnection, format!("the connection's auth mount {why}"))),
    }
}
