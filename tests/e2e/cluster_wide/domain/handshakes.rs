//! Twenty members on two shards call each other while their CA rotates, and one of them serves a webhook.

use std::time::Duration;

use super::*;

const MEMBERS: usize = 20;
/// Both are longer than [`LATEST_RELOAD`].
const PACE: &str = "{settle: 2s, overlap: 1s}";
const KILLS_IN_A_ROTATION: usize = 5;
/// Each of the twenty makes five calls.
const HANDSHAKES_IN_A_PHASE: usize = 100;

struct Scene {
    mesh: Mesh,
    /// Serves the ClusterSecretSource, and half of the members.
    blue: Controller,
    green: Controller,
    members: Vec<Member>,
    /// The spec of each member.
    spec: Value,
    has_copies: bool,
    home: Sandbox,
}

struct Member {
    tenant: Sandbox,
    is_green: bool,
}

/// A member that serves a webhook, under load.
struct Admissions {
    load: Load,
    _webhook: Webhook,
    _tenant: Sandbox,
}

impl Scene {
    fn new(home: Sandbox, spec: Value) -> Self {
        let shard = |selector: &str| {
            let selector = format!("--selector=sandbox={},{selector}", home.ns);
            Launch::new(&home.cluster).flag(&selector).flag("--log-level=info").start()
        };
        let (blue, green, mesh) = (shard("shard!=green"), shard("shard=green"), Mesh::start(&home.api, &home.ns));
        let has_copies = home.exists(CLUSTER_SOURCE, &home.ns);
        let mut scene = Self { mesh, blue, green, members: Vec::new(), spec, has_copies, home };
        for number in 1..MEMBERS {
            scene.join(number % 2 == 1);
        }
        scene
    }

    fn join(&mut self, is_green: bool) {
        let tenant = self.home.tenant();
        let metadata = json!({"name": "web", "labels": {"shard": if is_green { "green" } else { "blue" }}});
        let source = json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": metadata, "spec": self.spec});
        tenant.try_apply(source).ok();
        let uses_copy = self.has_copies && self.members.len().is_multiple_of(3);
        self.mesh.join(&tenant.ns, if uses_copy { Trusts::ConfigMap } else { Trusts::Secret });
        self.members.push(Member { tenant, is_green });
    }

    /// The oldest member of a shard leaves, and a new one takes its place.
    fn replace_member(&mut self, is_green: bool) {
        let oldest = self.members.iter().position(|member| member.is_green == is_green).unwrap();
        let Member { tenant, .. } = self.members.remove(oldest);
        self.mesh.leave(&tenant.ns);
        tenant.delete("SecretSource", "web");
        self.join(is_green);
    }

    fn green_tenants(&self) -> impl Iterator<Item = &Sandbox> {
        self.members.iter().filter(|member| member.is_green).map(|member| &member.tenant)
    }

    /// Adds the twentieth member.
    fn serve_webhook(&self) -> Admissions {
        let (tenant, name) = (self.home.tenant(), &self.home.ns);
        let webhook = Webhook::start(&tenant, name, name, LATE);
        tenant.try_apply(webhook.configuration(HOOKS)).ok();
        let mut spec = self.spec.clone();
        spec["caBundles"] = json!([{"from": "tls", "kind": HOOKS, "name": tenant.ns}]);
        tenant.source("web", &spec.to_string());
        self.mesh.join(&tenant.ns, Trusts::Secret);
        Admissions { load: Load::start(&tenant), _webhook: webhook, _tenant: tenant }
    }

    /// Waits until the rotation has ended and every peer uses the new root, and returns that root.
    #[track_caller]
    fn finish(&self, old: &str) -> String {
        let root = eventually("the new root everywhere", || {
            self.mesh.assert_no_failure();
            let root = self.mesh.common_root()?;
            ensure(!holds_root(&root, old), "the old root").map(|()| root)
        });
        self.home.wait(CLUSTER_SOURCE, &self.home.ns, |source| source["status"]["phase"] == "Idle");
        self.mesh.go_on(HANDSHAKES_IN_A_PHASE);
        root
    }

    /// Kills a shard and replaces a member, at random moments.
    fn disturb(&mut self) {
        for _ in 0..KILLS_IN_A_ROTATION {
            std::thread::sleep(Duration::from_millis(fastrand::u64(..1200)));
            self.replace_member(fastrand::bool());
            if fastrand::bool() { self.green.restart() } else { self.blue.restart() }
        }
    }

