//! Watch events go in, and the effects of the watches and the store come out.

mod takeover;

use serde_json::{Value, json};

use super::*;
use crate::controller::{
    dependency::Dependency,
    fixtures::{MEMORY_LIMIT, item, owner, secret, source_json},
    reconcile::{End, Learnt},
    scheduler::Attempt,
    store::Work,
};
use crate::model::Size;

const VAULTS: Watched = Watched::Connections(ConnectionKind::Vault);
const SECRETS: Watched = Watched::Objects(Kind::Secret);
const NOTHING: [&str; 0] = [];

struct Rig {
    watches: Watches,
    store: Store,
    now: Instant,
}

fn secret_json(name: &str, version: &str) -> Value {
    json!({"metadata": {"namespace": "apps", "name": name, "resourceVersion": version}})
}

fn marked(mut object: Value, mark: &str) -> Value {
    let key = Mark::annotation(&Mark::parse(mark).unwrap().owner);
    object["metadata"]["annotations"] = json!({key: mark});
    object
}

fn present(object: &Value) -> WatchEvent {
    WatchEvent::Present(item(object))
}

fn deleted(object: &Value) -> WatchEvent {
    WatchEvent::Deleted(item(object))
}

/// The Secret `tls` at this version.
fn tls(version: Option<&str>) -> Dependency {
    Dependency { object: secret("tls"), version: version.map(Into::into), owned: None, is_source: false }
}

impl Rig {
    fn new(scope: Scope) -> Self {
        let now = Instant::now();
        Self { watches: Watches::new(scope, ViewProof::default()), store: Store::new(MEMORY_LIMIT, now), now }
    }

    /// The first lists are in, with the SecretSource `web` at version 5 and the Secret `tls` at version 10.
    fn synced() -> Self {
        let mut rig = Self::new(Scope::default());
        rig.list(Watched::Sources, &[source_json("web", "5")]);
        rig.list(VAULTS, &[]);
        rig.list(Watched::Connections(ConnectionKind::Aws), &[]);
        rig.list(Watched::ClusterSources, &[]);
        rig.list(SECRETS, &[secret_json("tls", "10")]);
        rig
    }

    /// The same, after a reconcile of `web`.
    fn depending_on(dependency: Dependency) -> Self {
        let mut rig = Self::synced();
        rig.start("web");
        assert_eq!(rig.finish("web", vec![dependency]), NOTHING);
        rig
    }

    fn send(&mut self, watched: Watched, event: WatchEvent) -> Vec<String> {
        let effects = self.watches.handle(watched, event, &mut self.store, self.now);
        self.describe(effects)
    }

    fn list(&mut self, watched: Watched, objects: &[Value]) -> Vec<String> {
        let events = [WatchEvent::ListStarted].into_iter().chain(objects.iter().map(present));
        events
            .chain([WatchEvent::ListEnded { version: "20".into() }])
            .flat_map(|event| self.send(watched, event))
            .collect()
    }

    fn start(&mut self, name: &str) -> Work {
        self.store.start_reconcile(&owner(name), Attempt::First, Size::Small, self.now)
    }

    /// Ends a reconcile that has seen version 5 of its SecretSource.
    fn finish(&mut self, name: &str, dependencies: Vec<Dependency>) -> Vec<String> {
        let source = Some(item(&source_json(name, "5")).into());
        let learnt = Learnt { source, dependencies: Some(dependencies), ..Learnt::default() };
        let effects = self.store.finish_reconcile(&owner(name), End::Settled, learnt, self.now);
        self.describe(effects)
    }

