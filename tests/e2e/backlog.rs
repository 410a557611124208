//! Under a backlog, Secrets come before statuses.

use serde_json::{Value, json};

use crate::support::*;

/// Far more than the controller has workers.
const SOURCES: usize = 120;
const COPY: &str = "sources: {origin: {secret: {name: origin}}}";

fn count_ready(t: &Sandbox) -> usize {
    t.list("SecretSource").iter().filter(|source| condition_of(source, "Ready").is_some()).count()
}

fn copies(t: &Sandbox) -> Vec<Value> {
    t.list("Secret").into_iter().filter(|secret| secret["metadata"]["name"] != "origin").collect()
}

fn first_copy(t: &Sandbox) -> String {
    copies(t)[0]["metadata"]["name"].as_str().unwrap().into()
}

/// Lets all writes pass from now on.
fn deliver_until(proxy: &Proxy, done: impl Fn() -> Result<(), String>) {
    proxy.hold(|_| false);
    eventually("the end of the backlog", || {
        while let Some(write) = proxy.take() {
            write.deliver();
        }
        done()
    });
}

/// A controller that has begun with a backlog, and whose further Secrets the proxy holds.
fn with_twenty_secrets_written(t: &Sandbox, proxy: &Proxy) -> Controller {
    t.put_secret("origin", &[("token", "first")]);
    for number in 0..SOURCES {
        t.source(&format!("s{number}"), COPY);
    }
    proxy.hold(|line| line.starts_with("POST") && line.ends_with("/secrets"));
    let controller = t.launch().through(proxy).start();
    for _ in 0..20 {
        assert_eq!(proxy.next_held().deliver(), 201);
    }
    controller
}

#[test]
fn statuses_wait_for_the_backlog_while_a_new_source_and_its_failure_pass_it() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let controller = with_twenty_secrets_written(&t, &proxy);

    t.source("latecomer", "sources: {origin: {secret: {name: absent}}}");
    // The namespace has all its workers in use, so the latecomer needs one of them to become free.
    for _ in 0..10 {
        assert_eq!(proxy.next_held().deliver(), 201);
    }
    t.complaint("latecomer", &["absent"]);
    assert_eq!((copies(&t).len(), count_ready(&t)), (30, 0));

    deliver_until(&proxy, || ensure(count_ready(&t) == SOURCES, count_ready(&t)));
    let reads = controller.requests().into_iter().filter(|request| request.verb == "get" && request.name == "s0");
    assert_eq!(reads.count(), 1, "a deferred status is written without another look at the Secret");
}

#[test]
fn a_crash_before_the_deferred_statuses_loses_no_secret_to_its_source() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    with_twenty_secrets_written(&t, &proxy).kill();
    let before = copies(&t);
    assert_eq!((before.len(), count_ready(&t)), (20, 0));

    let _controller = t.launch().start();
    eventually("every status", || ensure(count_ready(&t) == SOURCES, count_ready(&t)));
    let after = copies(&t);
    assert!(before.iter().all(|secret| after.contains(secret)), "a Secret was written again");

    let name = before[0]["metadata"]["name"].as_str().unwrap();
    t.patch("Secret", name, json!({"data": {"token": base64("overwritten")}}));
    t.secret_where(name, |data| data["token"] == "first");
}

/// Without a state, a mark and a status, nothing tells the Secret from a stranger's.
#[test]
fn a_secret_that_also_loses_its_mark_before_its_first_status_is_left_alone() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    with_twenty_secrets_written(&t, &proxy).kill();
    let name = first_copy(&t);
    let replacement = json!({"metadata": {"name": name}, "stringData": {"token": "replaced"}});
    t.api.put(&t.path("Secret", &name), &replacement).ok();

    let _controller = t.launch().start();
    t.complaint(&name, &["adopt: IfPresent"]);
    assert_eq!(t.secret(&name)["token"], "replaced");
}

#[test]
fn a_deferred_status_that_has_become_untrue_is_never_written() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let controller = with_twenty_secrets_written(&t, &proxy);
    let name = first_copy(&t);
    t.delete("Secret", "origin");

    let is_degraded = |source: Value| condition_of(&source, "Degraded").is_some();
    deliver_until(&proxy, || ensure(is_degraded(t.get("SecretSource", &name)?), "it is not degraded"));
    let is_its_status = |write: &&Request| write.resource == "secretsources/status" && write.name == name;
    eventually("one status", || {
        let written = controller.writes().iter().filter(is_its_status).count();
        ensure(written == 1, written)
    });
}
