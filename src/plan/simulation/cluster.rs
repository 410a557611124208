//! The API server, as far as the planner can tell: versioned objects, conditional writes, and a past to read from.

use std::{collections::BTreeMap, rc::Rc, sync::Arc};

use crate::{
    api::{STATE_SUFFIX, SecretSourceSpec, SecretSourceStatus},
    model::{
        Change, Fault, Kind, LiveSecret, LiveTarget, LiveWorkload, Mark, Meta, MetaPatch, ObjectRef, Observed, Owner,
        Stored, Write, state::State,
    },
    template::Templates,
};

/// The SecretSource itself.
#[derive(Clone, Default)]
pub struct Resource {
    pub uid: String,
    pub generation: i64,
    pub spec: Arc<SecretSourceSpec>,
    pub templates: Arc<Templates>,
    pub requests: BTreeMap<String, String>,
    pub status: SecretSourceStatus,
}

/// Everything at one moment. Cheap to clone.
#[derive(Clone, Default)]
pub struct Objects {
    pub resource: Rc<Resource>,
    pub state: Option<(Meta, Arc<State>)>,
    pub secrets: BTreeMap<ObjectRef, Rc<LiveSecret>>,
    pub targets: BTreeMap<ObjectRef, Rc<LiveTarget>>,
    pub workloads: BTreeMap<ObjectRef, Rc<LiveWorkload>>,
}

/// The moments from which a replica's caches answer.
#[derive(Clone, Copy)]
pub struct Moments {
    pub resource: usize,
    pub secrets: usize,
    pub targets: usize,
    pub state: usize,
}

impl Moments {
    pub fn all(moment: usize) -> Self {
        Self { resource: moment, secrets: moment, targets: moment, state: moment }
    }

    /// The state is never older than the others.
    pub fn oldest(&self) -> usize {
        self.resource.min(self.secrets).min(self.targets)
    }

    pub fn of(&self, object: &ObjectRef) -> usize {
        if object.kind == Kind::Secret { self.secrets } else { self.targets }
    }
}

pub struct Cluster {
    pub owner: Owner,
    pub live: Objects,
    /// One entry for each change. An index is a "moment", and serves as the `resourceVersion`.
    pub past: Vec<Objects>,
    /// Why the last state that was written could not be encoded and decoded.
    pub state_fault: Option<Fault>,
}

impl Cluster {
    pub fn new() -> Self {
        Self {
            owner: Owner::new("apps", "web"),
            live: Objects::default(),
            past: vec![Objects::default()],
            state_fault: None,
        }
    }

    pub fn moment(&self) -> usize {
        self.past.len() - 1
    }

    pub fn state(&self) -> Option<&Arc<State>> {
        self.live.state.as_ref().map(|(_, state)| state)
    }

    /// Ends a change to `object`, which gets a new version if it is still there.
    pub fn commit(&mut self, object: Option<&ObjectRef>) {
        let version = self.past.len().to_string();
        if let Some(object) = object {
            if let Some(workload) = self.live.workloads.get_mut(object) {
                Rc::make_mut(workload).version = version;
            } else if let Some(meta) = self.meta(object) {
                meta.version = version;
            }
        }
        self.past.push(self.live.clone());
    }

    pub fn edit_resource(&mut self, edit: impl FnOnce(&mut Resource)) {
        let resource = Rc::make_mut(&mut self.live.resource);
        let spec = resource.spec.clone();
        edit(resource);
        if !Arc::ptr_eq(&spec, &resource.spec) {
            resource.templates = Arc::new(resource.spec.check(&self.owner.name).unwrap());
        }
        self.commit(None);
    }

    pub fn meta(&mut self, object: &ObjectRef) -> Option<&mut Meta> {
        match object.kind {
            Kind::Secret if self.is_state(object) => self.live.state.as_mut().map(|(meta, _)| meta),
            Kind::Secret => self.live.secrets.get_mut(object).map(|secret| &mut Rc::make_mut(secret).meta),
            _ => self.live.targets.get_mut(object).map(|target| &mut Rc::make_mut(target).meta),
        }
    }

    fn is_state(&self, object: &ObjectRef) -> bool {
        object.name.ends_with(STATE_SUFFIX)
    }

