//! Secrets and varying fields outside Secrets: what is patched, and what is reported.

use super::{workloads::workload, *};

fn with_env(env: Value) -> Value {
    workload("web", json!({}), json!({"containers": [{"name": "side"}, {"name": "main", "env": env}]}))
}

fn config_map(text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"app.conf": text}})
}

/// Returns the Secret and the key of each variable that a patch points to one.
fn references(outcome: &Outcome) -> Value {
    let operations = outcome.patches.iter().filter_map(Value::as_array).flatten();
    let entries = operations.filter(|operation| operation["op"] == "replace").map(|operation| &operation["value"]);
    entries.map(|entry| (entry["name"].as_str().unwrap(), entry["valueFrom"]["secretKeyRef"].clone())).collect()
}

#[test]
fn a_variable_that_repeats_a_key_refers_to_it_unless_they_are_equal_by_chance() {
    let render = |random: &str| {
        let env = json!([
            {"name": "A", "value": random},
            {"name": "B", "value": "canary-one"},
            {"name": "PGUSER", "value": "postgres"},
            {"name": "PGPASSWORD", "value": "postgres"},
        ]);
        json!([secret("db", &[("token", random), ("api-key", "canary-one"), ("password", "postgres")]), with_env(env)])
    };
    let outcome = migrated(&twice(render), &options());
    let to = |key| json!({"name": "db", "key": key});
    assert_eq!(references(&outcome), json!({"A": to("token"), "B": to("api-key"), "PGPASSWORD": to("password")}));
    assert_eq!(outcome.specs["db"]["restart"], json!([{"kind": "Deployment", "name": "web"}]));
    assert!(
        outcome.problems.is_empty() && outcome.notes.contains("env[2].value: has the same text"),
        "{}",
        outcome.shown
    );
    assert!(!outcome.shown.contains("canary"));

    assert_eq!(outcome.misfits(&render(RANDOM[0])), "");
    let mut newer = render(RANDOM[0]);
    newer[1]["spec"]["template"]["spec"]["containers"][1]["env"].as_array_mut().unwrap().swap(1, 2);
    assert!(outcome.misfits(&newer).contains("Deployment web: has a patched field that the render has moved"));
}

#[test]
fn a_password_that_only_a_variable_has_gets_a_secret_of_its_own() {
    let render = |password| [with_env(json!([{"name": "ADMIN_PASSWORD", "value": password}]))];
    let first = migrated(&render("canary-one"), &Options { existing: true, ..options() });
    assert_eq!(references(&first), json!({"ADMIN_PASSWORD": {"name": "web-env", "key": "ADMIN_PASSWORD"}}));
    assert_eq!(first.in_vault("secret/apps/web-env", "ADMIN_PASSWORD"), "canary-one");
    assert_eq!((&first.specs["web-env"]["adopt"], first.patches.len()), (&json!("IfPresent"), 1));
    assert_eq!((&*first.problems, &*first.misfits(&render("x")[0])), ("", ""));

    assert_eq!(migrated(&render("aaaa"), &options()).in_vault("secret/apps/web-env", "ADMIN_PASSWORD"), "aaaa");

    let next = succeeding(Some(&first), &render("x"), &options());
    assert_eq!((&next.specs, references(&next), &*next.conflicts), (&first.specs, references(&first), ""));
    let varying = twice(|random| with_env(json!([{"name": "ADMIN_PASSWORD", "value": random}])));
    assert!(succeeding(Some(&first), &varying, &options()).conflicts.contains("came from a Secret"));
    assert!(migrated(&varying, &options()).problems.contains("may be a secret outside a Secret"));
}

#[test]
fn a_variable_stays_patched_once_its_value_is_a_dummy() {
    let render = |key, variable| {
        [json!([secret("db", &[("password", key)]), with_env(json!([{"name": "A", "value": variable}]))])]
    };
    let first = migrated(&render("canary-one", "canary-one"), &options());
    let next = succeeding(Some(&first), &render("x", "y"), &options());
    assert_eq!((references(&next), &*next.conflicts), (json!({"A": {"name": "db", "key": "password"}}), ""));
}

