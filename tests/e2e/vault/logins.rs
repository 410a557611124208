//! Getting, sharing, renewing and giving up tokens.

use super::{front::Front, *};

pub(super) const SHARED: &str = "secretRef: {namespace: $NS, name: login}";

/// Replaces the connection's method by one with a single identity.
pub(super) fn switch_to(t: &Tenant, method: &str) {
    let mut auth = json!({"kubernetes": null, "jwt": null, "appRole": null, "cert": null, "token": null});
    auth.as_object_mut().unwrap().extend(yaml(method).as_object().unwrap().clone());
    t.connection(&json!({"auth": auth, "allowedPaths": ["secret/{namespace}/*"]}).to_string());
}

pub(super) fn new_token(t: &Tenant, settings: &str) -> String {
    let created = t.write("auth/token/create-orphan", &format!("{{policies: [$NS], {settings}}}"));
    created["auth"]["client_token"].as_str().unwrap().into()
}

fn is_alive(t: &Tenant, token: &str) -> bool {
    t.vault.api.with_token(token).get("/v1/auth/token/lookup-self").status == 200
}

/// Makes an AppRole with the role id `id`, and returns a secret id.
pub(super) fn app_role(t: &Tenant) -> Value {
    t.write("sys/auth/$NS-approle", "{type: approle}");
    t.write("auth/$NS-approle/role/r", "{token_policies: $NS, role_id: id}");
    t.write("auth/$NS-approle/role/r/secret-id", "{}")["data"]["secret_id"].take()
}

#[test]
fn each_method_logs_in_over_tls_and_a_changed_connection_needs_no_restart() {
    let t = Tenant::of(Sandbox::new(), Vault::start_tls());
    let reads_through = |mount: &str| {
        eventually(&format!("a read by way of {mount}"), || {
            let last = t.audited("secret/data/$NS/db").pop().unwrap_or_default()["auth"]["display_name"].take();
            let login = t.audited("auth/").pop().unwrap_or_default()["response"].take();
            ensure(last.as_str().is_some_and(|name| name.starts_with(&t.text(mount))), format!("{last}, {login}"))
        });
        t.follows("db");
    };
    t.put("first");
    t.reader("db", "secret/$NS/db");
    // The mount has no keys of its own, so only the TokenReview API can have vouched for this.
    reads_through("$NS-$NS-default");

    t.write("sys/auth/$NS-jwt", "{type: jwt}");
    let signer = std::fs::read_to_string(t.cluster.dir.join("sa.crt")).unwrap();
    t.write("auth/$NS-jwt/config", &json!({"jwt_validation_pubkeys": [signer]}).to_string());
    let bound = "bound_subject: 'system:serviceaccount:$NS:default', bound_audiences: [other]";
    t.write("auth/$NS-jwt/role/r-$NS", &format!("{{role_type: jwt, user_claim: sub, token_policies: $NS, {bound}}}"));
    switch_to(&t, "{jwt: {mount: $NS-jwt, role: 'r-{namespace}', audience: other}}");
    reads_through("$NS-jwt");
    eventually("the first token to be revoked", || ensure(t.tokens() == 0, t.tokens()));

    let (clients, token) = (Authority::new("clients"), new_token(&t, "display_name: supplied"));
    let client = clients.issue(&["controller"]);
    t.credential(json!({"secret-id": app_role(&t), "tls.crt": client.cert, "tls.key": client.key, "token": token}));
    switch_to(&t, &format!("{{appRole: {{mount: $NS-approle, roleId: id, {SHARED}}}}}"));
    reads_through("$NS-approle");

    t.write("sys/auth/$NS-cert", "{type: cert}");
    for role in ["a", "chosen", "z"] {
        let settings = json!({"certificate": clients.pair.cert, "token_policies": t.ns});
        t.write(&format!("auth/$NS-cert/certs/{role}"), &settings.to_string());
    }
    switch_to(&t, &format!("{{cert: {{mount: $NS-cert, role: chosen, {SHARED}}}}}"));
    reads_through("$NS-cert-chosen");

    switch_to(&t, &format!("{{token: {{{SHARED}}}}}"));
    reads_through("token-supplied");
}

