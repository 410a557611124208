//! `optional`, of a source and of a key.

use serde_json::json;

use crate::support::*;

#[test]
fn an_optional_source_has_no_fields_while_it_is_not_there_and_a_denial_is_still_a_fault() {
    let t = Sandbox::new();
    let (vault, path) = (t.vault(), format!("{}/db", t.ns));
    t.source(
        "web",
        "
refreshInterval: 1s
sources:
  kv: {vault: {path: secret/$NS/db, optional: true}}
  given: {secret: {name: given, optional: true}}
  map: {configMap: {name: map, optional: true}}
  file: {sops: {configMap: {name: map, key: secrets.yaml}, optional: true}}
secrets: [{include: [kv, given, map, file], data: {user: {from: kv, pointer: /db/user, optional: true}}}]",
    );
    t.healthy("web");
    assert_eq!(t.secret("web"), Data::new());

    vault.put(&path, json!({"db": {"user": "app"}}));
    t.put_secret("given", &[("a", "1")]);
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: map}, data: {b: '2'}}");
    t.secret_where("web", |data| json!(data) == json!({"db": r#"{"user":"app"}"#, "user": "app", "a": "1", "b": "2"}));
    vault.write(&format!("secret/delete/{path}"), json!({"versions": [1]}));
    t.delete("Secret", "given");
    t.delete("ConfigMap", "map");
    t.secret_where("web", Data::is_empty);
    t.healthy("web");

    t.source("denied", "sources: {kv: {vault: {path: secret/denied, optional: true}}}");
    t.source("elsewhere", "sources: {s: {secret: {namespace: default, name: none, optional: true}}}");
    t.source("unconnected", "sources: {s: {awsSecret: {name: db, optional: true}}}");
    t.source("unmounted", "sources: {kv: {vault: {path: $NS/db, optional: true}}}");
    for name in ["denied", "elsewhere", "unconnected", "unmounted"] {
        assert_eq!(t.complaint(name, &[])["type"], "Ready");
        t.wait("SecretSource", name, |source| source["status"]["conditions"][0]["reason"] != "Progressing");
        assert!(!t.exists("Secret", name), "{name}");
    }
}

#[test]
fn an_optional_source_that_is_not_there_adds_no_roots() {
    let t = Sandbox::new();
    t.source(
        "web",
        "sources: {root: {ca: {}}, partner: {configMap: {name: partner, optional: true}}}
caBundles: [{kind: ConfigMap, name: trust, from: root, also: [partner]}]",
    );
    let has_roots = |count| {
        t.wait("ConfigMap", "trust", |map| certificates(map["data"]["ca.crt"].as_str().unwrap()).len() == count);
        t.healthy("web");
    };
    has_roots(1);
    let data = json!({"root.pem": Authority::new("partner").pair.cert});
    t.try_apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "partner"}, "data": data})).ok();
    has_roots(2);
    t.delete("ConfigMap", "partner");
    has_roots(1);
}

#[test]
fn a_secret_that_was_made_without_its_optional_source_says_when_it_has_the_wrong_type() {
    let t = Sandbox::new();
    t.source("pull", "sources: {given: {secret: {name: given, optional: true}}}");
    t.healthy("pull");
    t.put_secret("given", &[(".dockerconfigjson", "{}")]);
    t.complaint("pull", &["kubernetes.io/dockerconfigjson", "delete it"]);
    t.delete("Secret", "pull");
    t.wait("Secret", "pull", |secret| secret["type"] == "kubernetes.io/dockerconfigjson");
    t.healthy("pull");
}

#[test]
fn an_optional_key_leaves_while_another_source_of_its_secret_fails() {
    let t = Sandbox::new();
    t.put_secret("a", &[("kept", "1"), ("extra", "2")]);
    t.put_secret("b", &[("other", "3")]);
    t.source(
        "web",
        "sources: {a: {secret: {name: a}}, b: {secret: {name: b}}}
secrets: [{include: [b], data: {extra: {from: a, field: extra, optional: true}}}]",
    );
    assert_eq!(t.secret("web")["extra"], "2");
    t.delete("Secret", "b");
    t.complaint("web", &["source b"]);
    t.put_secret("a", &[("kept", "1")]);
    t.secret_where("web", |data| json!(data) == json!({"other": "3"}));
}
