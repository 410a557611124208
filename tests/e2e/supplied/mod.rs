//! `secret` sources, a CA that somebody else makes, and moves between issuers.

mod changes;

use std::path::PathBuf;

use serde_json::json;
use x509_parser::parse_x509_certificate;

use crate::support::*;

const SPEC: &str = "
sources: {ca: {secret: {name: ca}}, tls: {certificate: {issuer: ca, services: [hook]}}}
rotation: {settle: 2s, overlap: 0s}";

/// Makes CAs as people do. Each is `<name>.crt` and `<name>.key`.
struct OpenSsl(PathBuf);

impl OpenSsl {
    fn new() -> Self {
        Self(scratch("openssl"))
    }

    fn run(&self, words: &str) -> String {
        run(command(tool("openssl")).current_dir(&self.0).args(words.split_whitespace()))
    }

    /// The key is SEC1, behind its parameters.
    fn ca(&self, name: &str, options: &str) -> Pair {
        self.run(&format!("ecparam -name prime256v1 -genkey -out {name}.key"));
        self.certify(name, &format!("-subj /CN={name} {options}"))
    }

    fn certify(&self, name: &str, options: &str) -> Pair {
        let extensions = "-addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign";
        self.run(&format!("req -x509 -config /dev/null -key {name}.key -out {name}.crt {extensions} {options}"));
        let read = |suffix| std::fs::read_to_string(self.0.join(format!("{name}.{suffix}"))).unwrap();
        Pair { cert: read("crt"), key: read("key") }
    }
}

fn hours_from_now(hours: i64) -> String {
    (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(hours)).strftime("%Y%m%d%H%M%SZ").to_string()
}

fn not_after(pem: &str) -> i64 {
    parse_x509_certificate(&certificates(pem)[0]).unwrap().1.validity().not_after.timestamp()
}

fn allow(t: &Sandbox, secret: &str, grant: Option<String>) {
    t.patch("Secret", secret, json!({"metadata": {"annotations": {"secretsource.dev/allow": grant}}}));
}

#[test]
fn a_secret_source_is_awaited_followed_and_outlasted_and_a_state_is_never_one() {
    let t = Sandbox::new();
    t.source("web", "sources: {db: {secret: {name: db}}, admin: {password: {}}}");
    t.complaint("web", &["Secret", "db", "does not exist"]);
    assert!(condition_of(&t.caught_up("web"), "Stalled").is_none() && !t.exists("Secret", "web"));
    t.put_secret("db", &[("user", "one"), ("host", "h")]);
    assert_eq!(t.secret("web")["user"], "one");
    t.put_secret("db", &[("user", "two")]);
    let last = t.secret_where("web", |data| data["user"] == "two" && !data.contains_key("host"));

    t.delete("Secret", "db");
    assert_eq!(t.complaint("web", &["db", "does not exist"])["type"], "Degraded");
    t.annotate("web", "rotate.admin", "1");
    assert_eq!(t.secret_where("web", |data| data["admin"] != last["admin"])["user"], "two");

    t.source("copy", "sources: {state: {secret: {name: web-secretsource-state}}}");
    t.complaint("copy", &["-secretsource-state"]);
    assert!(!t.exists("Secret", "copy"));
}

#[test]
fn a_secret_of_another_namespace_is_read_only_while_it_consents() {
    let t = Sandbox::cluster_wide();
    let other = t.neighbour();
    t.source("web", &format!("sources: {{db: {{secret: {{namespace: {}, name: db}}}}}}", other.ns));
    let missing = t.complaint("web", &["secretsource.dev/allow"]);
    other.put_secret("db", &[("user", "one")]);
    for grant in [None, Some(format!("{}/webs", t.ns)), Some(format!("{}/web", other.ns))] {
        allow(&other, "db", grant);
        t.caught_up("web");
        assert_eq!(t.complaint("web", &[])["message"], missing["message"], "it tells what exists elsewhere");
        assert!(!t.exists("Secret", "web"));
    }
    allow(&other, "db", Some(format!("a/b,{}/web", t.ns)));
    assert_eq!(t.secret("web")["user"], "one");

    allow(&other, "db", None);
    other.put_secret("db", &[("user", "two")]);
    t.complaint("web", &["secretsource.dev/allow"]);
    t.caught_up("web");
    assert_eq!(t.secret("web")["user"], "one");
    allow(&other, "db", Some("*/*".into()));
    t.secret_where("web", |data| data["user"] == "two");
}