    /// Leaves out the effect that every event of a Secret has.
    fn describe(&self, effects: Vec<Effect>) -> Vec<String> {
        let describe = |effect| match effect {
            Effect::Reconcile { owner, lane } => Some(format!("{} {lane:?}", owner.name)),
            Effect::ReconcileAt { owner, time, lane } => {
                Some(format!("{} {lane:?} in {:?}", owner.name, time - self.now))
            }
            Effect::CleanUpSoon(owner) => Some(format!("{} is cleaned up soon", owner.name)),
            Effect::ForgetTasks(owner) => Some(format!("{} forgets tasks", owner.name)),
            Effect::RepeatTasks(owner) => Some(format!("{} repeats tasks", owner.name)),
            Effect::SetConnection { id, object } => {
                Some(format!("{id} {}", if object.is_some() { "set" } else { "gone" }))
            }
            Effect::CredentialsMayHaveChanged { .. } => None,
            Effect::IssuerChanged(name) => Some(format!("issuer {name} changed")),
            Effect::NamespaceChanged(name) => Some(format!("namespace {name} changed")),
        };
        effects.into_iter().filter_map(describe).collect()
    }
}

#[test]
fn a_kind_that_the_cluster_does_not_serve_is_not_waited_for_and_its_objects_are_polled() {
    let mut rig = Rig::new(Scope::default());
    let kind = Kind::Target(TargetKind::ConfigMap);
    assert_eq!(rig.send(Watched::Objects(kind), WatchEvent::Absent), NOTHING);
    for kind in ConnectionKind::ALL {
        assert_eq!(rig.send(Watched::Connections(kind), WatchEvent::Absent), NOTHING);
    }
    assert_eq!(rig.send(Watched::ClusterSources, WatchEvent::Absent), NOTHING);
    assert_eq!(rig.list(Watched::Sources, &[]), NOTHING);
    assert_eq!(rig.list(SECRETS, &[]), NOTHING);
    assert!(rig.store.is_synced());
    assert!(!rig.watches.covers(&ObjectRef::new(kind, "apps", "roots")));
}

#[test]
fn a_change_to_a_source_is_as_urgent_as_what_it_asks_for() {
    let cases: [(&str, Value, &[&str]); 6] = [
        ("generation", json!(2), &["web repeats tasks", "web Urgent"]),
        ("uid", json!("recreated"), &["web repeats tasks", "web Urgent"]),
        ("annotations", json!({"secretsource.dev/refresh": "1"}), &["web repeats tasks", "web Urgent"]),
        ("annotations", json!({"secretsource.dev/rotate": "1"}), &["web Urgent"]),
        ("labels", json!({"team": "a"}), &["web Routine in 2s"]),
        ("resourceVersion", json!("4"), &[]),
    ];
    for (field, value, expected) in cases {
        let mut source = source_json("web", "6");
        source["metadata"][field] = value;
        assert_eq!(Rig::synced().send(Watched::Sources, present(&source)), expected, "{source}");
    }
}

#[test]
fn an_event_wakes_a_dependent_only_if_it_is_news() {
    let at = |version| secret_json("tls", version);
    let cases = [
        ("our own write", Some("10"), present(&at("10")), vec![]),
        ("a watch that lags", Some("10"), present(&at("9")), vec![]),
        ("a later write", Some("10"), present(&at("11")), vec!["web Urgent"]),
        ("a deletion", Some("10"), deleted(&at("11")), vec!["web Urgent"]),
        ("a deletion before we created it again", Some("10"), deleted(&at("9")), vec![]),
        ("a creation", None, present(&at("11")), vec!["web Urgent"]),
        ("a deletion that we know of", None, deleted(&at("11")), vec![]),
    ];
    for (case, known, event, expected) in cases {
        assert_eq!(Rig::depending_on(tls(known)).send(SECRETS, event), expected, "{case}");
    }
}

