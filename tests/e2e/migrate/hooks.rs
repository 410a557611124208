//! A chart whose hook needs a Secret is installed in one step.

use std::thread;

use super::*;
use crate::argocd::application::{Application, HealthCheck};

const TEMPLATE: &str = r#"
apiVersion: v1
kind: Secret
metadata: {name: app, annotations: {helm.sh/hook: pre-install}}
stringData: {key: {{ randAlphaNum 32 | quote }} }
---
apiVersion: batch/v1
kind: Job
metadata: {name: init, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "1"}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: none, envFrom: [{secretRef: {name: app}}]}]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
"#;

/// Stands in for the Job's controller and the kubelet, which starts a container only once its Secret is there.
fn run_job(t: &Sandbox, sh: &Shell) {
    eventually("the Job", || t.get("Job", "init"));
    t.secret("app");
    assert!(!t.exists("ConfigMap", "app"), "the release has not waited for its hook");
    let conditions = "[{type: SuccessCriteriaMet, status: 'True'}, {type: Complete, status: 'True'}]";
    let times = "startTime: '2026-01-01T00:00:00Z', completionTime: '2026-01-01T00:00:01Z'";
    let status = format!("status: {{{times}, conditions: {conditions}}}");
    sh.run(&format!(r#"kubectl patch job init --subresource=status --type=merge -p "{status}""#));
}

#[test]
fn helm_installs_it_in_one_step_and_an_upgrade_keeps_the_value() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t);
    write_chart(&sh, TEMPLATE);
    let install = step(&sh.run("secretsource migrate --chart ./app -n $NS --out out"), "HELM_PLUGINS=");
    thread::scope(|scope| {
        scope.spawn(|| run_job(&t, &sh));
        sh.run(&format!("{install} --timeout 60s"));
    });
    let before = t.get("Secret", "app").unwrap();
    sh.run(&install);
    t.ready("app");
    let after = t.get("Secret", "app").unwrap();
    assert_eq!((&after["data"], &after["metadata"]["uid"]), (&before["data"], &before["metadata"]["uid"]));
}

#[test]
fn argo_cd_installs_it_in_one_sync() {
    let t = Sandbox::new();
    let sh = Shell::new().at(&t);
    write_chart(&sh, TEMPLATE);
    sh.run("secretsource migrate --chart ./app -n $NS --out out --tool argocd");
    let built = sh.run("helm template app ./app | out/helm/post-render");
    thread::scope(|scope| {
        scope.spawn(|| run_job(&t, &sh));
        Application::new(&t, HealthCheck::Installed).sync(&built);
    });
    assert!(t.exists("ConfigMap", "app"));
}
