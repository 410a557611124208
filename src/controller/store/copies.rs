//! The namespaces, and for each ClusterSecretSource its edition and the reports of its copies.
//!
//! A new edition wakes every selected namespace. The home is woken when the last of them has reported, and after that
//! whenever a report changes.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use tokio::time::Instant;

use super::{Effect, Lane, ListNumber, Store};
use crate::{
    cluster::SourceObject,
    controller::reconcile::Handover,
    model::{
        Copies, CopyReport, Edition, Fault, Footprint, NamespaceReport, Owner, OwnerKind, Reason, Standing,
        domain::Namespace,
    },
};

/// Reports that come within this time share one reconcile of the home.
const REPORTS_GATHERED: Duration = Duration::from_millis(100);
/// What the home holds for each selected namespace.
const EACH_REPORT: usize = 512;

#[derive(Default)]
pub struct Namespaces {
    /// Each with the list that last confirmed it.
    known: HashMap<Arc<str>, (Namespace, ListNumber)>,
    listing: Listing,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Listing {
    #[default]
    Unfinished,
    Forbidden,
    Complete,
}

/// A ClusterSecretSource that we serve.
pub struct Family {
    pub home: Owner,
    /// `None` while the home has nothing to publish, as when it is suspended.
    edition: Option<Arc<Edition>>,
    /// An entry for each selected namespace.
    reports: BTreeMap<Arc<str>, Option<Arc<CopyReport>>>,
    /// How many of those have no report.
    awaited: usize,
    /// See [`Copies::leftovers`].
    leftovers: BTreeMap<Arc<str>, Fault>,
}

/// What is to be done in one namespace.
pub enum Duty {
    Reconcile {
        source: SourceObject,
        edition: Arc<Edition>,
        standing: Standing,
    },
    /// Nothing, until there is an edition for the present spec and all namespaces have been seen.
    Wait,
    /// Nothing any more, because the namespace is being deleted.
    Forget,
}

impl Footprint for Family {
    fn footprint(&self) -> usize {
        self.edition.footprint() + (self.reports.len() + self.leftovers.len()) * EACH_REPORT
    }
}

impl Family {
    fn selects(&self, namespace: &Namespace) -> bool {
        let selection = self.edition.as_ref().and_then(|edition| edition.spec.namespaces.as_ref());
        !namespace.is_terminating && selection.is_some_and(|selection| namespace.matches(selection))
    }

    fn wake_home_if_reported(&self, now: Instant) -> Option<Effect> {
        let (owner, time) = (self.home.clone(), now + REPORTS_GATHERED);
        (self.awaited == 0).then_some(Effect::ReconcileAt { owner, time, lane: Lane::Urgent })
    }

    /// Adds or removes a namespace, and says whom that concerns.
    fn set_selected(&mut self, namespace: &Arc<str>, is_selected: bool, now: Instant) -> Vec<Effect> {
        if is_selected == self.reports.contains_key(namespace) {
            return Vec::new();
        }
        if is_selected {
            self.reports.insert(namespace.clone(), None);
            self.leftovers.remove(namespace);
            self.awaited += 1;
        } else if self.reports.remove(namespace).flatten().is_none() {
            self.awaited -= 1;
        }
        let copy = Effect::Reconcile { owner: self.home.copy_in(namespace), lane: Lane::Urgent };
        [Some(copy), self.wake_home_if_reported(now)].into_iter().flatten().collect()
    }
}

impl Store {
    pub fn namespace_seen(&mut self, namespace: Namespace, list: ListNumber, now: Instant) -> Vec<Effect> {
        let name = namespace.name.clone();
        let mut effects = Vec::new();
        if self.namespaces.listing == Listing::Complete {
            for family in self.families.values_mut() {
                effects.append(&mut family.set_selected(&name, family.selects(&namespace), now));
                if self.namespaces.known.contains_key(&name) {
                    continue;
                }
                if family.home.namespace == name {
                    effects.push(Effect::Reconcile { owner: family.home.clone(), lane: Lane::New });
                }
                // The watch of another kind can bring a restored copy before this one brings its namespace.
                let copy = family.home.copy_in(&name);
                if self.index.marked_by(&copy).next().is_some() {
                    effects.push(Effect::Reconcile { owner: copy, lane: Lane::New });
                }
            }
        }
        let labels = namespace.labels.clone();
        if self
            .namespaces
            .known
            .insert(name.clone(), (namespace, list))
            .is_some_and(|(known, _)| known.labels != labels)
        {
            effects.push(Effect::NamespaceChanged(name));
        }
        effects
    }

