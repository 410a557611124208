//! Running Secrets are taken over from the External Secrets Operator.

use super::*;

pub const STORE: &str = "
apiVersion: external-secrets.io/v1
kind: SecretStore
metadata: {name: vault}
spec:
  provider:
    vault: {server: $VAULT, path: secret, auth: {kubernetes: {role: $NS, serviceAccountRef: {name: default}}}}
---
";

const EXTERNAL_SECRET: &str = "
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: app, labels: {team: shop}}
spec:
  refreshInterval: 1s
  secretStoreRef: {name: vault}
  target: {name: db, deletionPolicy: Delete}
  dataFrom:
    - extract: {key: secret/data/$NS/db}
      rewrite: [{regexp: {source: (.*), target: DB_$1}}]
  data:
    - {secretKey: DB_port, remoteRef: {key: $NS/db, property: password, version: '1'}}
    - {secretKey: decoded, remoteRef: {key: $NS/db, property: encoded, decodingStrategy: Base64}}
";

fn deployed() -> (Team, Data) {
    let t = Team::new();
    WORLD.vault.put(&format!("{}/db", t.ns), json!({"password": "first"}));
    let values = json!({"password": " é\n", "port": 5432, "tls": false, "encoded": "b25l", "in": {"b": ["<"], "a": 1}});
    WORLD.vault.put(&format!("{}/db", t.ns), values);
    let published = data(&[
        ("DB_password", " é\n"),
        ("DB_port", "first"),
        ("DB_tls", "false"),
        ("DB_encoded", "b25l"),
        ("DB_in", r#"{"a":1,"b":["\u003c"]}"#),
        ("decoded", "one"),
    ]);
    WORLD.operators.will_publish(&t.ns, "db", &published, None);
    t.deploy(&format!("{STORE}{EXTERNAL_SECRET}"));
    t.secret("db");
    (t, published)
}

#[test]
fn a_live_secret_is_handed_over_unchanged_and_then_follows_vault() {
    let (t, published) = deployed();
    let before = t.fingerprint("db");
    // Many roles have no audience, as this store has none.
    WORLD.vault.write(&format!("auth/kubernetes/role/{}", t.ns), json!({"audience": ""}));
    t.sh.run("kubectl get secretstores,externalsecrets,secrets -o yaml --show-managed-fields >input.yaml");
    let steps = Steps::of_migration(&t.sh, "");
    assert_eq!(kinds_in_build(&t.sh), ["SecretSource", "VaultConnection"]);
    steps.run_all(&t.sh);
    t.healthy("db");
    assert_eq!(t.fingerprint("db"), before);
    let mut metadata = t.get("Secret", "db").unwrap()["metadata"].take();
    metadata["managedFields"].take();
    assert!(metadata["labels"]["team"] == "shop" && !metadata.to_string().contains("external-secrets"), "{metadata}");
    assert_eq!(t.remade("db"), published);
    WORLD.vault.put(&format!("{}/db", t.ns), json!({"password": "next", "encoded": ""}));
    t.secret_where("db", |data| data["DB_password"] == "next" && !data.contains_key("DB_tls"));

    let stranger = Team::new();
    let connection = format!("vaultAuth: {{connection: {}.secretstore.vault}}", t.ns);
    stranger.source("db", &format!("{connection}\nsources: {{db: {{vault: {{path: secret/$NS/db}}}}}}"));
    stranger.complaint("db", &["allowedNamespaces"]);
    t.source("writer", &format!("{connection}\nsources: {{pw: {{password: {{persist: secret/$NS/pw}}}}}}"));
    t.complaint("writer", &["allowedWritePaths"]);
}

#[test]
fn a_secret_whose_bytes_would_change_is_left_alone() {
    let (t, _) = deployed();
    let before = t.fingerprint("db");
    run_each(&t.sh, &Steps::of_migration(&t.sh, "--existing").before_adoption);
    WORLD.vault.put(&format!("{}/db", t.ns), json!({"password": "other", "encoded": "b25l"}));
    t.sh.run("kubectl apply --server-side -f out/secretsources.yaml");
    t.complaint("db", &["would change", "DB_password"]);
    assert_eq!(t.fingerprint("db"), before);
}

const CLUSTER_WIDE: &str = "
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata: {name: $NS}
spec:
  provider:
    vault:
      server: $VAULT
      auth: {kubernetes: {role: $NS, serviceAccountRef: {name: default, namespace: $NS, audiences: [vault]}}}
---
apiVersion: external-secrets.io/v1
kind: ClusterExternalSecret
metadata: {name: $NS}
spec:
  namespaces: [$NS, $OTHER]
  externalSecretSpec:
    secretStoreRef: {name: $NS, kind: ClusterSecretStore}
    target: {name: pull}
    dataFrom: [{extract: {key: secret/$NS/robot}}]
---
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata: {name: whole, namespace: $OTHER}
spec:
  secretStoreRef: {name: $NS, kind: ClusterSecretStore}
  data: [{secretKey: json, remoteRef: {key: secret/$NS/robot}}]
";

#[test]
fn the_secrets_of_a_cluster_store_are_handed_over_in_every_namespace() {
    let (t, other) = (Team::new(), Team::new());
    WORLD.vault.put(&format!("{}/robot", t.ns), json!({"token": "a&b"}));
    let (pull, whole) = (data(&[("token", "a&b")]), data(&[("json", r#"{"token":"a\u0026b"}"#)]));
    let secrets = [(&t, "pull", &pull), (&other, "pull", &pull), (&other, "whole", &whole)];
    for (team, name, published) in secrets {
        WORLD.operators.will_publish(&team.ns, name, published, None);
    }
    t.deploy(&CLUSTER_WIDE.replace("$OTHER", &other.ns));
    let fingerprints = || secrets.map(|(team, name, _)| team.fingerprint(name));

    // Without the steps, the Secrets are lost.
    let lost = fingerprints();
    t.sh.run("kubectl delete clusterexternalsecret $NS --cascade=orphan");
    eventually("deleted Secrets", || ensure(!t.exists("Secret", "pull") && !other.exists("Secret", "pull"), "there"));
    t.sh.run("kubectl apply -f input.yaml");
    let before = fingerprints();
    assert_ne!(before, lost);

    let steps = Steps::of_migration(&t.sh, "--existing");
    assert_eq!(kinds_in_build(&t.sh), ["ClusterSecretSource", "ClusterSecretStore", "VaultConnection"]);
    steps.run_all(&t.sh);
    for (team, name, _) in secrets {
        team.wait("Secret", name, |secret| secret["metadata"]["ownerReferences"][0]["kind"] == CLUSTER_SOURCE);
    }
    assert_eq!(fingerprints(), before);
    assert_eq!(t.sh.run("kubectl get externalsecrets -o name"), "");
    for (team, name, published) in secrets {
        assert_eq!(team.remade(name), *published);
    }
}
