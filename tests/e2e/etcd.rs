//! A restore of etcd from a snapshot, under a controller that keeps running.

use serde_json::json;

use crate::support::*;

#[test]
fn after_a_restore_the_leader_repairs_follows_edits_and_keeps_what_vault_still_holds() {
    let t = Sandbox::on(Cluster::start())
        .with_controller(|launch| launch.flag("--leader-election=true").flag("--lease-duration=1h"));
    let vault = Vault::shared();
    vault.connect(&t.cluster, "default", &t.ns);
    vault.admit(&t.ns, &t.ns);
    // No refresh falls due during the test, so only the restore can bring a new read.
    t.source("kept", "{refreshInterval: 24h, sources: {pw: {password: {persist: secret/$NS/pw}}}}");
    t.source("web", "sources: {admin: {password: {}}}");
    t.ready("kept");
    t.ready("web");
    let (leaked, web) = (t.secret("kept"), t.secret("web"));
    let snapshot = t.cluster.snapshot_etcd();

    // The versions get so far ahead that the restored cluster does not catch up by itself.
    for count in 0..300 {
        t.patch("Namespace", &t.ns, json!({"metadata": {"labels": {"count": count.to_string()}}}));
    }
    t.annotate("kept", "rotate.pw", "1");
    let rotated = t.secret_where("kept", |data| *data != leaked);
    t.rotated("kept", "1");
    t.annotate("web", "rotate.admin", "1");
    t.rotated("web", "1");
    t.source("lost", "sources: {admin: {password: {}}}");
    t.ready("lost");

    // An API server that is still starting forbids requests, which would lead to a new list by luck. A load balancer
    // would send it none.
    t.controller().signal("STOP");
    t.cluster.restore_etcd(&snapshot);
    t.controller().signal("CONT");
    assert!(!t.exists("SecretSource", "lost"));
    t.secret_where("kept", |data| *data == rotated);
    assert_eq!(vault.api.get(&format!("/v1/secret/data/{}/pw", t.ns)).ok()["data"]["data"]["value"], rotated["pw"]);

    // This value was only in the cluster, so it is the snapshot's.
    t.delete("Secret", "web");
    assert_eq!(t.secret("web"), web);
    t.annotate("web", "rotate.admin", "2");
    t.secret_where("web", |data| *data != web);
    assert!(!t.exists("Secret", "lost"));
    assert_eq!(t.controller().exited(), None);
}
