//! The chart's VaultConnection under tools that apply a render. `upgrade::connection` has it under Helm.

use serde_json::{Value, json};

use super::of_kind;
use crate::support::*;

/// Argo CD passes this once the cluster has the CRDs.
const SERVED: &str = "--api-versions=secretsource.dev/v1";

fn values(spec: &Value) -> String {
    json!({"vaultConnection": {"spec": spec}}).to_string()
}

/// Flux cannot map a hook whose CRD is in the same release.
#[test]
fn the_chart_has_no_hook() {
    let values = values(&json!({"address": "https://vault.example.com", "auth": {"jwt": {}}}));
    for helm in ["helm3", "helm"] {
        for flags in [&[][..], &[SERVED], &[SERVED, "--is-upgrade"]] {
            let render = run(chart_command(helm, "template", &values).args(flags));
            assert!(render.contains("vault.example.com") && !render.contains("helm.sh/hook"), "{helm} {flags:?}");
        }
    }
}

#[test]
fn one_apply_of_the_render_gives_a_working_connection_that_follows_the_values() {
    let t = Sandbox::named(Cluster::bare(&[]), "secretsource");
    let (vault, sh) = (Vault::start(), Shell::new().at(&t));
    vault.trust(&t.cluster, "kubernetes");
    vault.admit("kubernetes", &t.ns);
    vault.put("secretsource/db", json!({"user": "app"}));
    let apply = |spec: &Value| {
        let render = run(&mut chart_command("helm", "template", &values(spec)));
        sh.write("render.yaml", &render);
        sh.run("kubectl apply --validate=false -f render.yaml");
        of_kind(&documents(&render), "Deployment")[0].clone()
    };
    let start = |deployment: &Value| Launch::new(&t.cluster).with_flags_of(deployment).start();

    let first = json!({"address": vault.api.url, "auth": {"kubernetes": {}}, "allowedWritePaths": ["secret/*"]});
    let deployment = apply(&first);
    let controller = start(&deployment);
    t.wait("VaultConnection", "default", |connection| connection["spec"] == first);
    t.source("db", "sources: {db: {vault: {path: secret/secretsource/db}}}");
    assert_eq!(t.secret("db")["user"], "app");
    drop(controller);

    let mut other = json!({"apiVersion": "secretsource.dev/v1", "kind": "VaultConnection", "spec": first});
    other["metadata"]["name"] = json!("other");
    let token = t.cluster.token("secretsource", "secretsource");
    assert_eq!(t.api.with_token(&token).apply(&other, "", "").status, 403);

    // A wrong spec stops the new Pods, which fails a release that waits for them.
    let sh_as_controller = Shell::new().set("KUBECONFIG", t.cluster.kubeconfig_for(&token, &t.ns).display());
    for (wrong, words) in [
        (json!({"address": vault.api.url, "auth": {"jwt": {}}, "allowedPath": []}), "unknown field `allowedPath`"),
        (json!({"address": "vault.example.com", "auth": {"jwt": {}}}), "spec.address"),
    ] {
        let objects = render_chart(&values(&wrong));
        let config_map = of_kind(&objects, "ConfigMap")[0];
        t.try_apply(config_map.clone()).ok();
        let checksum = config_map["data"]["checksum"].as_str().unwrap();
        let flags = "--http-addr=127.0.0.1:0 --leader-election=false --apply-connection=secretsource-connection";
        let script = format!("timeout 90 secretsource run {flags} --connection-checksum={checksum}");
        let said = sh_as_controller.fails(&script, 1, words);
        assert!(said.contains("vaultConnection is invalid"), "{said}");
    }

    // A Pod of the revision before goes on serving when it restarts.
    let controller = start(&deployment);
    eventually("the Pod to read the ConfigMap", || ensure(controller.log().contains("another revision"), "not yet"));
    t.source("later", "sources: {db: {vault: {path: secret/secretsource/db}}}");
    assert_eq!(t.secret("later")["user"], "app");
    drop(controller);

    let second = json!({"address": vault.api.url, "auth": {"jwt": {}}, "allowedNamespaces": ["apps"]});
    let changed = apply(&second);
    assert_ne!(changed["spec"]["template"], deployment["spec"]["template"], "the Pods must be replaced");
    let _controller = start(&changed);
    t.wait("VaultConnection", "default", |connection| {
        connection["spec"] == second && !connection["metadata"]["managedFields"].to_string().contains("f:spec")
    });

    // The Pod of an upgrade applies its spec, but the rollout is stuck. The rollback starts no Pod.
    let stuck = start(&apply(&first));
    t.wait("VaultConnection", "default", |connection| connection["spec"] == first);
    drop(stuck);
    assert_eq!(apply(&second)["spec"]["template"], changed["spec"]["template"]);
    t.wait("VaultConnection", "default", |connection| {
        connection["spec"] == second && !connection["metadata"]["managedFields"].to_string().contains("f:spec")
    });

    // Argo CD takes the connection over, and can then remove what the controller wrote.
    for spec in [second, first] {
        let objects = documents(&run(chart_command("helm", "template", &values(&spec)).arg(SERVED)));
        assert!(of_kind(&objects, "ConfigMap").is_empty());
        assert_eq!(t.api.apply(of_kind(&objects, "VaultConnection")[0], "", "").ok()["spec"], spec);
    }
}
