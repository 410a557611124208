use super::*;

fn cluster_issuer(spec: &str) -> Value {
    let mut issuer = issuer("company", spec);
    issuer["kind"] = "ClusterIssuer".into();
    issuer
}

fn tenant(namespace: &str, settings: &str) -> Value {
    let mut certificate = certificate("web", "company", settings);
    certificate["metadata"]["namespace"] = namespace.into();
    certificate["spec"]["issuerRef"]["kind"] = "ClusterIssuer".into();
    certificate
}

fn under_vault(settings: &str) -> Outcome {
    let vault = issuer("v", &format!("vault: {{server: 'https://vault.test', {settings}}}"));
    converted(&json!([vault, certificate("web", "v", "subject: {countries: [DE]}")]))
}

#[test]
fn a_certificate_stays_with_an_issuer_that_cannot_be_converted() {
    for (spec, reference, words) in [
        ("acme: {server: 'https://acme.test'}", "{name: i}", "Issuer i: spec.acme"),
        ("ca: {secretName: a, ocspServers: [x]}", "{name: i}", "Issuer i: spec.ca.ocspServers"),
        ("selfSigned: {}", "{name: i, kind: ClusterIssuer}", "not in the input"),
        ("selfSigned: {}", "{name: i, kind: Issuer, group: example.com}", "external issuer"),
    ] {
        let outcome =
            converted(&json!([issuer("i", spec), certificate("web", "i", &format!("issuerRef: {reference}"))]));
        assert!(outcome.patches.is_empty() && outcome.notes.contains(words), "{words}: {}", outcome.notes);
    }
}

#[test]
fn a_ca_that_no_certificate_makes_is_a_supplied_one() {
    let outcome = converted(&json!([issuer("ca", "ca: {secretName: ours}"), certificate("web", "ca", "{}")]));
    let sources = &outcome.spec("web-tls")["sources"];
    assert_eq!(sources["suppliedCa"], json!({"secret": {"name": "ours"}}));
    assert_eq!(sources["web_tls"]["certificate"]["issuer"], "suppliedCa");
}

#[test]
fn a_cluster_issuer_allows_the_names_that_are_asked_for() {
    let outcome = converted(&json!([
        cluster_issuer("ca: {secretName: ours}"),
        tenant("shop", "{dnsNames: [web, web.shop.svc, web.shop.svc.cluster.local], duration: 17520h}"),
        tenant("mail", "{dnsNames: [], uris: ['spiffe://a.test/mail'], subject: {organizations: [Example]}}"),
    ]));
    let expected = "
home: cert-manager
namespaces: {names: [mail, shop]}
sources: {signer: {secret: {name: ours}}}
issuer:
  from: signer
  maxDuration: 730d
  dnsNames: ['*.{namespace}.svc.cluster.local', web]
  uris: ['spiffe://a.test/mail']
  commonNames: [web_tls]
  organizations: [Example]";
    assert_eq!(outcome.spec("company-issuer"), &from_yaml(expected));
    assert_eq!(outcome.spec("web-tls")["sources"]["clusterIssuer"]["clusterIssuer"]["name"], "company-issuer");
}

#[test]
fn a_cluster_issuer_signs_no_ca_and_takes_no_name_for_a_pattern() {
    for settings in ["isCA: true", "commonName: 'admin *'", "subject: {localities: ['{namespace}']}"] {
        let outcome = converted(&json!([cluster_issuer("ca: {secretName: ours}"), tenant("shop", settings)]));
        assert!(outcome.resources.is_empty() && outcome.patches.is_empty(), "{settings}");
    }
}

#[test]
fn each_login_to_vault_becomes_a_connection_for_one_namespace_and_one_role() {
    for (theirs, ours) in [
        ("tokenSecretRef: {name: t}", "token: {secretRef: {namespace: apps, name: t}}"),
        (
            "appRole: {path: ar, roleId: r, secretRef: {name: s, key: k}}",
            "appRole: {mount: ar, roleId: r, secretRef: {namespace: apps, name: s, key: k}}",
        ),
        ("clientCertificate: {secretName: c, name: r}", "cert: {role: r, secretRef: {namespace: apps, name: c}}"),
        (
            "kubernetes: {mountPath: /v1/auth/k8s, role: r, secretRef: {name: ''}, serviceAccountRef: {name: sa}}",
            "kubernetes: {mount: k8s, role: r, serviceAccount: sa, audience: 'vault://apps/v'}",
        ),
    ] {
        let outcome = under_vault(&format!("path: team/pki/sign/web, auth: {{{theirs}}}"));
        let expected = json!({
            "address": "https://vault.test", "auth": from_yaml(ours),
            "allowedNamespaces": ["apps"], "allowedPaths": [], "allowedWritePaths": ["team/pki/sign/web"],
        });
        assert_eq!(outcome.spec("issuer.apps.v"), &expected);
        let sources = &outcome.spec("web-tls")["sources"];
        assert_eq!(sources["vaultPki"], json!({"vaultPki": {"mount": "team/pki", "role": "web"}}));
        let leaf = &sources["web_tls"]["certificate"];
        assert_eq!((&leaf["usages"], &leaf["subject"]), (&json!(["server"]), &Value::Null));
    }
}

#[test]
fn other_uses_of_vault_stay() {
    for (settings, path) in [
        ("path: pki/sign-verbatim, auth: {tokenSecretRef: {name: t}}", "spec.vault.path"),
        ("path: 'pki/sign/*', auth: {tokenSecretRef: {name: t}}", "spec.vault.path"),
        ("path: pki/sign/a, auth: {kubernetes: {role: r, serviceAccountRef: {name: a b}}}", "serviceAccountRef.name"),
        ("path: pki/sign/a, auth: {aws: {role: r}}", "spec.vault.auth.aws"),
        ("path: pki/sign/a, auth: {kubernetes: {role: r, secretRef: {name: t}}}", "spec.vault.auth.kubernetes"),
    ] {
        let outcome = under_vault(settings);
        assert!(outcome.patches.is_empty() && outcome.notes.contains(path), "{settings}: {}", outcome.notes);
    }
}
