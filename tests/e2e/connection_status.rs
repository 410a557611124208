//! The `Ready` condition of VaultConnections and AwsConnections.

use serde_json::json;

use crate::support::*;

/// Waits until the connection `name` has this reason for its present spec.
#[track_caller]
fn has_reason(t: &Sandbox, kind: &str, name: &str, reason: &str) {
    t.wait(kind, name, |connection| {
        let ready = &connection["status"]["conditions"][0];
        ready["observedGeneration"] == connection["metadata"]["generation"]
            && (ready["type"] == "Ready" && ready["reason"] == reason)
            && (ready["status"] == "True") == matches!(reason, "Usable" | "Unverified")
    });
}

#[test]
fn a_connection_says_whether_its_spec_its_ca_and_its_credential_can_be_used_and_a_tenant_can_read_that() {
    let t = Sandbox::on(Cluster::start());
    let controller = Launch::new(&t.cluster).start();
    let (vault, aws) = (Vault::start_tls(), Aws::start(&t.cluster));
    let vault_has = |reason| has_reason(&t, "VaultConnection", "v", reason);
    let aws_has = |reason| has_reason(&t, "AwsConnection", &t.ns, reason);

    let secret = json!({"namespace": t.ns, "name": "vault"});
    let mut spec = json!({"address": vault.api.url, "caBundle": "not PEM", "auth": {"token": {"secretRef": secret}}});
    let apply = |spec: &serde_json::Value| {
        t.try_apply(json!({"apiVersion": "secretsource.dev/v1", "kind": "VaultConnection", "metadata": {"name": "v"}, "spec": spec}))
            .ok();
    };
    apply(&spec);
    vault_has("CredentialMissing");
    t.put_secret("vault", &[("token", "wrong")]);
    vault_has("InvalidConnection");
    spec["caBundle"] = json!(Authority::new("stranger").pair.cert);
    apply(&spec);
    vault_has("InvalidConnection");
    spec["caBundle"] = json!(vault.ca);
    apply(&spec);
    vault_has("TokenInvalid");
    t.put_secret("vault", &[("token", &vault.api.token)]);
    vault_has("Usable");
    spec["address"] = json!(format!("https://127.0.0.1:{}", free_port()));
    apply(&spec);
    vault_has("Unverified");
    // Nobody logs in for the check, so these wrong credentials do not show.
    spec["address"] = json!(vault.api.url);
    spec["auth"] =
        json!({"appRole": {"roleId": "r", "secretRef": {"namespace": t.ns, "name": "vault", "key": "token"}}});
    apply(&spec);
    vault_has("Usable");

    aws.connect(&t, "{}");
    aws_has("Usable");
    aws.connect(&t, "caBundle: not PEM");
    aws_has("InvalidConnection");
    aws.connect(&t, &json!({"endpoint": vault.api.url, "caBundle": Authority::new("stranger").pair.cert}).to_string());
    aws_has("InvalidConnection");
    aws.connect(&t, &json!({"endpoint": vault.api.url, "caBundle": vault.ca}).to_string());
    aws_has("Usable");
    aws.connect(&t, "auth: {accessKey: {secretRef: {namespace: $NS, name: aws}}}");
    aws_has("CredentialMissing");
    let [id, secret] = aws.access_key(&t.ns, &["ssm:GetParameter"]);
    t.put_secret("aws", &[(id.0, &id.1), (secret.0, "wrong")]);
    aws_has("CredentialInvalid");
    t.put_secret("aws", &[(id.0, &id.1), (secret.0, &secret.1)]);
    aws_has("Usable");

    // A check that finds the same again writes nothing.
    let (writes, checks) = (controller.writes().len(), aws.calls("GetCallerIdentity").len());
    for round in 1..=4 {
        t.put_secret("aws", &[(id.0, &id.1), (secret.0, &secret.1), ("round", &round.to_string())]);
        eventually("another check", || ensure(aws.calls("GetCallerIdentity").len() >= checks + round, "none"));
    }
    assert!(controller.writes().len() <= writes + 1, "only the last write may have been missing from the audit log");

    let tenant = t.as_holder_of(&t.cluster.token(&t.ns, "default"));
    for (kind, name) in [("VaultConnection", "v"), ("AwsConnection", &t.ns)] {
        assert_eq!(tenant.list(kind)[0]["status"]["conditions"][0]["status"], "True");
        for path in [tenant.path(kind, name), tenant.path(kind, name) + "/status"] {
            assert_eq!(tenant.api.patch(&path, &json!({})).status, 403);
        }
    }
}

#[test]
fn of_several_shards_only_the_first_reports_on_connections() {
    let objects = render_chart("shards: [{name: a, selector: 'shard=a'}, {name: b, selector: 'shard!=a'}]");
    let deployments = objects.iter().filter(|object| object["kind"] == "Deployment");
    let reports = deployments.map(|deployment| deployment.to_string().contains("--report-connections=true"));
    assert_eq!(Vec::from_iter(reports), [true, false]);
}
