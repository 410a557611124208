//! The gate before publishing: what is called ready is what clients accept.

mod clients;
mod copies;
mod drawn;
mod maker;

use serde_json::Value;

pub use self::clients::Published;
use self::maker::*;
use crate::support::*;

const UNDER_CA: &str = "sources: {ca: {secret: {name: ca}}, tls: {certificate: {issuer: ca, services: [hook]}}}";

/// Waits until the controller has come to a verdict on a SecretSource, and returns it.
fn settled(t: &Sandbox, name: &str) -> Value {
    t.wait("SecretSource", name, |source| ["Ready", "Degraded"].iter().any(|kind| condition_of(source, kind).is_some()))
}

#[track_caller]
fn assert_healthy(t: &Sandbox, name: &str) {
    let source = t.ready(name);
    assert_eq!(condition_of(&source, "Degraded"), None, "{name}");
}

#[test]
fn a_constrained_ca_serves_a_webhook_without_short_names_and_refuses_other_names() {
    let t = Sandbox::new();
    let _webhook = t.hook(Reload::Never);
    t.put_pair("ca", &Authority::limited_to("company", &["svc", "cluster.local"]).pair);
    t.hooked(UNDER_CA);
    assert_healthy(&t, "web");
    let first = t.secret("web");
    Published::of(&first).serves(&t.hook_name()).unwrap();
    Load::start(&t).go_on();

    t.edit("sources: {tls: {certificate: {dnsNames: [hook]}}}");
    assert_eq!(t.complaint("web", &["lacks that name"])["type"], "Degraded");
    t.edit("sources: {tls: {certificate: {dnsNames: [example.test]}}}");
    let complaint = t.complaint("web", &["forbid the DNS name \"example.test\""]);
    assert!(complaint["type"] == "Ready" && complaint["reason"] == "InvalidCertificate", "{complaint}");
    let state = t.get("Secret", "web-secretsource-state").unwrap();
    t.caught_up("web");
    assert_eq!(t.secret("web"), first);
    assert_eq!(t.get("Secret", "web-secretsource-state").unwrap(), state, "a refusal writes nothing");
}

#[test]
fn names_that_cannot_work_are_refused_or_reported_in_words() {
    let t = Sandbox::new();
    let spec = |names: &str| format!("sources: {{tls: {{certificate: {{{names}}}}}}}");
    let refused = [
        ("spaced", "commonName: My Service", "has no DNS name"),
        ("uri", "uris: ['spiffe://example..test/a']", "malformed host"),
        ("two-meanings", "dnsNames: [faß.example.test]", "must be a DNS name"),
    ];
    for (name, names, words) in refused {
        t.source(name, &spec(names));
        t.complaint(name, &[words]);
        assert!(!t.exists("Secret", name));
    }
    for names in ["dnsNames: ['https://example.test']", "dnsNames: [a..test]", "services: [hook.apps]"] {
        let message = t.try_source("bad", &spec(names)).result().unwrap_err();
        assert!(message.contains("must ") && !message.contains("should match"), "{message}");
    }

    t.source("wide", &spec("dnsNames: ['*.local']"));
    assert_eq!(t.complaint("wide", &["OpenSSL matches no host"])["type"], "Degraded");
    assert!(Published::of(&t.secret("wide")).serves("a.local").unwrap_err().starts_with("OpenSSL"));
    t.source("address", &spec("dnsNames: [10.0.0.1]"));
    Published::of(&t.secret("address")).serves("10.0.0.1").unwrap();
    t.source("user", &spec("commonName: 'system:admin', usages: [server, client]"));
    assert_healthy(&t, "user");
}

#[test]
fn a_root_is_found_behind_a_byte_order_mark_and_beside_its_expired_copy() {
    let t = Sandbox::new();
    let maker = Maker::new();
    let expired = maker.make("root", None, CA, EXPIRED).cert;
    let root = maker.make("root", None, CA, "").cert;
    let Pair { cert, key } = maker.make("middle", Some("root"), CA, "");
    let bundles = [format!("{expired}{root}"), format!("{root}{expired}"), format!("\u{feff}{root}")];
    for (number, bundle) in bundles.iter().enumerate() {
        let (name, ca) = (format!("web{number}"), format!("ca{number}"));
        t.put_secret(&ca, &[("tls.crt", &cert), ("tls.key", &format!("\u{feff}{key}")), ("ca.crt", bundle)]);
        t.source(&name, &UNDER_CA.replace("name: ca", &format!("name: {ca}")));
        assert_healthy(&t, &name);
        Published::of(&t.secret(&name)).serves(&t.hook_name()).unwrap();
    }

    // Go trusts any certificate in a bundle, and OpenSSL only a root.
    t.put_secret("ca", &[("tls.crt", &cert), ("tls.key", &key)]);
    t.source("rootless", UNDER_CA);
    assert_eq!(t.complaint("rootless", &["has no root"])["type"], "Degraded");
    Published::of(&t.secret("rootless")).ask_openssl(&[]).unwrap_err();
}

#[test]
fn no_certificate_of_a_bundle_is_dropped_in_silence() {
    let t = Sandbox::new();
    let [one, two, inherited] = ["one", "two", "inherited"].map(|name| Authority::new(name).pair.cert);
    let foreign_label = one.replace("CERTIFICATE", "TRUSTED CERTIFICATE");
    let held = format!("\u{feff}{inherited}{foreign_label}");
    let map = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "trust"}, "data": {"ca.crt": held}});
    t.try_apply(map).ok();
    t.put_secret("roots", &[("ca.crt", &format!("\u{feff}{one}{two}"))]);
    t.source(
        "web",
        "{sources: {roots: {secret: {name: roots}}}, caBundles: [{kind: ConfigMap, name: trust, from: roots}]}",
    );
    t.trusts("ConfigMap", "trust", &format!("{one}{two}{inherited}"));
    assert_healthy(&t, "web");
    t.event("web", "held a certificate that cannot be read");

    t.put_secret("roots", &[("ca.crt", &format!("{foreign_label}{two}"))]);
    assert_eq!(t.complaint("web", &["ca.crt holds a certificate that cannot be read"])["type"], "Degraded");
}
