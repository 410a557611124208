//! A VaultConnection, which keeps its client in step with the Secrets and ConfigMaps that hold its credentials.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use super::{
    auth::{self, LoginMethod},
    client::{Client, ClientCredentials},
    engines::kv::NewestVersions,
    http::CaBundle,
};
use crate::{
    api::{BundleKind, CA_CRT, VaultConnectionSpec},
    material::Hidden,
    model::{Class, Fault},
    providers::credentials::ObjectKeys,
};

/// Credentials outside a watched namespace change without an event, so they are also read again by age.
const REREAD: Duration = Duration::from_secs(60);
const REREAD_AFTER_FAULT: Duration = Duration::from_secs(2);

pub struct Connection {
    pub name: String,
    pub spec: VaultConnectionSpec,
    pub method: Arc<dyn LoginMethod>,
    ca_object: Option<ObjectKeys>,
    login_secret: Option<ObjectKeys>,
    cache: Arc<ClientCache>,
    /// They outlive the client, because a restore of Vault often calls for new credentials.
    newest_versions: Arc<NewestVersions>,
}

#[derive(Default)]
struct ClientCache {
    /// Counts the events about the objects that hold the credentials.
    changes: AtomicU64,
    latest: tokio::sync::Mutex<Option<CachedClient>>,
}

struct CachedClient {
    /// The count from before the objects were read, so that a change during the read is not missed.
    changes: u64,
    good_until: Instant,
    client: Result<Arc<Client>, Fault>,
}

impl Connection {
    pub fn new(name: &str, spec: VaultConnectionSpec) -> Self {
        let method = auth::login_method(&spec.auth);
        let ca_object = spec.ca_bundle_ref.as_ref().map(|object| ObjectKeys {
            kind: object.kind,
            namespace: object.namespace.clone(),
            name: object.name.clone(),
            keys: vec![object.key.as_deref().unwrap_or(CA_CRT).into()],
        });
        Self {
            name: name.into(),
            spec,
            ca_object,
            login_secret: method.secret(),
            method,
            cache: Arc::default(),
            newest_versions: Arc::default(),
        }
    }

    /// This connection with a new spec. Its client and logins carry over if only the rules differ.
    pub fn edited(&self, spec: VaultConnectionSpec) -> Self {
        let mut edited = Self::new(&self.name, spec);
        if without_rules(&edited.spec) == without_rules(&self.spec) {
            edited.cache = self.cache.clone();
        }
        if edited.spec.address == self.spec.address && edited.spec.namespace == self.spec.namespace {
            edited.newest_versions = self.newest_versions.clone();
        }
        edited
    }

    /// Whether the object holds credentials of this connection.
    pub fn depends_on(&self, kind: BundleKind, namespace: &str, name: &str) -> bool {
        let is_in_object = |keys: &ObjectKeys| keys.is_in(kind, namespace, name);
        self.ca_object.as_ref().is_some_and(is_in_object) || self.login_secret.as_ref().is_some_and(is_in_object)
    }

    pub fn invalidate_credentials(&self) {
        self.cache.changes.fetch_add(1, Ordering::SeqCst);
    }

    /// The client for the current credentials. It stays the same for as long as they do.
    pub async fn client(&self, kube: &kube::Client) -> Result<Arc<Client>, Fault> {
        let mut latest = self.cache.latest.lock().await;
        let changes = self.cache.changes.load(Ordering::SeqCst);
        if let Some(cached) = &*latest
            && cached.changes == changes
            && Instant::now() < cached.good_until
        {
            return cached.client.clone();
        }
        let credentials = self.read_credentials(kube).await;
        let good_for = if credentials.is_ok() { REREAD } else { REREAD_AFTER_FAULT };
        let old_client = latest.take().and_then(|cached| cached.client.ok());
        let client = match (credentials, old_client) {
            (Ok(credentials), Some(old)) if old.credentials == credentials => Ok(old),
            (Ok(credentials), _) => {
                Client::new(&self.name, &self.spec, self.method.clone(), credentials, self.newest_versions.clone())
                    .map(Arc::new)
            }
            // An outage of the API server is no reason to stop using Vault.
            (Err(fault), Some(old)) if fault.class == Class::Retry => Ok(old),
            (Err(fault), _) => Err(fault),
        };
        let client = client.map_err(|fault| fault.at(format_args!("VaultConnection {}", self.name)));
        *latest = Some(CachedClient { changes, good_until: Instant::now() + good_for, client: client.clone() });
        client
    }

    async fn read_credentials(&self, kube: &kube::Client) -> Result<ClientCredentials, Fault> {
        let ca = match &self.ca_object {
            Some(object) => Some(CaBundle::Referenced(object.read(kube).await?)),
            None => self.spec.ca_bundle.as_deref().map(|pem| CaBundle::Inline(Hidden::new(pem))),
        };
        let secret = match &self.login_secret {
            Some(secret) => secret.read(kube).await?,
            None => Hidden::default(),
        };
        Ok(ClientCredentials { ca, secret })
    }

    /// Does nothing while the credentials are being read; the next sweep will do.
    pub fn sweep(&self) {
        self.newest_versions.sweep(Instant::now());
        if let Ok(latest) = self.cache.latest.try_lock()
            && let Some(CachedClient { client: Ok(client), .. }) = &*latest
        {
            client.sweep(Instant::now());
        }
    }
}

fn without_rules(spec: &VaultConnectionSpec) -> VaultConnectionSpec {
    VaultConnectionSpec { allowed_namespaces: None, allowed_paths: None, allowed_write_paths: None, ..spec.clone() }
}
