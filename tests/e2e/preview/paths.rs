//! `refresh` and the filters of `status`, which find objects by what they read.

use super::*;

#[test]
fn what_reads_a_path_or_expires_is_found_and_a_refresh_waits_for_its_secrets() {
    // The commands look at all namespaces, and another test may have a source that reads every path.
    let t = Sandbox::cluster_wide_on(Cluster::start());
    let (tenant, vault) = (t.tenant(), Vault::start());
    vault.connect(&t.cluster, "default", "kubernetes");
    vault.admit("kubernetes", &t.ns);
    let rule = json!({"capabilities": ["create", "read", "update", "list"]});
    let policy = json!({"path": {format!("secret/+/{}/*", t.ns): rule}});
    vault.write(&format!("sys/policies/acl/{}", t.ns), json!({"policy": policy.to_string()}));
    let put = |path: &str, value: &str| vault.put(&format!("{}/{path}", t.ns), json!({"k": value}));
    put("app/db", "1");
    put("app/db2", "1");
    let spec = |sources: &str| format!("refreshInterval: 1000d\nsources: {{{sources}}}\n");
    let db = "db: {vault: {path: secret/$NS/app/db}}";
    t.source("direct", &spec(db));
    t.source(
        "folder",
        &(spec("all: {vaultFolder: {path: secret/$NS/app}}") + "secrets: [{data: {k: {from: all, field: db/k}}}]"),
    );
    t.source(
        "other",
        &spec("db: {vault: {path: secret/$NS/app/db2}}, tls: {certificate: {services: [a], duration: 10d}}"),
    );
    t.source("kept", &spec("pw: {password: {persist: secret/$NS/pw}}, tls: {certificate: {services: [a]}}"));
    t.cluster_source(&(spec(db) + "secrets: [{name: copy, include: [db]}]"));
    for name in ["direct", "folder", "other", "kept"] {
        t.healthy(name);
    }
    t.cluster_synced(1);

    let sh = Shell::new().at(&t);
    let found = |flags: &str| -> Vec<String> {
        let list: Value = serde_json::from_str(&sh.run(&format!("secretsource status -o json {flags}"))).unwrap();
        list["items"].as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap().into()).collect()
    };
    assert_eq!(found("-A --reads secret/$NS/app/db"), ["direct", "folder", &t.ns]);
    assert_eq!(found("--reads secret/$NS/pw"), ["kept"]);
    assert_eq!(found("--expiring 30d"), ["other"]);
    assert_eq!(found("--expiring 400d --reads secret/$NS/"), ["kept", "other"]);
    assert_eq!(sh.run("secretsource status --expiring 1d"), "No match among 4 objects.\n");
    sh.fails("secretsource status --expiring soon", 2, "--expiring");

    put("app/db", "2");
    put("app/db2", "2");
    let said = sh.run("secretsource refresh --reads secret/$NS/app/db --wait --timeout 90s");
    assert_eq!(said.matches(": refreshed").count(), 3, "{said}");
    // These do not wait, since the command has.
    let value = |place: &Sandbox, name: &str| data_of(&place.get("Secret", name).unwrap())["k"].clone();
    assert_eq!(
        [value(&t, "direct"), value(&t, "folder"), value(&tenant, "copy"), value(&t, "other")],
        ["2", "2", "2", "1"]
    );
    sh.run("secretsource refresh other --wait --timeout 90s");
    assert_eq!(value(&t, "other"), "2");

    vault.api.delete(&format!("/v1/secret/data/{}/app/db2", t.ns)).ok();
    t.patch("SecretSource", "folder", json!({"spec": {"suspend": true}}));
    let said = sh.fails("secretsource refresh -n $NS --reads secret/$NS/app/ --wait --timeout 90s", 1, "of 1 object");
    assert_has(&said, &["direct: refreshed", "folder: suspended", "other: source db:", "is deleted"]);
    assert!(sh.run("secretsource refresh -n $NS --reads secret/$NS/nothing --wait").starts_with("Nothing reads"));
    sh.fails("secretsource refresh folder", 1, "is suspended");
    sh.fails("secretsource refresh", 2, "required");
    t.controller().kill();
    sh.fails("secretsource refresh direct --wait --timeout 1s", 1, "still waiting after 1s for the controller");
}
