//! The providers as a person can use them: with their own Vault token, and only to read.
//!
//! A pending fault means that this person cannot get the answer. Any other fault is one that the controller would meet too.

use std::{sync::Arc, time::Instant};

use super::{
    Caller, Providers,
    aws::Aws,
    cluster_issuers::ClusterIssuers,
    parse_spec,
    sops::Sops,
    vault::{Session, Vault},
};
use crate::{
    api::{ConnectionId, ConnectionKind, VaultConnectionSpec},
    cluster::Cluster,
    material::Certificate,
    model::{
        Class, Fault, PackedValues, Reason,
        tasks::{Fetch, Persisted, ReadIssuer, ReadPersisted, TakeLease, WritePersisted},
    },
};

/// A person's access to Vault.
pub struct OwnVault {
    pub session: Option<Session>,
    /// The VaultConnections that lead to the session's Vault under another address.
    pub connections: Vec<String>,
}

impl OwnVault {
    /// Reading another Vault than the connection's would give wrong answers.
    fn session_for(&self, name: &str, spec: &VaultConnectionSpec) -> Result<&Session, Fault> {
        match &self.session {
            None => Err(Fault::pending("set VAULT_ADDR and VAULT_TOKEN to have it read")),
            Some(session) if session.is_at(&spec.address) || self.connections.iter().any(|each| each == name) => {
                Ok(session)
            }
            Some(_) => Err(Fault::pending(format!(
                "VaultConnection {name} has another address than VAULT_ADDR; if both lead to the same Vault, add \
                 --vault-connection {name}"
            ))),
        }
    }
}

pub struct ReadOnlyProviders {
    providers: Providers,
    own_vault: OwnVault,
    /// Equal reads share one request.
    started: Instant,
}

impl ReadOnlyProviders {
    pub fn new(cluster: &Cluster, cluster_domain: Arc<str>, own_vault: OwnVault) -> Self {
        let providers = Providers {
            vault: Vault::read_only(cluster.client()),
            aws: Aws::offline(cluster.client()),
            sops: Sops::default(),
            cluster_issuers: ClusterIssuers::new(cluster.clone(), cluster_domain),
        };
        Self { providers, own_vault, started: Instant::now() }
    }

    /// Takes the JSON of a connection's spec, or why it could not be read.
    pub fn set_connection(&self, id: &ConnectionId, spec: Result<String, Fault>) {
        let Providers { vault, aws, .. } = &self.providers;
        match id.kind {
            ConnectionKind::Vault => match spec.and_then(|spec| parse_spec(id, &spec)) {
                Ok(spec) => {
                    let session = self.own_vault.session_for(&id.name, &spec);
                    vault.set_personal_connection(&id.name, spec, session);
                }
                Err(fault) => {
                    vault.set_connection(&id.name, Some(Err(fault)));
                }
            },
            ConnectionKind::Aws => {
                aws.set_connection(&id.name, Some(spec.and_then(|spec| parse_spec(id, &spec))));
            }
        }
    }

    pub async fn fetch(&self, caller: &Caller, task: &Fetch) -> Result<Arc<PackedValues>, Fault> {
        self.providers.fetch(caller, task, self.started).await.map_err(|fault| classify(caller, fault))
    }

    pub async fn read_persisted(&self, caller: &Caller, task: &ReadPersisted) -> Result<Persisted, Fault> {
        self.providers.read_persisted(caller, task, self.started).await.map_err(|fault| classify(caller, fault))
    }

    pub async fn read_issuer(&self, caller: &Caller, task: &ReadIssuer) -> Result<Vec<Certificate>, Fault> {
        self.providers.read_issuer(caller, task, self.started).await.map_err(|fault| classify(caller, fault))
    }

    /// Why the connection's rules would not allow it. The gate sends nothing for this.
    pub async fn refusal_of_write(&self, caller: &Caller, task: &WritePersisted) -> Option<Fault> {
        self.providers.write_persisted(caller, task).await.err().filter(|fault| !fault.is_pending())
    }

    /// The same for a lease.
    pub async fn refusal_of_lease(&self, caller: &Caller, task: &TakeLease) -> Option<Fault> {
        self.providers.take_lease(caller, task).await.err().filter(|fault| !fault.is_pending())
    }
}

/// Makes a fault pending if it comes from the person's token or their way to Vault, which are not the controller's.
fn classify(caller: &Caller, fault: Fault) -> Fault {
    let is_personal = match fault.reason {
        Reason::PermissionDenied | Reason::TokenInvalid | Reason::InvalidConnection => true,
        // A stalled one is about an age key.
        Reason::CredentialInvalid => fault.class != Class::Stalled,
        _ => fault.class == Class::Retry,
    };
    if !is_personal {
        return fault;
    }
    let fault = Session::reword(fault, caller.connection(ConnectionKind::Vault));
    Fault::pending(format!("with your token, {fault}"))
}
