//! The second act: three namespaces call each other while their shared CA rotates.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::support::*;

/// `examples/tenant.yaml` is written for the first of these.
const TEAMS: [&str; 3] = ["team-shop", "team-billing", "team-search"];
const DOMAIN: &str = "company";
/// The name of each team's SecretSource, Secret and Service.
const API: &str = "api";

/// The error is that of the first handshake that failed.
pub fn play(cluster: &Arc<Cluster>, vault: &Vault) -> Result<(), String> {
    println!("\n\nSecond act: one CA for three namespaces");
    let platform = Sandbox::named(cluster.clone(), "platform");
    println!("\n$ vault kv put secret/platform/registry user=robot password=hunter2");
    vault.put("platform/registry", json!({"user": "robot", "password": "hunter2"}));
    println!("\n$ kubectl apply -f examples/cluster.yaml");
    platform.apply(&example("cluster"));

    println!("\n$ kubectl apply -f examples/tenant.yaml    # and the same for two more teams");
    let mesh = Mesh::start(&cluster.api, API);
    for name in TEAMS {
        let team = Sandbox::named(cluster.clone(), name);
        team.apply(&example("tenant").replace(TEAMS[0], name));
        team.ready(API);
        team.secret("pull");
        team.wait("ConfigMap", "company-trust", |_| true);
        println!("  {name:<14}has its own Secret {API}, and copies of Secret pull and ConfigMap company-trust");
        mesh.join(name, Trusts::Secret);
    }
    let old_root = eventually("the servers to start", || mesh.common_root());
    println!("\nThey call each other with mutual TLS, and each sees its Secret late. None has the CA's key.");

    println!("\nShortening the waits to seconds");
    platform.patch(CLUSTER_SOURCE, DOMAIN, json!({"spec": {"rotation": {"settle": "3s", "overlap": "3s"}}}));
    println!("\n$ kubectl annotate clustersecretsource {DOMAIN} secretsource.dev/rotate=1");
    watch_rotation(&platform, &mesh, &old_root);

    let handshakes = mesh.stop();
    println!("\nThe CA was replaced. Of {} handshakes, {} failed.", handshakes.tried(), handshakes.failures.len());
    handshakes.failures.into_iter().next().map_or(Ok(()), Err)
}

fn example(name: &str) -> String {
    std::fs::read_to_string(repository().join(format!("examples/{name}.yaml"))).unwrap()
}

/// Asks for the rotation, and prints a row whenever a team's server has taken up a change.
fn watch_rotation(platform: &Sandbox, mesh: &Mesh, old_root: &str) {
    println!("        {}", TEAMS.map(|name| format!("{name:<18}")).concat().trim_end());
    println!("  time  {}handshakes  failed", "trusts   serves   ".repeat(TEAMS.len()));
    let start = Instant::now();
    let mut shown = String::new();
    let mut show = || {
        let credentials = mesh.credentials();
        let row = TEAMS.map(|name| describe(credentials[name].as_ref(), old_root)).concat();
        if row != shown {
            let (seconds, Handshakes { made, failures }) = (start.elapsed().as_secs_f32(), mesh.handshakes());
            println!("{seconds:>5.1}s  {row}{made:>10}{:>8}", failures.len());
            shown = row;
        }
        shown.contains("old")
    };
    show();
    platform.patch(CLUSTER_SOURCE, DOMAIN, json!({"metadata": {"annotations": {"secretsource.dev/rotate": "1"}}}));
    eventually("the rotation", || ensure(!show(), "a server still has the old root"));
    platform.wait(CLUSTER_SOURCE, DOMAIN, |source| has_rotated(source, "1"));
}

fn describe(credentials: Option<&Credentials>, old_root: &str) -> String {
    let Credentials { pair, roots } = credentials.expect("a server has lost its Secret");
    let trusts = match (holds_root(roots, old_root), certificates(roots).len()) {
        (true, 1) => "old",
        (true, _) => "old+new",
        (false, _) => "new",
    };
    let serves = if chains_to(&pair.cert, old_root) { "old" } else { "new" };
    format!("{trusts:<9}{serves:<9}")
}
