//! The cluster and its providers, as they would be with the manifests applied.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use crate::{
    api::ConnectionId,
    cluster::{Cluster, Failure, SourceObject},
    manifests::Declarations,
    model::{
        Allowance, Fault, LiveSecret, LiveTarget, ObjectRef, Owner, OwnerKind, Reason, Stored,
        domain::{Issuer, Namespace},
    },
    preview::{dry_run::DryRun, stand_ins::PersistedWrites},
    providers::{OwnVault, ReadOnlyProviders},
};

pub struct Estate<'e> {
    pub cluster: &'e Cluster,
    pub declarations: &'e Declarations,
    pub cluster_domain: Arc<str>,
    pub providers: ReadOnlyProviders,
    pub persisted: PersistedWrites,
    /// What the earlier dry runs have left.
    pub secrets: BTreeMap<ObjectRef, LiveSecret>,
    pub targets: BTreeMap<ObjectRef, LiveTarget>,
    /// The objects that have been observed, and that the manifests or the earlier dry runs would change.
    pub edited: RefCell<BTreeSet<ObjectRef>>,
    /// By the name of their ClusterSecretSource.
    issuers: BTreeMap<String, Result<Arc<Issuer>, Fault>>,
    /// Those that the providers have been told of.
    connections: BTreeSet<ConnectionId>,
}

/// A refusal is the person's, so it says nothing about the controller.
pub fn read_failed(what: &str, failure: Failure) -> Fault {
    match failure {
        Failure::Refused(_) => Fault::pending(format!("{what}: you may not read it")),
        Failure::NotFound => Fault::pending(format!("{what}: it does not exist")),
        Failure::Conflict | Failure::Unavailable(_) => Fault::retry(Reason::ApiServerFailed, failure.to_string()),
    }
}

impl<'e> Estate<'e> {
    pub fn new(
        cluster: &'e Cluster,
        declarations: &'e Declarations,
        vault: OwnVault,
        cluster_domain: Arc<str>,
    ) -> Self {
        Self {
            cluster,
            declarations,
            providers: ReadOnlyProviders::new(cluster, cluster_domain.clone(), vault),
            cluster_domain,
            persisted: PersistedWrites::default(),
            secrets: BTreeMap::new(),
            targets: BTreeMap::new(),
            edited: RefCell::default(),
            issuers: BTreeMap::new(),
            connections: BTreeSet::new(),
        }
    }

    /// The SecretSource or ClusterSecretSource as it is before the manifests are applied.
    pub async fn source(&self, owner: &Owner) -> Result<Option<SourceObject>, Fault> {
        let failed = |failure| read_failed(&owner.title(), failure);
        if owner.kind == OwnerKind::SecretSource {
            return self.cluster.read_source(owner, Allowance::UNLIMITED).await.map_err(failed);
        }
        match self.cluster.read_cluster_source(&owner.name).await.map_err(failed)? {
            Some((home, _)) if home != *owner => {
                Err(Fault::stalled(Reason::InvalidSpec, "spec.home cannot be changed"))
            }
            found => Ok(found.map(|(_, source)| source)),
        }
    }

    pub async fn live_namespaces(&self) -> Result<Vec<Namespace>, Fault> {
        self.cluster.list_namespaces().await.map_err(|failure| read_failed("the list of namespaces", failure))
    }

    /// Adds the namespaces and the labels that the manifests have.
    pub fn with_declared_namespaces(&self, live: Vec<Namespace>) -> BTreeMap<Arc<str>, Namespace> {
        let mut all: BTreeMap<_, _> = live.into_iter().map(|each| (each.name.clone(), each)).collect();
        for Namespace { name, labels, .. } in self.declarations.namespaces() {
            let blank = || {
                let labels = [("kubernetes.io/metadata.name".into(), name.to_string())].into();
                Namespace { name: name.clone(), labels, is_terminating: false }
            };
            all.entry(name.clone()).or_insert_with(blank).labels.extend(labels);
        }
        all
    }

    pub async fn namespace(&self, name: &str) -> Result<Namespace, Fault> {
        let failed = |failure| read_failed(&format!("Namespace {name}"), failure);
        let live = match self.cluster.read_namespace(name).await {
            Err(Failure::NotFound) => Vec::new(),
            result => vec![result.map_err(failed)?],
        };
        self.with_declared_namespaces(live).remove(name).ok_or_else(|| failed(Failure::NotFound))
    }

    /// Tells the providers of a connection, unless they know it or it does not exist.
    pub async fn load_connection(&mut self, id: ConnectionId) {
        if !self.connections.insert(id.clone()) {
            return;
        }
        let spec = match self.declarations.connections.get(&id) {
            Some(spec) => Ok(spec.clone()),
            None => match self.cluster.read_connection(&id).await {
                Ok(Some(live)) => Ok(live.spec.to_string()),
                Ok(None) => return,
                Err(failure) => Err(Fault::pending(read_failed(&id.to_string(), failure).message)),
            },
        };
        self.providers.set_connection(&id, spec);
    }

    /// The issuer of a ClusterSecretSource, which is asked for its roots and its rules, and never to sign.
    pub async fn issuer(&mut self, name: &str) -> Result<Arc<Issuer>, Fault> {
        if let Some(known) = self.issuers.get(name) {
            return known.clone();
        }
        let issuer = self.read_issuer(name).await.map(Arc::new);
        self.issuers.insert(name.into(), issuer.clone());
        issuer
    }

    async fn read_issuer(&self, name: &str) -> Result<Issuer, Fault> {
        let title = format!("ClusterSecretSource {name}");
        let found = self.cluster.read_cluster_source(name).await.map_err(|failure| read_failed(&title, failure))?;
        let (home, source) = found.ok_or_else(|| Issuer::refusal(name))?;
        let spec = source.spec().map_err(|_| Issuer::not_ready(name))?;
        let state = self.cluster.read_state(&home).await;
        let state = state.map_err(|failure| read_failed(&format!("the state of {title}"), failure))?;
        Issuer::of(name, &spec, &state.ok_or_else(|| Issuer::not_ready(name))?)
    }

    /// Keeps what a dry run has written, for those that follow.
    pub fn remember(&mut self, run: &DryRun) {
        for part in std::iter::once(&run.main).chain(&run.copies) {
            keep_changed(&mut self.secrets, &part.before.secrets, &part.after.secrets);
            keep_changed(&mut self.targets, &part.before.targets, &part.after.targets);
        }
        let home = &run.main.after;
        if let (OwnerKind::Home, Stored::Found { state, .. }) = (home.owner.kind, &home.state) {
            let name = &*home.owner.name;
            self.issuers.insert(name.into(), Issuer::of(name, &home.spec, state).map(Arc::new));
        }
    }
}

fn keep_changed<T: Clone + PartialEq>(
    kept: &mut BTreeMap<ObjectRef, T>,
    before: &BTreeMap<ObjectRef, T>,
    after: &BTreeMap<ObjectRef, T>,
) {
    for (object, live) in after {
        if before.get(object) != Some(live) {
            kept.insert(object.clone(), live.clone());
        }
    }
}
