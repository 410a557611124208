//! Values that end: they are replaced in time, and `Ready` is false while one that has ended is published.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{
    leases::{CREDS, database, opens},
    *,
};

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap_or_else(|| panic!("{value} is no time")).parse().unwrap()
}

/// Waits until a gauge of one SecretSource has this time as its value.
#[track_caller]
fn wait_for_gauge(t: &Tenant, metric: &str, name: &str, expected: Timestamp) {
    let series = format!("secretsource_{metric}{{namespace=\"{}\",name=\"{name}\"", t.ns);
    eventually(&series, || {
        let reply = t.controller().http.get("/metrics").ok();
        let line = reply.as_str().unwrap().lines().find(|line| line.starts_with(&series)).unwrap_or_default();
        ensure(line.ends_with(&format!(" {}", expected.as_second())), line)
    });
}

#[test]
fn a_static_role_is_read_again_when_its_ttl_ends_and_stays_ready_while_vault_rotates() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let user = t.vault.api.get(&t.text("/v1/$NS/creds/app")).ok()["data"]["username"].take();
    t.write("$NS/config/db", "{allowed_roles: '*'}");
    t.write("$NS/static-roles/fixed", &format!("{{db_name: db, username: {user}, rotation_period: 6s}}"));
    t.vault.admit(&t.ns, &t.ns);
    t.source("db", "{refreshInterval: 1000d, sources: {db: {vaultLease: {path: $NS/static-creds/fixed}}}}");

    let mut working = BTreeSet::new();
    eventually("a second password that works", || {
        let data = data_of(&t.get("Secret", "db")?);
        opens(&postgres, &data)?;
        working.insert(data["password"].clone());
        ensure(working.len() == 2, working.len())
    });
    assert!(t.list("Event").iter().all(|event| event["reason"] != "Expired"));

    t.write("sys/policies/acl/$NS", r#"{policy: 'path "none" {capabilities = ["read"]}'}"#);
    assert_eq!(t.complaint("db", &["source db expired"])["type"], "Ready");
}

#[test]
fn the_ttl_of_a_kv_secret_is_no_end() {
    let t = Tenant::new();
    t.write("sys/mounts/$NS", "{type: kv}");
    t.write("$NS/db", "{password: a, ttl: 1}");
    t.reader("db", "$NS/db");
    t.wait_for_requests("$NS/db", 4);
    let source = t.caught_up("db");
    assert!(condition_of(&source, "Ready").is_some() && source["status"]["leases"].is_null(), "{source}");
}

#[test]
fn an_ssh_certificate_is_replaced_because_of_its_end_and_one_from_kv_ends_readiness() {
    let t = Tenant::new();
    let dir = scratch("ssh");
    let ssh_keygen = |args: &[&str]| run(command(tool("ssh-keygen")).current_dir(&dir).env("TZ", "UTC").args(args));
    let end_of = |data: &Data| -> Timestamp {
        std::fs::write(dir.join("id-cert.pub"), &data["signed_key"]).unwrap();
        let text = ssh_keygen(&["-L", "-f", "id-cert.pub"]);
        let validity = text.lines().find(|line| line.contains("Valid: from")).unwrap();
        format!("{}Z", validity.rsplit(' ').next().unwrap()).parse().unwrap()
    };
    ssh_keygen(&["-q", "-t", "ed25519", "-N", "", "-f", "id"]);
    let public_key = std::fs::read_to_string(dir.join("id.pub")).unwrap();
    t.write("sys/mounts/$NS", "{type: ssh}");
    t.write("$NS/config/ca", "{generate_signing_key: true, key_type: ed25519}");
    for (name, ttl) in [("short", "6s"), ("long", "1h")] {
        let role = format!("{{key_type: ca, allow_user_certificates: true, allowed_users: app, ttl: {ttl}}}");
        t.write(&format!("$NS/roles/{name}"), &role);
        let parameters = json!({"public_key": public_key, "valid_principals": "app"});
        let source = format!("{{vaultLease: {{path: $NS/sign/{name}, parameters: {parameters}}}}}");
        t.source(name, &format!("{{refreshInterval: 1000d, sources: {{ssh: {source}}}}}"));
    }
    let first = t.secret("short");
    t.vault.put(&t.text("$NS/ssh"), json!({"signed_key": first["signed_key"]}));
    t.reader("copy", "secret/$NS/ssh");

    let second = t.secret_where("short", |data| *data != first);
    assert!(end_of(&second) > end_of(&first));
    assert_eq!(time(&t.ready("long")["status"]["leases"][0]["notAfter"]), end_of(&t.secret("long")));
    assert_eq!(t.complaint("copy", &["source kv expired"])["reason"], "Expired");
    assert_eq!(t.audited("$NS/sign/long").len(), 1);
}

