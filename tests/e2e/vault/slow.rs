//! A Vault that answers, but slowly.

use std::time::Duration;

use super::{
    front::{Act, Front},
    *,
};

#[test]
fn the_refreshes_of_a_slow_connection_hold_up_none_of_another() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    t.connection(&json!({"address": front.url}).to_string());
    // With workers in common, the other connection would wait for two minutes behind these.
    let mut sources = json!({});
    for i in 0..60 {
        t.vault.put(&t.text(&format!("$NS/slow{i}")), json!({format!("k{i}"): "v"}));
        sources[format!("s{i}")] = json!({"vault": {"path": format!("secret/$NS/slow{i}")}});
    }
    t.source("slow", &json!({"refreshInterval": "1s", "sources": sources}).to_string());
    t.sandbox.vault().put(&t.text("$NS/db"), json!({"v": "first"}));
    t.sandbox.source("other", "{refreshInterval: 1s, sources: {kv: {vault: {path: secret/$NS/db}}}}");
    t.healthy("slow");
    t.healthy("other");

    front.always(Act::PassAfter(Duration::from_secs(8)));
    let seen = front.seen().len();
    eventually("slow reads", || ensure(front.seen().len() > seen, "none"));
    for _ in 0..3 {
        t.follows("other");
    }
}
