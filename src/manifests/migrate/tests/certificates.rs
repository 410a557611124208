use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::{
    api::{Algorithm, KeyFormat, Usage},
    material::{Certificate, PrivateKey, Profile, issue},
};

const SYNC_OPTIONS: &str = "argocd.argoproj.io/sync-options";

struct Pair(Certificate, PrivateKey);

impl Pair {
    /// A CA if it has no names.
    fn new(common_name: &str, names: &[&str], issuer: Option<&Pair>) -> Self {
        let key = PrivateKey::generate(Algorithm::EcdsaP384).unwrap();
        let profile = Profile {
            is_ca: names.is_empty(),
            common_name: common_name.into(),
            dns_names: names.iter().map(ToString::to_string).collect(),
            usages: names.first().map(|_| Usage::Server).into_iter().collect(),
            ..Default::default()
        };
        let (now, issuer) = (Timestamp::now(), issuer.map(|Pair(certificate, key)| (certificate, key)));
        Self(issue(&profile, &key, now, now + SignedDuration::from_hours(90 * 24), issuer).unwrap(), key)
    }

    fn crt(&self) -> &str {
        self.0.pem()
    }

    fn key(&self) -> String {
        String::from_utf8(self.1.to_pem(KeyFormat::Pkcs1).unwrap().expose().into()).unwrap()
    }

    fn secret(&self, name: &str) -> Value {
        secret(name, &[("tls.crt", self.crt()), ("tls.key", &self.key())])
    }

    fn client_config(&self, namespace: &str) -> Value {
        json!({"service": {"namespace": namespace, "name": "hook"}, "caBundle": to_base64(self.crt().as_bytes())})
    }
}

fn webhooks(entries: &[(&str, Value)]) -> Value {
    let webhooks: Value = entries.iter().map(|(name, config)| json!({"name": name, "clientConfig": config})).collect();
    let kind = "ValidatingWebhookConfiguration";
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "hook"}, "webhooks": webhooks})
}

fn hook_chart() -> Value {
    let ca = Pair::new("ca", &[], None);
    let names = ["hook", "hook.apps", "hook.apps.svc", "hook.apps.svc.cluster.local", "other.apps.svc"];
    let leaf = Pair::new("hook", &names, Some(&ca));
    json!([leaf.secret("tls"), webhooks(&[("a.example.com", ca.client_config("apps"))])])
}

#[test]
fn a_leaf_keeps_its_names_algorithm_format_and_life() {
    let outcome = migrated(&[hook_chart(), hook_chart()], &options());
    let settings = json!({
        "services": ["hook"], "dnsNames": ["other.apps.svc"], "commonName": "hook",
        "algorithm": "ECDSA-P384", "format": "PKCS1", "duration": "90d",
    });
    assert_eq!(outcome.specs["tls"]["sources"], json!({"tls": {"certificate": settings}}));
    assert_eq!(
        outcome.specs["tls"]["caBundles"],
        json!([{"from": "tls", "kind": "ValidatingWebhookConfiguration", "name": "hook"}])
    );
    assert_eq!((&*outcome.problems, &*outcome.misfits(&hook_chart())), ("", ""));
    assert!(!outcome.shown.contains("BEGIN") && !outcome.shown.contains("LS0t"));

    let one = migrated(&[hook_chart()], &Options { generate: vec!["tls/tls.key".into()], ..options() });
    assert_eq!((&one.specs, &one.patches), (&outcome.specs, &outcome.patches));
    let fixed = migrated(&[hook_chart()], &options());
    assert_eq!((fixed.stored["secret/apps/tls"].len(), fixed.patches.len()), (2, 1));
}

#[test]
fn check_notices_a_new_webhook_that_trusts_the_charts_ca() {
    let outcome = migrated(&[hook_chart(), hook_chart()], &options());
    let mut newer = hook_chart();
    newer[1]["webhooks"][0]["name"] = json!("b.example.com");
    let misfits = outcome.misfits(&newer);
    assert!(misfits.contains("webhooks[0].clientConfig.caBundle: trusts the chart's CA"), "{misfits}");
    assert!(misfits.contains("webhooks[0]: is patched, but the render no longer has it"), "{misfits}");
}

