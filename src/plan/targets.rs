//! `caBundles`: which entries consent and are ours, and what they should hold.

use std::collections::{BTreeMap, BTreeSet};

use super::{layout::marks, planner::Planner, sources::pem};
use crate::{
    api::{
        CA_CRT, TargetKind, TargetSpec, TargetState,
        annotations::{ALLOW, grants},
    },
    material::Certificate,
    model::{
        Change, Entry, Fault, Listed, LiveTarget, Mark, ObjectRef, Observed, Reason, SOLE_ENTRY, ServicePort, Write,
        state::{Retiring, SlotRecord},
    },
};

/// What a key holds at our first claim goes into the state, which a larger one could fill.
const LARGEST_FOUND: usize = 256 * 1024;

/// One entry of `caBundles`.
pub(super) struct Target<'a> {
    pub spec: &'a TargetSpec,
    pub object: ObjectRef,
    pub source: &'a str,
    pub root: &'a str,
    pub live: Option<&'a LiveTarget>,
    pub mark: Option<Mark>,
    /// The bundles that consent and are ours to fill.
    pub slots: Vec<Slot<'a>>,
    /// Why some or all of what the spec names is not among them.
    pub trouble: Option<(TargetState, Fault)>,
}

pub(super) struct Slot<'a> {
    /// Its key in `State::slots`.
    pub id: String,
    pub entry: &'a str,
    pub service: Option<&'a ServicePort>,
    pub bundle: &'a [u8],
}

pub(super) fn contains(text: &[u8], certificate: &Certificate) -> bool {
    std::str::from_utf8(text).is_ok_and(|text| text.contains(certificate.pem()))
        || Certificate::salvage(text).contains(certificate)
}

impl Target<'_> {
    /// One that cannot be read may consent, so it counts as one that cannot be written.
    pub fn is_unreadable(&self) -> bool {
        matches!(self.trouble, Some((TargetState::Failed, _)))
    }

    /// A ConfigMap of another tenant, who can write anything into it. It is filled, but never believed.
    pub fn is_foreign(&self, seen: &Observed) -> bool {
        !self.object.namespace.is_empty() && self.object.namespace != seen.owner.namespace
    }

    pub fn trusts(&self, anchors: &[Certificate]) -> bool {
        !self.is_unreadable()
            && self.slots.iter().all(|slot| anchors.iter().all(|anchor| contains(slot.bundle, anchor)))
    }

    /// Whether a key of `State::slots` belongs to this target's object.
    pub fn has_slot(&self, id: &str) -> bool {
        crate::model::digests::slot_entry(id, &self.object).is_some()
    }
}

pub(super) fn resolve(seen: &Observed) -> Vec<Target<'_>> {
    let mut targets: Vec<Target> = Vec::new();
    for spec in &seen.spec.ca_bundles {
        let source = seen.spec.source_of(spec).unwrap_or_default();
        let root = seen.spec.root_of(source).unwrap_or_default();
        let object = seen.owner.target(spec);
        let live = seen.targets.get(&object);
        let (mark, rivals) = marks(seen, &object, live.map(|live| &live.meta));
        let mut target = Target { spec, object, source, root, live, mark, slots: Vec::new(), trouble: None };
        (target.slots, target.trouble) = consenting(seen, &target);

        let owner_of = |slot: &Slot| {
            let earlier = targets.iter().any(|other| other.slots.iter().any(|taken| taken.id == slot.id));
            let rival = rivals.iter().find(|rival| rival.keys.contains(slot.entry));
            rival
                .map(|rival| format!("SecretSource {}", rival.owner))
                .or(earlier.then(|| "an earlier entry of caBundles".into()))
        };
        if let Some((entry, owner)) = target.slots.iter().find_map(|slot| Some((slot.entry, owner_of(slot)?))) {
            let fault = Fault::waiting(
                Reason::Conflict,
                format!("{entry} belongs to {owner}; name other entries, or remove one of the two"),
            );
            target.trouble = Some((TargetState::Conflict, fault));
            // What was ours before the conflict must still be kept up.
            let held = target.mark.as_ref().map(|mark| &mark.keys);
            target.slots.retain(|slot| owner_of(slot).is_none() && held.is_some_and(|held| held.contains(slot.entry)));
        }
        targets.push(target);
    }
    targets
}

