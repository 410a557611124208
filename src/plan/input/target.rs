//! One entry of `caBundles`: which of its object's bundles consent, and are ours to fill.

use std::collections::BTreeSet;

use super::marks::Marks;
use crate::{
    api::{
        CA_CRT, TargetShape, TargetSpec, TargetState,
        annotations::{ALLOW, grants},
    },
    material::Certificate,
    model::{
        Entry, Fault, Listed, LiveTarget, Mark, ObjectRef, Observed, Owner, Reason, SOLE_ENTRY, ServicePort, digests,
    },
};

/// What a key holds at our first claim goes into the state, which a larger one could fill.
pub const LARGEST_FOUND: usize = 256 * 1024;

pub struct Target<'a> {
    pub spec: &'a TargetSpec,
    pub object: ObjectRef,
    /// The source whose `ca.crt` it gets, and the source that holds the root behind that.
    pub source: &'a str,
    pub root: &'a str,
    /// The root sources behind its `also`.
    added_roots: Vec<&'a str>,
    pub live: Option<&'a LiveTarget>,
    pub mark: Option<Mark>,
    /// It is in the namespace of another tenant, who can write anything into it. We fill it, but never believe it.
    pub is_foreign: bool,
    pub slots: Vec<Slot<'a>>,
    /// Why some or all of what the spec names is not among `slots`.
    pub obstacle: Option<Obstacle>,
}

/// One bundle that we fill: a webhook's, a key, or the only one of its object.
pub struct Slot<'a> {
    /// Its key in `State::slots`.
    pub id: String,
    pub entry: &'a str,
    pub service: Option<&'a ServicePort>,
    /// What it holds now.
    pub bundle: &'a [u8],
}

pub struct Obstacle {
    pub state: TargetState,
    pub fault: Fault,
}

impl Obstacle {
    fn missing(message: impl Into<String>) -> Self {
        Self { state: TargetState::Missing, fault: Fault::waiting(Reason::TargetMissing, message) }
    }

    fn refused(message: impl Into<String>) -> Self {
        Self { state: TargetState::Refused, fault: Fault::waiting(Reason::TargetRefused, message) }
    }
}

/// Whether PEM text holds a certificate.
pub fn holds_certificate(text: &[u8], certificate: &Certificate) -> bool {
    // Our own text is found without parsing it.
    str::from_utf8(text).is_ok_and(|text| text.contains(certificate.pem()))
        || Certificate::salvage(text).contains(certificate)
}

pub(super) fn resolve(observed: &Observed) -> Vec<Target<'_>> {
    let mut targets = Vec::new();
    for spec in observed.spec.ca_bundles.iter().filter(|spec| observed.owner.fills(spec)) {
        let source = observed.spec.source_of(spec).unwrap_or_default();
        let root = observed.spec.root_of(source).unwrap_or_default();
        let added_roots = spec.also.iter().filter_map(|name| observed.spec.root_of(name)).collect();
        let object = observed.owner.target(spec);
        if observed.owner.would_copy_over_source(&observed.spec, &object) {
            continue;
        }
        let live = observed.targets.get(&object);
        let Marks { ours: mark, rivals, .. } = Marks::on(observed, &object, live.map(|live| &live.meta));
        let is_foreign = spec.kind.shape() == TargetShape::Keys && object.namespace != observed.owner.namespace;
        let mut target = Target {
            spec,
            object,
            source,
            root,
            added_roots,
            live,
            mark,
            is_foreign,
            slots: Vec::new(),
            obstacle: None,
        };
        match target.check_usable(observed) {
            Ok(()) => target.find_slots(&observed.owner),
            Err(obstacle) => target.obstacle = Some(obstacle),
        }
        target.yield_to_other_owners(&rivals, &targets);
        targets.push(target);
    }
    targets
}

impl<'a> Target<'a> {
    /// Whether it gets the set of a root source, by `from` or by `also`.
    pub fn gets(&self, root: &str) -> bool {
        self.root == root || self.added_roots.contains(&root)
    }

    /// A target that cannot be read may consent, so it counts as one that cannot be written.
    pub fn is_unreadable(&self) -> bool {
        self.obstacle.as_ref().is_some_and(|obstacle| obstacle.state == TargetState::Failed)
    }

    /// Why the API server does not let us read or write it.
    pub fn access_fault(&self, observed: &Observed) -> Option<Fault> {
        observed.refused.get(&self.object).or(observed.unreadable.get(&self.object)).cloned()
    }

    pub fn trusts(&self, anchors: &[Certificate]) -> bool {
        let holds_all = |slot: &Slot| anchors.iter().all(|anchor| holds_certificate(slot.bundle, anchor));
        !self.is_unreadable() && self.slots.iter().all(holds_all)
    }

    /// Whether our mark owns a slot, and does not say that the slot was repaired without the state's knowledge.
    pub fn is_marked(&self, slot: &Slot) -> bool {
        self.mark.as_ref().is_some_and(|mark| !mark.unrecorded && mark.keys.contains(slot.entry))
    }

