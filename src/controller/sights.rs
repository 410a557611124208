//! From watch events to work.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use tokio::time::Instant;

use super::{
    Context, Controller,
    index::is_known,
    queue::Lane,
    tracked::{Event, Tracked},
};
use crate::{
    api::{BundleKind, DEGRADED, READY, TargetKind, annotations::REFRESH},
    cluster::{
        Resource,
        source::Declared,
        watch::{Item, Metadata, Sight, Watch},
    },
    model::{Fault, Kind, Mark, ObjectRef, Owner, Reason},
    telemetry::metrics,
};

/// After a start, objects that were converged are checked one by one at this pace, which spares Vault a stampede.
const RECHECK_PACE: Duration = Duration::from_millis(10);
/// How long a status that somebody else wrote may stand, so that two leaders cannot rewrite it in a tight loop.
const FOREIGN_STATUS: Duration = Duration::from_secs(2);

/// On one object. Anybody who can edit it can add marks, and each one costs a look at its owner.
const MOST_MARKS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Feed {
    Sources,
    Connections,
    Objects(Kind),
}

#[derive(Default)]
pub struct Feeds {
    progress: HashMap<Feed, Progress>,
    /// Each connection, with the number of the list that last confirmed it.
    connections: HashMap<String, u32>,
    /// Nothing is reconciled before the first lists of SecretSources, connections and Secrets are complete.
    pub synced: bool,
    /// The events since the oldest running reconcile began. It does not know yet which objects matter to it.
    recent: VecDeque<Event>,
    events_seen: u64,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    lists: u32,
    complete: bool,
    forbidden: bool,
}

pub fn watches(context: &Context) -> Vec<Watch<Feed>> {
    let watch = |tag, resource, namespaced: bool| Watch {
        tag,
        resource,
        namespace: if namespaced { context.namespace.clone() } else { String::new() },
        selector: if tag == Feed::Sources { context.selector.clone() } else { String::new() },
        whole: !matches!(tag, Feed::Objects(_)),
    };
    let kinds = TargetKind::ALL.iter().copied().map(Kind::Target).chain([Kind::Secret]);
    let objects = kinds.map(|kind| watch(Feed::Objects(kind), Resource::of(kind), bundle_kind(kind).is_some()));
    objects
        .chain([
            watch(Feed::Sources, Resource::SECRET_SOURCES, true),
            watch(Feed::Connections, Resource::CONNECTIONS, false),
        ])
        .collect()
}

fn bundle_kind(kind: Kind) -> Option<BundleKind> {
    match kind {
        Kind::Secret => Some(BundleKind::Secret),
        Kind::Target(TargetKind::ConfigMap) => Some(BundleKind::ConfigMap),
        _ => None,
    }
}

impl Feeds {
    pub fn next_event(&self) -> u64 {
        self.events_seen
    }

    pub fn events_from(&self, first: u64) -> impl Iterator<Item = &Event> {
        self.recent.iter().rev().take(usize::try_from(self.events_seen - first).unwrap_or(usize::MAX))
    }

    pub fn forget_events_before(&mut self, first: u64) {
        let kept = usize::try_from(self.events_seen - first).unwrap_or(usize::MAX);
        self.recent.drain(..self.recent.len().saturating_sub(kept));
        self.recent.shrink_to(1024);
    }
}

impl Controller {
    /// Whether a change to this object would reach us. If not, it has to be polled.
    pub(super) fn is_watched(&self, object: &ObjectRef) -> bool {
        let in_scope = object.namespace.is_empty()
            || self.context.namespace.is_empty()
            || *object.namespace == *self.context.namespace;
        in_scope && self.feeds.progress.get(&Feed::Objects(object.kind)).is_none_or(|progress| !progress.forbidden)
    }

