//! `check` and `migrate` as programs: their input, output and exit codes, and `--push` against Vault.

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: canary-one
  account: '543210'
";

#[test]
fn check_reads_files_folders_and_standard_input() {
    let sh = Shell::new();
    sh.write("app/deep/db.yml", SECRET);
    sh.write("app/config.json", r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}"#);
    sh.write("app/values.yaml", "replicas: 2");
    sh.write("app/.git/ignored.yaml", "{");
    sh.write("app/README.md", "{");
    assert_eq!(sh.run("secretsource check app/config.json"), "0 findings in 1 object\n");
    sh.fails("secretsource check - <app/deep/db.yml", 1, "(standard input):5: Secret db: stringData.password: holds");
    let report = sh.fails("ln -s .. app/loop; secretsource check -o json app", 1, "");
    assert!(!report.contains("canary"));
    let report: Value = serde_json::from_str(&report).unwrap();
    let first = json!({
        "file": "app/deep/db.yml", "line": 5, "object": "Secret db", "field": "stringData.password",
        "rule": "secret-data", "message": "holds Secret data",
    });
    assert_eq!((&report["objects"], &report["findings"][0]), (&json!(2), &first));
    assert_eq!(report["findings"].as_array().unwrap().len(), 2);
}

#[test]
fn input_that_cannot_be_checked_never_passes() {
    let sh = Shell::new();
    sh.fails("secretsource check - </dev/null", 1, "holds no Kubernetes object");
    sh.fails("secretsource check missing.yaml", 1, "missing.yaml: cannot be read");
    sh.fails("secretsource check /dev/zero", 1, "larger than the limit of 64 MiB");
    sh.fails("secretsource check $CHARTS/shop/templates", 1, "shop.yaml:6: ");
    sh.write("db.yaml", SECRET);
    sh.fails("secretsource check db.yaml --component .", 1, "has no kustomization.yaml");
    sh.fails("secretsource check", 2, "FILE");
}

#[test]
fn a_wrong_call_of_migrate_writes_nothing() {
    let sh = Shell::new();
    sh.write("db.yaml", SECRET);
    for (arguments, words) in [
        ("-n Apps", "lower-case"),
        ("-n apps --push", "needs VAULT_ADDR"),
        ("-n apps --generate db/pasword", "only the keys [account, password]"),
        ("-n apps --vault-prefix secret/../sys", "must not"),
        ("db.yaml -n apps", "render the chart twice"),
    ] {
        sh.fails(&format!("secretsource migrate db.yaml {arguments} --out out"), 2, words);
    }
    sh.write("kustomization.yaml", "resources: [db.yaml]");
    sh.fails("secretsource migrate db.yaml -n apps --out .", 2, "that migrate did not write");
    assert_eq!(sh.run("ls; cat kustomization.yaml"), "db.yaml\nkustomization.yaml\nresources: [db.yaml]");
}

#[test]
fn a_patch_that_misses_fails_the_build_and_check_sees_a_new_key() {
    let sh = Shell::new();
    sh.write("db.yaml", SECRET);
    sh.run("secretsource migrate db.yaml -n apps --out 'my out'; secretsource check 'my out'");
    sh.run("secretsource check db.yaml --component 'my out'; cat db.yaml | 'my out/helm/post-render' >built.yaml");
    sh.run("secretsource check built.yaml");
    sh.fails("secretsource check built.yaml --component 'my out'", 1, "takes the chart's own render");
    sh.fails("sed s/db/renamed/ db.yaml | 'my out/helm/post-render'", 1, "no resource matches");
    sh.write("newer.yaml", format!("{SECRET}  token: canary-two\n"));
    sh.fails("secretsource check newer.yaml --component 'my out'", 1, "stringData.token: the Component would drop");
    sh.run(
        "secretsource migrate newer.yaml -n apps --out 'my out'; secretsource check newer.yaml --component 'my out'",
    );
    sh.fails("grep -r canary 'my out'", 1, "");
}

#[test]
fn a_problem_is_reported_with_exit_code_1_and_the_rest_is_still_written() {
    let sh = Shell::new();
    let other = "---\n{apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {k: '<path:a#b | yamlParse>'}}";
    sh.write("db.yaml", format!("{SECRET}{other}"));
    sh.fails("secretsource migrate db.yaml -n apps --out out", 1, "problem: db.yaml:8: Secret x: stringData.k: uses");
    assert_eq!(documents(&sh.run("cat out/secretsources.yaml")).len(), 1);
}

