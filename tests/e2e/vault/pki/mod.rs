//! Vault's PKI engine as an issuer.

mod changes;

use std::time::Duration;

use super::{front::Front, *};

fn mount(t: &Tenant, path: &str, role: &str) {
    t.write(&format!("sys/mounts/{path}"), "{type: pki, config: {max_lease_ttl: 87600h}}");
    t.write(&format!("{path}/roles/web"), &format!("{{key_type: ec, max_ttl: 24h, {role}}}"));
}

fn new_root(t: &Tenant, name: &str) -> String {
    let settings = format!("{{common_name: {name}, issuer_name: {name}, key_type: ec, ttl: 87600h}}");
    t.write("$NS/issuers/generate/root/internal", &settings)["data"]["certificate"].as_str().unwrap().into()
}

fn trusts_only(t: &Tenant, root: &str) -> Data {
    t.secret_where("web", |data| certificates(&data["ca.crt"]) == certificates(root))
}

#[test]
fn a_change_of_the_pki_root_fails_no_admission() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    t.connection(&json!({"address": front.url}).to_string());
    mount(&t, "$NS", "allow_any_name: true");
    let first = new_root(&t, "first");
    let webhook = Webhook::start(&t, "hook", "web", Reload::After(Duration::from_secs(1)));
    t.try_apply(webhook.configuration(HOOKS)).ok();
    t.source(
        "web",
        "{refreshInterval: 1s, rotation: {settle: 2s, overlap: 2s},
          sources: {pki: {vaultPki: {mount: $NS, role: web}}, tls: {certificate: {issuer: pki, services: [hook]}}},
          caBundles: [{kind: ValidatingWebhookConfiguration, name: $NS}]}",
    );
    let load = Load::start(&t);
    let mut leaves = vec![trusts_only(&t, &first)["tls.crt"].clone()];

    // The mount's default issuer changes, and then the role gets one of its own.
    let changes = [
        ("second", "$NS/config/issuers", "{default: second}"),
        ("third", "$NS/roles/web", "{issuer_ref: third, key_type: ec, allow_any_name: true}"),
    ];
    for (name, path, change) in changes {
        let root = new_root(&t, name);
        t.write(path, change);
        let data = trusts_only(&t, &root);
        t.trusts(HOOKS, &t.ns, &data["ca.crt"]);
        assert_eq!(Pair::of(&data), Some(webhook.serving()));
        assert!(!leaves.contains(&data["tls.crt"]));
        leaves.push(data["tls.crt"].clone());
    }
    load.assert_no_failure();
    t.healthy("web");
    assert_eq!(t.audited("$NS/sign/web").len(), 3, "a role's shorter max_ttl must not cause more signing");
    assert!(front.seen().iter().all(|seen| !seen.body.contains("PRIVATE KEY") && !seen.target.contains("/issue/")));
}

#[test]
fn an_intermediate_gives_the_whole_chain_and_a_refused_name_is_explained() {
    let t = Tenant::new();
    mount(&t, "$NS", "");
    mount(&t, "$NS-inner", "allowed_domains: [example.com], allow_subdomains: true, allowed_uri_sans: ['spiffe://*']");
    let root = new_root(&t, "root");
    let csr = t.write("$NS-inner/intermediate/generate/internal", "{common_name: inner, key_type: ec}");
    let request = json!({"csr": csr["data"]["csr"], "format": "pem_bundle", "ttl": "8760h"});
    let signed = t.write("$NS/root/sign-intermediate", &request.to_string());
    t.write("$NS-inner/intermediate/set-signed", &json!({"certificate": signed["data"]["certificate"]}).to_string());
    // The least that a policy can grant.
    t.write("sys/policies/acl/$NS", r#"{policy: 'path "$NS-inner/sign/web" {capabilities = ["update"]}'}"#);
    let spec = |certificate: &str| {
        format!(
            "{{sources: {{pki: {{vaultPki: {{mount: $NS-inner, role: web}}}}, tls: {{certificate: {{issuer: pki, {certificate}}}}}}}}}"
        )
    };
    t.source("web", &spec("dnsNames: [a.example.com], ipAddresses: ['::1'], uris: ['spiffe://a/b']"));
    let data = trusts_only(&t, &root);
    assert_eq!(certificates(&data["tls.crt"]).len(), 2);
    let dir = scratch("chain");
    data.iter().for_each(|(key, value)| std::fs::write(dir.join(key), value).unwrap());
    let verify = "verify -CAfile ca.crt -untrusted tls.crt -verify_hostname a.example.com -verify_ip ::1 tls.crt";
    run(command(tool("openssl")).current_dir(&dir).args(verify.split(' ')));

    t.controller().restart();
    t.source("web", &spec("dnsNames: [a.example.com, b.example.org]"));
    t.complaint("web", &["does not allow one of the DNS names"]);
    t.source("web", &spec("dnsNames: [a.example.com], algorithm: Ed25519"));
    t.complaint("web", &["another kind of key"]);
    assert_eq!(t.secret("web"), data);
}
