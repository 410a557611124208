//! A namespace gets neither another's path nor its role.

use super::*;

/// `blue`, and `green` with a secret at `secret/<green>/db`, under one controller and one connection.
fn neighbours() -> (Tenant, Sandbox) {
    let blue = Tenant::of(Sandbox::cluster_wide(), Vault::shared());
    let green = blue.neighbour();
    blue.vault.admit(&blue.ns, &green.ns);
    blue.vault.put(&format!("{}/db", green.ns), json!({"v": "green's", "value": "green's"}));
    blue.put("blue's");
    (blue, green)
}

fn read_own(green: &Sandbox, connection: &str) {
    let sources = "refreshInterval: 1000d, sources: {kv: {vault: {path: secret/$NS/db}}}";
    green.source("db", &format!("{{vaultAuth: {{connection: {connection}}}, {sources}}}"));
    assert_eq!(green.secret("db")["v"], "green's");
}

/// Each source must be refused with its words, in a condition or by the API server, and publish nothing.
#[track_caller]
fn refused(t: &Tenant, other: &str, cases: &[(&str, &str)]) {
    let mut waiting = vec![];
    for (source, words) in cases {
        let (name, source) = (format!("s{}", fastrand::u32(..)), source.replace("$OTHER", other));
        let outputs = "secrets: [{include: [x]}], refreshInterval: 1000d";
        let reply =
            t.try_source(&name, &format!("{{vaultAuth: {{connection: $NS}}, sources: {{x: {source}}}, {outputs}}}"));
        match reply.result() {
            Ok(_) => waiting.push((name, words)),
            Err(error) => assert!(error.contains(words), "{source}: {error}"),
        }
    }
    for (name, words) in waiting {
        t.complaint(&name, &[words]);
        assert!(!t.exists("Secret", &name));
    }
}

#[test]
fn with_its_own_login_a_namespace_gets_neither_anothers_path_nor_its_role() {
    let (blue, green) = neighbours();
    // Green's values are now in the controller's memory.
    read_own(&green, &blue.ns);
    refused(
        &blue,
        &green.ns,
        &[
            ("{vault: {path: secret/$OTHER/db}}", "permission denied"),
            ("{password: {persist: secret/$OTHER/db}}", "permission denied"),
        ],
    );
    let path = format!("sources: {{kv: {{vault: {{path: secret/{}/db}}}}}}", green.ns);
    blue.source("role", &format!("{{vaultAuth: {{role: {}}}, {path}}}", green.ns));
    blue.complaint("role", &["not bound to this namespace"]);
    blue.source("upper", &format!("{{vaultAuth: {{role: {}}}, {path}}}", green.ns.to_uppercase()));
    blue.complaint("upper", &["not bound to this namespace"]);
    blue.source("account", &format!("{{vaultAuth: {{serviceAccount: nobody}}, {path}}}"));
    blue.complaint("account", &[&blue.text("may not get a token for ServiceAccount $NS/nobody")]);
    let elsewhere = format!("{{vaultAuth: {{serviceAccount: ../../{}/serviceaccounts/default}}, {path}}}", green.ns);
    assert_eq!(blue.try_source("elsewhere", &elsewhere).status, 422);
    assert!(["role", "upper", "account"].iter().all(|name| !blue.exists("Secret", name)));
}