    pub fn namespace_gone(&mut self, name: &str, now: Instant) -> Vec<Effect> {
        let Some((name, _)) = self.namespaces.known.remove_entry(name) else { return Vec::new() };
        self.families.values_mut().flat_map(|family| family.set_selected(&name, false, now)).collect()
    }

    /// Takes the namespaces that a complete list did not bring as gone. The first such list starts all copies.
    pub fn sweep_namespaces(&mut self, list: ListNumber, now: Instant) -> Vec<Effect> {
        let gone = self.namespaces.known.iter().filter(|(_, (_, confirmed))| *confirmed != list);
        let gone: Vec<_> = gone.map(|(name, _)| name.clone()).collect();
        let mut effects: Vec<_> = gone.iter().flat_map(|name| self.namespace_gone(name, now)).collect();
        effects.append(&mut self.set_listing(Listing::Complete, now));
        effects
    }

    pub fn namespaces_forbidden(&mut self, now: Instant) -> Vec<Effect> {
        self.set_listing(Listing::Forbidden, now)
    }

    fn set_listing(&mut self, listing: Listing, now: Instant) -> Vec<Effect> {
        if std::mem::replace(&mut self.namespaces.listing, listing) == listing {
            return Vec::new();
        }
        let names: Vec<_> = self.families.keys().cloned().collect();
        names.iter().flat_map(|name| self.start_round(name, now)).collect()
    }

    pub(super) fn found_family(&mut self, home: &Owner) {
        if self.families.get(&home.name).is_none_or(|family| family.home != *home) {
            let (reports, leftovers) = (BTreeMap::new(), BTreeMap::new());
            let family = Family { home: home.clone(), edition: None, reports, awaited: 0, leftovers };
            self.families.insert(home.name.clone(), family);
        }
    }

    /// Its copies are then cleaned up as the objects of a deleted SecretSource are.
    pub(super) fn dissolve_family(&mut self, home: &Owner) -> Vec<Effect> {
        if self.family_at(home).is_none() {
            return Vec::new();
        }
        self.families.remove(&home.name);
        self.copies_of(&home.name).into_iter().map(|owner| Effect::Reconcile { owner, lane: Lane::New }).collect()
    }

    pub(super) fn family_at(&self, home: &Owner) -> Option<&Family> {
        self.families.get(&home.name).filter(|family| family.home == *home)
    }

    /// Every namespace in which a ClusterSecretSource has, or has had, something.
    pub(super) fn copies_of(&self, name: &str) -> BTreeSet<Owner> {
        let owners = self.tracked.keys().chain(self.index.mark_owners());
        owners.filter(|owner| owner.kind == OwnerKind::Copy && *owner.name == *name).cloned().collect()
    }

    pub(super) fn hand_over(&mut self, from: &Owner, handover: Handover, now: Instant) -> Vec<Effect> {
        match handover {
            Handover::Nothing => Vec::new(),
            Handover::Edition(edition) => self.set_edition(from, edition, now),
            Handover::Report { edition, report } => Vec::from_iter(self.take_report(from, &edition, report, now)),
            Handover::Leftover(fault) => Vec::from_iter(self.set_leftover(from, Some(fault), now)),
        }
    }

    fn set_edition(&mut self, home: &Owner, edition: Option<Arc<Edition>>, now: Instant) -> Vec<Effect> {
        let Some(family) = self.families.get_mut(&home.name).filter(|family| family.home == *home) else {
            return Vec::new();
        };
        let is_same = match (&family.edition, &edition) {
            (Some(old), Some(new)) => old.has_same_content(new),
            (old, new) => old.is_none() && new.is_none(),
        };
        family.edition = edition;
        if is_same { Vec::new() } else { self.start_round(&home.name, now) }
    }

