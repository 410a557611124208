//! `diff` with few rights, with other objects in the manifests, and for a ClusterSecretSource.

use std::{io::ErrorKind, net::TcpListener};

use super::*;

const SOURCES: &str = "{apiGroups: [secretsource.dev], resources: [secretsources, vaultconnections], verbs: [get]}";
const SECRETS: &str = "{apiGroups: [''], resources: [secrets], verbs: [get]}";

#[test]
fn diff_says_what_it_cannot_see_and_takes_that_for_no_fault() {
    let t = Sandbox::new();
    let vault = t.vault();
    vault.put(&format!("{}/db", t.ns), json!({"user": "web"}));
    let spec = format!(
        "sources: {{db: {{vault: {{path: secret/{}/db}}}}, tls: {{certificate: {{services: [web]}}}}}}
caBundles: [{{kind: ConfigMap, name: trust}}]",
        t.ns
    );
    t.source("web", &spec);
    t.healthy("web");
    let files = |sh: Shell| {
        sh.write("same.yaml", manifest("SecretSource", "web", &spec));
        sh.write(
            "edited.yaml",
            manifest("SecretSource", "web", &spec.replace("/db", "/other").replace("[web]", "[a]")),
        );
        sh
    };

    let viewer = files(Person::new(&t, &format!("[{SOURCES}]")).shell);
    assert_has(
        &viewer.run("secretsource diff same.yaml"),
        &["no change that you can see", "-state: you may not read it"],
    );
    assert!(!viewer.fails("secretsource diff edited.yaml", 1, "1 could not be seen in full").contains("! "));

    let tenant = files(Person::new(&t, &format!("[{SOURCES}, {SECRETS}]")).shell);
    let said = tenant.run("secretsource diff same.yaml");
    assert_has(
        &said,
        &["/trust: you may not read it", "cannot see source db: Vault path", "set VAULT_ADDR and VAULT_TOKEN"],
    );
    let tenant = tenant.set("VAULT_ADDR", &vault.api.url).set("VAULT_TOKEN", vault_token(&vault, "default"));
    let said = tenant.fails("secretsource diff edited.yaml", 1, "cannot see source db: with your token");
    assert!(said.contains("permission denied") && !said.contains("! "), "{said}");
    assert_has(&tenant.run("VAULT_TOKEN=wrong secretsource diff same.yaml"), &["VAULT_TOKEN is invalid"]);

    let admin = files(Shell::new().at(&t).with_vault(&vault));
    assert!(admin.run("secretsource diff same.yaml").ends_with("web: no change\n0 of 1 object would change or fail\n"));
    admin.fails("secretsource diff edited.yaml", 1, "no secret is there");
    admin.fails("sed s/sources/sorces/ same.yaml | secretsource diff -", 1, "1 finding in the manifests");
}

#[test]
fn diff_plans_a_writer_before_its_reader_and_shows_a_fault_beside_an_unseen_target() {
    let t = Sandbox::on(Cluster::shared());
    let workloads = "{apiGroups: [apps], resources: ['*'], verbs: [list]}";
    let sh = Person::new(&t, &format!("[{SOURCES}, {SECRETS}, {workloads}]")).shell;
    let reader = "sources: {db: {secret: {name: db}}, tls: {certificate: {services: [web]}}}
secrets: [{name: app, include: [db]}, {name: tls, include: [tls]}, {name: bad, data: {a: {from: db, field: tokn}}}]
caBundles: [{kind: ConfigMap, name: trust, from: tls}]
restart: [{selector: {}}]";
    let writer = manifest("SecretSource", "db", "sources: {pw: {password: {}}}");
    sh.write("all.yaml", manifest("SecretSource", "app", reader) + &writer);
    let said = sh.fails("secretsource diff all.yaml", 1, "/trust: you may not read it");
    assert_has(&said, &["/app\n      + pw\n", "/tls\n      + ca.crt\n", "! KeyMissing"]);
    assert_eq!((said.matches("! ").count(), said.matches("? ").count()), (1, 1), "{said}");
}