    /// The green shard is down in each phase, so a step that does not wait for its members fails handshakes.
    fn rotate_with_a_shard_down(&mut self, start: impl FnOnce(&Sandbox)) {
        self.green.kill();
        start(&self.home);
        self.spend_phase("Trusting");

        // Its members agree to the switch, and are gone again before they can see it.
        self.blue.kill();
        self.green.restart();
        for tenant in self.green_tenants() {
            has_voted(tenant);
        }
        self.green.kill();
        self.blue.restart();
        self.spend_phase("Overlapping");
        self.green.restart();
    }

    fn spend_phase(&mut self, phase: &str) {
        // Only a count of the votes names a member, and that comes after the ClusterSecretSource's own clock.
        waits_for(&self.home, phase, "/web");
        self.replace_member(false);
        self.replace_member(true);
        self.mesh.go_on(HANDSHAKES_IN_A_PHASE);
        self.mesh.assert_no_failure();
        waits_for(&self.home, phase, "/web");
    }
}

/// `start` is given the number of the rotation that it is to start.
fn rotate_three_times(home: Sandbox, start: impl Fn(&Sandbox, u32)) {
    let spec = member_spec(&home);
    let mut scene = Scene::new(home, spec);
    let admissions = scene.serve_webhook();
    let mut root = eventually("the first root", || scene.mesh.common_root());

    scene.rotate_with_a_shard_down(|home| start(home, 1));
    root = scene.finish(&root);
    for number in [2, 3] {
        scene.replace_member(fastrand::bool());
        start(&scene.home, number);
        scene.disturb();
        root = scene.finish(&root);
    }

    scene.mesh.assert_no_failure();
    assert_eq!(scene.mesh.credentials().len(), MEMBERS);
    let admitted = admissions.load.assert_no_failure();
    eprintln!("{} handshakes and {admitted} admissions", scene.mesh.handshakes().made);
}

#[test]
fn three_rotations_of_a_ca_fail_no_handshake_and_no_admission() {
    let home = Sandbox::on(Cluster::shared());
    found_domain(&home, OWN_CA, PACE);
    rotate_three_times(home, |home, number| home.annotate_cluster_source("rotate", &number.to_string()));
}

fn supply_ca(home: &Sandbox, number: u32) {
    home.put_pair("ca", &Authority::new(&format!("company {number}")).pair);
}

#[test]
fn three_changes_of_a_supplied_ca_fail_no_handshake_and_no_admission() {
    let home = Sandbox::on(Cluster::shared());
    supply_ca(&home, 0);
    found_domain(&home, "{root: {secret: {name: ca}}}", PACE);
    rotate_three_times(home, supply_ca);
}

#[test]
fn three_changes_of_the_root_in_vault_fail_no_handshake_and_no_admission() {
    let home = Sandbox::on(Cluster::shared());
    let (vault, mount) = (home.vault(), home.ns.clone());
    vault.write(&format!("sys/mounts/{mount}"), json!({"type": "pki", "config": {"max_lease_ttl": "87600h"}}));
    vault.write(&format!("{mount}/roles/web"), json!({"key_type": "ec", "max_ttl": "24h", "allow_any_name": true}));
    let change_root = |number: u32| {
        let name = format!("root-{number}");
        let settings = json!({"common_name": name, "issuer_name": name, "key_type": "ec", "ttl": "87600h"});
        vault.write(&format!("{mount}/issuers/generate/root/internal"), settings);
        vault.write(&format!("{mount}/config/issuers"), json!({"default": name}));
    };
    change_root(0);
    found_domain(&home, "{root: {vaultPki: {mount: $NS, role: web}}}", PACE);
    rotate_three_times(home, |home, number| {
        change_root(number);
        home.annotate_cluster_source("refresh", &number.to_string());
    });
}

/// The control: each member rotates safely by itself, but none waits for those whose shard is down.
#[test]
fn the_same_calls_fail_between_separate_secretsources_that_share_a_ca() {
    let home = Sandbox::on(Cluster::shared());
    supply_ca(&home, 0);
    home.patch("Secret", "ca", json!({"metadata": {"annotations": {"secretsource.dev/allow": "*/web"}}}));
    let mut spec = member_spec(&home);
    spec["sources"]["company"] = json!({"secret": {"namespace": home.ns, "name": "ca"}});
    spec["rotation"] = yaml(PACE);
    let mut scene = Scene::new(home, spec);
    let _admissions = scene.serve_webhook();
    eventually("the first root", || scene.mesh.common_root());
    scene.mesh.go_on(HANDSHAKES_IN_A_PHASE);
    scene.mesh.assert_no_failure();

    scene.green.kill();
    supply_ca(&scene.home, 1);
    let failure = eventually("a failure", || scene.mesh.handshakes().failures.pop().ok_or("none".into()));
    assert!(failure.contains("UnknownIssuer"), "{failure}");
}
