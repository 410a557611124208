//! Supplied CAs and bundles that change: one that another SecretSource rotates, one that goes back, and large ones.

use serde_json::json;

use crate::support::*;

const UNDER_CA: &str = "ca: {secret: {name: ca}}, tls: {certificate: {issuer: ca, services: [hook]}}";

fn roots(t: &Sandbox, secret: &str, count: usize) -> Data {
    t.secret_where(secret, |data| certificates(&data["ca.crt"]).len() == count)
}

#[test]
fn users_of_a_published_ca_trust_what_its_bundle_holds_when_it_holds_it() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    let publish = |settle: &str, overlap: &str| {
        let key = |field: &str| json!({"from": "root", "field": field});
        let data = json!({"tls.crt": key("tls.crt"), "tls.key": key("tls.key"), "ca.crt": key("ca.crt")});
        let rotation = json!({"settle": settle, "overlap": overlap});
        let spec =
            json!({"sources": {"root": {"ca": {}}}, "secrets": [{"name": "ca", "data": data}], "rotation": rotation});
        t.source("ca", &spec.to_string());
    };
    publish("1h", "1h");
    t.hooked(&format!("sources: {{{UNDER_CA}}}\nrotation: {{settle: 1s, overlap: 24h}}"));
    let (first, load) = (t.at_rest(&webhook), Load::start(&t));

    t.annotate("ca", "rotate", "1");
    let staged = roots(&t, "ca", 2);
    t.trusts(HOOKS, &t.ns, &staged["ca.crt"]);
    assert_eq!(Pair::of(&roots(&t, "web", 2)), Pair::of(&first));

    publish("0s", "1h");
    let switched = t.secret_where("ca", |data| data["tls.crt"] != staged["tls.crt"]);
    let second = t.secret_where("web", |data| chains_to(&data["tls.crt"], &switched["tls.crt"]));
    assert!(holds_root(&second["ca.crt"], &first["ca.crt"]));
    eventually("the new pair to be served", || ensure(Pair::of(&second) == Some(webhook.serving()), "the old one"));
    publish("0s", "0s");
    assert_eq!(t.at_rest(&webhook)["ca.crt"], roots(&t, "ca", 1)["ca.crt"]);
    load.assert_no_failure();

    // Only a user that has seen both roots together knows that the old one was withdrawn.
    publish("1h", "0s");
    t.annotate("ca", "revoke", "1");
    roots(&t, "web", 2);
    publish("0s", "0s");
    t.secret_where("web", |data| !holds_root(&data["ca.crt"], &switched["tls.crt"]));
    assert_eq!(t.at_rest(&webhook)["ca.crt"], roots(&t, "ca", 1)["ca.crt"]);
}

#[test]
fn a_supplied_ca_that_was_rotated_away_comes_back_only_on_request() {
    let t = Sandbox::new();
    let [old, new] = ["old", "new"].map(Authority::new);
    let only = |ca: &Authority| t.secret_where("web", |data| data["ca.crt"] == ca.pair.cert);
    t.put_pair("ca", &old.pair);
    t.source("web", &format!("sources: {{{UNDER_CA}}}\nrotation: {{settle: 0s, overlap: 0s}}"));
    only(&old);
    t.put_pair("ca", &new.pair);
    only(&new);

    t.put_pair("ca", &old.pair);
    t.controller().restart();
    assert_eq!(t.complaint("web", &["source ca", "gone back", "secretsource.dev/rotate.ca"])["reason"], "WentBack");
    let held = only(&new);
    t.annotate("web", "rotate.tls", "1");
    assert!(chains_to(&t.secret_where("web", |data| data["tls.crt"] != held["tls.crt"])["tls.crt"], &new.pair.cert));

    t.annotate("web", "rotate.ca", "1");
    assert!(chains_to(&only(&old)["tls.crt"], &old.pair.cert));
}

/// Roots as large as those of a system's bundle, whose 144 take 220 kB. A long name stands in for an RSA key.
fn public_roots(name: &str, count: usize) -> String {
    let text: String = (0..count).map(|n| Authority::new(&format!("{name} {n:0400}")).pair.cert).collect();
    assert!(text.len() > count * 1500);
    text
}

#[test]
fn a_systems_bundle_can_change_and_one_that_overflows_the_state_fails_alone() {
    let t = Sandbox::new();
    let mut bundle = public_roots("system", 144);
    t.put_secret("roots", &[("ca.crt", &bundle)]);
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: trust}}");
    t.source(
        "web",
        "{sources: {roots: {secret: {name: roots}}, tls: {certificate: {services: [hook]}}},
          secrets: [{name: web, include: [tls]}, {name: copy, include: [roots]}],
          caBundles: [{from: roots, kind: ConfigMap, name: trust}], rotation: {settle: 0s}}",
    );
    let fills = |bundle: &str| {
        t.wait("ConfigMap", "trust", |map| map["data"]["ca.crt"] == bundle);
        t.secret_where("copy", |data| data["ca.crt"] == bundle);
    };
    fills(&bundle);
    bundle.push_str(&public_roots("added", 2));
    t.put_secret("roots", &[("ca.crt", &bundle)]);
    fills(&bundle);

    t.put_secret("roots", &[("ca.crt", &public_roots("huge", 500))]);
    assert_eq!(t.complaint("web", &["source roots", "does not fit"])["reason"], "TooLarge");
    let before = t.secret("web");
    t.annotate("web", "rotate.tls", "1");
    t.secret_where("web", |data| data["tls.crt"] != before["tls.crt"]);
    fills(&bundle);
    assert!(t.secret("web-secretsource-state")["state"].starts_with(r#"{"format":1,"#));
}
