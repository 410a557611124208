//! What a template's reads set off, and ordinary spellings in a spec.

use serde_json::json;

use crate::support::*;

#[test]
fn a_template_that_reads_the_key_of_a_leaf_does_not_rotate_a_root_that_was_adopted_without_its_own() {
    let t = Sandbox::new();
    let chart = Authority::new("chart");
    let Pair { cert, key } = chart.issue(&["client.example.com"]);
    t.put_secret("web", &[("ca.crt", &chart.pair.cert), ("tls.crt", &cert), ("tls.key", &key)]);
    t.source(
        "web",
        r#"
adopt: IfPresent
sources: {root: {ca: {}}, client: {certificate: {issuer: root, dnsNames: [client.example.com]}}}
secrets:
  - include: [client]
  - {name: joined, data: {pem: {template: '{{ root["ca.crt"] }}{{ client["tls.key"] }}'}}}"#,
    );
    t.ready("web");
    assert_eq!(t.caught_up("web")["status"]["phase"], "Idle");
    assert_eq!(t.secret("joined")["pem"], format!("{}{key}", chart.pair.cert));
}

#[test]
fn another_spelling_of_a_duration_is_no_edit_and_base64_needs_no_padding() {
    let t = Sandbox::new();
    t.put_secret("input", &[("text", "YXBwOg")]);
    let spec = |duration: &str| {
        let data = json!({
            "decoded": {"from": "input", "decode": "base64"},
            "filtered": {"template": "{{ input.text | b64decode }}"},
        });
        let sources = json!({
            "tls": {"certificate": {"services": ["a"], "duration": duration}},
            "input": {"secret": {"name": "input"}},
        });
        json!({"sources": sources, "secrets": [{"include": ["tls"], "data": data}], "rotation": {"settle": "500ms"}})
    };
    t.source("web", &spec("1h30m").to_string());
    t.ready("web");
    let before = t.secret("web");
    assert_eq!([&before["decoded"], &before["filtered"]], ["app:"; 2]);

    t.source("web", &spec("1.5h").to_string());
    t.ready("web");
    assert_eq!(t.secret("web"), before);
}
