//! Running Secrets are taken over from the Vault Secrets Operator.

use super::*;

const LOGIN: &str = "
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultConnection
metadata: {name: vault}
spec: {address: $VAULT}
---
apiVersion: secrets.hashicorp.com/v1beta1
kind: VaultAuth
metadata: {name: login}
spec:
  vaultConnectionRef: vault
  method: kubernetes
  mount: kubernetes
  kubernetes: {role: $NS, serviceAccount: default, audiences: [vault]}
";

fn request(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: secrets.hashicorp.com/v1beta1, kind: {kind}, metadata: {{name: {name}}}, \
         spec: {{vaultAuthRef: login, {spec}}}}}\n"
    )
}

#[test]
fn static_secrets_are_handed_over_unchanged() {
    let t = Team::new();
    let values = json!({"user": "a<b", "port": 5432, "hosts": ["x"]});
    WORLD.vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "kv"}));
    WORLD.vault.write(&format!("{}/db", t.ns), values.clone());
    WORLD.vault.put(&format!("{}/db", t.ns), values);
    let raw = r#"{"hosts":["x"],"port":5432,"user":"a\u003cb"}"#;
    let one = data(&[("_raw", raw), ("user", "a<b"), ("port", "5432"), ("hosts", r#"["x"]"#)]);
    let two = data(&[("user", "a<b"), ("url", "a<b@db:5432")]);
    WORLD.operators.will_publish(&t.ns, "one", &one, None);
    WORLD.operators.will_publish(&t.ns, "two", &two, None);
    let transformation = r#"{excludeRaw: true, includes: [^user$],
        templates: {url: {text: '{{ get .Secrets "user" }}@db:{{ .Secrets.port }}'}}}"#;
    let destination = format!("destination: {{name: two, create: true, transformation: {transformation}}}");
    let requests = [
        request("VaultStaticSecret", "a", "type: kv-v1, mount: $NS, path: db, destination: {name: one, create: true}"),
        request("VaultStaticSecret", "b", &format!("type: kv-v2, mount: secret, path: $NS/db, {destination}")),
    ];
    t.deploy(&format!("{LOGIN}{}", requests.concat()));
    let before = ["one", "two"].map(|name| t.fingerprint(name));

    t.sh.run("kubectl get -f input.yaml -o yaml >live; echo --- >>live; kubectl get secrets -o yaml >>live; mv live input.yaml");
    let steps = Steps::of_migration(&t.sh, "");
    assert_eq!(kinds_in_build(&t.sh), ["SecretSource", "VaultConnection"]);
    steps.run_all(&t.sh);
    assert_eq!(["one", "two"].map(|name| t.fingerprint(name)), before);
    assert!(!t.get("Secret", "one").unwrap()["metadata"]["labels"].to_string().contains("hashicorp"));
    assert_eq!([t.remade("one"), t.remade("two")], [one, two]);
}

#[test]
fn a_stock_secret_of_kv_2_keeps_its_raw_and_follows_vault() {
    let t = Team::new();
    WORLD.vault.put(&format!("{}/db", t.ns), json!({"user": "app"}));
    let raw = WORLD.vault.api.get(&format!("/v1/secret/data/{}/db", t.ns)).ok()["data"].to_string();
    WORLD.operators.will_publish(&t.ns, "db", &data(&[("_raw", &raw), ("user", "app")]), None);
    let spec = "type: kv-v2, mount: secret, path: $NS/db, refreshAfter: 1s, destination: {name: db, create: true}";
    t.deploy(&format!("{LOGIN}{}", request("VaultStaticSecret", "db", spec)));
    let before = t.fingerprint("db");

    Steps::of_migration(&t.sh, "--existing").run_all(&t.sh);
    t.healthy("db");
    assert_eq!(t.fingerprint("db"), before);
    WORLD.vault.put(&format!("{}/db", t.ns), json!({"user": "next"}));
    t.secret_where("db", |data| data["user"] == "next");
    assert_eq!(t.secret("db")["_raw"], raw);
    assert_eq!(t.remade("db"), data(&[("user", "next")]));
}

const WORKLOAD: &str = "---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
";

#[test]
fn the_old_lease_works_until_the_workload_has_restarted_with_a_new_one() {
    let (t, postgres) = (Team::new(), Postgres::start());
    let write = |path: &str, body| WORLD.vault.write(&path.replace("$NS", &t.ns), body);
    write("sys/mounts/$NS", json!({"type": "database"}));
    let url = format!("postgresql://{}:{}@127.0.0.1:{}/postgres", Postgres::USER, Postgres::PASSWORD, postgres.port);
    write(
        "$NS/config/db",
        json!({"plugin_name": "postgresql-database-plugin", "connection_url": url, "allowed_roles": "app"}),
    );
    let statement = r#"CREATE ROLE "{{name}}" LOGIN PASSWORD '{{password}}'"#;
    write("$NS/roles/app", json!({"db_name": "db", "creation_statements": [statement], "default_ttl": "1h"}));
    let reply = WORLD.vault.api.get(&format!("/v1/{}/creds/app", t.ns)).ok();
    let mut old: Data = serde_json::from_value(reply["data"].clone()).unwrap();
    old.insert("_raw".into(), json!(old).to_string());
    WORLD.operators.will_publish(&t.ns, "db", &old, reply["lease_id"].as_str());
    let spec = "mount: $NS, path: creds/app, destination: {name: db, create: true}, \
        rolloutRestartTargets: [{kind: Deployment, name: web}]";
    t.deploy(&format!("{LOGIN}{}{WORKLOAD}", request("VaultDynamicSecret", "db", spec)));
    let uid = t.fingerprint("db")["uid"].take();
    let opens = |data: &Data| postgres.open(&data["username"], &data["password"]);

    let steps = Steps::of_migration(&t.sh, "--existing");
    steps.adopt(&t.sh);
    let new = t.secret("db");
    assert_ne!(new["username"], old["username"]);
    assert_eq!(new["_raw"], json!({"password": new["password"], "username": new["username"]}).to_string());
    for command in &steps.after_adoption {
        if !t.get("Deployment", "web").unwrap()["spec"]["template"].to_string().contains("restartedAt") {
            assert_eq!(opens(&old), Ok(()), "before {command}");
        }
        run_each(&t.sh, std::slice::from_ref(command));
    }
    assert!(opens(&old).is_err() && opens(&new).is_ok());
    assert_eq!((t.fingerprint("db")["uid"].take(), t.secret("db")), (uid, new));
}

#[test]
fn a_certificate_is_renewed_in_place_with_the_same_keys_and_names() {
    let t = Team::new();
    let write = |path: &str, body| {
        WORLD.vault.write(&path.replace("$NS", &t.ns), body).get("data").cloned().unwrap_or_default()
    };
    write("sys/mounts/$NS", json!({"type": "pki"}));
    let root = write("$NS/root/generate/internal", json!({"common_name": "root", "key_type": "ec", "ttl": "48h"}));
    write("$NS/roles/web", json!({"allow_any_name": true, "key_type": "ec"}));
    let reply = write("$NS/issue/web", json!({"common_name": "a.test", "ttl": "1h", "remove_roots_from_chain": true}));
    let as_text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
    let mut old: Data = reply.as_object().unwrap().iter().map(|(key, value)| (key.clone(), as_text(value))).collect();
    let chain = format!("{}\n{}", old["certificate"], old["issuing_ca"]);
    let added = [("tls.crt", &chain), ("tls.key", &old["private_key"]), ("ca.crt", &old["issuing_ca"])];
    old.extend(added.map(|(key, value)| (key.to_owned(), value.clone())));
    old.insert("_raw".into(), reply.to_string());
    WORLD.operators.will_publish(&t.ns, "tls", &old, None);
    let spec = "mount: $NS, role: web, commonName: a.test, altNames: [b.test, c.test], ttl: 1h, \
        destination: {name: tls, create: true, type: kubernetes.io/tls}";
    t.deploy(&format!("{LOGIN}{}", request("VaultPKISecret", "tls", spec)));
    let uid = t.fingerprint("tls")["uid"].take();

    t.sh.run("echo --- >>input.yaml; kubectl get secret tls -o yaml >>input.yaml");
    Steps::of_migration(&t.sh, "--existing").run_all(&t.sh);
    t.healthy("tls");
    assert_eq!(t.fingerprint("tls")["uid"], uid);
    let new = t.remade("tls");
    assert!(new.keys().eq(old.keys()), "{:?}", new.keys());
    assert_eq!(new["tls.crt"], format!("{}\n{}", new["certificate"], old["issuing_ca"]));
    assert!(chains_to(&new["tls.crt"], root["certificate"].as_str().unwrap()) && new["ca.crt"] == old["ca.crt"]);
    let leaf = certificates(&new["tls.crt"]).remove(0);
    let (_, leaf) = x509_parser::parse_x509_certificate(&leaf).unwrap();
    assert_eq!(leaf.subject_alternative_name().unwrap().unwrap().value.general_names.len(), 3);
    assert_eq!(serde_json::from_str::<Value>(&new["_raw"]).unwrap()["expiration"].to_string(), new["expiration"]);
}
