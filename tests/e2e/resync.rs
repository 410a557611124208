//! A chart that makes a new CA at each render is synced again and again over what the controller owns.

use serde_json::{Value, json};

use crate::support::*;

const SYNCS: [&[&str]; 3] = [&["apply"], &["replace"], &["apply", "--server-side", "--force-conflicts"]];

/// Sends a fresh pair and its CA with `kubectl`, and returns the two objects as the API server stored them.
fn sync(t: &Sandbox, webhook: &Webhook, how: &[&str]) -> [Value; 2] {
    let authority = Authority::new("rendered");
    let pair = authority.issue(&[&format!("hook.{}.svc", t.ns)]);
    let mut configuration = webhook.configuration(HOOKS);
    configuration["webhooks"][0]["clientConfig"]["caBundle"] = base64(&authority.pair.cert).into();
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "kubernetes.io/tls", "metadata": {"name": "web"},
        "data": {"tls.crt": base64(pair.cert), "tls.key": base64(pair.key), "ca.crt": base64(authority.pair.cert)},
    });
    [secret, configuration].map(|object| {
        let file = scratch("render").join("object.json");
        std::fs::write(&file, object.to_string()).unwrap();
        let mut kubectl = t.cluster.client("kubectl");
        kubectl.args(how).args(["--validate=false", "--output=json", "--namespace", &t.ns, "--filename"]).arg(file);
        serde_json::from_str(&run(&mut kubectl)).unwrap()
    })
}

fn bundle_in(configuration: &Value) -> String {
    bundle_text(configuration.pointer(bundle_pointer(HOOKS)).unwrap())
}

fn serving(t: &Sandbox) -> (Webhook, Data) {
    let webhook = Webhook::start(t, "hook", "web", Reload::Never);
    t.try_apply(webhook.configuration(HOOKS)).ok();
    t.source(
        "web",
        &format!(
            "{{sources: {{tls: {{certificate: {{services: [hook]}}}}}}, caBundles: [{{kind: {HOOKS}, name: $NS}}]}}"
        ),
    );
    t.ready("web");
    let ours = t.secret("web");
    t.trusts(HOOKS, &t.ns, &ours["ca.crt"]);
    (webhook, ours)
}

#[test]
fn with_the_pin_no_kind_of_sync_changes_the_secret_or_the_bundle_until_they_leave_the_spec() {
    let t = Sandbox::on(Cluster::policed()).with_controller(|launch| launch);
    let (webhook, ours) = serving(&t);
    let load = Load::start(&t);
    for how in SYNCS {
        let [secret, configuration] = sync(&t, &webhook, how);
        assert!(data_of(&secret) == ours, "{how:?} changed the Secret");
        assert_eq!(bundle_in(&configuration), ours["ca.crt"], "{how:?}");
    }
    load.assert_no_failure();

    t.delete("SecretSource", "web");
    eventually("the Pin to let go", || {
        let [secret, configuration] = sync(&t, &webhook, &["replace"]);
        ensure(data_of(&secret) != ours && bundle_in(&configuration) != ours["ca.crt"], "still pinned")
    });
}

#[test]
fn without_the_pin_the_secret_and_the_bundle_are_repaired_after_each_kind_of_sync() {
    let t = Sandbox::new();
    let (webhook, ours) = serving(&t);
    for how in SYNCS {
        let [secret, configuration] = sync(&t, &webhook, how);
        assert!(data_of(&secret) != ours && bundle_in(&configuration) != ours["ca.crt"], "{how:?} changed nothing");
        t.secret_where("web", |data| *data == ours);
        t.trusts(HOOKS, &t.ns, &ours["ca.crt"]);
        Load::start(&t).assert_no_failure();
    }
}

/// Helm 4 waits with the same library as Flux.
#[test]
fn kstatus_waits_until_the_secrets_are_published() {
    let t = Sandbox::on(Cluster::shared());
    let chart = scratch("chart");
    std::fs::create_dir(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}").unwrap();
    let source = "apiVersion: secretsource.dev/v1\nkind: SecretSource\nmetadata: {name: web}\n\
                  spec: {sources: {copy: {secret: {name: later}}}}";
    std::fs::write(chart.join("templates/source.yaml"), source).unwrap();
    let release = |timeout| {
        let mut helm = t.cluster.client("helm");
        helm.args(["upgrade", "--install", "--wait=watcher", "--timeout", timeout, "--namespace", &t.ns, "app"]);
        let output = helm.arg(&chart).output().unwrap();
        ensure(output.status.success(), String::from_utf8_lossy(&output.stderr))
    };
    let in_progress = || {
        eventually("kstatus to say InProgress", || {
            let error = release("1s").expect_err("counted as ready");
            ensure(error.contains("InProgress"), error)
        });
    };
    in_progress();
    let _controller = t.launch().start();
    t.complaint("web", &["later"]);
    in_progress();
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: later}, stringData: {k: v}}");
    release("90s").unwrap();
    assert!(t.exists("Secret", "web"));
}