    pub fn entry(&self, name: &str) -> Option<&'a Entry> {
        self.live?.entries.get(name)
    }

    fn has_keys(&self) -> bool {
        self.spec.kind.shape() == TargetShape::Keys
    }

    /// An object of keys in our own namespace needs no consent, and is created if it is missing.
    fn is_local(&self) -> bool {
        self.has_keys() && !self.is_foreign
    }

    fn key(&self) -> &'a str {
        self.spec.key.as_deref().unwrap_or(CA_CRT)
    }

    fn check_usable(&self, observed: &Observed) -> Result<(), Obstacle> {
        if let Some(fault) = observed.unreadable.get(&self.object) {
            return Err(Obstacle { state: TargetState::Failed, fault: fault.clone() });
        }
        if self.live.is_none() && !self.is_local() {
            return Err(Obstacle::missing("it does not exist; the controller writes the bundle once it is created"));
        }
        if let Some(why) = self.live.and_then(|live| live.unfit) {
            return Err(Obstacle::refused(why));
        }
        let is_too_large = self.entry(self.key()).is_some_and(|entry| entry.bundle.len() > LARGEST_FOUND);
        // With `also`, only what those sources do not account for counts, and they have not been read yet.
        if self.has_keys() && self.mark.is_none() && is_too_large && self.spec.also.is_empty() {
            return Err(Obstacle::refused("its key holds more than 256 KiB; use another key"));
        }
        Ok(())
    }

    /// The entries that the spec names. Without any, it means all that consent.
    fn named_entries(&self) -> Option<BTreeSet<&'a str>> {
        match &self.spec.webhooks {
            Some(names) => Some(names.iter().map(String::as_str).collect()),
            None if self.has_keys() => Some([self.key()].into()),
            None => None,
        }
    }

    fn consents(&self, owner: &Owner, entry: &str) -> bool {
        let service = self.entry(entry).and_then(|entry| entry.service.as_ref());
        if self.is_local() || service.is_some_and(|service| *service.namespace == *owner.namespace) {
            return true;
        }
        let Some(allow) = self.live.and_then(|live| live.meta.annotations.get(ALLOW)) else { return false };
        let part = (self.has_keys() || entry != SOLE_ENTRY).then_some(entry);
        grants(allow, &owner.namespace, &owner.name, part, self.has_keys())
    }

    fn find_slots(&mut self, owner: &Owner) {
        let named = self.named_entries();
        let is_named = named.is_some();
        let all = || self.live.iter().flat_map(|live| live.entries.keys()).map(String::as_str).collect();
        let (mut absent, mut refusing) = (Vec::new(), Vec::new());
        for name in named.unwrap_or_else(all) {
            let entry = self.entry(name);
            if entry.is_none() && !self.has_keys() {
                absent.push(name);
            } else if !self.consents(owner, name) {
                refusing.push(name);
            } else {
                self.slots.push(Slot {
                    id: digests::slot_id(&self.object, name),
                    entry: name,
                    service: entry.and_then(|entry| entry.service.as_ref()),
                    bundle: entry.map_or(&[], |entry| &entry.bundle),
                });
            }
        }

        self.obstacle = match refusing.first() {
            Some(first) if is_named || self.slots.is_empty() => {
                let grant = match self.spec.kind.shape() {
                    TargetShape::Keys | TargetShape::Webhooks => format!("{owner}:{first}"),
                    TargetShape::Single => owner.to_string(),
                };
                let entries = Listed(&refusing);
                Some(Obstacle::refused(format!(
                    "it does not allow this SecretSource to write {entries}; annotate it with {ALLOW}: {grant}"
                )))
            }
            _ if !absent.is_empty() => Some(Obstacle::missing(format!(
                "it has no webhook {}; add it, or correct the name under caBundles",
                Listed(&absent)
            ))),
            _ if self.slots.is_empty() => Some(Obstacle::missing(
                "it calls no webhook or Service yet; the controller writes the bundle once it does",
            )),
            _ => None,
        };
    }

    /// If any slot belongs to another SecretSource or to an `earlier` entry, this entry takes no new slot.
    fn yield_to_other_owners(&mut self, rivals: &[Mark], earlier: &[Target]) {
        let other_owner = |slot: &Slot| {
            if let Some(rival) = rivals.iter().find(|rival| rival.keys.contains(slot.entry)) {
                return Some(rival.owner.title());
            }
            let is_taken = earlier.iter().flat_map(|target| &target.slots).any(|taken| taken.id == slot.id);
            is_taken.then(|| "an earlier entry of caBundles".into())
        };
        let Some((entry, owner)) = self.slots.iter().find_map(|slot| Some((slot.entry, other_owner(slot)?))) else {
            return;
        };
        let message = format!("{entry} belongs to {owner}; name other entries, or remove one of the two");
        self.obstacle =
            Some(Obstacle { state: TargetState::Conflict, fault: Fault::waiting(Reason::Conflict, message) });
        // What was ours before the conflict must still be kept up.
        let was_ours = |slot: &Slot| self.mark.as_ref().is_some_and(|mark| mark.keys.contains(slot.entry));
        self.slots.retain(|slot| was_ours(slot) && other_owner(slot).is_none());
    }
}
