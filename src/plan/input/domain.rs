//! The trust domain behind a `clusterIssuer` source.

use super::Input;
use crate::{
    api::{ClusterIssuerRef, RemoteIssuer, Role},
    model::{
        Fault, OwnerKind,
        domain::{Domain, DomainAccess},
        state::DomainVersion,
        tasks::{ReadDomain, Reply},
    },
    plan::effects::Effects,
};

impl<'a> Input<'a> {
    /// What `source` names, if it is a `clusterIssuer`.
    pub fn cluster_issuer(&self, source: &str) -> Option<ClusterIssuerRef> {
        match self.spec.sources.get(source)?.role() {
            Role::RemoteIssuer(RemoteIssuer::Cluster(issuer)) => Some(issuer),
            _ => None,
        }
    }

    /// Whether these are copies or a member, for whom a ClusterSecretSource takes the steps of this root.
    pub fn follows_others(&self, root: &str) -> bool {
        self.observed.owner.kind == OwnerKind::Copy || self.cluster_issuer(root).is_some()
    }

    /// The domain that a source follows, for the steps after the one that has asked for it.
    pub fn domain(&self, source: &str) -> Option<&'a Domain> {
        self.read_domain(&mut Effects::default(), source, &self.cluster_issuer(source)?).ok()
    }

    /// Fails unless the source may follow the domain. Any other fault is noted in `effects`.
    pub fn read_domain(
        &self,
        effects: &mut Effects,
        source: &str,
        issuer: &ClusterIssuerRef,
    ) -> Result<&'a Domain, Fault> {
        let known = self.stored.and_then(|stored| stored.memberships.get(source)).map(|known| &known.version);
        let mut access = self.ask_for_domain(effects, source, issuer, None)?;
        // An answer may be older than what another replica has stored. So one that goes back is confirmed by a read that
        // begins after we have seen the state.
        if let Some(known) = known.filter(|known| !access.domain.version.follows(known)) {
            access = self.ask_for_domain(effects, source, issuer, Some(known.clone()))?;
        }
        if let Some(refusal) = &access.refusal {
            if known.is_none_or(|known| known.state != access.domain.version.state) {
                return Err(refusal.clone());
            }
            effects.source_failed(source, refusal.clone());
        }
        Ok(&access.domain)
    }

    fn ask_for_domain(
        &self,
        effects: &mut Effects,
        source: &str,
        issuer: &ClusterIssuerRef,
        replaces: Option<DomainVersion>,
    ) -> Result<&'a DomainAccess, Fault> {
        match effects.request(self.observed, ReadDomain { issuer: issuer.clone(), replaces }) {
            Some(Reply { answer: Some(access), fault, .. }) => {
                if let Some(fault) = fault {
                    effects.source_failed(source, fault.clone());
                }
                Ok(access)
            }
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            _ => Err(Fault::pending("waiting for an answer")),
        }
    }
}
