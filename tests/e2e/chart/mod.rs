//! The chart. `make test-node` also runs it under a kubelet.

mod connection;
mod oldest;
mod rights;

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const EVERYTHING: &str = r#"
shards: [{name: blue, selector: "shard in (blue, green)"}, {name: rest, selector: "shard notin (blue, green)", replicas: 1}]
image: {digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
commonLabels: {team: "007"}
podLabels: {tier: control}
podAnnotations: {note: "a: b"}
otlpEndpoint: http://collector:4318
proxy: {httpsProxy: "http://proxy:3128", noProxy: "10.0.0.0/8,.svc"}
extraArgs: [--lease-duration=30s]
extraEnv: [{name: OTEL_SERVICE_NAME, value: secrets}]
extraVolumes: [{name: roots, configMap: {name: roots}}]
extraVolumeMounts: [{name: roots, mountPath: /etc/ssl/certs}]
imagePullSecrets: [{name: pull}]
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{operator: Exists}]
networkPolicy: {enabled: true, metricsFrom: [{podSelector: {}}], egress: [{ports: [{port: 443}]}]}
dashboard: {enabled: true}
vaultConnection: {spec: {address: "https://vault.example.com", auth: {kubernetes: {}}}}
"#;

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

#[test]
fn helm_3_and_4_render_the_same_every_time_with_no_secret_and_no_webhook() {
    let values = format!(
        "{EVERYTHING}pin: {{enabled: true}}\nserviceMonitor: {{enabled: true}}\nprometheusRule: {{enabled: true}}"
    );
    let [three, four] = ["helm3", "helm"].map(|helm| {
        let [first, second] = [(); 2].map(|()| run(&mut chart_command(helm, "template", &values)));
        assert!(first == second, "{helm} rendered other bytes");
        documents(&first)
    });
    let sorted = |objects: &[Value]| objects.iter().map(Value::to_string).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted(&three), sorted(&four));
    for kind in ["Secret", "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        assert!(of_kind(&four, kind).is_empty(), "{kind}");
    }
    let read = |file: &str| fs::read_to_string(repository().join(file)).unwrap();
    let groups = &of_kind(&four, "PrometheusRule")[0]["spec"]["groups"];
    assert_eq!(groups[0], yaml(&read("charts/secretsource/files/alerts.yaml"))["groups"][0]);
    for (i, deployment) in of_kind(&four, "Deployment").into_iter().enumerate() {
        let shard = &deployment["spec"]["template"]["metadata"]["labels"]["secretsource.dev/shard"];
        assert_eq!(
            groups[1]["rules"][i]["expr"],
            format!("absent(secretsource_leader{{secretsource_dev_shard={shard}}})")
        );
    }
    let crds = of_kind(&four, "CustomResourceDefinition");
    assert_eq!(crds.len(), 4);
    for crd in crds {
        let plural = crd["spec"]["names"]["plural"].as_str().unwrap();
        // Helm writes the number 1.0 as 1.
        let source = read(&format!("crds/{plural}.yaml")).replace(".0\n", "\n");
        assert!(crd["spec"] == yaml(&source)["spec"], "{plural} differs from crds/");
    }
}

/// Flux leaves symbolic links out when it takes a chart from git.
#[test]
fn the_chart_needs_no_symbolic_link_and_does_not_render_without_its_crds() {
    let original = repository().join("charts/secretsource");
    assert_eq!(run(command("find").arg(&original).args(["-type", "l"])), "");

    let copy = scratch("chart").join("secretsource");
    run(command("cp").arg("-R").arg(original).arg(&copy));
    fs::remove_dir_all(copy.join("files/crds")).unwrap();
    let output = command(tool("helm")).args(["template", "secretsource"]).arg(copy).output().unwrap();
    let error = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && error.contains("lacks files/crds/secretsources.yaml"), "{error}");
}

