//! Stores and subjects in a trust domain.

use serde_json::json;

use super::*;

const TRUSTSTORE: &str = "truststore.p12: {pkcs12: {trust: [root], password: {value: changeit}}}";

#[test]
fn copies_share_one_truststore_and_no_store_keeps_a_revoked_root_even_in_a_secret_with_a_fault() {
    let home = Sandbox::cluster_wide();
    let [tenant, other] = [home.tenant(), home.tenant()];
    home.put_secret("settings", &[("apiUrl", "https://example.com")]);
    home.cluster_source(&format!(
        "
sources: {{root: {{ca: {{permittedDomains: [svc, cluster.local], maxPathLength: 0}}}}, settings: {{secret: {{name: settings}}}}}}
secrets: [{{name: trust, dataFrom: [{{from: settings, only: [apiUrl], case: upperSnake}}], data: {{{TRUSTSTORE}}}}}]
issuer: {{from: root, organizationalUnits: ['{{namespace}}']}}
rotation: {{settle: 0s, overlap: 1h}}"
    ));
    let member = |unit: &str| {
        format!(
            "
sources:
  root: {{clusterIssuer: {{name: {}}}}}
  tls: {{certificate: {{issuer: root, services: [api], subject: {{organizationalUnits: [{unit}]}}}}}}
  password: {{password: {{}}}}
  input: {{secret: {{name: input}}}}
secrets:
  - include: [password]
    data: {{a: {{from: input, field: a}}, keystore.p12: {{pkcs12: {{certificate: tls, password: {{from: password}}}}}}, {TRUSTSTORE}}}",
            home.ns
        )
    };
    tenant.put_secret("input", &[("a", "1")]);
    tenant.source("web", &member("admins"));
    tenant.complaint("web", &["\"admins\"", "issuer.organizationalUnits"]);
    tenant.source("web", &member("$NS"));
    tenant.healthy("web");
    home.cluster_synced(2);
    assert_eq!(tenant.secret("trust"), other.secret("trust"));
    assert_eq!(other.secret("trust")["API_URL"], "https://example.com");
    let old_root = trusted(&other.get("Secret", "trust").unwrap());
    let old_identity = identity(&tenant.get("Secret", "web").unwrap());
    assert!(old_identity.contains(&format!("OU={}", tenant.ns)));
    assert!(chains_to(&only_certificates(&old_identity), &old_root));

    // Each of the Secrets now lacks a key that comes before its truststore.
    home.patch("Secret", "settings", json!({"data": {"apiUrl": null, "other": base64("1")}}));
    tenant.patch("Secret", "input", json!({"data": {"a": null, "other": base64("1")}}));
    tenant.complaint("web", &["has no key a"]);
    home.wait(CLUSTER_SOURCE, &home.ns, |source| source["status"].to_string().contains("has no key apiUrl"));
    home.annotate_cluster_source("revoke", "1");
    for (sandbox, name) in [(&tenant, "web"), (&tenant, "trust"), (&other, "trust")] {
        sandbox.wait("Secret", name, |secret| !holds_root(&trusted(secret), &old_root));
    }

    tenant.put_secret("input", &[("a", "1")]);
    let new_root = trusted(&other.get("Secret", "trust").unwrap());
    tenant.wait("Secret", "web", |secret| chains_to(&only_certificates(&identity(secret)), &new_root));
}