fn consenting<'a>(seen: &'a Observed, target: &Target<'a>) -> (Vec<Slot<'a>>, Option<(TargetState, Fault)>) {
    let (owner, spec, object) = (&seen.owner, target.spec, &target.object);
    let none = |state, fault| (Vec::new(), Some((state, fault)));
    let missing = |what: String| (TargetState::Missing, Fault::waiting(Reason::TargetMissing, what));
    let is_map = spec.kind == TargetKind::ConfigMap;
    let is_local = is_map && object.namespace == owner.namespace;
    if let Some(fault) = seen.unreadable.get(object) {
        return none(TargetState::Failed, fault.clone());
    }
    if target.live.is_none() && !is_local {
        return (Vec::new(), Some(missing("it does not exist; it is filled when it does".into())));
    }
    if let Some(why) = target.live.and_then(|live| live.unfit) {
        return none(TargetState::Refused, Fault::waiting(Reason::TargetRefused, why));
    }

    let is_huge = |live: &LiveTarget| {
        is_map
            && live
                .entries
                .get(spec.key.as_deref().unwrap_or(CA_CRT))
                .is_some_and(|entry| entry.bundle.len() > LARGEST_FOUND)
    };
    if target.mark.is_none() && target.live.is_some_and(is_huge) {
        return none(
            TargetState::Refused,
            Fault::waiting(Reason::TargetRefused, "its key holds more than 256 KiB; use another key"),
        );
    }

    let entry = |name: &str| target.live.and_then(|live| live.entries.get(name));
    let named: Option<BTreeSet<&str>> = match &spec.webhooks {
        Some(names) => Some(names.iter().map(String::as_str).collect()),
        None if is_map => Some([spec.key.as_deref().unwrap_or(CA_CRT)].into()),
        None => None,
    };
    let all = || target.live.iter().flat_map(|live| live.entries.keys()).map(String::as_str).collect();
    let (present, absent): (Vec<_>, Vec<_>) =
        named.clone().unwrap_or_else(all).into_iter().partition(|name| is_map || entry(name).is_some());
    let allow = target.live.and_then(|live| live.meta.annotations.get(ALLOW));
    let (slots, refusing): (Vec<_>, Vec<_>) = present.into_iter().partition(|name| {
        let service = entry(name).and_then(|entry| entry.service.as_ref());
        let part = Some(*name).filter(|name| is_map || *name != SOLE_ENTRY);
        is_local
            || service.is_some_and(|service| *service.namespace == *owner.namespace)
            || allow.is_some_and(|allow| grants(allow, &owner.namespace, &owner.name, part, is_map))
    });

    let trouble = if let Some(first) = refusing.first().filter(|_| named.is_some() || slots.is_empty()) {
        let part = if is_map || spec.kind.has_webhooks() { format!(":{first}") } else { String::new() };
        let message = format!("it does not consent for {}; annotate it with {ALLOW}: {owner}{part}", Listed(&refusing));
        Some((TargetState::Refused, Fault::waiting(Reason::TargetRefused, message)))
    } else if !absent.is_empty() {
        Some(missing(format!("it has no webhook {}", Listed(&absent))))
    } else {
        slots.is_empty().then(|| missing("it calls no webhook or Service yet".into()))
    };
    let slot = |name: &'a str| {
        let (service, bundle) =
            entry(name).map_or((None, &[][..]), |Entry { service, bundle }| (service.as_ref(), bundle));
        Slot { id: crate::model::digests::slot_id(object, name), entry: name, service, bundle }
    };
    (slots.into_iter().map(slot).collect(), trouble)
}