    pub(super) fn see(&mut self, feed: Feed, sight: Sight, ready: &AtomicBool) {
        let progress = self.feeds.progress.entry(feed).or_default();
        match sight {
            Sight::Listing => *progress = Progress { lists: progress.lists + 1, complete: false, forbidden: false },
            Sight::Forbidden => progress.forbidden = true,
            Sight::Listed => progress.complete = true,
            _ => {}
        }
        let Progress { lists, complete, .. } = *progress;
        match (feed, sight) {
            (_, Sight::Listing | Sight::Forbidden) => {}
            (_, Sight::Listed) => self.sweep(feed, lists),
            (Feed::Sources, Sight::Present(item)) => self.see_source(item, lists, complete),
            (Feed::Sources, Sight::Gone(item)) => {
                self.lose_source(&Owner::new(&item.metadata.namespace, &item.metadata.name))
            }
            (Feed::Connections, Sight::Present(item)) => self.see_connection(item, lists),
            (Feed::Connections, Sight::Gone(item)) => self.lose_connection(&item.metadata.name),
            (Feed::Objects(kind), Sight::Present(item)) => self.see_object(kind, item.metadata, Some(lists), !complete),
            (Feed::Objects(kind), Sight::Gone(item)) => self.see_object(kind, item.metadata, None, false),
        }
        let is_in = |feed| self.feeds.progress.get(&feed).is_some_and(|progress| progress.complete);
        let no_vault = || self.feeds.progress.get(&Feed::Connections).is_some_and(|progress| progress.forbidden);
        if !self.feeds.synced
            && is_in(Feed::Sources)
            && is_in(Feed::Objects(Kind::Secret))
            && (is_in(Feed::Connections) || no_vault())
        {
            self.feeds.synced = true;
            ready.store(true, Ordering::Relaxed);
            tracing::info!(secretsources = self.tracked.len(), "watching");
            self.begin();
        }
    }

    /// The first look at everything.
    fn begin(&mut self) {
        let mut turn = Instant::now();
        let owners: BTreeSet<_> = self.tracked.keys().chain(self.index.markers()).cloned().collect();
        for owner in owners {
            let declared = self.tracked.get(&owner).and_then(|tracked| tracked.declared.as_ref());
            let was_fine = declared.is_none_or(|declared| {
                let status = declared.status();
                metrics::reported(&owner.namespace, &owner.name, &status);
                let handled = |(name, value): (&String, &String)| {
                    status.requests.iter().any(|r| r.name == *name && value.starts_with(&r.value))
                };
                let is_there = |name: &str| self.index.is_present(&owner.object(Kind::Secret, name));
                status.observed_generation == declared.generation
                    && (status.is(READY) || status.is(DEGRADED))
                    && status.targets.is_empty()
                    && status.rotations.iter().all(|rotation| rotation.waiting_for.is_none())
                    && declared.requests.iter().all(handled)
                    && (!status.is(READY) || status.secrets.iter().all(|secret| is_there(&secret.name)))
            });
            if was_fine {
                self.tracked.entry(owner.clone()).or_insert_with(|| Box::new(Tracked::new(turn)));
                self.enqueue_at(&owner, turn, Lane::Routine);
                turn += RECHECK_PACE;
            } else {
                self.enqueue(&owner, Lane::New);
            }
        }
    }

