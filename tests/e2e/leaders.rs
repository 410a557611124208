//! Leader election, and what a deposed leader can still do.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::*;

const SPEC: &str = "sources: {tls: {certificate: {services: [hook]}}}\nrotation: {settle: 2s, overlap: 0s}";

/// A replica whose Lease is named as the namespace.
fn replica<'t>(t: &'t Sandbox, name: &str, term: &str) -> Launch<'t> {
    let launch = t.launch().flag("--leader-election=true").flag(&format!("--lease-duration={term}"));
    launch.flag(&format!("--lease-name={}", t.ns)).env("POD_NAME", name)
}

/// The chart grants Leases in the controller's own namespace only.
fn lease_path(t: &Sandbox) -> String {
    path_of("Lease", "secretsource", &t.ns)
}

#[track_caller]
fn led_by(t: &Sandbox, name: &str) -> Value {
    eventually(&format!("{name} to lead"), || {
        let lease = t.api.get(&lease_path(t)).result()?;
        ensure(lease["spec"]["holderIdentity"].as_str().is_some_and(|id| id.starts_with(name)), &lease["spec"])?;
        Ok(lease)
    })
}

#[track_caller]
fn stood_down(controller: &Controller) {
    // On a busy machine it may have lost a short Lease, and won it back, before.
    let stands_by = |log: String| log.rfind("lost the Lease") > log.rfind(r#""leading""#);
    eventually("it to stand down", || ensure(stands_by(controller.log()), "it leads"));
}

#[test]
fn a_standby_writes_nothing_and_takes_over_at_once_when_the_leader_shuts_down() {
    let t = Sandbox::on(Cluster::shared());
    // No test waits this long, so only a hand-over can pass.
    let mut first = replica(&t, "first", "1h").start();
    led_by(&t, "first");
    let (second, webhook) = (replica(&t, "second", "1h").start(), t.hook(LATE));
    t.hooked(SPEC);
    t.edit("rotation: {settle: 1h}");
    let load = Load::start(&t);
    t.annotate("web", "rotate", "1");
    t.held_at("Trusting", "settle");
    let staged = t.secret("web")["ca.crt"].clone();
    assert_eq!(second.writes(), []);

    assert!(first.terminate().success());
    led_by(&t, "second");
    t.edit("rotation: {settle: 2s}");
    t.rotated("web", "1");
    assert!(holds_root(&staged, &t.at_rest(&webhook)["ca.crt"]), "the rotation began again");
    load.assert_no_failure();
}

/// A leader that has published `db` from Vault. The path `second` holds another user.
fn leader_with_a_vault_source(t: &Sandbox) -> Controller {
    for user in ["first", "second"] {
        t.vault().put(&format!("{}/{user}", t.ns), json!({"user": user}));
    }
    let leader = replica(t, "first", "1h").start();
    t.source("db", "sources: {db: {vault: {path: secret/$NS/first}}}");
    t.ready("db");
    leader
}

fn count(controller: &Controller, verb: &str, resource: &str) -> usize {
    controller.requests().iter().filter(|request| request.verb == verb && request.resource == resource).count()
}

#[test]
fn a_standby_only_watches_and_then_repairs_what_broke_in_the_gap_without_listing_again() {
    let t = Sandbox::on(Cluster::shared());
    let mut first = leader_with_a_vault_source(&t);
    let second = replica(&t, "second", "1h").start();
    eventually("some looks at the Lease", || ensure(count(&second, "get", "leases") >= 4, "too few"));
    assert!(count(&second, "watch", "leases") <= 1, "its watch of the Lease does not stay open");
    for Request { verb, resource, .. } in second.requests() {
        let only_watches = matches!(&*verb, "list" | "watch") && !resource.ends_with("connections");
        assert!(only_watches || (verb == "get" && resource == "leases"), "a standby asked to {verb} {resource}");
    }

    // The list of one name is the check of the storage's version.
    let long_lists = || {
        let lists = second.requests().into_iter().filter(|request| request.verb == "list" && request.name.is_empty());
        lists.filter(|request| matches!(&*request.resource, "secrets" | "secretsources")).count()
    };
    let listed = long_lists();
    first.kill();
    t.delete("Secret", "db");
    t.api.patch(&lease_path(&t), &json!({"spec": {"holderIdentity": null}})).ok();
    assert_eq!(t.secret("db")["user"], "first");
    assert_eq!(long_lists(), listed);
    eventually("the end of its watch of the Lease", || {
        let is_served =
            |request: &Request| request.verb == "watch" && request.resource == "leases" && request.status == 200;
        ensure(second.requests().iter().any(is_served), "it had none")
    });
}

#[test]
fn a_replica_is_not_ready_before_its_first_claim_of_the_lease_is_answered() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    proxy.hold(|line| line.contains("/leases"));
    let only = replica(&t, "only", "1h").through(&proxy).spawn();
    let claim = proxy.next_held();
    // A watch is logged when it ends, which is long after the lists.
    eventually("a whole watch", || ensure(count(&only, "watch", "secretsources") > 0, "none has ended"));
    assert_eq!(only.http.get("/readyz").status, 503);

    proxy.hold(|_| false);
    claim.deliver();
    eventually("it to be ready", || only.http.get("/readyz").result());
    led_by(&t, "only");
}

