//! AWS: Secrets Manager, the parameters of Systems Manager, and KMS.
//!
//! A request takes the same way as one to Vault. [`Aws::identity`] checks the connection's [`rules`], and only then gives
//! the caller's [`identity`], which holds its credentials and all that is remembered for it. The [`transport`] signs and
//! sends. The credentials of the node or of the controller's own Pod are never looked for.

mod connection;
mod failure;
mod identity;
mod kms;
mod parameters;
mod rules;
mod secrets;
mod service;
mod sts;
mod transport;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::task::JoinHandle;

use self::{connection::Connection, identity::Identity, rules::Resource};
use super::Caller;
use crate::{
    api::{AwsConnectionSpec, BundleKind, ConnectionId, ConnectionKind},
    model::{Fault, Reason},
    sync::lock,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// Each AwsConnection by its name, or why it cannot be used.
type Connections = Mutex<HashMap<String, Result<Arc<Connection>, Fault>>>;

/// Every connection, login and shared read. Dropping it ends its background work.
pub struct Aws {
    kube: kube::Client,
    connections: Arc<Connections>,
    sweeping: JoinHandle<()>,
    /// It applies the rules, and never logs in.
    is_offline: bool,
}

impl Aws {
    pub fn new(kube: kube::Client) -> Self {
        let connections = Arc::new(Connections::default());
        Self { kube, sweeping: tokio::spawn(sweep(connections.clone())), connections, is_offline: false }
    }

    /// For a person's command, which has no identity in AWS. What the rules allow ends in a pending fault.
    pub fn offline(kube: kube::Client) -> Self {
        let mut aws = Self::new(kube);
        aws.is_offline = true;
        aws
    }

    /// Returns whether anything changed.
    pub fn set_connection(&self, name: &str, spec: Option<Result<AwsConnectionSpec, Fault>>) -> bool {
        let mut connections = lock(&self.connections);
        let Some(spec) = spec else { return connections.remove(name).is_some() };
        let old = connections.get(name);
        if old.is_some_and(|old| old.as_ref().map(|old| &old.spec) == spec.as_ref()) {
            return false;
        }
        let new = spec.map(|spec| Arc::new(Connection::new(name, spec, old.and_then(|old| old.as_deref().ok()))));
        connections.insert(name.into(), new);
        true
    }

    /// Returns the connections that have credentials in this object. They read them again before their next use.
    pub fn object_changed(&self, kind: BundleKind, namespace: &str, name: &str) -> Vec<ConnectionId> {
        let connections = lock(&self.connections);
        let dependents = connections.values().flatten().filter(|each| each.note_change(kind, namespace, name));
        dependents.map(|connection| connection.id.clone()).collect()
    }

    /// Whether a connection can be used.
    pub async fn check_connection(&self, name: &str) -> Result<(), Fault> {
        self.connection(name)?.client(&self.kube).await?.check().await
    }

    async fn identity(&self, caller: &Caller, resource: Resource<'_>) -> Result<Arc<Identity>, Fault> {
        let connection = self.connection(caller.connection(ConnectionKind::Aws))?;
        rules::authorise(&connection.id, &connection.spec, &caller.namespace, resource)?;
        if self.is_offline {
            return Err(Fault::pending("only the controller can log in to AWS"));
        }
        Ok(connection.client(&self.kube).await?.identity(&caller.namespace, &self.kube))
    }

    fn connection(&self, name: &str) -> Result<Arc<Connection>, Fault> {
        lock(&self.connections).get(name).cloned().unwrap_or_else(|| {
            let message = format!("AwsConnection {name} does not exist; create it, or set awsAuth.connection");
            Err(Fault::waiting(Reason::ConnectionMissing, message))
        })
    }
}

impl Drop for Aws {
    fn drop(&mut self) {
        self.sweeping.abort();
    }
}

/// Drops the identities and answers that nobody uses.
async fn sweep(connections: Arc<Connections>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        lock(&connections).values().flatten().for_each(|connection| connection.sweep());
    }
}