#[test]
fn the_private_ca_is_checked_and_a_proxy_is_used_for_https() {
    let vault = Vault::start_tls();
    let proxy = Front::start(&vault, None);
    let sandbox = Sandbox::on(Cluster::shared());
    // The API server is reached as 127.0.0.1, so only `localhost` goes through the proxy.
    let sandbox = sandbox.with_controller(|launch| launch.env("HTTPS_PROXY", &proxy.url).env("NO_PROXY", "127.0.0.1"));
    let t = Tenant::of(sandbox, vault);
    let trust = |pem: &str| {
        t.try_apply(
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ca"}, "data": {"ca.crt": pem}}),
        )
        .ok()
    };
    t.put("first");
    t.connection("{caBundle: null, caBundleRef: {kind: ConfigMap, namespace: $NS, name: ca}}");
    t.reader("db", "secret/$NS/db");
    t.complaint("db", &[&t.text("ConfigMap $NS/ca does not exist")]);
    trust(&Authority::new("stranger").pair.cert);
    t.complaint("db", &["certificate is not trusted"]);
    assert_eq!(t.logins(), 0);
    trust(t.vault.ca.as_ref().unwrap());
    t.follows("db");
    assert!(proxy.seen().is_empty());

    t.connection(&json!({"address": t.vault.api.url.replace("127.0.0.1", "localhost")}).to_string());
    eventually("a tunnel", || ensure(proxy.seen().iter().any(|seen| seen.method == "CONNECT"), "none"));
    t.follows("db");
}

#[test]
fn two_hundred_cold_sources_make_one_login_one_mount_look_up_and_one_read_a_path() {
    let t = Tenant::of(Sandbox::on(Cluster::shared()), Vault::shared());
    for path in 0..20 {
        t.vault.put(&t.text(&format!("$NS/p{path}")), json!({"v": path}));
    }
    for i in 0..200 {
        let spec = format!("{{refreshInterval: 1000d, sources: {{kv: {{vault: {{path: secret/$NS/p{}}}}}}}}}", i % 20);
        t.source(&format!("s{i}"), &spec);
    }
    let mut controller = t.launch().flag("--log-level=info").start();
    for i in 0..200 {
        assert_eq!(t.secret(&format!("s{i}"))["v"], (i % 20).to_string());
    }
    assert_eq!(t.logins(), 1);
    assert_eq!(t.audited("sys/internal/ui/mounts").len(), 1);
    assert_eq!(t.audited("secret/data/$NS").len(), 20);

    assert_eq!(t.tokens(), 1);
    assert!(controller.terminate().success());
    assert_eq!(t.tokens(), 0, "the token outlived the controller");
}

/// The most logins that waits of `first` seconds, doubling each time, allow since `start`.
fn doubling(first: f64, start: std::time::Instant) -> usize {
    1 + (start.elapsed().as_secs_f64() / first + 1.0).log2() as usize
}

#[test]
fn neither_a_denied_path_nor_a_failing_login_causes_a_storm() {
    let (start, t) = (std::time::Instant::now(), Tenant::new());
    t.put("first");
    t.reader("db", "secret/$NS/db");
    for i in 0..10 {
        t.reader(&format!("denied{i}"), &format!("secret/other/{i}"));
        t.source(&format!("roleless{i}"), "{vaultAuth: {role: none}, sources: {kv: {vault: {path: secret/$NS/db}}}}");
    }
    let role = format!("the Vault role {}", t.ns);
    t.complaint("denied0", &["secret/other/0", "grants read on secret/data/other/0", &role]);
    t.complaint("roleless0", &["role none", "does not exist"]);
    t.wait_for_requests("secret/data/other", 30);
    t.follows("db");
    let logins = t.audited("auth/$NS/login");
    let good = logins.iter().filter(|login| login["auth"]["client_token"].is_string()).count();
    assert!((1..=doubling(5.0, start)).contains(&good), "{good} logins in {:?}", start.elapsed());
    assert!(logins.len() - good <= doubling(1.0, start), "{} logins in {:?}", logins.len(), start.elapsed());
}

