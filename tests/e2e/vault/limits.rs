//! Tokens and secret ids that may be used only so often, tokens that are gone, and quotas on requests.

use super::{
    front::{Act, Front},
    leases::{database, opens},
    logins::{SHARED, app_role, new_token, switch_to},
    *,
};

const LEASE: &str = "{refreshInterval: 1s, sources: {db: {vaultLease: {path: $NS/creds/app}}}}";

#[test]
fn other_reads_never_spend_the_last_use_of_a_token_that_holds_a_lease() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    t.write("sys/policies/acl/$NS-kv", r#"{policy: 'path "secret/data/$NS/*" {capabilities = ["read"]}'}"#);
    t.write("auth/$NS/role/$NS", "{token_num_uses: 1, token_policies: [$NS, $NS-kv]}");
    t.put("first");
    t.reader("kv", "secret/$NS/db");
    t.source("db", LEASE);
    t.complaint("db", &["token_num_uses"]);
    t.follows("kv");

    t.write("auth/$NS/role/$NS", "{token_num_uses: 4}");
    t.controller().restart();
    let data = t.secret("db");
    t.wait_for_requests("auth/$NS/login", t.logins() + 3);
    assert_eq!(t.secret("db"), data);
    opens(&postgres, &data).unwrap();
    t.healthy("kv");
}

#[test]
fn a_mistyped_path_spends_no_use_of_a_secret_id() {
    let t = Tenant::new();
    app_role(&t);
    let secret_id = t.write("auth/$NS-approle/role/r/secret-id", "{num_uses: 2}")["data"]["secret_id"].take();
    t.credential(json!({"secret-id": secret_id}));
    switch_to(&t, &format!("{{appRole: {{mount: $NS-approle, roleId: id, {SHARED}}}}}"));
    t.connection("{allowedPaths: ['secret/*']}");
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.reader("typo", "secret/mistyped-$NS/db");
    t.complaint("typo", &["permission denied"]);
    // By then the token is older than the 5 s after which other methods log in again.
    t.wait_for_requests("secret/data/mistyped-$NS", 9);
    assert_eq!(t.audited("auth/$NS-approle/login").len(), 1);

    t.controller().restart();
    t.follows("db");
}

/// OpenBao, and Vault from before 2024, deny a revoked token in the same words as a path without a policy.
#[test]
fn a_revoked_token_is_noticed_although_the_server_only_says_permission_denied() {
    let t = Tenant::new();
    let postgres = database(&t, "default_ttl: 1h");
    let front = Front::start(&t.vault, None);
    front.always(Act::PassWithPlainDenials);
    t.connection(&json!({"address": front.url}).to_string());
    t.controller().restart();
    t.source("db", LEASE);
    let first = t.secret("db");
    t.write("sys/leases/revoke-prefix/auth/$NS/login", "{}");
    opens(&postgres, &t.secret_where("db", |data| *data != first)).unwrap();

    // A token without the default policy may not look itself up, and is not taken for dead because of that.
    let token = new_token(&t, "no_default_policy: true");
    t.credential(json!({"token": token}));
    switch_to(&t, &format!("{{token: {{{SHARED}}}}}"));
    t.connection("{allowedPaths: ['$NS/*']}");
    t.source("denied", "{refreshInterval: 1s, sources: {db: {vaultLease: {path: $NS/creds/other}}}}");
    t.complaint("denied", &["permission denied"]);
    t.write("auth/token/revoke", &json!({"token": token}).to_string());
    t.complaint("db", &["invalid or expired"]);
}

#[test]
fn a_path_is_left_alone_for_as_long_as_its_quota_asks_and_others_go_on() {
    let t = Tenant::of(Sandbox::new(), Vault::start());
    t.put("first");
    t.vault.put(&t.text("$NS/busy"), json!({"v": "busy"}));
    t.write("sys/quotas/config", "{enable_rate_limit_response_headers: true, enable_rate_limit_audit_logging: true}");
    t.write("sys/quotas/rate-limit/busy", "{path: secret/data/$NS/busy, rate: 1, interval: 1h}");
    let start = std::time::Instant::now();
    t.reader("busy", "secret/$NS/busy");
    t.reader("db", "secret/$NS/db");
    t.complaint("busy", &["HTTP 429"]);
    for _ in 0..3 {
        t.follows("db");
    }
    let log = std::fs::read_to_string(t.vault.dir.join("audit.log")).unwrap();
    let refusals = log.lines().filter(|line| line.contains("rate limit quota exceeded")).count();
    // A wait is cut to a minute.
    let allowed = 1 + start.elapsed().as_secs() as usize / 60;
    assert!((1..=allowed).contains(&refusals), "{refusals} requests were refused in {:?}", start.elapsed());
    assert_eq!(t.secret("busy")["v"], "busy");
}
