//! The stores and issuers outside the cluster.

pub mod vault;

use std::{sync::Arc, time::Instant};

use self::vault::{
    Vaults,
    call::{Answer, VaultCall, VaultRead},
};
use crate::{
    api::{BundleKind, Location, RemoteIssuer, SecretSourceSpec, VaultAuth, VaultConnectionSpec},
    material::Certificate,
    model::{
        Fault, Owner, Reason, Values,
        state::{LeaseMethod, LeaseRef},
        tasks::*,
    },
};

/// On whose behalf a provider is asked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    namespace: String,
    auth: VaultAuth,
}

impl Caller {
    pub fn new(owner: &Owner, spec: &SecretSourceSpec) -> Self {
        Self { namespace: owner.namespace.to_string(), auth: spec.vault_auth.clone().unwrap_or_default() }
    }

    pub fn uses_connection(&self, name: &str) -> bool {
        self.auth.connection() == name
    }
}

/// Every provider, with its connections, logins and shared reads. Dropping it ends their background work.
///
/// A method that takes `since` may share a read that began at or after that time.
pub struct Providers {
    vault: Vaults,
}

macro_rules! expect {
    ($answer:expr, $pattern:pat => $value:expr) => {
        match $answer.await? {
            $pattern => Ok($value),
            _ => Err(Fault::retry(Reason::Internal, "the wrong kind of answer")),
        }
    };
}

impl Providers {
    pub fn new(client: kube::Client) -> Self {
        Self { vault: Vaults::new(client) }
    }

    /// Takes a VaultConnection from the watch: `None` when deleted, an error when it does not parse.
    /// Returns whether anything changed.
    pub fn set_connection(&self, name: &str, spec: Option<Result<VaultConnectionSpec, Fault>>) -> bool {
        self.vault.set_connection(name, spec)
    }

    /// Takes note of a changed Secret or ConfigMap, and returns the connections that depend on it.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<String> {
        self.vault.object_changed(kind, namespace, name)
    }

    pub async fn shut_down(&self) {
        self.vault.shut_down().await;
    }

    pub async fn fetch(&self, caller: &Caller, task: &Fetch, since: Instant) -> Result<Arc<Values>, Fault> {
        let Location::Vault(source) = &task.location;
        let read = VaultRead::Kv { path: source.path.clone(), version: source.version };
        expect!(self.vault.read(caller, &read, since), Answer::Kv(values) => values)
    }

    pub async fn read_persisted(
        &self,
        caller: &Caller,
        task: &ReadPersisted,
        since: Instant,
    ) -> Result<Persisted, Fault> {
        let read = VaultRead::Persisted { path: task.path.clone() };
        expect!(self.vault.read(caller, &read, since), Answer::Persisted(held) => held)
    }

    pub async fn write_persisted(&self, caller: &Caller, task: &WritePersisted) -> Result<Persisted, Fault> {
        let call = VaultCall::Persist { path: task.path.clone(), over: task.over, fields: task.fields.clone() };
        expect!(self.vault.call(caller, &call), Answer::Persisted(held) => held)
    }

    pub async fn read_issuer(
        &self,
        caller: &Caller,
        task: &ReadIssuer,
        since: Instant,
    ) -> Result<Vec<Certificate>, Fault> {
        let RemoteIssuer::Vault(pki) = task.issuer.clone();
        let read = VaultRead::PkiChain { mount: pki.mount, role: pki.role };
        expect!(self.vault.read(caller, &read, since), Answer::Chain(chain) => chain)
    }

    pub async fn sign(&self, caller: &Caller, task: &Sign) -> Result<Vec<Certificate>, Fault> {
        let Sign { issuer: RemoteIssuer::Vault(pki), request, profile, life, .. } = task.clone();
        let call = VaultCall::Sign { mount: pki.mount, role: pki.role, request, profile, life };
        expect!(self.vault.call(caller, &call), Answer::Chain(chain) => chain)
    }

    pub async fn take_lease(&self, caller: &Caller, task: &TakeLease) -> Result<Credentials, Fault> {
        let call = VaultCall::Lease { path: task.path.clone(), body: task.body.clone() };
        expect!(self.vault.call(caller, &call), Answer::Lease(grant, values) => Credentials { grant, values })
    }

    pub async fn check_lease(&self, caller: &Caller, task: &CheckLease, since: Instant) -> Result<LeaseCheck, Fault> {
        let LeaseRef { path, method, grant } = task.lease.clone();
        let read = VaultRead::Lease { path, post: method == LeaseMethod::Post, grant: Box::new(grant) };
        expect!(self.vault.read(caller, &read, since), Answer::Revoked(gone) => if gone { LeaseCheck::Gone } else { LeaseCheck::Alive })
    }

    pub async fn renew_lease(&self, caller: &Caller, task: &RenewLease) -> Result<Renewal, Fault> {
        let LeaseRef { path, method, grant } = task.lease.clone();
        let call = VaultCall::Renew { path, post: method == LeaseMethod::Post, grant, by: jiff::SignedDuration::ZERO };
        expect!(self.vault.call(caller, &call), Answer::Renewed(grant) => grant.map_or(Renewal::Gone, Renewal::Granted))
    }

    pub async fn revoke_lease(&self, caller: &Caller, task: &RevokeLease) -> Result<(), Fault> {
        let LeaseRef { path, method, grant } = task.lease.clone();
        let call = VaultCall::Revoke { path, post: method == LeaseMethod::Post, grant };
        expect!(self.vault.call(caller, &call), Answer::Done => ())
    }
}
