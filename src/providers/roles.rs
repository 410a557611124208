//! What a provider can do. It implements one trait for each role that it plays.
//!
//! Every method keeps these rules:
//!
//! - It checks that the caller may use what it asks for before it sends a request or answers from memory.
//! - What it remembers for one identity, it never gives to another.
//! - If it takes `since`, it may answer with a read that began at or after that time, and with no older one.
//! - Its faults quote nothing that the provider sent, which may hold a value and may differ each time.
//!
//! [`crate::model::tasks`] says what each task and its answer mean.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use super::Caller;
use crate::{
    material::{Certificate, Hidden},
    model::{
        Fault, PackedValues,
        tasks::{
            CertificateCheck, CheckLease, Credentials, LeaseCheck, Persisted, ReadPersisted, RenewLease, Renewal,
            RevokeLease, Sign, SignedCertificate, TakeLease, WritePersisted,
        },
    },
};

/// Serves a fetched source. `L` is what its variant of [`crate::api::Location`] holds, so a provider with several
/// kinds of source implements this once for each.
///
/// An optional source goes by [`Fault::is_absence`], so a fault has such a reason only if the store itself has said
/// that nothing is there.
pub trait ValueStore<L> {
    async fn fetch(&self, caller: &Caller, location: &L, since: Instant) -> Result<Arc<PackedValues>, Fault>;
}

/// Signs certificates. `I` is what its variant of [`crate::api::RemoteIssuer`] holds.
pub trait CertificateIssuer<I> {
    async fn read_issuer(&self, caller: &Caller, issuer: &I, since: Instant) -> Result<Vec<Certificate>, Fault>;

    async fn sign(&self, caller: &Caller, issuer: &I, task: &Sign) -> Result<SignedCertificate, Fault>;

    async fn check_certificate(
        &self,
        caller: &Caller,
        issuer: &I,
        serial_number: &[u8],
    ) -> Result<CertificateCheck, Fault>;
}

/// Keeps generated values, for `persist`.
pub trait PersistStore {
    async fn read_persisted(&self, caller: &Caller, task: &ReadPersisted, since: Instant) -> Result<Persisted, Fault>;

    async fn write_persisted(&self, caller: &Caller, task: &WritePersisted) -> Result<Persisted, Fault>;
}

/// Makes credentials that end with their lease.
pub trait LeaseIssuer {
    async fn take_lease(&self, caller: &Caller, task: &TakeLease) -> Result<Credentials, Fault>;

    async fn check_lease(&self, caller: &Caller, task: &CheckLease, since: Instant) -> Result<LeaseCheck, Fault>;

    async fn renew_lease(&self, caller: &Caller, task: &RenewLease) -> Result<Renewal, Fault>;

    async fn revoke_lease(&self, caller: &Caller, task: &RevokeLease) -> Result<(), Fault>;
}

/// Decrypts the data key of a file, which `K` holds together with the name of the key that it was encrypted with.
pub trait KeyService<K> {
    async fn decrypt(&self, caller: &Caller, key: &K, since: Instant) -> Result<Hidden, Fault>;
}

/// A data key under a key of Vault's transit engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TransitKey {
    pub mount: String,
    pub name: String,
    pub ciphertext: String,
}

/// A data key under a key of AWS KMS.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KmsKey {
    pub arn: String,
    pub context: BTreeMap<String, String>,
    /// In base64.
    pub ciphertext: String,
}
