use serde_json::json;

use super::*;

#[test]
fn the_operators_defaults_are_spelt_out() {
    let outcome = with_vault(ONE_KEY);
    let expected = "
        adopt: IfPresent
        deletionPolicy: Delete
        refreshInterval: 1h
        vaultAuth: {connection: shop.secretstore.main}
        sources: {db: {vault: {path: secret/shop/db}}}
        secrets: [{name: db, type: Opaque, data: {pw: {from: db, field: password}}}]";
    assert_eq!(*outcome.spec("SecretSource"), yaml(expected));
    assert_eq!(outcome.deleted, ["ExternalSecret db", "SecretStore main"]);
    assert_eq!(outcome.notes + &outcome.problems, "");
}

#[test]
fn a_key_becomes_the_path_that_the_operator_reads() {
    for (settings, key, path) in [
        ("path: kv/team", "db", "kv/team/db"),
        ("path: kv/team", "kv/team/db", "kv/team/db"),
        ("path: kv/team", "kv/team/data/db", "kv/team/db"),
        ("path: kv", "data/db", "kv/data/db"),
        ("path: kv", "/db", "kv/db"),
        ("path: kv, version: v1", "kv/data/db", "kv/data/db"),
        ("version: v2", "kv/team/db", "kv/team/db"),
        ("version: v2", "kv/team/data/a/data/db", "kv/team/a/data/db"),
        ("version: v1", "kv/data/db", "kv/data/db"),
    ] {
        let request = external_secret(&format!("dataFrom: [{{extract: {{key: {key}}}}}]"));
        let outcome = converted(&[&store(&VAULT.replace("path: secret", settings)), &request]);
        assert_eq!(outcome.spec("SecretSource")["sources"]["db"]["vault"]["path"], path, "{settings} {key}");
    }
}

#[test]
fn a_property_is_a_key_first_and_a_path_second() {
    let key = |property| {
        let spec = format!("data: [{{secretKey: k, remoteRef: {{key: db, property: '{property}'}}}}]");
        with_vault(&spec).secret()["data"]["k"].clone()
    };
    assert_eq!(rendered(&key("a.b"), &[("db", r#"{"a.b": "whole", "a": {"b": "nested"}}"#)]), "whole");
    assert_eq!(rendered(&key("a.b"), &[("db", r#"{"a.b": "whole"}"#)]), "whole");
    assert_eq!(rendered(&key("a.1.c"), &[("db", r#"{"a": [0, {"c": 7}]}"#)]), "7");
    assert_eq!(key(r"tls\.crt"), json!({"from": "db", "field": "tls.crt"}));
    assert_eq!(key(".dockerconfigjson"), json!({"from": "db", "field": ".dockerconfigjson"}));
}

#[test]
fn a_template_sees_data_before_the_last_extract_that_has_the_key() {
    let fetches = "data: [{secretKey: a, remoteRef: {key: one, property: encoded, decodingStrategy: Base64}}], \
        dataFrom: [{extract: {key: one}}, {extract: {key: two}}, \
        {extract: {key: one, property: inner}, rewrite: [{regexp: {source: '(.*)', target: 'x_$1'}}]}]";
    let template = "data: {all: '{{ .a }} {{ .b }} {{ .c }} {{ .x_d }}'}";
    let replacing = with_vault(&format!("{fetches}, target: {{template: {{{template}}}}}"));
    let one = r#"{"encoded": "ZGF0YQ==", "a": "1", "b": "1", "c": "1", "inner": {"d": "inner"}}"#;
    let secret = replacing.secret();
    assert_eq!(rendered(&secret["data"]["all"], &[("one", one), ("two", r#"{"b": "2"}"#)]), "data 2 1 inner");
    assert!(secret["dataFrom"].is_null() && secret["data"]["a"].is_null() && replacing.notes.is_empty());

    let merging = with_vault(&format!("{fetches}, target: {{template: {{mergePolicy: Merge, {template}}}}}"));
    assert_eq!(merging.secret()["dataFrom"][2], json!({"from": "one", "pointer": "/inner", "prefix": "x_"}));
    assert_eq!(merging.secret()["data"]["a"], json!({"from": "one", "field": "encoded", "decode": "base64"}));
    assert!(merging.notes.contains("a key that two entries give"));
}

#[test]
fn its_own_labels_reach_the_secret_only_without_a_template() {
    let labels = |target: &str| {
        let metadata = "name: db, labels: {team: a, app.kubernetes.io/instance: shop}";
        let request =
            object("ExternalSecret", metadata, &format!("secretStoreRef: {{name: main}}, {ONE_KEY}, {target}"));
        converted(&[&store(VAULT), &request]).secret()["labels"].clone()
    };
    assert_eq!(labels(""), json!({"team": "a"}));
    assert_eq!(labels("target: {template: {}}"), json!(null));
    assert_eq!(labels("target: {template: {metadata: {labels: {b: c}}}}"), json!({"b": "c"}));
}

#[test]
fn policies_keep_their_meaning() {
    let outcome =
        with_vault(&format!("{ONE_KEY}, target: {{name: theirs, creationPolicy: Merge, deletionPolicy: Merge}}"));
    let secret = "{name: theirs, merge: true, data: {pw: {from: db, field: password, optional: true}}}";
    assert_eq!(*outcome.secret(), yaml(secret));
    let spec = outcome.spec("SecretSource");
    assert!(spec["deletionPolicy"].is_null() && spec["sources"]["db"]["vault"]["optional"] == true);
}

#[test]
fn what_has_no_exact_equivalent_stays() {
    let reference = |fields: &str| format!("data: [{{secretKey: k, remoteRef: {{key: db, {fields}}}}}]");
    let beside = |fields: &str| format!("{ONE_KEY}, {fields}");
    for (spec, words) in [
        (beside("refreshInterval: '0'"), "stops refreshes"),
        (beside("refreshPolicy: CreatedOnce"), "stops refreshes"),
        (beside("future: canary"), "spec.future: has no equivalent"),
        (beside("target: {immutable: true}"), "target.immutable"),
        (beside("target: {creationPolicy: None}"), "creationPolicy"),
        (beside("target: {template: {data: {k: 'canary {{ .pw | pkcs12key }}'}}}"), "`pkcs12key`"),
        (beside("target: {template: {data: {k: '<path:kv/data/a#canary>'}}}"), "placeholder"),
        (beside("target: {template: {metadata: {labels: {k: '{{ .pw }}'}}}}"), "can only be fixed"),
        (beside("target: {template: {templateFrom: [{literal: canary}]}}"), "templateFrom"),
        (beside("dataFrom: [{find: {path: canary}}]"), "find"),
        (beside("dataFrom: [{sourceRef: {generatorRef: {kind: Password, name: p}}}]"), "new values"),
        (beside("dataFrom: [{extract: {key: a}, rewrite: [{regexp: {source: a, target: b}}]}]"), "more than add"),
        (beside("dataFrom: [{extract: {key: a, decodingStrategy: Base64}}]"), "all keys at once"),
        (beside("dataFrom: [{extract: {key: a}, sourceRef: {storeRef: {name: other}}}]"), "not in the input"),
        (beside("dataFrom: [{extract: {key: ../sys/a}}]"), "invalid SecretSource"),
        (reference("property: 'canary.#.name'"), "is a query"),
        (reference("decodingStrategy: Auto"), "depends on the value"),
        (reference("metadataPolicy: Fetch"), "metadataPolicy"),
    ] {
        with_vault(&spec).assert_left(words);
    }
}
