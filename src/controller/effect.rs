//! What the watches and the store ask of the other parts.

use tokio::time::Instant;

use super::queue::Lane;
use crate::{
    api::{BundleKind, VaultConnectionSpec},
    model::{Fault, ObjectRef, Owner},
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
    /// `spec` is `None` for a connection that was deleted, and an error for one that does not parse.
    SetConnection {
        name: String,
        spec: Option<Box<Result<VaultConnectionSpec, Fault>>>,
    },
    /// An object has changed from which a connection could read its CA or its credentials.
    CredentialsMayHaveChanged {
        kind: BundleKind,
        object: ObjectRef,
    },
    /// The first lists are complete.
    Ready,
}
