//! Tests what serves every converter, and holds what the converters' own tests share.

use std::fs;

use serde_json::{Value, json};

use super::{Estate, convert};
use crate::manifests::{
    Component, Finding, Object, check,
    documents::{Accept, parse_objects},
    yaml,
};

/// What a conversion gave, with nothing borrowed.
pub struct Outcome {
    pub resources: Vec<Value>,
    /// Each has the name of its object.
    pub patches: Vec<Value>,
    pub commands: Vec<String>,
    pub notes: String,
    pub problems: String,
    pub conflicts: String,
}

fn parsed(render: &Value) -> Vec<Object> {
    parse_objects("render", format!("{render:#}").as_bytes(), Accept::ObjectsOnly).unwrap()
}

fn lines(findings: &[Finding]) -> String {
    findings.iter().map(|finding| format!("{finding}\n")).collect()
}

pub fn converted(render: &Value) -> Outcome {
    Outcome::of(render, true, None)
}

impl Outcome {
    fn of(render: &Value, existing: bool, previous: Option<&Component>) -> Self {
        let objects = parsed(render);
        let conversion = convert(&Estate { objects: &objects, namespace: "apps", existing, previous });
        let mut patches = Vec::new();
        for patch in &conversion.patches {
            let mut body = patch.body.clone();
            body["apiVersion"] = patch.object.api_version().into();
            body["kind"] = patch.object.kind().into();
            body["metadata"]["name"] = patch.object.name().into();
            body["metadata"]["namespace"] = patch.object.namespace().into();
            patches.push(body);
        }
        Self {
            patches,
            commands: conversion.hand_over.into_iter().flat_map(|step| step.commands).collect(),
            notes: lines(&conversion.report.notes),
            problems: lines(&conversion.report.problems),
            conflicts: lines(&conversion.report.conflicts),
            resources: conversion.resources,
        }
    }

    fn component(&self) -> Component {
        let folder = tempfile::tempdir().unwrap();
        let patches: Value = self.patches.iter().map(|patch| json!({"patch": yaml(patch).unwrap()})).collect();
        let kustomization = json!({"kind": "Component", "resources": ["added.yaml"], "patches": patches});
        fs::write(folder.path().join("kustomization.yaml"), yaml(&kustomization).unwrap()).unwrap();
        fs::write(folder.path().join("added.yaml"), yaml(&json!(self.resources)).unwrap()).unwrap();
        Component::read(folder.path()).unwrap()
    }

    /// Runs again over this Component.
    pub fn followed_by(&self, render: &Value) -> Self {
        Self::of(render, true, Some(&self.component()))
    }

    /// Returns the findings of `check --component`.
    pub fn checked_against(&self, render: &Value) -> String {
        lines(&check(&parsed(render), Some(&self.component())))
    }

    #[track_caller]
    pub fn spec(&self, name: &str) -> &Value {
        let found = self.resources.iter().find(|resource| resource["metadata"]["name"] == name);
        &found.unwrap_or_else(|| panic!("no resource {name}:\n{}", self.notes))["spec"]
    }

    /// Returns the names of the deleted objects, in alphabetical order.
    pub fn deleted(&self) -> String {
        let deletions = self.patches.iter().filter(|patch| patch["$patch"] == "delete");
        let mut names: Vec<_> = deletions.filter_map(|patch| patch["metadata"]["name"].as_str()).collect();
        names.sort_unstable();
        names.join(" ")
    }
}

pub fn from_yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

pub fn issuer(name: &str, spec: &str) -> Value {
    json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "metadata": {"name": name}, "spec": from_yaml(spec)})
}

/// Its Secret is `<name>-tls`. `settings` are added to its spec.
pub fn certificate(name: &str, issuer: &str, settings: &str) -> Value {
    let mut spec = json!({"secretName": format!("{name}-tls"), "issuerRef": {"name": issuer}, "dnsNames": ["a.test"]});
    for (key, value) in from_yaml(settings).as_object().unwrap() {
        spec[key] = value.clone();
    }
    json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": name}, "spec": spec})
}

/// The CA `root`, its issuer `ca`, and further objects.
pub fn chain_with(more: impl IntoIterator<Item = Value>) -> Value {
    let root = certificate("root", "self", "{isCA: true, commonName: root, dnsNames: []}");
    let start = [issuer("self", "selfSigned: {}"), root, issuer("ca", "ca: {secretName: root-tls}")];
    start.into_iter().chain(more).collect()
}

fn web(settings: &str) -> Value {
    certificate("web", "ca", settings)
}

#[test]
fn a_later_run_keeps_every_value_or_reports_a_conflict() {
    let other = || certificate("other", "ca", "{}");
    let first = converted(&chain_with([web("{}"), other()]));
    let mut renamed = web("{}");
    renamed["metadata"]["name"] = "renamed".into();
    for (objects, conflict) in [
        (vec![web("{}"), other()], ""),
        (vec![renamed, other(), certificate("added", "ca", "{}")], ""),
        (vec![web("{dnsNames: [b.test], duration: 100h}"), other()], ""),
        (vec![other()], "spec.sources.web_tls: would lose its generated value"),
        (vec![web("{secretName: moved}"), other()], "would no longer publish the Secret web-tls"),
        (vec![web("{isCA: true}"), other()], "spec.sources.web_tls: would lose its generated value"),
        (vec![certificate("web", "self", "{}"), other()], "would no longer publish the Secret web-tls"),
        (vec![web("{emailAddresses: [a@a.test]}"), other()], "would be lost, because Certificate/root"),
    ] {
        let conflicts = first.followed_by(&chain_with(objects)).conflicts;
        assert!(conflicts.contains(conflict) && conflict.is_empty() == conflicts.is_empty(), "{conflict}: {conflicts}");
    }
}

