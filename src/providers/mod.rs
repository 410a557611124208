//! The stores and issuers outside the cluster.
//!
//! [`Providers`] hands each task to the provider that its location or issuer names. A provider implements the
//! [`roles`] that it can play. [`shared_reads`], the circuit [`breaker`] and [`credentials`] are there for any
//! provider to use.

mod breaker;
mod caller;
mod credentials;
mod roles;
mod shared_reads;
pub mod vault;

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

pub use self::caller::Caller;
use self::{
    roles::{CertificateIssuer, LeaseIssuer, PersistStore, ValueStore},
    vault::Vault,
};
use crate::{
    api::{BundleKind, Location, RemoteIssuer, VaultConnectionSpec},
    material::Certificate,
    model::{
        Fault, Values,
        expiry::are_same_credentials,
        tasks::{
            AwaitRotation, CertificateCheck, CheckCertificate, CheckLease, Credentials, Fetch, LeaseCheck, Persisted,
            ReadIssuer, ReadPersisted, RenewLease, Renewal, RevokeLease, Sign, SignedCertificate, TakeLease,
            WritePersisted,
        },
    },
};

/// Every provider, with its connections, logins and shared reads. Dropping it ends their background work.
///
/// A method that takes `since` may share a read that began at or after that time.
pub struct Providers {
    vault: Vault,
}

/// What concerns every provider. `object_changed` and `shut_down` name each field, so that a new one cannot be
/// left out by accident.
impl Providers {
    pub fn new(client: kube::Client) -> Self {
        Self { vault: Vault::new(client) }
    }

    /// Takes a VaultConnection from the watch: `None` when deleted, an error when it does not parse.
    /// Returns whether anything changed.
    pub fn set_connection(&self, name: &str, spec: Option<Result<VaultConnectionSpec, Fault>>) -> bool {
        self.vault.set_connection(name, spec)
    }

    /// Takes note of a changed Secret or ConfigMap, and returns the connections that depend on it.
    /// It is called for every such event in the cluster, so it must be cheap.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<String> {
        let Self { vault } = self;
        vault.object_changed(kind, namespace, name)
    }

    pub async fn shut_down(&self) {
        let Self { vault } = self;
        vault.shut_down().await;
    }
}

/// The tasks. Those for `persist` and leases name no provider, because only Vault plays these roles.
impl Providers {
    pub async fn fetch(&self, caller: &Caller, task: &Fetch, since: Instant) -> Result<Arc<Values>, Fault> {
        match &task.location {
            Location::Vault(source) => self.vault.fetch(caller, source, since).await,
        }
    }

    pub async fn read_issuer(
        &self,
        caller: &Caller,
        task: &ReadIssuer,
        since: Instant,
    ) -> Result<Vec<Certificate>, Fault> {
        match &task.issuer {
            RemoteIssuer::Vault(issuer) => self.vault.read_issuer(caller, issuer, since).await,
        }
    }

    pub async fn sign(&self, caller: &Caller, task: &Sign) -> Result<SignedCertificate, Fault> {
        match &task.issuer {
            RemoteIssuer::Vault(issuer) => self.vault.sign(caller, issuer, task).await,
        }
    }

    pub async fn check_certificate(&self, caller: &Caller, task: &CheckCertificate) -> Result<CertificateCheck, Fault> {
        match &task.issuer {
            RemoteIssuer::Vault(issuer) => self.vault.check_certificate(caller, issuer, &task.serial_number).await,
        }
    }

    pub async fn read_persisted(
        &self,
        caller: &Caller,
        task: &ReadPersisted,
        since: Instant,
    ) -> Result<Persisted, Fault> {
        self.vault.read_persisted(caller, task, since).await
    }

    pub async fn write_persisted(&self, caller: &Caller, task: &WritePersisted) -> Result<Persisted, Fault> {
        self.vault.write_persisted(caller, task).await
    }

    pub async fn take_lease(&self, caller: &Caller, task: &TakeLease) -> Result<Credentials, Fault> {
        self.vault.take_lease(caller, task).await
    }

    pub async fn await_rotation(&self, caller: &Caller, task: &AwaitRotation) -> Result<Credentials, Fault> {
        let credentials = self.take_lease(caller, &task.take).await?;
        if credentials.grant.ends.is_none() && are_same_credentials(&credentials.values.fields, &task.held) {
            return Err(Fault::pending("the provider has not replaced the credentials yet"));
        }
        Ok(credentials)
    }

    pub async fn check_lease(&self, caller: &Caller, task: &CheckLease, since: Instant) -> Result<LeaseCheck, Fault> {
        self.vault.check_lease(caller, task, since).await
    }

    pub async fn renew_lease(&self, caller: &Caller, task: &RenewLease) -> Result<Renewal, Fault> {
        self.vault.renew_lease(caller, task).await
    }

    pub async fn revoke_lease(&self, caller: &Caller, task: &RevokeLease) -> Result<(), Fault> {
        self.vault.revoke_lease(caller, task).await
    }
}

/// Ignores poison, because no code in this folder leaves its data half changed while it holds a lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
