//! The stores and issuers outside the cluster.
//!
//! [`Providers`] hands each task to the provider that its location or issuer names. A provider implements the
//! [`roles`] that it can play. The other files here, such as [`shared_reads`], the circuit [`breaker`] and
//! [`credentials`], are there for any provider to use.

mod allow_list;
mod aws;
mod breaker;
mod caller;
mod client_cache;
mod cluster_issuers;
mod credentials;
mod http_client;
pub mod json;
mod public_roots;
mod read_only;
mod roles;
mod shared_reads;
pub mod sops;
pub mod vault;

use std::{sync::Arc, time::Instant};

use serde::de::DeserializeOwned;

use self::{
    aws::Aws,
    cluster_issuers::{ClusterIssuers, Delegate, Signature},
    roles::{CertificateIssuer, LeaseIssuer, PersistStore, ValueStore},
    sops::Sops,
    vault::Vault,
};
pub use self::{
    caller::Caller,
    public_roots::public_roots,
    read_only::{OwnVault, ReadOnlyProviders},
};
use crate::{
    api::{BundleKind, ConnectionId, ConnectionKind, Location, RemoteIssuer},
    cluster::Cluster,
    material::Certificate,
    model::{
        Fault, PackedValues, Reason,
        domain::DomainAccess,
        expiry::are_same_credentials,
        tasks::{
            AwaitRotation, CertificateCheck, CheckCertificate, CheckLease, Credentials, Fetch, LeaseCheck, Persisted,
            ReadDomain, ReadIssuer, ReadPersisted, RenewLease, Renewal, RevokeLease, Sign, SignedCertificate,
            TakeLease, WritePersisted,
        },
    },
};

/// Every provider, with its connections, logins and shared reads. Dropping it ends their background work.
///
/// A method that takes `since` may share a read that began at or after that time.
pub struct Providers {
    vault: Vault,
    aws: Aws,
    sops: Sops,
    cluster_issuers: ClusterIssuers,
}

/// What concerns every provider. `object_changed` and `shut_down` name each field, so that a new one cannot be
/// left out by accident.
impl Providers {
    pub fn new(cluster: &Cluster, cluster_domain: Arc<str>) -> Self {
        Self {
            vault: Vault::new(cluster.client()),
            aws: Aws::new(cluster.client()),
            sops: Sops::default(),
            cluster_issuers: ClusterIssuers::new(cluster.clone(), cluster_domain),
        }
    }

    pub fn cluster_issuer_changed(&self, name: &str) {
        self.cluster_issuers.forget(name);
    }

    /// Takes the JSON of a connection's spec from the watch, or `None` when it is deleted. Returns whether anything
    /// changed.
    pub fn set_connection(&self, id: &ConnectionId, spec: Option<&str>) -> bool {
        match id.kind {
            ConnectionKind::Vault => self.vault.set_connection(&id.name, spec.map(|spec| parse_spec(id, spec))),
            ConnectionKind::Aws => self.aws.set_connection(&id.name, spec.map(|spec| parse_spec(id, spec))),
        }
    }

    /// Whether a connection's spec, its CA and its credential can be used. A fault to retry means that this could not
    /// be found out.
    pub async fn check_connection(&self, id: &ConnectionId) -> Result<(), Fault> {
        match id.kind {
            ConnectionKind::Vault => self.vault.check_connection(&id.name).await,
            ConnectionKind::Aws => self.aws.check_connection(&id.name).await,
        }
    }

    /// Takes note of a changed Secret or ConfigMap, and returns the connections that depend on it.
    /// It is called for every such event in the cluster, so it must be cheap.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<ConnectionId> {
        let Self { vault, aws, sops: _, cluster_issuers: _ } = self;
        [vault.object_changed(kind, namespace, name), aws.object_changed(kind, namespace, name)].concat()
    }

    pub async fn shut_down(&self) {
        let Self { vault, aws: _, sops: _, cluster_issuers: _ } = self;
        vault.shut_down().await;
    }
}

fn parse_spec<S: DeserializeOwned>(id: &ConnectionId, spec: &str) -> Result<S, Fault> {
    serde_json::from_str(spec)
        .map_err(|error| Fault::stalled(Reason::InvalidConnection, format!("{id} cannot be read: {error}")))
}

/// The tasks. Those for `persist` and leases name no provider, because only Vault plays these roles.
impl Providers {
    pub async fn fetch(&self, caller: &Caller, task: &Fetch, since: Instant) -> Result<Arc<PackedValues>, Fault> {
        let result = match &task.location {
            Location::Vault(secret) => self.vault.fetch(caller, secret, since).await,
            // These futures are boxed, so that they do not add to the size of every other task.
            Location::VaultFolder(folder) => Box::pin(self.vault.fetch(caller, folder, since)).await,
            Location::AwsSecret(secret) => Box::pin(self.aws.fetch(caller, secret, since)).await,
            Location::AwsParameter(parameters) => Box::pin(self.aws.fetch(caller, parameters, since)).await,
            Location::Sops(file) => {
                let keys = sops::KeyServices { vault: &self.vault, aws: &self.aws, caller, since };
                Box::pin(self.sops.open(file, task, keys)).await
            }
        };
        result.or_else(|fault| if task.is_optional && fault.is_absence() { Ok(Arc::default()) } else { Err(fault) })
    }

    pub async fn read_issuer(
        &self,
        caller: &Caller,
        task: &ReadIssuer,
        since: Instant,
    ) -> Result<Vec<Certificate>, Fault> {
        match &task.issuer {
            RemoteIssuer::Vault(issuer) => self.vault.read_issuer(caller, issuer, since).await,
            RemoteIssuer::Cluster(_) => Err(Fault::stalled(
                Reason::Internal,
                "a cluster issuer was read in the wrong way; report this as a bug",
            )),
        }
    }

    pub async fn read_domain(&self, caller: &Caller, task: &ReadDomain, since: Instant) -> Result<DomainAccess, Fault> {
        self.cluster_issuers.read_domain(caller, &task.issuer.name, since).await
    }

    pub async fn sign(&self, caller: &Caller, task: &Sign) -> Result<SignedCertificate, Fault> {
        let issuer = match &task.issuer {
            RemoteIssuer::Vault(issuer) => return self.vault.sign(caller, issuer, task).await,
            RemoteIssuer::Cluster(issuer) => issuer,
        };
        match self.cluster_issuers.sign(caller, &issuer.name, task).await? {
            Signature::Made(signed) => Ok(signed),
            Signature::Delegated { to, task } => {
                let signed = Box::pin(self.sign(&to.caller, &Sign { issuer: to.issuer.clone(), ..*task })).await?;
                self.cluster_issuers.hand_on(caller, &to, signed)
            }
        }
    }

    pub async fn check_certificate(
        &self,
        caller: &Caller,
        task: &CheckCertificate,
        since: Instant,
    ) -> Result<CertificateCheck, Fault> {
        let issuer = match &task.issuer {
            RemoteIssuer::Vault(issuer) => {
                return self.vault.check_certificate(caller, issuer, &task.serial_number).await;
            }
            RemoteIssuer::Cluster(issuer) => issuer,
        };
        let Some(Delegate { issuer, caller, .. }) = self.cluster_issuers.delegate(caller, &issuer.name, since).await?
        else {
            return Ok(CertificateCheck::Valid);
        };
        Box::pin(self.check_certificate(&caller, &CheckCertificate { issuer, ..task.clone() }, since)).await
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
