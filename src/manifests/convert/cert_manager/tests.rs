mod issuers;
mod targets;

use serde_json::{Value, json};

use crate::manifests::convert::tests::{Outcome, certificate, chain_with, converted, from_yaml, issuer};

fn self_signed(settings: &str) -> Outcome {
    converted(&json!([issuer("self", "selfSigned: {}"), certificate("web", "self", settings)]))
}

fn live_secret(name: &str) -> Value {
    let metadata = json!({"name": name, "annotations": {"cert-manager.io/certificate-name": "web"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"tls.crt": "YQ==", "tls.key": "YQ=="}})
}

#[test]
fn the_defaults_of_cert_manager_are_spelt_out() {
    let expected = "
adopt: Required
sources:
  web_tls:
    certificate: {dnsNames: [a.test], algorithm: RSA-2048, format: PKCS1, duration: 90d, usages: [server, client]}
secrets: [{name: web-tls, include: [web_tls]}]";
    let outcome = self_signed("{}");
    assert_eq!(outcome.spec("web-tls"), &from_yaml(expected));
    assert_eq!((outcome.deleted().as_str(), outcome.notes.as_str()), ("self web", ""));
}

#[test]
fn each_setting_keeps_its_meaning() {
    for (settings, field, expected) in [
        ("privateKey: {algorithm: ECDSA}", "algorithm", "ECDSA-P256"),
        ("privateKey: {algorithm: ECDSA, size: 384}", "format", "PKCS1"),
        ("privateKey: {size: 4096}", "algorithm", "RSA-4096"),
        ("privateKey: {algorithm: Ed25519, encoding: PKCS1}", "format", "PKCS8"),
        ("privateKey: {encoding: PKCS8, rotationPolicy: Always}", "format", "PKCS8"),
        ("duration: 8760h0m0s", "duration", "365d"),
        ("renewBefore: 360h", "renewBefore", "15d"),
        ("renewBefore: 2160h", "renewBefore", "null"),
        ("renewBeforePercentage: 10", "renewBefore", "9d"),
        ("usages: [digital signature, key encipherment]", "usages", "[server, client]"),
        ("usages: [server auth]", "usages", "[server]"),
        ("usages: [signing, client auth]", "usages", "[client]"),
        ("{dnsNames: [], commonName: A Person}", "usages", "[client]"),
        ("subject: {organizations: [Example]}", "organization", "Example"),
        (
            "subject: {countries: [DE], organizationalUnits: [b, a]}",
            "subject",
            "{countries: [DE], organizationalUnits: [b, a]}",
        ),
        ("ipAddresses: ['::1']", "ipAddresses", "['::1']"),
    ] {
        let outcome = self_signed(settings);
        let source = &outcome.spec("web-tls")["sources"]["web_tls"]["certificate"];
        assert_eq!(source[field], from_yaml(expected), "{settings}");
    }
}

#[test]
fn what_has_no_equivalent_stays_with_its_issuer_and_is_never_quoted() {
    for (settings, path) in [
        ("literalSubject: CN=canary", "spec.literalSubject"),
        ("futureField: canary", "spec.futureField"),
        ("emailAddresses: [canary@a.test]", "spec.emailAddresses"),
        ("subject: {postalCodes: [canary]}", "spec.subject.postalCodes"),
        ("subject: {organizations: [canary, b]}", "spec.subject.organizations"),
        ("usages: [server auth, code signing]", "spec.usages[1]"),
        ("{usages: [server auth], dnsNames: [], commonName: A canary}", "spec.usages"),
        ("privateKey: {algorithm: ECDSA, size: 521}", "spec.privateKey"),
        ("privateKey: {rotationPolicy: Never}", "spec.privateKey.rotationPolicy"),
        ("duration: canary", "spec.duration"),
        ("additionalOutputFormats: [{type: canary}]", "spec.additionalOutputFormats[0].type"),
        ("keystores: {jks: {create: true}}", "spec.keystores.jks"),
        ("keystores: {pkcs12: {create: true}}", "spec.keystores.pkcs12.profile"),
        ("secretName: canary; reboot", "spec.secretName"),
        ("{isCA: true, uris: ['spiffe://canary']}", "spec.uris"),
        ("dnsNames: [canary name]", "would give an invalid SecretSource"),
    ] {
        let outcome = self_signed(settings);
        assert!(
            outcome.resources.is_empty() && outcome.patches.is_empty() && outcome.commands.is_empty(),
            "{settings}"
        );
        assert!(outcome.notes.contains(&format!("Certificate web: {path}")), "{settings}: {}", outcome.notes);
        assert!(outcome.problems.is_empty() && !outcome.notes.contains("canary"), "{}", outcome.notes);
    }
}