#[test]
fn the_status_and_the_metrics_give_the_end_of_what_an_immutable_secret_holds() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let policy = r#"path "$NS*" {capabilities = ["read", "update"]} path "secret/*" {capabilities = ["read"]}"#;
    t.write("sys/policies/acl/$NS", &json!({"policy": policy}).to_string());
    let authority = Authority::new("root");
    let put_pair = |pair: &Pair| t.vault.put(&t.text("$NS/pair"), json!({"cert": pair.cert, "key": pair.key}));
    put_pair(&authority.issue(&["a"]));
    t.reader("copy", "secret/$NS/pair");
    t.source("db", &format!("{{sources: {{db: {{vaultLease: {{path: {CREDS}}}}}}}}}"));
    t.source("own", "{sources: {tls: {certificate: {services: [a], duration: 1d}}}}");

    let cases = [
        ("copy", "certificates", "certificate_expiry_timestamp_seconds"),
        ("db", "leases", "lease_expiry_timestamp_seconds"),
        ("own", "certificates", "certificate_expiry_timestamp_seconds"),
    ];
    let end = |source: &Value, list: &str| time(&source["status"][list][0]["notAfter"]);
    let published = cases.map(|(name, list, _)| end(&t.ready(name), list));
    for (name, ..) in cases {
        t.patch("Secret", name, json!({"immutable": true}));
    }
    // Each gets a successor that ends later.
    put_pair(&authority.pair);
    t.write("$NS/roles/app", "{default_ttl: 2h}");
    t.annotate("db", "rotate.db", "1");
    t.patch("SecretSource", "own", json!({"spec": {"sources": {"tls": {"certificate": {"duration": "2d"}}}}}));
    for ((name, list, metric), published) in cases.into_iter().zip(published) {
        t.complaint(name, &["immutable"]);
        assert_eq!(end(&t.caught_up(name), list), published, "{name}");
        wait_for_gauge(&t, metric, name, published);
    }
    opens(&postgres, &t.secret("db")).unwrap();

    for ((name, list, _), published) in cases.into_iter().zip(published) {
        t.delete("Secret", name);
        t.wait("SecretSource", name, |source| end(source, list) > published);
    }
}

#[test]
fn ready_ends_with_the_lease_that_an_immutable_or_suspended_secret_holds() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 8s, max_ttl: 8s");
    for name in ["locked", "paused"] {
        t.source(name, &format!("{{sources: {{db: {{vaultLease: {{path: {CREDS}}}}}}}}}"));
        t.ready(name);
    }
    t.patch("Secret", "locked", json!({"immutable": true}));
    t.patch("SecretSource", "paused", json!({"spec": {"suspend": true}}));
    assert_eq!(t.complaint("locked", &["source db expired"])["type"], "Ready");
    assert_eq!(t.complaint("paused", &["suspend"])["type"], "Ready");
    eventually("the lease to end", || ensure(opens(&postgres, &t.secret("locked")).is_err(), "it works"));

    t.delete("Secret", "locked");
    t.healthy("locked");
    eventually("working credentials", || opens(&postgres, &t.secret("locked")));
}
