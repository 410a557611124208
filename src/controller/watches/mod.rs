//! What is watched, how far each watch is, and what its events mean for the [`Store`].

mod issuers;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use tokio::time::Instant;

use self::issuers::Issuers;
use super::{
    effect::Effect,
    store::{Change, ListNumber, Origin, Store},
};
use crate::{
    api::{ConnectionId, ConnectionKind, TargetKind, TargetShape},
    cluster::{
        Detail, Resource, owner_of,
        watch::{Item, Metadata, Watch, WatchEvent},
    },
    model::{Kind, Mark, ObjectRef, Owner, OwnerKind, ViewProof},
    telemetry::Need,
};

/// On one object. Anybody who can edit it can add marks, and each one costs a look at its owner.
const MOST_MARKS: usize = 128;
const LONGEST_NAME: usize = 253;

/// The SecretSources that this controller serves.
#[derive(Clone, Default)]
pub struct Scope {
    /// Empty for all.
    pub namespace: String,
    pub selector: Option<String>,
}

/// Names one watch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Watched {
    Sources,
    ClusterSources,
    /// The ClusterSecretSources of every shard. Without a selector, `ClusterSources` has them all.
    Issuers,
    Namespaces,
    Connections(ConnectionKind),
    Objects(Kind),
}

impl Scope {
    /// The watches that a standby keeps too, since their lists can be long.
    pub fn warm_watches(&self) -> Vec<Watch<Watched>> {
        let targets = TargetKind::ALL.iter().map(|kind| Watched::Objects(Kind::Target(*kind)));
        targets.chain([Watched::Objects(Kind::Secret), Watched::Sources]).map(|watched| self.watch(watched)).collect()
    }

    /// The watches that begin with the lead. So a standby knows no connection, and a new leader's lists of these are
    /// current.
    pub fn leader_watches(&self) -> Vec<Watch<Watched>> {
        let mut watched = Vec::from(ConnectionKind::ALL.map(Watched::Connections));
        if self.is_cluster_wide() {
            watched.extend([Watched::ClusterSources, Watched::Namespaces]);
            if self.selector.is_some() {
                watched.push(Watched::Issuers);
            }
        }
        watched.into_iter().map(|watched| self.watch(watched)).collect()
    }

    pub fn watch(&self, tag: Watched) -> Watch<Watched> {
        let (resource, detail, selector) = match tag {
            Watched::Sources => (Resource::SECRET_SOURCES, Detail::Whole, self.selector.clone()),
            Watched::ClusterSources => (Resource::CLUSTER_SOURCES, Detail::Whole, self.selector.clone()),
            Watched::Issuers => (Resource::CLUSTER_SOURCES, Detail::Whole, None),
            Watched::Namespaces => (Resource::NAMESPACES, Detail::Metadata, None),
            Watched::Connections(kind) => (Resource::connections(kind), Detail::Whole, None),
            Watched::Objects(kind) => (Resource::of(kind), Detail::Metadata, None),
        };
        let is_namespaced = match tag {
            Watched::ClusterSources | Watched::Issuers | Watched::Namespaces | Watched::Connections(_) => false,
            Watched::Objects(Kind::Target(kind)) => kind.shape() == TargetShape::Keys,
            Watched::Sources | Watched::Objects(Kind::Secret | Kind::Workload(_)) => true,
        };
        let namespace = if is_namespaced { self.namespace.clone() } else { String::new() };
        let need = match tag {
            Watched::Sources | Watched::Objects(Kind::Secret) => Need::Essential,
            Watched::ClusterSources
            | Watched::Issuers
            | Watched::Namespaces
            | Watched::Connections(_)
            | Watched::Objects(Kind::Target(_) | Kind::Workload(_)) => Need::Optional,
        };
        Watch { tag, resource, namespace, selector, detail, need }
    }

    /// Only such a controller serves ClusterSecretSources.
    fn is_cluster_wide(&self) -> bool {
        self.namespace.is_empty()
    }

    /// The watch that brings every ClusterSecretSource.
    fn all_issuers(&self) -> Watched {
        if self.selector.is_some() { Watched::Issuers } else { Watched::ClusterSources }
    }