#[test]
fn a_revoked_token_costs_one_login_and_a_policy_added_later_is_picked_up() {
    let t = Tenant::new();
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.healthy("db");
    let written = t.controller().writes().len();
    t.write("sys/leases/revoke-prefix/auth/$NS/login", "{}");
    t.wait_for_requests("secret/data/$NS/db", t.audited("secret/data/$NS/db").len() + 3);
    assert_eq!(t.logins(), 2);
    assert_eq!(t.controller().writes().len(), written, "the dead token showed in the status");

    t.vault.put(&t.text("later-$NS"), json!({"v": "granted"}));
    t.reader("later", "secret/later-$NS");
    t.complaint("later", &["permission denied"]);
    t.write("sys/policies/acl/later-$NS", r#"{policy: 'path "secret/data/later-$NS" {capabilities = ["read"]}'}"#);
    t.write("auth/$NS/role/$NS", "{token_policies: [$NS, later-$NS]}");
    assert_eq!(t.secret("later")["v"], "granted");
    eventually("the replaced tokens to be revoked", || ensure(t.tokens() == 1, t.tokens()));
}

#[test]
fn a_token_is_renewed_and_then_replaced_before_its_maximum_ttl() {
    let t = Tenant::new();
    t.write("auth/$NS/role/$NS", "{token_ttl: 6s, token_max_ttl: 9s}");
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.wait_for_requests("auth/token/renew-self", 1);
    t.wait_for_requests("auth/$NS/login", 2);
    t.follows("db");
    let reads = t.audited("secret/data/$NS/db");
    assert!(reads.iter().all(|read| read["error"].is_null()), "a read met a dead token");
}

#[test]
fn a_users_token_may_end_in_a_newline_is_renewed_and_is_never_revoked() {
    let t = Tenant::new();
    t.put("first");
    switch_to(&t, &format!("{{token: {{{SHARED}}}}}"));
    t.reader("db", "secret/$NS/db");
    t.complaint("db", &[&t.text("Secret $NS/login does not exist")]);
    t.credential(json!({"token": "hvs.wrong"}));
    t.complaint("db", &["invalid or expired", &t.text("$NS/login")]);

    let first = new_token(&t, "ttl: 1h");
    t.credential(json!({"token": format!("{first}\n")}));
    t.follows("db");
    let second = new_token(&t, "period: 15s");
    t.credential(json!({"token": format!(" {second}\r\n")}));
    t.wait_for_requests("auth/token/renew-self", 1);
    t.follows("db");
    assert!(t.controller().terminate().success());
    assert!(is_alive(&t, &first) && is_alive(&t, &second));
    let log = t.controller().log();
    assert!(!log.contains(&first) && !log.contains(&second));
}

#[test]
fn a_wrong_secret_id_does_not_lock_the_role_and_its_correction_works_at_once() {
    let t = Tenant::new();
    let secret_id = app_role(&t);
    t.put("first");
    t.credential(json!({"secret-id": "wrong"}));
    switch_to(&t, &format!("{{appRole: {{mount: $NS-approle, roleId: id, {SHARED}}}}}"));
    for i in 0..8 {
        t.reader(&format!("db{i}"), "secret/$NS/db");
        t.complaint(&format!("db{i}"), &["secret id is wrong"]);
    }
    t.credential(json!({"secret-id": secret_id}));
    t.follows("db0");

    // An event that leaves the credential as it is must not spend another use of it.
    let logins = t.audited("auth/$NS-approle/login").len();
    t.patch("Secret", "login", json!({"metadata": {"labels": {"touched": "yes"}}}));
    t.follows("db0");
    t.follows("db0");
    assert_eq!(t.audited("auth/$NS-approle/login").len(), logins);
}

#[test]
fn vault_gets_the_connections_namespace_and_nothing_of_the_controllers_own() {
    let vault = Vault::shared();
    let (front, decoy) = (Front::start(&vault, None), Front::start(&vault, None));
    let sandbox = Sandbox::on(Cluster::shared()).with_controller(|launch| {
        let launch = launch.env("VAULT_TOKEN", "from-env").env("VAULT_NAMESPACE", "from-env");
        launch.env("VAULT_ADDR", &decoy.url).env("VAULT_HTTP_PROXY", &decoy.url).env("HTTP_PROXY", &decoy.url)
    });
    let t = Tenant::of(sandbox, vault);
    t.connection(&json!({"address": front.url, "namespace": "platform/apps"}).to_string());
    t.put("first");
    t.reader("db", "secret/$NS/db");
    t.secret("db");
    let seen = front.seen();
    assert!(decoy.seen().is_empty() && !format!("{seen:?}").contains("from-env"));
    assert!(seen.iter().all(|seen| seen.headers["x-vault-namespace"] == "platform/apps"));
    assert!(seen.iter().all(|seen| !seen.headers.contains_key("authorization")));

    let login: Value = serde_json::from_str(&seen[0].body).unwrap();
    let jwt = login["jwt"].as_str().unwrap();
    assert_eq!(t.api.with_token(jwt).get("/api").status, 401, "Vault got a token that the API server accepts");
}
