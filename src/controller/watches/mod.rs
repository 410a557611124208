//! What is watched, how far each watch is, and what its events mean for the [`Store`].

#[cfg(test)]
mod tests;

use std::collections::HashMap;

use tokio::time::Instant;

use super::{
    effect::Effect,
    store::{Change, ListNumber, Origin, Store},
};
use crate::{
    api::{TargetKind, TargetShape},
    cluster::{
        Detail, Resource, SourceObject,
        watch::{Item, Metadata, Watch, WatchEvent},
    },
    model::{Fault, Kind, Mark, ObjectRef, Owner, Reason},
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
    Connections,
    Objects(Kind),
}

impl Scope {
    pub fn watches(&self) -> Vec<Watch<Watched>> {
        let targets = TargetKind::ALL.iter().map(|kind| Watched::Objects(Kind::Target(*kind)));
        let others = [Watched::Objects(Kind::Secret), Watched::Sources, Watched::Connections];
        targets.chain(others).map(|watched| self.watch(watched)).collect()
    }

    fn watch(&self, tag: Watched) -> Watch<Watched> {
        let (resource, detail, selector) = match tag {
            Watched::Sources => (Resource::SECRET_SOURCES, Detail::Whole, self.selector.clone()),
            Watched::Connections => (Resource::CONNECTIONS, Detail::Whole, None),
            Watched::Objects(kind) => (Resource::of(kind), Detail::Metadata, None),
        };
        let is_namespaced = match tag {
            Watched::Connections => false,
            Watched::Objects(Kind::Target(kind)) => kind.shape() == TargetShape::Keys,
            Watched::Sources | Watched::Objects(Kind::Secret | Kind::Workload(_)) => true,
        };
        let namespace = if is_namespaced { self.namespace.clone() } else { String::new() };
        let need = match tag {
            Watched::Sources | Watched::Objects(Kind::Secret) => Need::Essential,
            Watched::Connections | Watched::Objects(Kind::Target(_) | Kind::Workload(_)) => Need::Optional,
        };
        Watch { tag, resource, namespace, selector, detail, need }
    }

    fn includes(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || self.namespace == namespace
    }
}

pub struct Watches {
    scope: Scope,
    progress: HashMap<Watched, Progress>,
    /// Each connection, with the list that last confirmed it.
    connections: HashMap<String, ListNumber>,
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
    pub fn new(scope: Scope) -> Self {
        Self { scope, progress: HashMap::new(), connections: HashMap::new() }
    }

    /// Whether a change to this object would reach us. If not, it has to be polled.
    pub fn covers(&self, object: &ObjectRef) -> bool {
        let in_scope = object.namespace.is_empty() || self.scope.includes(&object.namespace);
        in_scope && !self.progress_of(Watched::Objects(object.kind)).not_offered
    }

    pub fn handle(&mut self, watched: Watched, event: WatchEvent, store: &mut Store, now: Instant) -> Vec<Effect> {
        let progress = self.progress.entry(watched).or_default();
        let list = progress.list;
        let mut effects = match event {
            WatchEvent::ListStarted => {
                *progress = Progress { list: list + 1, list_is_complete: false, not_offered: false };
                Vec::new()
            }
            WatchEvent::Forbidden | WatchEvent::Absent => {
                progress.not_offered = true;
                Vec::new()
            }
            WatchEvent::ListEnded => {
                progress.list_is_complete = true;
                self.list_ended(watched, list, store)
            }
            WatchEvent::Present(item) => {
                let origin = if progress.list_is_complete { Origin::Watch } else { Origin::List };
                self.present(watched, item, list, origin, store, now)
            }
            WatchEvent::Deleted(item) => self.deleted(watched, item.metadata, store),
        };
        if !store.is_synced() && self.has_first_lists() {
            effects.push(Effect::Ready);
            effects.append(&mut store.set_synced(now));
        }
        effects
    }

    fn progress_of(&self, watched: Watched) -> Progress {
        self.progress.get(&watched).copied().unwrap_or_default()
    }

    /// Targets are not waited for, and neither are connections that we cannot list.
    fn has_first_lists(&self) -> bool {
        let connections = self.progress_of(Watched::Connections);
        self.progress_of(Watched::Sources).list_is_complete
            && self.progress_of(Watched::Objects(Kind::Secret)).list_is_complete
            && (connections.list_is_complete || connections.not_offered)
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
        match watched {
            Watched::Sources => {
                let owner = Owner::new(&meta.namespace, &meta.name);
                store.source_seen(owner, SourceObject::from(item), list, origin, now)
            }
            Watched::Connections => {
                self.connections.insert(meta.name.clone(), list);
                vec![set_connection(item)]
            }
            Watched::Objects(kind) => {
                let object = ObjectRef::new(kind, &meta.namespace, &meta.name);
                let change = Change::Present { version: meta.resource_version.as_str().into(), origin };
                store.object_seen(object, change, self.mark_owners(kind, meta), list)
            }
        }
    }

    fn deleted(&mut self, watched: Watched, meta: Metadata, store: &mut Store) -> Vec<Effect> {
        match watched {
            Watched::Sources => store.source_gone(&Owner::new(&meta.namespace, &meta.name)),
            Watched::Connections => {
                self.connections.remove(&meta.name);
                vec![Effect::SetConnection { name: meta.name, spec: None }]
            }
            Watched::Objects(kind) => {
                store.object_deleted(ObjectRef::new(kind, &meta.namespace, &meta.name), meta.resource_version.into())
            }
        }
    }

    /// What a complete list did not bring was deleted while no watch was open.
    fn list_ended(&mut self, watched: Watched, list: ListNumber, store: &mut Store) -> Vec<Effect> {
        match watched {
            Watched::Sources => store.sweep_sources(list),
            Watched::Connections => {
                let gone = self.connections.extract_if(|_, confirmed| *confirmed != list);
                gone.map(|(name, _)| Effect::SetConnection { name, spec: None }).collect()
            }
            Watched::Objects(kind) => store.sweep_objects(kind, list),
        }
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
            let is_copy = is_elsewhere && (is_secret || !meta.managed_fields.has_ours);
            let can_exist = mark.owner.namespace.len() <= LONGEST_NAME && mark.owner.name.len() <= LONGEST_NAME;
            holds_something && can_exist && !is_copy && self.scope.includes(&mark.owner.namespace)
        };
        let marks = meta.annotations.0.iter().filter_map(|(key, text)| Mark::parse_annotation(key, text));
        marks.filter(counts).map(|mark| mark.owner).take(MOST_MARKS).collect()
    }
}

fn set_connection(item: Item) -> Effect {
    let name = item.metadata.name;
    let spec = serde_json::from_str(item.spec.as_deref().map_or("{}", |spec| spec.get())).map_err(|error| {
        Fault::stalled(Reason::InvalidConnection, format!("VaultConnection {name} cannot be read: {error}"))
    });
    Effect::SetConnection { name, spec: Some(Box::new(spec)) }
}
