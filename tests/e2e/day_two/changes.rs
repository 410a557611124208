//! Finding out what has changed, and when.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::*;

fn updates(api: &Api, namespace: &str, name: &str) -> Vec<String> {
    let events = api.get(&path_of("Event", namespace, "")).ok()["items"].take();
    let events = events.as_array().unwrap().iter();
    let updates = events.filter(|event| event["reason"] == "Updated" && event["involvedObject"]["name"] == name);
    updates.map(|event| event["message"].as_str().unwrap().into()).collect()
}

fn second(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Timestamp>().unwrap().as_second()
}

#[test]
fn the_status_an_event_and_the_log_name_the_keys_that_vault_changed_and_nothing_else_is_news() {
    let t = Sandbox::new();
    let (vault, path) = (t.vault(), format!("{}/db", t.ns));
    vault.put(&path, json!({"user": "app", "password": "one", "old": "x"}));
    t.source("web", "sources: {db: {vault: {path: secret/$NS/db}}}");
    let first = t.ready("web")["status"].take();
    assert_eq!((&first["sources"][0]["kind"], &first["sources"][0]["version"]), (&json!("vault"), &json!("1")));
    assert_eq!(first["secrets"][0], json!({"name": "web", "state": "Published"}));
    assert_eq!(t.controller().writes().len(), 2, "the Secret and the status");

    let start = Timestamp::now().as_second();
    let data = json!({"data": {"user": "app", "password": "two", "new": "y"}});
    let created = vault.write(&format!("secret/data/{path}"), data)["data"]["created_time"].take();
    t.annotate("web", "refresh", "1");
    let is_second = |source: &Value| source["status"]["sources"][0]["version"] == "2";
    let status = t.wait("SecretSource", "web", is_second)["status"].take();
    assert_eq!(second(&status["sources"][0]["changedAt"]), second(&created));
    let secret = &status["secrets"][0];
    assert_eq!(secret["changedKeys"], json!(["new", "old", "password"]));
    assert!((start..=Timestamp::now().as_second()).contains(&second(&secret["changedAt"])));
    let message = format!("Secret web changed at {}: new, old, password", secret["changedAt"].as_str().unwrap());
    assert_eq!(updates(&t.api, &t.ns, "web"), [message.as_str()]);
    assert!(t.controller().log().contains(&message));
    let shown = run(t.cli().args(["status", "web"]));
    assert!(shown.contains("version 2") && shown.contains("): new, old, password"), "{shown}");

    t.patch("Secret", "web", json!({"data": {"user": base64("changed")}}));
    t.secret_where("web", |data| data["user"] == "app");
    t.delete("Secret", "web");
    t.secret("web");
    t.controller().restart();
    let after = t.caught_up("web")["status"].take();
    assert_eq!((&after["sources"], &after["secrets"]), (&status["sources"], &status["secrets"]));
    assert_eq!(updates(&t.api, &t.ns, "web"), [message]);
}

#[test]
fn a_certificate_that_was_adopted_just_after_it_was_made_did_not_change_in_the_future() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t).set("OPENSSL", tool("openssl").display());
    // Like Helm, OpenSSL does not backdate a certificate.
    sh.run(
        r#""$OPENSSL" req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=root -keyout tls.key -out tls.crt
        kubectl create secret tls web --cert tls.crt --key tls.key"#,
    );
    t.source(
        "web",
        "
adopt: Required
sources: {root: {ca: {}}}
secrets: [{data: {tls.crt: {from: root, field: tls.crt}, tls.key: {from: root, field: tls.key}}}]",
    );
    let changed_at = t.ready("web")["status"]["sources"][0]["changedAt"].take();
    assert_eq!(t.secret("web")["tls.crt"], sh.run("cat tls.crt"));
    assert!(second(&changed_at) <= Timestamp::now().as_second(), "{changed_at}");
}

#[test]
fn a_change_is_put_down_to_the_source_that_it_came_from() {
    let t = Sandbox::new();
    t.put_secret("a", &[("first", "1")]);
    t.put_secret("b", &[("second", "1")]);
    t.source("web", "sources: {a: {secret: {name: a}}, b: {secret: {name: b}}, pw: {password: {}}}");
    t.ready("web");
    let changed_after = |key: &str| -> Vec<bool> {
        let source = t.wait("SecretSource", "web", |source| source["status"]["secrets"][0]["changedKeys"][0] == key);
        source["status"]["sources"].as_array().unwrap().iter().map(|each| each["changedAt"].is_string()).collect()
    };
    t.put_secret("b", &[("second", "2")]);
    assert_eq!(changed_after("second"), [false, true, false]);
    t.annotate("web", "rotate.pw", "1");
    assert_eq!(changed_after("pw"), [false, true, true]);
}

#[test]
fn a_cluster_secret_source_tells_of_a_change_once_and_its_selector_restarts_in_every_namespace() {
    use crate::restarts::{rollouts, workload};
    let home = Sandbox::cluster_wide();
    let tenants = [home.neighbour(), home.neighbour()];
    let spec = json!({
        "home": home.ns,
        "namespaces": {"names": [tenants[0].ns, tenants[1].ns]},
        "sources": {"pw": {"password": {}}, "other": {"password": {}}},
        "secrets": [{"name": "shared", "include": ["pw", "other"]}],
        "restart": [{"selector": {}}],
    });
    let metadata = json!({"name": home.ns});
    home.try_apply(
        json!({"apiVersion": "secretsource.dev/v1", "kind": CLUSTER_SOURCE, "metadata": metadata, "spec": spec}),
    )
    .ok();
    let first = tenants[0].secret("shared");
    home.wait(CLUSTER_SOURCE, &home.ns, |source| source["status"]["namespaces"]["synced"] == 2);
    for tenant in &tenants {
        tenant.try_apply(workload("Deployment", "user", &["shared"])).ok();
        tenant.try_apply(workload("Deployment", "bystander", &["own"])).ok();
    }

    for (round, request) in [(1, "rotate"), (2, "undo")] {
        run(home
            .cli()
            .args(["rotate", "--cluster", &home.ns, "--source=pw", "--wait"])
            .args((request == "undo").then_some("--undo")));
        for tenant in &tenants {
            assert_eq!(tenant.secret("shared") == first, request == "undo");
            assert_eq!(["user", "bystander"].map(|name| rollouts(tenant, "Deployment", name)), [round, 0]);
        }
        if round == 1 {
            let status = home.get(CLUSTER_SOURCE, &home.ns).unwrap()["status"].take();
            assert_eq!(status["secrets"][0]["changedKeys"], json!(["pw"]));
            let message =
                format!("Secret shared changed at {}: pw", status["secrets"][0]["changedAt"].as_str().unwrap());
            eventually("one event", || {
                let seen = updates(&home.api, "default", &home.ns);
                ensure(seen == [message.as_str()], format!("{seen:?}"))
            });
        }
    }
}
