//! Whom namespaces, editions and reports wake. The ClusterSecretSource `company` selects the namespaces `team-*`.

use serde_json::json;

use super::*;
use crate::{
    cluster::watch::Item,
    controller::{
        fixtures::{MEMORY_LIMIT, item},
        store::{Change, Origin},
    },
    model::{Kind, state::State},
};

const NOTHING: [&str; 0] = [];

struct Rig {
    store: Store,
    edition: Arc<Edition>,
    now: Instant,
}

fn home() -> Owner {
    Owner::home("platform", "company")
}

fn copy(namespace: &str) -> Owner {
    home().copy_in(&namespace.into())
}

fn source(generation: i64) -> Item {
    let metadata =
        json!({"name": "company", "uid": "uid", "generation": generation, "resourceVersion": generation.to_string()});
    let spec = json!({"home": "platform", "namespaces": {"names": ["team-*"]}, "sources": {"pw": {"password": {}}}});
    item(&json!({"metadata": metadata, "spec": spec}))
}

fn edition() -> Arc<Edition> {
    Arc::new(Edition {
        uid: "uid".into(),
        generation: 1,
        spec: SourceObject::from(source(1)).spec().unwrap().into(),
        templates: Arc::default(),
        state: State::new().unwrap().into(),
        values: BTreeMap::new(),
        bundles: Vec::new(),
        distrusted: BTreeMap::new(),
        histories: BTreeMap::new(),
    })
}

/// The namespaces that are woken. The home's is `platform`.
fn woken(effects: impl IntoIterator<Item = Effect>) -> Vec<String> {
    let namespace = |effect| match effect {
        Effect::Reconcile { owner, .. } | Effect::ReconcileAt { owner, .. } => Some(owner.namespace.to_string()),
        _ => None,
    };
    effects.into_iter().filter_map(namespace).collect()
}

impl Rig {
    /// There is an edition, and an unfinished list has brought the home, `team-a`, `team-b` and `former`, which has a copy.
    fn listing() -> Self {
        let now = Instant::now();
        let mut rig = Self { store: Store::new(MEMORY_LIMIT, now), edition: edition(), now };
        rig.store.source_seen(source(1), 1, Origin::List, now);
        rig.mark("former");
        assert_eq!(woken(rig.store.set_synced(now)), ["platform"]);
        assert_eq!(rig.publish(rig.edition.clone()), NOTHING);
        for name in ["platform", "team-a", "team-b", "former"] {
            rig.see(name, false);
        }
        rig
    }

    fn listed() -> Self {
        let mut rig = Self::listing();
        assert_eq!(woken(rig.store.sweep_namespaces(1, rig.now)), ["former", "team-a", "team-b"]);
        rig
    }

    fn reported() -> Self {
        let mut rig = Self::listed();
        assert_eq!(rig.report("team-a", CopyReport::default()), NOTHING);
        assert_eq!(rig.report("team-b", CopyReport::default()), ["platform"]);
        rig
    }

    fn mark(&mut self, namespace: &str) {
        let change = Change::Present { version: "1".into(), origin: Origin::List };
        self.store.object_seen(copy(namespace).object(Kind::Secret, "shared"), change, vec![copy(namespace)], 1);
    }

    fn see(&mut self, name: &str, is_terminating: bool) -> Vec<String> {
        let namespace = Namespace { name: name.into(), labels: BTreeMap::new(), is_terminating };
        woken(self.store.namespace_seen(namespace, 1, self.now))
    }

    fn publish(&mut self, edition: Arc<Edition>) -> Vec<String> {
        woken(self.store.hand_over(&home(), Handover::Edition(Some(edition)), self.now))
    }

    fn report(&mut self, namespace: &str, report: CopyReport) -> Vec<String> {
        let handover = Handover::Report { edition: self.edition.clone(), report: report.into() };
        woken(self.store.hand_over(&copy(namespace), handover, self.now))
    }

