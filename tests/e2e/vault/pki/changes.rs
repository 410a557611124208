//! What happens in Vault's PKI engine after a certificate is declared: revocation, cross-signing and edited roles.

use super::*;

const NAMED: &str = "dnsNames: [a.example.com]";

fn declare(t: &Tenant, name: &str, refresh: &str, certificate: &str) {
    let sources =
        format!("pki: {{vaultPki: {{mount: $NS, role: web}}}}, tls: {{certificate: {{issuer: pki, {certificate}}}}}");
    let rotation = "{settle: 0s, overlap: 0s}";
    t.source(name, &format!("{{refreshInterval: {refresh}, rotation: {rotation}, sources: {{{sources}}}}}"));
}

fn set_role(t: &Tenant, settings: &str) {
    t.write("$NS/roles/web", &format!("{{key_type: ec, max_ttl: 24h, {settings}}}"));
}

/// What OpenSSL says against a chain, as a client that trusts only `roots` and has `crl` if there is one.
fn objection(chain: &str, roots: &str, crl: Option<&str>) -> Option<String> {
    let dir = scratch("verify");
    std::fs::write(dir.join("chain"), chain).unwrap();
    std::fs::write(dir.join("roots"), roots).unwrap();
    let mut openssl = command(tool("openssl"));
    openssl.current_dir(&dir).args("verify -no-CApath -no-CAstore -CAfile roots -untrusted chain".split(' '));
    if let Some(crl) = crl {
        std::fs::write(dir.join("crl"), crl).unwrap();
        openssl.args(["-crl_check", "-CRLfile", "crl"]);
    }
    let output = openssl.arg("chain").output().unwrap();
    (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into())
}

/// Judges by the mount's CRL.
fn is_revoked(t: &Tenant, data: &Data) -> bool {
    let crl = t.vault.api.get(&t.text("/v1/$NS/cert/crl")).ok()["data"]["certificate"].take();
    let objection = objection(&data["tls.crt"], &data["ca.crt"], crl.as_str());
    assert!(objection.as_ref().is_none_or(|text| text.contains("certificate revoked")), "{objection:?}");
    objection.is_some()
}

fn successor_of(t: &Tenant, data: &Data) -> Data {
    t.secret_where("web", |new| new["tls.key"] != data["tls.key"])
}

#[test]
fn a_leased_certificate_outlives_a_restart_and_is_replaced_when_it_is_revoked() {
    let t = Tenant::new();
    mount(&t, "$NS", "allow_any_name: true, generate_lease: true");
    new_root(&t, "root");
    declare(&t, "web", "1s", NAMED);
    let first = t.secret("web");

    t.controller().terminate();
    // Vault revokes the leases of a token in the background, so the token tells sooner than the CRL does.
    assert_eq!(t.tokens(), 1);
    t.controller().restart();
    t.wait_for_requests("$NS/cert/", t.audited("$NS/cert/").len() + 2);
    assert!(!is_revoked(&t, &first));
    assert_eq!(t.secret("web"), first);

    t.write("sys/leases/revoke", &json!({"lease_id": t.leases("$NS/sign/web")[0], "sync": true}).to_string());
    assert!(is_revoked(&t, &first));
    let second = successor_of(&t, &first);
    assert!(!is_revoked(&t, &second));

    // One without a lease is revoked by its serial number. While it cannot be replaced, the status says so.
    set_role(&t, "allow_any_name: true");
    t.annotate("web", "rotate.tls", "1");
    let third = successor_of(&t, &second);
    set_role(&t, "allow_any_name: false");
    t.write("$NS/revoke", &json!({"certificate": third["tls.crt"]}).to_string());
    t.complaint("web", &["has revoked the certificate of source tls"]);
    set_role(&t, "allow_any_name: true");
    assert!(!is_revoked(&t, &successor_of(&t, &third)));
    t.healthy("web");
}

