//! Certificates from Vault's PKI engine go through the same gate as our own.

use super::*;
use crate::certificates::validation::Published;

#[test]
fn a_certificate_from_a_role_that_forbids_servers_is_not_published_until_the_role_is_corrected() {
    let t = Tenant::new();
    t.write("sys/mounts/$NS", "{type: pki, config: {max_lease_ttl: 87600h}}");
    let root =
        "{common_name: root, key_type: ec, ttl: 87600h, permitted_dns_domains: [svc, cluster.local, example.test]}";
    t.write("$NS/root/generate/internal", root);
    t.write("$NS/roles/web", "{key_type: ec, allow_any_name: true, server_flag: false}");
    let certificates = [("web", "commonName: web.example.test"), ("hook", "services: [hook]")];
    for (name, names) in certificates {
        let sources =
            format!("{{pki: {{vaultPki: {{mount: $NS, role: web}}}}, tls: {{certificate: {{issuer: pki, {names}}}}}}}");
        t.source(name, &format!("sources: {sources}"));
        t.complaint(name, &["do not allow use by a server"]);
        assert!(!t.exists("Secret", name));
    }

    t.write("$NS/roles/web", "{key_type: ec, allow_any_name: true}");
    t.controller().restart();
    for (name, host) in [("web", "web.example.test"), ("hook", &t.hook_name())] {
        Published::of(&t.secret(name)).serves(host).unwrap();
    }
}
