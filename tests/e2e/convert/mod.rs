//! `migrate` takes Secrets and bundles over from other operators, by the commands that it prints.

mod cert_manager;
mod issuers;
mod stand_in;
mod stores;
mod trust_manager;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use self::stores::operators::Operators;
use crate::support::*;

/// A cluster with the other operators' kinds, a garbage collector, one controller for all namespaces, and a Vault that
/// trusts it.
struct World {
    cluster: Arc<Cluster>,
    vault: Arc<Vault>,
    operators: Arc<Operators>,
    _controller: Controller,
}

static WORLD: LazyLock<World> = LazyLock::new(|| {
    let (cluster, vault) = (Cluster::start(), Vault::start());
    vault.trust(&cluster, "kubernetes");
    for kind in ["Certificate", "Issuer", "ClusterIssuer"] {
        serve_kind(&cluster, "cert-manager.io/v1", kind);
    }
    serve_kind(&cluster, "trust.cert-manager.io/v1alpha1", "Bundle");
    let operators = Operators::start(&cluster, &vault);
    // The garbage collector looks for new kinds only twice a minute, so they must be there when it starts.
    cluster.controller_manager_with("garbagecollector,deployment,replicaset");
    let controller = Launch::new(&cluster).start();
    World { cluster, vault, operators, _controller: controller }
});

/// Defines a kind that takes any fields, and waits until it is served.
fn serve_kind(cluster: &Cluster, api_version: &str, kind: &str) {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}s", kind.to_lowercase());
    let scope = if kind.starts_with("Cluster") || kind == "Bundle" { "Cluster" } else { "Namespaced" };
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let served = json!({"name": version, "served": true, "storage": true, "schema": schema});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]},
    });
    cluster.api.apply(&definition, "", "").ok();
    eventually(kind, || {
        let resources = cluster.api.get(&format!("/apis/{api_version}")).result()?;
        ensure(resources.to_string().contains(&format!("\"{plural}\"")), resources)
    });
}

/// Returns the text at a JSON Pointer, which is empty if there is none.
fn text<'v>(object: &'v Value, pointer: &str) -> &'v str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

fn controller_reference(owner: &Value) -> Value {
    json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"], "controller": true, "blockOwnerDeletion": true,
    })
}

fn namespace() -> Sandbox {
    Sandbox::on(WORLD.cluster.clone())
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
