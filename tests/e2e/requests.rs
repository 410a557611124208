//! `revoke`, `rotate.<source>`, and renewal by the clock.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::*;

/// The keys whose values differ.
fn changed<'d>(before: &Data, after: &'d Data) -> Vec<&'d str> {
    after.iter().filter(|(key, value)| before.get(*key) != Some(value)).map(|(key, _)| key.as_str()).collect()
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn revoke_waits_for_trust_and_then_drops_every_older_root_whoever_still_serves_it() {
    let t = Sandbox::new();
    let webhook = t.hook(Reload::Never);
    t.set_hook_bundle(&Authority::new("inherited").pair.cert);
    t.hooked("sources: {admin: {password: {}}, tls: {certificate: {services: [hook]}}}\nrotation: {settle: 0s}");
    let (first, load) = (t.secret("web"), Load::start(&t));
    t.annotate("web", "rotate", "1");
    let second = t.secret_where("web", |data| data["tls.crt"] != first["tls.crt"]);

    t.edit("rotation: {settle: 1h}");
    t.annotate("web", "revoke", "leak");
    t.held_at("Trusting", "settle");
    assert_eq!(certificates(t.hook_bundle()).len(), 4);
    assert_eq!(Pair::of(&t.secret("web")), Pair::of(&second));
    load.assert_no_failure();

    t.edit("rotation: {settle: 0s}");
    t.rotated("web", "leak");
    let third = t.secret("web");
    assert!([&first, &second].iter().all(|old| !chains_to(&old["tls.crt"], &t.hook_bundle())));
    assert_eq!(third["admin"], first["admin"]);
    eventually("the old leaf to be refused", || ensure(Load::once(&t).is_err(), "admitted"));
    webhook.serve(Pair::of(&third).unwrap());
    t.at_rest(&webhook);
    eventually("the new leaf to be accepted", || Load::once(&t));

    t.annotate("web", "rotate", "2");
    t.held_at("Overlapping", "overlap");
    assert!(chains_to(&third["tls.crt"], &t.hook_bundle()), "the next rotation revoked too");
}

#[test]
fn revoke_is_refused_with_the_reason_for_a_root_that_is_not_ours() {
    let t = Sandbox::new();
    t.put_pair("ca", &Authority::new("company").pair);
    t.source("web", "sources: {company: {secret: {name: ca}}, tls: {certificate: {issuer: company, services: [x]}}}");
    let before = t.secret("web");
    t.annotate("web", "revoke", "1");
    t.event("web", "the root of company is not ours");
    assert_eq!(t.caught_up("web")["status"]["requests"][0]["outcome"], "Refused");
    assert_eq!(t.secret("web"), before);

    t.annotate("web", "rotate", "1");
    t.rotated("web", "1");
    assert_eq!(changed(&before, &t.secret("web")), ["tls.crt", "tls.key"]);
}

#[test]
fn rotate_for_one_source_changes_that_source_alone_and_awaits_nothing_under_the_same_root() {
    let t = Sandbox::new();
    t.source(
        "web",
        "
sources:
  admin: {password: {}}
  other: {password: {}}
  sign: {key: {}}
  root: {ca: {}}
  middle: {ca: {issuer: root}}
  tls: {certificate: {issuer: middle, services: [x]}}
secrets:
  - include: [admin, other, sign, tls]
    data: {before: {from: admin, field: previous}, middle: {from: middle, field: tls.crt}}
rotation: {settle: 1h}",
    );
    let mut data = t.secret("web");
    assert_eq!(data["before"], data["admin"]);
    for (step, (source, keys)) in [
        ("admin", &["admin"][..]),
        ("admin", &["admin", "before"]),
        ("sign", &["sign.key", "sign.pub"]),
        ("tls", &["tls.crt", "tls.key"]),
        ("middle", &["middle", "tls.crt", "tls.key"]),
    ]
    .into_iter()
    .enumerate()
    {
        t.annotate("web", &format!("rotate.{source}"), &step.to_string());
        t.rotated("web", &step.to_string());
        let before = std::mem::replace(&mut data, t.secret("web"));
        assert_eq!(changed(&before, &data), keys, "rotate.{source}");
        assert!(source != "admin" || data["before"] == before["admin"]);
        assert!(chains_to(&data["tls.crt"], &data["ca.crt"]));
    }
    t.annotate("web", "rotate.nobody", "1");
    t.event("web", "no source called nobody");
    t.annotate("web", "rotate.root", "1");
    t.held_at("Trusting", "settle");
    assert_eq!(changed(&data, &t.secret("web")), ["ca.crt"]);
}