    fn serves(&self, owner: &Owner) -> bool {
        self.includes(&owner.namespace) && (owner.kind == OwnerKind::SecretSource || self.is_cluster_wide())
    }

    fn includes(&self, namespace: &str) -> bool {
        self.is_cluster_wide() || self.namespace == namespace
    }
}

pub struct Watches {
    scope: Scope,
    progress: HashMap<Watched, Progress>,
    /// Each connection, with the list that last confirmed it.
    connections: HashMap<ConnectionId, ListNumber>,
    issuers: Issuers,
    pub proof: ViewProof,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// The list that began last.
    list: ListNumber,
    list_is_complete: bool,
    /// The kind is forbidden to us, or the cluster does not serve it.
    not_offered: bool,
}

impl Watches {
    pub fn new(scope: Scope, proof: ViewProof) -> Self {
        Self { scope, progress: HashMap::new(), connections: HashMap::new(), issuers: Issuers::default(), proof }
    }

    /// Whether a change to this object would reach us. If not, it has to be polled.
    pub fn covers(&self, object: &ObjectRef) -> bool {
        let in_scope = object.namespace.is_empty() || self.scope.includes(&object.namespace);
        in_scope && !self.progress_of(Watched::Objects(object.kind)).not_offered
    }

    pub fn handle(&mut self, watched: Watched, event: WatchEvent, store: &mut Store, now: Instant) -> Vec<Effect> {
        if watched == Watched::Sources {
            self.note_version(&event);
        }
        let progress = self.progress.entry(watched).or_default();
        let list = progress.list;
        let mut effects = match event {
            WatchEvent::ListStarted => {
                *progress = Progress { list: list + 1, list_is_complete: false, not_offered: false };
                Vec::new()
            }
            WatchEvent::Forbidden | WatchEvent::Absent => {
                progress.not_offered = true;
                if watched == Watched::Namespaces { store.namespaces_forbidden(now) } else { Vec::new() }
            }
            WatchEvent::ListEnded { .. } => {
                progress.list_is_complete = true;
                self.list_ended(watched, list, store, now)
            }
            WatchEvent::Present(item) => {
                let origin = if progress.list_is_complete { Origin::Watch } else { Origin::List };
                self.present(watched, item, list, origin, store, now)
            }
            WatchEvent::Deleted(item) => self.deleted(watched, item, store, now),
            WatchEvent::Bookmark(_) => Vec::new(),
        };
        if !store.is_synced() && self.has_first_lists() {
            effects.append(&mut store.set_synced(now));
        }
        effects
    }

    /// The items of a list come in no order of versions, so only its end says how far it is.
    fn note_version(&mut self, event: &WatchEvent) {
        match event {
            WatchEvent::ListEnded { version } | WatchEvent::Bookmark(version) => self.proof.watch_reached(version),
            WatchEvent::Present(item) | WatchEvent::Deleted(item)
                if self.progress_of(Watched::Sources).list_is_complete =>
            {
                self.proof.watch_reached(&item.metadata.resource_version);
            }
            _ => {}
        }
    }

    fn progress_of(&self, watched: Watched) -> Progress {
        self.progress.get(&watched).copied().unwrap_or_default()
    }

    /// Whether the long lists are complete, which is all that a standby can do.
    pub fn is_warm(&self) -> bool {
        [Watched::Sources, Watched::Objects(Kind::Secret)]
            .iter()
            .all(|watched| self.progress_of(*watched).list_is_complete)
    }

    /// Targets and namespaces are not waited for, and neither is an optional kind that we cannot list.
    fn has_first_lists(&self) -> bool {
        let is_settled = |watched| self.progress_of(watched).list_is_complete || self.progress_of(watched).not_offered;
        self.is_warm()
            && ConnectionKind::ALL.map(Watched::Connections).into_iter().all(is_settled)
            && (is_settled(Watched::ClusterSources) || !self.scope.is_cluster_wide())
    }

