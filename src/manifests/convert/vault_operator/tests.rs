use serde_json::json;

use crate::manifests::convert::stores::testing::{Outcome, converted, rendered, yaml};

const AUTH: &str = "vaultConnectionRef: vault, method: kubernetes, mount: k8s, \
    kubernetes: {role: shop, serviceAccount: default, audiences: [vault], tokenExpirationSeconds: 600}";
const SERVER: &str = "address: 'https://vault.example.com', caCertSecretRef: ca, skipTLSVerify: false";
const KV: &str = "vaultAuthRef: login, mount: kv, path: shop/db, type: kv-v2";
const PKI: &str = "vaultAuthRef: login, mount: pki, role: web, commonName: a.example.com";

fn object(kind: &str, metadata: &str, spec: &str) -> String {
    format!("{{apiVersion: secrets.hashicorp.com/v1beta1, kind: {kind}, metadata: {{{metadata}}}, spec: {{{spec}}}}}")
}

fn with_auth(others: &[&str]) -> Outcome {
    let (auth, server) = (object("VaultAuth", "name: login", AUTH), object("VaultConnection", "name: vault", SERVER));
    converted(&[&[auth.as_str(), &server], others].concat())
}

fn static_secret(transformation: &str) -> String {
    let destination = format!("destination: {{name: db, create: true, transformation: {{{transformation}}}}}");
    object("VaultStaticSecret", "name: app", &format!("{KV}, {destination}"))
}

#[test]
fn the_operators_defaults_are_spelt_out() {
    let request = static_secret("excludeRaw: true")
        .replace("mount: kv", "mount: kv, version: 2, rolloutRestartTargets: [{kind: argo.Rollout, name: web}]");
    let outcome = with_auth(&[&request]);
    let expected = "
        adopt: IfPresent
        deletionPolicy: Delete
        refreshInterval: 1m
        restart: [{kind: Rollout, name: web, secrets: [db]}]
        vaultAuth: {connection: shop.vaultauth.login}
        sources: {kv: {vault: {path: kv/shop/db, version: 2}}}
        secrets: [{name: db, type: Opaque, dataFrom: [{from: kv}]}]";
    assert_eq!(*outcome.spec("SecretSource"), yaml(expected));
    let expected = "
        address: https://vault.example.com
        caBundleRef: {kind: Secret, namespace: shop, name: ca}
        auth: {kubernetes: {mount: k8s, role: shop, serviceAccount: default, audience: vault}}
        allowedNamespaces: [shop]
        allowedPaths: ['*']
        allowedWritePaths: ['*']";
    assert_eq!(*outcome.spec("VaultConnection"), yaml(expected));
    assert_eq!(outcome.deleted, ["VaultAuth login", "VaultConnection vault", "VaultStaticSecret app"]);
}

