//! `cancel` and `undo`. With `persist`, they are in `vault::persist` and `vault::restore`.

use serde_json::Value;

use crate::support::*;

/// Gives what a command that must fail has printed.
fn refusal(t: &Sandbox, words: &[&str]) -> String {
    let output = t.cli().args(words).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_staged_root_is_withdrawn_with_no_failed_admission_and_a_switched_one_stays() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    t.hooked("sources: {tls: {certificate: {services: [hook]}}}\nrotation: {settle: 1h, overlap: 1h}");
    let before = t.at_rest(&webhook);
    let load = Load::start(&t);
    t.annotate("web", "rotate", "1");
    t.held_at("Trusting", "settle");
    assert_eq!(certificates(t.hook_bundle()).len(), 2);
    assert!(run(t.cli().args(["rotate", "web", "--cancel", "--wait"])).contains("Cancelled."));
    assert_eq!(t.at_rest(&webhook), before);
    t.event("web", "RootWithdrawn");

    // The `cancel` that is still on the object does not stop the next rotation.
    t.edit("rotation: {settle: 1s}");
    t.annotate("web", "rotate", "2");
    t.held_at("Overlapping", "overlap");
    let switched = t.secret("web");
    assert_ne!(switched["tls.crt"], before["tls.crt"]);
    assert!(refusal(&t, &["rotate", "web", "--cancel", "--wait"]).contains("after the switch"));
    assert_eq!(t.secret("web"), switched);
    load.assert_no_failure();
}

#[test]
fn a_password_and_a_key_go_back_once_for_each_request_and_the_state_keeps_its_first_format() {
    let t = Sandbox::new();
    let secrets = "[{include: [pw, sig], data: {previous: {from: pw, field: previous}}}]";
    t.source("web", &format!("sources: {{pw: {{password: {{}}}}, sig: {{key: {{}}}}}}\nsecrets: {secrets}"));
    t.ready("web");
    let first = t.secret("web");
    assert!(refusal(&t, &["rotate", "web", "--undo", "--source=sig", "--wait"]).contains("no earlier value"));

    let ask = |flags: &[&str]| {
        for source in ["pw", "sig"] {
            run(t.cli().args(["rotate", "web", "--wait", "--source", source]).args(flags));
        }
        t.secret("web")
    };
    let second = ask(&[]);
    assert!(second["pw"] != first["pw"] && second["sig.key"] != first["sig.key"]);
    t.controller().restart();
    let mut expected = first.clone();
    expected.insert("previous".into(), second["pw"].clone());
    assert_eq!(ask(&["--undo"]), expected);

    t.controller().restart();
    t.caught_up("web");
    assert_eq!(t.secret("web"), expected);
    let state: Value = serde_json::from_str(&t.secret("web-secretsource-state")["state"]).unwrap();
    assert_eq!(state["format"], 1);
}