#[test]
fn a_replica_that_is_still_listing_leaves_a_free_lease_to_others_for_two_seconds_and_then_takes_it() {
    let t = Sandbox::on(Cluster::shared());
    let mut first = replica(&t, "first", "1h").start();
    let relay = Relay::start(&t.cluster);
    relay.swallow(|line| line.contains("/secretsources?"));
    let _cold = replica(&t, "cold", "1h").behind(&relay).spawn();
    // The audit log is slow to read, and after 25 s without a list a replica no longer asks for the Lease.
    eventually("a second look at the Lease", || {
        let looks = relay.exchanges().into_iter().filter(|exchange| exchange.line.contains("/leases/"));
        ensure(looks.count() >= 2, "too few")
    });

    let stopped = Instant::now();
    assert!(first.terminate().success());
    led_by(&t, "cold");
    // A slow machine can only make this longer.
    assert!(stopped.elapsed() >= Duration::from_secs(2), "it took the Lease after {:?}", stopped.elapsed());
}

#[test]
fn a_standby_whose_watch_has_missed_an_edit_does_not_undo_it() {
    let t = Sandbox::on(Cluster::shared());
    let mut first = leader_with_a_vault_source(&t);
    let relay = Relay::start(&t.cluster);
    let second = replica(&t, "second", "1h").behind(&relay).start();
    let watches_sources = |line: &str| is_watch(line) && line.contains("/secretsources?");
    relay.swallow(watches_sources);
    relay.silence(watches_sources);
    t.source("db", "sources: {db: {vault: {path: secret/$NS/second}}}");
    t.secret_where("db", |data| data["user"] == "second");
    t.ready("db");

    assert!(first.terminate().success());
    eventually("a whole reconcile by the new leader", || {
        let metrics = second.http.get("/metrics").ok();
        ensure(metrics.as_str().unwrap().contains(r#"reconcile_duration_seconds_count{outcome="ready"}"#), "none")
    });
    assert_eq!((second.writes(), t.secret("db")["user"].as_str()), (vec![], "second"));
}

#[test]
fn a_leader_that_cannot_renew_its_lease_stops_writing_until_it_leads_again() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let leader = replica(&t, "only", "3s").through(&proxy).start();
    t.source("web", "sources: {admin: {password: {}}}");
    let first = t.secret("web");
    t.ready("web");

    proxy.hold(|line| line.contains("/leases"));
    stood_down(&leader);
    while proxy.take().is_some() {}
    t.delete("Secret", "web");
    // Two more tries for the Lease are far longer than a repair takes.
    let _tries = [proxy.next_held(), proxy.next_held()];
    assert!(!t.exists("Secret", "web"), "it wrote without the Lease");
    proxy.hold(|_| false);
    assert_eq!(t.secret("web"), first);
}

#[test]
fn a_leader_whose_watches_stay_silent_says_so_and_hands_the_lease_over_until_they_work_again() {
    let t = Sandbox::on(Cluster::shared());
    let relay = Relay::start(&t.cluster);
    // No test waits this long, so only a hand-over can pass.
    let first = replica(&t, "first", "1h").behind(&relay).start();
    t.source("web", "sources: {admin: {password: {}}}");
    t.ready("web");
    let published = t.secret("web");
    let mut second = replica(&t, "second", "1h").start();

    relay.swallow(is_watch);
    relay.silence(is_watch);
    t.delete("Secret", "web");
    assert_eq!(t.secret("web"), published);
    led_by(&t, "second");
    first.wait_for_visibility("secrets", false);
    assert_eq!(first.http.get("/readyz").status, 503);
    assert_eq!(first.http.get("/healthz").status, 200);

    assert!(second.terminate().success());
    assert!(t.api.get(&lease_path(&t)).ok()["spec"]["holderIdentity"].is_null());
    relay.swallow(|_| false);
    led_by(&t, "first");
    eventually("it to be ready", || first.http.get("/readyz").result());
    first.wait_for_visibility("secrets", true);
}

#[test]
fn a_leader_whose_lease_is_taken_stands_by_and_leaves_that_lease_alone_when_it_ends() {
    let t = Sandbox::on(Cluster::shared());
    let mut leader = replica(&t, "first", "5s").start();
    led_by(&t, "first");
    let usurper = json!({"spec": {"holderIdentity": "usurper", "leaseDurationSeconds": 3600}});
    t.api.patch(&lease_path(&t), &usurper).ok();
    stood_down(&leader);
    t.source("web", "sources: {admin: {password: {}}}");
    let asked = leader.requests().len();
    eventually("more looks at the Lease", || ensure(leader.requests().len() > asked + 2, "none"));
    assert!(leader.terminate().success());
    assert_eq!(leader.writes(), []);
    led_by(&t, "usurper");
}

#[test]
fn a_paused_leader_is_deposed_and_its_old_write_fails() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let (mut first, webhook) = (replica(&t, "first", "3s").through(&proxy).start(), t.hook(LATE));
    t.hooked(SPEC);
    let load = Load::start(&t);
    t.at_rest(&webhook);
    proxy.hold(|line| line.contains("webhookconfigurations"));
    t.annotate("web", "rotate", "1");
    let trusting_two_roots = proxy.next_held();
    first.signal("STOP");

    let _second = replica(&t, "second", "1m").start();
    led_by(&t, "second");
    t.annotate("web", "rotate", "2");
    t.rotated("web", "2");
    let current = t.at_rest(&webhook);
    proxy.hold(|_| false);
    first.signal("CONT");
    assert_eq!(trusting_two_roots.deliver(), 409);
    stood_down(&first);
    t.caught_up("web");
    assert_eq!(t.at_rest(&webhook), current);
    load.assert_no_failure();
}