#[test]
fn a_literal_password_is_a_problem_unless_it_is_the_well_known_one() {
    let stores =
        |password| format!("keystores: {{pkcs12: {{create: true, profile: Modern2023, password: {password}}}}}");
    let outcome = self_signed(&stores("canary"));
    assert!(outcome.resources.is_empty() && outcome.problems.contains("spec.keystores.pkcs12.password"));
    assert_eq!(self_signed(&stores("changeit")).deleted(), "self web");
}

#[test]
fn a_chain_of_cas_becomes_one_secret_source() {
    let outcome = converted(&chain_with([
        certificate("web", "lower", "secretTemplate: {labels: {a: b}}"),
        issuer("lower", "ca: {secretName: middle-tls}"),
        certificate("middle", "ca", "{isCA: true, nameConstraints: {critical: true, permitted: {dnsDomains: [test]}}}"),
    ]));
    let spec = outcome.spec("root-tls");
    assert_eq!(spec["sources"]["middle_tls"]["ca"]["issuer"], "root_tls");
    assert_eq!(spec["sources"]["middle_tls"]["ca"]["permittedDomains"], json!(["test"]));
    assert_eq!(spec["sources"]["web_tls"]["certificate"]["issuer"], "middle_tls");
    assert_eq!(spec["secrets"][0]["data"]["tls.key"], json!({"from": "root_tls", "field": "tls.key"}));
    assert_eq!(spec["secrets"][2], json!({"name": "web-tls", "labels": {"a": "b"}, "include": ["web_tls"]}));
    assert_eq!((outcome.resources.len(), outcome.deleted().as_str()), (1, "ca lower middle root self web"));
}

#[test]
fn a_family_stays_as_a_whole_and_keeps_the_issuers_that_it_uses() {
    let mut owned = certificate("owned", "ca", "{}");
    owned["metadata"]["ownerReferences"] = json!([{"kind": "Ingress", "name": "web"}]);
    let ingress = "{apiVersion: a/v1, kind: Ingress, metadata: {name: i, annotations: {cert-manager.io/issuer: ca}}}";
    for cause in [
        certificate("java", "ca", "keystores: {jks: {create: true}}"),
        certificate("twin", "ca", "secretName: web-tls"),
        issuer("unused", "ca: {secretName: root-tls}"),
        owned,
        from_yaml(ingress),
    ] {
        let outcome =
            converted(&chain_with([certificate("web", "ca", "{}"), certificate("alone", "self", "{}"), cause]));
        assert_eq!((outcome.deleted().as_str(), outcome.resources.len()), ("alone", 1), "{}", outcome.notes);
        assert!(outcome.notes.contains("Issuer self: signs Certificate root, which stays"), "{}", outcome.notes);
    }
}

#[test]
fn a_cycle_of_cas_stays() {
    let outcome = converted(&json!([issuer("a", "ca: {secretName: a-tls}"), certificate("a", "a", "isCA: true")]));
    assert!(outcome.patches.is_empty() && outcome.notes.contains("cycle"), "{}", outcome.notes);
}

#[test]
fn any_secret_name_gives_a_source_of_its_own() {
    let long = "x".repeat(60);
    let names = ["a-b".into(), "a.b".into(), "1st".into(), format!("{long}a"), format!("{long}b")];
    let leaves = names.iter().enumerate().map(|(index, name): (_, &String)| {
        let settings = format!("{{secretName: {name}, additionalOutputFormats: [{{type: DER}}]}}");
        certificate(&format!("c{index}"), "ca", &settings)
    });
    assert_eq!(converted(&chain_with(leaves)).spec("root-tls")["sources"].as_object().unwrap().len(), 6);
}

#[test]
fn a_live_secret_leaves_the_build_with_its_certificate_or_is_a_problem() {
    let outcome = converted(&chain_with([certificate("web", "ca", "{}"), live_secret("web-tls"), live_secret("acme")]));
    assert_eq!(outcome.deleted(), "ca root self web web-tls");
    assert!(outcome.problems.contains("Secret acme: stays cert-manager's") && outcome.problems.lines().count() == 1);
}

#[test]
fn a_hook_that_comes_before_the_secret_source_is_reported() {
    let job = "{apiVersion: batch/v1, kind: Job, metadata: {name: j, annotations: {helm.sh/hook: pre-install}},
                spec: {template: {spec: {volumes: [{secret: {secretName: web-tls}}]}}}}";
    let outcome = converted(&chain_with([certificate("web", "ca", "{}"), from_yaml(job)]));
    assert!(outcome.notes.contains("Job j: is a hook that needs the Secret of Certificate web"), "{}", outcome.notes);
}
