//! One trust domain: SecretSources in many namespaces that get their certificates from one ClusterSecretSource.
//!
//! The sandbox `home` has the ClusterSecretSource. Each tenant's SecretSource is `web`. Its Secret, its Service and the
//! copied ConfigMap are named as the home, so that one list finds those of all tenants.

mod certificates;
mod forgery;
mod handshakes;
mod holds;
mod revocation;
mod tenants;

use serde_json::{Value, json};

use crate::support::*;

const OWN_CA: &str = "{root: {ca: {}}}";
const NO_WAITS: &str = "{settle: 0s, overlap: 0s}";

/// Applies a ClusterSecretSource whose source `root` signs, and is copied into a ConfigMap.
#[track_caller]
fn found_domain(home: &Sandbox, sources: &str, rotation: &str) {
    home.cluster_source(&format!(
        "
sources: {sources}
caBundles: [{{kind: ConfigMap, name: $NS, from: root}}]
issuer: {{from: root}}
rotation: {rotation}"
    ));
}

/// Merges `spec` into that of the ClusterSecretSource.
#[track_caller]
fn edit_domain(home: &Sandbox, spec: Value) {
    home.patch(CLUSTER_SOURCE, &home.ns, json!({"spec": spec}));
}

fn member_spec(home: &Sandbox) -> Value {
    json!({
        "sources": {
            "company": {"clusterIssuer": {"name": home.ns}},
            "tls": {"certificate": {"issuer": "company", "services": [home.ns], "usages": ["server", "client"]}},
        },
        "secrets": [{"name": home.ns, "include": ["tls"]}],
    })
}

/// A new tenant, with a member that is ready.
#[track_caller]
fn member(home: &Sandbox) -> Sandbox {
    let tenant = home.tenant();
    tenant.source("web", &member_spec(home).to_string());
    tenant.ready("web");
    tenant
}

/// The controller then cannot change the object, until somebody deletes it.
#[track_caller]
fn freeze(tenant: &Sandbox, kind: &str, name: &str) {
    tenant.wait(kind, name, |_| true);
    tenant.patch(kind, name, json!({"immutable": true}));
}

/// Takes a member from the sandbox's controller, as if its shard were down.
#[track_caller]
fn stop_serving(home: &Sandbox, tenant: &Sandbox) {
    tenant.patch("SecretSource", "web", json!({"metadata": {"labels": {"sandbox": null}}}));
    let series = format!("namespace=\"{}\"", tenant.ns);
    eventually("the controller to let go", || {
        let page = home.controller().http.get("/metrics").ok();
        let is_about_it = |line: &str| line.contains(&series) && line.contains("name=\"web\"");
        ensure(!page.as_str().unwrap().lines().any(is_about_it), "it is in the metrics")
    });
}

#[track_caller]
fn serve_again(home: &Sandbox, tenant: &Sandbox) {
    tenant.patch("SecretSource", "web", json!({"metadata": {"labels": {"sandbox": home.ns}}}));
}

/// Waits until the domain's rotation is in `phase` and waits for `what`, and returns the ClusterSecretSource.
#[track_caller]
fn waits_for(home: &Sandbox, phase: &str, what: &str) -> Value {
    home.wait(CLUSTER_SOURCE, &home.ns, |source| {
        let rotation = &source["status"]["rotations"][0];
        source["status"]["observedGeneration"] == source["metadata"]["generation"]
            && rotation["phase"] == phase
            && rotation["waitingFor"].as_str().is_some_and(|text| text.contains(what))
    })
}

/// Waits until a member says that it is ready for a step, and returns its SecretSource.
#[track_caller]
fn has_voted(tenant: &Sandbox) -> Value {
    tenant.wait("SecretSource", "web", |source| source["status"]["votes"].is_array())
}

/// Waits until a member trusts only `root` and has a certificate from it.
#[track_caller]
fn uses_only(home: &Sandbox, tenant: &Sandbox, root: &str) -> Data {
    tenant.secret_where(&home.ns, |data| {
        certificates(&data["ca.crt"]) == certificates(root) && chains_to(&data["tls.crt"], root)
    })
}

/// Waits until a tenant's copy of the ConfigMap has one root that is not `old`, and returns that root.
#[track_caller]
fn next_root(home: &Sandbox, tenant: &Sandbox, old: &str) -> String {
    eventually("a new root", || {
        let bundle = tenant.bundle("ConfigMap", &home.ns);
        ensure(certificates(&bundle).len() == 1 && !holds_root(&bundle, old), "the old one").map(|()| bundle)
    })
}

/// The objects of a namespace in which `pem` appears, whatever the width of its lines.
fn holders_of(tenant: &Sandbox, pem: &str) -> Vec<String> {
    let body = base64(&certificates(pem)[0]);
    let mut holders = Vec::new();
    for kind in ["Secret", "ConfigMap", "SecretSource", "Event"] {
        for object in tenant.list(kind) {
            let text =
                if kind == "Secret" { data_of(&object).into_values().collect::<String>() } else { object.to_string() };
            if text.replace('\n', "").replace("\\n", "").contains(&body) {
                holders.push(format!("{kind} {}", object["metadata"]["name"].as_str().unwrap()));
            }
        }
    }
    holders
}