#[test]
fn a_new_list_wakes_those_whose_objects_changed_or_vanished_in_the_gap() {
    let cases: [(&str, &[Value], &[&str]); 4] = [
        ("unchanged", &[secret_json("tls", "10")], &[]),
        ("changed", &[secret_json("tls", "12")], &["web Routine"]),
        ("restored from a backup", &[secret_json("tls", "3")], &["web Routine"]),
        ("vanished", &[secret_json("other", "12")], &["web Routine"]),
    ];
    for (case, listed, expected) in cases {
        assert_eq!(Rig::depending_on(tls(Some("10"))).list(SECRETS, listed), expected, "{case}");
    }
}

#[test]
fn a_source_that_vanished_in_the_gap_is_cleaned_up_and_then_forgotten() {
    let mut rig = Rig::synced();
    rig.send(SECRETS, present(&marked(secret_json("tls", "11"), "owner=apps/web keys=k")));
    assert_eq!(rig.list(Watched::Sources, &[]), ["web New"]);
    let Work::Cleanup(cleanup) = rig.start("web") else { panic!("not a cleanup") };
    assert_eq!(cleanup.marked, [secret("tls")]);
    assert!(rig.store.finish_reconcile(&owner("web"), End::CleanedUp, Learnt::default(), rig.now).is_empty());
    assert_eq!(rig.store.last_asked(&owner("web")), None);
}

#[test]
fn a_mark_that_the_watch_brings_during_a_cleanup_gets_another_cleanup() {
    let mut rig = Rig::synced();
    rig.send(Watched::Sources, deleted(&source_json("web", "6")));
    rig.start("web");
    assert_eq!(rig.send(SECRETS, present(&marked(secret_json("late", "11"), "owner=apps/web keys=k"))), NOTHING);
    let effects = rig.store.finish_reconcile(&owner("web"), End::CleanedUp, Learnt::default(), rig.now);
    assert_eq!(rig.describe(effects), ["web is cleaned up soon"]);
    let Work::Cleanup(cleanup) = rig.start("web") else { panic!("not a cleanup") };
    assert_eq!(cleanup.marked, [secret("late")]);
}

#[test]
fn connections_are_passed_on_and_one_that_vanished_in_the_gap_is_removed() {
    let mut rig = Rig::synced();
    let [old, new] = ["old", "new"].map(|name| json!({"metadata": {"name": name}}));
    assert_eq!(rig.send(VAULTS, present(&old)), ["VaultConnection old set"]);
    assert_eq!(rig.send(Watched::Connections(ConnectionKind::Aws), present(&old)), ["AwsConnection old set"]);
    assert_eq!(rig.list(VAULTS, &[new]), ["VaultConnection new set", "VaultConnection old gone"]);

    let effects = rig.watches.handle(SECRETS, present(&secret_json("token", "11")), &mut rig.store, rig.now);
    assert!(matches!(&effects[..], [Effect::CredentialsMayHaveChanged { object, .. }] if *object == secret("token")));
}

#[test]
fn a_mark_wakes_its_owner_if_it_holds_something_and_is_no_copy() {
    let cases: [(&str, &[&str]); 4] = [
        ("owner=apps/web keys=k", &["web Urgent"]),
        ("owner=apps/unknown keys=k", &["unknown is cleaned up soon"]),
        ("owner=apps/web released=k", &[]),
        ("owner=elsewhere/web keys=k", &[]),
    ];
    for (mark, expected) in cases {
        let mut rig = Rig::synced();
        assert_eq!(rig.send(SECRETS, present(&marked(secret_json("s", "11"), mark))), expected, "{mark}");
        assert_eq!(rig.send(SECRETS, present(&secret_json("s", "12"))), expected, "wiping {mark}");
        assert_eq!(rig.send(SECRETS, present(&secret_json("s", "13"))), NOTHING, "after {mark}");
    }
}