#[test]
fn only_a_secret_source_whose_secrets_all_exist_requires_them() {
    let first = converted(&chain_with([web("{}")]));
    assert_eq!(first.followed_by(&chain_with([web("{}")])).resources, first.resources);
    assert_eq!(first.spec("root-tls")["adopt"], "Required");
    let grown = first.followed_by(&chain_with([web("{}"), certificate("added", "ca", "{}")]));
    assert_eq!(grown.spec("root-tls")["adopt"], "IfPresent");
}

#[test]
fn a_large_family_spills_over_and_a_newcomer_displaces_nobody() {
    let leaves = || (10..50).map(|number| certificate(&format!("n{number}"), "ca", "{}"));
    let first = converted(&chain_with(leaves()));
    assert_eq!(first.resources.len(), 12);
    assert_eq!(first.spec("n49-tls")["sources"]["suppliedCa"], json!({"secret": {"name": "root-tls"}}));
    let render = chain_with(leaves().chain([certificate("a", "ca", "{}")]));
    let second = first.followed_by(&render);
    assert_eq!((second.conflicts.as_str(), second.spec("root-tls")), ("", first.spec("root-tls")));
    assert_eq!(second.checked_against(&render), "");
}

#[test]
fn check_fails_once_the_render_asks_for_something_else() {
    let first = converted(&chain_with([web("{}")]));
    let ingress = from_yaml(
        "{apiVersion: networking.k8s.io/v1, kind: Ingress,
          metadata: {name: i, annotations: {cert-manager.io/issuer: self}}}",
    );
    let crd = from_yaml(
        "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
          metadata: {name: a.b.test, annotations: {cert-manager.io/inject-ca-from: apps/web}}}",
    );
    for (objects, finding) in [
        (vec![web("{}")], ""),
        (vec![web("{duration: 2160h, revisionHistoryLimit: 3}")], ""),
        (vec![web("{dnsNames: [canary.test]}")], "spec.sources.web_tls.certificate.dnsNames[0]: was made from"),
        (vec![web("{}"), certificate("new", "self", "{}")], "Certificate new: needs the SecretSource new-tls"),
        (vec![web("{literalSubject: CN=x}")], "which is gone or no longer converts"),
        (vec![web("{}"), ingress], "Issuer self: is deleted by the Component, but would now have to stay"),
        (vec![web("{}"), crd], "a.b.test: needs a patch"),
    ] {
        let found = first.checked_against(&chain_with(objects));
        assert!(found.contains(finding) && finding.is_empty() == found.is_empty(), "{finding}: {found}");
        assert!(!found.contains("canary"));
    }
}

#[test]
fn a_component_that_converts_nothing_is_not_stale_beside_certificates() {
    let mut released = converted(&json!([]));
    released.resources.push(from_yaml(
        "{apiVersion: secretsource.dev/v1, kind: SecretSource, metadata: {name: db},
          spec: {sources: {a: {password: {}}}}}",
    ));
    assert_eq!(released.checked_against(&chain_with([web("{}")])), "");
}

#[test]
fn a_name_that_the_input_has_already_is_a_problem() {
    let ours = from_yaml("{apiVersion: secretsource.dev/v1, kind: SecretSource, metadata: {name: root-tls}}");
    let problems = converted(&chain_with([web("{}"), ours])).problems;
    assert!(problems.contains("becomes the SecretSource apps/root-tls, and another object"), "{problems}");
}

#[test]
fn a_cluster_issuer_does_not_leave_the_build_in_silence() {
    let mut shared = issuer("shared", "selfSigned: {}");
    shared["kind"] = "ClusterIssuer".into();
    let outcome = converted(&json!([shared, web("{issuerRef: {name: shared, kind: ClusterIssuer}}")]));
    assert_eq!(outcome.deleted(), "shared web");
    assert!(outcome.notes.contains("Certificates outside the input"), "{}", outcome.notes);
}

#[test]
fn a_password_in_the_address_of_a_vault_issuer_reaches_no_connection() {
    let spec = "vault: {server: 'https://me:canary@vault.test', path: pki/sign/web, auth: {tokenSecretRef: {name: t}}}";
    let Outcome { resources, notes, .. } = converted(&json!([issuer("ca", spec), web("{}")]));
    assert!(resources.is_empty() && notes.contains("has a user") && !notes.contains("canary"), "{notes}");
}

/// An ExternalSecret that reads this property, with its store.
fn external_secret(property: &str) -> Value {
    from_yaml(&format!(
        "- {{apiVersion: external-secrets.io/v1, kind: SecretStore, metadata: {{name: main}}, spec: {{provider: {{vault:
              {{server: 'https://vault.test', path: kv, auth: {{tokenSecretRef: {{name: token, key: token}}}}}}}}}}}}\n\
         - {{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {{name: db}}, spec: {{secretStoreRef:
              {{name: main}}, data: [{{secretKey: pw, remoteRef: {{key: db, property: '{property}'}}}}]}}}}"
    ))
}

#[test]
fn a_later_run_follows_an_external_secret_and_still_guards_its_values() {
    let first = converted(&external_secret("one"));
    assert_eq!(first.checked_against(&external_secret("one")), "");
    assert!(first.checked_against(&external_secret("two")).contains("data.pw.field: was made from ExternalSecret/db"));

    let second = Outcome::of(&external_secret("two"), false, Some(&first.component()));
    assert_eq!((second.conflicts.as_str(), &second.spec("db")["adopt"]), ("", &json!("IfEqual")));
    assert_eq!(Outcome::of(&external_secret("two"), false, None).spec("db")["adopt"], "IfPresent");
    assert!(first.followed_by(&external_secret("a.#.b")).conflicts.contains("would be lost"));
}
