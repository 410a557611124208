//! What a tenant with the chart's roles can ask for, and cannot get.

use super::*;

/// A sandbox for the same namespace that has only the role `edit` there.
pub fn as_tenant(admin: &Sandbox) -> Sandbox {
    admin.cluster.controller_manager();
    admin.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant},
          roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: default}]}",
    );
    let tenant = admin.as_holder_of(&admin.cluster.token(&admin.ns, "default"));
    eventually("the role", || {
        let refusal = tenant.api.delete(&tenant.path("SecretSource", "none"));
        ensure(refusal.status == 404, format_args!("{refusal:?}"))?;
        tenant.get("Secret", "")
    });
    tenant
}

fn certificate_spec(home: &Sandbox, certificate: &str) -> String {
    let company = format!("{{clusterIssuer: {{name: {}}}}}", home.ns);
    format!("sources: {{company: {company}, tls: {{certificate: {{issuer: company, {certificate}}}}}}}")
}

#[test]
fn a_tenant_gets_only_the_names_and_subjects_that_the_issuer_allows_it() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let rules = json!({
        "dnsNames": ["*.{namespace}.example.com"],
        "uris": ["spiffe://example.com/ns/{namespace}/*"],
        "ipAddresses": ["192.0.2.0/24"],
        "commonNames": ["user:{namespace}:*"],
        "organizations": ["team {namespace}"],
    });
    edit_domain(&home, json!({"issuer": rules}));
    let (tenant, neighbour) = (as_tenant(&home.tenant()), home.tenant());

    let refused = [
        ("dnsNames: [api.$OTHER.svc]", "issuer.dnsNames"),
        ("dnsNames: [api.$OTHER.svc.cluster.local]", "issuer.dnsNames"),
        ("dnsNames: [api.$OTHER.example.com]", "issuer.dnsNames"),
        ("dnsNames: ['*.svc.cluster.local']", "issuer.dnsNames"),
        ("dnsNames: [$OTHER.$NS]", "issuer.dnsNames"),
        ("uris: ['spiffe://example.com/ns/$OTHER/api']", "issuer.uris"),
        ("uris: ['spiffe://example.com/ns/$NS/../$OTHER/api']", "issuer.uris"),
        ("ipAddresses: [198.51.100.1]", "issuer.ipAddresses"),
        ("commonName: api.$OTHER.svc", "issuer.commonNames"),
        ("commonName: 'user:$OTHER:admin'", "issuer.commonNames"),
        ("organization: 'system:masters'", "issuer.organizations"),
    ];
    for (number, (wish, _)) in refused.iter().enumerate() {
        let wish = format!("services: [api], {}", wish.replace("$OTHER", &neighbour.ns));
        tenant.source(&format!("wish-{number}"), &certificate_spec(&home, &wish));
    }
    for (number, (wish, rule)) in refused.iter().enumerate() {
        let name = format!("wish-{number}");
        assert_eq!(tenant.complaint(&name, &[rule])["reason"], "NotAllowed", "{wish}");
        assert!(!tenant.exists("Secret", &name), "{wish}");
    }

    let allowed = "services: [api], dnsNames: [a.$NS.example.com], uris: ['spiffe://example.com/ns/$NS/api'], \
                   ipAddresses: [192.0.2.7], commonName: 'user:$NS:api', organization: team $NS";
    tenant.source("web", &certificate_spec(&home, allowed));
    let before = tenant.secret("web");
    let text = certificates::openssl(&before, "x509 -in tls.crt -noout -subject -ext subjectAltName,basicConstraints");
    let mut lines = text.lines().map(str::trim);
    let names = "DNS:a.$NS.example.com, DNS:api.$NS.svc, DNS:api.$NS.svc.cluster.local, IP Address:192.0.2.7, \
                 URI:spiffe://example.com/ns/$NS/api";
    assert!(lines.any(|line| line == names.replace("$NS", &tenant.ns)), "{text}");
    assert!(text.contains("CA:FALSE") && text.contains(&format!("user:{}:api", tenant.ns)), "{text}");

    // A rule that is taken back holds from the next signing on.
    edit_domain(&home, json!({"issuer": {"organizations": null}}));
    tenant.annotate("web", "rotate.tls", "1");
    tenant.complaint("web", &["issuer.organizations"]);
    assert_eq!(tenant.secret("web"), before);
}

