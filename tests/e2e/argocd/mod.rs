//! Argo CD: the Lua of packaging/argocd-cm.yaml on what the controller really reports, and the sync that migrates.

pub mod application;
mod lua;
mod migration;

use std::fs;

use serde_json::json;

use self::lua::{customization, health, lua};
use crate::support::*;

#[track_caller]
fn await_health(t: &Sandbox, name: &str, status: &str, word: &str) {
    eventually(&format!("{name} to be {status}, with {word:?}"), || {
        let health = health(&t.get("SecretSource", name)?);
        ensure(health.starts_with(status) && health.contains(word), health)
    });
}

#[test]
fn health_waits_for_the_secrets_but_not_for_a_target_of_a_later_wave() {
    let t = Sandbox::on(Cluster::shared());
    t.source("web", "sources: {copy: {secret: {name: later}}}");
    await_health(&t, "web", "Progressing", "Waiting for the controller");
    let mut controller = t.launch().start();
    await_health(&t, "web", "Progressing", "later");
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: later}, stringData: {k: v}}");
    await_health(&t, "web", "Healthy", "");

    let target = "caBundles: [{kind: ValidatingWebhookConfiguration, name: $NS}]";
    t.source("hook", &format!("{{sources: {{tls: {{certificate: {{services: [hook]}}}}}}, {target}}}"));
    t.target_state("hook", &t.ns, "Missing");
    await_health(&t, "hook", "Healthy", "");
    t.source("wrong", "{sources: {admin: {password: {}}}, secrets: [{data: {k: {template: '{{ nobody.value }}'}}}]}");
    await_health(&t, "wrong", "Degraded", "nobody");

    controller.kill();
    t.patch("SecretSource", "web", json!({"spec": {"refreshInterval": "1h"}}));
    await_health(&t, "web", "Progressing", "Waiting for the controller");
    for (name, status) in [("web", "Healthy"), ("wrong", "Suspended")] {
        t.patch("SecretSource", name, json!({"spec": {"suspend": true}}));
        await_health(&t, name, status, "Suspended");
    }
}

#[test]
fn the_actions_rotate_and_refresh_and_are_offered_only_where_they_do_something() {
    let t = Sandbox::new();
    let actions = yaml(&customization("actions", "SecretSource"));
    let act = |action: &str, name: &str| {
        let mut definitions = actions["definitions"].as_array().unwrap().iter();
        let script =
            definitions.find(|definition| definition["name"] == action).unwrap()["action.lua"].as_str().unwrap();
        let shown = format!("result.metadata.annotations['secretsource.dev/{action}']");
        let value = lua(script, &t.get("SecretSource", name).unwrap(), &shown);
        t.annotate(name, action, &value);
    };
    let path = format!("{}/db", t.ns);
    t.vault().put(&path, json!({"user": "old"}));
    t.source("db", "{refreshInterval: 1h, sources: {db: {vault: {path: secret/$NS/db}}}}");
    t.source("web", "sources: {tls: {certificate: {services: [hook]}}}");
    for (name, expected) in [("db", "true false"), ("web", "false true")] {
        let shown = "tostring(result.rotate.disabled), ' ', tostring(result.refresh.disabled)";
        assert_eq!(lua(actions["discovery.lua"].as_str().unwrap(), &t.ready(name), shown), expected);
    }

    act("rotate", "web");
    await_health(&t, "web", "Healthy", "Rotating tls");
    t.vault().put(&path, json!({"user": "new"}));
    act("refresh", "db");
    t.secret_where("db", |data| data["user"] == "new");
}

#[test]
fn a_cluster_secret_source_has_the_same_health_and_actions() {
    let t = Sandbox::new();
    let manifest = yaml(&fs::read_to_string(repository().join("examples/cluster.yaml")).unwrap());
    let mut object = t.api.apply(&manifest, "", "&dryRun=All").ok();
    assert_eq!(health(&object), "Progressing: Waiting for the controller");
    // Both kinds have the same conditions.
    t.source("web", "sources: {root: {ca: {}}}");
    object["status"] = t.ready("web")["status"].take();
    assert!(health(&object).starts_with("Healthy"));
    assert_eq!(customization("actions", "ClusterSecretSource"), customization("actions", "SecretSource"));
}

/// The file shares its scripts between the kinds by YAML aliases, which not every tool resolves.
#[test]
fn kubectl_and_kustomize_both_apply_the_scripts_for_each_kind() {
    let folder = scratch("argocd-cm");
    fs::copy(repository().join("packaging/argocd-cm.yaml"), folder.join("patch.yaml")).unwrap();
    fs::write(folder.join("base.yaml"), "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\n").unwrap();
    fs::write(folder.join("kustomization.yaml"), "resources: [base.yaml]\npatches: [{path: patch.yaml}]\n").unwrap();
    for arguments in ["patch --local --filename base.yaml --patch-file patch.yaml --output yaml", "kustomize ."] {
        let patched = yaml(&run(command(tool("kubectl")).args(arguments.split(' ')).current_dir(&folder)));
        for kind in ["SecretSource", "ClusterSecretSource"] {
            for what in ["health", "actions"] {
                let key = format!("resource.customizations.{what}.secretsource.dev_{kind}");
                assert_eq!(patched["data"][key], customization(what, kind), "{arguments}");
            }
        }
    }
}
