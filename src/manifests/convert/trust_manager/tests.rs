use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    manifests::convert::tests::{certificate, chain_with, converted, from_yaml},
    material::{Algorithm, PrivateKey, Profile, issue},
};

fn root() -> String {
    let profile = Profile { is_ca: true, common_name: "root".into(), ..Profile::default() };
    let (key, now) = (PrivateKey::generate(Algorithm::EcdsaP256).unwrap(), Timestamp::now());
    issue(&profile, &key, now, now + SignedDuration::from_hours(1), None).unwrap().pem().into()
}

fn bundle(sources: Value) -> Value {
    let target = json!({"configMap": {"key": "roots.pem"}, "namespaceSelector": {"matchLabels": {"a": "b"}}});
    let spec = json!({"sources": sources, "target": target});
    let metadata = json!({"name": "trust"});
    json!({"apiVersion": "trust.cert-manager.io/v1alpha1", "kind": "Bundle", "metadata": metadata, "spec": spec})
}

fn config_map(data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "partner", "namespace": "ops"}, "data": data})
}

#[test]
fn a_bundle_becomes_a_cluster_secret_source_in_the_namespace_of_its_sources() {
    let inline = root();
    let sources = json!([{"useDefaultCAs": true}, {"configMap": {"name": "partner", "key": "a"}}, {"inLine": inline}]);
    let render = json!([bundle(sources), config_map(json!({"a": root(), "note": "text"}))]);
    let outcome = converted(&render);
    let expected = "
home: ops
namespaces: {selector: {matchLabels: {a: b}}}
adopt: IfPresent
rotation: {settle: 0s, overlap: 0s}
sources:
  roots1: {configMap: {name: partner}}
  roots2: {secret: {name: trust-bundle-inline}}
  roots3: {publicRoots: {}}
caBundles: [{kind: ConfigMap, name: trust, key: roots.pem, from: roots1, also: [roots2, roots3]}]";
    assert_eq!(outcome.spec("trust-bundle"), &from_yaml(expected));
    assert_eq!(outcome.spec("trust-bundle-inline")["secrets"][0]["data"]["ca.crt"]["value"], inline);
    assert_eq!((outcome.deleted().as_str(), outcome.checked_against(&render).as_str()), ("trust", ""));

    let mut newer = render;
    newer[0]["spec"]["sources"][2]["inLine"] = root().into();
    assert!(outcome.checked_against(&newer).contains("data.ca.crt.value: was made from Bundle/trust"));
    newer[1]["metadata"]["namespace"] = "moved".into();
    assert!(outcome.followed_by(&newer).conflicts.contains("spec.home: would change"));
}

#[test]
fn the_certificate_of_a_secret_is_a_root_only_if_it_signs_itself() {
    for (secret, is_converted) in [("root-tls", true), ("web-tls", false)] {
        let bundle = bundle(json!([{"secret": {"name": secret, "key": "tls.crt"}}]));
        let outcome = converted(&chain_with([certificate("web", "ca", "{}"), bundle]));
        assert_eq!(outcome.deleted().contains("trust"), is_converted, "{}", outcome.notes);
    }
}

#[test]
fn a_bundle_that_would_trust_other_roots_or_lose_an_output_stays() {
    let with_target = |key: &str| {
        let mut bundle = bundle(json!([{"useDefaultCAs": true}]));
        bundle["spec"]["target"][key] = json!({});
        bundle
    };
    for (bundle, path) in [
        (bundle(json!([{"configMap": {"name": "partner", "key": "a"}}])), "spec.sources[0].configMap"),
        (bundle(json!([{"configMap": {"name": "unknown", "key": "a"}}])), "spec.sources[0].configMap"),
        (bundle(json!([{"configMap": {"selector": {}, "key": "a"}}])), "spec.sources[0].configMap.selector"),
        (bundle(json!([{"secret": {"name": "s", "includeAllKeys": true}}])), "spec.sources[0].secret"),
        (bundle(json!([{"inLine": "text"}])), "spec.sources[0].inLine"),
        (bundle(json!([{"useDefaultCAs": false}])), "spec.sources"),
        (with_target("secret"), "spec.target.secret"),
        (with_target("additionalFormats"), "spec.target.additionalFormats"),
    ] {
        let outcome = converted(&json!([bundle, config_map(json!({"a": root(), "b": root()}))]));
        assert!(outcome.resources.is_empty() && outcome.patches.is_empty() && outcome.commands.is_empty(), "{path}");
        assert!(outcome.notes.contains(&format!("Bundle trust: {path}: ")), "{path}: {}", outcome.notes);
    }
}
