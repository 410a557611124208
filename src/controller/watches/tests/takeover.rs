//! What a standby collects, and in what order it serves the SecretSources once it leads.

use std::time::Duration;

use super::*;

/// Its status says that the Secret of the same name is published.
fn served(name: &str) -> Value {
    let ready = json!({"type": "Ready", "status": "True", "reason": "Published", "message": "",
                       "observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z"});
    let mut source = source_json(name, "5");
    source["status"] =
        json!({"observedGeneration": 1, "conditions": [ready], "secrets": [{"name": name, "state": "Published"}]});
    source
}

fn published(name: &str, version: &str) -> Value {
    marked(secret_json(name, version), &format!("owner=apps/{name} keys=k"))
}

impl Rig {
    fn standby(sources: &[Value], secrets: &[Value]) -> Self {
        let mut rig = Self::new(Scope::default());
        assert_eq!(rig.list(Watched::Sources, sources), NOTHING);
        assert!(!rig.watches.is_warm());
        assert_eq!(rig.list(SECRETS, secrets), NOTHING);
        assert!(rig.watches.is_warm() && !rig.store.is_synced());
        rig
    }

    /// Completes the lists that begin with the lead.
    fn take_over(&mut self) -> Vec<String> {
        assert_eq!(self.list(Watched::ClusterSources, &[]), NOTHING);
        assert_eq!(self.list(Watched::Connections(ConnectionKind::Aws), &[]), NOTHING);
        self.send(VAULTS, WatchEvent::Forbidden)
    }

    fn wait(&mut self, millis: u64) -> Vec<String> {
        self.now += Duration::from_millis(millis);
        let effects = self.store.wake_due(self.now);
        self.describe(effects)
    }
}

#[test]
fn the_first_look_sorts_each_source_by_what_the_last_leader_has_left() {
    let mut edited = served("web");
    edited["metadata"]["generation"] = json!(2);
    let mut asked = served("web");
    asked["metadata"]["annotations"] = json!({"secretsource.dev/rotate": "1"});
    let cases = [
        ("converged", vec![served("web")], vec![published("web", "6")], "web Routine"),
        ("only a mark is left", vec![], vec![published("web", "6")], "web Routine"),
        ("edited", vec![edited], vec![published("web", "6")], "web New"),
        ("asked for something", vec![asked], vec![published("web", "6")], "web New"),
        ("its Secret is gone", vec![served("web")], vec![], "web New"),
        ("its mark is gone", vec![served("web")], vec![secret_json("web", "6")], "web New"),
        ("never served", vec![source_json("web", "5")], vec![], "web Backlog"),
        ("its status was never written", vec![source_json("web", "5")], vec![published("web", "6")], "web Backlog"),
    ];
    for (case, sources, secrets, expected) in cases {
        assert_eq!(Rig::standby(&sources, &secrets).take_over(), [expected], "{case}");
    }
}

#[test]
fn converged_sources_are_checked_one_by_one_unless_they_have_had_a_turn() {
    let names = ["a", "b", "c", "d"];
    let mut rig = Rig::standby(&names.map(served), &names.map(|name| published(name, "6")));
    rig.send(SECRETS, present(&published("c", "21")));
    assert_eq!(rig.take_over(), ["c Routine"]);
    rig.start("a");
    assert_eq!(rig.wait(9), NOTHING);
    let mut rest = [rig.wait(1), rig.wait(10)];
    rest.sort();
    assert_eq!(rest, [["b Routine"], ["d Routine"]]);
    assert_eq!((rig.wait(10), rig.store.next_timer()), (Vec::new(), None));
}

#[test]
fn what_changed_last_passes_the_backlog_and_those_with_secrets_join_it_last() {
    let backlog: Vec<_> = (0..1000).map(|number| source_json(&number.to_string(), "5")).collect();
    let sources = [backlog, vec![served("damaged"), source_json("unreported", "5")]].concat();
    let mut rig = Rig::standby(&sources, &[published("damaged", "6"), published("unreported", "6")]);
    assert_eq!(rig.send(SECRETS, deleted(&published("damaged", "21"))), NOTHING);
    assert_eq!(rig.send(Watched::Sources, present(&source_json("latecomer", "22"))), NOTHING);

    let mut order = rig.take_over();
    assert_eq!(order[..2], ["latecomer New", "damaged New"]);
    assert!(order.len() < 200, "the first repair waits for a look at {} sources", order.len());
    while rig.store.next_timer().is_some() {
        order.append(&mut rig.wait(1));
    }
    assert_eq!((order.len(), order.last().unwrap().as_str()), (1003, "unreported Backlog"));
}

#[test]
fn when_all_are_broken_most_of_them_are_the_backlog() {
    let sources: Vec<_> = (0..2000).map(|number| served(&number.to_string())).collect();
    let mut rig = Rig::standby(&sources, &[]);
    let mut order = rig.take_over();
    while rig.store.next_timer().is_some() {
        order.append(&mut rig.wait(1));
    }
    assert_eq!((order.len(), order.iter().filter(|effect| effect.ends_with("New")).count()), (2000, 512));
}

#[test]
fn a_standby_keeps_nothing_of_a_source_that_is_deleted() {
    let mut rig = Rig::standby(&[served("web"), served("vanished")], &[]);
    assert_eq!(rig.send(Watched::Sources, deleted(&source_json("web", "21"))), NOTHING);
    assert_eq!(rig.list(Watched::Sources, &[]), NOTHING);
    assert_eq!(["web", "vanished"].map(|name| rig.store.last_asked(&owner(name))), [None, None]);
}

#[test]
fn only_the_watch_of_the_sources_proves_that_their_copies_are_current() {
    let source = source_json("web", "30");
    let cases = [
        ("an event", Watched::Sources, vec![present(&source)], true),
        ("a deletion", Watched::Sources, vec![deleted(&source)], true),
        ("a bookmark", Watched::Sources, vec![WatchEvent::Bookmark("30".into())], true),
        ("an earlier bookmark", Watched::Sources, vec![WatchEvent::Bookmark("29".into())], false),
        ("another watch", SECRETS, vec![WatchEvent::Bookmark("30".into())], false),
        ("part of a list", Watched::Sources, vec![WatchEvent::ListStarted, present(&source)], false),
        (
            "a list",
            Watched::Sources,
            vec![WatchEvent::ListStarted, WatchEvent::ListEnded { version: "30".into() }],
            true,
        ),
    ];
    for (case, watched, events, holds) in cases {
        let mut rig = Rig::standby(&[], &[]);
        rig.watches.proof.storage_was_at("30");
        for event in events {
            rig.send(watched, event);
        }
        assert_eq!(rig.watches.proof.holds(), holds, "{case}");
    }
}
