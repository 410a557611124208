//! The issuers of ClusterSecretSources, for the SecretSources that name them.
//!
//! Another shard may serve the ClusterSecretSource, so all that is known of it is read from the API server. Each
//! signing reads it and the namespace afresh. So a rule that has changed holds from the next certificate on.

use std::{sync::Arc, time::Instant};

use jiff::Timestamp;

use super::{
    Caller,
    shared_reads::{SharedAnswer, SharedReads},
};
use crate::{
    api::RemoteIssuer,
    cluster::{Cluster, Failure},
    model::{
        Fault, Footprint, Reason,
        domain::{DomainAccess, Issuer, Namespace},
        tasks::{Sign, SignedCertificate},
    },
};

pub struct ClusterIssuers {
    cluster: Cluster,
    cluster_domain: Arc<str>,
    reads: SharedReads<String, Arc<Home>>,
}

/// An issuer, and the identity with which its ClusterSecretSource uses providers.
struct Home {
    issuer: Issuer,
    caller: Caller,
}

/// A provider that holds an issuer's key, and who may ask it.
pub struct Delegate {
    pub issuer: RemoteIssuer,
    pub caller: Caller,
    home: Arc<Home>,
}

pub enum Signature {
    Made(SignedCertificate),
    /// The request has passed the issuer's rules, and a provider must sign it.
    Delegated {
        to: Delegate,
        task: Box<Sign>,
    },
}

impl Footprint for Home {
    fn footprint(&self) -> usize {
        self.issuer.footprint()
    }
}

impl SharedAnswer for Arc<Home> {}

impl Home {
    fn delegate(self: &Arc<Self>) -> Option<Delegate> {
        Some(Delegate { issuer: self.issuer.remote.clone()?, caller: self.caller.clone(), home: self.clone() })
    }
}

impl ClusterIssuers {
    pub fn new(cluster: Cluster, cluster_domain: Arc<str>) -> Self {
        Self { cluster, cluster_domain, reads: SharedReads::default() }
    }

    /// Drops what was read of an issuer, its key included.
    pub fn forget(&self, name: &str) {
        self.reads.forget(&name.to_owned());
    }

    pub async fn read_domain(&self, caller: &Caller, name: &str, since: Instant) -> Result<DomainAccess, Fault> {
        let home = self.read(name, since).await?;
        Ok(home.issuer.access(&self.namespace(caller).await?))
    }

    pub async fn sign(&self, caller: &Caller, name: &str, task: &Sign) -> Result<Signature, Fault> {
        let home = self.read(name, Instant::now()).await?;
        let task = home.issuer.authorise(task, &self.namespace(caller).await?, &self.cluster_domain)?;
        match home.delegate() {
            Some(to) => Ok(Signature::Delegated { to, task: Box::new(task) }),
            None => Ok(Signature::Made(home.issuer.sign(&task, Timestamp::now())?)),
        }
    }

    /// What the caller gets of a certificate that `delegate` has signed for it.
    pub fn hand_on(
        &self,
        caller: &Caller,
        delegate: &Delegate,
        signed: SignedCertificate,
    ) -> Result<SignedCertificate, Fault> {
        if let Some(leaf) = signed.chain.first() {
            delegate.home.issuer.check_delegated(leaf, &caller.namespace, &self.cluster_domain)?;
        }
        // A lease belongs to the login of the ClusterSecretSource, which the member could not renew.
        Ok(SignedCertificate { lease: None, ..signed })
    }

    /// The provider that signs for an issuer, if there is one and the caller may use it.
    pub async fn delegate(&self, caller: &Caller, name: &str, since: Instant) -> Result<Option<Delegate>, Fault> {
        let home = self.read(name, since).await?;
        match home.issuer.access(&self.namespace(caller).await?).refusal {
            Some(refusal) => Err(refusal),
            None => Ok(home.delegate()),
        }
    }

    async fn read(&self, name: &str, since: Instant) -> Result<Arc<Home>, Fault> {
        let result = self.reads.share(&name.to_owned(), since, || self.fetch(name)).await;
        // A tenant can name any number of issuers that do not exist.
        if result.is_err() {
            self.forget(name);
        }
        result
    }

    async fn fetch(&self, name: &str) -> Result<Arc<Home>, Fault> {
        let found = self.cluster.read_cluster_source(name).await.map_err(unreadable)?;
        let Some((owner, source)) = found else { return Err(Issuer::refusal(name)) };
        let spec = source.spec().map_err(|_| Issuer::not_ready(name))?;
        if spec.issuer.is_none() {
            return Err(Issuer::refusal(name));
        }
        let state = self.cluster.read_state(&owner).await.map_err(unreadable)?;
        let state = state.filter(|state| {
            source
                .status()
                .state
                .is_none_or(|published| state.accounts_for(&published.id, published.revision.unsigned_abs()))
        });
        let issuer = Issuer::of(name, &spec, &state.ok_or_else(|| Issuer::not_ready(name))?)?;
        Ok(Arc::new(Home { issuer, caller: Caller::new(&owner, &spec) }))
    }

    async fn namespace(&self, caller: &Caller) -> Result<Namespace, Fault> {
        self.cluster.read_namespace(&caller.namespace).await.map_err(unreadable)
    }
}

fn unreadable(failure: Failure) -> Fault {
    match failure {
        Failure::Refused(fault) if fault.reason == Reason::Forbidden => {
            let message = "the controller may not read its ClusterSecretSource; a controller for only one namespace \
                           serves no clusterIssuer";
            Fault::retry(Reason::Forbidden, message)
        }
        Failure::Refused(fault) => fault,
        Failure::Conflict | Failure::NotFound | Failure::Unavailable(_) => Fault::retry(
            Reason::ApiServerFailed,
            "its ClusterSecretSource cannot be read from the API server; if this lasts, check the API server's health",
        ),
    }
}
