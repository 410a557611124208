//! A standby that answers reads itself, and lags behind the active node.
//!
//! It acts as Vault Enterprise's page on eventual consistency describes. A write is forwarded, and its response has
//! `X-Vault-Index`. A request with an index that the node has not reached gets 412. Any other gets the old data.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::{
    front::{Act, Front},
    *,
};

const LAG: Duration = Duration::from_millis(500);
const INDEX: &str = "x-vault-index";

#[derive(Clone, Copy, PartialEq)]
enum Indexes {
    Sent,
    /// As with a server that has none, or a proxy that drops them.
    Absent,
}

/// A write that the standby has yet to apply.
struct Unapplied {
    until: Instant,
    index: String,
    old: Reply,
}

fn standby(t: &Tenant, indexes: Indexes) -> Front {
    let front = Front::start(&t.vault, None);
    let active = t.vault.api.clone();
    let mut writes: BTreeMap<String, Unapplied> = BTreeMap::new();
    let mut count = 0;
    front.script(move |seen: &Seen| {
        if seen.method == "POST" && seen.target.starts_with("/v1/secret/data/") {
            count += 1;
            let index = base64(format!("v1:cluster:{count}:0:00"));
            let write = Unapplied { old: active.get(&seen.target), until: Instant::now() + LAG, index: index.clone() };
            writes.insert(seen.target.clone(), write);
            return if indexes == Indexes::Sent { Act::PassWith(INDEX, index) } else { Act::Pass };
        }
        writes.retain(|_, write| Instant::now() < write.until);
        if writes.values().any(|write| seen.headers.get(INDEX) == Some(&write.index)) {
            return Act::Answer(412, json!({"errors": ["required index state not present"]}).to_string());
        }
        match writes.get(&seen.target) {
            Some(write) => Act::Answer(write.old.status, write.old.body.to_string()),
            None => Act::Pass,
        }
    });
    t.connection(&json!({"address": front.url}).to_string());
    // A running controller could see the SecretSource before the new address.
    t.controller().restart();
    front
}

/// The Secret was written so many times, and the lag caused no warning.
#[track_caller]
fn assert_published_quietly(t: &Tenant, name: &str, times: usize) {
    let writes = t.controller().writes();
    let published = writes.iter().filter(|write| write.resource == "secrets" && write.name == name);
    assert_eq!(published.filter(|write| write.status < 300).count(), times);
    let warnings: Vec<_> = t.list("Event").into_iter().filter(|event| event["type"] == "Warning").collect();
    assert!(warnings.is_empty(), "{warnings:?}");
}

#[test]
fn a_persisted_value_goes_from_old_to_new_once_with_or_without_an_index() {
    for indexes in [Indexes::Sent, Indexes::Absent] {
        let t = Tenant::new();
        let front = standby(&t, indexes);
        let path = t.text("/v1/secret/data/$NS/pw");
        let await_fresh_reads = || {
            t.wait_for_requests("secret/data/$NS/pw", t.audited("secret/data/$NS/pw").len() + 2);
        };
        t.source("app", "{refreshInterval: 1s, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
        let old = t.secret("app");
        await_fresh_reads();
        t.annotate("app", "rotate.pw", "1");
        let new = t.secret_where("app", |data| *data != old);
        await_fresh_reads();

        assert_eq!(t.secret("app"), new);
        assert_published_quietly(&t, "app", 2);
        let has_index = front.seen().iter().any(|seen| seen.target == path && seen.headers.contains_key(INDEX));
        assert_eq!(has_index, indexes == Indexes::Sent);
    }
}

#[test]
fn a_plain_source_does_not_go_back_when_one_node_answers_with_the_version_before() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    t.connection(&json!({"address": front.url}).to_string());
    t.controller().restart();
    t.put("old");
    let path = t.text("/v1/secret/data/$NS/db");
    let old = t.vault.api.get(&path).ok().to_string();
    t.put("new");
    t.reader("db", "secret/$NS/db");
    t.healthy("db");

    // A load balancer takes turns between the two nodes.
    let seen = front.seen().len();
    let mut nodes = [Act::Answer(200, old), Act::Pass].into_iter().cycle();
    front.script(move |seen| if seen.target == path { nodes.next().unwrap() } else { Act::Pass });
    eventually("more reads", || ensure(front.seen().len() >= seen + 5, front.seen().len()));
    assert_eq!(t.secret("db")["v"], "new");
    assert_published_quietly(&t, "db", 1);
}
