//! Credentials from Vault's database engine, tried against a real PostgreSQL.

use super::{
    front::{Act, Front},
    *,
};
use crate::restores::{copy_of, create};

pub const CREDS: &str = "$NS/creds/app";
const SPEC: &str = "rotation: {settle: 2s}, sources: {db: {vaultLease: {path: $NS/creds/app}}}";

/// Mounts the database engine at `$NS`, with the role `app`.
pub fn database(t: &Tenant, ttls: &str) -> Postgres {
    let postgres = Postgres::start();
    t.write("sys/mounts/$NS", "{type: database}");
    let url = format!("postgresql://{{{{username}}}}:{{{{password}}}}@127.0.0.1:{}/postgres", postgres.port);
    let config = json!({
        "plugin_name": "postgresql-database-plugin",
        "connection_url": url,
        "username": Postgres::USER,
        "password": Postgres::PASSWORD,
        "allowed_roles": "app",
    });
    t.write("$NS/config/db", &config.to_string());
    let create = r#"CREATE ROLE "{{name}}" LOGIN PASSWORD ''{{password}}'' VALID UNTIL ''{{expiration}}''"#;
    t.write("$NS/roles/app", &format!("{{db_name: db, creation_statements: ['{create}'], {ttls}}}"));
    let revoke = json!({"capabilities": ["update"], "allowed_parameters": {"lease_id": [t.text("$NS/creds/app/*")]}});
    let policy = json!({"path": {t.text(CREDS): {"capabilities": ["read"]}, "sys/leases/revoke": revoke}});
    t.write("sys/policies/acl/$NS", &json!({"policy": policy.to_string()}).to_string());
    postgres
}

pub fn opens(postgres: &Postgres, data: &Data) -> Result<(), String> {
    postgres.open(&data["username"], &data["password"])
}

/// Opens the database with what the Secret holds, over and over, until that is the `count`th user.
#[track_caller]
fn use_until(t: &Tenant, postgres: &Postgres, users: &mut Vec<Data>, count: usize) {
    while users.len() < count {
        eventually("new credentials", || {
            let data = t.secret("db");
            // Credentials that were replaced while a busy machine started psql prove nothing.
            if let Err(error) = opens(postgres, &data) {
                assert_ne!(t.secret("db"), data, "the published credentials do not work: {error}");
            }
            ensure(users.last() != Some(&data), "the same")?;
            users.push(data);
            Ok(())
        });
    }
}

#[test]
fn leased_credentials_open_postgresql_at_every_moment_across_short_leases_and_a_restart() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 9s, max_ttl: 14s");
    t.source("db", &format!("{{{SPEC}}}"));
    let mut users = vec![];
    use_until(&t, &postgres, &mut users, 2);
    assert!(!t.audited("sys/leases/renew").is_empty());
    std::thread::scope(|scope| {
        scope.spawn(|| t.controller().restart());
        use_until(&t, &postgres, &mut users, 4);
    });
    assert_eq!(t.audited(CREDS).len(), 4);
    assert!(opens(&postgres, &users[0]).is_err());
    assert!(!t.controller().log().contains(&users[0]["password"]));
}

#[test]
fn new_credentials_come_before_the_token_that_made_the_lease_ends_also_after_a_restart() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    t.write("auth/$NS/role/$NS", "{token_ttl: 12s, token_max_ttl: 15s}");
    t.source("db", &format!("{{{SPEC}}}"));
    let mut users = vec![];
    use_until(&t, &postgres, &mut users, 2);
    t.controller().restart();
    use_until(&t, &postgres, &mut users, 3);

    for secret in t.list("Secret") {
        assert!(data_of(&secret).values().all(|value| !value.contains("hvs.")), "a Vault token is in a Secret");
    }
}

