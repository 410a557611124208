use serde_json::json;

use crate::api::{SecretSourceSpec, limits};

/// The broken rules of a spec with this Secret.
fn broken(secret: &str) -> Vec<String> {
    let sources = "{db: {vault: {path: kv/db}}, pw: {password: {}}, tls: {certificate: {services: [a]}}, \
                   public: {publicRoots: {}}}";
    let spec: SecretSourceSpec = serde_saphyr::from_str(&format!("sources: {sources}\nsecrets: [{secret}]")).unwrap();
    spec.validate("web").iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_refused(secret: &str, words: &str) {
    let broken = broken(secret);
    assert!(broken.len() == 1 && broken[0].contains(words), "{secret}: {broken:?}");
}

#[test]
fn a_bad_data_from_is_named() {
    for (entries, words) in [
        ("{from: nobody}", "dataFrom[0]: nobody is not a source"),
        ("{from: db, pointer: a}", "dataFrom[0].pointer: must be a JSON Pointer"),
        ("{from: pw, pointer: /a}", "pw has no nested values"),
        ("{from: db, only: []}", "only: must not be empty"),
        ("{from: db, prefix: a/}", "prefix: must have only"),
        ("{from: db, rename: {a: b/c}}", "rename.a: must have only"),
        ("{from: db, only: [a/b]}", "which a Secret cannot have"),
        ("{from: tls, except: [tls.pem]}", "has no key tls.pem; it has tls.crt, tls.key, ca.crt"),
        ("{from: tls}, {from: public}", r#"key "ca.crt" of source public and key "ca.crt" of source tls"#),
        ("{from: db, only: [a-b, aB], case: upperSnake}", r#"A_B comes from both key "aB" of source db and key "a-b""#),
    ] {
        assert_refused(&format!("{{dataFrom: [{entries}]}}"), words);
    }
    let only: Vec<_> = (0..=limits::KEYS).map(|i| i.to_string()).collect();
    assert_refused(&json!({"dataFrom": [{"from": "db", "only": only}]}).to_string(), "more than 256 keys under only");
}

#[test]
fn data_wins_over_data_from_and_not_over_include() {
    assert_eq!(broken("{dataFrom: [{from: tls}, {from: public}], data: {ca.crt: {from: public}}}"), [""; 0]);
    assert_refused("{include: [tls], data: {ca.crt: {from: public}}}", "both source tls and data");
}

#[test]
fn a_bad_store_is_named() {
    for (store, words) in [
        ("password: {from: pw}", "exactly one of certificate and trust"),
        ("certificate: tls, trust: [tls], password: {from: pw}", "exactly one of certificate and trust"),
        ("certificate: public, password: {from: pw}", "public has no tls.key"),
        ("certificate: nobody, password: {from: pw}", "nobody is not a source"),
        ("trust: [pw], password: {from: pw}", "pw has no root certificates"),
        ("trust: [], password: {from: pw}", "trust: must not be empty"),
        ("trust: [tls], alias: a, password: {from: pw}", "alias can be set only together with certificate"),
        ("trust: [tls], password: {}", "exactly one of from and value"),
        ("trust: [tls], password: {from: pw, field: other}", "must be one of value, previous"),
        ("trust: [tls], password: {value: geheim-ä}", "printable ASCII"),
    ] {
        assert_refused(&format!("{{data: {{k: {{pkcs12: {{{store}}}}}}}}}"), words);
    }
    assert_refused(
        "{data: {k: {pkcs12: {trust: [db], password: {from: db}}, decode: base64}}}",
        "cannot be used with pkcs12",
    );
}

#[test]
fn a_bad_subject_or_constraint_is_named() {
    for (settings, field) in [
        (json!({"subject": {"countries": ["de"]}}), "subject.countries[0]"),
        (json!({"subject": {"organizationalUnits": ["a".repeat(65)]}}), "subject.organizationalUnits[0]"),
        (json!({"subject": {"provinces": ["a\n"]}}), "subject.provinces[0]"),
        (json!({"subject": {"localities": vec!["a"; 17]}}), "subject.localities"),
        (json!({"permittedDomains": ["*.example.com"]}), "permittedDomains[0]"),
        (json!({"permittedDomains": ["svc", ".example.com"]}), "permittedDomains[1]"),
        (json!({"permittedDomains": ["10.0.0.1"]}), "permittedDomains[0]"),
        (json!({"maxPathLength": 9}), "maxPathLength"),
    ] {
        let spec: SecretSourceSpec = serde_json::from_value(json!({"sources": {"root": {"ca": settings}}})).unwrap();
        let fields: Vec<_> = spec.validate("web").into_iter().map(|invalid| invalid.field).collect();
        assert_eq!(fields, [format!("spec.sources.root.ca.{field}")]);
    }
}
