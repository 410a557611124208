//! Certificates whose issuer is outside their own SecretSource.

use super::*;

const COMPANY: &str = "
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: root}
spec: {isCA: true, commonName: Company, duration: 87600h, secretName: $NS-root, issuerRef: {name: self}}
---
{apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: $NS}, spec: {ca: {secretName: $NS-root}}}
";

fn leaf(issuer: &str, settings: &str) -> String {
    let spec =
        format!("{{secretName: web, issuerRef: {issuer}, dnsNames: [web, web.$NS.svc, a.example.com], {settings}}}");
    format!("{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: web}}, spec: {spec}}}")
}

/// The certificate stays as it is, and its successor is from the same root.
fn assert_moves(t: &Sandbox, sh: &Shell) {
    let before = identity(t, "web");
    for command in printed_commands(sh) {
        sh.run(&command);
    }
    t.caught_up("web");
    t.healthy("web");
    assert_eq!(identity(t, "web"), before);
    let secret = renewed(t, "web", "rotate.web", "web");
    assert_eq!(secret["data"]["ca.crt"], before["data"]["ca.crt"]);
    verify(sh, &secret, "-purpose sslserver -verify_hostname a.example.com");
    verify(sh, &secret, "-purpose sslclient");
}

#[test]
fn a_cluster_issuer_goes_on_signing_for_another_namespace() {
    let (home, t) = (namespace(), namespace());
    let sh = shell(&t).set("HOME_NS", &home.ns);
    deploy(&home, &shell(&home), COMPANY);
    deploy(&t, &sh, &leaf(&format!("{{kind: ClusterIssuer, name: {}}}", home.ns), "commonName: Web Shop"));
    stand_in::reconcile(&home, &home);
    stand_in::reconcile(&t, &home);
    let root = format!("{}-root", home.ns);
    let before = identity(&home, &root);
    sh.run(
        "for objects in certificates \"certificates,issuers -n $HOME_NS\" \"clusterissuer $HOME_NS\"; do
           kubectl get $objects -o yaml; echo ---
         done >input.yaml",
    );
    assert_moves(&t, &sh);
    assert_eq!(identity(&home, &root), before);
}

#[test]
fn a_supplied_ca_goes_on_signing_and_the_stores_keep_their_content() {
    let t = namespace();
    let sh = shell(&t);
    let ca = Authority::new("ours").pair;
    sh.write("root.crt", &ca.cert);
    sh.write("root.key", &ca.key);
    stand_in::request(&sh, &json!({"spec": {"isCA": true, "commonName": "Intermediate"}}));
    let intermediate = sh.run("$OPENSSL x509 -req -in csr -extfile ext -days 1000 -CA root.crt -CAkey root.key");
    t.put_secret("ours", &[("tls.crt", &intermediate), ("tls.key", &sh.run("cat tls.key")), ("ca.crt", &ca.cert)]);
    t.put_secret("store", &[("password", "sesame")]);
    let issuer = "{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: ca}, spec: {ca: {secretName: ours}}}";
    let stores =
        "keystores: {pkcs12: {create: true, profile: Modern2023, passwordSecretRef: {name: store, key: password}}}";
    deploy(&t, &sh, &format!("{issuer}\n---\n{}", leaf("{name: ca}", stores)));
    stand_in::reconcile(&t, &t);
    let before = identity(&t, "web");
    sh.run("cp deployed.yaml input.yaml");
    for command in printed_commands(&sh) {
        sh.run(&command);
    }
    t.caught_up("web");
    t.healthy("web");
    let after = identity(&t, "web");
    for key in ["tls.crt", "tls.key", "ca.crt"] {
        assert_eq!(after["data"][key], before["data"][key], "{key}");
    }
    unpack(&sh, &after);
    let open = "$OPENSSL pkcs12 -passin pass:sesame -nokeys -in";
    sh.run(&format!("{open} keystore.p12 -clcerts | $OPENSSL x509 | cmp - <($OPENSSL x509 -in tls.crt)"));
    sh.run(&format!("{open} truststore.p12 | $OPENSSL x509 | cmp - ca.crt"));
    verify(&sh, &renewed(&t, "web", "rotate.web", "web"), "-purpose sslclient");
}

/// Mounts an intermediate CA at `pki`, and returns the root above it.
fn mount_intermediate(vault: &Vault) -> String {
    let field = |reply: Value, name: &str| reply["data"][name].as_str().unwrap().to_owned();
    let settings = |name: &str| json!({"common_name": name, "key_type": "ec", "ttl": "87600h"});
    for mount in ["root", "pki"] {
        vault.write(&format!("sys/mounts/{mount}"), json!({"type": "pki", "config": {"max_lease_ttl": "87600h"}}));
    }
    let root = field(vault.write("root/root/generate/internal", settings("Root")), "certificate");
    let csr = field(vault.write("pki/intermediate/generate/internal", settings("Intermediate")), "csr");
    let signed = field(vault.write("root/root/sign-intermediate", json!({"csr": csr, "ttl": "43800h"})), "certificate");
    vault.write("pki/intermediate/set-signed", json!({"certificate": format!("{signed}\n{root}")}));
    root
}

#[test]
fn a_vault_issuer_goes_on_with_the_role_and_policy_that_cert_manager_had() {
    let (t, vault) = (namespace(), Vault::start());
    let sh = shell(&t);
    vault.trust(&t.cluster, "cluster");
    let root = mount_intermediate(&vault);
    vault.write("pki/roles/web", json!({"allow_any_name": true, "max_ttl": "8760h"}));
    vault.write("sys/policies/acl/sign", json!({"policy": r#"path "pki/sign/web" { capabilities = ["update"] }"#}));
    let role = json!({
        "bound_service_account_names": "default", "bound_service_account_namespaces": t.ns,
        "audience": format!("vault://{}/vault", t.ns), "token_policies": "sign",
    });
    vault.write("auth/cluster/role/issuer", role);
    let auth = "{kubernetes: {mountPath: /v1/auth/cluster, role: issuer, serviceAccountRef: {name: default}}}";
    let spec = format!("{{vault: {{server: '{}', path: pki/sign/web, auth: {auth}}}}}", vault.api.url);
    let issuer = format!("{{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {{name: vault}}, spec: {spec}}}");
    deploy(&t, &sh, &format!("{issuer}\n---\n{}", leaf("{name: vault}", "commonName: web")));

    let certificate = yaml(&sh.run("kubectl get certificate web -o json"));
    stand_in::request(&sh, &certificate);
    let request = json!({
        "csr": sh.run("cat csr"), "common_name": "web", "alt_names": format!("web,web.{}.svc,a.example.com", t.ns),
        "ttl": "2160h0m0s", "exclude_cn_from_sans": "true",
    });
    let signed = vault.write("pki/sign/web", request);
    let [leaf, intermediate] = ["certificate", "issuing_ca"].map(|field| signed["data"][field].as_str().unwrap());
    sh.write("tls.crt", format!("{leaf}\n{intermediate}\n"));
    sh.write("ca.crt", format!("{root}\n"));
    stand_in::publish(&t, &sh, &certificate);

    sh.run("kubectl get certificates,issuers,secrets -o yaml >input.yaml");
    assert_moves(&t, &sh);
}
