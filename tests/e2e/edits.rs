//! Edits of a spec or a target that meet a rotation halfway.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::*;

const TARGET: &str = "caBundles: [{kind: ValidatingWebhookConfiguration, name: $NS}]";
const MARK: &str = "mark.secretsource.dev/";

fn mark_key(object: &Value) -> String {
    object["metadata"]["annotations"].as_object().unwrap().keys().find(|key| key.starts_with(MARK)).unwrap().clone()
}

#[test]
fn a_certificate_added_under_a_ca_without_its_key_arrives_after_a_rotation() {
    let t = Sandbox::new();
    let spec = |more_sources: &str, more_data: &str| {
        format!(
            "rotation: {{settle: 1s, overlap: 0s}}
sources: {{root: {{ca: {{}}}}, tls: {{certificate: {{issuer: root, services: [a]}}}}, {more_sources}}}
secrets: [{{include: [tls], data: {{{more_data}}}}}]"
        )
    };
    t.source("web", &spec("", ""));
    let before = t.secret("web");
    t.ready("web");
    t.delete("Secret", "web-secretsource-state");
    t.event("web", "StateRecovered");

    t.source(
        "web",
        &spec("client: {certificate: {issuer: root, services: [b]}}", "client.crt: {from: client, field: tls.crt}"),
    );
    t.ready("web");
    let after =
        t.secret_where("web", |data| data.contains_key("client.crt") && certificates(&data["ca.crt"]).len() == 1);
    assert_ne!(after["ca.crt"], before["ca.crt"]);
}

#[test]
fn renaming_a_certificate_takes_its_new_root_through_the_steps() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::After(Duration::from_millis(200)));
    t.try_apply(webhook.configuration(HOOKS)).ok();
    let spec = |name, settle| {
        format!(
            "sources: {{{name}: {{certificate: {{services: [hook]}}}}}}\nrotation: {{settle: {settle}, overlap: 1s}}\n{TARGET}"
        )
    };
    t.source("web", &spec("tls", "1h"));
    let before = t.secret("web");
    let load = Load::start(&t);

    t.source("web", &spec("serving", "1h"));
    t.ready("web");
    let trusting = t.secret_where("web", |data| certificates(&data["ca.crt"]).len() == 2);
    assert_eq!(Pair::of(&trusting), Pair::of(&before));
    t.source("web", &spec("serving", "2s"));
    let after = t.secret_where("web", |data| !data["ca.crt"].contains(&before["ca.crt"]));
    t.trusts(HOOKS, &t.ns, &after["ca.crt"]);
    load.assert_no_failure();
}

#[test]
fn git_can_drop_a_webhook_entry_that_we_fill_and_the_others_keep_their_order() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    let apply = |names: &[&str]| {
        let mut configuration = webhook.configuration(HOOKS);
        configuration["webhooks"] = names.iter().map(|name| webhook.entry(name)).collect();
        t.try_apply(configuration).ok();
    };
    let filled = || {
        let is_filled = |entry: &Value| entry["clientConfig"]["caBundle"].is_string();
        let target = t.wait(HOOKS, &t.ns, |target| target["webhooks"].as_array().unwrap().iter().all(is_filled));
        Vec::from_iter(
            target["webhooks"].as_array().unwrap().iter().map(|entry| entry["name"].as_str().unwrap().to_owned()),
        )
    };
    apply(&["z.example.com", "m.example.com", "a.example.com"]);
    t.source("web", &format!("sources: {{tls: {{certificate: {{services: [hook]}}}}}}\n{TARGET}"));
    assert_eq!(filled(), ["z.example.com", "m.example.com", "a.example.com"]);
    apply(&["z.example.com", "a.example.com"]);
    assert_eq!(filled(), ["z.example.com", "a.example.com"]);
}

#[test]
fn an_adopted_bundle_stays_when_git_stops_applying_it_while_the_controller_is_down() {
    let t = Sandbox::new();
    let authority = Authority::new("chart");
    let pair = authority.issue(&[&format!("hook.{}.svc", t.ns)]);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "web"}, "stringData": {"tls.crt": pair.cert, "tls.key": pair.key}});
    t.try_apply(secret).ok();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    let mut configuration = webhook.configuration(HOOKS);
    configuration["webhooks"][0]["clientConfig"]["caBundle"] = json!(base64(&authority.pair.cert));
    t.try_apply(configuration).ok();
    t.source("web", &format!("adopt: Required\nsources: {{tls: {{certificate: {{services: [hook]}}}}}}\n{TARGET}"));
    t.ready("web");

    t.controller().kill();
    t.try_apply(webhook.configuration(HOOKS)).ok();
    assert_eq!(t.bundle(HOOKS, &t.ns), authority.pair.cert);
}

