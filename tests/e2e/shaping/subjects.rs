//! `subject` under an issuer that decides the subject itself.

use serde_json::json;

use super::*;

#[test]
fn a_certificate_from_vault_is_published_only_if_its_role_gives_the_subject() {
    let t = Sandbox::new();
    let (vault, mount) = (t.vault(), &t.ns);
    vault.write(&format!("sys/mounts/{mount}"), json!({"type": "pki"}));
    let root = json!({"common_name": "root", "key_type": "ec", "ttl": "240h"});
    vault.write(&format!("{mount}/root/generate/internal"), root);
    let set_units = |units: &[&str]| {
        vault.write(&format!("{mount}/roles/web"), json!({"key_type": "ec", "allow_any_name": true, "ou": units}));
    };
    set_units(&["other"]);
    t.source(
        "web",
        "
sources:
  pki: {vaultPki: {mount: $NS, role: web}}
  tls: {certificate: {issuer: pki, services: [api], duration: 1h, subject: {organizationalUnits: [payments]}}}",
    );
    t.complaint("web", &["left out a value of subject"]);
    assert!(!t.exists("Secret", "web"));

    set_units(&["other", "payments"]);
    t.annotate("web", "refresh", "1");
    let leaf = certificates(&t.secret("web")["tls.crt"]).remove(0);
    let subject = x509_parser::parse_x509_certificate(&leaf).unwrap().1.subject().to_string();
    assert!(subject.contains("OU=payments"), "{subject}");
}
