//! Members and copies that cannot follow a rotation.

use super::*;

#[track_caller]
fn assert_held(source: &Value, name: &str) {
    let degraded = condition_of(source, "Degraded").unwrap_or_else(|| panic!("not Degraded: {}", source["status"]));
    assert!(degraded["message"].as_str().unwrap().contains(name), "{degraded}");
    assert!(condition_of(source, "Ready").is_some(), "{}", source["status"]);
}

#[test]
fn a_stuck_member_holds_the_switch_until_it_is_skipped_and_catches_up_later() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let (sound, stuck) = (member(&home), member(&home));
    let old = sound.secret(&home.ns);
    freeze(&stuck, "Secret", &home.ns);

    home.annotate_cluster_source("rotate", "1");
    let named = format!("{}/web (SecretRefused)", stuck.ns);
    assert_held(&waits_for(&home, "Trusting", &named), &named);
    has_voted(&sound);
    let waiting = sound.secret(&home.ns);
    assert_eq!((Pair::of(&waiting), certificates(&waiting["ca.crt"]).len()), (Pair::of(&old), 2));

    edit_domain(&home, json!({"rotation": {"skip": [stuck.ns]}}));
    home.cluster_rotated("1");
    let root = next_root(&home, &sound, &old["ca.crt"]);
    uses_only(&home, &sound, &root);
    assert_eq!(stuck.secret(&home.ns)["ca.crt"], old["ca.crt"]);

    stuck.delete("Secret", &home.ns);
    uses_only(&home, &stuck, &root);
    stuck.wait("SecretSource", "web", |source| {
        source["status"]["phase"] == "Idle" && condition_of(source, "Degraded").is_none()
    });
}

#[test]
fn a_stuck_copy_holds_the_switch_until_it_is_skipped_and_catches_up_later() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let (sound, stuck) = (member(&home), home.tenant());
    let old = sound.secret(&home.ns);
    freeze(&stuck, "ConfigMap", &home.ns);

    home.annotate_cluster_source("rotate", "1");
    assert_held(&waits_for(&home, "Trusting", &stuck.ns), &stuck.ns);
    has_voted(&sound);
    assert_eq!(Pair::of(&sound.secret(&home.ns)), Pair::of(&old));

    edit_domain(&home, json!({"rotation": {"skip": [stuck.ns]}}));
    home.cluster_rotated("1");
    let root = next_root(&home, &sound, &old["ca.crt"]);
    uses_only(&home, &sound, &root);

    stuck.delete("ConfigMap", &home.ns);
    stuck.trusts("ConfigMap", &home.ns, &root);
    home.cluster_synced(2);
}

#[test]
fn a_pod_that_still_serves_the_old_root_keeps_it_trusted_in_every_namespace() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let (client, server) = (member(&home), home.tenant());
    let webhook = Webhook::start(&server, &home.ns, &home.ns, Reload::Never);
    server.try_apply(webhook.configuration(HOOKS)).ok();
    let mut spec = member_spec(&home);
    spec["caBundles"] = json!([{"from": "tls", "kind": HOOKS, "name": server.ns}]);
    server.source("web", &spec.to_string());
    let (served, old) = (webhook.serving(), client.secret(&home.ns)["ca.crt"].clone());

    home.annotate_cluster_source("rotate", "1");
    server.held_at("Overlapping", "still serves an old root");
    let named = format!("{}/web (RotationHeld)", server.ns);
    assert_held(&waits_for(&home, "Overlapping", &named), &named);
    has_voted(&client);
    assert!(chains_to(&served.cert, &client.secret(&home.ns)["ca.crt"]));
    assert!(chains_to(&served.cert, &client.bundle("ConfigMap", &home.ns)));

    webhook.serve(Pair::of(&server.secret(&home.ns)).unwrap());
    home.cluster_rotated("1");
    let root = next_root(&home, &client, &old);
    uses_only(&home, &client, &root);
    server.trusts(HOOKS, &server.ns, &root);
}

#[test]
fn a_member_that_missed_a_whole_rotation_trusts_the_new_root_before_it_uses_it() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, NO_WAITS);
    let absent = member(&home);
    let old = absent.secret(&home.ns);
    stop_serving(&home, &absent);
    home.annotate_cluster_source("rotate", "1");
    waits_for(&home, "Trusting", &format!("{}/web", absent.ns));
    edit_domain(&home, json!({"rotation": {"skip": [absent.ns]}}));
    let root = next_root(&home, &absent, &old["ca.crt"]);

    edit_domain(&home, json!({"rotation": {"skip": null, "settle": "1h"}}));
    serve_again(&home, &absent);
    absent.held_at("Trusting", "settle");
    let trusting = absent.secret(&home.ns);
    assert!(holds_root(&trusting["ca.crt"], &root) && holds_root(&trusting["ca.crt"], &old["ca.crt"]));
    assert_eq!(Pair::of(&trusting), Pair::of(&old));

    edit_domain(&home, json!({"rotation": {"settle": "0s"}}));
    uses_only(&home, &absent, &root);
}