#[test]
fn a_ca_of_another_namespace_signs_only_while_it_consents_and_its_key_is_not_published() {
    let t = Sandbox::cluster_wide();
    let (other, company) = (t.neighbour(), Authority::new("company"));
    other.put_pair("ca", &company.pair);
    allow(&other, "ca", Some(format!("{}/*", t.ns)));
    t.source("web", &SPEC.replace("name: ca", &format!("name: ca, namespace: {}", other.ns)));
    let first = t.secret("web");
    assert!(chains_to(&first["tls.crt"], &company.pair.cert));
    assert!(first.len() == 3 && first["tls.key"] != company.pair.key);

    allow(&other, "ca", None);
    t.annotate("web", "rotate.tls", "1");
    t.complaint("web", &["secretsource.dev/allow"]);
    t.caught_up("web");
    assert_eq!(t.secret("web"), first);
    allow(&other, "ca", Some(format!("{}/web", t.ns)));
    t.secret_where("web", |data| data["tls.crt"] != first["tls.crt"]);
}

#[test]
fn a_supplied_ca_works_in_every_usual_form_and_names_its_leaves_byte_for_byte() {
    let (t, openssl) = (Sandbox::new(), OpenSsl::new());
    let sec1 = openssl.ca("root", "");
    assert!(sec1.key.starts_with("-----BEGIN EC PARAMETERS"));
    let middle = openssl.ca("middle", "-CA root.crt -CAkey root.key");
    openssl.run("genrsa -traditional -out rsa.key 2048");
    let pkcs1 = openssl.certify("rsa", "-subj /DC=com/DC=example/OU=b/OU=a/CN=rsa");
    openssl.run("genpkey -algorithm ed25519 -out edwards.key");
    let pkcs8 = openssl.certify("edwards", "-multivalue-rdn -subj /O=x+OU=y/CN=edwards");
    let reworded = |change: &dyn Fn(&str) -> String| Pair { cert: change(&sec1.cert), key: change(&sec1.key) };
    let cases = [
        ("sec1", sec1.clone(), &sec1, &sec1),
        ("pkcs1", pkcs1.clone(), &pkcs1, &pkcs1),
        ("pkcs8", pkcs8.clone(), &pkcs8, &pkcs8),
        ("crlf", reworded(&|pem| pem.replace('\n', "\r\n")), &sec1, &sec1),
        ("unended", reworded(&|pem| pem.trim_end().into()), &sec1, &sec1),
        ("prefaced", reworded(&|pem| format!("Bag Attributes\n    friendlyName: ca\n{pem}")), &sec1, &sec1),
        ("root-first", Pair { cert: format!("{}{}", sec1.cert, middle.cert), ..middle.clone() }, &middle, &sec1),
        ("root-last", Pair { cert: format!("{}{}", middle.cert, sec1.cert), ..middle.clone() }, &middle, &sec1),
    ];
    for (name, supplied, ..) in &cases {
        t.put_pair(&format!("{name}-ca"), supplied);
        t.source(name, &SPEC.replace("name: ca", &format!("name: {name}-ca")));
    }
    for (name, _, signer, root) in cases {
        let data = t.secret(name);
        assert_eq!(certificates(&data["ca.crt"]), certificates(&root.cert), "{name}");
        let [leaf, signer] = [&data["tls.crt"], &signer.cert].map(|pem| certificates(pem).remove(0));
        let [leaf, signer] = [&leaf, &signer].map(|der| parse_x509_certificate(der).unwrap().1);
        assert_eq!(leaf.issuer().as_raw(), signer.subject().as_raw(), "{name}");
        std::fs::write(openssl.0.join("chain"), &data["tls.crt"]).unwrap();
        std::fs::write(openssl.0.join("roots"), &data["ca.crt"]).unwrap();
        openssl.run("verify -no-CApath -no-CAstore -CAfile roots -untrusted chain chain");
    }
}

#[test]
fn a_leaf_is_clamped_to_its_ca_and_an_expired_ca_is_reported_and_neither_loops() {
    let (t, openssl) = (Sandbox::new(), OpenSsl::new());
    let lasting = |name, hours| {
        openssl.ca(name, &format!("-not_before {} -not_after {}", hours_from_now(-9000), hours_from_now(hours)))
    };
    t.put_pair("ca", &lasting("expired", -1));
    t.source("web", SPEC);
    t.complaint("web", &["ca", "expired"]);
    assert!(!t.exists("Secret", "web"));

    let ending = lasting("ending", 1);
    t.put_pair("ca", &ending);
    t.edit("sources: {tls: {certificate: {renewBefore: 30d}}}");
    t.source("own", "sources: {root: {ca: {duration: 1h}}, tls: {certificate: {issuer: root, services: [x]}}}");
    let stored = || t.controller().writes().iter().filter(|write| write.resource == "secrets").count();
    let published = ["web", "own"].map(|name| (t.ready(name), t.secret(name)).1);
    assert!(published.iter().all(|data| not_after(&data["tls.crt"]) == not_after(&data["ca.crt"])));
    let writes = stored();
    t.controller().restart();
    assert_eq!(["web", "own"].map(|name| (t.caught_up(name), t.secret(name)).1), published);
    assert_eq!(stored(), writes);

    // A replacement that is of no use leaves the last good data.
    let leaf = Authority::new("other").issue(&["x"]);
    let mismatched = Pair { key: leaf.key.clone(), ..ending };
    for (pair, word) in [(lasting("expired", -1), "expired"), (leaf, "not a CA"), (mismatched, "tls.key")] {
        t.put_pair("ca", &pair);
        t.complaint("web", &["source ca", word]);
        assert_eq!(t.secret("web"), published[0]);
    }
}

