//! Bundles that hold the roots of several sources, as OpenSSL and Go judge them.

use std::fs;

use serde_json::json;

use crate::certificates::validation::Published;
use crate::support::*;

const HOST: &str = "web.example.com";

/// Waits until both clients, with the ConfigMap `trust` as their roots, accept the first servers and refuse the others.
#[track_caller]
fn await_verdicts(t: &Sandbox, accepted: &[&Pair], refused: &[&Pair]) {
    let roots = eventually("the bundle", || {
        t.get("ConfigMap", "trust")?;
        let roots = t.bundle("ConfigMap", "trust");
        let is_trusted = |pair: &&Pair| chains_to(&pair.cert, &roots);
        ensure(accepted.iter().all(is_trusted) && !refused.iter().any(is_trusted), &roots)?;
        Ok(roots)
    });
    let verdict = |pair: &Pair| Published { pair: pair.clone(), roots: roots.clone() }.serves(HOST);
    for pair in accepted {
        assert_eq!(verdict(pair), Ok(()));
    }
    for pair in refused {
        assert!(verdict(pair).is_err());
    }
}

#[test]
fn a_bundle_follows_a_config_map_elsewhere_and_the_public_roots_beside_its_own() {
    let authorities = ["in a file", "in a folder", "partner", "next partner"].map(Authority::new);
    let [in_file, in_folder, partner, next_partner] = authorities.each_ref().map(|ca| ca.issue(&[HOST]));
    let [file_root, folder_root, partner_root, next_root] = authorities.map(|ca| ca.pair.cert);
    let (file, folder) = (scratch("roots").join("roots.pem"), scratch("roots"));
    fs::write(&file, &file_root).unwrap();
    fs::write(folder.join("more.pem"), folder_root + &file_root).unwrap();

    let t = Sandbox::on(Cluster::shared());
    let other = t.neighbour();
    let _controller = Launch::new(&t.cluster)
        .flag(&format!("--selector=sandbox={}", t.ns))
        .env("SSL_CERT_FILE", file.to_str().unwrap())
        .env("SSL_CERT_DIR", folder.to_str().unwrap())
        .start();
    let publish = |grant: &str, section: &str, text: &str| {
        let metadata = json!({"name": "partner", "annotations": {"secretsource.dev/allow": grant}});
        let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, section: {section: text}});
        other.try_apply(object).ok();
    };
    let grant = format!("{}/web", t.ns);
    publish(&grant, "data", &partner_root);
    t.source(
        "web",
        &format!(
            "
sources:
  tls: {{certificate: {{dnsNames: [{HOST}]}}}}
  partner: {{configMap: {{name: partner, namespace: {}}}}}
  public: {{publicRoots: {{}}}}
caBundles: [{{kind: ConfigMap, name: trust, also: [partner, public]}}]
rotation: {{settle: 0s}}",
            other.ns
        ),
    );
    let secret = t.secret("web");
    let own = Pair::of(&secret).unwrap();
    await_verdicts(&t, &[&own, &partner, &in_file, &in_folder], &[&next_partner]);
    assert_eq!((secret.len(), certificates(&secret["ca.crt"]).len()), (3, 1));
    assert_eq!(certificates(t.bundle("ConfigMap", "trust")).len(), 4);
    let tree = run(t.cli().args(["status", "web"]));
    assert!(tree.contains(&format!("partner: ConfigMap {}/partner", other.ns)), "{tree}");

    publish(&grant, "binaryData", &base64(next_root));
    await_verdicts(&t, &[&next_partner], &[&partner]);

    publish(&grant, "data", "no certificate");
    t.complaint("web", &["source partner", "holds no certificate"]);
    t.annotate("web", "revoke", "1");
    t.rotated("web", "1");
    let renewed = Pair::of(&t.secret("web")).unwrap();
    await_verdicts(&t, &[&renewed, &next_partner], &[&own]);

    publish("", "data", &partner_root);
    t.complaint("web", &["source partner", "does not exist or does not allow this SecretSource"]);
    await_verdicts(&t, &[&renewed, &in_file], &[&partner, &next_partner]);
}

#[test]
fn the_keys_of_a_config_map_and_the_roots_of_the_system_reach_a_secret() {
    let t = Sandbox::new();
    let spec = "sources: {settings: {configMap: {name: settings}}, public: {publicRoots: {}}}";
    t.source("web", spec);
    t.complaint("web", &["ConfigMap", "settings does not exist"]);
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: text}, binaryData: {b: /w==}}");
    let secret = t.secret("web");
    assert_eq!((&*secret["a"], &*secret["b"]), ("text", r"\xff"));

    // All of a real system's roots fit into a bundle, and none of them goes into the state.
    t.source(
        "all",
        "{sources: {own: {ca: {}}, public: {publicRoots: {}}}, caBundles: [{kind: ConfigMap, name: trust, also: [public]}]}",
    );
    let own = t.secret("all")["ca.crt"].clone();
    t.trusts("ConfigMap", "trust", &(own + &secret["ca.crt"]));
    assert!(t.secret("all-secretsource-state").values().all(|text| text.len() < 8 * 1024));

    for issuer in ["settings", "public"] {
        let leaf = format!("tls: {{certificate: {{issuer: {issuer}, services: [web]}}}}, public:");
        let refusal = t.try_source("signed", &spec.replace("public:", &leaf)).result().unwrap_err();
        assert!(refusal.contains("issuer"), "{refusal}");
    }
}

#[test]
fn a_loop_through_a_config_map_is_stopped() {
    let t = Sandbox::new();
    let [one, other] = ["one", "other"].map(|name| Authority::new(name).pair.cert);
    t.source(
        "bundle",
        "{sources: {own: {ca: {}}, flip: {secret: {name: flip}}}, caBundles: [{kind: ConfigMap, name: trust, also: [flip]}]}",
    );
    // It publishes whichever of two roots the bundle lacks.
    let template = format!("{{% if {} in trust['ca.crt'] %}}{other}{{% else %}}{one}{{% endif %}}", json!(one));
    let secrets = json!([{"data": {"ca.crt": {"template": template}}}]);
    t.source("flip", &format!("sources: {{trust: {{configMap: {{name: trust}}}}}}\nsecrets: {secrets}"));
    eventually("the loop to be stopped", || {
        let sources = t.list("SecretSource");
        let mut stalls = sources.iter().filter_map(|source| condition_of(source, "Stalled"));
        ensure(stalls.any(|stall| stall["reason"] == "Loop"), "neither is stalled")
    });
}
