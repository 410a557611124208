//! What a template's reads set off, and ordinary spellings in a spec.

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