#[test]
fn one_read_serves_all_keys_and_neither_a_restart_nor_a_new_connection_costs_the_lease() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let spec = |extra: &str| {
        let secrets = "{include: [db]}, {name: url, data: {url: {template: '{{ db.username }}:{{ db.password }}'}}}";
        format!("{{{SPEC}, refreshInterval: 1s, deletionPolicy: Delete, secrets: [{secrets}, {extra}]}}")
    };
    t.source("db", &spec(""));
    let data = t.secret("db");
    assert_eq!(t.secret("url")["url"], format!("{}:{}", data["username"], data["password"]));

    t.connection("{allowPlaintext: true}");
    t.reader("other", "$NS/none");
    t.wait_for_requests("auth/$NS/login", 2);
    assert!(t.controller().terminate().success());
    assert_eq!(t.tokens(), 1, "only the token behind the lease is left");
    t.controller().restart();
    t.source("db", &spec("{name: late, include: [db]}"));
    assert_eq!(t.secret("late"), data);
    opens(&postgres, &data).unwrap();
    assert_eq!(t.audited(CREDS).len(), 1);

    t.delete("SecretSource", "db");
    eventually("the lease to be revoked", || ensure(opens(&postgres, &data).is_err(), "it works"));
}

#[test]
fn the_old_lease_is_revoked_only_after_the_workload_has_rolled_out() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    t.apply(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, template: {
          metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: db}}]}]}}}}",
    );
    t.source("db", &format!("{{{}, restart: [{{kind: Deployment, name: app}}]}}", SPEC.replace("2s", "0s")));
    let old = t.secret("db");
    t.healthy("db");
    t.annotate("db", "rotate.db", "1");
    let new = t.secret_where("db", |data| *data != old);
    let deployment = t.wait("Deployment", "app", |app| app["spec"]["template"]["metadata"]["annotations"].is_object());
    // Two refreshes of another source show that the controller has had its chances.
    t.reader("clock", "secret/$NS/none");
    t.wait_for_requests("sys/internal/ui/mounts/secret", 3);
    opens(&postgres, &old).unwrap();

    let generation = &deployment["metadata"]["generation"];
    let done = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    t.patch("Deployment", "app/status", json!({"status": done}));
    eventually("the old lease to be revoked", || ensure(opens(&postgres, &old).is_err(), "it works"));
    opens(&postgres, &new).unwrap();
}

#[test]
fn the_old_lease_outlives_the_pods_that_are_still_terminating() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    t.apply(
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app}, spec: {selector: {matchLabels: {a: b}}, template: {
          metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: db}}]}]}}}}",
    );
    t.source("db", &format!("{{{}, restart: [{{kind: Deployment, name: app}}]}}", SPEC.replace("2s", "0s")));
    let old = t.secret("db");
    t.healthy("db");
    t.annotate("db", "rotate.db", "1");
    let deployment = t.wait("Deployment", "app", |app| app["spec"]["template"]["metadata"]["annotations"].is_object());

    // With a node and no kubelet, a deleted Pod stays terminating. Only the one called `old` must be waited for.
    let template = &deployment["spec"]["template"];
    for (name, mut metadata) in [
        ("old", json!({"labels": {"a": "b"}})),
        ("new", template["metadata"].clone()),
        ("stranger", json!({"labels": {"a": "c"}})),
    ] {
        metadata["name"] = json!(name);
        let spec = json!({"nodeName": "node", "containers": template["spec"]["containers"]});
        t.try_apply(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).ok();
        t.delete("Pod", name);
    }
    let generation = &deployment["metadata"]["generation"];
    let done = json!({"observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1});
    t.patch("Deployment", "app/status", json!({"status": done}));
    // A status is written only when every task has answered, so a revocation would have come before it.
    t.caught_up("db");
    opens(&postgres, &old).unwrap();

    t.patch("Pod", "old/status", json!({"status": {"phase": "Succeeded"}}));
    eventually("the old lease to be revoked", || ensure(opens(&postgres, &old).is_err(), "it works"));
}

#[test]
fn a_lease_is_not_revoked_while_its_secret_waits_for_a_certificate_of_a_held_rotation() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    // An adopted CA has no key, so a first certificate from it takes a rotation, which the Secret `trust` will hold.
    t.put_secret("db", &[("ca.crt", &Authority::new("adopted").pair.cert)]);
    let spec = |sources: &str, keys: &str| {
        format!(
            "
adopt: IfPresent
rotation: {{settle: 0s}}
sources: {{db: {{vaultLease: {{path: {CREDS}}}}}, root: {{ca: {{}}}}, {sources}}}
secrets:
  - {{name: db, include: [db], data: {{ca.crt: {{from: root, field: ca.crt}}, {keys}}}}}
  - {{name: trust, data: {{ca.crt: {{from: root, field: ca.crt}}}}}}"
        )
    };
    t.source("db", &spec("", ""));
    t.healthy("db");
    let old = t.secret("db");
    t.patch("Secret", "trust", json!({"immutable": true}));
    t.source("db", &spec("tls: {certificate: {issuer: root, services: [a]}}", "cert: {from: tls, field: tls.crt}"));
    t.secret_where("db", |data| certificates(&data["ca.crt"]).len() == 2);
    t.annotate("db", "rotate.db", "1");
    t.wait_for_requests(CREDS, 2);
    assert_eq!(t.caught_up("db")["status"]["phase"], "Trusting");
    let held = t.secret("db");
    assert_eq!(held["username"], old["username"]);
    opens(&postgres, &held).unwrap();

    t.delete("Secret", "trust");
    opens(&postgres, &t.secret_where("db", |data| data.contains_key("cert"))).unwrap();
    eventually("the old lease to be revoked", || ensure(opens(&postgres, &old).is_err(), "it works"));
}