    fn sweep(&mut self, feed: Feed, list: u32) {
        match feed {
            Feed::Sources => {
                let gone =
                    self.tracked.iter().filter(|(_, tracked)| tracked.declared.is_some() && tracked.list != list);
                gone.map(|(owner, _)| owner.clone())
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|owner| self.lose_source(owner));
            }
            Feed::Connections => {
                let gone = self.feeds.connections.iter().filter(|(_, confirmed)| **confirmed != list);
                gone.map(|(name, _)| name.clone())
                    .collect::<Vec<_>>()
                    .iter()
                    .for_each(|name| self.lose_connection(name));
            }
            Feed::Objects(kind) => {
                for object in self.index.sweep(kind, list) {
                    self.spread(Event { object, version: None, gone: true, listed: true }, Vec::new());
                }
            }
        }
    }

    fn see_source(&mut self, item: Item, list: u32, from_watch: bool) {
        let owner = Owner::new(&item.metadata.namespace, &item.metadata.name);
        let (declared, now) = (Declared::from(item), Instant::now());
        let since = if self.feeds.synced { now } else { self.started };
        let tracked = self.tracked.entry(owner.clone()).or_insert_with(|| Box::new(Tracked::new(since)));
        tracked.list = list;
        let is_old = |known: &Declared| {
            known.version == declared.version || (from_watch && is_known(&known.version, &declared.version))
        };
        if !tracked.declared.as_ref().is_some_and(is_old) {
            self.update_source(&owner, declared);
        }
    }

    pub(super) fn update_source(&mut self, owner: &Owner, declared: Declared) {
        let Some(tracked) = self.tracked.get_mut(owner) else { return };
        let known = tracked.declared.replace(declared.clone());
        if !self.feeds.synced {
            return;
        }
        match known {
            // While a reconcile runs, this is most likely its own status.
            Some(known) if known.asks_as(&declared) && tracked.running.is_some() => {}
            Some(known) if known.asks_as(&declared) => {
                self.enqueue_at(owner, Instant::now() + FOREIGN_STATUS, Lane::Routine)
            }
            Some(known) => {
                if !known.has_spec_of(&declared) || known.requests.get(REFRESH) != declared.requests.get(REFRESH) {
                    self.ask_again(owner);
                }
                self.enqueue(owner, Lane::Urgent);
            }
            None => {
                self.ask_again(owner);
                self.enqueue(owner, Lane::New);
            }
        }
    }

    fn lose_source(&mut self, owner: &Owner) {
        if let Some(tracked) = self.tracked.get_mut(owner) {
            tracked.declared = None;
            self.enqueue(owner, Lane::New);
        }
    }

    fn see_connection(&mut self, item: Item, list: u32) {
        let name = item.metadata.name;
        let spec = serde_json::from_str(item.spec.as_deref().map_or("{}", |spec| spec.get()));
        let spec = spec.map_err(|error| {
            Fault::stalled(Reason::InvalidConnection, format!("VaultConnection {name} cannot be read: {error}"))
        });
        if self.context.providers.set_connection(&name, Some(spec)) {
            self.reconnect(&name);
        }
        self.feeds.connections.insert(name, list);
    }

    fn lose_connection(&mut self, name: &str) {
        self.feeds.connections.remove(name);
        if self.context.providers.set_connection(name, None) {
            self.reconnect(name);
        }
    }

    /// `list` is absent for a deletion.
    fn see_object(&mut self, kind: Kind, meta: Metadata, list: Option<u32>, listed: bool) {
        let object = ObjectRef::new(kind, &meta.namespace, &meta.name);
        self.index.set_present(&object, list);
        let marks = meta.annotations.0.iter().filter_map(|(key, text)| Mark::parse_annotation(key, text));
        // A released Secret may still have an owner reference to take off.
        let matters = |mark: &Mark| {
            list.is_some()
                && (!mark.keys.is_empty() || (kind == Kind::Secret && mark.whole && !meta.owner_references.is_empty()))
        };
        let in_scope = |owner: &Owner| {
            (self.context.namespace.is_empty() || *owner.namespace == *self.context.namespace)
                && (kind != Kind::Secret || owner.namespace == object.namespace)
        };
        let owners = marks.filter(matters).map(|mark| mark.owner).filter(in_scope).take(MOST_MARKS).collect();
        self.spread(
            Event { object, version: Some(meta.resource_version.into()), gone: list.is_none(), listed },
            owners,
        );
    }

    /// Wakes those to whom an event is news.
    fn spread(&mut self, event: Event, owners: Vec<Owner>) {
        let object = &event.object;
        // Sharing the names with the tracked object keeps one copy of each.
        let owners = owners
            .into_iter()
            .map(|owner| self.tracked.get_key_value(&owner).map_or(owner, |(known, _)| known.clone()));
        let mut concerned = self.index.set_marks(object, owners.collect());
        if !self.feeds.synced {
            return;
        }
        for name in bundle_kind(object.kind)
            .map(|kind| self.context.providers.object_changed(kind, &object.namespace, &object.name))
            .unwrap_or_default()
        {
            self.reconnect(&name);
        }
        concerned.extend(self.index.readers(object).cloned());
        for owner in concerned {
            let lane = match self.tracked.get(&owner) {
                Some(tracked) if tracked.running.is_some() => continue,
                Some(tracked) if tracked.reading(object).is_some_and(|reading| !event.is_news_to(reading)) => continue,
                Some(tracked) if tracked.declared.is_some() && !event.listed => Lane::Urgent,
                _ => Lane::Routine,
            };
            self.enqueue(&owner, lane);
        }
        if !self.queues.first_events.is_empty() {
            self.feeds.recent.push_back(event);
            self.feeds.events_seen += 1;
        }
    }
}