#[test]
fn with_a_shared_login_the_connections_rules_hold_by_any_spelling() {
    let (blue, green) = neighbours();
    // With a root token, only the connection's rules stand between the two.
    blue.credential(json!({"token": blue.vault.api.token}));
    blue.connection("{auth: {kubernetes: null, token: {secretRef: {namespace: $NS, name: login}}}}");
    blue.reader("db", "secret/$NS/db");
    blue.complaint("db", &["allowedPaths"]);
    blue.connection("{allowedPaths: ['secret/{namespace}/*']}");
    assert_eq!(blue.secret("db")["v"], "blue's");
    read_own(&green, &blue.ns);

    refused(
        &blue,
        &green.ns,
        &[
            ("{vault: {path: secret/$OTHER/db}}", "allowedPaths"),
            ("{vault: {path: secret/data/$OTHER/db}}", "allowedPaths"),
            ("{vault: {path: secret/$NS/../$OTHER/db}}", "must not"),
            ("{vault: {path: 'secret/$NS/%2e%2e/$OTHER/db'}}", "must not"),
            ("{vault: {path: 'secret/$NS/%252E%252E/$OTHER/db'}}", "must not"),
            (r"{vault: {path: 'secret/$NS/..\$OTHER/db'}}", "must not"),
            ("{vault: {path: secret/$NS//db}}", "must not"),
            ("{vault: {path: /secret/$OTHER/db}}", "allowedPaths"),
            ("{password: {persist: /secret/$OTHER/db/}}", "allowedWritePaths"),
            ("{vault: {path: 'secret/$NS/db?version=1'}}", "no secret is there"),
            ("{vaultLease: {path: secret/data/$OTHER/db}}", "allowedPaths"),
            ("{vaultLease: {path: secret/$NS/db, parameters: {a: b}}}", "allowedWritePaths"),
            ("{password: {persist: secret/$OTHER/db}}", "allowedWritePaths"),
            ("{password: {persist: secret/$NS/new}}", "allowedWritePaths"),
            ("{vaultPki: {mount: pki, role: $OTHER}}", "allowedWritePaths"),
        ],
    );
    blue.source("role", "{vaultAuth: {role: admin}, sources: {kv: {vault: {path: secret/$NS/db}}}}");
    blue.complaint("role", &["remove vaultAuth.role"]);

    // No list opens Vault's own paths, or lets one kind of source act on another's engine.
    blue.write("sys/mounts/$NS-totp", "{type: totp}");
    blue.connection("{allowedPaths: ['*'], allowedWritePaths: ['*']}");
    blue.source("open", &format!("{{sources: {{kv: {{vault: {{path: secret/{}/db}}}}}}}}", green.ns));
    blue.ready("open");
    refused(
        &blue,
        &green.ns,
        &[
            ("{vault: {path: cubbyhole/x}}", "must not"),
            ("{vaultLease: {path: sys/mounts}}", "must not"),
            ("{vaultLease: {path: /sys/mounts}}", "must not"),
            ("{vaultLease: {path: auth/token/create, parameters: {}}}", "must not"),
            ("{vaultLease: {path: identity/oidc/token/x}}", "must not"),
            ("{vaultLease: {path: secret/data/$OTHER/db, parameters: {data: {v: overwritten}}}}", "is a KV engine"),
            ("{vault: {path: $NS-totp/code/x}}", "not a KV engine"),
            ("{vaultPki: {mount: secret/data/$OTHER, role: x}}", "PKI engine"),
        ],
    );
    let stored = blue.vault.api.get(&format!("/v1/secret/data/{}/db", green.ns)).ok();
    assert_eq!(stored["data"]["metadata"]["version"], 1);
}

#[test]
fn a_rule_that_is_tightened_holds_at_once_and_costs_no_login() {
    let t = Tenant::new();
    t.put("first");
    t.source("db", "{refreshInterval: 1000d, sources: {kv: {vault: {path: secret/$NS/db}}}}");
    t.healthy("db");
    t.connection("{allowedNamespaces: ['team-*']}");
    t.complaint("db", &["allowedNamespaces"]);
    t.source("late", "{refreshInterval: 1000d, sources: {kv: {vault: {path: secret/$NS/db}}}}");
    t.complaint("late", &["allowedNamespaces"]);
    assert!(!t.exists("Secret", "late"));
    assert_eq!(t.secret("db")["v"], "first");

    t.connection("{allowedNamespaces: ['team-*', 't*']}");
    t.healthy("db");
    t.healthy("late");
    assert_eq!(t.logins(), 1);

    t.delete("VaultConnection", &t.ns);
    t.complaint("db", &["VaultConnection", "does not exist"]);
    eventually("its token to be revoked", || ensure(t.tokens() == 0, t.tokens()));
}
