//! `status` and `rotate` against a cluster.

use serde_json::{Value, json};

use crate::support::*;

const WEB: &str = "
sources: {tls: {certificate: {services: [web]}}, admin: {password: {}}}
caBundles: [{kind: ConfigMap, name: trust}, {kind: ValidatingWebhookConfiguration, name: $NS}]
";

fn web(rotation: &str) -> (Sandbox, Shell) {
    let t = Sandbox::new();
    t.source("web", &format!("{WEB}rotation: {rotation}"));
    t.ready("web");
    let sh = Shell::new().at(&t);
    (t, sh)
}

#[test]
fn status_shows_sources_secrets_targets_and_expiry_and_no_value() {
    let (t, sh) = web("{}");
    t.target_state("web", "trust", "Synced");
    let tree = sh.run("secretsource status");
    for line in [
        &format!("{}/web: Ready\n", t.ns),
        "├─ admin: password\n",
        "─ expires 20",
        "└─ web: Published\n",
        "trust [ca.crt] from tls: Synced",
        &format!("ValidatingWebhookConfiguration {} from tls: Missing", t.ns),
    ] {
        assert!(tree.contains(line), "{line}\n{tree}");
    }
    let json = sh.run("secretsource status web -o json");
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["items"][0]["status"]["secrets"][0]["state"], "Published");
    assert!(!format!("{tree}{json}").contains(&t.secret("web")["admin"]));

    let elsewhere = format!("KUBECONFIG=/nowhere secretsource status --kubeconfig {}", t.cluster.kubeconfig.display());
    assert!(sh.run(&format!("{elsewhere} --context test -n $NS")).contains("/web: Ready"));
    assert!(sh.run(&format!("{elsewhere} -A web")).contains(&format!("{}/web: Ready", t.ns)));
    sh.fails(&format!("{elsewhere} --context other"), 1, "other");
    sh.fails("secretsource status nothing", 1, "no SecretSource nothing in namespace");
    sh.fails("secretsource status ../secrets/web", 2, "a name may have only");
}

#[test]
fn a_cluster_that_is_away_or_lacks_the_crd_is_named_as_such() {
    let t = Sandbox::on(Cluster::bare(&[]));
    let sh = Shell::new().at(&t);
    sh.fails("secretsource status", 1, "is secretsource installed?");
    t.cluster.kill_apiserver();
    sh.fails("secretsource rotate web", 1, "cannot reach the cluster");
}

#[test]
fn rotate_waits_as_far_as_it_is_told_and_no_further() {
    let (t, sh) = web("{settle: 2s, overlap: 1h}");
    let first = t.secret("web");
    let steps = sh.run("secretsource rotate web --wait --timeout 90s");
    assert!(steps.contains("tls: Overlapping, waiting for") && steps.contains("Switched."), "{steps}");
    let switched = t.secret("web");
    assert!(switched["tls.crt"] != first["tls.crt"] && switched["admin"] == first["admin"]);
    assert!(switched["ca.crt"].contains(&first["ca.crt"]));
    assert!(sh.run("secretsource status").contains("Overlapping, waiting for"));

    sh.fails("secretsource rotate web --wait --until retired --timeout 1s", 1, "not done after 1s");
    assert!(sh.run("secretsource rotate web --revoke --wait --timeout 90s").ends_with("Rotated.\n"));
    let revoked = t.secret("web");
    assert!(certificates(&revoked["ca.crt"]).len() == 1 && !switched["ca.crt"].contains(&revoked["ca.crt"]));

    sh.run("secretsource rotate web --source admin --wait --timeout 90s");
    assert_ne!(t.secret("web")["admin"], first["admin"]);
    sh.run("secretsource rotate web --source tls --wait --timeout 90s");
    let renewed = t.secret("web");
    assert!(renewed["tls.crt"] != revoked["tls.crt"] && renewed["ca.crt"] == revoked["ca.crt"]);
}

#[test]
fn rotate_fails_when_the_controller_has_nothing_to_rotate() {
    let t = Sandbox::new();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: other}, stringData: {k: v}}");
    t.source("web", "sources: {copy: {secret: {name: other}}, admin: {password: {}}}");
    t.ready("web");
    let sh = Shell::new().at(&t);
    sh.fails("secretsource rotate web", 1, "name a password or a key with --source");
    sh.fails("secretsource rotate web --source copy --wait --timeout 90s", 1, "the request was ");
}

#[test]
fn rotate_leaves_no_annotation_that_would_do_nothing() {
    let t = Sandbox::on(Cluster::shared());
    let sh = Shell::new().at(&t);
    t.source("web", WEB);
    assert!(sh.run("secretsource status").contains("not seen by a controller yet"));
    sh.fails("secretsource rotate web", 1, "no controller has seen");
    sh.fails("secretsource rotate web --source nothing", 2, "it has admin, tls");
    sh.fails("secretsource rotate nothing", 1, "no SecretSource nothing");
    t.patch("SecretSource", "web", json!({"spec": {"suspend": true}}));
    sh.fails("secretsource rotate web --wait", 1, "is suspended");
    assert_eq!(t.get("SecretSource", "web").unwrap()["metadata"]["annotations"], Value::Null);
}

#[test]
fn rotate_does_not_report_success_while_the_controller_is_down() {
    let (t, sh) = web("{settle: 0s, overlap: 0s}");
    t.controller().kill();
    sh.fails("secretsource rotate web --wait --timeout 2s", 1, "waiting for the controller to take up the request");
}
