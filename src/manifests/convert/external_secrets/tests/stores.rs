use serde_json::json;

use super::*;

const TOKEN: &str = "vault: {server: 'http://vault:8200/', auth: {tokenSecretRef: {namespace: ops, name: t, key: k}}}";
const ACCESS_KEY: &str = "auth: {secretRef: {accessKeyIDSecretRef: {namespace: ops, name: aws, key: AWS_ACCESS_KEY_ID}, \
    secretAccessKeySecretRef: {namespace: ops, name: aws, key: AWS_SECRET_ACCESS_KEY}}}";

fn cluster_store(provider: &str, more: &str) -> String {
    object("ClusterSecretStore", "name: main", &format!("provider: {{{provider}}}, {more}"))
}

fn using_cluster_store(spec: &str) -> String {
    external_secret(spec).replace("{name: main}", "{name: main, kind: ClusterSecretStore}")
}

#[test]
fn a_connection_admits_one_namespace_to_one_mount_and_no_write() {
    let outcome = with_vault(ONE_KEY);
    let expected = "
        address: https://vault.example.com
        auth: {kubernetes: {mount: kubernetes, role: shop, serviceAccount: web, audience: vault}}
        allowedNamespaces: [shop]
        allowedPaths: [secret/*]
        allowedWritePaths: []";
    assert_eq!(*outcome.spec("VaultConnection"), yaml(expected));
    assert!(outcome.steps.contains("rbac.tokenServiceAccounts") && !outcome.steps.contains("audience"));
    let without_audience = converted(&[&store(&VAULT.replace(", audiences: [vault]", "")), &external_secret(ONE_KEY)]);
    assert!(without_audience.steps.contains("audience"));
}

#[test]
fn only_a_cluster_store_reaches_a_credential_in_another_namespace() {
    let namespace =
        |outcome: &Outcome| outcome.spec("VaultConnection")["auth"]["token"]["secretRef"]["namespace"].clone();
    assert_eq!(namespace(&converted(&[&store(TOKEN), &external_secret(ONE_KEY)])), "shop");
    let shared = converted(&[&cluster_store(TOKEN, ""), &using_cluster_store(ONE_KEY)]);
    assert_eq!(namespace(&shared), "ops");
    assert_eq!(shared.spec("VaultConnection")["allowedNamespaces"], json!(["shop"]));
    assert_eq!(shared.deleted, ["ExternalSecret db"]);
}

#[test]
fn each_login_keeps_its_settings() {
    for (theirs, ours) in [
        (
            "appRole: {roleId: r, secretRef: {name: s, key: k}}",
            "appRole: {mount: approle, roleId: r, secretRef: {namespace: shop, name: s, key: k}}",
        ),
        (
            "jwt: {path: oidc, role: r, kubernetesServiceAccountToken: {serviceAccountRef: {name: a}, audiences: [x]}}",
            "jwt: {mount: oidc, role: r, serviceAccount: a, audience: x}",
        ),
        (
            "cert: {vaultRole: r, clientCert: {name: s, key: tls.crt}, secretRef: {name: s, key: tls.key}}",
            "cert: {mount: cert, role: r, secretRef: {namespace: shop, name: s}}",
        ),
    ] {
        let trust = "caProvider: {type: ConfigMap, name: ca, key: pem}";
        let provider = format!("vault: {{server: 'https://v', {trust}, auth: {{{theirs}}}}}");
        let outcome = converted(&[&store(&provider), &external_secret(ONE_KEY)]);
        let spec = outcome.spec("VaultConnection");
        assert_eq!(spec["auth"], yaml(ours));
        assert_eq!(spec["caBundleRef"], yaml("{kind: ConfigMap, namespace: shop, name: ca, key: pem}"));
    }
}

#[test]
fn a_namespace_that_the_store_refuses_gets_no_connection() {
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {tier: a}}}";
    let outcome = |condition: &str, namespace: &str| {
        let store = cluster_store(TOKEN, &format!("conditions: [{{{condition}}}]"));
        converted(&[&store, &using_cluster_store(ONE_KEY), namespace])
    };
    let by_label = "namespaceSelector: {matchLabels: {tier: a}}";
    for condition in ["namespaces: [shop]", r"namespaceRegexes: ['^sh\w+']", by_label] {
        assert_eq!(outcome(condition, namespace).resources.len(), 2, "{condition}");
    }
    for condition in ["namespaces: [other]", "namespaceRegexes: ['^hop']", &by_label.replace("tier: a", "tier: b")] {
        outcome(condition, namespace).assert_left("not known to admit");
    }
    outcome(by_label, "").assert_left("add that Namespace");
}

#[test]
fn a_login_as_another_namespace_is_not_opened_to_the_tenant() {
    let store = cluster_store(&VAULT.replace("name: web", "name: web, namespace: ops"), "");
    let outcome = converted(&[&store, &using_cluster_store(ONE_KEY)]);
    let spec = outcome.spec("ClusterSecretSource");
    assert_eq!((&spec["home"], &spec["namespaces"]), (&json!("ops"), &json!({"names": ["shop"]})));
    assert_eq!(outcome.spec("VaultConnection")["allowedNamespaces"], json!(["ops"]));
}

#[test]
fn a_shared_access_key_allows_only_the_names_that_are_read() {
    let provider = format!("aws: {{service: ParameterStore, region: eu-west-1, prefix: /shop/, {ACCESS_KEY}}}");
    let spec =
        "data: [{secretKey: a, remoteRef: {key: db, version: '3', property: a/b}}], dataFrom: [{extract: {key: all}}]";
    let outcome = converted(&[&cluster_store(&provider, ""), &using_cluster_store(spec)]);
    assert_eq!(outcome.spec("AwsConnection")["allowedNames"], json!(["/shop/all", "/shop/db"]));
    assert_eq!(outcome.spec("SecretSource")["sources"]["db"], json!({"awsParameter": {"name": "/shop/db:3"}}));
    assert_eq!(outcome.secret()["data"]["a"], json!({"from": "db", "pointer": "/value/a~1b"}));
    assert_eq!(outcome.secret()["dataFrom"], json!([{"from": "all", "pointer": "/value"}]));
}

#[test]
fn web_identity_takes_its_role_from_the_service_account() {
    let store =
        store("aws: {service: SecretsManager, region: eu-west-1, auth: {jwt: {serviceAccountRef: {name: web}}}}");
    let request =
        external_secret("data: [{secretKey: a, remoteRef: {key: db, version: uuid/0123456789abcdef0123456789abcdef}}]");
    let role = "arn:aws:iam::111122223333:role/web";
    let account = format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: web, annotations: {{eks.amazonaws.com/role-arn: '{role}'}}}}}}"
    );
    let outcome = converted(&[&store, &request, &account]);
    assert_eq!(
        outcome.spec("AwsConnection")["auth"],
        json!({"webIdentity": {"roleArn": role, "serviceAccount": "web"}})
    );
    assert!(outcome.spec("SecretSource")["sources"]["db"]["awsSecret"]["versionId"].is_string());
    assert!(outcome.notes.contains("must not be a JSON object"));
    converted(&[&store, &request]).assert_left("ServiceAccount that is not in the input");
    let live = r#"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {a: '{"canary": 1}'}}"#;
    converted(&[&store, &request, &account, live]).assert_left("copies the text of a JSON object");
}

#[test]
fn a_store_without_an_exact_equivalent_stays() {
    let aws = |fields: &str| format!("aws: {{service: SecretsManager, region: eu-west-1, {fields}}}");
    for (provider, words) in [
        ("gcpsm: {projectID: canary}".into(), "neither vault nor aws"),
        (VAULT.replace("path: secret", "headers: {a: canary}"), "headers"),
        (VAULT.replace("path: secret", "path: 'a*'"), "wildcard"),
        (VAULT.replace("path: secret", "caBundle: canary"), "not certificates"),
        (VAULT.replace("https://", "https://a:canary@"), "has a user"),
        (VAULT.replace("role: shop", "role: '{namespace}'"), "for a pattern"),
        (VAULT.replace("auth: {", "auth: {namespace: other, "), "has only one"),
        ("vault: {server: 'https://v', auth: {kubernetes: {role: r}}}".into(), "named ServiceAccount"),
        ("vault: {server: 'https://v', auth: {ldap: {username: canary}}}".into(), "auth.ldap"),
        (aws(""), "own Pod's identity"),
        (aws(&format!("role: canary, {ACCESS_KEY}")), "further role"),
        (aws(&ACCESS_KEY.replace("AWS_ACCESS_KEY_ID", "id")), "rename the keys"),
    ] {
        converted(&[&store(&provider), &external_secret(ONE_KEY)]).assert_left(words);
    }
}
