//! Filling and repairing `caBundle`s, and who may.

use std::time::Duration;

use serde_json::{Value, json};

use crate::outputs::{mark, released};
use crate::support::*;

const TLS: &str = "sources: {tls: {certificate: {services: [hook]}}}";

fn allow(t: &Sandbox, kind: &str, name: &str, grant: Option<String>) {
    t.patch(kind, name, json!({"metadata": {"annotations": {"secretsource.dev/allow": grant}}}));
}

/// Which entries of a webhook configuration hold `pem`.
fn filled<'a>(configuration: &'a Value, pem: &str) -> Vec<&'a str> {
    let entries = configuration["webhooks"].as_array().unwrap().iter();
    let entries = entries.filter(|entry| bundle_text(&entry["clientConfig"]["caBundle"]) == pem);
    entries.map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn each_kind_of_target_is_filled_and_repaired_and_a_conversion_goes_through_its_bundle() {
    // An APIService that serves no API would spoil discovery on the shared cluster.
    let t = Sandbox::on(Cluster::start()).with_controller(|launch| launch);
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    let targets = [
        ("MutatingWebhookConfiguration", &*t.ns),
        (HOOKS, &t.ns),
        ("CustomResourceDefinition", "widgets.example.com"),
        ("APIService", "v1.metrics.example.com"),
        ("ConfigMap", "trust"),
    ];
    for (kind, _) in &targets[..2] {
        t.try_apply(webhook.configuration(kind)).ok();
    }
    let client = webhook.client_config();
    t.apply(&format!(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {{name: widgets.example.com}}
spec:
  group: example.com
  scope: Namespaced
  names: {{kind: Widget, plural: widgets}}
  conversion: {{strategy: Webhook, webhook: {{conversionReviewVersions: [v1], clientConfig: {client}}}}}
  versions:
    - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}
    - {{name: v2, served: true, storage: false, schema: {{openAPIV3Schema: {{type: object}}}}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {{name: v1.metrics.example.com}}
spec: {{group: metrics.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {}}}
",
        client["service"]
    ));
    let widget = yaml("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}");
    eventually("a widget", || t.try_apply(widget.clone()).result());
    let convert = || t.api.get(&format!("/apis/example.com/v2/namespaces/{}/widgets/w", t.ns)).result();
    assert!(convert().is_err(), "nothing is trusted yet");

    let list = json!(targets.map(|(kind, name)| json!({"kind": kind, "name": name})));
    t.source("web", &format!("{TLS}\ncaBundles: {list}"));
    let root = t.secret("web")["ca.crt"].clone();
    for (kind, name) in targets {
        let before = t.trusts(kind, name, &root);
        t.patch(kind, name, json!([{"op": "remove", "path": bundle_pointer(kind)}]));
        let after = t.trusts(kind, name, &root);
        for part in ["spec", "webhooks", "data"] {
            assert_eq!(after[part], before[part], "{kind}");
        }
        t.target_state("web", name, "Synced");
    }
    assert_eq!(eventually("a conversion", convert)["metadata"]["annotations"]["converted"], "true");
    eventually("an admission", || Load::once(&t));
}

#[test]
fn a_blanked_replaced_or_recreated_configuration_is_repaired_by_entry_name() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    let mut configuration = webhook.configuration(HOOKS);
    let mut theirs = webhook.entry("theirs.example.com");
    theirs["clientConfig"]["caBundle"] = base64(Authority::new("theirs").pair.cert).into();
    configuration["webhooks"] = json!([webhook.entry("ours.example.com"), theirs]);
    let applied = t.try_apply(configuration.clone()).ok()["webhooks"].take();
    t.source("web", &format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS, webhooks: [ours.example.com]}}]"));
    let root = t.secret("web")["ca.crt"].clone();
    let repaired = |ours: usize| {
        let found = t.wait(HOOKS, &t.ns, |found| filled(found, &root) == ["ours.example.com"]);
        let mut expected = applied[0].clone();
        expected["clientConfig"]["caBundle"] = base64(&root).into();
        assert_eq!([&found["webhooks"][ours], &found["webhooks"][1 - ours]], [&expected, &applied[1]]);
        assert!(mark(&found).contains(&"keys=ours.example.com"), "{found}");
    };
    repaired(0);

    for blank in ["", "Cg=="] {
        t.patch(HOOKS, &t.ns, json!([{"op": "replace", "path": bundle_pointer(HOOKS), "value": blank}]));
        repaired(0);
    }

    configuration["webhooks"].as_array_mut().unwrap().reverse();
    eventually("a replace", || {
        let mut replacement = configuration.clone();
        replacement["metadata"]["resourceVersion"] = t.get(HOOKS, &t.ns)?["metadata"]["resourceVersion"].take();
        t.api.put(&t.path(HOOKS, &t.ns), &replacement).result()
    });
    repaired(1);

    t.delete(HOOKS, &t.ns);
    t.target_state("web", &t.ns, "Missing");
    t.try_apply(configuration).ok();
    repaired(1);
}

