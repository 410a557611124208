//! The chart `quirks` moves over in one command.

use serde_json::{Value, json};

use super::*;

const MIGRATE: &str = "secretsource migrate --chart ./quirks -n $NS --out out --fix ConfigMap/install:data.id=one";
const RENDER: &str = "helm template quirks ./quirks -n $NS";

fn shell(t: &Sandbox) -> Shell {
    let sh = Shell::new().at(t).with_vault(&t.vault());
    sh.run(&format!("ln -s {} $BIN; cp -r $CHARTS/quirks .", tool("vault").display()));
    sh
}

#[test]
fn a_new_cluster_gets_values_of_the_charts_shapes_from_a_build_without_secrets() {
    let t = Sandbox::new();
    let sh = shell(&t);
    let printed = sh.fails("secretsource migrate --chart ./quirks -n $NS --out out", 1, "1 problem");
    assert!(
        printed.starts_with("problem: ") && printed.contains("--fix 'ConfigMap/install:data.id=VALUE'"),
        "{printed}"
    );
    let printed = sh.run(&format!("{MIGRATE} --push"));
    assert!(printed.contains("app/session: password session (48 characters of 0-9A-Za-z)"), "{printed}");
    assert!(
        printed.contains("note: each of these 3 differs in each render") && !printed.contains("canary"),
        "{printed}"
    );

    let build = format!("{RENDER} | out/helm/post-render");
    let built = sh.run(&format!("{build} | tee built.yaml"));
    assert_eq!(built, sh.run(&format!("TZ=Etc/GMT-14 {build}")));
    assert!(!built.contains("canary"));
    sh.run(&format!("secretsource check built.yaml; {RENDER} | secretsource check - --component out"));
    sh.run(&step(&printed, "HELM_PLUGINS="));

    let app = t.secret("app");
    let is_alphanumeric = |text: &str, length| text.len() == length && text.chars().all(|c| c.is_ascii_alphanumeric());
    let (first, second) = app["brokers"].split_once(',').unwrap();
    assert!(is_alphanumeric(first, 12) && is_alphanumeric(second, 12) && first != second);
    assert!(is_alphanumeric(serde_json::from_str::<Value>(&app["peppers"]).unwrap()["1"].as_str().unwrap(), 40));
    assert!(is_alphanumeric(str::from_utf8(unbase64(&app["fernet"]).as_ref()).unwrap(), 32));
    assert!(is_alphanumeric(&app["strong"].replace(['@', '_'], "a"), 50) && app["strong"].contains(['@', '_']));
    assert_eq!(Vec::from_iter(app["id"].split('-').map(str::len)), [8, 4, 4, 4, 12]);

    sh.write("tls.crt", &t.secret("tls")["tls.crt"]);
    let names = sh.run(&format!("{} x509 -in tls.crt -noout -ext subjectAltName", tool("openssl").display()));
    assert_eq!(names.lines().last().unwrap().trim(), format!("DNS:app.{}.svc", t.ns));

    let pod = &t.get("Deployment", "app").unwrap()["spec"]["template"]["spec"];
    let value_of = |variable: &Value| {
        let reference = &variable["valueFrom"]["secretKeyRef"];
        t.secret(reference["name"].as_str().unwrap())[reference["key"].as_str().unwrap()].clone()
    };
    assert_eq!(value_of(&pod["initContainers"][1]["env"][0]), "canary-Admin7");
    assert_eq!(value_of(&pod["containers"][0]["env"][1]), "canary-Cache7");
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "MODE", "value": "fast"}));

    // Configuration arrives, or the check fails.
    sh.run(&format!("{} --set workers=2", step(&printed, "HELM_PLUGINS=")));
    assert_eq!(t.secret("settings")["app.yaml"], "workers: 2");
    sh.run(&format!("{RENDER} --set workers=2 | secretsource check - --component out"));
    sh.fails(&format!("{RENDER} --set port=6432 | secretsource check - --component out"), 1, "port: has changed");
}

#[test]
fn a_password_that_stays_in_the_manifests_fails_the_command() {
    let sh = Shell::new().set("NS", "apps");
    let printed = sh.fails(&format!("cp -r $CHARTS/quirks .; {MIGRATE} --set leaks=true"), 1, "2 problems");
    assert!(printed.contains("data.app.py: holds the value of broker/password outside a Secret"), "{printed}");
    assert!(printed.contains("data.add-user: seems to have a password") && !printed.contains("letmein"), "{printed}");
}

#[test]
fn a_running_release_keeps_its_values() {
    let t = Sandbox::new();
    let sh = shell(&t);
    sh.run("helm install quirks ./quirks");
    let before = t.secret("app");
    let printed = sh.run(&format!("{MIGRATE} --push --existing"));
    sh.run(&step(&printed, "live="));
    apply_sources(&t, &sh);
    sh.run(&step(&printed, "HELM_PLUGINS="));
    assert_eq!(t.secret("app"), before);

    let adopted = live_secrets(&t);
    sh.run(&format!("{MIGRATE} --set cachePassword=dummy-one --set adminPassword=x"));
    apply_sources(&t, &sh);
    assert_eq!(live_secrets(&t), adopted);
}

#[test]
fn the_printed_policy_lets_the_controller_read_what_was_pushed() {
    let t = Sandbox::on(Cluster::shared());
    let vault = Vault::start();
    vault.trust(&t.cluster, "kubernetes");
    let sh = Shell::new().at(&t).with_vault(&vault);
    sh.run(&format!("ln -s {} $BIN; cp -r $CHARTS/shop .", tool("vault").display()));
    let printed = sh.run("secretsource migrate --chart shop -n $NS --out out --push --set db.password=a1,apiKey=b2");
    sh.run(&step(&printed, "printf "));
    sh.run(&step(&printed, "vault write "));

    let login =
        "vault write -field=token auth/kubernetes/login role=$NS jwt=$(kubectl create token default --audience vault)";
    sh.run("kubectl get serviceaccount default || kubectl create serviceaccount default");
    let read = format!("VAULT_TOKEN=$({login}) vault kv get -field=password secret/$NS");
    assert_eq!(sh.run(&format!("{read}/shop-db")), "a1");
    sh.fails(&format!("{read}/other"), 2, "permission denied");
}

#[test]
fn a_chart_is_downloaded_once_and_values_may_come_from_a_pipe() {
    let sh = Shell::new();
    sh.run("mkdir repository; helm package $CHARTS/shop -d repository; helm repo index repository");
    let repository = FileServer::start(&sh.dir.join("repository"));
    let migrate = format!("secretsource migrate --chart shop --repo {} -n apps --out out", repository.url);
    let printed = sh.run(&format!("{migrate} -f <(echo '{{db: {{password: canary}}, apiKey: b}}')"));
    assert!(printed.contains("shop-db/password: Vault secret/apps/shop-db#password") && !printed.contains("canary"));
    assert_eq!(repository.requests_for(".tgz"), 1);

    sh.fails(&migrate, 1, "is required");
    sh.fails(&format!("{migrate} --version 9.9.9"), 1, "not found");
    sh.fails(&format!("{migrate} -f <(echo) -f -"), 2, "only one --values file may be a pipe");
    sh.fails("secretsource migrate a.yaml --set a=b -n apps --out out", 2, "--set");
}