#[test]
fn a_rotation_gets_a_new_lease_through_the_cache_of_vault_proxy() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let (config, address) = (scratch("proxy").join("proxy.json"), format!("127.0.0.1:{}", free_port()));
    let settings = json!({
        "vault": {"address": t.vault.api.url},
        "cache": {},
        "listener": [{"tcp": {"address": address, "tls_disable": true}}],
    });
    std::fs::write(&config, settings.to_string()).unwrap();
    let mut proxy = command(tool("vault"));
    proxy.args(["proxy", "-config"]).arg(&config);
    let (mut proxy, api) = (Process::spawn_quiet(proxy), Api::new(&format!("http://{address}"), None, ""));
    proxy.wait_until(|| api.get("/v1/sys/health").result().map(drop));
    t.connection(&json!({"address": api.url}).to_string());

    for name in ["db", "other"] {
        t.source(name, &format!("{{{}}}", SPEC.replace("2s", "0s")));
        t.healthy(name);
    }
    let (old, other) = (t.secret("db"), t.secret("other"));
    t.annotate("db", "rotate.db", "1");
    eventually("the old lease to be revoked", || ensure(opens(&postgres, &old).is_err(), "it works"));
    opens(&postgres, &t.secret("db")).unwrap();
    opens(&postgres, &other).unwrap();
}

#[test]
fn a_cache_that_gives_the_same_lease_again_is_reported_and_the_lease_is_kept() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let (front, path) = (Front::start(&t.vault, None), t.text("/v1/$NS/creds/app"));
    let cached = t.vault.api.get(&path).ok().to_string();
    front.script(move |seen| if seen.target == path { Act::Answer(200, cached.clone()) } else { Act::Pass });
    t.connection(&json!({"address": front.url}).to_string());
    t.source("db", &format!("{{{}}}", SPEC.replace("2s", "0s")));
    t.healthy("db");
    let old = t.secret("db");
    t.annotate("db", "rotate.db", "1");
    assert_eq!(t.complaint("db", &["the lease that is in use"])["type"], "Degraded");
    opens(&postgres, &old).unwrap();

    front.always(Act::Pass);
    opens(&postgres, &t.secret_where("db", |data| *data != old)).unwrap();
}

