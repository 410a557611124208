//! The oldest Kubernetes that the chart accepts.

use serde_json::json;

use crate::cluster_specs::assert_bad_cluster_specs_are_refused;
use crate::specs::{assert_forms_are_described, assert_only_ip_addresses_are_taken};
use crate::support::*;

#[test]
fn the_chart_accepts_no_older_kubernetes_than_the_one_that_it_works_on() {
    let t = Sandbox::named(Cluster::oldest(), "secretsource");
    let minor: u32 = t.api.get("/version").ok()["minor"].as_str().unwrap().parse().unwrap();
    let older =
        chart_command("helm", "template", "").arg(format!("--kube-version=1.{}.99", minor - 1)).output().unwrap();
    assert!(String::from_utf8_lossy(&older.stderr).contains("requires kubeVersion"), "1.{} is accepted", minor - 1);
    run(chart_command("helm", "template", "").arg(format!("--kube-version=1.{minor}.0-eks-1234")));

    let vault = Vault::start();
    vault.trust(&t.cluster, "kubernetes");
    vault.admit("kubernetes", &t.ns);
    vault.put("secretsource/db", json!({"user": "app"}));
    let values = json!({"vaultConnection": {"spec": {"address": vault.api.url, "auth": {"kubernetes": {}}}}});
    let notes = run(chart_command("helm", "install", &values.to_string()).env("KUBECONFIG", &t.cluster.kubeconfig));
    assert!(notes.contains("Guard: deny") && notes.contains("Pin:   off"), "{notes}");
    t.await_guard();

    let deployment = t.get("Deployment", "secretsource").unwrap();
    let _controller = Launch::new(&t.cluster).flag("--leader-election=true").with_flags_of(&deployment).start();
    t.source(
        "web",
        "sources: {db: {vault: {path: secret/secretsource/db}}, tls: {certificate: {ipAddresses: [10.0.0.1, 'fd00::1']}}}
caBundles: [{kind: ConfigMap, name: trust}]",
    );
    t.ready("web");
    let secret = t.secret("web");
    assert_eq!(secret["user"], "app");
    t.trusts("ConfigMap", "trust", &secret["ca.crt"]);
    t.patch("Secret", "web", json!({"stringData": {"user": "overwritten"}}));
    t.secret_where("web", |data| *data == secret);

    let placeholder = t.api.patch(&t.path("Secret", "web"), &json!({"stringData": {"user": "<path:secret/data/a#b>"}}));
    let refusal = placeholder.result().unwrap_err();
    assert!(refusal.contains("key user holds an argocd-vault-plugin placeholder"), "{refusal}");
    assert_only_ip_addresses_are_taken(&t);
    assert_forms_are_described(&t);
    assert_bad_cluster_specs_are_refused(&t);
}
