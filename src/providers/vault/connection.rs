//! A VaultConnection, and the client that its credentials give.

use std::{sync::Arc, time::Instant};

use super::{
    Session,
    auth::{self, LoginMethod},
    client::{Client, ClientCredentials},
    engines::kv::NewestVersions,
    http::CaBundle,
};
use crate::{
    api::{BundleKind, CA_CRT, VaultConnectionSpec},
    material::Hidden,
    model::Fault,
    providers::{client_cache::ClientCache, credentials::ObjectKeys},
};

pub struct Connection {
    pub name: String,
    pub spec: VaultConnectionSpec,
    pub method: Arc<dyn LoginMethod>,
    ca_object: Option<ObjectKeys>,
    login_secret: Option<ObjectKeys>,
    cache: Arc<ClientCache<Client>>,
    /// They outlive the client, because a restore of Vault often calls for new credentials.
    newest_versions: Arc<NewestVersions>,
    /// Why it gives no client. Its rules still answer.
    withheld: Option<Fault>,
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
            withheld: None,
        }
    }

    /// The rules of `spec`, with a person's token. That token goes only to the address that the person has named, under
    /// their own CA, so nothing that `spec` says of either is kept.
    pub fn personal(name: &str, spec: VaultConnectionSpec, session: &Session) -> Self {
        let spec = VaultConnectionSpec {
            address: session.address.clone(),
            // As for the `vault` command, http is the choice of the person who typed it.
            allow_plaintext: Some(true),
            ca_bundle: session.ca.as_ref().map(|pem| String::from_utf8_lossy(pem.expose()).into()),
            ca_bundle_ref: None,
            ..spec
        };
        let method = auth::personal_method(&spec.auth, session.token.clone());
        Self { method, login_secret: None, ..Self::new(name, spec) }
    }

    /// The rules of `spec`, and no way to its Vault.
    pub fn withheld(name: &str, spec: VaultConnectionSpec, why: Fault) -> Self {
        Self { withheld: Some(why), ..Self::new(name, spec) }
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
        self.cache.invalidate();
    }

    /// The client for the current credentials. It stays the same for as long as they do.
    pub async fn client(&self, kube: &kube::Client) -> Result<Arc<Client>, Fault> {
        if let Some(fault) = &self.withheld {
            return Err(fault.clone());
        }
        let client = self.cache.get(|old| self.renewed_client(kube, old)).await;
        client.map_err(|fault| fault.at(format_args!("VaultConnection {}", self.name)))
    }

    async fn renewed_client(&self, kube: &kube::Client, old: Option<Arc<Client>>) -> Result<Arc<Client>, Fault> {
        let credentials = self.read_credentials(kube).await?;
        if let Some(old) = old.filter(|old| old.credentials == credentials) {
            return Ok(old);
        }
        Client::new(&self.name, &self.spec, self.method.clone(), credentials, self.newest_versions.clone())
            .map(Arc::new)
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
        if let Some(client) = self.cache.current() {
            client.sweep(Instant::now());
        }
    }
}

fn without_rules(spec: &VaultConnectionSpec) -> VaultConnectionSpec {
    VaultConnectionSpec { allowed_namespaces: None, allowed_paths: None, allowed_write_paths: None, ..spec.clone() }
}
