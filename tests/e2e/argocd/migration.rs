//! A team that has only git moves a running chart over in one commit, on a cluster without the Pin.

use std::thread;

use serde_json::json;

use super::application::{Application, HealthCheck};
use crate::support::*;

const HOOK: &str = "MutatingWebhookConfiguration";
const INSTANCE: &str = "app.kubernetes.io/instance";
const SECRET: &str = "mapper-tls";

/// What Argo CD renders from git.
struct Commits {
    running: String,
    migrated: String,
}

/// The chart puts all its objects in `wave`.
fn commits(t: &Sandbox, webhook: &Webhook, wave: &str) -> Commits {
    let sh = Shell::new();
    let values = json!({"port": webhook.port});
    let chart = json!({"name": "mapper", "releaseName": "mapper", "namespace": t.ns, "valuesInline": values});
    let annotations = json!({"argocd.argoproj.io/sync-wave": wave});
    sh.write("chart/kustomization.yaml", format!("helmCharts: [{chart}]\ncommonAnnotations: {annotations}"));
    sh.run("mkdir chart/charts; cp -r $CHARTS/mapper chart/charts/");
    let render = "kustomize build --enable-helm chart";
    let running = sh.run(render);

    let migrate =
        format!("secretsource migrate <({render}) <({render}) -n {} --out secrets --existing --tool argocd", t.ns);
    let printed = sh.run(&migrate);
    assert!(printed.contains("One commit is then enough") && printed.contains("Without the health check"), "{printed}");
    sh.write("kustomization.yaml", "resources: [chart]\ncomponents: [secrets]");
    Commits { running, migrated: sh.run("kustomize build --enable-helm") }
}

fn one_commit_keeps_the_secret_and_the_bundle(wave: &str) {
    let t = Sandbox::on(Cluster::shared());
    let webhook = Webhook::start(&t, "mapper", SECRET, Reload::Never);
    let commits = commits(&t, &webhook, wave);
    let mut application = Application::new(&t, HealthCheck::Installed);
    application.sync(&commits.running);
    assert_eq!(t.get("Secret", SECRET).unwrap()["metadata"]["labels"][INSTANCE], "mapper");
    let (before, load) = (t.secret(SECRET), Load::start(&t));

    // The controller is as slow as can be: it starts only when the sync is already waiting for it.
    let (stored, _controller) = thread::scope(|scope| {
        let sync = scope.spawn(|| application.sync(&commits.migrated));
        eventually("the SecretSource", || t.get("SecretSource", SECRET));
        let controller = t.launch().start();
        (sync.join().unwrap(), controller)
    });
    for stored in [stored, application.sync(&commits.migrated)] {
        let configuration = stored.iter().find(|object| object["kind"] == HOOK).unwrap();
        let bundle = configuration.pointer(bundle_pointer(HOOK)).expect("the sync has deleted the caBundle");
        assert_eq!(certificates(bundle_text(bundle)), certificates(&before["ca.crt"]));
    }
    // Under tracking by label, this takes the Secret out of the Application.
    t.wait("Secret", SECRET, |secret| secret["metadata"]["labels"][INSTANCE].is_null());
    assert!(t.secret(SECRET) == before);
    load.assert_no_failure();
    t.delete(HOOK, &t.ns);
}

#[test]
fn one_commit_migrates_a_chart_and_no_admission_fails() {
    one_commit_keeps_the_secret_and_the_bundle("0");
}

#[test]
fn one_commit_migrates_a_chart_that_is_in_an_early_wave() {
    one_commit_keeps_the_secret_and_the_bundle("-1");
}

#[test]
fn without_the_health_check_a_slow_controller_loses_the_secret_as_the_steps_warn() {
    let t = Sandbox::on(Cluster::shared());
    let webhook = Webhook::start(&t, "mapper", SECRET, Reload::Never);
    let commits = commits(&t, &webhook, "0");
    let mut application = Application::new(&t, HealthCheck::Missing);
    application.sync(&commits.running);
    application.sync(&commits.migrated);
    assert!(!t.exists("Secret", SECRET));
    t.delete(HOOK, &t.ns);
}
