//! What the watches and the store ask of the other parts.

use std::sync::Arc;

use tokio::time::Instant;

use super::queue::Lane;
use crate::{
    api::{BundleKind, ConnectionId},
    cluster::ConnectionObject,
    model::{ObjectRef, Owner},
};

#[derive(Debug)]
pub enum Effect {
    Reconcile {
        owner: Owner,
        lane: Lane,
    },
    ReconcileAt {
        owner: Owner,
        time: Instant,
        lane: Lane,
    },
    /// An object carries the mark of a SecretSource that we do not have.
    CleanUpSoon(Owner),
    /// There is no room for this SecretSource any more.
    ForgetTasks(Owner),
    /// The user has edited the spec or set `refresh`. Read the providers again, and try again what has failed.
    RepeatTasks(Owner),
    /// `object` is `None` for a connection that was deleted.
    SetConnection {
        id: ConnectionId,
        object: Option<Box<ConnectionObject>>,
    },
    /// An object has changed from which a connection could read its CA or its credentials.
    CredentialsMayHaveChanged {
        kind: BundleKind,
        object: ObjectRef,
    },
    /// The spec or the state of the ClusterSecretSource with this name has changed.
    IssuerChanged(String),
    /// The labels of a namespace have changed, and with them perhaps the issuers that it may use.
    NamespaceChanged(Arc<str>),
}
