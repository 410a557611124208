//! Published certificates, as OpenSSL judges them, and what an edit does to them.

pub mod validation;

use std::time::{Duration, Instant};

use serde_json::json;
use x509_parser::prelude::*;

use crate::support::*;

/// `openssl verify` of a Secret's chain against `bundle`, on a clock that is two minutes behind.
fn verify_strictly(data: &Data, bundle: &str, checks: &[&str]) {
    let dir = scratch("openssl");
    std::fs::write(dir.join("chain"), &data["tls.crt"]).unwrap();
    std::fs::write(dir.join("roots"), bundle).unwrap();
    let behind = (jiff::Timestamp::now().as_second() - 120).to_string();
    let mut openssl = command(tool("openssl"));
    openssl.current_dir(dir).args(["verify", "-x509_strict", "-no-CApath", "-no-CAstore", "-attime", &behind]);
    run(openssl.args(["-CAfile", "roots", "-untrusted", "chain"]).args(checks).arg("chain"));
}

#[test]
fn a_chain_with_awkward_names_and_dates_passes_openssl_with_the_bundle_in_either_order() {
    let namespace = format!("n{:029}", fastrand::u64(..));
    let t = Sandbox::named(Cluster::shared(), &namespace).with_controller(|launch| launch);
    let service = "s".repeat(50);
    t.source(
        "web",
        &format!(
            "
sources:
  root: {{ca: {{duration: 15000d, algorithm: ECDSA-P384}}}}
  middle: {{ca: {{issuer: root, duration: 14000d, algorithm: RSA-2048}}}}
  tls:
    certificate:
      issuer: middle
      duration: 13000d
      services: [{service}]
      dnsNames: ['*.example.com']
      ipAddresses: ['::1']
      usages: [server, client]
rotation: {{settle: 0s, overlap: 1h}}
"
        ),
    );
    let status = t.ready("web")["status"].take();
    assert!(status["notAfter"].as_str().unwrap() > "2050", "{status}");
    let before = t.secret("web");
    assert_eq!(certificates(&before["tls.crt"]).len(), 2, "the leaf and the intermediate");
    let name = format!("{service}.{namespace}.svc.cluster.local");
    for checks in [
        ["-verify_hostname", &name],
        ["-verify_hostname", &service],
        ["-verify_hostname", "any.example.com"],
        ["-verify_ip", "::1"],
        ["-purpose", "sslserver"],
        ["-purpose", "sslclient"],
    ] {
        verify_strictly(&before, &before["ca.crt"], &checks);
    }

    t.annotate("web", "rotate", "1");
    let after = t.secret_where("web", |data| data["tls.crt"] != before["tls.crt"]);
    let [one, other] = &::pem::parse_many(&after["ca.crt"]).unwrap()[..] else { panic!("two roots: {after:?}") };
    for bundle in [[one, other], [other, one]].map(|roots| roots.map(::pem::encode).concat()) {
        verify_strictly(&before, &bundle, &[]);
        verify_strictly(&after, &bundle, &[]);
    }
    let [one, other] = [one, other].map(|root| parse_x509_certificate(root.contents()).unwrap().1);
    let key_id = |root: &X509Certificate| {
        let oid = x509_parser::oid_registry::OID_X509_EXT_SUBJECT_KEY_IDENTIFIER;
        root.get_extension_unique(&oid).unwrap().unwrap().value.to_vec()
    };
    assert_ne!(one.subject(), other.subject());
    assert_ne!(one.serial, other.serial);
    assert_ne!(key_id(&one), key_id(&other));
}

#[test]
fn new_names_give_a_new_leaf_under_the_same_ca_and_reordered_names_give_nothing() {
    let t = Sandbox::new();
    let publish = |names: &str| {
        t.source("web", &format!("sources: {{tls: {{certificate: {{dnsNames: [{names}]}}}}}}"));
        t.ready("web");
        t.secret("web")
    };
    let first = publish("a.example.com, b.example.com");
    assert_eq!(publish("b.example.com, a.example.com"), first);
    let second = publish("a.example.com, c.example.com");
    assert_eq!(second["ca.crt"], first["ca.crt"]);
    verify_strictly(&second, &first["ca.crt"], &["-verify_hostname", "c.example.com"]);
}

#[test]
fn a_target_whose_service_the_names_do_not_cover_is_reported() {
    let t = Sandbox::new();
    let webhook = Webhook::start(&t, "hook", "web", Reload::Never);
    t.try_apply(webhook.configuration("MutatingWebhookConfiguration")).ok();
    t.source(
        "web",
        "
sources: {tls: {certificate: {services: [typo]}}}
caBundles: [{kind: MutatingWebhookConfiguration, name: $NS}]
",
    );
    let name = format!("hook.{}.svc", t.ns);
    t.wait("SecretSource", "web", |source| source["status"].to_string().contains(&name));
}

#[test]
fn a_strangers_pair_is_put_back_never_trusted_and_a_lasting_fight_is_slowed_and_named() {
    let t = Sandbox::new();
    t.source("web", "{sources: {tls: {certificate: {services: [web]}}}, caBundles: [{kind: ConfigMap, name: trust}]}");
    let ours = t.secret("web");
    let trust = t.trusts("ConfigMap", "trust", &ours["ca.crt"]);
    let authority = Authority::new("stranger");
    let pair = authority.issue(&[&format!("web.{}.svc", t.ns)]);
    let theirs = json!({"stringData": {"tls.crt": pair.cert, "tls.key": pair.key, "ca.crt": authority.pair.cert}});
    let overwrite = || t.api.patch(&format!("{}?fieldManager=rival", t.path("Secret", "web")), &theirs).ok();

    let start = Instant::now();
    overwrite();
    t.secret_where("web", |data| *data == ours);
    eventually("the fight to be reported", || {
        overwrite();
        let source = t.get("SecretSource", "web")?;
        let degraded = condition_of(&source, "Degraded").ok_or(source["status"].to_string())?;
        ensure(degraded["reason"] == "Contested" && degraded["message"].to_string().contains("rival"), degraded)
    });
    for _ in 0..40 {
        overwrite();
        std::thread::sleep(Duration::from_millis(50));
    }
    let writes = t.controller().writes();
    let repairs =
        writes.iter().filter(|w| w.verb == "patch" && w.name == "web" && w.resource == "secrets" && w.status == 200);
    let (repairs, allowed) = (repairs.count() as u64, 11 + start.elapsed().as_secs() / 5);
    assert!(repairs <= allowed, "{repairs} repairs in {:?}", start.elapsed());

    t.secret_where("web", |data| *data == ours);
    assert_eq!(t.get("ConfigMap", "trust").unwrap(), trust, "the target was never written");
}
