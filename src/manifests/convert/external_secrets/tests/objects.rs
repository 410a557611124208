use serde_json::json;

use super::*;

const LIVE_SECRET: &str = "{apiVersion: v1, kind: Secret, data: {pw: Y2FuYXJ5}, metadata: {name: db, uid: u, \
    ownerReferences: [{apiVersion: external-secrets.io/v1, kind: ExternalSecret, name: db}]}}";

#[test]
fn a_store_stays_while_anything_that_stays_uses_it() {
    for (kind, metadata, spec, stays) in [
        ("ExternalSecret", "name: b", "secretStoreRef: {name: main}, dataFrom: [{find: {path: a}}]", true),
        ("ExternalSecret", "name: b", "dataFrom: [{find: {path: a}, sourceRef: {storeRef: {name: main}}}]", true),
        ("ExternalSecret", "name: b, namespace: other", "secretStoreRef: {name: main}", false),
        ("ExternalSecret", "name: b", "secretStoreRef: {name: main, kind: ClusterSecretStore}", false),
        ("PushSecret", "name: b", "secretStoreRefs: [{name: main}]", true),
        ("PushSecret", "name: b", "secretStoreRefs: [{labelSelector: {}}]", true),
        ("ClusterExternalSecret", "name: b", "externalSecretSpec: {secretStoreRef: {name: main}}", true),
    ] {
        let outcome = converted(&[&store(VAULT), &external_secret(ONE_KEY), &object(kind, metadata, spec)]);
        assert_eq!(outcome.resources.len(), 2);
        assert_eq!(!outcome.deleted.contains(&"SecretStore main".into()), stays, "{kind} {spec}");
    }
}

#[test]
fn a_live_secret_leaves_the_build_or_is_a_problem() {
    let outcome = converted(&[&store(VAULT), &external_secret(ONE_KEY), LIVE_SECRET]);
    assert!(outcome.deleted.contains(&"Secret db".into()) && outcome.problems.is_empty());
    let merging = external_secret(&format!("{ONE_KEY}, target: {{creationPolicy: Merge}}"));
    for others in [vec![], vec![external_secret(ONE_KEY)], vec![store(VAULT), merging]] {
        let outcome = converted(&[&others.join("\n---\n"), LIVE_SECRET]);
        assert!(outcome.problems.contains("stays with its values") && !outcome.deleted.contains(&"Secret db".into()));
    }
}

#[test]
fn a_secret_that_the_operator_fills_without_owning_it_is_not_taken_for_a_charts() {
    let labelled = "{apiVersion: v1, kind: Secret, data: {pw: eA==}, \
        metadata: {name: db, uid: u, labels: {reconcile.external-secrets.io/managed: 'true'}}}";
    assert!(converted(&[labelled]).problems.contains("is filled by an object that is not in the input"));
}

#[test]
fn a_cluster_external_secret_answers_for_the_secrets_in_the_namespaces_that_it_names() {
    let request = object("ClusterExternalSecret", "name: db", "namespaces: [shop], externalSecretSpec: {}");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {pw: eA==}}";
    assert!(converted(&[&request, secret]).problems.contains("is filled by ClusterExternalSecret db"));
}

#[test]
fn a_charts_value_that_a_request_overwrites_is_a_problem() {
    let merging = external_secret(&format!("{ONE_KEY}, target: {{creationPolicy: Merge}}"));
    for (key, is_overwritten) in [("pw", true), ("other", false)] {
        let secret = format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{{key}: dummy}}}}");
        let outcome = converted(&[&store(VAULT), &merging, &secret]);
        assert_eq!(outcome.problems.contains("is filled by ExternalSecret db"), is_overwritten, "{key}");
    }
}

#[test]
fn a_hook_and_a_second_owner_stay() {
    let hook = external_secret(ONE_KEY).replace("name: db", "name: db, annotations: {helm.sh/hook: pre-install}");
    converted(&[&store(VAULT), &hook]).assert_left("makes it a hook");
    let ours = "{apiVersion: secretsource.dev/v1, kind: SecretSource, metadata: {name: db}}";
    converted(&[&store(VAULT), &external_secret(ONE_KEY), ours]).assert_left("there is already");
}

#[test]
fn the_order_of_the_input_changes_nothing() {
    let early =
        external_secret(ONE_KEY).replace("name: db", "name: a, annotations: {argocd.argoproj.io/sync-wave: '-3'}");
    let forwards = converted(&[&store(VAULT), &external_secret(ONE_KEY), &early]);
    assert_eq!(forwards.resources, converted(&[&early, &external_secret(ONE_KEY), &store(VAULT)]).resources);
    let waves = forwards
        .resources
        .iter()
        .map(|added| added["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"].as_str());
    assert_eq!(Vec::from_iter(waves), [Some("-3"), None, Some("-3")]);
}

#[test]
fn a_cluster_external_secret_needs_one_login_and_one_way_to_select() {
    let outcome = |account: &str, selection: &str| {
        let store = object(
            "ClusterSecretStore",
            "name: main",
            &format!("provider: {{{}}}", VAULT.replace("name: web", account)),
        );
        let inner = format!("secretStoreRef: {{name: main, kind: ClusterSecretStore}}, {ONE_KEY}");
        let spec = format!("externalSecretName: pull, externalSecretSpec: {{{inner}}}, {selection}");
        converted(&[&store, &object("ClusterExternalSecret", "name: all", &spec)])
    };
    let fixed = "name: web, namespace: ops";
    for (selection, expected) in [
        ("namespaces: [a, b]", json!({"names": ["a", "b"]})),
        ("namespaceSelector: {}", json!({})),
        ("namespaceSelectors: [{matchLabels: {a: b}}]", json!({"selector": {"matchLabels": {"a": "b"}}})),
    ] {
        let outcome = outcome(fixed, selection);
        let spec = outcome.spec("ClusterSecretSource");
        assert_eq!((&spec["namespaces"], &spec["secrets"][0]["name"]), (&expected, &json!("pull")));
    }
    outcome(fixed, "namespaces: [a], namespaceSelector: {}").assert_left("several ways");
    outcome(fixed, "namespaces: ['a*']").assert_left("not a valid name");
    outcome(fixed, "").assert_left("selects no namespace");
    outcome("name: web", "namespaces: [a]").assert_left("logs in as itself");
}
