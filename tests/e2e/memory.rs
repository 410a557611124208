//! The budget for memory. What the process really uses is measured by the benchmark's part `hostile`.

use serde_json::{Value, json};

use crate::support::*;

const SMALLEST_LIMIT: &str = "--memory-limit=64Mi";

/// A template that makes 1 MB.
fn megabyte() -> Value {
    let ten_times = format!(" | replace('x', '{}')", "x".repeat(10));
    json!({"template": format!("{{{{ 'x'{} }}}}", ten_times.repeat(6))})
}

fn large_outputs(count: usize) -> String {
    let secrets: Vec<_> = (0..count).map(|i| json!({"name": format!("big{i}"), "data": {"big": megabyte()}})).collect();
    json!({"sources": {"pw": {"password": {}}}, "secrets": secrets}).to_string()
}

#[test]
fn a_reconcile_that_needs_too_much_publishes_nothing_and_says_so_and_a_smaller_one_works() {
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| launch.flag(SMALLEST_LIMIT));
    t.source("big", &large_outputs(32));
    t.source("modest", "{sources: {pw: {password: {}}}}");
    let complaint = t.complaint("big", &["more of the controller's memory"]);
    assert_eq!((&complaint["type"], &complaint["reason"]), (&json!("Ready"), &json!("OverBudget")));
    assert!(!t.exists("Secret", "big0"));
    t.ready("modest");

    t.source("big", &large_outputs(3));
    t.ready("big");
    t.delete("Secret", "big2");
    assert_eq!(t.secret("big2")["big"].len(), 1_000_000);
}

#[test]
fn a_namespace_past_its_share_loses_its_largest_source_until_there_is_room_and_harms_no_other() {
    let t = Sandbox::on(Cluster::shared());
    let selector = format!("--selector=sandbox={}", t.ns);
    let _controller = Launch::new(&t.cluster).flag(&selector).flag(SMALLEST_LIMIT).start();
    let (neighbour, vault) = (t.neighbour(), t.vault());
    neighbour.source("modest", "{sources: {pw: {password: {}}}}");

    // Each holds on to its values, and publishes only one small key of them.
    let reader = |paths: std::ops::Range<usize>| {
        let (mut sources, mut data) = (json!({}), json!({}));
        for i in paths {
            vault.put(&format!("{}/p{i}", t.ns), json!({"small": "v", "large": "x".repeat(500_000)}));
            sources[format!("v{i}")] = json!({"vault": {"path": format!("secret/$NS/p{i}")}});
            data[format!("k{i}")] = json!({"from": format!("v{i}"), "field": "small"});
        }
        json!({"sources": sources, "secrets": [{"data": data}]}).to_string()
    };
    t.source("larger", &reader(0..9));
    t.ready("larger");
    t.source("smaller", &reader(9..15));
    assert_eq!(t.complaint("larger", &["more of the controller's memory"])["reason"], "OverBudget");
    t.ready("smaller");
    assert_eq!(t.secret("larger").len(), 9, "what was published stays");

    let password = neighbour.secret("modest");
    neighbour.delete("Secret", "modest");
    assert_eq!(neighbour.secret("modest"), password);

    t.delete("SecretSource", "smaller");
    t.ready("larger");
}