#[test]
fn a_missing_target_blocks_nothing_and_is_filled_when_it_appears() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    t.source("web", &format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}]"));
    t.target_state("web", &t.ns, "Missing");
    t.event("web", &format!("{HOOKS} {}", t.ns));
    assert_eq!(condition_of(&t.ready("web"), "Stalled"), None);
    t.try_apply(webhook.configuration(HOOKS)).ok();
    eventually("an admission", || Load::once(&t));
}

#[test]
fn an_entry_for_another_namespace_is_filled_only_while_it_consents() {
    let t = Sandbox::new();
    let elsewhere = t.neighbour();
    let [near, far] = [&t, &elsewhere].map(|sandbox| Webhook::start(sandbox, "hook", "web", Reload::Never));
    let mut configuration = near.configuration(HOOKS);
    configuration["webhooks"] = json!([far.entry("a.example.com"), far.entry("b.example.com")]);
    t.try_apply(configuration.clone()).ok();
    allow(&t, HOOKS, &t.ns, Some(format!("{}/other, {}/web", t.ns, elsewhere.ns)));
    let untouched = t.get(HOOKS, &t.ns).unwrap();
    t.source("web", &format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}]"));
    t.target_state("web", &t.ns, "Refused");
    assert_eq!(t.complaint("web", &["secretsource.dev/allow"])["type"], "Degraded");
    t.event("web", "secretsource.dev/allow");
    t.ready("web");
    assert_eq!(t.get(HOOKS, &t.ns).unwrap(), untouched);

    let root = t.secret("web")["ca.crt"].clone();
    configuration["webhooks"].as_array_mut().unwrap().push(near.entry("c.example.com"));
    t.try_apply(configuration).ok();
    t.wait(HOOKS, &t.ns, |found| filled(found, &root) == ["c.example.com"]);
    allow(&t, HOOKS, &t.ns, Some(format!("{}/*:b.example.com", t.ns)));
    t.wait(HOOKS, &t.ns, |found| filled(found, &root) == ["b.example.com", "c.example.com"]);

    allow(&t, HOOKS, &t.ns, None);
    let found = t.wait(HOOKS, &t.ns, |found| mark(found).contains(&"released=b.example.com"));
    assert_eq!(filled(&found, &root), ["b.example.com", "c.example.com"], "its bundle is kept");
    let wipe = |i| json!({"op": "remove", "path": format!("/webhooks/{i}/clientConfig/caBundle")});
    t.patch(HOOKS, &t.ns, json!([wipe(1), wipe(2)]));
    t.wait(HOOKS, &t.ns, |found| filled(found, &root) == ["c.example.com"]);
}

