//! A *trust domain*: the roots of one ClusterSecretSource's `issuer`, and all who use them.
//!
//! The ClusterSecretSource alone decides which roots there are. Each SecretSource that names it is a *member*. A member
//! mirrors that set of roots in its own state, takes each step of a rotation for its own objects, and then [`votes`] for
//! the step in its status. The ClusterSecretSource takes the step once every member has voted for it.

mod issuer;
pub mod votes;

use jiff::SignedDuration;

pub use self::issuer::{Issuer, Namespace};
use super::{
    Fault, Footprint,
    state::{DomainVersion, Retiring, Root},
};
use crate::{api::SecretSourceSpec, material::Certificate};

/// What the members know of a trust domain. It holds no CA's key.
#[derive(Clone, Debug, PartialEq)]
pub struct Domain {
    pub version: DomainVersion,
    /// The root that certificates are signed under, with the CA that signs them.
    pub active: Root,
    pub staged: Option<Root>,
    /// Without their clocks, since each member has its own.
    pub retiring: Vec<Retiring>,
    pub pace: Pace,
    pub signing: Signing,
    pub ballot: votes::Ballot,
}

/// The timing of a rotation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pace {
    pub settle: SignedDuration,
    pub overlap: SignedDuration,
    pub verify: bool,
}

/// Who signs for a trust domain now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signing {
    /// The controller, with a key in the ClusterSecretSource's state.
    Local,
    /// A provider, which may also revoke what it has signed.
    Remote,
    /// Nobody, until the rotation has moved on.
    Paused,
}

/// A trust domain as one namespace finds it.
#[derive(Clone, Debug, PartialEq)]
pub struct DomainAccess {
    pub domain: std::sync::Arc<Domain>,
    /// Why the namespace is not a part of it. A SecretSource that was a member goes on following the roots, so that a
    /// revoked one leaves it too.
    pub refusal: Option<Fault>,
}

impl Pace {
    pub fn of(spec: &SecretSourceSpec) -> Self {
        Self { settle: spec.settle().get(), overlap: spec.overlap().get(), verify: spec.verify() }
    }
}

impl Domain {
    /// Every root that members trust.
    pub fn roots(&self) -> impl Iterator<Item = &Certificate> {
        let staged = self.staged.iter().flat_map(|root| &root.anchors);
        self.active.anchors.iter().chain(staged).chain(self.retiring.iter().map(|old| &old.anchor))
    }

    pub fn holds(&self, root: &Certificate) -> bool {
        self.roots().any(|ours| ours == root)
    }
}

impl Footprint for DomainAccess {
    /// The members share the domain, and the ClusterSecretSource is charged for its roots.
    fn footprint(&self) -> usize {
        self.refusal.footprint()
    }
}
