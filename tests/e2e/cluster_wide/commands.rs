//! `status --cluster`, `rotate --cluster`, and the events that `kubectl describe` shows.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_namespace_that_fails_is_shown_and_keeps_the_rotation_of_a_password_from_being_done() {
    let home = Sandbox::cluster_wide();
    let (good, bad) = (home.tenant(), home.tenant());
    home.cluster_source("{sources: {admin: {password: {}}}, secrets: [{name: shared, include: [admin]}]}");
    home.cluster_synced(2);
    let (sh, first) = (Shell::new().at(&home), good.secret("shared"));

    bad.patch("Secret", "shared", json!({"immutable": true}));
    let rotate = "secretsource rotate --cluster $NS --source admin --wait";
    sh.write("progress", "");
    let mut waiting = sh.command(&format!("exec {rotate} --timeout 120s > progress")).spawn().unwrap();
    let failure = format!("{} (", bad.ns);
    eventually("the failure to be shown", || {
        let progress = sh.run("cat progress");
        ensure(progress.contains(&failure), progress)
    });
    good.secret_where("shared", |data| *data != first);

    let tree = sh.run("secretsource status --cluster $NS");
    let (headline, counts) = (format!("ClusterSecretSource {}: Ready\n", home.ns), "2 selected, 1 synced, 1 failed\n");
    for line in [&headline, &format!("Home: {}\n", home.ns), counts, &failure, "Degraded (CopyFailed)"] {
        assert!(tree.contains(line), "{line}\n{tree}");
    }
    assert!(sh.run("secretsource status --cluster").contains(&headline));
    let list: Value = serde_json::from_str(&sh.run("secretsource status --cluster $NS -o json")).unwrap();
    assert_eq!(list["items"][0]["status"]["namespaces"]["failures"][0]["namespace"], bad.ns);
    eventually("the events", || {
        let described = sh.run("kubectl describe clustersecretsource $NS");
        let events = described.split_once("\nEvents:").map_or("", |(_, events)| events);
        ensure(events.contains("Rotated") && events.contains("CopyFailed"), &described)
    });
    assert_eq!(waiting.try_wait().unwrap(), None, "{}", sh.run("cat progress"));

    bad.delete("Secret", "shared");
    assert!(waiting.wait().unwrap().success());
    assert!(sh.run("cat progress").ends_with("2 selected, 2 synced, 0 failed\nRotated.\n"));
    assert_eq!(data_of(&bad.get("Secret", "shared").unwrap()), good.secret("shared"));

    bad.patch("Secret", "shared", json!({"immutable": true}));
    home.patch(CLUSTER_SOURCE, &home.ns, json!({"spec": {"rotation": {"skip": [bad.ns]}}}));
    let progress = sh.run(&format!("{rotate} --timeout 120s"));
    assert!(progress.contains(&failure), "{progress}");
}

#[test]
fn a_wrong_call_for_a_cluster_secret_source_says_what_is_wrong() {
    let home = Sandbox::on(Cluster::shared());
    home.cluster_source("sources: {admin: {password: {}}}");
    let sh = Shell::new().at(&home);
    sh.fails("secretsource status $NS", 1, "there is no SecretSource");
    sh.fails("secretsource status --cluster nothing", 1, "there is no ClusterSecretSource nothing in the cluster");
    sh.fails("secretsource rotate --cluster nothing", 1, "there is no ClusterSecretSource nothing in the cluster");
    sh.fails("secretsource rotate --cluster $NS --source admin", 1, "no controller has seen ClusterSecretSource");
    for call in ["status --cluster -n $NS", "status --cluster -A", "rotate --cluster $NS -n $NS"] {
        sh.fails(&format!("secretsource {call}"), 2, "cannot be used with");
    }
}
