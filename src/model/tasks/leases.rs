//! Tasks for credentials that a provider makes, and that end with their lease.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    material::Fields,
    model::{
        Values,
        state::{Grant, LeaseRef},
    },
};

/// Asks for new credentials.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TakeLease {
    pub source: String,
    pub epoch: u64,
    pub path: String,
    /// JSON, which makes the request a POST.
    pub body: Option<String>,
    /// The id of the lease that is in use. Getting that one again, as from a cache, is a fault.
    pub replaces: Option<String>,
}

/// Reads credentials whose end has come. The fault is pending while the provider gives the same ones and no new end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AwaitRotation {
    pub take: TakeLease,
    pub held: Fields,
    pub end: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credentials {
    pub grant: Grant,
    pub values: Arc<Values>,
}

/// Looks whether somebody has revoked a lease, or the login that made it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckLease {
    pub lease: LeaseRef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseCheck {
    /// It exists, or the provider will not say.
    Alive,
    Gone,
}

/// Renews a lease for as long as the provider grants, and with it the login that made it if that is still held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RenewLease {
    pub lease: LeaseRef,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Renewal {
    /// The terms from now on, which need not be any better.
    Granted(Grant),
    Gone,
}

/// Revokes a lease. It also succeeds if the lease is gone already.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RevokeLease {
    pub lease: LeaseRef,
}
