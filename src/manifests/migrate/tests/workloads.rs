use super::*;
use crate::manifests::encoding::hex_digests;

pub fn workload(name: &str, annotations: Value, pod: Value) -> Value {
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
    let template = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  token: canary\n";
    let others = json!([{"apiVersion": "v1", "kind": "ConfigMap"}, workload("web", json!({"checksum/config": sum(template)}), json!({}))]);
    let render =
        parse_objects("f", format!("---\n# Source: a/b.yaml\n{template}---\n{others}").as_bytes(), Accept::ObjectsOnly)
            .unwrap();
    let files = migrate(&Renders::new(render, "apps"), None, None, &options()).unwrap().files().unwrap();
    assert!(files[0].text.contains("checksum/config: null"), "{}", files[0].text);
}

#[test]
fn a_short_checksum_and_a_roller_go_and_the_controller_restarts_in_their_place() {
    let now = jiff::Timestamp::now().as_second().to_string();
    let annotations: [&dyn Fn(&str) -> Value; 3] = [
        &|random| json!({"checksum/token": sum(random)[..4]}),
        &|random| json!({"rollme": random[..5].to_uppercase()}),
        &|_| json!({"deployed": now}),
    ];
    for annotations in annotations {
        let pod = json!({"volumes": [{"secret": {"secretName": "db"}}]});
        let render = |random: &str| {
            let mut job = workload("setup", annotations(random), pod.clone());
            (job["apiVersion"], job["kind"]) = ("batch/v1".into(), "Job".into());
            json!([secret("db", &[("k", random)]), workload("web", annotations(random), pod.clone()), job])
        };
        let outcome = migrated(&twice(render), &options());
        assert_eq!(outcome.problems, "");
        assert_eq!(outcome.specs["db"]["restart"], json!([{"kind": "Deployment", "name": "web"}]));
        let key = annotations(RANDOM[0]).as_object().unwrap().keys().next().unwrap().clone();
        for kind in ["Deployment", "Job"] {
            assert_eq!(outcome.patch(kind)["spec"]["template"]["metadata"]["annotations"], json!({&key: null}));
        }
    }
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

fn hook(name: &str, weight: i32, pod: Value) -> Value {
    let mut job = workload(name, json!({}), pod);
    job["metadata"]["annotations"] =
        json!({"helm.sh/hook": "pre-upgrade, pre-install", "helm.sh/hook-weight": weight.to_string()});
    job
}

#[test]
fn a_secretsource_comes_before_its_secret_and_before_a_hook_that_needs_it() {
    let mut early = secret("db", &[("k", "v")]);
    early["metadata"]["annotations"] = json!({"argocd.argoproj.io/sync-wave": "-5"});
    let needs = json!({"volumes": [{"secret": {"secretName": "db"}}]});
    let render = [json!([early, hook("before", 1, json!({})), hook("setup", 2, needs), hook("after", 7, json!({}))])];
    let annotations_for = |tool| {
        let outcome = migrated(&render, &Options { tool: Some(tool), ..options() });
        assert_eq!(outcome.problems, "");
        let hooks = outcome.patches.iter().filter(|patch| patch["kind"] == "Deployment");
        let moved: Value = hooks
            .map(|patch| (patch["metadata"]["name"].as_str().unwrap(), patch["metadata"]["annotations"].clone()))
            .collect();
        (outcome.component().resources[0].root.at("metadata.annotations").to_json(), moved)
    };

    let (own, moved) = annotations_for(Tool::Helm);
    assert_eq!(
        (&own["helm.sh/hook-weight"], &own["argocd.argoproj.io/sync-wave"], moved),
        (&json!("1"), &json!("-6"), json!({}))
    );
    assert_eq!(annotations_for(Tool::Flux), (json!({"argocd.argoproj.io/sync-wave": "-6"}), json!({})));
    let in_sync = |wave| json!({"argocd.argoproj.io/hook": "Sync", "argocd.argoproj.io/sync-wave": wave});
    let moved = json!({"setup": in_sync("-7"), "after": in_sync("-6")});
    assert_eq!(annotations_for(Tool::ArgoCd), (json!({"argocd.argoproj.io/sync-wave": "-9"}), moved));
}

#[test]
fn only_the_steps_for_the_tool_in_use_are_shown() {
    let words = [(Tool::Helm, "--post-renderer"), (Tool::ArgoCd, "helmCharts:"), (Tool::Flux, "postRenderers:")];
    for (tool, _) in words {
        let shown = migrated(&[secret("db", &[("k", "v")])], &Options { tool: Some(tool), ..options() }).shown;
        assert!(words.iter().all(|(other, word)| shown.contains(word) == (*other == tool)), "{shown}");
        assert!(shown.contains(r#"path "secret/data/apps/db" { capabilities = ["read"] }"#), "{shown}");
    }
    let with_placeholder = secret("db", &[("k", "<path:secret/data/a#b>")]);
    assert!(migrated(&[with_placeholder], &options()).shown.contains("helmCharts:"));
}

#[test]
fn a_time_that_a_person_wrote_stays() {
    let now = jiff::Timestamp::now();
    let pod_with = |annotations| [json!([secret("db", &[("k", "v")]), workload("web", annotations, json!({}))])];
    let today = pod_with(json!({"release-date": now.to_string()[..10]}));
    assert_eq!(migrated(&today, &options()).patches.len(), 1);
    let just_now = pod_with(json!({"restartedAt": now.to_string()}));
    assert_eq!(migrated(&just_now, &Options { renders_span_time: true, ..options() }).patches.len(), 1);
}