#[test]
fn a_tenant_gets_neither_the_key_of_the_ca_nor_a_ca_of_its_own() {
    let home = Sandbox::cluster_wide();
    let company = Authority::new("company");
    // As in the files that HAProxy reads, the key is beside the certificate too.
    let combined = format!("{}{}", company.pair.cert, company.pair.key);
    home.put_pair("ca", &Pair { cert: combined, ..company.pair.clone() });
    found_domain(&home, "{root: {secret: {name: ca}}}", NO_WAITS);
    edit_domain(&home, yaml("secrets: [{name: signer, data: {crt: {from: root, field: tls.crt}}}]"));
    let admin = member(&home);
    let tenant = as_tenant(&admin);
    assert_eq!(tenant.secret("signer")["crt"], company.pair.cert);
    let state = format!("{}--secretsource-state", home.ns);
    assert!(holders_of(&home, &company.pair.key).contains(&"Secret ca".to_owned()));
    assert_eq!(tenant.api.get(&home.path("Secret", &state)).status, 403);
    assert_eq!(tenant.api.patch(&home.path(CLUSTER_SOURCE, &home.ns), &json!({})).status, 403);

    let issuer = format!("company: {{clusterIssuer: {{name: {}}}}}", home.ns);
    tenant.source("all", &format!("{{sources: {{{issuer}}}, secrets: [{{name: all, include: [company]}}]}}"));
    assert_eq!(Vec::from_iter(tenant.secret("all").into_keys()), ["ca.crt"]);

    let in_home = |name: &str| format!("sources: {{ca: {{secret: {{namespace: {}, name: {name}}}}}}}", home.ns);
    let key = r#"secrets: [{name: field, data: {key: {template: '{{ company["tls.key"] }}'}}}]"#;
    let attempts = [
        ("field", format!("sources: {{{issuer}}}\n{key}"), "tls.key"),
        ("supplied", in_home("ca"), "secretsource.dev/allow"),
        ("state", in_home(&state), "secretsource-state"),
        ("below", format!("sources: {{{issuer}, own: {{ca: {{issuer: company}}}}}}"), "issuer"),
    ];
    for (name, spec, words) in attempts {
        match tenant.try_source(name, &spec).result() {
            Ok(_) => drop(tenant.complaint(name, &[words])),
            Err(refusal) => assert!(refusal.starts_with("422") && refusal.contains(words), "{name}: {refusal}"),
        }
        assert!(!tenant.exists("Secret", name), "{name}");
    }
    assert_eq!(holders_of(&admin, &company.pair.key), [""; 0]);
    assert_eq!(holders_of(&home, &tenant.secret(&home.ns)["tls.key"]), [""; 0]);
}

#[test]
fn a_namespace_gets_certificates_only_while_it_matches() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let (sound, admin) = (member(&home), home.neighbour());
    let tenant = as_tenant(&admin);
    tenant.source("web", &member_spec(&home).to_string());
    assert_eq!(tenant.complaint("web", &["does not select this namespace"])["reason"], "NotAllowed");
    let label = json!({"metadata": {"labels": {"estate": home.ns}}});
    assert_eq!(tenant.api.patch(&tenant.path("Namespace", &tenant.ns), &label).status, 403);
    assert!(!tenant.exists("Secret", &home.ns));

    home.select(&admin);
    let first = tenant.secret(&home.ns);
    home.deselect(&admin);
    tenant.annotate("web", "rotate.tls", "1");
    tenant.complaint("web", &["does not select this namespace"]);

    // It holds no rotation, and gets nothing from the new root.
    home.annotate_cluster_source("rotate", "1");
    let root = next_root(&home, &sound, &first["ca.crt"]);
    tenant.secret_where(&home.ns, |data| holds_root(&data["ca.crt"], &root));
    tenant.caught_up("web");
    assert_eq!(Pair::of(&tenant.secret(&home.ns)), Pair::of(&first));

    home.select(&admin);
    uses_only(&home, &tenant, &root);
}

#[test]
fn a_certificate_to_which_vault_adds_a_name_is_not_handed_on() {
    let home = Sandbox::cluster_wide();
    let (vault, mount) = (home.vault(), &home.ns);
    vault.write(&format!("sys/mounts/{mount}"), json!({"type": "pki"}));
    vault.write(&format!("{mount}/root/generate/internal"), json!({"common_name": "root", "key_type": "ec"}));
    let role = json!({"key_type": "ec", "max_ttl": "1h", "allow_any_name": true, "allowed_uri_sans": "*", "use_csr_sans": false});
    vault.write(&format!("{mount}/roles/web"), role);
    found_domain(&home, "{root: {vaultPki: {mount: $NS, role: web}}}", NO_WAITS);
    // Vault takes the comma for the start of a second URI.
    let uri = "spiffe://example.com/a,spiffe://example.com/b";
    edit_domain(&home, json!({"issuer": {"uris": [uri]}}));
    let tenant = home.tenant();
    tenant.source("web", &certificate_spec(&home, &format!("services: [api], uris: ['{uri}']")));
    assert_eq!(tenant.complaint("web", &["the issuer's rules forbid", "issuer.uris"])["reason"], "NotAllowed");
    assert!(!tenant.exists("Secret", "web"));
}
