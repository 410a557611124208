//! What Vault is asked, and what it answers.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::{
    material::{Certificate, Fields, Profile},
    model::{Values, state::Grant, tasks::Persisted},
};

/// Reads have no effect, so sources with one identity share them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VaultRead {
    /// Gives `Answer::Kv`. A missing or deleted secret is a fault.
    Kv { path: String, version: Option<u32> },
    /// Gives `Answer::Persisted`. The path must be on a KV v2 mount.
    Persisted { path: String },
    /// Gives `Answer::Chain`: the CA that signs for the role, then its issuers as far as Vault knows them.
    PkiChain { mount: String, role: String },
    /// Gives `Answer::Revoked`.
    Lease { path: String, post: bool, grant: Box<Grant> },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum VaultCall {
    /// Writes text fields if the newest version is `over` (0: there is none). Gives `Answer::Persisted` with
    /// what the path holds afterwards, which is somebody else's value if they came first.
    Persist { path: String, over: u64, fields: Fields },
    /// Gives `Answer::Chain`: the leaf, then its issuers.
    Sign { mount: String, role: String, request: String, profile: Profile, life: SignedDuration },
    /// Gives `Answer::Lease`. `body` is JSON, and makes it a POST.
    Lease { path: String, body: Option<String> },
    /// Renews a lease, and the token that made it if that is still held. Gives `Answer::Renewed`.
    /// `by` zero leaves the length to Vault.
    Renew { path: String, post: bool, grant: Grant, by: SignedDuration },
    /// Gives `Answer::Done`, also if the lease is gone already.
    Revoke { path: String, post: bool, grant: Grant },
}

#[derive(Clone, Debug)]
pub enum Answer {
    Kv(Arc<Values>),
    Persisted(Persisted),
    Chain(Vec<Certificate>),
    Lease(Grant, Arc<Values>),
    /// `None`: the lease no longer exists.
    Renewed(Option<Grant>),
    /// Whether a lease is known to be gone.
    Revoked(bool),
    Done,
}
