//! The lists of patterns by which a connection says who may use what.

use crate::{
    api::{ConnectionId, matches_wildcard, with_namespace},
    model::{Fault, Reason},
};

/// What one of a connection's allow-lists says about a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    NoList,
    Listed,
    NotListed,
}

impl Listing {
    pub fn of(name: &str, patterns: Option<&[String]>, namespace: &str) -> Self {
        let Some(patterns) = patterns else {
            return Self::NoList;
        };
        let listed = patterns.iter().any(|pattern| matches_wildcard(&with_namespace(pattern, namespace), name));
        if listed { Self::Listed } else { Self::NotListed }
    }
}

pub fn check_namespace(connection: &ConnectionId, allowed: Option<&[String]>, namespace: &str) -> Result<(), Fault> {
    match Listing::of(namespace, allowed, namespace) {
        Listing::NotListed => Err(refusal(connection, namespace, "use it", "allowedNamespaces")),
        Listing::NoList | Listing::Listed => Ok(()),
    }
}

pub fn refusal(connection: &ConnectionId, namespace: &str, what: &str, list: &str) -> Fault {
    let message =
        format!("{connection} does not let namespace {namespace} {what}; an administrator can add it to {list}");
    Fault::stalled(Reason::NotAllowed, message)
}