#[test]
fn a_leased_certificate_stays_while_its_token_is_renewed_and_is_replaced_before_the_token_ends() {
    let t = Tenant::new();
    t.write("auth/$NS/role/$NS", "{token_period: 12s}");
    mount(&t, "$NS", "allow_any_name: true, generate_lease: true");
    new_root(&t, "root");
    // No refresh comes, so nothing but the token's end can be the cause of a new certificate.
    declare(&t, "web", "24h", NAMED);
    t.secret("web");
    let stored = || {
        let state: Value = serde_json::from_str(&t.secret("web-secretsource-state")["state"]).unwrap();
        state["leases"]["tls"].clone()
    };
    let mut before = stored();
    eventually("the same lease with a later end", || {
        let now = stored();
        let is_renewed = now["grant"]["id"] == before["grant"]["id"] && now["grant"]["ends"] != before["grant"]["ends"];
        before = now;
        ensure(is_renewed, &before)
    });

    t.controller().terminate();
    let orphaned = t.secret("web");
    t.controller().restart();
    let next = successor_of(&t, &orphaned);
    eventually("the old token to end", || ensure(is_revoked(&t, &orphaned), "its certificate is not revoked"));
    assert_ne!(next["tls.crt"], orphaned["tls.crt"]);
}

#[test]
fn a_client_that_trusts_only_the_old_root_accepts_a_cross_signed_one_and_the_old_root_never_comes_back() {
    let t = Tenant::new();
    mount(&t, "$NS", "allow_any_name: true");
    let old = new_root(&t, "old");
    declare(&t, "web", "1s", NAMED);
    trusts_only(&t, &old);
    let new = new_root(&t, "new");
    t.write("$NS/config/issuers", "{default: new}");
    let plain = trusts_only(&t, &new);
    assert!(objection(&plain["tls.crt"], &old, None).is_some());

    let key = t.vault.api.get(&t.text("/v1/$NS/issuer/new")).ok()["data"]["key_id"].take();
    let csr = t.write("$NS/intermediate/cross-sign", &json!({"common_name": "new", "key_ref": key}).to_string());
    let request = json!({"csr": csr["data"]["csr"], "common_name": "new", "ttl": "10h"});
    let cross = t.write("$NS/issuer/old/sign-intermediate", &request.to_string())["data"]["certificate"].take();
    let imported = t.write("$NS/issuers/import/cert", &json!({"pem_bundle": cross}).to_string());
    let chain = json!(["self", imported["data"]["imported_issuers"][0], "old"]);
    t.write("$NS/issuer/new", &json!({"issuer_name": "new", "manual_chain": chain}).to_string());

    let completed = t.secret_where("web", |data| certificates(&data["tls.crt"]).len() == 2);
    assert_eq!((&completed["tls.key"], &completed["ca.crt"]), (&plain["tls.key"], &plain["ca.crt"]));
    t.annotate("web", "rotate.tls", "1");
    let reissued = successor_of(&t, &completed);
    for data in [&completed, &reissued] {
        assert_eq!([&old, &new].map(|root| objection(&data["tls.crt"], root, None)), [None, None]);
    }

    // To the controller, a Vault that is restored from before the new root looks just like this.
    t.write("$NS/config/issuers", "{default: old}");
    assert_eq!(t.complaint("web", &["source pki", "gone back"])["reason"], "WentBack");
    assert_eq!(t.secret("web"), reissued);
    t.annotate("web", "rotate.pki", "1");
    assert_eq!(objection(&trusts_only(&t, &old)["tls.crt"], &old, None), None);
    t.healthy("web");
}

#[test]
fn a_rejected_certificate_is_asked_for_again_and_a_common_name_is_invented_only_for_a_role_that_requires_one() {
    let t = Tenant::new();
    let spiffe = "allowed_uri_sans: ['spiffe://*']";
    mount(&t, "$NS", "");
    t.write("$NS/roles/web", &format!("{{key_type: ec, max_ttl: 1s, allow_any_name: true, {spiffe}}}"));
    new_root(&t, "root");
    declare(&t, "web", "24h", "uris: ['spiffe://a/b'], usages: [client]");
    t.complaint("web", &["expires at once"]);

    let subject = |data: &Data| {
        let der = certificates(&data["tls.crt"]).remove(0);
        x509_parser::parse_x509_certificate(&der).unwrap().1.subject().to_string()
    };
    set_role(&t, &format!("{spiffe}, require_cn: false"));
    let nameless = t.secret("web");
    assert_eq!(subject(&nameless), "");
    assert_eq!(objection(&nameless["tls.crt"], &nameless["ca.crt"], None), None);

    set_role(&t, &format!("{spiffe}, allow_any_name: true"));
    t.annotate("web", "rotate.tls", "1");
    assert_eq!(subject(&successor_of(&t, &nameless)), "CN=tls");
    t.healthy("web");
}