#[test]
fn a_secret_that_cannot_be_patched_is_a_problem_until_the_user_keeps_it() {
    for (password, text, expected) in [
        ("canary-one", "login canary-one", "holds the value of db/password outside a Secret"),
        ("guest", "url = amqp://guest:guest@broker", "holds the value of db/password outside a Secret"),
        ("unrelated", "# start\necho console123 >> $SECRETKEY_FILE", "seems to have a password in its line 2"),
    ] {
        let render = [json!([secret("db", &[("password", password)]), config_map(text)])];
        let problems = migrated(&render, &options()).problems;
        assert!(problems.contains(expected) && problems.contains("--keep 'ConfigMap/c:data.app.conf'"), "{problems}");
        assert_eq!(
            migrated(&render, &Options { keep: vec!["ConfigMap/c:data.app.conf".into()], ..options() }).problems,
            ""
        );
    }
    let harmless = config_map("user = guest\npassword_encryption = scram-sha-256\necho $PASSWORD | sha256sum");
    assert_eq!(migrated(&[json!([secret("db", &[("password", "guest")]), harmless])], &options()).problems, "");
}

#[test]
fn what_still_varies_is_reported() {
    let render = |random: &str| {
        json!([
            secret("db", &[("token", random)]),
            secret("empty", &[("k", "")]),
            config_map(&format!("token {random}")),
            with_env(json!([{"name": "C", "value": "<path:a#b>"}, {"name": "ID", "value": random[..3]}])),
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": format!("job-{}", &random[..3])}},
        ])
    };
    let outcome = migrated(&twice(render), &options());
    for expected in [
        "data.app.conf: holds the generated value of db/token",
        "env[0].value: holds a placeholder",
        "--fix 'Deployment/web:spec.template.spec.containers[1].env[1].value=VALUE'",
        "Job job-q7Z: is not in every render",
        "Job job-Hn3: is not in the first render",
    ] {
        assert!(outcome.problems.contains(expected), "{expected}\n{}", outcome.problems);
    }
    assert!(outcome.notes.contains("Secret empty: is empty") && !outcome.shown.contains("q7Zt2L"));
    assert_eq!((outcome.problems.lines().count(), outcome.patches.len()), (5, 1));
}

#[test]
fn fix_sets_or_removes_a_field_and_refuses_one_that_is_not_there() {
    let renders = twice(config_map);
    for (fix, expected) in [
        ("ConfigMap/c:data.app.conf=7", json!({"op": "replace", "path": "/data/app.conf", "value": "7"})),
        ("ConfigMap/c:data.app.conf", json!({"op": "remove", "path": "/data/app.conf"})),
    ] {
        let outcome = migrated(&renders, &Options { fix: vec![fix.into()], ..options() });
        assert_eq!((&outcome.patches[0][1], &*outcome.problems, &*outcome.misfits(&renders[1])), (&expected, "", ""));
    }
    let render = Renders::new(parsed(&renders[0]), "apps");
    for (fix, expected) in [("c", "KIND/NAME:PATH"), ("ConfigMap/c:data.app=1", "no such field")] {
        let error = migrate(&render, None, None, &Options { fix: vec![fix.into()], ..options() }).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_password_in_a_container_that_cannot_move_is_a_problem() {
    for container in [
        json!({"env": [{"name": "DB_PASS", "value": "ab$$cd12X"}]}),
        json!({"env": [{"name": "DATABASE_URL", "value": "postgres://app:Zk29fLq8Zr4T@db/app"}]}),
        json!({"args": ["--password=Yk29fLq8Zr4T"]}),
    ] {
        let outcome = migrated(&[workload("web", json!({}), json!({"containers": [container]}))], &options());
        assert!(outcome.patches.is_empty() && outcome.problems.contains("--keep"), "{}", outcome.shown);
    }
}
