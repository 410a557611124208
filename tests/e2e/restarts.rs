//! `restart`: how many rollouts there are, and the steps that wait for them.

use serde_json::{Value, json};

use crate::support::*;

const KINDS: [&str; 3] = ["Deployment", "StatefulSet", "DaemonSet"];

/// A workload whose Pods mount `secrets`.
pub fn workload(kind: &str, name: &str, secrets: &[&str]) -> Value {
    let volumes: Vec<_> = secrets.iter().map(|name| json!({"name": name, "secret": {"secretName": name}})).collect();
    let pod = json!({
        "containers": [{"name": "server", "image": "none"}],
        "tolerations": [{"operator": "Exists"}],
        "volumes": volumes,
    });
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// How often its spec has changed.
pub fn rollouts(t: &Sandbox, kind: &str, name: &str) -> u64 {
    t.get(kind, name).unwrap()["metadata"]["generation"].as_u64().unwrap() - 1
}

/// Plays the kubelet for the Pods of one workload, until they all come from its current template.
fn roll_out(t: &Sandbox, kind: &str) {
    let name = kind.to_lowercase();
    eventually(&format!("the rollout of the {kind}"), || {
        let workload = t.get(kind, &name)?;
        let mut pods = t.list("Pod");
        pods.retain(|pod| pod["metadata"]["labels"]["app"] == name);
        for pod in pods.iter().filter(|pod| pod["status"]["phase"] != "Running") {
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2020-01-01T00:00:00Z"});
            let path = t.path("Pod", &format!("{}/status", pod["metadata"]["name"].as_str().unwrap()));
            t.api.patch(&path, &json!({"status": {"phase": "Running", "conditions": [ready]}})).result()?;
        }
        let template = &workload["spec"]["template"]["metadata"]["annotations"];
        let is_new = |pod: &Value| pod["metadata"]["annotations"] == *template && pod["status"]["phase"] == "Running";
        ensure(pods.len() == 1 && pods.iter().all(is_new), &workload["status"])
    });
}

#[test]
fn the_real_rollouts_of_all_three_kinds_gate_the_switch_and_the_retirement() {
    let t = Sandbox::on(Cluster::start()).with_controller(|launch| launch);
    t.cluster.controller_manager_with("deployment,replicaset,statefulset,daemonset");
    t.apply("{apiVersion: v1, kind: Node, metadata: {name: node}}");
    for kind in KINDS {
        t.try_apply(workload(kind, &kind.to_lowercase(), &["web"])).ok();
    }
    let restart = KINDS.map(|kind| json!({"kind": kind, "name": kind.to_lowercase()}));
    let spec = "sources: {tls: {certificate: {services: [x]}}}\nrotation: {settle: 0s, overlap: 0s}";
    t.source("web", &format!("{spec}\nrestart: {}", json!(restart)));
    KINDS.iter().for_each(|kind| roll_out(&t, kind));
    let counts = || KINDS.map(|kind| rollouts(&t, kind, &kind.to_lowercase()));
    t.caught_up("web");
    let old = t.secret("web");
    assert_eq!(counts(), [0; 3], "the first publication");

    t.annotate("web", "rotate", "1");
    for (step, phase) in [(1, "Trusting"), (2, "Overlapping")] {
        for kind in KINDS {
            t.caught_up("web");
            t.held_at(phase, &format!("the rollout of {kind}"));
            let data = t.secret("web");
            assert_eq!((counts(), certificates(&data["ca.crt"]).len()), ([step; 3], 2), "{phase}, {kind}");
            assert_eq!(data["tls.crt"] == old["tls.crt"], phase == "Trusting");
            roll_out(&t, kind);
        }
    }
    t.rotated("web", "1");
    assert!(!holds_root(&t.secret("web")["ca.crt"], &old["ca.crt"]));
    assert_eq!(counts(), [3; 3], "one for each change of the Secret");
}

#[test]
fn a_change_to_several_secrets_is_one_rollout_after_all_are_written_and_only_for_their_users() {
    let proxy = Proxy::start(&Cluster::shared());
    let t = Sandbox::on(Cluster::shared()).with_controller(|launch| launch.through(&proxy));
    t.put_secret("one", &[("admin", "hunter2")]);
    for (name, secrets) in [("both", &["one", "two"][..]), ("third", &["three"]), ("told", &["three"])] {
        t.try_apply(workload("Deployment", name, secrets)).ok();
    }
    t.source(
        "web",
        "
adopt: IfPresent
sources: {admin: {password: {}}, other: {password: {}}}
secrets: [{name: one, include: [admin]}, {name: two, include: [admin]}, {name: three, include: [other]}]
restart:
  - {kind: Deployment, name: both}
  - {kind: Deployment, name: third}
  - {kind: Deployment, name: told, secrets: [two]}
  - {kind: Deployment, name: absent}",
    );
    let counts = || ["both", "third", "told"].map(|name| rollouts(&t, "Deployment", name));
    let settled = || (t.caught_up("web"), counts()).1;
    t.ready("web");
    assert_eq!(settled(), [0, 0, 0], "adoption and first publication");

    proxy.hold(|line| line.ends_with("secrets/two") || line.ends_with("deployments/told"));
    t.annotate("web", "rotate.admin", "1");
    let slow = proxy.next_held();
    t.secret_where("one", |data| data["admin"] != "hunter2");
    assert_eq!(counts(), [0, 0, 0], "a Secret is yet to be written");
    assert_eq!(slow.deliver(), 200);
    // Killed before it can note that the rollout has begun.
    let unnoted = proxy.next_held();
    t.controller().kill();
    assert_eq!(unnoted.deliver(), 200);
    proxy.hold(|_| false);
    t.controller().restart();
    assert_eq!(settled(), [1, 0, 1]);

    t.delete("Secret", "two");
    t.patch("Secret", "one", json!({"data": {"admin": base64("changed")}}));
    assert_eq!(settled(), [1, 0, 1], "repairs");
    t.delete("Secret", "web-secretsource-state");
    assert_eq!(settled(), [1, 0, 1], "a lost state");
    t.annotate("web", "rotate.other", "1");
    assert_eq!(settled(), [1, 1, 1]);
}

#[test]
fn a_rollout_is_no_drift_to_helm_or_to_server_side_apply() {
    let t = Sandbox::new();
    let tools = ["helm", "helm3", "kubectl"];
    let charts = tools.map(|name| {
        let chart = scratch("chart");
        std::fs::create_dir(chart.join("templates")).unwrap();
        std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
        std::fs::write(chart.join("templates/app.yaml"), workload("Deployment", name, &["web"]).to_string()).unwrap();
        chart
    });
    let call = |index: usize, words: &[&str]| {
        run(t.cluster.client(tools[index]).current_dir(&charts[index]).args(words).args(["--namespace", &t.ns]));
    };
    let sync = || {
        call(0, &["upgrade", "--install", "four", "."]);
        call(1, &["upgrade", "--install", "three", "."]);
        call(2, &["apply", "--server-side", "--filename=templates"]);
    };
    sync();
    let restart = json!(tools.map(|name| json!({"kind": "Deployment", "name": name})));
    t.source("web", &format!("sources: {{admin: {{password: {{}}}}}}\nrestart: {restart}"));
    t.ready("web");
    t.annotate("web", "rotate.admin", "1");
    t.caught_up("web");
    let counts = || tools.map(|name| rollouts(&t, "Deployment", name));
    assert_eq!(counts(), [1; 3]);

    // It exits with 1 if there is a difference.
    call(2, &["diff", "--server-side", "--filename=templates"]);
    sync();
    t.caught_up("web");
    assert_eq!(counts(), [1; 3]);
}

#[test]
fn a_source_that_changes_while_the_controller_is_down_or_changes_back_is_one_rollout_each_time() {
    let t = Sandbox::new();
    t.try_apply(workload("StatefulSet", "app", &["web"])).ok();
    t.put_secret("db", &[("user", "one")]);
    t.source("web", "sources: {db: {secret: {name: db}}}\nrestart: [{kind: StatefulSet, name: app}]");
    t.ready("web");
    for (count, user) in [(1, "two"), (2, "one"), (3, "two"), (3, "two")] {
        t.controller().kill();
        t.put_secret("db", &[("user", user)]);
        t.controller().restart();
        t.caught_up("web");
        assert_eq!(rollouts(&t, "StatefulSet", "app"), count);
    }
    t.edit("secrets: [{include: [db], labels: {team: storage}}]");
    t.caught_up("web");
    assert_eq!(rollouts(&t, "StatefulSet", "app"), 3, "a Pod does not see a Secret's labels");
}

#[test]
fn a_workload_that_is_missing_or_uses_no_secret_is_reported_and_blocks_nothing() {
    let t = Sandbox::new();
    t.try_apply(workload("Deployment", "unrelated", &["other"])).ok();
    let restart = "[{kind: Deployment, name: late}, {kind: Deployment, name: unrelated}]";
    t.source("web", &format!("refreshInterval: 1s\nsources: {{admin: {{password: {{}}}}}}\nrestart: {restart}"));
    let source = t.ready("web");
    assert!(condition_of(&source, "Degraded").is_none(), "{source}");
    let states = |source: &Value| -> Vec<Value> {
        let workloads = source["status"]["workloads"].as_array().into_iter().flatten();
        workloads.map(|workload| workload["state"].clone()).collect()
    };
    assert_eq!(states(&source), ["Missing", "Unrelated"]);
    assert_eq!(t.event("web", "Deployment late: it does not exist")["reason"], "WorkloadMissing");
    assert!(run(t.cli().args(["status", "web"])).contains("Deployment late: Missing"));

    t.try_apply(workload("Deployment", "late", &["web"])).ok();
    t.wait("SecretSource", "web", |source| states(source) == ["Unrelated"]);
}

#[test]
fn a_secret_that_cannot_be_written_holds_back_only_the_workloads_that_use_it() {
    let t = Sandbox::new();
    for (name, secrets) in [("both", &["open", "locked"][..]), ("one", &["open"])] {
        t.try_apply(workload("Deployment", name, secrets)).ok();
    }
    t.source(
        "web",
        "
sources: {admin: {password: {}}}
secrets: [{name: open, include: [admin]}, {name: locked, include: [admin]}]
restart: [{kind: Deployment, name: both}, {kind: Deployment, name: one}]",
    );
    let settled = || {
        t.caught_up("web");
        ["both", "one"].map(|name| rollouts(&t, "Deployment", name))
    };
    t.ready("web");
    t.patch("Secret", "locked", json!({"immutable": true}));
    t.annotate("web", "rotate.admin", "1");
    assert_eq!(settled(), [0, 1]);
    t.delete("Secret", "locked");
    assert_eq!(settled(), [1, 1]);
}
