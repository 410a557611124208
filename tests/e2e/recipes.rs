//! The hand-written SecretSources of the guides do what their pages say.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_secret_for_a_charts_existing_secret_value_has_the_keys_it_expects() {
    let t = Sandbox::new();
    t.apply(&documented("guides/use-with-helm.md", "# For auth.existingSecret"));
    let data = t.secret("db-auth");
    assert_eq!((data["postgres-password"].len(), data["password"].len()), (32, 24));
}

#[test]
fn a_template_survives_helm_in_a_raw_string() {
    let (t, sh) = (Sandbox::new(), Shell::new());
    sh.write("Chart.yaml", "{apiVersion: v2, name: own, version: 1.0.0}");
    sh.write("templates/secretsource.yaml", documented("guides/use-with-helm.md", "# templates/secretsource.yaml"));
    t.apply(&sh.run("helm template shop ."));
    let data = t.secret("shop");
    assert_eq!(data["url"], format!("postgres://app:{}@shop-db/app", data["password"]));
}

#[test]
fn an_image_pull_secret_is_valid_json_whatever_the_password() {
    let t = Sandbox::new();
    t.vault().put(&format!("{}/registry", t.ns), json!({"username": "robot$ci", "password": "a\"b\\"}));
    t.apply(&documented("guides/pull-secret.md", "# Vault holds username").replace("secret/apps/", "secret/$NS/"));
    let config: Value = serde_json::from_str(&t.secret("pull")[".dockerconfigjson"]).unwrap();
    assert_eq!(config, json!({"auths": {"registry.example.com": {"auth": base64("robot$ci:a\"b\\")}}}));
}

#[test]
fn both_sides_of_mutual_tls_trust_each_other_for_their_own_purpose_only() {
    let (t, sh) = (Sandbox::new(), Shell::new().set("OPENSSL", tool("openssl").display()));
    t.apply(&documented("guides/mutual-tls.md", "# One CA for a server"));
    let (api, worker) = (t.secret("api-tls"), t.secret("worker-tls"));
    for (own, peer, purpose, other) in
        [(&api, &worker, "sslserver", "sslclient"), (&worker, &api, "sslclient", "sslserver")]
    {
        sh.write("tls.crt", &own["tls.crt"]);
        sh.write("ca.crt", &peer["ca.crt"]);
        sh.run(&format!("$OPENSSL verify -CAfile ca.crt -purpose {purpose} tls.crt"));
        sh.fails(&format!("$OPENSSL verify -CAfile ca.crt -purpose {other} tls.crt"), 2, "purpose");
    }
}