/// The bundle that the new leader wants is the one that is there, so only the mark stops the old write.
#[test]
fn a_late_retirement_fails_when_that_root_has_come_back_though_the_bundle_needed_no_change() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let (mut first, webhook) = (t.launch().through(&proxy).start(), t.hook(LATE));
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    t.put_pair("ca", &old.pair);
    t.hooked(
        "
sources: {ca: {secret: {name: ca}}, tls: {certificate: {issuer: ca, services: [hook]}}}
rotation: {settle: 2s, overlap: 1h}",
    );
    let load = Load::start(&t);
    t.put_pair("ca", &new.pair);
    t.held_at("Overlapping", "overlap");
    proxy.hold(|line| line.contains("webhookconfigurations"));
    t.edit("rotation: {settle: 1h, overlap: 0s}");
    let dropping_the_old_root = proxy.next_held();
    first.kill();

    let bundle = t.hook_bundle();
    t.put_pair("ca", &old.pair);
    t.annotate("web", "rotate.ca", "back");
    let _second = t.launch().start();
    t.held_at("Trusting", "settle");
    assert_eq!(t.hook_bundle(), bundle);
    assert_eq!(dropping_the_old_root.deliver(), 409);
    t.edit("rotation: {settle: 0s}");
    assert!(holds_root(&t.at_rest(&webhook)["ca.crt"], &old.pair.cert));
    load.assert_no_failure();
}

#[test]
fn late_writes_of_an_old_password_to_the_secret_and_to_the_state_fail() {
    let t = Sandbox::on(Cluster::shared());
    let proxy = Proxy::start(&t.cluster);
    let mut deposed = t.launch().through(&proxy).start();
    t.source("web", "sources: {admin: {password: {}}}");
    t.ready("web");
    let late = [("secrets/web", "1"), ("secrets/web-secretsource-state", "2")].map(|(object, request)| {
        proxy.hold(move |line| line.ends_with(object));
        t.annotate("web", "rotate.admin", request);
        deposed.restart();
        let write = proxy.next_held();
        deposed.kill();
        while proxy.take().is_some() {}
        write
    });
    let _leader = t.launch().start();
    t.rotated("web", "2");
    let current = t.secret("web");
    assert_eq!(late.map(Held::deliver), [409, 409]);
    t.caught_up("web");
    assert_eq!(t.secret("web"), current);
}