    pub fn version(&self, object: &ObjectRef) -> Option<&String> {
        match object.kind {
            Kind::Secret if self.is_state(object) => self.live.state.as_ref().map(|(meta, _)| &meta.version),
            Kind::Secret => self.live.secrets.get(object).map(|secret| &secret.meta.version),
            Kind::Target(_) => self.live.targets.get(object).map(|target| &target.meta.version),
            Kind::Workload(_) => self.live.workloads.get(object).map(|workload| &workload.version),
        }
    }

    /// Whether the object was still as the write expects. A state is kept as it comes back from its stored form,
    /// or as it is if that fails, which breaks a promise.
    pub fn apply(&mut self, write: &Write) -> bool {
        let object = &write.object;
        if self.version(object) != write.version.as_ref() {
            return false;
        }
        match &write.change {
            Change::State { state, owners } => {
                let decoded = state.encode().and_then(|bytes| State::decode(bytes.expose()));
                self.state_fault = decoded.as_ref().err().cloned();
                let state = decoded.map_or_else(|_| state.clone(), Arc::new);
                self.live.state = Some((Meta { owners: owners.clone(), ..Meta::default() }, state));
            }
            Change::Secret { type_, data, meta } => {
                let blank = || Rc::new(LiveSecret { type_: type_.clone(), ..LiveSecret::default() });
                let secret = Rc::make_mut(self.live.secrets.entry(object.clone()).or_insert_with(blank));
                merge(&mut secret.data, data);
                patch(&mut secret.meta, meta);
            }
            Change::Target { bundles, mark, .. } => {
                let target = Rc::make_mut(self.live.targets.entry(object.clone()).or_default());
                for (entry, bundle) in bundles {
                    target.entries.entry(entry.clone()).or_default().bundle.clone_from(bundle);
                }
                target.meta.annotations.insert(Mark::annotation(&mark.owner), mark.to_string());
            }
            Change::Meta(change) => patch(self.meta(object).unwrap(), change),
            Change::Restart { annotation, token } => {
                let workload = Rc::make_mut(self.live.workloads.get_mut(object).unwrap());
                workload.annotations.insert(annotation.clone(), token.clone());
                workload.rolled_out = false;
            }
            Change::Withdraw { .. } | Change::Delete => panic!("a SecretSource removes nothing"),
        }
        self.commit(Some(object));
        true
    }

    pub fn observe(&self, at: Moments) -> Observed {
        fn owned<T: Clone>(objects: &BTreeMap<ObjectRef, Rc<T>>) -> BTreeMap<ObjectRef, T> {
            objects.iter().map(|(object, live)| (object.clone(), T::clone(live))).collect()
        }
        let resource = &self.past[at.resource].resource;
        Observed {
            uid: resource.uid.clone(),
            generation: resource.generation,
            requests: resource.requests.clone(),
            previous: resource.status.clone(),
            state: stored(&self.past[at.state]),
            secrets: owned(&self.past[at.secrets].secrets),
            targets: owned(&self.past[at.targets].targets),
            workloads: owned(&self.past[at.state].workloads),
            ..Observed::new(
                self.owner.clone(),
                resource.spec.clone(),
                resource.templates.clone(),
                "cluster.local".into(),
            )
        }
    }

    /// Puts the answer to a write into what a replica has seen.
    pub fn read_back(&self, object: &ObjectRef, seen: &mut Observed) {
        match object.kind {
            Kind::Secret if self.is_state(object) => seen.state = stored(&self.live),
            Kind::Secret => {
                seen.secrets.insert(object.clone(), (*self.live.secrets[object]).clone());
            }
            Kind::Target(_) => {
                seen.targets.insert(object.clone(), (*self.live.targets[object]).clone());
            }
            Kind::Workload(_) => {
                seen.workloads.insert(object.clone(), (*self.live.workloads[object]).clone());
            }
        }
    }
}

fn stored(objects: &Objects) -> Stored {
    objects.state.clone().map_or(Stored::Missing, |(meta, state)| Stored::Found { meta, state })
}

fn merge<V: Clone>(map: &mut BTreeMap<String, V>, changes: &BTreeMap<String, Option<V>>) {
    for (key, value) in changes {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}

fn patch(meta: &mut Meta, patch: &MetaPatch) {
    merge(&mut meta.labels, &patch.labels);
    merge(&mut meta.annotations, &patch.annotations);
    if let Some(owners) = &patch.owners {
        meta.owners.clone_from(owners);
    }
}
