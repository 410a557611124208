//! Connections to the API server that go silent, and kinds that it does not serve.

use crate::support::*;

const PASSWORD: &str = "sources: {admin: {password: {}}}";

/// Publishes several Secrets at once, which leaves several idle connections in the pool. Gives the data of `web`.
fn start_with_a_full_pool(t: &Sandbox, relay: &Relay) -> (Controller, Data) {
    let names = ["a", "b", "c", "d", "web"];
    for name in names {
        t.source(name, PASSWORD);
    }
    let controller = t.launch().behind(relay).start();
    for name in names {
        t.ready(name);
    }
    (controller, t.secret("web"))
}

#[test]
fn a_secret_is_repaired_after_every_established_connection_has_gone_silent() {
    let t = Sandbox::on(Cluster::shared());
    let relay = Relay::start(&t.cluster);
    let (controller, published) = start_with_a_full_pool(&t, &relay);

    relay.silence(|_| true);
    t.delete("Secret", "web");
    assert_eq!(t.secret("web"), published);
    controller.wait_for_visibility("secrets", true);
    assert!(controller.log().contains("cannot watch: the API server did not answer in time"));
}

#[test]
fn dead_idle_connections_delay_a_repair_and_do_not_fail_it() {
    let t = Sandbox::on(Cluster::shared());
    let relay = Relay::start(&t.cluster);
    let (controller, published) = start_with_a_full_pool(&t, &relay);

    relay.silence(|line| !is_watch(line));
    t.delete("Secret", "web");
    assert_eq!(t.secret("web"), published);
    eventually("a dead connection to be used", || ensure(relay.exchanges().iter().any(|e| e.was_swallowed), "none"));
    assert!(!controller.log().contains("cannot reconcile"));
}

#[test]
fn a_replica_is_ready_and_works_while_a_kind_is_absent_and_watches_it_once_it_is_there() {
    let t = Sandbox::on(Cluster::start());
    t.delete("CustomResourceDefinition", "vaultconnections.secretsource.dev");
    eventually("the kind to go", || {
        ensure(!t.exists("CustomResourceDefinition", "vaultconnections.secretsource.dev"), "there")
    });
    let controller = t.launch().start();
    t.source("web", PASSWORD);
    t.ready("web");
    assert_eq!(controller.visibility("vaultconnections"), None);

    t.cluster.install_crds();
    controller.wait_for_visibility("vaultconnections", true);
}