#[test]
fn who_signed_what_is_kept_and_each_place_gets_its_own_root() {
    let stranger = Pair::new("stranger", &[], None);
    let render = || {
        let root = Pair::new("root", &[], None);
        let middle = Pair::new("middle", &[], Some(&root));
        let (web, lone) = (Pair::new("web", &["web"], Some(&middle)), Pair::new("lone", &["lone"], None));
        let conversion = json!({"conversion": {"webhook": {"clientConfig": root.client_config("apps")}}});
        let entries = [
            ("a", root.client_config("apps")),
            ("b", lone.client_config("far")),
            ("c", stranger.client_config("apps")),
        ];
        json!([
            secret("a-root", &[("ca.crt", root.crt()), ("tls.crt", root.crt()), ("tls.key", &root.key())]),
            secret("a-issuer", &[("issuer.crt", middle.crt()), ("issuer.key", &middle.key())]),
            secret("a-web", &[("tls.crt", &format!("{}{}", web.crt(), middle.crt())), ("tls.key", &web.key()), ("ca.crt", root.crt())]),
            lone.secret("lone"),
            webhooks(&entries),
            {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "x"}, "spec": conversion},
            {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.x"}, "spec": root.client_config("apps")},
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "trust", "namespace": "far"}, "data": {"root": root.crt(), "b": "c"}},
        ])
    };
    let outcome = migrated(&[render(), render()], &options());
    let spec = &outcome.specs["a-issuer"];
    let issuers = [&spec["sources"]["web_tls"]["certificate"], &spec["sources"]["issuer"]["ca"]]
        .map(|settings| &settings["issuer"]);
    assert_eq!((issuers, &*outcome.problems), ([&json!("issuer"), &json!("tls")], ""), "{spec:#}");
    let fields = |i: usize| {
        ["ca.crt", "tls.crt", "tls.key"].map(|key| spec["secrets"][i]["data"][key].to_string().replace('"', ""))
    };
    assert_eq!(fields(1), ["{from:tls}", "{field:tls.crt,from:tls}", "{field:tls.key,from:tls}"]);
    assert_eq!(fields(2), ["{from:tls}", "{field:tls.crt,from:web_tls}", "{field:tls.key,from:web_tls}"]);
    let targets = json!([
        {"from": "tls", "kind": "ValidatingWebhookConfiguration", "name": "hook", "webhooks": ["a"]},
        {"from": "tls", "kind": "CustomResourceDefinition", "name": "x"},
        {"from": "tls", "kind": "APIService", "name": "v1.x"},
        {"from": "tls", "kind": "ConfigMap", "name": "trust", "namespace": "far", "key": "root"},
    ]);
    assert_eq!(spec["caBundles"], targets);
    assert_eq!(outcome.specs["lone"]["caBundles"][0]["webhooks"], json!(["b"]));

    let (hook, gone) = (outcome.patch("ValidatingWebhookConfiguration"), json!({"caBundle": null}));
    assert_eq!(
        hook["webhooks"],
        json!([{"name": "a", "clientConfig": gone}, {"name": "b", "clientConfig": gone}, {"name": "c"}])
    );
    let annotations = |grant| json!({"secretsource.dev/allow": grant, SYNC_OPTIONS: "ServerSideApply=true"});
    assert_eq!(hook["metadata"], json!({"name": "hook", "annotations": annotations("apps/lone:b")}));
    let trust = json!({"name": "trust", "namespace": "far", "annotations": annotations("apps/a-issuer:root")});
    let consent = "kubectl annotate --overwrite -n far ConfigMap trust 'secretsource.dev/allow=apps/a-issuer:root'\n";
    assert!(outcome.shown.contains(consent), "{}", outcome.shown);
    assert_eq!(
        (&outcome.patch("ConfigMap")["metadata"], &outcome.patch("ConfigMap")["data"]),
        (&trust, &json!({"root": null}))
    );
    assert_eq!(outcome.misfits(&render()), "");
}

#[test]
fn argo_cd_applies_a_target_on_the_server_side_and_in_a_later_wave_than_its_secretsource() {
    for (rendered, expected) in [
        ("", "ServerSideApply=true"),
        ("Prune=false, ServerSideApply=false", "Prune=false,ServerSideApply=true"),
        ("Replace=true,Force=true,Validate=false", "Validate=false,ServerSideApply=true"),
    ] {
        let render = || {
            let pair = Pair::new("hook", &["hook.apps.svc"], None);
            let mut target = webhooks(&[("a", pair.client_config("apps"))]);
            target["metadata"]["annotations"] = json!({SYNC_OPTIONS: rendered, "argocd.argoproj.io/sync-wave": "-3"});
            json!([pair.secret("hook"), target])
        };
        let outcome = migrated(&[render(), render()], &options());
        let annotations = &outcome.patch("ValidatingWebhookConfiguration")["metadata"]["annotations"];
        assert_eq!(*annotations, json!({SYNC_OPTIONS: expected}));
        assert!(outcome.shown.contains("sync-wave: \"-4\""), "{}", outcome.shown);
        assert!(!outcome.shown.contains("kubectl annotate"), "{}", outcome.shown);
    }
}

