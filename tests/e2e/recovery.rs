//! A state that is lost, old, damaged or too new, and restores from a backup.

use serde_json::{Value, json};

use crate::support::*;

const STATE: &str = "web-secretsource-state";
const SPEC: &str = "
sources: {admin: {password: {}}, sign: {key: {}}, tls: {certificate: {services: [hook]}}}
rotation: {settle: 2s, overlap: 0s}";

/// An object as a backup tool keeps it: no UID, version, owner or status.
fn backup(t: &Sandbox, kind: &str, name: &str) -> Value {
    let mut object = t.get(kind, name).unwrap();
    let kept = ["name", "labels", "annotations"];
    object["metadata"].as_object_mut().unwrap().retain(|field, _| kept.contains(&field.as_str()));
    object.as_object_mut().unwrap().remove("status");
    object
}

fn restore(t: &Sandbox, object: &Value) {
    t.api.post(&t.path(object["kind"].as_str().unwrap(), ""), object).ok();
}

fn set_state(t: &Sandbox, data: &Value) -> Value {
    t.patch("Secret", STATE, json!({"data": data}))
}

fn rotate_all(t: &Sandbox, request: &str) {
    t.annotate("web", "rotate.admin", request);
    t.annotate("web", "rotate", request);
    t.caught_up("web");
    t.rotated("web", request);
}

#[test]
fn a_restore_with_new_uids_in_any_order_gives_the_same_values_and_no_failed_admission() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked(SPEC);
    let load = Load::start(&t);
    rotate_all(&t, "1");
    let before = t.at_rest(&webhook);
    let objects = [("SecretSource", "web"), ("Secret", "web"), ("Secret", STATE)];
    let [source, secret, state] = objects.map(|(kind, name)| backup(&t, kind, name));
    for order in [&[&state, &secret, &source][..], &[&state, &source], &[&secret, &source]] {
        t.controller().kill();
        objects.iter().for_each(|(kind, name)| t.delete(kind, name));
        t.controller().restart();
        order.iter().for_each(|object| restore(&t, object));
        t.caught_up("web");
        assert_eq!(t.at_rest(&webhook), before);
    }
    rotate_all(&t, "2");
    assert_ne!(t.at_rest(&webhook)["ca.crt"], before["ca.crt"]);
    load.assert_no_failure();
}

#[test]
fn when_the_state_and_the_secret_are_both_lost_or_both_old_the_root_that_a_pod_serves_stays_trusted() {
    let t = Sandbox::new();
    let webhook = t.hook(Reload::Never);
    t.hooked(SPEC);
    let (first, load) = (t.at_rest(&webhook), Load::start(&t));
    let old = ["web", STATE].map(|name| backup(&t, "Secret", name));
    let replace_secrets = |backups: &[Value]| {
        t.controller().kill();
        ["web", STATE].iter().for_each(|name| t.delete("Secret", name));
        backups.iter().for_each(|secret| restore(&t, secret));
        t.controller().restart();
        t.caught_up("web");
        t.held_at("Overlapping", "Pod hook");
        load.go_on();
        webhook.serve(Pair::of(&t.secret("web")).unwrap());
        t.at_rest(&webhook)
    };
    assert_ne!(replace_secrets(&[])["ca.crt"], first["ca.crt"]);
    assert_eq!(replace_secrets(&old), first);
    load.assert_no_failure();
}

#[test]
fn when_the_state_is_lost_in_any_phase_the_published_values_win_with_a_warning() {
    let t = Sandbox::new();
    let webhook = t.hook(Reload::Never);
    t.hooked(SPEC);
    t.edit("rotation: {settle: 1h}");
    let (first, load) = (t.at_rest(&webhook), Load::start(&t));
    let lose_state = || {
        let before = t.secret("web");
        t.delete("Secret", STATE);
        t.wait("Secret", STATE, |_| true);
        assert!(condition_of(&t.caught_up("web"), "Ready").is_some());
        let after = t.secret("web");
        assert!(["admin", "sign.key", "sign.pub", "tls.crt", "tls.key"].iter().all(|key| after[*key] == before[*key]));
        assert!(chains_to(&after["tls.crt"], &t.hook_bundle()) && holds_root(&t.hook_bundle(), &first["ca.crt"]));
    };
    lose_state();
    assert_eq!(t.event("web", "is missing")["type"], "Warning");
    assert_eq!(t.secret("web"), first);

    t.annotate("web", "rotate", "1");
    t.held_at("Trusting", "settle");
    lose_state();
    t.edit("rotation: {settle: 0s}");
    t.annotate("web", "rotate", "2");
    t.secret_where("web", |data| data["tls.crt"] != first["tls.crt"]);
    t.held_at("Overlapping", "Pod hook");
    lose_state();
    t.held_at("Overlapping", "Pod hook");
    load.go_on();
    webhook.serve(Pair::of(&t.secret("web")).unwrap());
    t.at_rest(&webhook);
    load.assert_no_failure();
}