    fn duty(&self, namespace: &str) -> &'static str {
        match self.store.duty(&copy(namespace)) {
            Duty::Reconcile { standing: Standing::Selected, .. } => "publish",
            Duty::Reconcile { standing: Standing::Left, .. } => "leave",
            Duty::Wait => "wait",
            Duty::Forget => "forget",
        }
    }
}

#[test]
fn a_namespace_is_served_only_with_all_namespaces_seen_and_an_edition_of_the_present_spec() {
    let duties = |rig: &Rig| ["team-a", "former", "unknown"].map(|namespace| rig.duty(namespace));
    assert_eq!(duties(&Rig::listing()), ["wait"; 3]);
    assert_eq!(duties(&Rig::listed()), ["publish", "leave", "forget"]);

    let interruptions: [fn(&mut Store, Instant) -> Vec<Effect>; 3] = [
        |store, now| store.namespaces_forbidden(now),
        |store, now| store.source_seen(source(2), 1, Origin::Watch, now),
        |store, now| store.hand_over(&home(), Handover::Edition(None), now),
    ];
    for (row, interrupt) in interruptions.into_iter().enumerate() {
        let mut rig = Rig::listed();
        assert_eq!(woken(interrupt(&mut rig.store, rig.now)), ["platform"], "row {row}");
        assert_eq!(duties(&rig), ["wait"; 3], "row {row}");
    }
}

#[test]
fn a_namespace_wakes_only_itself_and_a_terminating_one_is_not_waited_for() {
    let mut rig = Rig::reported();
    assert_eq!(rig.see("team-a", false), NOTHING);
    assert_eq!(rig.see("other", false), NOTHING);
    assert_eq!(rig.see("team-c", false), ["team-c"]);
    assert_eq!(rig.see("team-c", true), ["team-c", "platform"]);
    assert_eq!(rig.duty("team-c"), "forget");

    rig.mark("restored");
    assert_eq!(rig.see("restored", false), ["restored"]);
}

#[test]
fn the_home_hears_only_of_changed_reports_about_its_present_edition() {
    let failed = || CopyReport::failed(Fault::retry(Reason::Forbidden, "no"));
    let mut rig = Rig::reported();
    assert_eq!(rig.publish(rig.edition.clone()), NOTHING);
    assert_eq!(rig.report("team-a", CopyReport::default()), NOTHING);
    assert_eq!(rig.report("team-a", failed()), ["platform"]);

    assert_eq!(rig.publish(edition()), ["former", "team-a", "team-b"]);
    assert_eq!([rig.report("team-a", failed()), rig.report("team-b", failed())], [NOTHING; 2]);
    assert!(rig.store.copies(&home()).unwrap().reports.unwrap().iter().all(|each| each.report.is_none()));
}

#[test]
fn the_home_hears_once_of_copies_that_are_left_behind_and_once_that_they_are_gone() {
    let mut rig = Rig::reported();
    let fault = || Some(Fault::retry(Reason::Forbidden, "no"));
    let cases =
        [("team-a", fault(), 0, 0), ("former", fault(), 1, 1), ("former", fault(), 0, 1), ("former", None, 1, 0)];
    for (row, (namespace, fault, wakes, leftovers)) in cases.into_iter().enumerate() {
        assert_eq!(woken(rig.store.set_leftover(&copy(namespace), fault, rig.now)).len(), wakes, "row {row}");
        assert_eq!(rig.store.copies(&home()).unwrap().leftovers.len(), leftovers, "row {row}");
    }
}

#[test]
fn a_home_waits_for_its_namespace() {
    let mut rig = Rig::reported();
    let obstacle = |rig: &Rig| rig.store.copies(&home()).unwrap().reports.err().map(|fault| fault.reason);
    rig.store.namespace_gone("platform", rig.now);
    assert_eq!(obstacle(&rig), Some(Reason::HomeMissing));
    assert_eq!(rig.see("platform", false), ["platform"]);
    assert_eq!(obstacle(&rig), None);
}