#[test]
fn a_request_that_mints_is_not_repeated_on_the_spot_and_an_outage_never_blocks_deletion() {
    let t = Tenant::new();
    let _postgres = database(&t, "default_ttl: 1h");
    let front = Front::start(&t.vault, None);
    let mut lost = false;
    front.script(move |seen| match seen.target.contains("/creds/") && !seen.target.contains("/sys/") {
        true if !std::mem::replace(&mut lost, true) => Act::Lose,
        _ => Act::Pass,
    });
    t.connection(&json!({"address": front.url}).to_string());
    t.source("db", &format!("{{{SPEC}, deletionPolicy: Delete}}"));
    // A retry on the spot would have hidden the failure.
    t.event("db", "HTTP 504");
    t.healthy("db");

    front.always(Act::Answer(503, r#"{"errors": ["Vault is sealed"]}"#.into()));
    t.delete("SecretSource", "db");
    eventually("the SecretSource to go", || ensure(!t.exists("SecretSource", "db"), "it exists"));
}

#[test]
fn a_lease_id_planted_in_the_state_is_neither_renewed_nor_revoked() {
    let t = Tenant::new();
    let _postgres = database(&t, "default_ttl: 1h");
    t.write("$NS/config/db", "{allowed_roles: '*'}");
    t.write("$NS/roles/other", r#"{db_name: db, creation_statements: ['CREATE ROLE "{{name}}"']}"#);
    t.write("sys/policies/acl/$NS", r#"{policy: 'path "*" {capabilities = ["read", "update"]}'}"#);
    let foreign = t.vault.api.get(&t.text("/v1/$NS/creds/other")).ok()["lease_id"].take();
    t.source("db", &format!("{{{}}}", SPEC.replace("2s", "0s")));
    let foreign = foreign.as_str().unwrap();
    t.healthy("db");

    for due_for_renewal in [false, true] {
        t.controller().kill();
        let (old, state) = (t.secret("db"), t.secret("db-secretsource-state")["state"].clone());
        let own = t.leases(CREDS).into_iter().find(|id| state.contains(id)).unwrap();
        let mut forged = state.replace(&own, foreign);
        if due_for_renewal {
            // The lease seems to have been granted for far longer than is left of it.
            forged = forged.replace(r#""seconds":"#, r#""seconds":9"#);
        } else {
            t.annotate("db", "rotate.db", "1");
        }
        t.patch("Secret", "db-secretsource-state", json!({"stringData": {"state": forged}}));
        t.controller().restart();
        t.secret_where("db", |data| *data != old);
        t.secret_where("db-secretsource-state", |data| !data["state"].contains(foreign));
    }
    assert_eq!(t.audited("sys/leases").len(), 0);
    assert_eq!(t.leases("$NS/creds/other").len(), 1);
}

#[test]
fn a_static_role_is_quiet_until_vault_rotates_it() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let user = t.vault.api.get(&t.text("/v1/$NS/creds/app")).ok()["data"]["username"].take();
    t.write("$NS/config/db", "{allowed_roles: '*'}");
    t.write("$NS/static-roles/fixed", &format!("{{db_name: db, username: {user}, rotation_period: 1h}}"));
    t.vault.admit(&t.ns, &t.ns);
    t.source("db", "{refreshInterval: 1s, sources: {db: {vaultLease: {path: $NS/static-creds/fixed}}}}");
    let first = t.secret("db");
    t.wait_for_requests("$NS/static-creds", 4);
    assert_eq!(t.secret("db"), first);

    t.write("$NS/rotate-role/fixed", "{}");
    opens(&postgres, &t.secret_where("db", |data| data["password"] != first["password"])).unwrap();
}

#[test]
fn a_refresh_asks_once_for_a_reply_without_a_lease_that_is_new_each_time() {
    let t = Tenant::new();
    let front = Front::start(&t.vault, None);
    let (path, mut count) = (t.text("/v1/$NS/token"), 0);
    // As the access tokens of a cloud engine are.
    front.script(move |seen| {
        count += u32::from(seen.target == path);
        let reply = json!({"lease_id": "", "lease_duration": 0, "renewable": false, "data": {"token": count}});
        if seen.target == path { Act::Answer(200, reply.to_string()) } else { Act::Pass }
    });
    t.write("sys/mounts/$NS", "{type: totp}");
    t.connection(&json!({"address": front.url}).to_string());
    t.source("cloud", "{refreshInterval: 1000d, sources: {cloud: {vaultLease: {path: $NS/token}}}}");
    assert_eq!(t.secret("cloud")["token"], "1");
    t.annotate("cloud", "refresh", "now");
    t.secret_where("cloud", |data| data["token"] != "1");
    t.controller().restart();
    t.patch("SecretSource", "cloud", json!({"spec": {"refreshInterval": "999d"}}));
    t.healthy("cloud");
    assert_eq!(t.secret("cloud")["token"], "2");
}

#[test]
fn a_lease_that_is_revoked_with_its_token_is_replaced_at_the_next_refresh() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 24h");
    t.source("db", &format!("{{{SPEC}, refreshInterval: 1s}}"));
    t.source("slow", &format!("{{{SPEC}, refreshInterval: 1000d}}"));
    let old = ["db", "slow"].map(|name| t.secret(name));
    ["db", "slow"].iter().for_each(|name| t.healthy(name));
    t.wait_for_requests("sys/leases/lookup", 1);
    let written = t.controller().writes().len();
    t.wait_for_requests("sys/leases/lookup", 3);
    assert_eq!(t.controller().writes().len(), written);

    t.write("sys/leases/revoke-prefix/auth/$NS/login", "{}");
    opens(&postgres, &t.secret_where("db", |data| *data != old[0])).unwrap();
    eventually("the old leases to go", || ensure(t.leases(CREDS).len() == 1, "they are there"));
    t.annotate("slow", "refresh", "1");
    opens(&postgres, &t.secret_where("slow", |data| *data != old[1])).unwrap();
    assert_eq!(t.audited(CREDS).len(), 4);
}

#[test]
fn a_post_without_a_lease_is_repeated_before_its_expiration_and_not_at_each_refresh() {
    let t = Tenant::new();
    t.write("sys/mounts/$NS", "{type: pki}");
    t.write("$NS/root/generate/internal", "{common_name: root, key_type: ec, ttl: 24h}");
    for (name, ttl) in [("long", "1h"), ("short", "4s")] {
        t.write(&format!("$NS/roles/{name}"), &format!("{{allow_any_name: true, key_type: ec, ttl: {ttl}}}"));
        let source = format!("{{vaultLease: {{path: $NS/issue/{name}, parameters: {{common_name: a}}}}}}");
        t.source(name, &format!("{{refreshInterval: 1s, sources: {{pair: {source}}}}}"));
    }
    t.secret("long");
    t.annotate("long", "refresh", "1");
    let first = t.secret("short");
    t.secret_where("short", |data| data["private_key"] != first["private_key"]);
    assert_eq!(t.audited("$NS/issue/long").len(), 1);
}

#[test]
fn a_copy_restored_into_another_namespace_takes_a_lease_of_its_own_and_never_touches_the_originals() {
    let original = Tenant::of(Sandbox::cluster_wide(), Vault::shared());
    let postgres = database(&original, "default_ttl: 1h");
    // The copy has the very same rights in Vault, so only the controller can keep it from the original's lease.
    original.write("auth/$NS/role/$NS", "{bound_service_account_namespaces: '*'}");
    let spec = original.text(
        "
vaultAuth: {connection: $NS, role: $NS}
deletionPolicy: Delete
rotation: {settle: 0s}
sources: {db: {vaultLease: {path: $NS/creds/app}}}",
    );
    original.source("db", &spec);
    original.ready("db");
    let (credentials, leases) = (original.secret("db"), original.leases("$NS/creds/app"));

    let copy = original.neighbour();
    create(&copy, &copy_of(&original, "Secret", "db-secretsource-state")).ok();
    copy.source("db", &spec);
    copy.ready("db");
    let own = copy.secret("db");
    assert_ne!(own["username"], credentials["username"]);
    opens(&postgres, &own).unwrap();

    copy.delete("SecretSource", "db");
    eventually("only the original's lease", || {
        let alive = original.leases("$NS/creds/app");
        ensure(alive == leases, format_args!("{alive:?}"))
    });
    opens(&postgres, &credentials).unwrap();
}
