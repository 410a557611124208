//! The VaultConnection that a released chart made, through upgrades and rollbacks by Helm itself.

use serde_json::{Value, json};

use crate::support::*;

struct Release {
    helm: &'static str,
    t: Sandbox,
}

impl Release {
    fn helm(&self, arguments: &[&str]) {
        run(self.t.cluster.client(self.helm).args(arguments).arg("--namespace=secretsource"));
    }

    fn deploy(&self, version: &Version, spec: &Value) {
        let (chart, values) = (version.chart(), format!("--set-json=vaultConnection.spec={spec}"));
        self.helm(&["upgrade", "--install", "secretsource", chart.to_str().unwrap(), &values]);
    }

    fn roll_back(&self, revision: &str) {
        self.helm(&["rollback", "secretsource", revision]);
    }

    /// Leaves nothing of the release, not even the CRDs.
    fn purge(&self) {
        self.helm(&["uninstall", "secretsource"]);
        run(self.t.cluster.client("kubectl").args(["delete", "crd", "--all"]));
        eventually("the kinds to go", || ensure(self.t.api.get("/apis/secretsource.dev").status == 404, "served"));
    }

    /// A connection that was deleted and made again has another.
    fn uid(&self) -> Value {
        self.connection()["metadata"]["uid"].take()
    }

    fn connection(&self) -> Value {
        self.t.get("VaultConnection", "default").unwrap()
    }

    /// Runs the Deployment's controller until the connection has this spec.
    fn roll_out(&self, spec: &Value) {
        let deployment = self.t.get("Deployment", "secretsource").unwrap();
        let _controller = Launch::new(&self.t.cluster).with_flags_of(&deployment).start();
        self.t.wait("VaultConnection", "default", |connection| connection["spec"] == *spec);
    }
}

fn old_spec() -> Value {
    json!({"address": "https://old.example.com", "auth": {"kubernetes": {}}, "allowedPaths": ["secret/*"]})
}

fn new_spec() -> Value {
    json!({"address": "https://new.example.com", "auth": {"jwt": {}}})
}

/// The release whose chart makes the connection with a hook, which leaves it out of the first revision's manifest.
fn first_release() -> &'static Version {
    &Version::releases()[0]
}

fn a_connection_from_the_hook_survives(release: &Release) {
    release.deploy(first_release(), &old_spec());
    let uid = release.uid();
    release.deploy(&Version::current(), &new_spec());
    release.roll_out(&new_spec());
    release.roll_back("1");
    assert_eq!(release.uid(), uid);
}

fn a_connection_from_the_manifest_survives(release: &Release) {
    // An upgrade whose Pods never start is rolled back. The next one brings the connection into the manifest.
    release.deploy(first_release(), &old_spec());
    let uid = release.uid();
    release.deploy(&Version::current(), &new_spec());
    release.roll_back("1");
    release.deploy(first_release(), &old_spec());

    release.deploy(&Version::current(), &new_spec());
    assert_eq!(release.connection()["spec"], new_spec());
    release.roll_back("4");
    assert_eq!(release.connection()["spec"], old_spec());
    assert_eq!(release.uid(), uid);
}

fn a_connection_survives_retried_upgrades(release: &Release) {
    // The Pods of revisions 2 and 3 never start.
    release.deploy(first_release(), &old_spec());
    let uid = release.uid();
    release.deploy(&Version::current(), &new_spec());
    release.deploy(&Version::current(), &new_spec());
    release.roll_back("1");
    assert_eq!(release.uid(), uid);

    release.deploy(&Version::current(), &new_spec());
    release.roll_out(&new_spec());

    // From here on Helm needs no controller.
    release.deploy(&Version::current(), &old_spec());
    assert_eq!(release.connection()["spec"], old_spec());
    release.roll_back("5");
    assert_eq!(release.connection()["spec"], new_spec());
    release.roll_back("1");
    assert_eq!(release.uid(), uid);
}

fn a_connection_that_a_second_install_adopted_survives(release: &Release) {
    release.deploy(first_release(), &old_spec());
    let uid = release.uid();
    release.helm(&["uninstall", "secretsource"]);
    // The chart compares creation times, which are whole seconds.
    let created = release.connection()["metadata"]["creationTimestamp"].take();
    eventually("the next second", || {
        let path = format!("{}?dryRun=All", release.t.path("ConfigMap", ""));
        let probe = release.t.api.post(&path, &json!({"metadata": {"name": "probe"}})).ok();
        ensure(probe["metadata"]["creationTimestamp"] != created, &created)
    });
    release.deploy(first_release(), &old_spec());

    release.deploy(&Version::current(), &new_spec());
    assert_eq!(release.uid(), uid);
    assert_eq!(release.connection()["spec"], new_spec());
}

fn the_connection_survives(helm: &'static str) {
    let release = Release { helm, t: Sandbox::named(Cluster::bare(&[]), "secretsource") };
    a_connection_from_the_hook_survives(&release);
    release.purge();
    a_connection_from_the_manifest_survives(&release);
    release.purge();
    a_connection_survives_retried_upgrades(&release);
    release.purge();
    a_connection_that_a_second_install_adopted_survives(&release);
}

#[test]
fn the_released_charts_connection_survives_upgrades_and_rollbacks_by_helm_3() {
    the_connection_survives("helm3");
}

#[test]
fn the_released_charts_connection_survives_upgrades_and_rollbacks_by_helm_4() {
    the_connection_survives("helm");
}
