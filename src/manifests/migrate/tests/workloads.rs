use super::*;
use crate::manifests::encoding::hex_digests;

fn workload(name: &str, annotations: Value, pod: Value) -> Value {
    let template = json!({"metadata": {"annotations": annotations}, "spec": pod});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "apps"}, "spec": {"template": template}})
}

fn sum(text: &str) -> String {
    hex_digests(text.as_bytes())[0].clone()
}

#[test]
fn checksums_of_replaced_secrets_become_restarts_and_others_stay() {
    let render = |random: &str| {
        let mounts = json!({"volumes": [{"secret": {"secretName": "token"}}]});
        let reads = json!({"containers": [{"envFrom": [{"secretRef": {"name": "db"}}]}]});
        json!([
            secret("token", &[("k", random)]),
            secret("db", &[("password", "canary-one")]),
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "config"}},
            workload("varies", json!({"checksum/any": sum(&format!("x{random}")), "checksum/config": sum("config")}), mounts.clone()),
            workload("stable", json!({"checksum/secret": sum("whatever")}), reads),
            workload("proven", json!({"checksum/config": sum("canary-one")}), json!({})),
            workload("without", json!({}), mounts),
        ])
    };
    let outcome = migrated(&["q7Zt2LmX9bRw4KcY", "Hn3VdP8sGe5uJa1F"].map(render), &options());
    assert_eq!(outcome.specs["token"]["restart"], json!([{"kind": "Deployment", "name": "varies"}]));
    let restart =
        json!([{"kind": "Deployment", "name": "proven", "secrets": ["db"]}, {"kind": "Deployment", "name": "stable"}]);
    assert_eq!(outcome.specs["db"]["restart"], restart);
    let removed = outcome.patches.iter().filter(|patch| patch["kind"] == "Deployment");
    let removed: Value = removed.map(|patch| patch["spec"]["template"]["metadata"]["annotations"].clone()).collect();
    assert_eq!(removed, json!([{"checksum/config": null}, {"checksum/secret": null}, {"checksum/any": null}]));
    assert_eq!(outcome.patch("Deployment")["metadata"], json!({"name": "proven", "namespace": "apps"}));
    assert_eq!(outcome.patch("Secret")["metadata"], json!({"name": "db"}));
    assert!(outcome.problems.is_empty() && !outcome.shown.contains("target:"));
}

#[test]
fn the_checksum_of_a_secrets_template_is_known_whatever_its_name() {
    let template = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  config: canary\n";
    let others = json!([{"apiVersion": "v1", "kind": "ConfigMap"}, workload("web", json!({"checksum/config": sum(template)}), json!({}))]);
    let render =
        parse_objects("f", format!("---\n# Source: a/b.yaml\n{template}---\n{others}").as_bytes(), Accept::ObjectsOnly)
            .unwrap();
    let files = migrate(&Renders::new(render, "apps"), None, None, &options()).unwrap().files().unwrap();
    assert!(files[0].text.contains("checksum/config: null"), "{}", files[0].text);
}

#[test]
fn what_is_left_is_reported() {
    let render = |random: &str| {
        let env = json!([{"name": "A", "value": random}, {"name": "B", "value": "canary-one"}, {"name": "C", "value": "<path:a#b>"}]);
        json!([
            secret("db", &[("token", random), ("password", "canary-one")]),
            secret("empty", &[("k", "")]),
            workload("web", json!({"rollme": &random[..5]}), json!({"containers": [{"env": env}]})),
            {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": format!("job-{}", &random[..3])}},
        ])
    };
    let outcome = migrated(&["q7Zt2LmX9bRw4KcY", "Hn3VdP8sGe5uJa1F"].map(render), &options());
    for expected in [
        "env[0].value: holds the generated value of db/token",
        "env[2].value: holds a placeholder",
        "annotations.rollme: still differs",
        "Job job-q7Z: is not in the second render",
        "Job job-Hn3: is not in the first render",
    ] {
        assert!(outcome.problems.contains(expected), "{expected}\n{}", outcome.problems);
    }
    assert!(
        outcome.notes.contains("Secret empty: is empty")
            && outcome.notes.contains("env[1].value: holds the value of db/password")
    );
    assert_eq!((outcome.problems.lines().count(), outcome.patches.len()), (5, 1));
    assert!(!outcome.shown.contains("canary") && !outcome.shown.contains("q7Zt2L"));
}

#[test]
fn a_checksum_of_configuration_is_kept_whatever_words_it_has() {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\n";
    let names = ["checksum/keycloak", "checksum/auth-config", "checksum/tls-configmap", "checksum/adminPasswords"];
    let mut annotations: Value = names.into_iter().map(|name| (name, sum(name))).collect();
    annotations["checksum/certs"] = sum(template).into();
    let web = workload("web", annotations, json!({"volumes": [{"secret": {"secretName": "db"}}]}));
    let render = format!("{template}---\n{}", json!([secret("db", &[("k", "v")]), web]));
    let (render, options) = (parse_objects("f", render.as_bytes(), Accept::ObjectsOnly).unwrap(), options());
    let render = Renders::new(render, "apps");
    let migration = migrate(&render, None, None, &options).unwrap();
    let removed: Vec<_> = migration.patches.iter().flat_map(|patch| &patch.fields).collect();
    assert_eq!(removed, ["spec.template.metadata.annotations.checksum/adminPasswords"]);
    assert!(migration.report.notes[0].message.contains("by its name alone"));
}

#[test]
fn a_secretsource_is_earlier_than_its_secret_was_or_says_that_it_cannot_be() {
    let mut early = secret("db", &[("k", "v")]);
    early["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "-5"});
    let mut job = workload("setup", json!({}), json!({"volumes": [{"secret": {"secretName": "db"}}]}));
    job["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade, pre-install"});
    let outcome = migrated(&[json!([early, job])], &options());
    assert!(outcome.shown.contains("sync-wave: \"-6\""));
    assert!(outcome.problems.contains("apps/setup: is a hook that needs Secret db"), "{}", outcome.problems);
}
