//! The client that one set of a connection's credentials gives, with the identities that have used it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{
    auth::{Account, Authenticator, Login, LoginMethod, TokenManager},
    engines::kv::NewestVersions,
    http::{CaBundle, Settings, Transport},
    identity::Identity,
};
use crate::{api::VaultConnectionSpec, material::Hidden, model::Fault, sync::lock};

/// An identity that is not used for this long gives up its token.
const IDLE: Duration = Duration::from_secs(3600);

/// What a connection's Secrets and ConfigMaps hold.
#[derive(PartialEq, Eq)]
pub struct ClientCredentials {
    pub ca: Option<CaBundle>,
    /// The values that [`LoginMethod::secret`] names. Empty if it names none.
    pub secret: Hidden,
}

pub struct Client {
    pub credentials: ClientCredentials,
    method: Arc<dyn LoginMethod>,
    pub transport: Arc<Transport>,
    newest_versions: Arc<NewestVersions>,
    /// The key is `None` for the one identity that all namespaces share.
    identities: Mutex<HashMap<Option<Account>, CachedIdentity>>,
}

struct CachedIdentity {
    identity: Arc<Identity>,
    last_used: Instant,
}

impl Client {
    pub fn new(
        connection: &str,
        spec: &VaultConnectionSpec,
        method: Arc<dyn LoginMethod>,
        credentials: ClientCredentials,
        newest_versions: Arc<NewestVersions>,
    ) -> Result<Self, Fault> {
        let transport = Transport::new(Settings {
            connection,
            address: &spec.address,
            allow_plaintext: spec.allow_plaintext == Some(true),
            namespace: spec.namespace.as_deref(),
            ca: credentials.ca.clone(),
            client_certificate: method.client_certificate(&credentials.secret),
        })?;
        Ok(Self { credentials, method, transport: Arc::new(transport), newest_versions, identities: Mutex::default() })
    }

    /// Finds or makes the identity of `account`. A new one does not log in until it sends a request.
    pub fn identity(&self, account: Option<Account>, kube: &kube::Client, tokens: &Arc<TokenManager>) -> Arc<Identity> {
        let mut identities = lock(&self.identities);
        let cached = identities.entry(account).or_insert_with_key(|account| {
            let login = Login {
                account: account.clone(),
                secret: self.credentials.secret.clone(),
                kube: kube.clone(),
                transport: self.transport.clone(),
            };
            let authenticator = Authenticator::new(self.method.clone(), login, tokens.clone());
            let identity = Identity::new(authenticator, self.newest_versions.clone());
            CachedIdentity { identity: Arc::new(identity), last_used: Instant::now() }
        });
        cached.last_used = Instant::now();
        cached.identity.clone()
    }

    /// The one identity of all namespaces, if any has used it.
    pub fn shared_identity(&self) -> Option<Arc<Identity>> {
        lock(&self.identities).get(&None).map(|cached| cached.identity.clone())
    }

    /// Drops old answers and idle identities.
    pub fn sweep(&self, now: Instant) {
        let mut identities = lock(&self.identities);
        for cached in identities.values() {
            cached.identity.reads.sweep(now);
        }
        if !self.method.keeps_idle_token() {
            identities.retain(|_, cached| now < cached.last_used + IDLE);
        }
    }
}
