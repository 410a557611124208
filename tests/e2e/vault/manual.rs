//! The Vault guides, followed from top to bottom.

use std::fs;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use super::*;

/// The claims of the token with which Vault calls the TokenReview API.
fn reviewer_claims(vault: &Vault) -> Value {
    let log = fs::read_to_string(vault.dir.join("audit.log")).unwrap();
    let entry: Value =
        serde_json::from_str(log.lines().find(|line| line.contains("token_reviewer_jwt")).unwrap()).unwrap();
    let token = entry["request"]["data"]["token_reviewer_jwt"].as_str().unwrap();
    serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap()).unwrap()
}

#[test]
fn the_commands_and_manifests_of_the_vault_page_work() {
    // Managed clusters cap the life of the tokens that they issue on request.
    let cluster = Cluster::bare(&["--service-account-max-token-expiration=24h"]);
    cluster.install_rbac();
    cluster.install_crds();
    cluster.controller_manager_with("serviceaccount-token");
    let (vault, postgres) = (Vault::start_tls(), Postgres::start());
    let t = Sandbox::named(cluster.clone(), "apps");
    let (dir, clients) = (scratch("manual"), Authority::new("clients"));
    let client = clients.issue(&["controller"]);
    let signer = run(command(tool("openssl")).args(["pkey", "-pubout", "-in"]).arg(cluster.dir.join("sa.key")));
    for (name, text) in [
        ("kube-ca.crt", &cluster.ca),
        ("vault-ca.crt", vault.ca.as_ref().unwrap()),
        ("sa.pub", &signer),
        ("client-ca.crt", &clients.pair.cert),
        ("client.crt", &client.cert),
        ("client.key", &client.key),
    ] {
        fs::write(dir.join(name), text).unwrap();
    }
    let tools = ["vault", "kubectl"].map(|name| tool(name).parent().unwrap().display().to_string());
    let shell = |script: &str| {
        let mut shell = command("sh");
        shell.current_dir(&dir).args(["-euc", script]).env("KUBECONFIG", &cluster.kubeconfig).envs([
            ("PATH", &*format!("{}:{}", tools.join(":"), std::env::var("PATH").unwrap())),
            ("VAULT_ADDR", &vault.api.url),
            ("VAULT_TOKEN", &vault.api.token),
            ("VAULT_CACERT", "vault-ca.crt"),
            ("KUBE_URL", &cluster.api.url),
            ("PG_ADDRESS", &format!("127.0.0.1:{}", postgres.port)),
            ("PG_PASSWORD", Postgres::PASSWORD),
        ]);
        run(&mut shell);
    };

    // Vault does not show the reviewer's token again, but its audit log has it.
    vault.audit();
    let pages = ["vault", "vault-persist", "vault-pki", "vault-leases", "vault-access"];
    for block in pages.iter().flat_map(|page| code_blocks(format!("guides/{page}.md"))) {
        match (&*block.language, &*block.text) {
            ("sh", script) => shell(script),
            ("yaml", manifests) => t.apply(&manifests.replace("https://vault.example.com:8200", &vault.api.url)),
            (language, _) => panic!("a block in {language:?} would go untested"),
        }
    }
    assert_eq!(reviewer_claims(&vault)["exp"], Value::Null, "the reviewer's token ends");
    let _controller = Launch::new(&cluster).start();

    assert_eq!(t.secret("db")["password"], "example");
    let persisted = t.secret("admin");
    assert_eq!(vault.api.get("/v1/secret/data/apps/generated/admin").ok()["data"]["data"]["value"], persisted["admin"]);
    let root = vault.api.get("/v1/pki/cert/ca").ok()["data"]["certificate"].take();
    assert_eq!(certificates(&t.secret("web-tls")["ca.crt"]), certificates(root.as_str().unwrap()));
    for connection in ["jwt", "approle", "cert", "token"] {
        let sources = "sources: {db: {vault: {path: secret/apps/db}}}";
        t.source(connection, &format!("{{vaultAuth: {{connection: {connection}}}, {sources}}}"));
        assert_eq!(t.secret(connection)["password"], "example");
    }

    // A further namespace needs nothing new in Vault, and gets only its own paths.
    let other = Sandbox::named(cluster.clone(), "other");
    vault.put("other/db", json!({"password": "theirs"}));
    other.source("db", "sources: {db: {vault: {path: secret/other/db}}}");
    assert_eq!(other.secret("db")["password"], "theirs");
    other.source("foreign", "sources: {db: {vault: {path: secret/apps/db}}}");
    other.complaint("foreign", &["secret/apps/db", "denie"]);

    let login = t.secret("db-login");
    postgres.open(&login["username"], &login["password"]).unwrap();
    t.patch("SecretSource", "db-login", json!({"spec": {"restart": null, "rotation": {"settle": "0s"}}}));
    t.annotate("db-login", "rotate.db", "1");
    eventually("a revocation", || ensure(postgres.open(&login["username"], &login["password"]).is_err(), "none"));
}