#[test]
fn the_mark_of_a_cluster_sources_copy_counts_only_in_its_own_namespace() {
    let cases: [(&str, &[&str]); 3] = [("apps", &["company is cleaned up soon"]), ("elsewhere", &[]), ("", &[])];
    for (namespace, expected) in cases {
        let metadata = json!({"namespace": namespace, "name": "trust", "managedFields": [{"manager": "secretsource"}]});
        let target = marked(json!({"metadata": metadata}), "owner=apps/company as=copy keys=ca.crt");
        let kind =
            if namespace.is_empty() { TargetKind::ValidatingWebhookConfiguration } else { TargetKind::ConfigMap };
        assert_eq!(Rig::synced().send(Watched::Objects(Kind::Target(kind)), present(&target)), expected, "{namespace}");
    }
}

#[test]
fn a_configmap_in_another_namespace_is_a_copy_unless_we_have_written_it() {
    let cases: [(&str, &[&str]); 2] = [("secretsource", &["web Urgent"]), ("replicator", &[])];
    for (manager, expected) in cases {
        let metadata = json!({"namespace": "elsewhere", "name": "trust", "managedFields": [{"manager": manager}]});
        let map = marked(json!({"metadata": metadata}), "owner=apps/web keys=ca.crt");
        let config_maps = Watched::Objects(Kind::Target(TargetKind::ConfigMap));
        let mut rig = Rig::synced();
        rig.list(config_maps, &[]);
        assert_eq!(rig.send(config_maps, present(&map)), expected, "{manager}");
    }
}

#[test]
fn an_event_during_a_reconcile_is_judged_by_what_that_reconcile_read() {
    let cases: [(&str, &[&str]); 2] = [("10", &["web Urgent"]), ("11", &[])];
    for (read, expected) in cases {
        let mut rig = Rig::synced();
        rig.start("web");
        assert_eq!(rig.send(SECRETS, present(&secret_json("tls", "11"))), NOTHING);
        assert_eq!(rig.finish("web", vec![tls(Some(read))]), expected, "it read version {read}");
    }
}

#[test]
fn a_status_that_somebody_wrote_during_a_reconcile_is_checked_later() {
    let mut rig = Rig::synced();
    rig.start("web");
    assert_eq!(rig.send(Watched::Sources, present(&source_json("web", "6"))), NOTHING);
    assert_eq!(rig.finish("web", Vec::new()), ["web Routine in 2s"]);
}

#[test]
fn a_rival_is_told_what_is_owned_and_woken_when_that_is_given_up() {
    let mut rig = Rig::depending_on(Dependency { owned: Some("owner=apps/web keys=k".into()), ..tls(Some("10")) });
    rig.send(Watched::Sources, present(&source_json("tls", "5")));
    let Work::Reconcile(input) = rig.start("tls") else { panic!("not a reconcile") };
    assert_eq!(input.rivals[0].mark.owner, owner("web"));
    rig.finish("tls", vec![tls(Some("10"))]);
    rig.start("web");
    assert_eq!(rig.finish("web", Vec::new()), ["tls New"]);
}

#[test]
fn a_retry_does_not_take_the_word_of_the_watch_that_a_secret_is_absent() {
    for (attempt, expected) in
        [(Attempt::First, vec![secret("web"), owner("web").state_secret()]), (Attempt::Retry, vec![])]
    {
        let mut rig = Rig::synced();
        let Work::Reconcile(input) = rig.store.start_reconcile(&owner("web"), attempt, Size::Small, rig.now) else {
            panic!("not a reconcile")
        };
        assert_eq!(input.reads.absent, expected);
    }
}

#[test]
fn objects_outside_the_scope_or_of_a_forbidden_kind_are_not_covered() {
    let mut rig = Rig::new(Scope { namespace: "apps".into(), selector: None });
    assert!(rig.watches.covers(&secret("tls")));
    assert!(!rig.watches.covers(&ObjectRef::new(Kind::Secret, "elsewhere", "tls")));
    rig.send(SECRETS, WatchEvent::Forbidden);
    assert!(!rig.watches.covers(&secret("tls")));
    rig.list(SECRETS, &[]);
    assert!(rig.watches.covers(&secret("tls")));
}