#[test]
fn a_configmap_elsewhere_must_exist_and_grant_the_very_key() {
    let t = Sandbox::cluster_wide();
    let argo = t.neighbour();
    let target = format!("{{kind: ConfigMap, namespace: {}, name: certs, key: harbor.example.com}}", argo.ns);
    t.source("web", &format!("{TLS}\ncaBundles: [{target}]"));
    t.target_state("web", "certs", "Missing");
    assert!(!argo.exists("ConfigMap", "certs"));

    argo.apply(&format!(
        "{{apiVersion: v1, kind: ConfigMap, data: {{git.example.com: theirs}},
          metadata: {{name: certs, annotations: {{secretsource.dev/allow: '*/*, {}/web:other.example.com'}}}}}}",
        t.ns
    ));
    t.target_state("web", "certs", "Refused");
    assert_eq!(argo.get("ConfigMap", "certs").unwrap()["data"], json!({"git.example.com": "theirs"}));

    allow(&argo, "ConfigMap", "certs", Some(format!("{}/web:harbor.example.com", t.ns)));
    let expected = json!({"git.example.com": "theirs", "harbor.example.com": t.secret("web")["ca.crt"]});
    argo.wait("ConfigMap", "certs", |certs| certs["data"] == expected);
}

#[test]
fn a_target_has_one_owner_until_that_lets_go_and_then_keeps_its_bundle() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "first", Reload::Never);
    t.try_apply(webhook.configuration(HOOKS)).ok();
    let claim = format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}, {{kind: ConfigMap, name: trust}}]");
    let targets = [(HOOKS, &*t.ns, "check.example.com"), ("ConfigMap", "trust", "ca.crt")];
    t.source("first", &claim);
    let first = t.secret("first")["ca.crt"].clone();
    let owned = targets.map(|(kind, name, _)| t.trusts(kind, name, &first));

    t.source("second", &claim);
    for ((kind, name, _), owned) in targets.iter().zip(&owned) {
        let conflict = t.target_state("second", name, "Conflict");
        assert!(conflict["message"].to_string().contains(&format!("{}/first", t.ns)), "{conflict}");
        assert_eq!(&t.get(kind, name).unwrap(), owned);
    }

    t.source("second", TLS);
    t.ready("second");
    t.source("first", TLS);
    for (kind, name, key) in targets {
        t.wait(kind, name, |target| released(target, key));
        assert_eq!(t.bundle(kind, name), first);
    }

    // The server still has the first pair, so the new owner must go on trusting its root.
    let load = Load::start(&t);
    t.source("second", &claim);
    let both = first + &t.secret("second")["ca.crt"];
    t.trusts(HOOKS, &t.ns, &both);
    load.assert_no_failure();
}

#[test]
fn deleting_a_secretsource_releases_its_targets_and_leaves_their_bundles() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    t.try_apply(webhook.configuration(HOOKS)).ok();
    t.source("web", &format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}]"));
    let load = Load::start(&t);
    t.delete("SecretSource", "web");
    t.wait(HOOKS, &t.ns, |target| released(target, "check.example.com"));
    load.assert_no_failure();
}

#[test]
fn a_root_found_at_the_first_claim_retires_in_its_target_and_a_later_stranger_is_removed() {
    let t = Sandbox::new();
    let [found, later] = ["found", "later"].map(|name| Authority::new(name).pair.cert);
    let webhook = Webhook::start(&t, "hook", "web", Reload::After(Duration::ZERO));
    let mut configuration = webhook.configuration(HOOKS);
    configuration["webhooks"][0]["clientConfig"]["caBundle"] = base64(&found).into();
    t.try_apply(configuration).ok();
    let spec = format!("{TLS}\ncaBundles: [{{kind: {HOOKS}, name: $NS}}, {{kind: ConfigMap, name: trust}}]");
    t.source("web", &format!("{spec}\nrotation: {{settle: 0s, overlap: 1h}}"));
    let root = t.secret("web")["ca.crt"].clone();
    assert_eq!(certificates(&root).len(), 1, "what was found spreads nowhere");
    t.trusts(HOOKS, &t.ns, &format!("{root}{found}"));
    t.trusts("ConfigMap", "trust", &root);

    let all = base64(format!("{root}{found}{later}"));
    t.patch(HOOKS, &t.ns, json!([{"op": "replace", "path": bundle_pointer(HOOKS), "value": all}]));
    t.trusts(HOOKS, &t.ns, &format!("{root}{found}"));

    t.source("web", &format!("{spec}\nrotation: {{settle: 0s, overlap: 0s}}"));
    t.trusts(HOOKS, &t.ns, &root);
}