    /// Forgets all reports, and wakes every namespace that has or should have copies.
    fn start_round(&mut self, name: &str, now: Instant) -> Vec<Effect> {
        let mut copies = self.copies_of(name);
        let Some(family) = self.families.get_mut(name) else { return Vec::new() };
        let known = self.namespaces.known.values().map(|(namespace, _)| namespace);
        family.reports = known.filter(|each| family.selects(each)).map(|each| (each.name.clone(), None)).collect();
        family.awaited = family.reports.len();
        family.leftovers.retain(|namespace, _| !family.reports.contains_key(namespace));
        if self.namespaces.listing == Listing::Forbidden {
            return vec![Effect::Reconcile { owner: family.home.clone(), lane: Lane::New }];
        }
        if self.namespaces.listing == Listing::Unfinished {
            return Vec::new();
        }
        // The home may have stopped for want of the namespaces.
        if family.edition.is_none() {
            return Vec::from_iter(
                self.synced.then(|| Effect::Reconcile { owner: family.home.clone(), lane: Lane::Routine }),
            );
        }
        copies.extend(family.reports.keys().map(|namespace| family.home.copy_in(namespace)));
        let wakes = copies.into_iter().map(|owner| Effect::Reconcile { owner, lane: Lane::New });
        wakes.chain(family.wake_home_if_reported(now)).collect()
    }

    fn take_report(
        &mut self,
        copy: &Owner,
        edition: &Edition,
        report: Arc<CopyReport>,
        now: Instant,
    ) -> Option<Effect> {
        let family = self.families.get_mut(&copy.name)?;
        family.edition.as_ref().filter(|current| current.has_same_content(edition))?;
        match family.reports.get_mut(&copy.namespace)?.replace(report.clone()) {
            Some(before) if before == report => return None,
            Some(_) => {}
            None => family.awaited -= 1,
        }
        family.wake_home_if_reported(now)
    }

    /// Records why a namespace that is not selected still has copies, or that it has none.
    pub(super) fn set_leftover(&mut self, copy: &Owner, fault: Option<Fault>, now: Instant) -> Option<Effect> {
        let family = self.families.get_mut(&copy.name)?;
        if copy.kind != OwnerKind::Copy
            || family.reports.contains_key(&copy.namespace)
            || family.leftovers.get(&copy.namespace) == fault.as_ref()
        {
            return None;
        }
        match fault {
            Some(fault) => family.leftovers.insert(copy.namespace.clone(), fault),
            None => family.leftovers.remove(&copy.namespace),
        };
        family.wake_home_if_reported(now)
    }

    /// What a home is told of its copies.
    pub(super) fn copies(&self, home: &Owner) -> Option<Copies> {
        let family = self.family_at(home)?;
        let as_report = |(namespace, report): (&Arc<str>, &Option<_>)| NamespaceReport {
            namespace: namespace.clone(),
            report: report.clone(),
        };
        let reports = match self.namespaces.listing {
            Listing::Complete if !self.namespaces.known.contains_key(&home.namespace) => {
                let message = format!("its home namespace {} does not exist; create it", home.namespace);
                Err(Fault::waiting(Reason::HomeMissing, message))
            }
            Listing::Complete => Ok(family.reports.iter().map(as_report).collect()),
            Listing::Unfinished => Err(Fault::pending("the namespaces have not been listed yet")),
            Listing::Forbidden => {
                Err(Fault::retry(Reason::Forbidden, "the controller may not list namespaces; check its RBAC"))
            }
        };
        Some(Copies { edition: family.edition.clone(), reports, leftovers: family.leftovers.clone() })
    }

    pub(super) fn duty(&self, copy: &Owner) -> Duty {
        let Some(family) = self.families.get(&copy.name) else { return Duty::Wait };
        let source = self.tracked.get(&family.home).and_then(|tracked| tracked.source.clone());
        let (Some(source), Some(edition)) = (source, family.edition.clone()) else { return Duty::Wait };
        let is_current = *source.uid == edition.uid && source.generation == edition.generation && !source.deleting;
        if !is_current || self.namespaces.listing != Listing::Complete {
            return Duty::Wait;
        }
        let standing = match self.namespaces.known.get(&copy.namespace) {
            _ if family.reports.contains_key(&copy.namespace) => Standing::Selected,
            Some((namespace, _)) if !namespace.is_terminating => Standing::Left,
            Some(_) | None => return Duty::Forget,
        };
        Duty::Reconcile { source, edition, standing }
    }
}
