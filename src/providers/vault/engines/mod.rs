//! The secrets engines. Each implements the provider [`roles`](crate::providers::roles) that it serves, by passing
//! operations through the [`gate`](super::gate).

pub mod kv;
mod leases;
mod mount_cache;
pub mod mounts;
mod pki;

use std::{sync::Arc, time::Instant};

pub use self::mount_cache::MountCache;
use crate::{
    api::{PkiSource, VaultSource},
    material::Certificate,
    model::{
        Values,
        tasks::{CheckLease, LeaseCheck, Persisted},
    },
    providers::shared_reads::SharedReads,
};

/// The shared reads of one identity.
#[derive(Default)]
pub struct Reads {
    values: SharedReads<VaultSource, Arc<Values>>,
    persisted: SharedReads<kv::PersistPath, Persisted>,
    issuers: SharedReads<PkiSource, Vec<Certificate>>,
    leases: SharedReads<CheckLease, LeaseCheck>,
}

impl Reads {
    pub fn sweep(&self, now: Instant) {
        let Self { values, persisted, issuers, leases } = self;
        values.sweep(now);
        persisted.sweep(now);
        issuers.sweep(now);
        leases.sweep(now);
    }

    /// Forgets what was read from a KV path that has been written. A read of a fixed version stays true.
    fn forget_kv_path(&self, path: &str) {
        self.persisted.forget(&kv::PersistPath(path.into()));
        self.values.forget(&VaultSource { path: path.into(), version: None });
    }
}
