//! A *party* is the home, the copies in one namespace, or a member: its objects, and a Pod that reads them late.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use jiff::{SignedDuration, Timestamp};

use super::{
    super::{
        cluster::Cluster,
        scenario::{OVERLAP, SETTLE},
    },
    roots::{Leaf, Register, Root, Roots},
    specs::{declared_webhook, secret, webhook},
};
use crate::{
    api::{CA_CRT, TLS_CRT},
    model::{Kind, ObjectRef, Owner},
};

const MOMENT: SignedDuration = SignedDuration::from_secs(1);

pub struct Party {
    /// No two parties share an object, so each has its own part of the API server.
    pub cluster: Cluster,
    /// The objects that should hold the bundle. The Pod reads the first.
    pub holders: Vec<ObjectRef>,
    /// What those that exist hold now.
    pub bundles: BTreeMap<ObjectRef, Roots>,
    pub published: Option<Leaf>,
    pub pod_trusts: Loaded<Roots>,
    pub pod_serves: Loaded<Leaf>,
    /// Objects that somebody else has emptied, and that have not held every root since.
    pub damaged: BTreeSet<ObjectRef>,
    /// The moment at which somebody last deleted each object.
    pub deleted_at: BTreeMap<ObjectRef, usize>,
    /// The roots that the controller has taken out of each object.
    pub dropped: BTreeMap<ObjectRef, Roots>,
    /// A rotation may have gone on without it, so nothing is promised to it until it has caught up.
    pub is_left_behind: bool,
    /// Its tenant has forged its state, and may have harmed it.
    pub is_rogue: bool,
    /// No controller works for it, as when its shard is down.
    pub is_stalled: bool,
}

/// What a Pod has read from a file. It starts with the file, and reads a change at the last moment that it may.
pub struct Loaded<T> {
    pub value: Option<T>,
    /// What the file holds, if that is newer.
    waiting: Option<Change<T>>,
    lag: SignedDuration,
}

struct Change<T> {
    value: T,
    due: Timestamp,
}

impl<T: Clone + PartialEq> Loaded<T> {
    fn within(limit: SignedDuration) -> Self {
        Self { value: None, waiting: None, lag: limit - MOMENT }
    }

    fn offer(&mut self, value: &T, now: Timestamp) {
        if self.value.as_ref().is_none_or(|loaded| loaded == value) {
            (self.value, self.waiting) = (Some(value.clone()), None);
        } else {
            self.waiting = Some(Change { value: value.clone(), due: self.due().unwrap_or(now + self.lag) });
        }
    }

    pub fn due(&self) -> Option<Timestamp> {
        self.waiting.as_ref().map(|change| change.due)
    }

    pub fn reload_if_due(&mut self, now: Timestamp) {
        if let Some(change) = self.waiting.take_if(|change| change.due <= now) {
            self.value = Some(change.value);
        }
    }
}

impl Party {
    pub fn new(owner: &Owner, holders: Vec<ObjectRef>) -> Self {
        let has_webhook = holders.contains(&webhook(owner));
        let mut party = Self {
            cluster: Cluster { owner: owner.clone(), ..Cluster::new() },
            holders,
            bundles: BTreeMap::new(),
            published: None,
            pod_trusts: Loaded::within(SETTLE),
            // Where `verify` looks at the Pod, it may take longer than `overlap`.
            pod_serves: Loaded::within(if has_webhook { OVERLAP * 2 } else { OVERLAP }),
            damaged: BTreeSet::new(),
            deleted_at: BTreeMap::new(),
            dropped: BTreeMap::new(),
            is_left_behind: false,
            is_rogue: false,
            is_stalled: false,
        };
        if has_webhook {
            party.delete(&webhook(owner));
        }
        party
    }

    pub fn reload_pod_if_due(&mut self, now: Timestamp) {
        self.pod_trusts.reload_if_due(now);
        self.pod_serves.reload_if_due(now);
    }

    pub fn restart_pod(&mut self) {
        self.reload_pod_if_due(Timestamp::MAX);
    }

    /// A webhook configuration is at once made again, as git declares it.
    pub fn delete(&mut self, object: &ObjectRef) {
        let (owner, live) = (&self.cluster.owner, &mut self.cluster.live);
        if *object == owner.state_secret() {
            live.state = None;
        } else if *object == webhook(owner) {
            live.targets.insert(object.clone(), Rc::new(declared_webhook(owner)));
        } else {
            live.secrets.remove(object);
            live.targets.remove(object);
        }
        self.note_damage(object);
        self.deleted_at.insert(object.clone(), self.cluster.moment());
    }

    pub fn empty_bundle(&mut self, object: &ObjectRef) {
        if let Some(secret) = self.cluster.live.secrets.get_mut(object) {
            Rc::make_mut(secret).data.remove(CA_CRT);
        }
        if let Some(target) = self.cluster.live.targets.get_mut(object) {
            for entry in Rc::make_mut(target).entries.values_mut() {
                entry.bundle.clear();
            }
        }
        self.note_damage(object);
    }

    /// Nothing can be promised to a Pod whose file vanishes before it has been read.
    fn note_damage(&mut self, object: &ObjectRef) {
        self.cluster.commit(Some(object));
        if self.holders.contains(object) {
            self.restart_pod();
            self.damaged.insert(object.clone());
            self.bundles.remove(object);
        }
    }

    /// Reads the objects again after a change.
    pub fn look(&mut self, register: &mut Register) {
        let live = &self.cluster.live;
        self.bundles.clear();
        for object in &self.holders {
            let text = match object.kind {
                Kind::Secret => live.secrets.get(object).and_then(|live| Some(live.data.get(CA_CRT)?.expose())),
                _ => live.targets.get(object).and_then(|live| Some(live.entries.values().next()?.bundle.as_slice())),
            };
            if let Some(text) = text {
                self.bundles.insert(object.clone(), register.bundle(text));
            }
        }
        let chain = live.secrets.get(&secret(&self.cluster.owner)).and_then(|secret| secret.data.get(TLS_CRT));
        self.published = chain.map(|text| register.leaf(text.expose()));
    }

    /// Notes which objects are whole again, and shows the Pod its files. `current` are the home's roots.
    pub fn mount(&mut self, current: &Roots, now: Timestamp) {
        let is_whole = |roots: &Roots| !roots.is_empty() && roots.is_superset(current);
        self.damaged.retain(|object| !self.bundles.get(object).is_some_and(is_whole));
        if let Some(roots) = self.bundles.get(&self.holders[0])
            && !self.damaged.contains(&self.holders[0])
        {
            self.pod_trusts.offer(roots, now);
        }
        if let Some(leaf) = &self.published {
            self.pod_serves.offer(leaf, now);
        }
    }

    /// The roots of the certificates that it publishes or serves.
    pub fn roots_in_use(&self) -> impl Iterator<Item = Root> {
        self.published.iter().chain(&self.pod_serves.value).map(|leaf| leaf.root)
    }

    /// Whether its objects and its Pod trust all of `current`, and use only `active`.
    pub fn has_caught_up(&self, current: &Roots, active: Root) -> bool {
        self.bundles.len() == self.holders.len()
            && self.bundles.values().chain(&self.pod_trusts.value).all(|roots| roots.is_superset(current))
            && self.roots_in_use().all(|root| root == active)
    }
}