#[test]
fn a_ca_from_the_values_goes_to_vault_and_stays_the_issuer() {
    let ca = Pair::new("ours", &[], None);
    let render = |with_key: bool| {
        let kept = if with_key { ca.key() } else { String::new() };
        json!([
            secret("ca", &[("ca.crt", ca.crt()), ("ca.key", &kept)]),
            Pair::new("web", &["web"], Some(&ca)).secret("web")
        ])
    };
    let outcome = migrated(&[render(true), render(true)], &options());
    assert_eq!(outcome.specs["ca"]["sources"]["web_tls"]["certificate"]["issuer"], "issuer_ca");
    assert_eq!(outcome.key("ca", "ca.key"), &json!({"from": "issuer_ca", "field": "tls.key"}));
    assert_eq!(outcome.in_vault("secret/apps/ca/issuer-ca", "tls.crt"), ca.crt());
    let outcome = migrated(&[render(false), render(false)], &options());
    assert!(outcome.problems.contains("fixed CA whose key is in no Secret") && !outcome.specs.contains_key("web"));
}

#[test]
fn a_key_without_a_certificate_becomes_a_key_source() {
    let render = || {
        let pair = Pair::new("unused", &[], None);
        let public = String::from_utf8(pair.1.public(KeyFormat::Pkcs8).unwrap().expose().into()).unwrap();
        secret("jwt", &[("sign.pem", &pair.key()), ("verify.pem", &public)])
    };
    let outcome = migrated(&[render(), render()], &options());
    assert_eq!(
        outcome.specs["jwt"]["sources"],
        json!({"sign": {"key": {"algorithm": "ECDSA-P384", "format": "PKCS1"}}})
    );
    assert_eq!(outcome.key("jwt", "verify.pem"), &json!({"from": "sign", "field": "public"}));
}

#[test]
fn a_generated_ca_inside_other_text_is_reported() {
    let render = || {
        let pair = Pair::new("ca", &[], None);
        let config = format!("ca: |\n  {}", pair.crt().replace('\n', "\n  "));
        json!([pair.secret("ca"), {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"app.yaml": config}}])
    };
    let problems = migrated(&[render(), render()], &options()).problems;
    assert!(
        problems.contains("data.app.yaml: holds the generated value of ca/tls.crt") && problems.lines().count() == 1,
        "{problems}"
    );
}

#[test]
fn two_fixed_cas_in_one_secret_keep_a_path_each() {
    let cas = ["a", "b"].map(|name| Pair::new(name, &[], None));
    let render = || {
        let [a, b] = &cas;
        let both = secret("ca", &[("a.crt", a.crt()), ("a.key", &a.key()), ("b.crt", b.crt()), ("b.key", &b.key())]);
        json!([both, Pair::new("x", &["x"], Some(a)).secret("x"), Pair::new("y", &["y"], Some(b)).secret("y")])
    };
    let outcome = migrated(&[render(), render()], &options());
    let stored = ["a", "b"].map(|name| outcome.in_vault(&format!("secret/apps/ca/issuer-{name}"), "tls.crt"));
    assert_eq!(stored, [cas[0].crt(), cas[1].crt()]);
    assert_eq!(outcome.specs["ca"]["sources"]["y_tls"]["certificate"]["issuer"], "issuer_b");
}

#[test]
fn a_later_run_keeps_a_chain_of_trust_and_refuses_to_change_its_issuer() {
    let chart = |ca: &Pair| json!([ca.secret("ca"), Pair::new("hook", &["hook"], Some(ca)).secret("tls")]);
    let generated = || [(); 2].map(|()| chart(&Pair::new("ca", &[], None)));
    let first = migrated(&generated(), &options());
    let next = succeeding(Some(&first), &generated(), &options());
    assert_eq!((&next.specs, &*next.conflicts), (&first.specs, ""));

    let supplied = Pair::new("ca", &[], None);
    let first = migrated(&[chart(&supplied), chart(&supplied)], &options());
    let next = succeeding(Some(&first), &generated(), &options());
    assert!(next.conflicts.contains("Secret tls: data.tls.crt: was made of"), "{}", next.conflicts);
}
