//! Which ClusterSecretSources the API server and `secretsource check` take.

use std::fs;

use serde_json::{Map, Value, json};

use crate::support::*;

const SPEC: &str = r#"
home: platform
namespaces: {names: ["team-*"], selector: {matchLabels: {tenant: "true"}}}
sources:
  robot: {vault: {path: secret/platform/registry}}
  root: {ca: {}}
  partner: {configMap: {name: partner-roots}}
  public: {publicRoots: {}}
  leaf: {certificate: {issuer: root, services: [a]}}
secrets: [{name: pull, include: [robot]}]
caBundles: [{kind: ConfigMap, name: company-trust, from: root, also: [partner, public]}]
issuer:
  from: root
  maxDuration: 90d
  dnsNames: ["*.{namespace}.example.com"]
  uris: ["spiffe://example.com/ns/{namespace}/*"]
  commonNames: []
rotation: {skip: [team-a]}
suspend: true
"#;

/// [`SPEC`] with the fields of `changes` in place of its own. A null removes a field.
fn object(kind: &str, name: &str, changes: &str) -> Value {
    let mut spec: Map<String, Value> = serde_json::from_value(yaml(SPEC)).unwrap();
    spec.extend(yaml(changes).as_object().unwrap().clone());
    spec.retain(|_, value| !value.is_null());
    json!({"apiVersion": "secretsource.dev/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// What `secretsource check` prints about an object that it refuses.
fn refusal_of_check(t: &Sandbox, object: &Value) -> String {
    let file = scratch("check").join("object.yaml");
    fs::write(&file, object.to_string()).unwrap();
    let output = t.cli().arg("check").arg(file).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{object}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The CRDs must be installed.
pub fn assert_bad_cluster_specs_are_refused(t: &Sandbox) {
    let with = |changes: &str| object("ClusterSecretSource", &t.ns, changes);
    let dry_run = |object: &Value| t.api.apply(object, "", "&dryRun=All").result();
    assert_eq!(eventually("the CRD", || dry_run(&with("{}")))["spec"], yaml(SPEC));
    for (changes, field) in [
        ("home: null", "spec.home"),
        ("home: Platform", "spec.home"),
        ("namespaces: null", "spec.namespaces"),
        ("namespaces: {names: []}", "spec.namespaces.names"),
        ("namespaces: {names: ['team-?']}", "spec.namespaces.names[0]"),
        ("namespaces: {matchLabels: {a: b}}", "spec.namespaces"),
        ("namespaces: {selector: {matchExpressions: [{key: a, operator: In}]}}", "matchExpressions[0]"),
        ("rotation: {skip: ['team-*']}", "spec.rotation.skip[0]"),
        ("issuer: {from: leaf}", "spec.issuer.from"),
        ("issuer: {from: partner}", "spec.issuer.from"),
        ("issuer: {from: nobody}", "spec.issuer.from"),
        ("secrets: [{data: {k: {from: root, field: tls.key}}}]", "private key"),
        ("sources: {root: {ca: {}}, robot: {clusterIssuer: {name: other}}}", "only for a SecretSource"),
    ] {
        let object = with(changes);
        for refusal in [dry_run(&object).expect_err(changes), refusal_of_check(t, &object)] {
            assert!(refusal.contains(field), "{changes}\n{refusal}");
        }
    }

    // The API server also limits what a rule may cost when it runs.
    let keys: Map<_, _> = (0..256).map(|i| (format!("k{i}"), json!({"from": "leaf", "field": "tls.key"}))).collect();
    let mut largest = with("{}");
    largest["spec"]["secrets"] = (0..32).map(|i| json!({"name": format!("s{i}"), "data": keys})).collect();
    assert_eq!(t.api.post(&format!("{}?dryRun=All", t.path("ClusterSecretSource", "")), &largest).result().err(), None);
}

#[test]
fn the_api_server_and_check_refuse_a_bad_spec_and_name_the_field() {
    assert_bad_cluster_specs_are_refused(&Sandbox::on(Cluster::shared()));
}

#[test]
fn the_home_and_the_name_of_the_signing_source_cannot_be_changed() {
    let t = Sandbox::on(Cluster::shared());
    let apply = |changes: &str| t.try_apply(object("ClusterSecretSource", &t.ns, changes)).result();
    assert_eq!(apply("issuer: null").unwrap()["status"], json!({"observedGeneration": -1}));
    apply("{}").unwrap();
    for (changes, field) in [("home: other", "spec.home"), ("issuer: {from: robot}", "spec.issuer.from")] {
        let refusal = apply(changes).expect_err(changes);
        assert!(refusal.contains(field) && refusal.contains("change the source under the same name"), "{refusal}");
    }
    apply("{secrets: null, caBundles: null, namespaces: {}, sources: {root: {vaultPki: {mount: pki, role: web}}}}")
        .unwrap();
}

#[test]
fn a_secret_source_cannot_have_the_fields_of_a_cluster_wide_one() {
    let t = Sandbox::on(Cluster::shared());
    let object = object("SecretSource", "tenant", "{}");
    let refusal = refusal_of_check(&t, &object);
    for field in ["home", "namespaces", "issuer", "rotation.skip"] {
        assert!(refusal.contains(&format!("spec.{field}")), "{refusal}");
    }
    t.api.apply(&object, &t.ns, "&dryRun=All").result().expect_err("a strict request is refused");

    // A request that is not strict loses them.
    let stored = t.api.post(&format!("{}?dryRun=All", t.path("SecretSource", "")), &object).ok();
    for field in ["/spec/home", "/spec/namespaces", "/spec/issuer", "/spec/rotation/skip"] {
        assert_eq!(stored.pointer(field), None);
    }
}
