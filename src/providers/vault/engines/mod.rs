//! The secrets engines. Each implements the provider [`roles`](crate::providers::roles) that it serves, by passing
//! operations through the [`gate`](super::gate).

pub mod kv;
mod leases;
mod mount_cache;
pub mod mounts;
mod pki;
mod transit;

use std::{sync::Arc, time::Instant};

pub use self::mount_cache::MountCache;
use crate::{
    api::{KvFolder, KvSecret, PkiSource},
    material::{Certificate, Hidden},
    model::{
        PackedValues,
        tasks::{CheckLease, LeaseCheck, Persisted},
    },
    providers::{roles::TransitKey, shared_reads::SharedReads},
};

/// The shared reads of one identity.
#[derive(Default)]
pub struct Reads {
    values: SharedReads<KvSecret, Arc<PackedValues>>,
    listings: SharedReads<KvFolder, Vec<String>>,
    data_keys: SharedReads<TransitKey, Hidden>,
    persisted: SharedReads<kv::PersistPath, Persisted>,
    issuers: SharedReads<PkiSource, Vec<Certificate>>,
    leases: SharedReads<CheckLease, LeaseCheck>,
}

impl Reads {
    pub fn sweep(&self, now: Instant) {
        let Self { values, listings, data_keys, persisted, issuers, leases } = self;
        values.sweep(now);
        listings.sweep(now);
        data_keys.sweep(now);
        persisted.sweep(now);
        issuers.sweep(now);
        leases.sweep(now);
    }

    /// Forgets what was read from a KV path that has been written. A read of a fixed version stays true.
    fn forget_kv_path(&self, path: &str) {
        self.persisted.forget(&kv::PersistPath(path.into()));
        self.values.forget(&KvSecret { path: path.into(), version: None });
    }
}
