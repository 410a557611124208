use super::*;

const FROM_WEB: &str = "cert-manager.io/inject-ca-from: apps/web";

fn webhooks(annotations: &str, service_namespace: &str) -> Value {
    from_yaml(&format!(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{name: hook, annotations: {{{annotations}}}}}
webhooks: [{{name: a.test, clientConfig: {{caBundle: Cg==, service: {{namespace: {service_namespace}, name: s}}}}}}]"
    ))
}

fn patch_of<'o>(outcome: &'o Outcome, name: &str) -> &'o Value {
    outcome.patches.iter().find(|patch| patch["metadata"]["name"] == name).unwrap()
}

#[test]
fn each_spelling_of_the_annotation_becomes_a_target() {
    for annotation in
        [FROM_WEB, "certmanager.k8s.io/inject-ca-from: apps/web", "cert-manager.io/inject-ca-from-secret: apps/web-tls"]
    {
        let render = chain_with([certificate("web", "ca", "{}"), webhooks(annotation, "apps")]);
        let outcome = converted(&render);
        let target = json!([{"kind": "MutatingWebhookConfiguration", "name": "hook", "from": "web_tls"}]);
        assert_eq!(outcome.spec("root-tls")["caBundles"], target);
        let (key, patch) = (annotation.split(':').next().unwrap(), patch_of(&outcome, "hook"));
        let annotations = json!({key: null, "argocd.argoproj.io/sync-options": "ServerSideApply=true"});
        assert_eq!(patch["metadata"]["annotations"], annotations);
        assert_eq!(patch["webhooks"], json!([{"name": "a.test", "clientConfig": {"caBundle": null}}]));
        assert_eq!(outcome.commands[0], format!("kubectl annotate MutatingWebhookConfiguration hook {key}-"));
        assert_eq!(outcome.checked_against(&render), "");
    }
}

#[test]
fn a_service_in_another_namespace_needs_a_grant() {
    let hook = webhooks(&format!("{FROM_WEB}, secretsource.dev/allow: a/b"), "elsewhere");
    let outcome = converted(&chain_with([certificate("web", "ca", "{}"), hook]));
    assert_eq!(patch_of(&outcome, "hook")["metadata"]["annotations"]["secretsource.dev/allow"], "a/b,apps/root-tls");
}

#[test]
fn a_crd_is_a_target_only_with_a_conversion_webhook() {
    let annotated = |version: &str, kind: &str, name: &str, spec: &str| {
        let metadata = json!({"name": name, "annotations": from_yaml(FROM_WEB)});
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": from_yaml(spec)})
    };
    let crd = |name, spec| annotated("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec);
    let outcome = converted(&chain_with([
        certificate("web", "ca", "{}"),
        crd("plain.a.test", "{}"),
        crd("converted.a.test", "conversion: {webhook: {clientConfig: {service: {namespace: apps}}}}"),
        annotated("apiregistration.k8s.io/v1", "APIService", "v1.a.test", "service: {namespace: apps}"),
    ]));
    let targets = outcome.spec("root-tls")["caBundles"].as_array().unwrap();
    assert_eq!(Vec::from_iter(targets.iter().map(|target| &target["name"])), ["converted.a.test", "v1.a.test"]);
    let annotations = &patch_of(&outcome, "plain.a.test")["metadata"]["annotations"];
    assert_eq!(annotations, &json!({"cert-manager.io/inject-ca-from": null}));
}

#[test]
fn a_secret_of_somebody_else_fills_the_bundle_and_is_not_copied() {
    let outcome = converted(&json!([webhooks("cert-manager.io/inject-ca-from-secret: apps/own", "apps")]));
    let spec = outcome.spec("own-ca-bundle");
    assert_eq!((&spec["secrets"], &spec["caBundles"][0]["from"]), (&json!([]), &json!("roots")));
}

#[test]
fn an_injection_stays_with_its_certificate() {
    for (annotation, words) in [
        (FROM_WEB, "gets its bundle from Certificate web, which stays"),
        ("cert-manager.io/inject-ca-from: apps/unknown", "not in the input"),
        ("cert-manager.io/inject-ca-from: web", "is not NAMESPACE/NAME"),
    ] {
        let outcome = converted(&json!([certificate("web", "absent", "{}"), webhooks(annotation, "apps")]));
        assert!(outcome.patches.is_empty() && outcome.notes.contains(words), "{words}: {}", outcome.notes);
    }
}
