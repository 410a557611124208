//! Tasks for a trust domain.

use crate::{
    api::{ClusterIssuerRef, NamespaceSelection},
    model::{
        domain::{Namespace, votes::Ballot},
        state::DomainVersion,
    },
};

/// Reads the roots of a cluster issuer for one of its members.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadDomain {
    pub issuer: ClusterIssuerRef,
    /// What the member has stored, if this read is to confirm an answer that does not follow from that.
    pub replaces: Option<DomainVersion>,
}

/// Finds the members of a trust domain that have not voted yet, whichever shard serves them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CountVotes {
    /// The name of the ClusterSecretSource.
    pub issuer: String,
    pub namespaces: NamespaceSelection,
    /// `rotation.skip`
    pub skip: Vec<String>,
    pub ballot: Ballot,
}

impl CountVotes {
    /// Whether the members in this namespace are waited for.
    pub fn awaits(&self, namespace: &Namespace) -> bool {
        !namespace.is_terminating
            && namespace.matches(&self.namespaces)
            && !self.skip.iter().any(|skipped| **skipped == *namespace.name)
    }
}
