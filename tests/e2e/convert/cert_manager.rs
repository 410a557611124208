//! Certificates that serve a webhook, while the API server calls it without a pause.

use super::*;

const CHART: &str = "web $CHARTS/certified -n $NS --set port=$PORT";

fn hand_over(t: &Sandbox, sh: &Shell) {
    for command in printed_commands(sh) {
        sh.run(&command);
        stand_in::reconcile(t, t);
    }
}

#[test]
fn a_running_chart_with_a_chain_of_cas_moves_with_no_change() {
    let t = namespace();
    let webhook = Webhook::start(&t, "hook", "web", LATE);
    let sh = shell(&t).set("PORT", webhook.port);
    sh.run(&format!("helm install {CHART}"));
    stand_in::reconcile(&t, &t);
    let load = Load::start(&t);
    let live = || (["root", "signer", "web", "client"].map(|name| identity(&t, name)), t.hook_bundle());
    let before = live();

    sh.run(&format!("helm template {CHART} >input.yaml"));
    hand_over(&t, &sh);
    sh.run(&format!("HELM_PLUGINS=./out helm upgrade {CHART} --take-ownership --post-renderer secretsource"));
    t.caught_up("root");
    t.healthy("root");
    assert_eq!(live(), before);
    assert_eq!(sh.run("kubectl get certificates,issuers -o name"), "");
    assert!(!t.get(HOOKS, &t.ns).unwrap()["metadata"]["annotations"].to_string().contains("inject-ca-from"));

    // The CAs came with their keys, so a new certificate needs no new root.
    let client = renewed(&t, "root", "rotate.client", "client");
    assert_eq!(client["data"]["ca.crt"], before.0[0]["data"]["tls.crt"]);
    verify(&sh, &client, "-purpose sslclient");
    verify(&sh, &client, "-purpose sslserver -verify_hostname reporter.example.com");
    sh.run("grep -q 'BEGIN RSA PRIVATE KEY' tls.key");

    renewed(&t, "root", "rotate", "web");
    t.rotated("root", "now");
    assert!(!holds_root(&t.hook_bundle(), &before.1));
    load.assert_no_failure();

    let newer = format!("helm template {CHART} --set client=other | secretsource check - --component out");
    sh.fails(&newer, 1, "spec.sources.client.certificate.commonName");
}

#[test]
fn the_same_chart_works_where_cert_manager_has_never_run() {
    let t = namespace();
    let webhook = Webhook::start(&t, "hook", "web", LATE);
    let sh = shell(&t).set("PORT", webhook.port);
    sh.run(&format!("helm template {CHART} >input.yaml; secretsource migrate input.yaml -n $NS --out out"));
    let built = sh.run("cat input.yaml | out/helm/post-render | tee built.yaml");
    assert!(!built.contains("cert-manager.io") && !built.contains("certmanager.k8s.io"), "{built}");
    sh.run("kubectl apply --server-side -f built.yaml");
    t.healthy("root");
    eventually("an admission", || Load::once(&t));
    verify(&sh, &t.get("Secret", "client").unwrap(), "-purpose sslclient");
}

const SELF_SIGNED: &str = "
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: self}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving}
spec:
  dnsNames: [hook.$NS.svc]
  secretName: web
  issuerRef: {name: self}
  additionalOutputFormats: [{type: DER}, {type: CombinedPEM}]
";

#[test]
fn a_self_signed_leaf_from_kubectl_get_stays_until_it_is_renewed() {
    let t = namespace();
    let (webhook, sh) = (t.hook(LATE), shell(&t));
    deploy(&t, &sh, SELF_SIGNED);
    sh.run(&format!("kubectl annotate {HOOKS} $NS cert-manager.io/inject-ca-from=$NS/serving"));
    stand_in::reconcile(&t, &t);
    let load = Load::start(&t);
    let live = || (identity(&t, "web"), t.hook_bundle());
    let before = live();

    let get = "kubectl get -o yaml --show-managed-fields";
    sh.run(&format!("({get} certificates,issuers,secrets; echo ---; {get} {HOOKS} $NS) >input.yaml"));
    hand_over(&t, &sh);
    t.caught_up("web");
    t.healthy("web");
    assert_eq!(live(), before);
    assert_eq!(t.get("Secret", "web").unwrap()["metadata"]["ownerReferences"], Value::Null);

    let secret = renewed(&t, "web", "rotate.web", "web");
    verify(&sh, &secret, &format!("-purpose sslserver -verify_hostname {}", t.hook_name()));
    sh.run("$OPENSSL rsa -inform DER -in key.der -traditional | cmp - tls.key");
    sh.run("(cat tls.key; echo; cat tls.crt) | cmp - tls-combined.pem");
    t.rotated("web", "now");
    assert_eq!(webhook.serving().cert, sh.run("cat tls.crt"));
    load.assert_no_failure();
}

#[test]
fn a_bundle_is_filled_from_a_secret_that_no_certificate_makes() {
    let t = namespace();
    let (_webhook, sh) = (t.hook(LATE), shell(&t));
    let ca = Authority::new("own");
    let pair = ca.issue(&[&t.hook_name()]);
    t.put_secret("web", &[("tls.crt", &pair.cert), ("tls.key", &pair.key), ("ca.crt", &ca.pair.cert)]);
    sh.run(&format!("kubectl annotate {HOOKS} $NS cert-manager.io/inject-ca-from-secret=$NS/web"));
    sh.run(&format!("kubectl get {HOOKS} $NS -o yaml >input.yaml"));
    hand_over(&t, &sh);
    eventually("an admission", || Load::once(&t));
    assert!(!t.exists("Secret", "web-ca-bundle"));
}
