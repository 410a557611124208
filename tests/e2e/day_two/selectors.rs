//! `restart` by selector, and Argo Rollouts.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    restarts::{rollouts, workload},
    support::*,
};

fn labelled(kind: &str, name: &str, secret: &str, team: &str) -> Value {
    let mut workload = workload(kind, name, &[secret]);
    workload["metadata"]["labels"] = json!({"team": team});
    workload
}

/// The shared cluster has no CRD for Rollouts.
#[test]
fn a_selector_restarts_exactly_the_users_of_a_changed_secret_once() {
    let t = Sandbox::new();
    let workloads = [
        ("Deployment", "twice", "one", "a"),
        ("StatefulSet", "selected", "one", "a"),
        ("DaemonSet", "other-secret", "two", "a"),
        ("Deployment", "other-team", "one", "b"),
        ("Deployment", "late", "one", "a"),
    ];
    let create = |(kind, name, secret, team)| drop(t.try_apply(labelled(kind, name, secret, team)).ok());
    workloads[..4].iter().copied().for_each(create);
    t.source(
        "web",
        "
sources: {first: {password: {}}, second: {password: {}}}
secrets: [{name: one, include: [first]}, {name: two, include: [second]}]
restart: [{selector: {matchLabels: {team: a}}}, {kind: Deployment, name: twice}]",
    );
    t.healthy("web");
    create(workloads[4]);
    let settled = || {
        t.caught_up("web");
        workloads.map(|(kind, name, ..)| rollouts(&t, kind, name))
    };
    t.annotate("web", "rotate.first", "1");
    assert_eq!(settled(), [1, 1, 0, 0, 1]);

    t.controller().kill();
    t.try_apply(labelled("Deployment", "newest", "one", "a")).ok();
    t.controller().restart();
    assert_eq!((settled(), rollouts(&t, "Deployment", "newest")), ([1, 1, 0, 0, 1], 0), "another leader");
    t.annotate("web", "rotate.second", "1");
    assert_eq!(settled(), [1, 1, 1, 0, 1]);
    t.healthy("web");

    for entry in ["{kind: Deployment}", "{}", "{kind: Deployment, name: a, selector: {}}"] {
        let refusal = t.try_source("bad", &format!("sources: {{a: {{password: {{}}}}}}\nrestart: [{entry}]")).result();
        assert!(refusal.unwrap_err().contains("either kind and name, or selector"), "{entry}");
    }
}

/// The fields of Argo Rollouts' CRD that we read or write, with the types that it gives them.
const ROLLOUTS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rollouts.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Rollout, plural: rollouts}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                restartAt: {type: string, format: date-time}
                selector: {type: object, x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                observedGeneration: {type: string}
                phase: {type: string}
                restartedAt: {type: string, format: date-time}
                replicas: {type: integer}
                updatedReplicas: {type: integer}
                availableReplicas: {type: integer}
";

#[test]
fn an_argo_rollout_is_restarted_by_time_and_holds_a_rotation_until_it_is_healthy() {
    let t = Sandbox::on(Cluster::start()).with_controller(|launch| launch);
    t.apply(ROLLOUTS);
    let mut declared = workload("Rollout", "app", &["web"]);
    declared["apiVersion"] = json!("argoproj.io/v1alpha1");
    eventually("the CRD", || t.try_apply(declared.clone()).result());
    let path = format!("/apis/argoproj.io/v1alpha1/namespaces/{}/rollouts/app", t.ns);
    let live = || t.api.get(&path).ok();
    // Argo's controller sets `restartedAt` once it has evicted the old Pods, and is `Progressing` until then.
    let report = |phase: &str| {
        let rollout = live();
        let mut status = json!({"phase": phase, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1});
        status["observedGeneration"] = json!(rollout["metadata"]["generation"].to_string());
        if phase == "Healthy" {
            status["restartedAt"] = rollout["spec"]["restartAt"].clone();
        }
        t.api.patch(&format!("{path}/status"), &json!({"status": status})).ok();
    };
    report("Healthy");
    let spec = "sources: {tls: {certificate: {services: [x]}}}\nrotation: {settle: 0s, overlap: 1h}";
    t.source("web", &format!("{spec}\nrestart: [{{kind: Rollout, name: app}}, {{selector: {{}}}}]"));
    t.healthy("web");
    let old = t.secret("web");
    assert_eq!(live()["spec"], declared["spec"]);

    let start = Timestamp::now();
    t.annotate("web", "rotate", "1");
    t.caught_up("web");
    t.held_at("Trusting", "the rollout of Rollout");
    let restarted = live();
    assert_eq!(
        (&restarted["metadata"]["generation"], &restarted["spec"]["template"]),
        (&json!(2), &declared["spec"]["template"])
    );
    assert!(restarted["spec"]["restartAt"].as_str().unwrap().parse::<Timestamp>().unwrap() > start);

    report("Progressing");
    t.caught_up("web");
    assert_eq!((&t.secret("web")["tls.crt"], &live()["metadata"]["generation"]), (&old["tls.crt"], &json!(2)));
    report("Healthy");
    t.held_at("Overlapping", "overlap");
    assert_ne!(t.secret("web")["tls.crt"], old["tls.crt"]);
}