#[test]
fn a_mark_with_a_wild_revision_or_on_another_tenants_config_map_changes_no_value() {
    let t = Sandbox::cluster_wide();
    let other = t.neighbour();
    other.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: roots, annotations: {{secretsource.dev/allow: '{}/web:ca.crt'}}}}}}", t.ns));
    t.source("web", &format!("sources: {{admin: {{password: {{}}}}, tls: {{certificate: {{services: [x]}}}}}}\ncaBundles: [{{kind: ConfigMap, namespace: {}, name: roots}}]", other.ns));
    let before = t.secret("web");
    t.ready("web");
    let forge = |place: &Sandbox, kind, name, data: Value| {
        let object = place.wait(kind, name, |object| object.to_string().contains(MARK));
        let key = mark_key(&object);
        let mark = object["metadata"]["annotations"][&key].as_str().unwrap();
        let words =
            mark.split(' ').map(|word| if word.starts_with("revision=") { "revision=9007199254740991" } else { word });
        place.patch(
            kind,
            name,
            json!({"metadata": {"annotations": {key: Vec::from_iter(words).join(" ")}}, "data": data}),
        );
    };

    forge(&other, "ConfigMap", "roots", json!({"ca.crt": Authority::new("stranger").pair.cert}));
    other.wait("ConfigMap", "roots", |map| map["data"]["ca.crt"] == before["ca.crt"]);
    forge(&t, "Secret", "web", json!({}));
    t.wait("Secret", "web", |secret| !secret.to_string().contains("9007199254740991"));
    t.delete("Secret", "web");
    assert_eq!(t.secret("web"), before);
}

#[test]
fn a_template_that_mixes_a_certificate_with_a_withdrawn_source_holds_the_rotation() {
    let t = Sandbox::cluster_wide();
    let other = t.neighbour();
    other.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db, annotations: {{secretsource.dev/allow: '{}/web'}}}}, stringData: {{user: app}}}}", t.ns));
    t.source(
        "web",
        &format!(
            "rotation: {{settle: 0s, overlap: 0s}}
sources: {{db: {{secret: {{namespace: {}, name: db}}}}, tls: {{certificate: {{services: [x]}}}}}}
secrets: [{{data: {{config: {{template: '{{{{ db.user }}}}{{{{ tls[\"ca.crt\"] }}}}'}}}}}}]",
            other.ns
        ),
    );
    let before = t.secret("web");
    other.patch("Secret", "db", json!({"metadata": {"annotations": null}}));
    t.complaint("web", &["does not allow this SecretSource"]);
    t.annotate("web", "rotate", "1");
    t.complaint("web", &["rotation of source tls waits for Secret"]);
    assert_eq!(t.secret("web"), before);

    other.patch("Secret", "db", json!({"metadata": {"annotations": {"secretsource.dev/allow": "*/*"}}}));
    t.rotated("web", "1");
    assert_ne!(t.secret("web"), before);
}

#[test]
fn a_lost_password_is_found_again_by_naming_a_secret_that_has_it() {
    let t = Sandbox::new();
    // No password is read back through `trim`.
    let spec = |source| {
        format!("sources: {{db: {source}}}\nsecrets: [{{data: {{url: {{template: 'x:{{{{ db.value | trim }}}}'}}}}}}]")
    };
    t.source("web", &spec("{password: {}}"));
    let before = t.secret("web");
    t.delete("Secret", "web-secretsource-state");
    t.complaint("web", &["rotate.db"]);
    t.apply(&format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: kept}}, stringData: {{value: '{}'}}}}",
        &before["url"][2..]
    ));
    t.source("web", &spec("{secret: {name: kept}}"));
    assert!(condition_of(&t.ready("web"), "Stalled").is_none());
    assert_eq!(t.secret("web"), before);
}