#[test]
fn a_connection_keeps_its_rules_and_never_decides_where_the_token_goes() {
    let t = Sandbox::on(Cluster::shared());
    let vault = t.vault();
    vault.put(&format!("{}/db", t.ns), json!({"user": "web"}));
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    elsewhere.set_nonblocking(true).unwrap();
    let address = format!("http://{}", elsewhere.local_addr().unwrap());
    let token = vault_token(&vault, &t.ns);
    let sh = Shell::new().at(&t).set("VAULT_ADDR", &vault.api.url).set("VAULT_TOKEN", &token);
    let connection = format!("{{address: '{address}', auth: {{kubernetes: {{}}}}, allowedPaths: ['secret/*/db']}}");
    let aws = format!("{{region: eu-west-1, endpoint: '{address}', auth: {{webIdentity: {{roleArn: role}}}}}}");
    let source = |name, source: &str| manifest("SecretSource", name, &format!("sources: {{a: {source}}}"));
    let manifests = [
        manifest("VaultConnection", "default", &connection),
        manifest("AwsConnection", "default", &aws),
        source("allowed", &format!("{{vault: {{path: secret/{}/db}}}}", t.ns)),
        source("refused", &format!("{{vault: {{path: secret/{}/other}}}}", t.ns)),
        source("cloud", "{awsSecret: {name: db}}"),
    ];
    sh.write("all.yaml", manifests.concat());

    let said = sh.fails("secretsource diff all.yaml", 1, "add --vault-connection default");
    assert_has(
        &said,
        &["! NotAllowed:", "? cannot see source a: AWS secret db: only the controller can log in to AWS"],
    );
    assert_eq!(vault_requests(&vault, &token), [""; 0]);
    let said = sh.fails("secretsource diff all.yaml --vault-connection default", 1, "/allowed\n      + user\n");
    assert_has(&said, &["! NotAllowed:"]);
    let requests = vault_requests(&vault, &token);
    assert!(!requests.is_empty() && requests.iter().all(|request| request.ends_with("/db")), "{requests:?}");
    assert_eq!(elsewhere.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn diff_opens_a_file_with_its_age_key_and_leaves_transit_and_the_public_roots_to_the_controller() {
    let t = Sandbox::on(Cluster::shared());
    let vault = t.vault();
    vault.write(&format!("sys/mounts/{}", t.ns), json!({"type": "transit"}));
    vault.write(&format!("{}/keys/k", t.ns), json!({}));
    let sh = Shell::new().at(&t).with_vault(&vault).set("SOPS_DISABLE_VERSION_CHECK", 1);
    sh.run(&format!("ln -s {} {} $BIN", tool("sops").display(), tool("age-keygen").display()));
    sh.run("age-keygen -o key.txt 2>/dev/null; echo 'password: hunter2' > plain.yaml");
    t.put_secret("sops-age", &[("keys.txt", &sh.run("cat key.txt"))]);
    let roots = sh.dir.join("roots.pem");
    sh.write("roots.pem", Authority::new("public").pair.cert);
    let t = t.with_controller(|launch| launch.env("SSL_CERT_FILE", roots.to_str().unwrap()));

    let spec = |key: &str| {
        let text = sh.run(&format!("sops encrypt {key} plain.yaml"));
        let sources = json!({"file": {"sops": {"text": text}}, "root": {"ca": {}}, "public": {"publicRoots": {}}});
        let target = json!({"kind": "ConfigMap", "name": "trust", "from": "root", "also": ["public"]});
        json!({"sources": sources, "caBundles": [target]}).to_string()
    };
    let by_age = "--age $(age-keygen -y key.txt)";
    t.source("web", &spec(by_age));
    t.healthy("web");
    sh.write("encrypted-again.yaml", manifest("SecretSource", "web", &spec(by_age)));
    sh.write("plain.yaml", "password: hunter3");
    sh.write("new.yaml", manifest("SecretSource", "web", &spec(by_age)));
    sh.write("transit.yaml", manifest("SecretSource", "web", &spec("--hc-vault-transit $VAULT_ADDR/v1/$NS/keys/k")));

    let token = vault_token(&vault, &t.ns);
    let sh = sh.set("VAULT_TOKEN", &token);
    let diff = |file: &str| sh.fails(&format!("secretsource diff {file}"), 1, "? cannot see source public: only");
    assert!(!diff("encrypted-again.yaml").contains("  ~ "));
    let said = diff("new.yaml");
    assert!(said.contains("/web\n      ~ password\n  ?") && !said.contains("hunter"), "{said}");
    let said = diff("transit.yaml");
    assert!(said.contains("your token is used only to read") && !said.contains("! "), "{said}");
    assert_eq!(vault_requests(&vault, &token), [""; 0]);
}

#[test]
fn diff_follows_a_cluster_source_into_its_copies_and_its_members() {
    let home = Sandbox::cluster_wide();
    let [staying, leaving] = [home.tenant(), home.tenant()];
    let (joining, person) = (home.neighbour(), Person::new(&home, EVERYTHING));
    let sh = &person.shell;
    let cluster_source = |tenants: [&Sandbox; 2], more: &str| {
        let spec = format!(
            "home: {}
namespaces: {{names: [{}, {}]}}
deletionPolicy: Delete
sources: {{root: {{ca: {{}}}}, map: {{configMap: {{name: settings}}}}, pw: {{password: {{}}}}}}
secrets: [{{name: shared, include: [pw, map]}}]
caBundles: [{{kind: ConfigMap, name: trust, from: root}}]
issuer: {{from: root}}",
            home.ns, tenants[0].ns, tenants[1].ns
        );
        let settings =
            format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: settings}}, data: {{{more}}}}}\n");
        manifest(CLUSTER_SOURCE, &home.ns, &spec) + &settings
    };
    let member = |names: &str| {
        let sources =
            format!("root: {{clusterIssuer: {{name: {}}}}}, tls: {{certificate: {{issuer: root, {names}}}}}", home.ns);
        manifest("SecretSource", "web", &format!("sources: {{{sources}}}"))
            .replace(r#""name":"web""#, &format!(r#""name":"web","namespace":"{}""#, staying.ns))
    };
    let diff = |manifests: &str, code| {
        sh.write("all.yaml", manifests);
        sh.fails("secretsource diff all.yaml", code, "would change or fail")
    };

    let first = member("services: [a]") + &cluster_source([&staying, &leaving], "a: x");
    let said = diff(&first, 1);
    assert_has(&said, &["+ Secret shared in 2 namespaces", "      + a\n      + pw\n", "+ ConfigMap trust in 2"]);
    assert_has(&said, &[&format!("+ Secret {}/web\n      + ca.crt\n      + tls.crt\n      + tls.key\n", staying.ns)]);
    assert!(!said.contains("! ") && !said.contains("? "), "{said}");
    home.apply(&first);
    home.cluster_synced(2);
    staying.healthy("web");
    diff(&first, 0);
    assert_has(&diff(&member("services: [b]"), 1), &["/web\n      ~ tls.crt\n      ~ tls.key\n  * Reissued"]);
    assert_has(&diff(&member("dnsNames: [example.com]"), 1), &["! NotAllowed:", "refuses to sign"]);
    assert_has(
        &diff(&first.replace(&format!(r#""home":"{}""#, home.ns), r#""home":"default""#), 1),
        &["home cannot be"],
    );

    let second = cluster_source([&staying, &joining], "a: z");
    let (said, before) = (diff(&second, 1), staying.secret("shared"));
    assert_has(&said, &[&format!("~ Secret {}/shared\n      ~ a\n", staying.ns)]);
    assert_has(&said, &[&format!("+ Secret {}/shared\n", joining.ns), &format!("- Secret {}/shared\n", leaving.ns)]);
    assert!(!said.contains(&before["pw"]) && !said.contains("~ pw"), "{said}");
    home.apply(&second);
    for tenant in [&staying, &joining] {
        assert_eq!(tenant.secret_where("shared", |data| data["a"] == "z")["pw"], before["pw"]);
    }
    eventually("the copy to be deleted", || ensure(!leaving.exists("Secret", "shared"), "it is there"));
    assert_eq!(person.requests().iter().find(|request| !["get", "list"].contains(&&*request.verb)), None);
}
