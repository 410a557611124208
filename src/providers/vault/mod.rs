//! Logins, KV, PKI and leases.
//!
//! A request passes the connection's [`rules`], finds the [`link`] made from its current credentials, and is
//! sent by one [`identity`] of that link. Whatever is remembered of Vault's answers belongs to the identity,
//! so it is never served to another, and goes when the connection or its credentials change.

mod address;
mod breaker;
pub mod call;
mod cluster;
mod identity;
mod keeper;
mod kv;
mod lease;
mod link;
mod login;
mod mounts;
mod pki;
pub mod push;
mod reply;
mod request;
mod rules;
mod shared;
mod token;
mod transport;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use tokio::task::{JoinHandle, JoinSet};

use self::call::*;
use self::{identity::Identity, keeper::Keeper, link::Connection, rules::Need};
use super::Caller;
use crate::{
    api::{BundleKind, VaultConnectionSpec},
    model::{Fault, Reason},
};

type Connections = Mutex<HashMap<String, Result<Arc<Connection>, Fault>>>;

/// Every connection, login and shared read. Dropping it ends its background work.
pub struct Vaults {
    client: kube::Client,
    connections: Arc<Connections>,
    keeper: Arc<Keeper>,
    upkeep: JoinHandle<()>,
}

impl Vaults {
    pub fn new(client: kube::Client) -> Self {
        let (connections, keeper) = (Arc::default(), Arc::default());
        let upkeep = tokio::spawn(keep_up(Arc::clone(&connections), Arc::clone(&keeper)));
        Self { client, connections, keeper, upkeep }
    }

    /// Takes a VaultConnection from the watch: `None` when deleted, an error when it does not parse.
    /// Returns whether anything changed.
    pub fn set_connection(&self, name: &str, spec: Option<Result<VaultConnectionSpec, Fault>>) -> bool {
        let mut connections = lock(&self.connections);
        let Some(spec) = spec else {
            return connections.remove(name).is_some();
        };
        let old = connections.get(name).map(Result::as_ref);
        if old.is_some_and(|old| old.map(|old| &old.spec) == spec.as_ref()) {
            return false;
        }
        let new = spec.map(|spec| Arc::new(Connection::new(name, spec, old.and_then(Result::ok).map(Arc::as_ref))));
        connections.insert(name.into(), new);
        true
    }

    /// Takes note of a changed Secret or ConfigMap, and returns the connections that depend on it.
    /// It is called for every such event in the cluster, so it must be cheap.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<String> {
        let connections = lock(&self.connections);
        let dependents = connections.values().flatten().filter(|connection| connection.heed(kind, namespace, name));
        dependents.map(|connection| connection.name.clone()).collect()
    }

    /// Callers with one identity share a read that was started at or after `since`, also one still under way.
    pub async fn read(&self, caller: &Caller, read: &VaultRead, since: Instant) -> Result<Answer, Fault> {
        let (path, need) = match read {
            VaultRead::Kv { path, .. } => (path.clone(), Need::Read),
            VaultRead::Persisted { path } => (path.clone(), Need::ReadBack),
            VaultRead::Lease { path, post, .. } => (path.clone(), lease_need(*post)),
            VaultRead::PkiChain { mount, role } => (pki::sign_path(mount, role), Need::Write),
        };
        let answer = async {
            let identity = self.identity(caller, &path, need).await?;
            let fetch = || async {
                identity.transport.check()?;
                match read {
                    VaultRead::Kv { path, version } => kv::read(&identity, path, *version).await,
                    VaultRead::Persisted { path } => kv::persisted(&identity, path).await,
                    VaultRead::Lease { path, grant, .. } => lease::look_up(&identity, path, grant).await,
                    VaultRead::PkiChain { mount, role } => pki::chain(&identity, mount, role).await,
                }
            };
            identity.reads.share(read, since, fetch).await
        };
        Box::pin(answer).await.map_err(|fault| at(fault, &path))
    }

    pub async fn call(&self, caller: &Caller, call: &VaultCall) -> Result<Answer, Fault> {
        let (path, need) = match call {
            VaultCall::Persist { path, .. } => (path.clone(), Need::WriteAndReadBack),
            VaultCall::Sign { mount, role, .. } => (pki::sign_path(mount, role), Need::Write),
            VaultCall::Lease { path, body } => (path.clone(), lease_need(body.is_some())),
            VaultCall::Renew { path, post, .. } | VaultCall::Revoke { path, post, .. } => {
                (path.clone(), lease_need(*post))
            }
        };
        let answer = async {
            let identity = self.identity(caller, &path, need).await?;
            identity.transport.check()?;
            match call {
                VaultCall::Persist { path, over, fields } => kv::persist(&identity, path, *over, fields).await,
                VaultCall::Sign { mount, role, request, profile, life } => {
                    pki::sign(&identity, mount, role, request, profile, *life).await
                }
                VaultCall::Lease { path, body } => lease::take(&identity, path, body.as_deref()).await,
                VaultCall::Renew { path, grant, by, .. } => lease::renew(&identity, path, grant, *by).await,
                VaultCall::Revoke { path, grant, .. } => lease::revoke(&identity, path, grant).await,
            }
        };
        Box::pin(answer).await.map_err(|fault| at(fault, &path))
    }

    /// Revokes the tokens of our own logins, except those that a live lease depends on.
    pub async fn shut_down(&self) {
        self.upkeep.abort();
        let stopping = Fault::retry(Reason::VaultUnavailable, "the controller is stopping");
        lock(&self.connections).values_mut().for_each(|connection| *connection = Err(stopping.clone()));
        self.keeper.revoke_all().await;
    }

    /// The only way to an identity, so nothing is sent or served from memory without passing the rules.
    async fn identity(&self, caller: &Caller, path: &str, need: Need) -> Result<Arc<Identity>, Fault> {
        let name = caller.auth.connection();
        let connection = lock(&self.connections).get(name).cloned().unwrap_or_else(|| {
            let message = format!("VaultConnection {name} does not exist; create it, or set vaultAuth.connection");
            Err(Fault::waiting(Reason::ConnectionMissing, message))
        })?;
        rules::authorise(name, &connection.spec, &caller.namespace, path, need)?;
        let account = rules::account(name, &connection.spec, caller)?;
        Ok(connection.link(&self.client).await?.identity(account, &self.client, &self.keeper))
    }
}

impl Drop for Vaults {
    fn drop(&mut self) {
        self.upkeep.abort();
    }
}

/// Renews and revokes tokens, and lets go of what nobody uses.
async fn keep_up(connections: Arc<Connections>, keeper: Arc<Keeper>) {
    const TICK: Duration = Duration::from_millis(500);
    const TICKS_PER_SWEEP: u32 = 60;
    let mut chores = JoinSet::new();
    loop {
        for _ in 0..TICKS_PER_SWEEP {
            tokio::time::sleep(TICK).await;
            keeper.tend(&mut chores);
        }
        let connections: Vec<_> = lock(&connections).values().flatten().cloned().collect();
        connections.iter().for_each(|connection| connection.sweep());
    }
}

fn lease_need(post: bool) -> Need {
    if post { Need::Write } else { Need::Read }
}

fn at(fault: Fault, path: &str) -> Fault {
    fault.at(format_args!("Vault path {}", path.escape_debug()))
}

/// No section under these locks leaves its data half changed, so poison carries no meaning.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
