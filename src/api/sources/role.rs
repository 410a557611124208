//! The roles that a source can play. The planner knows these, and no provider.

use strum::IntoEnumIterator;

use super::{
    CaSource, CertificateSource, ClusterIssuerRef, ConfigMapRef, KeySource, LeaseSource, Location, PasswordSource,
    PkiSource, SecretRef, Source,
};

pub const TLS_CRT: &str = "tls.crt";
pub const TLS_KEY: &str = "tls.key";
pub const CA_CRT: &str = "ca.crt";
pub const VALUE: &str = "value";
pub const PREVIOUS: &str = "previous";
pub const PRIVATE: &str = "private";
pub const PUBLIC: &str = "public";

pub enum Role<'a> {
    /// Its values are kept elsewhere, and read again and again.
    Fetched(Fetched<'a>),
    /// A provider makes credentials for it, which end and must be renewed or replaced.
    Leased(&'a LeaseSource),
    /// We make its value once.
    Generated(Generated<'a>),
    /// We make its key, and we or its issuer sign its certificate.
    X509(X509<'a>),
    /// A provider signs certificates for it, with a key that we never see.
    RemoteIssuer(RemoteIssuer),
}

#[derive(Clone)]
pub enum Fetched<'a> {
    /// Read with the other objects of the cluster.
    Secret(&'a SecretRef),
    ConfigMap(&'a ConfigMapRef),
    /// Read once from the controller's own system.
    PublicRoots,
    /// Read by a task.
    Remote(Location),
}

/// A provider's CA. Only `providers` looks inside.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RemoteIssuer {
    Vault(PkiSource),
    Cluster(ClusterIssuerRef),
}

impl RemoteIssuer {
    /// What messages call it.
    pub fn provider(&self) -> &'static str {
        match self {
            Self::Vault(_) => "Vault",
            Self::Cluster(_) => "the cluster issuer",
        }
    }
}

#[derive(Clone, Copy)]
pub enum Generated<'a> {
    Password(&'a PasswordSource),
    Key(&'a KeySource),
}

#[derive(Clone, Copy)]
pub enum X509<'a> {
    /// A root, or with an issuer an intermediate.
    Ca(&'a CaSource),
    /// Without an issuer, it has a private root under its own name.
    Leaf(&'a CertificateSource),
}

/// A key that `include` publishes, and the field that it holds.
pub struct IncludedKey {
    pub key: String,
    pub field: &'static str,
}

/// What follows from a source's role.
impl Source {
    /// The source that signs for this one.
    pub fn issuer(&self) -> Option<&str> {
        match self.role() {
            Role::X509(X509::Ca(ca)) => ca.issuer.as_deref(),
            Role::X509(X509::Leaf(leaf)) => leaf.issuer.as_deref(),
            Role::Fetched(_) | Role::Leased(_) | Role::Generated(_) | Role::RemoteIssuer(_) => None,
        }
    }

    /// The path in a provider's store that keeps its value.
    pub fn persist_path(&self) -> Option<&str> {
        match self.role() {
            Role::Generated(Generated::Password(password)) => password.persist.as_deref(),
            Role::Generated(Generated::Key(key)) => key.persist.as_deref(),
            Role::X509(X509::Ca(ca)) => ca.persist.as_deref(),
            Role::X509(X509::Leaf(_)) | Role::Fetched(_) | Role::Leased(_) | Role::RemoteIssuer(_) => None,
        }
    }

    /// Whether the controller makes its secret: a password, a key, a CA or a certificate.
    pub fn is_made_here(&self) -> bool {
        matches!(self.role(), Role::Generated(_) | Role::X509(_))
    }

    pub fn is_ca(&self) -> bool {
        matches!(self.role(), Role::X509(X509::Ca(_)))
    }

    pub fn is_leaf(&self) -> bool {
        matches!(self.role(), Role::X509(X509::Leaf(_)))
    }

    /// Whether it is a leaf or an intermediate.
    pub fn is_issued(&self) -> bool {
        self.is_leaf() || self.issuer().is_some()
    }

    /// Every field, for the roles whose fields are known without reading anything.
    pub fn fields(&self) -> Option<&'static [&'static str]> {
        match self.role() {
            Role::RemoteIssuer(_) | Role::Fetched(Fetched::PublicRoots) => Some(&[CA_CRT]),
            Role::Fetched(_) | Role::Leased(_) => None,
            Role::Generated(Generated::Password(_)) => Some(&[VALUE, PREVIOUS]),
            Role::Generated(Generated::Key(_)) => Some(&[PRIVATE, PUBLIC]),
            Role::X509(_) => Some(&[TLS_CRT, TLS_KEY, CA_CRT]),
        }
    }

    /// What `include` publishes for the source called `name`, for the roles whose fields are known.
    pub fn included(&self, name: &str) -> Option<Vec<IncludedKey>> {
        let key = |key: &str, field| IncludedKey { key: key.into(), field };
        Some(match self.role() {
            Role::RemoteIssuer(_) | Role::X509(X509::Ca(_)) | Role::Fetched(Fetched::PublicRoots) => {
                vec![key(CA_CRT, CA_CRT)]
            }
            Role::Fetched(_) | Role::Leased(_) => return None,
            Role::X509(X509::Leaf(_)) => vec![key(TLS_CRT, TLS_CRT), key(TLS_KEY, TLS_KEY), key(CA_CRT, CA_CRT)],
            Role::Generated(Generated::Password(_)) => vec![key(name, VALUE)],
            Role::Generated(Generated::Key(_)) => {
                vec![key(&format!("{name}.key"), PRIVATE), key(&format!("{name}.pub"), PUBLIC)]
            }
        })
    }

    /// The field that `from` means without `field`, for the roles that have one main field.
    pub fn default_field(&self) -> Option<&'static str> {
        match self.role() {
            Role::RemoteIssuer(_) | Role::X509(X509::Ca(_)) | Role::Fetched(Fetched::PublicRoots) => Some(CA_CRT),
            Role::Generated(Generated::Password(_)) => Some(VALUE),
            Role::Generated(Generated::Key(_)) | Role::X509(X509::Leaf(_)) | Role::Fetched(_) | Role::Leased(_) => None,
        }
    }
}

/// The kinds of source that a leaf may name as its issuer.
pub(in crate::api) fn leaf_issuer_kinds() -> Vec<&'static str> {
    let remote = kinds_that(|role| matches!(role, Role::RemoteIssuer(_)));
    [kinds_that(is_ca), remote, kinds_that(may_hold_ca)].concat()
}

/// The same for an intermediate. A remote issuer signs only leaves.
pub(in crate::api) fn ca_issuer_kinds() -> Vec<&'static str> {
    [kinds_that(is_ca), kinds_that(may_hold_ca)].concat()
}

fn is_ca(role: Role) -> bool {
    matches!(role, Role::X509(X509::Ca(_)))
}

/// A ConfigMap is no place for a key, and the public roots have none.
fn may_hold_ca(role: Role) -> bool {
    match role {
        // The name of each of its fields has a slash.
        Role::Fetched(Fetched::Remote(Location::VaultFolder(_))) => false,
        _ => matches!(role, Role::Fetched(Fetched::Secret(_) | Fetched::Remote(_))),
    }
}

fn kinds_that(fits: fn(Role) -> bool) -> Vec<&'static str> {
    Source::iter().filter(|source| fits(source.role())).map(|source| source.kind_name()).collect()
}