#[test]
fn raw_is_kept_unless_it_holds_the_metadata_of_kv_2() {
    let outcome = with_auth(&[&static_secret("").replace("kv-v2", "kv-v1")]);
    assert_eq!(rendered(&outcome.secret()["data"]["_raw"], &[("kv", r#"{"b": 1, "a": "x"}"#)]), r#"{"a":"x","b":1}"#);
    let outcome = with_auth(&[&static_secret("")]);
    assert!(outcome.secret()["data"].is_null() && outcome.notes.contains("never updated"), "{}", outcome.notes);
    let without_raw = "{apiVersion: v1, kind: Secret, metadata: {name: db, uid: u}, data: {a: eA==}}";
    let outcome = with_auth(&[&static_secret(""), without_raw]);
    assert!(outcome.secret()["data"].is_null() && !outcome.notes.contains("_raw"), "{}", outcome.notes);
}

#[test]
fn a_static_secret_stays_if_something_may_read_its_raw() {
    for (namespace, container, stays) in [
        ("shop", "env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: _raw}}}]", true),
        ("shop", "env: [{name: A, valueFrom: {secretKeyRef: {name: other, key: _raw}}}]", false),
        ("shop", "args: ['jq .data /secrets/_raw']", true),
        ("shop", "args: ['$(DB__raw)']", true),
        ("shop", "args: [bytes_raw, _raw_bytes, é_rawé]", false),
        ("other", "args: [/secrets/_raw]", false),
    ] {
        let metadata = format!("{{name: web, namespace: {namespace}}}");
        let pod =
            format!("{{apiVersion: v1, kind: Pod, metadata: {metadata}, spec: {{containers: [{{{container}}}]}}}}");
        let outcome = with_auth(&[&static_secret(""), &pod]);
        assert_eq!(outcome.resources.is_empty(), stays, "{container}");
        assert_eq!(outcome.notes.contains("Pod shop/web may read it"), stays, "{}", outcome.notes);
    }
}

#[test]
fn the_operators_labels_keep_their_values_until_its_object_is_deleted() {
    let labels = "labels: {app.kubernetes.io/name: web, team: shop}";
    let spec = format!("{PKI}, destination: {{name: tls, create: true, overwrite: true, {labels}}}");
    let outcome = with_auth(&[&object("VaultPKISecret", "name: tls, uid: u", &spec)]);
    assert_eq!(outcome.secret()["labels"], json!({"team": "shop"}));
    let position = |words| outcome.steps.find(words).unwrap();
    assert!(position("kubectl delete vaultpkisecrets") < position("app.kubernetes.io/name-"), "{}", outcome.steps);
}

#[test]
fn filters_apply_to_vaults_keys_and_not_to_templates() {
    let secret = |transformation: &str| {
        with_auth(&[&static_secret(&format!("excludeRaw: true, {transformation}"))]).secret().clone()
    };
    assert_eq!(secret(r"excludes: ['^a\.b$', ^c$]")["dataFrom"], json!([{"from": "kv", "except": ["a.b", "c"]}]));
    let only = secret("includes: ['^(a|b)$'], excludes: [^b$]");
    assert_eq!(only["data"], json!({"a": {"from": "kv", "field": "a", "optional": true}}));
    let templated = secret(r#"excludes: ['.*'], templates: {url: {text: '{{ .Secrets.a }}:{{ get .Secrets "b" }}'}}"#);
    assert_eq!(rendered(&templated["data"]["url"], &[("kv", r#"{"a": 5432}"#)]), "5432:");
    assert!(only["dataFrom"].is_null() && templated["dataFrom"].is_null());
}

#[test]
fn a_certificate_has_the_operators_keys_under_a_root_and_under_an_intermediate() {
    let spec = format!("{PKI}, altNames: [b, c], destination: {{name: tls, create: true, type: kubernetes.io/tls}}");
    let outcome = with_auth(&[&object("VaultPKISecret", "name: tls", &spec)]);
    let parameters = "{common_name: a.example.com, alt_names: 'b,c', remove_roots_from_chain: true}";
    let source = json!({"vaultLease": {"path": "pki/issue/web", "parameters": yaml(parameters)}});
    assert_eq!(outcome.spec("SecretSource")["sources"]["issued"], source);
    let key = |key: &str, reply| rendered(&outcome.secret()["data"][key], &[("issued", reply)]);
    assert_eq!(key("tls.crt", r#"{"certificate": "leaf", "issuing_ca": "root"}"#), "leaf\nroot");
    let chained = r#"{"certificate": "leaf", "issuing_ca": "one", "ca_chain": ["one", "two"]}"#;
    assert_eq!([key("tls.crt", chained), key("ca_chain", chained)], ["leaf\none\ntwo", "one\ntwo"]);
}

#[test]
fn a_shared_auth_stays_and_logs_in_with_what_each_namespace_holds() {
    let app_role = "method: appRole, mount: approle, appRole: {roleId: r, secretRef: id}";
    let defaults = "name: default, namespace: ops, labels: {app.kubernetes.io/component: controller-manager}";
    let server = object("VaultConnection", defaults, SERVER);
    let request = static_secret("excludeRaw: true");
    let outcome =
        converted(&[&object("VaultAuth", defaults, app_role), &server, &request.replace("vaultAuthRef: login,", "")]);
    let spec = outcome.spec("VaultConnection");
    assert_eq!(spec["auth"]["appRole"]["secretRef"], json!({"namespace": "shop", "name": "id", "key": "id"}));
    assert_eq!(spec["caBundleRef"]["namespace"], "ops");
    assert_eq!(outcome.deleted, ["VaultStaticSecret app"]);

    let private = object("VaultAuth", "name: login, namespace: ops", app_role);
    converted(&[&private, &server, &request.replace("login", "ops/login")]).assert_left("does not admit");
}

#[test]
fn an_auth_and_its_connection_stay_while_something_uses_them() {
    let request = static_secret("excludeRaw: true");
    let unconverted = static_secret("includes: [a]").replace("name: app", "name: other");
    assert_eq!(with_auth(&[&request, &unconverted]).deleted, ["VaultStaticSecret app"]);
    let other_auth = object("VaultAuth", "name: other", AUTH);
    assert_eq!(with_auth(&[&request, &other_auth]).deleted, ["VaultAuth login", "VaultStaticSecret app"]);
}

#[test]
fn what_has_no_exact_equivalent_stays() {
    let kv = |transformation: &str| static_secret(&format!("excludeRaw: true, {transformation}"));
    let pki = |fields: &str| object("VaultPKISecret", "name: a", &format!("{PKI}, destination: {{name: a}}, {fields}"));
    for (request, words) in [
        (kv("includes: [canary]"), "spell them out"),
        (kv("excludes: ['^a.b$']"), "spell them out"),
        (kv("transformationRefs: [{name: a}]"), "transformationRefs"),
        (kv("templates: {a: {text: '{{ .Metadata.version }}'}}"), "other data"),
        (kv("templates: {a: {text: '{{ if .Secrets.a }}canary{{ end }}'}}"), "type of a value"),
        (kv("").replace("mount: kv", "mount: kv, namespace: canary"), "has only one"),
        (kv("").replace("mount: kv", "mount: kv, hmacSecretData: false"), "not read again"),
        (kv("").replace("login", "other"), "not in the input"),
        (kv("").replace("vaultAuthRef: login,", ""), "operator's default"),
        (pki("revoke: true"), "left to expire"),
        (pki("clear: true"), "empties the Secret"),
        (pki("notAfter: canary"), "use `ttl`"),
    ] {
        with_auth(&[&request]).assert_left(words);
    }
}