#[test]
fn a_later_run_that_could_change_a_live_value_writes_and_stores_nothing() {
    let vault = Vault::start_tls();
    let sh = Shell::new().with_vault(&vault).set("VAULT_CACERT", vault.dir.join("vault-ca.pem").display());
    sh.write("db.yaml", SECRET);
    sh.write("dummy.yaml", SECRET.replace("canary-one", "dummy"));
    sh.run("secretsource migrate db.yaml -n apps --out out --push; cp -r out before");
    for (arguments, message) in [
        ("db.yaml --generate db/password", "conflict: db.yaml:5: Secret db: stringData.password: was made of Vault"),
        ("db.yaml --vault-prefix secret/new", "has values at secret/apps/db"),
        ("dummy.yaml --vault-prefix secret/new --push", "nothing was stored: secret/apps/db#password"),
    ] {
        sh.fails(&format!("secretsource migrate {arguments} -n apps --out out"), 1, message);
        sh.run("diff -r before out");
    }
    assert_eq!(vault.api.get("/v1/secret/data/new/db").status, 404);
}

#[test]
fn push_adds_what_is_missing_and_never_overwrites() {
    let vault = Vault::start_tls();
    vault.write("sys/mounts/old/kv", json!({"type": "kv"}));
    let sh = Shell::new().with_vault(&vault).set("VAULT_CACERT", vault.dir.join("vault-ca.pem").display());
    sh.write("db.yaml", SECRET);
    let first = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: canary-new}}\n---\n";
    sh.write("changed.yaml", format!("{first}{}", SECRET.replace("one", "two")));
    for (prefix, api, pointer) in [("secret/a #1", "secret/data/a%20%231", "/data/data"), ("old/kv", "old/kv", "/data")]
    {
        let there = json!({"account": 543210, "other": {"a": [1]}});
        vault.write(&format!("{api}/db"), if pointer == "/data" { there } else { json!({"data": there}) });
        let push =
            |file, out| format!("secretsource migrate {file} -n apps --out {out} --push --vault-prefix '{prefix}/'");
        assert!(sh.run(&push("db.yaml", "out")).contains("Stored 1 value in Vault; 1 already there."));
        assert!(sh.run(&push("db.yaml", "out")).contains("Stored 0 values"));
        let refusal = sh.fails(&push("changed.yaml", "never"), 1, &format!("nothing was stored: {prefix}/db#password"));
        assert!(!refusal.contains("canary") && !sh.dir.join("never").exists());
        let stored = vault.api.get(&format!("/v1/{api}/db")).ok();
        assert_eq!(
            stored.pointer(pointer),
            Some(&json!({"password": "canary-one", "account": 543210, "other": {"a": [1]}}))
        );
        assert_eq!(vault.api.get(&format!("/v1/{api}/a")).status, 404);
    }
    let push = "secretsource migrate db.yaml -n apps --out out --push";
    sh.fails(&format!("VAULT_TOKEN=wrong {push}"), 1, "VAULT_TOKEN is not valid");
    sh.fails(&format!("VAULT_CACERT= {push}"), 1, "VAULT_CACERT");
    sh.run(push);
    let hashed = |_| format!("{SECRET}  hash: '{}'", bcrypt::hash("unknown", 4).unwrap());
    (1..=3).for_each(|i| sh.write(&format!("{i}.yaml"), hashed(i)));
    assert!(sh.run("secretsource migrate 1.yaml 2.yaml -n apps --out out --push").contains("Stored 1 value"));
    assert!(sh.run("secretsource migrate 3.yaml 2.yaml -n apps --out out --push").contains("Stored 0 values"));
    vault.api.delete("/v1/secret/data/apps/db").ok();
    sh.fails(push, 1, "secret/apps/db: its newest version is deleted");
}

#[test]
fn it_is_a_kubectl_plugin_with_completions_and_optional_colour() {
    let sh = Shell::new();
    let help = sh.run("ln -s secretsource $BIN/kubectl-secretsource; kubectl secretsource rotate --help");
    assert!(help.contains("Usage: kubectl secretsource rotate"), "{help}");
    let complete = "source <(secretsource completions bash); COMP_WORDS=(secretsource rotate --rev); COMP_CWORD=2
        set +u; _secretsource secretsource --rev rotate; echo ${COMPREPLY[@]}";
    assert_eq!(sh.run(complete), "--revoke\n");
    sh.write("db.yaml", SECRET);
    let coloured =
        |variables: &str| sh.fails(&format!("{variables} secretsource check db.yaml"), 1, "").contains('\x1b');
    assert_eq!(["", "CLICOLOR_FORCE=1", "CLICOLOR_FORCE=1 NO_COLOR=1"].map(coloured), [false, true, false]);
}