#[test]
fn handled_values_and_dropped_sources_are_remembered_through_a_restart_and_a_new_secretsource() {
    const SPEC: &str = "sources: {admin: {password: {}}, extra: {password: {}}}";
    let t = Sandbox::new();
    t.source("web", SPEC);
    t.ready("web");
    let long = "a very long value, with spaces and ünicode ".repeat(20);
    let passwords = BTreeSet::from(["1", "", &long, "2"].map(|request| {
        t.annotate("web", "rotate.admin", request);
        t.caught_up("web");
        t.secret("web")["admin"].clone()
    }));
    assert_eq!(passwords.len(), 4);
    let data = t.secret("web");

    t.source("web", "sources: {admin: {password: {length: 20}}}");
    assert_eq!(t.secret_where("web", |data| data.len() == 1)["admin"], data["admin"], "an edit is no request");
    t.delete("SecretSource", "web");
    t.controller().restart();
    t.source("web", SPEC);
    for request in ["1", "", &long, "2"] {
        t.annotate("web", "rotate.admin", request);
        t.caught_up("web");
        assert_eq!(t.secret("web"), data);
    }
    t.edit("sources: {admin: {password: {length: 20}}}");
    t.annotate("web", "rotate.admin", "3");
    t.secret_where("web", |data| data["admin"].len() == 20);
}

#[test]
fn certificates_made_together_get_different_renewal_times_that_a_restart_does_not_move() {
    let t = Sandbox::new();
    let sources = (0..8).map(|n| format!("c{n}: {{certificate: {{issuer: root, services: [x], duration: 90d}}}}"));
    let sources = sources.collect::<Vec<_>>().join(", ");
    t.source("web", &format!("sources: {{root: {{ca: {{}}}}, {sources}}}\nsecrets: [{{include: [c0]}}]"));
    let schedule = t.ready("web")["status"]["certificates"].take();
    let leaves = schedule.as_array().unwrap().iter().filter(|entry| entry["source"] != "root");
    let margins: BTreeSet<_> =
        leaves.map(|leaf| time(&leaf["notAfter"]).duration_since(time(&leaf["renewalTime"]))).collect();
    let days = |days: i64| SignedDuration::from_hours(24 * days);
    // A certificate ends on a whole second, so its life can be just short of 90 days.
    let allowed = days(30) - SignedDuration::from_secs(1)..=days(34);
    assert!(margins.len() > 4 && margins.iter().all(|margin| allowed.contains(margin)), "{margins:?}");
    t.controller().restart();
    assert_eq!(t.caught_up("web")["status"]["certificates"], schedule);
}

#[test]
fn a_leaf_is_renewed_at_the_time_in_its_status_by_a_controller_that_started_later() {
    let t = Sandbox::new();
    t.source("web", "sources: {tls: {certificate: {services: [x], duration: 1h, renewBefore: 59m56s}}}");
    let first = t.secret("web");
    let not_before = |data: &Data| {
        let der = certificates(&data["tls.crt"]).remove(0);
        x509_parser::parse_x509_certificate(&der).unwrap().1.validity().not_before.timestamp()
    };
    let entry = t.ready("web")["status"]["certificates"][0].take();
    let planned = time(&entry["renewalTime"]).as_second() - (time(&entry["notAfter"]).as_second() - 3600);
    t.controller().restart();
    let second = t.secret_where("web", |data| data["tls.crt"] != first["tls.crt"]);
    assert!(not_before(&second) - not_before(&first) >= planned && planned >= 3, "early, for {entry}");
    assert_eq!(changed(&first, &second), ["tls.crt", "tls.key"]);
}
