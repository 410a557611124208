//! Certificates that are only copied are always published, and reported if clients refuse them.

use super::{assert_healthy, clients::Published, maker::*};
use crate::support::*;

const SERVER: &str = "subjectAltName=DNS:web.example.test\nextendedKeyUsage=serverAuth";

#[test]
fn a_copy_is_published_as_it_is_and_reported_only_for_a_certain_fault() {
    let t = Sandbox::new();
    let maker = Maker::new();
    let root = maker.make("root", None, CA, "").cert;
    let stranger = maker.make("stranger", None, CA, "").cert;
    let namesake = maker.make("namesake", None, CA, "-subj /CN=root").cert;
    let expired = maker.make("expired", Some("root"), CA, EXPIRED).cert;
    let narrow = maker.make("narrow", Some("root"), &format!("{CA}\nnameConstraints=permitted;DNS:svc"), "").cert;
    let leaf = |issuer, extensions, above: &str| {
        let Pair { cert, key } = maker.make("leaf", Some(issuer), extensions, "");
        Pair { cert: cert + above, key }
    };
    let self_signed = maker.make("self", None, &format!("basicConstraints=CA:TRUE\n{SERVER}"), "");
    let marked_root = format!("\u{feff}{root}");

    let working = [
        ("plain", leaf("root", SERVER, ""), &root),
        ("self-signed", self_signed.clone(), &self_signed.cert),
        ("for-clients-ca", leaf("root", SERVER, ""), &stranger),
        ("client", leaf("root", "extendedKeyUsage=clientAuth", ""), &root),
    ];
    let refused = [
        ("nameless", leaf("root", "extendedKeyUsage=serverAuth", ""), &root, "has no DNS name"),
        ("expired-issuer", leaf("expired", SERVER, &expired), &root, "a CA in its chain expired"),
        ("forbidden", leaf("narrow", SERVER, &narrow), &root, "forbid the DNS name \"web.example.test\""),
        ("key-usage", leaf("root", &format!("{SERVER}\nkeyUsage=nonRepudiation"), ""), &root, "key usages"),
        ("stale-root", leaf("root", SERVER, ""), &namesake, "a different key"),
        ("marked", leaf("root", SERVER, ""), &marked_root, "byte order mark"),
    ];
    let copy = |name: &str, pair: &Pair, roots: &str| {
        t.put_secret(&format!("{name}-in"), &[("tls.crt", &pair.cert), ("tls.key", &pair.key), ("ca.crt", roots)]);
        t.source(name, &format!("sources: {{tls: {{secret: {{name: {name}-in}}}}}}"));
        t.ready(name);
        let published = Published::of(&t.secret(name));
        assert!(published.pair == *pair && published.roots == roots, "{name}");
        published
    };
    for (name, pair, roots) in working {
        copy(name, &pair, roots);
        assert_healthy(&t, name);
    }
    for (name, pair, roots, words) in refused {
        let published = copy(name, &pair, roots);
        assert_eq!(t.complaint(name, &[words])["reason"], "InvalidCertificate");
        // kubectl would not start with a bundle in which it finds nothing.
        let roots = published.roots + &stranger;
        Published { pair, roots }.serves("web.example.test").unwrap_err();
    }
}

#[test]
fn a_copy_that_a_target_calls_must_lead_to_its_bundle() {
    let t = Sandbox::new();
    let _webhook = t.hook(Reload::Never);
    let (issuer, stranger) = (Authority::new("issuer"), Authority::new("stranger"));
    let Pair { cert, key } = issuer.issue(&[&t.hook_name()]);
    t.put_secret("in", &[("tls.crt", &cert), ("tls.key", &key), ("ca.crt", &stranger.pair.cert)]);
    t.hooked("sources: {tls: {secret: {name: in}}}\nrotation: {settle: 0s}");
    t.complaint("web", &["does not chain to a root in the bundle"]);
    t.put_secret("in", &[("tls.crt", &cert), ("tls.key", &key), ("ca.crt", &issuer.pair.cert)]);
    t.wait("SecretSource", "web", |source| condition_of(source, "Degraded").is_none());
    Load::start(&t).go_on();
}