#[test]
fn an_older_state_brings_back_no_old_value_and_repeats_no_request() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked(SPEC);
    let (first, load) = (t.at_rest(&webhook), Load::start(&t));
    let at_rest = t.get("Secret", STATE).unwrap();
    t.annotate("web", "rotate", "0");
    t.wait("SecretSource", "web", |source| source["status"]["phase"] != "Idle");
    let in_rotation = t.get("Secret", STATE).unwrap();
    rotate_all(&t, "1");
    let current = t.at_rest(&webhook);
    assert!(current["admin"] != first["admin"] && current["ca.crt"] != first["ca.crt"]);

    for old in [at_rest, in_rotation] {
        set_state(&t, &old["data"]);
        assert_eq!(t.caught_up("web")["status"]["phase"], "Idle");
        assert_eq!(t.at_rest(&webhook), current);
    }
    assert_eq!(t.event("web", "is older")["type"], "Warning");
    t.annotate("web", "rotate.tls", "2");
    t.rotated("web", "2");
    assert_ne!(t.at_rest(&webhook)["tls.crt"], current["tls.crt"]);
    load.assert_no_failure();
}

#[test]
fn an_older_secret_and_bundle_that_are_put_back_are_brought_up_to_the_state() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked(SPEC);
    t.edit("rotation: {settle: 0s}");
    t.at_rest(&webhook);
    let old = [backup(&t, "Secret", "web"), backup(&t, HOOKS, &t.ns)];
    rotate_all(&t, "1");
    let current = t.at_rest(&webhook);
    for object in old {
        let (kind, name) = (object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap());
        t.patch(kind, name, object.clone());
        t.caught_up("web");
        assert_eq!(t.at_rest(&webhook), current);
    }
}

#[test]
fn a_lost_value_that_cannot_be_read_back_stalls_until_it_is_rotated_or_the_state_is_restored() {
    let t = Sandbox::new();
    t.source(
        "web",
        "
sources: {admin: {password: {}}, db: {password: {}}}
secrets: [{include: [admin], data: {url: {template: 'postgres://u:{{ db.value | sha256 }}@db'}}}]",
    );
    let before = t.secret("web");
    t.ready("web");
    let state = t.get("Secret", STATE).unwrap();
    let lose_state = || {
        t.delete("Secret", STATE);
        t.complaint("web", &["source db", "rotate.db"]);
        assert!(condition_of(&t.caught_up("web"), "Stalled").is_some());
        assert_eq!(t.secret("web"), before);
    };
    lose_state();
    set_state(&t, &state["data"]);
    assert!(condition_of(&t.caught_up("web"), "Ready").is_some());
    assert_eq!(t.secret("web"), before);

    lose_state();
    t.annotate("web", "rotate.db", "1");
    assert_eq!(t.secret_where("web", |data| data["url"] != before["url"])["admin"], before["admin"]);
    t.wait("SecretSource", "web", |source| condition_of(source, "Stalled").is_none());
}

#[test]
fn a_damaged_or_newer_state_stalls_is_left_alone_and_is_not_quoted() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked(SPEC);
    let (before, load) = (t.at_rest(&webhook), Load::start(&t));
    let good = t.secret(STATE)["state"].clone();
    let edited = |field: &str, value: Value| {
        let mut state: Value = serde_json::from_str(&good).unwrap();
        state[field] = value;
        state.to_string()
    };
    let stored = || t.controller().writes().iter().filter(|write| write.resource == "secrets").count();
    let writes = stored();
    for (text, word) in [
        (good[..good.len() / 2].to_owned(), "damaged"),
        (edited("format", json!(99)), "upgrade"),
        (String::new(), "damaged"),
        (edited("authorities", json!("hunter2")), "damaged"),
        (edited("revision", json!(u64::MAX)), "damaged"),
        ("[".repeat(100_000), "damaged"),
    ] {
        let left = set_state(&t, &json!({"state": base64(&text)}));
        let source = t.caught_up("web");
        let message = condition_of(&source, "Stalled").map(|stalled| stalled["message"].to_string());
        assert!(message.is_some_and(|m| m.contains(STATE) && m.contains(word)), "{text:.60}: {}", source["status"]);
        assert!(!source.to_string().contains("hunter2"));
        assert_eq!(t.get("Secret", STATE), Ok(left));
    }
    assert_eq!(stored(), writes);
    assert!(!t.controller().log().contains("hunter2"));
    set_state(&t, &json!({"state": base64(&good)}));
    assert_eq!(t.at_rest(&webhook), before);
    load.assert_no_failure();
}

#[test]
fn a_secret_deleted_and_a_bundle_put_back_in_any_phase_return_as_they_were() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked(SPEC);
    t.edit("rotation: {settle: 1h, overlap: 1h}");
    let first = t.at_rest(&webhook);
    t.annotate("web", "rotate", "1");
    for (phase, clock) in [("Trusting", "settle"), ("Overlapping", "overlap")] {
        t.held_at(phase, clock);
        let (data, bundle) = (t.secret("web"), t.hook_bundle());
        t.controller().kill();
        t.delete("Secret", "web");
        t.delete(HOOKS, &t.ns);
        t.try_apply(webhook.configuration(HOOKS)).ok();
        t.set_hook_bundle(&format!("{}{}", first["ca.crt"], Authority::new("stranger").pair.cert));
        t.controller().restart();
        t.caught_up("web");
        assert_eq!((t.secret("web"), t.hook_bundle()), (data, bundle), "{phase}");
        t.edit(&format!("rotation: {{{clock}: 0s}}"));
    }
    assert_ne!(t.at_rest(&webhook)["ca.crt"], first["ca.crt"]);
}