#[test]
fn wrong_values_are_refused_by_name_and_policies_can_be_left_out() {
    for (values, word) in [
        ("replica: 3", "replica"),
        ("guard: {mode: block}", "mode"),
        ("rbac: {tokenServiceAccounts: ['team-*']}", "rbac.tokenServiceAccounts"),
        ("shards: [{name: a}]", "selector"),
        ("shards: [{name: a, selector: x}, {name: a, selector: z}]", "two have the name a"),
        ("shards: [{name: a, selector: x}, {name: b, selector: x}]", "two have the selector x"),
    ] {
        let output = chart_command("helm", "template", values).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(word), "{values}: {error}");
    }
    let policies = |values, served: &str| {
        let served = format!("--api-versions=admissionregistration.k8s.io/{served}/MutatingAdmissionPolicy");
        let mut objects = documents(&run(chart_command("helm", "template", values).arg(served)));
        objects.retain(|object| object["kind"].as_str().unwrap().ends_with("AdmissionPolicy"));
        objects.iter().map(|object| object["apiVersion"].as_str().unwrap()[29..].to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(policies("guard: {mode: off}", "v1"), ["v1"]);
    assert_eq!(policies("guard: {mode: 'off'}", "v1beta1"), ["v1beta1"]);
    assert_eq!(policies("guard: {mode: off}", "v1alpha1"), [""; 0]);
    assert_eq!(policies("{guard: {mode: off}, pin: {enabled: false}}", "v1"), [""; 0]);
}

#[test]
fn helm_3_and_4_install_and_upgrade_the_crds_and_leave_them_behind() {
    let t = Sandbox::named(Cluster::bare(&[]), "secretsource");
    t.patch("Namespace", &t.ns, json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}));
    let crd = "secretsources.secretsource.dev";
    for helm in ["helm3", "helm"] {
        let release =
            |verb, values: &str| run(chart_command(helm, verb, values).env("KUBECONFIG", &t.cluster.kubeconfig));
        assert!(release("install", EVERYTHING).contains("Pin:   on"));
        let roll_out = |address: &str| {
            let _controller = Launch::new(&t.cluster).with_flags_of(&t.list("Deployment")[0]).start();
            t.wait("VaultConnection", "default", |connection| connection["spec"]["address"] == address);
        };
        roll_out("https://vault.example.com");
        t.source("web", "sources: {admin: {password: {}}}");
        let deployments = t.list("Deployment");
        assert_eq!(deployments.len(), 2);
        for deployment in deployments {
            let pod = json!({"metadata": {"name": "p"}, "spec": deployment["spec"]["template"]["spec"]});
            t.api.post(&format!("{}?dryRun=All", t.path("Pod", "")), &pod).ok();
        }

        for version in ["2", "3"] {
            release("upgrade", &EVERYTHING.replace("007", version).replace("example.com", &format!("v{version}")));
            assert_eq!(t.get("CustomResourceDefinition", crd).unwrap()["metadata"]["labels"]["team"], version);
            roll_out(&format!("https://vault.v{version}"));
        }

        run(t.cluster.client(helm).args(["uninstall", "secretsource", "--namespace", &t.ns]));
        assert!(t.list("Deployment").is_empty() && t.list("MutatingAdmissionPolicy").is_empty());
        assert!(t.exists("SecretSource", "web"));
        assert!(t.exists("CustomResourceDefinition", "clustersecretsources.secretsource.dev"));
        run(t.cluster.client("kubectl").args(["delete", "crd", "--all"]));
    }
}

#[test]
fn each_shard_leads_with_its_own_lease_and_a_source_moves_between_two_unchanged() {
    let t = Sandbox::on(Cluster::shared());
    let shards = "[{name: blue, selector: shard=blue}, {name: rest, selector: shard!=blue}]";
    let objects = render_chart(&format!("{{watchNamespace: {0}, fullnameOverride: {0}, shards: {shards}}}", t.ns));
    let start = |deployment| Launch::new(&t.cluster).flag("--leader-election=true").with_flags_of(deployment).start();
    let controllers = of_kind(&objects, "Deployment").into_iter().map(start);
    let [blue, rest] = &controllers.collect::<Vec<_>>()[..] else { panic!("not two Deployments") };
    for shard in ["blue", "rest"] {
        eventually(shard, || t.api.get(&path_of("Lease", "secretsource", &format!("{}-{shard}", t.ns))).result());
    }
    let serves =
        |controller: &Controller| controller.http.get("/metrics").ok().as_str().unwrap().contains("name=\"web\"");

    t.source("web", "sources: {admin: {password: {}}, tls: {certificate: {services: [hook]}}}");
    t.ready("web");
    let before = t.secret("web");
    eventually("the first shard", || ensure(serves(rest) && !serves(blue), "not served by rest alone"));
    t.patch("SecretSource", "web", json!({"metadata": {"labels": {"shard": "blue"}}}));
    eventually("the move", || ensure(serves(blue) && !serves(rest), "not served by blue alone"));
    assert!(t.secret("web") == before);
    t.patch("Secret", "web", json!({"stringData": {"admin": "overwritten"}}));
    t.secret_where("web", |data| *data == before);
    assert!(blue.writes().iter().any(|write| write.name == "web" && write.resource == "secrets"));
}
