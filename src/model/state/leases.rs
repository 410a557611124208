//! Leased credentials, as the state keeps them.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::empty_as_none;
use crate::model::Values;

/// The credentials that a source has now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Lease {
    /// The source's [`origin`](crate::model::digests::origin) when they were issued.
    #[serde(rename = "settings")]
    pub origin: String,
    pub path: String,
    #[serde(rename = "post")]
    pub method: LeaseMethod,
    pub grant: Grant,
    pub values: Arc<Values>,
    #[serde(rename = "born")]
    pub issued_at: Timestamp,
    /// The longest time that it was granted for at once.
    pub seconds: i64,
    /// A digest of the `refresh` annotation when they were issued.
    #[serde(default, with = "empty_as_none", skip_serializing_if = "Option::is_none")]
    pub refresh: Option<String>,
    /// Renewing gains no more time.
    #[serde(rename = "spent", default, skip_serializing_if = "std::ops::Not::not")]
    pub exhausted: bool,
}

/// A lease that has a successor, and is yet to be revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Replaced {
    pub source: String,
    pub path: String,
    #[serde(rename = "post")]
    pub method: LeaseMethod,
    pub grant: Grant,
    /// When its successor was read back from every Secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

/// The terms of a lease. They are kept in the state, so they hold no token, and all of them are tenant input.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    /// `None` for credentials that came without a lease.
    #[serde(with = "empty_as_none")]
    pub id: Option<String>,
    pub renewable: bool,
    /// The end of the lease, or of the login that made it if that comes first. `None` if neither ends.
    pub ends: Option<Timestamp>,
    /// Names the login that made it, without being of any use against the provider.
    pub login: String,
    /// When that login ends, as last known.
    pub login_ends: Option<Timestamp>,
}

/// How credentials were asked for, which decides the permission that it takes to renew or revoke them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum LeaseMethod {
    Get,
    Post,
}

impl From<bool> for LeaseMethod {
    fn from(post: bool) -> Self {
        if post { Self::Post } else { Self::Get }
    }
}

impl From<LeaseMethod> for bool {
    fn from(method: LeaseMethod) -> Self {
        method == LeaseMethod::Post
    }
}

/// What a provider needs to find a lease, and to check that its holder may touch it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LeaseRef {
    pub path: String,
    pub method: LeaseMethod,
    pub grant: Grant,
}

impl Lease {
    pub fn reference(&self) -> LeaseRef {
        LeaseRef { path: self.path.clone(), method: self.method, grant: self.grant.clone() }
    }
}

impl Replaced {
    pub fn reference(&self) -> LeaseRef {
        LeaseRef { path: self.path.clone(), method: self.method, grant: self.grant.clone() }
    }
}
