//! `migrate` takes certificates and bundles over from cert-manager and trust-manager, by the commands that it prints.

mod cert_manager;
mod issuers;
mod stand_in;
mod trust_manager;

use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};

use crate::support::*;

/// A cluster with the other operators' kinds, a garbage collector, and one controller for all namespaces.
struct Site {
    cluster: Arc<Cluster>,
    _controller: Mutex<Controller>,
}

static SITE: LazyLock<Site> = LazyLock::new(|| {
    let cluster = Cluster::start();
    for (group, version, kind, scope) in [
        ("cert-manager.io", "v1", "Certificate", "Namespaced"),
        ("cert-manager.io", "v1", "Issuer", "Namespaced"),
        ("cert-manager.io", "v1", "ClusterIssuer", "Cluster"),
        ("trust.cert-manager.io", "v1alpha1", "Bundle", "Cluster"),
    ] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        let served = json!({"name": version, "served": true, "storage": true, "schema": schema});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]},
        });
        cluster.api.apply(&crd, "", "").ok();
        // The garbage collector looks for new kinds only twice a minute, so they must be there when it starts.
        eventually("the kind to be served", || {
            let resources = cluster.api.get(&format!("/apis/{group}/{version}")).result()?;
            ensure(resources.to_string().contains(&format!("\"{plural}\"")), resources)
        });
    }
    cluster.controller_manager_with("garbagecollector");
    let controller = Mutex::new(Launch::new(&cluster).start());
    Site { cluster, _controller: controller }
});

fn namespace() -> Sandbox {
    Sandbox::on(SITE.cluster.clone())
}

fn shell(t: &Sandbox) -> Shell {
    Shell::new().at(t).set("OPENSSL", tool("openssl").display())
}

/// Applies manifests of any kind. In them, `$NS` stands for the namespace.
fn deploy(t: &Sandbox, sh: &Shell, manifests: &str) {
    sh.write("deployed.yaml", manifests.replace("$NS", &t.ns));
    sh.run("kubectl apply --server-side -f deployed.yaml");
}

/// Runs `migrate` over `input.yaml`, and returns the commands for kubectl that it prints.
fn printed_commands(sh: &Shell) -> Vec<String> {
    let printed = sh.run("secretsource migrate input.yaml -n $NS --out out --existing");
    sh.fails("grep -r 'PRIVATE KEY' out", 1, "");
    sh.run("secretsource check input.yaml --component out");
    printed.lines().map(str::trim).filter(|line| line.starts_with("kubectl ")).map(String::from).collect()
}

/// Returns what must survive a hand-over. Another `uid` would show that the Secret was deleted and made again.
fn identity(t: &Sandbox, secret: &str) -> Value {
    let secret = t.get("Secret", secret).unwrap();
    json!({"uid": secret["metadata"]["uid"], "type": secret["type"], "data": secret["data"]})
}

/// Asks for a new certificate, with short waits in case that takes a new root, and returns the Secret that has it.
fn renewed(t: &Sandbox, source: &str, request: &str, secret: &str) -> Value {
    let old = identity(t, secret);
    t.patch("SecretSource", source, json!({"spec": {"rotation": {"settle": "2s", "overlap": "1s"}}}));
    t.annotate(source, request, "now");
    t.wait("Secret", secret, |new| new["data"]["tls.crt"] != old["data"]["tls.crt"])
}

/// Writes each key of a Secret to a file of that name.
fn unpack(sh: &Shell, secret: &Value) {
    for (key, value) in secret["data"].as_object().unwrap() {
        sh.write(key, unbase64(value.as_str().unwrap()));
    }
}

/// Has OpenSSL verify the Secret's certificate against its `ca.crt`, with these further options.
#[track_caller]
fn verify(sh: &Shell, secret: &Value, options: &str) {
    unpack(sh, secret);
    let verdict = sh.run(&format!("$OPENSSL verify -CAfile ca.crt -untrusted tls.crt {options} tls.crt"));
    assert_eq!(verdict, "tls.crt: OK\n");
}
