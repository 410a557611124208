//! HashiCorp Vault: KV, PKI, leases and transit.
//!
//! Each task becomes an operation of one of the [`engines`], and takes this way:
//!
//! 1. The [`gate`] finds the caller's [`connection`] and checks its [`rules`].
//! 2. The connection gives the [`client`] that was made from its current credentials.
//! 3. The client gives the caller's [`identity`], which logs in by [`auth`] and sends requests by [`http`].
//!
//! Whatever is remembered of Vault's answers belongs to the identity. So it is never served to another, and it goes
//! when the connection or its credentials change.

mod auth;
mod client;
mod connection;
mod engines;
mod gate;
mod http;
mod identity;
pub mod push;
mod read_only;
mod rules;
mod session;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::task::{JoinHandle, JoinSet};

pub use self::session::Session;
use self::{auth::TokenManager, connection::Connection};
use crate::{
    api::{BundleKind, ConnectionId, ConnectionKind, VaultConnectionSpec},
    model::{Fault, Reason},
    sync::lock,
};

/// Each VaultConnection by its name, or why it cannot be used.
type Connections = Mutex<HashMap<String, Result<Arc<Connection>, Fault>>>;

/// Every connection, login and shared read. Dropping it ends its background work.
pub struct Vault {
    kube: kube::Client,
    connections: Arc<Connections>,
    tokens: Arc<TokenManager>,
    maintenance: JoinHandle<()>,
    /// See [`read_only`].
    is_read_only: bool,
}

impl Vault {
    pub fn new(kube: kube::Client) -> Self {
        let connections = Arc::new(Connections::default());
        let tokens = Arc::new(TokenManager::default());
        let maintenance = tokio::spawn(maintain(connections.clone(), tokens.clone()));
        Self { kube, connections, tokens, maintenance, is_read_only: false }
    }

    /// Returns whether anything changed.
    pub fn set_connection(&self, name: &str, spec: Option<Result<VaultConnectionSpec, Fault>>) -> bool {
        let mut connections = lock(&self.connections);
        let Some(spec) = spec else {
            return connections.remove(name).is_some();
        };
        let new = match (connections.get(name), spec) {
            (Some(Ok(old)), Ok(spec)) if old.spec == spec => return false,
            (Some(Err(old)), Err(fault)) if *old == fault => return false,
            (Some(Ok(old)), Ok(spec)) => Ok(old.edited(spec)),
            (_, Ok(spec)) => Ok(Connection::new(name, spec)),
            (_, Err(fault)) => Err(fault),
        };
        connections.insert(name.into(), new.map(Arc::new));
        true
    }

    /// Returns the connections that have credentials in this object. They read them again before their next use.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<ConnectionId> {
        let mut dependents = Vec::new();
        for connection in lock(&self.connections).values().flatten() {
            if connection.depends_on(kind, namespace, name) {
                connection.invalidate_credentials();
                dependents.push(ConnectionKind::Vault.named(&connection.name));
            }
        }
        dependents
    }

    /// Revokes the tokens of our own logins, except those that a live lease depends on.
    pub async fn shut_down(&self) {
        self.maintenance.abort();
        for connection in lock(&self.connections).values_mut() {
            *connection = Err(Fault::retry(Reason::VaultUnavailable, "the controller is stopping"));
        }
        self.tokens.revoke_all().await;
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        self.maintenance.abort();
    }
}

/// Renews and revokes tokens, and drops the identities and answers that nobody uses.
async fn maintain(connections: Arc<Connections>, tokens: Arc<TokenManager>) {
    const TICK: Duration = Duration::from_millis(500);
    const TICKS_PER_SWEEP: u32 = 60;
    let mut requests = JoinSet::new();
    loop {
        for _ in 0..TICKS_PER_SWEEP {
            tokio::time::sleep(TICK).await;
            tokens.start_due_requests(&mut requests);
        }
        let usable: Vec<_> = lock(&connections).values().flatten().cloned().collect();
        for connection in usable {
            connection.sweep();
        }
    }
}
