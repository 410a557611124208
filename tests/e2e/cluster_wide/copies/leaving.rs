//! What becomes of copies when their namespace stops matching, or their ClusterSecretSource is deleted.

use super::*;

/// The objects that a [`sharing_tenant`] has keys in.
const SHARED: [(&str, &str); 4] =
    [("Secret", "merged"), ("ConfigMap", "theirs"), ("ConfigMap", "added-to"), ("ConfigMap", "binary")];

fn apply_with_shared_objects(home: &Sandbox, policy: &str) {
    let bundles = ["trust", "theirs", "added-to", "binary"]
        .map(|name| json!({"kind": "ConfigMap", "name": name, "from": "root"}));
    home.cluster_source(&format!(
        "
sources: {{pw: {{password: {{}}}}, root: {{ca: {{}}}}}}
secrets: [{{name: shared, include: [pw]}}, {{name: merged, include: [pw], merge: true}}]
caBundles: {}
deletionPolicy: {policy}",
        json!(bundles)
    ));
}

/// It has the key `own` in two objects that were there first, and in two that were made as copies.
fn sharing_tenant(home: &Sandbox) -> Sandbox {
    let tenant = home.neighbour();
    tenant.put_secret("merged", &[("own", "x")]);
    tenant.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}, data: {own: x}}");
    home.select(&tenant);
    for (name, field) in [("added-to", "data"), ("binary", "binaryData")] {
        tenant.wait("ConfigMap", name, is_owned);
        tenant.patch("ConfigMap", name, json!({field: {"own": base64("x")}}));
    }
    tenant.wait("Secret", "merged", is_owned);
    tenant
}

fn keys(object: &Value) -> Vec<&str> {
    let fields = ["data", "binaryData"].iter().filter_map(|field| object[field].as_object());
    fields.flat_map(|field| field.keys()).map(String::as_str).collect()
}

#[track_caller]
fn wait_until_released(tenant: &Sandbox, objects: &[(&str, &str)]) {
    for (kind, name) in objects {
        let object = tenant.wait(kind, name, |object| !is_owned(object) && !has_owner_reference(object));
        assert!(keys(&object).iter().any(|key| ["pw", "ca.crt"].contains(key)), "{object}");
    }
}

#[test]
fn under_retain_copies_stay_released_and_are_taken_up_again() {
    let home = Sandbox::cluster_wide();
    apply_with_shared_objects(&home, "Delete");
    let (stays, leaves) = (sharing_tenant(&home), sharing_tenant(&home));
    apply_with_shared_objects(&home, "Retain");
    home.cluster_synced(2);
    let (old, all) = (leaves.secret("shared"), [COPIES.as_slice(), &SHARED].concat());

    home.deselect(&leaves);
    wait_until_released(&leaves, &all);
    home.annotate_cluster_source("rotate.pw", "1");
    let new = stays.secret_where("shared", |data| *data != old);
    home.cluster_synced(1);
    assert_eq!(leaves.secret("shared"), old);
    home.select(&leaves);
    home.cluster_synced(2);
    assert_eq!(leaves.secret("shared"), new);

    home.delete(CLUSTER_SOURCE, &home.ns);
    wait_until_released(&stays, &all);
    apply_with_shared_objects(&home, "Retain");
    home.cluster_synced(2);
    assert_eq!(stays.secret("shared"), new);
    for (kind, name) in all {
        stays.wait(kind, name, is_owned);
    }
}

#[test]
fn under_delete_copies_go_and_what_is_the_tenants_stays() {
    let home = Sandbox::cluster_wide();
    home.cluster.controller_manager();
    apply_with_shared_objects(&home, "Delete");
    let (stays, leaves) = (sharing_tenant(&home), sharing_tenant(&home));
    home.cluster_synced(2);

    home.deselect(&leaves);
    wait_until_gone(&leaves, &COPIES);
    for (kind, name) in SHARED {
        leaves.wait(kind, name, |object| {
            keys(object) == ["own"] && mark_of(object).is_none() && !has_owner_reference(object)
        });
    }

    for (kind, name) in SHARED {
        stays.wait(kind, name, |object| !has_owner_reference(object));
    }
    home.delete(CLUSTER_SOURCE, &home.ns);
    wait_until_gone(&stays, &COPIES);
    wait_until_gone(&home, &[("Secret", &state_name(&home))]);
    wait_until_released(&stays, &SHARED);
}

#[test]
fn nothing_is_deleted_before_all_namespaces_are_seen_or_after_it_has_changed() {
    let home = Sandbox::cluster_wide();
    let [stays, leaves] = [home.tenant(), home.tenant()];
    home.cluster_source(&format!("{SPEC}\ndeletionPolicy: Delete"));
    home.cluster_synced(2);
    home.controller().kill();
    home.deselect(&leaves);
    let published = [copies_in(&stays), copies_in(&leaves)];

    let relay = Relay::start(&home.cluster);
    relay.swallow(|line| line.starts_with("GET /api/v1/namespaces?"));
    let blind = launch(&home).behind(&relay).start();
    // The home has done all its work once it has stored a new source, and a later SecretSource is ready.
    let state = home.secret(&state_name(&home));
    edit(&home, "sources: {more: {password: {}}}");
    home.secret_where(&state_name(&home), |data| *data != state);
    home.source("later", "sources: {pw: {password: {}}}");
    home.ready("later");
    assert!(relay.exchanges().iter().any(|exchange| exchange.was_swallowed));
    assert_eq!([copies_in(&stays), copies_in(&leaves)], published);
    drop(blind);

    let proxy = Proxy::start(&home.cluster);
    proxy.hold(|line| line.starts_with("DELETE") && line.ends_with("/secrets/shared"));
    let _seeing = launch(&home).through(&proxy).start();
    let deletion = proxy.next_held();
    let theirs = json!({"metadata": {"name": "shared"}, "data": {"own": base64("x")}});
    let theirs = leaves.api.put(&leaves.path("Secret", "shared"), &theirs).ok();
    assert_eq!(deletion.deliver(), 409);
    wait_until_gone(&leaves, &[("ConfigMap", "trust")]);
    home.cluster_synced(1);
    assert_eq!(leaves.get("Secret", "shared").unwrap(), theirs);
    assert_eq!(copies_in(&stays), published[0]);
}

#[test]
fn a_copy_that_cannot_be_deleted_is_reported_until_it_is_gone() {
    let home = Sandbox::cluster_wide();
    let tenant = home.tenant();
    home.cluster_source(&format!("{SPEC}\ndeletionPolicy: Delete"));
    deny(&tenant, "DELETE");
    home.cluster_synced(1);

    home.deselect(&tenant);
    let source = has_condition(&home, "Degraded", "CopyFailed");
    let failure = &source["status"]["namespaces"]["failures"][0];
    assert_eq!([&failure["namespace"], &failure["reason"]], [&tenant.ns, "AdmissionDenied"]);

    tenant.delete("ValidatingAdmissionPolicyBinding", &tenant.ns);
    wait_until_gone(&tenant, &COPIES);
    home.wait(CLUSTER_SOURCE, &home.ns, |source| condition_of(source, "Degraded").is_none());
}