#[test]
fn a_changed_ca_goes_through_the_four_steps_and_a_new_intermediate_switches_at_once() {
    let (t, openssl) = (Sandbox::new(), OpenSsl::new());
    let (webhook, old, root) = (t.hook(LATE), openssl.ca("old", ""), openssl.ca("root", ""));
    let supply = |name| {
        let Pair { cert, key } = openssl.ca(name, "-CA root.crt -CAkey root.key");
        t.put_secret("ca", &[("tls.crt", &cert), ("tls.key", &key), ("ca.crt", &root.cert)]);
        cert
    };
    t.put_pair("ca", &old);
    t.hooked(SPEC);
    t.edit("rotation: {settle: 1h, overlap: 1h}");
    let (first, load) = (t.at_rest(&webhook), Load::start(&t));

    let middle = supply("middle");
    t.held_at("Trusting", "settle");
    t.trusts(HOOKS, &t.ns, &format!("{}{}", old.cert, root.cert));
    assert_eq!(Pair::of(&t.secret("web")), Pair::of(&first));
    t.annotate("web", "rotate.tls", "1");
    let renewed = t.secret_where("web", |data| data["tls.crt"] != first["tls.crt"]);
    assert!(chains_to(&renewed["tls.crt"], &old.cert), "until the switch, leaves come from the active root");
    t.edit("rotation: {settle: 2s}");
    t.held_at("Overlapping", "overlap");
    assert!(chains_to(&t.secret("web")["tls.crt"], &middle) && holds_root(&t.hook_bundle(), &old.cert));
    t.edit("rotation: {settle: 1h, overlap: 0s}");
    assert!(holds_root(&t.at_rest(&webhook)["ca.crt"], &root.cert));

    let next = supply("next");
    t.secret_where("web", |data| chains_to(&data["tls.crt"], &next));
    t.at_rest(&webhook);
    load.assert_no_failure();
}

#[test]
fn editing_issuer_moves_a_certificate_between_private_own_and_supplied_cas_with_no_failed_admission() {
    let t = Sandbox::new();
    let (webhook, company) = (t.hook(LATE), Authority::new("company"));
    t.put_pair("ca", &company.pair);
    let apply = |others: &str, issuer: &str, settle: &str| {
        let sources = format!("sources: {{{others} tls: {{certificate: {{{issuer} services: [hook]}}}}}}");
        t.hooked(&format!("{sources}\nrotation: {{settle: {settle}, overlap: 0s}}"));
    };
    apply("", "", "1h");
    let (mut data, load) = (t.at_rest(&webhook), Load::start(&t));
    for (others, issuer) in [
        ("root: {ca: {}},", "issuer: root,"),
        ("ca: {secret: {name: ca}},", "issuer: ca,"),
        // The same name, and another kind.
        ("ca: {ca: {}},", "issuer: ca,"),
        ("", ""),
    ] {
        apply(others, issuer, "1h");
        t.caught_up("web");
        t.held_at("Trusting", "settle");
        let trusting = t.secret("web");
        assert_eq!(Pair::of(&trusting), Pair::of(&data), "{others} switched before settle");
        assert!(holds_root(&trusting["ca.crt"], &data["ca.crt"]));
        t.trusts(HOOKS, &t.ns, &trusting["ca.crt"]);
        apply(others, issuer, "2s");
        let before = std::mem::replace(&mut data, t.at_rest(&webhook));
        assert_ne!(data["ca.crt"], before["ca.crt"]);
        assert_eq!(chains_to(&data["tls.crt"], &company.pair.cert), others.contains("secret"));
    }
    load.assert_no_failure();
}

#[test]
fn a_pair_that_somebody_else_renews_under_a_new_ca_is_published_only_once_that_ca_is_trusted() {
    let t = Sandbox::new();
    let webhook = t.hook(LATE);
    let supply = |name| {
        let authority = Authority::new(name);
        let pair = authority.issue(&[&t.hook_name()]);
        t.put_secret("theirs", &[("tls.crt", &pair.cert), ("tls.key", &pair.key), ("ca.crt", &authority.pair.cert)]);
        Some(pair)
    };
    let old = supply("old");
    t.hooked("sources: {tls: {secret: {name: theirs}}}\nrotation: {settle: 1h, overlap: 0s}");
    let load = Load::start(&t);
    let new = supply("new");
    t.held_at("Trusting", "settle");
    assert_eq!(Pair::of(&t.secret("web")), old);
    t.edit("rotation: {settle: 2s}");
    assert_eq!(Pair::of(&t.at_rest(&webhook)), new);
    load.assert_no_failure();
}