    fn present(
        &mut self,
        watched: Watched,
        item: Item,
        list: ListNumber,
        origin: Origin,
        store: &mut Store,
        now: Instant,
    ) -> Vec<Effect> {
        let meta = &item.metadata;
        let mut effects = if watched == self.scope.all_issuers() { self.issuers.seen(&item, list) } else { Vec::new() };
        effects.extend(match watched {
            Watched::Sources | Watched::ClusterSources => store.source_seen(item, list, origin, now),
            Watched::Issuers => Vec::new(),
            Watched::Namespaces => store.namespace_seen(item.metadata.into(), list, now),
            Watched::Connections(kind) => {
                let id = kind.named(&meta.name);
                self.connections.insert(id.clone(), list);
                vec![Effect::SetConnection { id, object: Some(Box::new(item.into())) }]
            }
            Watched::Objects(kind) => {
                let object = ObjectRef::new(kind, &meta.namespace, &meta.name);
                let change = Change::Present { version: meta.resource_version.as_str().into(), origin };
                let mut effects = self.issuers.object_changed(&object);
                effects.append(&mut store.object_seen(object, change, self.mark_owners(kind, meta), list));
                effects
            }
        });
        effects
    }

    fn deleted(&mut self, watched: Watched, item: Item, store: &mut Store, now: Instant) -> Vec<Effect> {
        let meta = &item.metadata;
        let mut effects = if watched == self.scope.all_issuers() { self.issuers.gone(&meta.name) } else { Vec::new() };
        effects.extend(match watched {
            Watched::Sources | Watched::ClusterSources => store.source_gone(&owner_of(&item)),
            Watched::Issuers => Vec::new(),
            Watched::Namespaces => store.namespace_gone(&meta.name, now),
            Watched::Connections(kind) => {
                let id = kind.named(&meta.name);
                self.connections.remove(&id);
                vec![Effect::SetConnection { id, object: None }]
            }
            Watched::Objects(kind) => {
                let object = ObjectRef::new(kind, &meta.namespace, &meta.name);
                let mut effects = self.issuers.object_changed(&object);
                effects.append(&mut store.object_deleted(object, meta.resource_version.as_str().into()));
                effects
            }
        });
        effects
    }

    /// What a complete list did not bring was deleted while no watch was open.
    fn list_ended(&mut self, watched: Watched, list: ListNumber, store: &mut Store, now: Instant) -> Vec<Effect> {
        let mut effects = if watched == self.scope.all_issuers() { self.issuers.sweep(list) } else { Vec::new() };
        effects.extend(match watched {
            Watched::Sources => store.sweep_sources(OwnerKind::SecretSource, list),
            Watched::ClusterSources => store.sweep_sources(OwnerKind::Home, list),
            Watched::Issuers => Vec::new(),
            Watched::Namespaces => store.sweep_namespaces(list, now),
            Watched::Connections(kind) => {
                let gone = self.connections.extract_if(|id, confirmed| id.kind == kind && *confirmed != list);
                gone.map(|(id, _)| Effect::SetConnection { id, object: None }).collect()
            }
            Watched::Objects(kind) => store.sweep_objects(kind, list),
        });
        effects
    }

    /// The SecretSources in our scope whose marks on an object still have to be kept up or released.
    fn mark_owners(&self, kind: Kind, meta: &Metadata) -> Vec<Owner> {
        let is_secret = kind == Kind::Secret;
        let counts = |mark: &Mark| {
            // A Secret whose keys are released may still have an owner reference to take off.
            let holds_something =
                !mark.keys.is_empty() || (is_secret && mark.whole && !meta.owner_references.is_empty());
            // In another namespace we write no Secret, and only those ConfigMaps that name our field manager.
            // Any other mark there came with a copy.
            let is_elsewhere = !meta.namespace.is_empty() && *mark.owner.namespace != *meta.namespace;
            let is_copy = match mark.owner.kind {
                // The work for one namespace never leaves it.
                OwnerKind::Copy => *mark.owner.namespace != *meta.namespace,
                OwnerKind::SecretSource | OwnerKind::Home => {
                    is_elsewhere && (is_secret || !meta.managed_fields.has_ours)
                }
            };
            let can_exist = mark.owner.namespace.len() <= LONGEST_NAME && mark.owner.name.len() <= LONGEST_NAME;
            holds_something && can_exist && !is_copy && self.scope.serves(&mark.owner)
        };
        let marks = meta.annotations.0.iter().filter_map(|(key, text)| Mark::parse_annotation(key, text));
        marks.filter(counts).map(|mark| mark.owner).take(MOST_MARKS).collect()
    }
}
