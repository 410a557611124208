//! The four steps, and what starts them. `harness` shows that the load here can fail.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

/// A webhook that serves Secret `web` a second late, and a SecretSource for it.
fn serve(t: &Sandbox, sources: &str, rotation: &str) -> Webhook {
    let webhook = Webhook::start(t, "hook", "web", Reload::After(Duration::from_secs(1)));
    t.try_apply(webhook.configuration(HOOKS)).ok();
    t.source("web", &format!("sources: {sources}\nrotation: {rotation}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}]"));
    webhook
}

fn phase(t: &Sandbox, phase: &str) -> Value {
    let in_phase = |source: &Value| source["status"]["rotations"][0]["phase"] == phase;
    t.wait("SecretSource", "web", in_phase)["status"]["rotations"][0].take()
}

#[test]
fn three_rotations_with_a_server_that_reloads_late_fail_no_admission() {
    let t = Sandbox::new();
    let webhook = serve(&t, "{tls: {certificate: {services: [hook]}}}", "{settle: 2s, overlap: 2s}");
    let load = Load::start(&t);
    let mut roots = vec![t.secret("web")["ca.crt"].clone()];
    for request in ["1", "2", "3"] {
        t.annotate("web", "rotate", request);
        assert!(condition_of(&t.rotated("web", request), "Ready").is_some());
        let data = t.secret_where("web", |data| certificates(&data["ca.crt"]).len() == 1);
        assert!(!roots.contains(&data["ca.crt"]), "rotation {request} kept a root");
        assert_eq!(Pair::of(&data), Some(webhook.serving()));
        t.trusts(HOOKS, &t.ns, &data["ca.crt"]);
        roots.push(data["ca.crt"].clone());
    }
    load.assert_no_failure();
}

#[test]
fn a_new_root_is_trusted_then_used_and_only_then_is_the_old_one_dropped() {
    let t = Sandbox::new();
    let _webhook = serve(&t, "{tls: {certificate: {services: [hook]}}}", "{settle: 1h, overlap: 1h}");
    let pace = |rotation| t.patch("SecretSource", "web", json!({"spec": {"rotation": rotation}}));
    let load = Load::start(&t);
    let old = t.secret("web");

    t.annotate("web", "rotate", "1");
    assert!(phase(&t, "Trusting")["waitingFor"].is_string());
    let trusting = t.secret_where("web", |data| certificates(&data["ca.crt"]).len() == 2);
    t.trusts(HOOKS, &t.ns, &trusting["ca.crt"]);
    assert_eq!(Pair::of(&t.secret("web")), Pair::of(&old), "the leaf changed before settle");
    t.ready("web");

    pace(json!({"settle": "2s"}));
    phase(&t, "Overlapping");
    t.secret_where("web", |data| data["tls.crt"] != old["tls.crt"]);
    t.ready("web");
    assert_eq!(certificates(t.bundle(HOOKS, &t.ns)).len(), 2, "a root left before overlap");

    pace(json!({"overlap": "0s"}));
    t.rotated("web", "1");
    let new = t.secret_where("web", |data| certificates(&data["ca.crt"]).len() == 1);
    assert!(trusting["ca.crt"].contains(&new["ca.crt"]) && new["ca.crt"] != old["ca.crt"]);
    t.trusts(HOOKS, &t.ns, &new["ca.crt"]);
    load.assert_no_failure();
}

#[test]
fn an_ageing_leaf_is_renewed_under_its_ca_and_an_ageing_ca_is_rotated() {
    let t = Sandbox::new();
    let ageing = "duration: 1h, renewBefore: 59m55s";
    t.source("leaf", &format!("sources: {{tls: {{certificate: {{services: [x], {ageing}}}}}}}"));
    let leaf = t.secret("leaf");
    let sources = format!("{{root: {{ca: {{{ageing}}}}}, tls: {{certificate: {{issuer: root, services: [hook]}}}}}}");
    let _webhook = serve(&t, &sources, "{settle: 2s, overlap: 2s}");
    let first = certificates(&t.secret("web")["ca.crt"]).remove(0);
    let load = Load::start(&t);

    assert_eq!(t.secret_where("leaf", |data| data["tls.crt"] != leaf["tls.crt"])["ca.crt"], leaf["ca.crt"]);
    let expiry = &t.ready("leaf")["status"]["certificates"][0];
    assert!(expiry["renewalTime"].as_str().unwrap() < expiry["notAfter"].as_str().unwrap(), "{expiry}");
    eventually("the first root to go", || {
        ensure(!certificates(t.bundle(HOOKS, &t.ns)).contains(&first), "it is trusted")
    });
    load.assert_no_failure();
}

#[test]
fn editing_a_ca_rotates_it() {
    let t = Sandbox::new();
    let sources = "{root: {ca: {}}, tls: {certificate: {issuer: root, services: [hook]}}}";
    let _webhook = serve(&t, sources, "{settle: 2s, overlap: 0s}");
    let load = Load::start(&t);
    let old = t.secret("web")["ca.crt"].clone();
    t.patch("SecretSource", "web", json!({"spec": {"sources": {"root": {"ca": {"algorithm": "Ed25519"}}}}}));
    let new = t.secret_where("web", |data| !data["ca.crt"].contains(&old));
    t.trusts(HOOKS, &t.ns, &new["ca.crt"]);
    load.assert_no_failure();
}

#[test]
fn a_request_that_was_there_at_creation_is_removed_or_comes_back_rotates_nothing() {
    let t = Sandbox::new();
    t.apply(
        "
apiVersion: secretsource.dev/v1
kind: SecretSource
metadata: {name: web, annotations: {secretsource.dev/rotate: born}}
spec:
  sources: {admin: {password: {}}, tls: {certificate: {services: [web]}}}
  rotation: {settle: 0s, overlap: 0s}
",
    );
    // A new generation, once it is ready, shows that the controller has seen the annotation.
    let after = |request: Option<&str>, minutes: u8| {
        let metadata = json!({"annotations": {"secretsource.dev/rotate": request}});
        let spec = json!({"refreshInterval": format!("{minutes}m")});
        t.patch("SecretSource", "web", json!({"metadata": metadata, "spec": spec}));
        assert_eq!(t.ready("web")["status"]["phase"], "Idle");
        t.secret("web")
    };
    let first = t.secret("web");
    assert_eq!(after(Some("born"), 1), first);

    t.annotate("web", "rotate", "new");
    t.rotated("web", "new");
    let second = t.secret_where("web", |data| !data["ca.crt"].contains(&first["ca.crt"]));
    assert_eq!(second["admin"], first["admin"], "rotate leaves passwords alone");
    assert_eq!(after(None, 2), second);
    assert_eq!(after(Some("born"), 3), second);
    assert_eq!(after(Some("new"), 4), second);
}

#[test]
fn rotate_with_nothing_to_do_points_to_the_annotation_for_one_source() {
    let t = Sandbox::new();
    t.source("web", "sources: {admin: {password: {}}}");
    let first = t.secret("web");
    t.annotate("web", "rotate", "1");
    t.event("web", "secretsource.dev/rotate.");
    assert_eq!(t.secret("web"), first);
}
