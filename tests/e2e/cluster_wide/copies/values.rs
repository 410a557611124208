//! Where the values of copies come from: adoption, and a state that is lost or put back.

use super::*;
use crate::restores::{copy_of, create};

#[test]
fn each_copy_is_adopted_and_values_come_only_from_the_home() {
    let home = Sandbox::cluster_wide();
    let [tenant, trusting] = [home.tenant(), home.tenant()];
    home.put_secret("shared", &[("pw", "the home's")]);
    let original = home.get("Secret", "shared").unwrap();
    tenant.put_secret("shared", &[("pw", "the tenant's"), ("fresh", "the tenant's"), ("own", "x")]);
    let data = json!({"ca.crt": Authority::new("theirs").pair.cert});
    let theirs = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "trust"}, "data": data});
    let theirs = trusting.try_apply(theirs).ok();
    let spec = SPEC.replace("root: {", "fresh: {password: {}}, root: {").replace("[pw]", "[pw, fresh]");
    home.cluster_source(&format!("{spec}\nadopt: IfPresent"));

    let source = has_condition(&home, "Degraded", "CopyFailed");
    assert_eq!(source["status"]["namespaces"]["failures"][0]["namespace"], trusting.ns);
    assert_eq!(trusting.get("ConfigMap", "trust").unwrap(), theirs, "it would lose a root");
    let (adopted, made) = (tenant.secret("shared"), trusting.secret("shared"));
    assert_eq!([&adopted["pw"], &made["pw"], &adopted["own"]], ["the home's", "the home's", "x"]);
    assert!(adopted["fresh"] == made["fresh"] && made["fresh"] != "the tenant's");
    assert_eq!(home.get("Secret", "shared").unwrap(), original, "the home is not selected");

    // The chart that made the Secret replaces it.
    let replacement = json!({"metadata": {"name": "shared"}, "data": {"pw": base64("the tenant's")}});
    tenant.api.put(&tenant.path("Secret", "shared"), &replacement).ok();
    let repaired = tenant.wait("Secret", "shared", is_owned);
    assert_eq!(data_of(&repaired), made);
    assert_eq!(repaired["metadata"]["annotations"]["helm.sh/resource-policy"], "keep");
}

#[test]
fn a_lost_or_older_state_changes_no_copy_until_somebody_asks_and_neither_does_a_suspended_source() {
    let home = Sandbox::cluster_wide();
    let [tenant, other] = [home.tenant(), home.tenant()];
    let state = state_name(&home);
    home.cluster_source(SPEC);
    home.cluster_synced(2);
    let (first, older_state) = (tenant.secret("shared"), copy_of(&home, "Secret", &state));
    home.annotate_cluster_source("rotate.pw", "1");
    let second = tenant.secret_where("shared", |data| *data != first);
    edit(&home, "refreshInterval: 1h");
    home.cluster_synced(2);
    let (published, latest_state) = (copies_in(&tenant), copy_of(&home, "Secret", &state));

    home.delete("Secret", &state);
    has_condition(&home, "Stalled", "ValueLost");
    create(&home, &older_state).ok();
    home.controller().restart();
    edit(&home, "refreshInterval: 2h");
    has_condition(&home, "Stalled", "ValueLost");
    home.patch("Secret", &state, latest_state);
    home.cluster_synced(2);
    assert_eq!(copies_in(&tenant), published);

    edit(&home, "{suspend: true, deletionPolicy: Delete}");
    has_condition(&home, "Ready", "Suspended");
    let later = home.tenant();
    home.deselect(&other);
    tenant.delete("Secret", "shared");
    home.source("later", "sources: {pw: {password: {}}}");
    home.ready("later");
    assert!(!tenant.exists("Secret", "shared") && !later.exists("Secret", "shared"));
    assert!(copies_in(&other).iter().all(is_owned));
    edit(&home, "suspend: false");
    assert_eq!([&tenant.secret("shared"), &later.secret("shared")], [&second; 2]);
    wait_until_gone(&other, &COPIES);
    home.cluster_synced(2);

    home.delete("Secret", &state);
    has_condition(&home, "Stalled", "ValueLost");
    home.annotate_cluster_source("rotate", "anew");
    home.cluster_synced(2);
    let third = tenant.secret("shared");
    assert!(third != first && third != second && later.secret("shared") == third);
    assert_ne!(copies_in(&tenant)[1]["data"], published[1]["data"]);
}