impl Planner<'_> {
    /// Records each bundle before its first write, with the certificates that it trusts already.
    pub(super) fn claim_slots(&mut self, targets: &[Target]) {
        let mut former = std::mem::take(&mut self.state.slots);
        for target in targets {
            let Some(authority) = self.state.authorities.get(target.root) else { continue };
            for slot in &target.slots {
                let mut record = match former.remove(&slot.id) {
                    Some(record) if record.root == target.root => record,
                    other => {
                        let old_root =
                            other.as_ref().and_then(|record| Some((self.state.authorities.get(&record.root)?, record)));
                        let trusted = match old_root {
                            Some((authority, record)) => {
                                authority.bundle(&record.inherited).into_iter().cloned().collect()
                            }
                            None => Certificate::salvage(slot.bundle),
                        };
                        let mut inherited: Vec<Retiring> = Vec::new();
                        for anchor in trusted.into_iter().filter(|anchor| !authority.active.anchors.contains(anchor)) {
                            if inherited.iter().all(|known| known.anchor != anchor) {
                                inherited.push(Retiring { anchor, since: None });
                            }
                        }
                        SlotRecord { root: target.root.into(), service: None, inherited }
                    }
                };
                record.service = slot.service.cloned();
                self.state.slots.insert(slot.id.clone(), record);
            }
        }
        // An entry that is gone for now may be re-created, and then is no first claim.
        former.retain(|id, record| {
            let entry = id.rsplit_once(' ').map_or("", |(_, entry)| entry);
            targets.iter().filter(|target| target.has_slot(id)).any(|target| {
                let is_there = target.live.is_some_and(|live| live.entries.contains_key(entry));
                !is_there || (target.root != record.root && target.slots.iter().any(|slot| slot.id == *id))
            })
        });
        self.state.slots.append(&mut former);
    }

    /// What a slot should hold. `None` until it has been claimed.
    pub(super) fn wanted_bundle(&self, target: &Target, slot: &Slot) -> Option<Vec<u8>> {
        let record = self.state.slots.get(&slot.id).filter(|record| record.root == target.root)?;
        Some(pem(&self.state.authorities.get(target.root)?.bundle(&record.inherited)))
    }

    /// Whether it has been read back with the whole set, and nothing older can still land on it.
    pub(super) fn is_filled(&self, target: &Target) -> bool {
        let mark = target.mark.as_ref().filter(|mark| !mark.unrecorded);
        let holds = |slot: &Slot| {
            self.wanted_bundle(target, slot).is_some_and(|wanted| wanted == slot.bundle)
                && self.is_fenced(mark)
                && mark.is_some_and(|mark| mark.keys.contains(slot.entry))
        };
        !target.is_unreadable() && target.slots.iter().all(holds)
    }

    /// Why a target cannot be written.
    pub(super) fn target_fault(&self, target: &Target) -> Option<Fault> {
        self.seen.refused.get(&target.object).or(self.seen.unreadable.get(&target.object)).cloned()
    }

    pub(super) fn target_writes(&self, targets: &[Target]) -> Vec<Write> {
        let mut by_object = BTreeMap::<_, Vec<_>>::new();
        targets.iter().for_each(|target| by_object.entry(&target.object).or_default().push(target));
        by_object.values().filter_map(|targets| self.target_write(targets)).collect()
    }

    /// One write for all entries of `caBundles` that name one object.
    fn target_write(&self, targets: &[&Target]) -> Option<Write> {
        let Target { object, live, mark: old, .. } = targets.first()?;
        let slots = targets.iter().flat_map(|target| target.slots.iter().map(move |slot| (*target, slot)));
        let wanted: Vec<_> =
            slots.filter_map(|(target, slot)| Some((slot, self.wanted_bundle(target, slot)?))).collect();
        let repairs = wanted.iter().any(|(slot, bundle)| slot.bundle != bundle);
        let keys: BTreeSet<_> = wanted.iter().map(|(slot, _)| slot.entry.to_string()).collect();
        let bundle_of =
            |entry: &String| Some(&live.as_ref()?.entries.get(entry)?.bundle).filter(|bundle| !bundle.is_empty());
        let former = old.iter().flat_map(|old| old.keys.union(&old.released));
        let released = former.filter(|entry| !keys.contains(*entry) && bundle_of(entry).is_some()).cloned().collect();
        let unrecorded = self.frozen && (repairs || old.as_ref().is_some_and(|old| old.unrecorded));
        let mark = Mark { keys, released, unrecorded, ..self.fresh_mark() };
        let mark_holds = self.is_fenced(old.as_ref())
            && old.as_ref().is_some_and(|old| *old == Mark { revision: old.revision, ..mark.clone() });
        if wanted.is_empty() || (mark_holds && !repairs) {
            return None;
        }

        // A field manager owns only what it has changed. So a bundle that is right at our first claim gets one more
        // newline until the next write; else it would vanish when the chart that applied it stops doing so.
        let is_first_claim = |slot: &Slot| old.as_ref().is_none_or(|old| !old.names(slot.entry));
        let bundles = wanted.into_iter().map(|(slot, mut bundle)| {
            bundle.extend((bundle == slot.bundle && is_first_claim(slot)).then_some(b'\n'));
            (slot.entry.to_string(), bundle)
        });
        let order = live.map(|live| live.order.clone()).unwrap_or_default();
        let version = live.map(|live| live.meta.version.clone());
        Some(Write {
            object: object.clone(),
            version,
            change: Change::Target { bundles: bundles.collect(), mark, order },
        })
    }
}
