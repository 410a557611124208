//! `revoke` takes the old root from every member, however it stands.

use super::*;

#[track_caller]
fn assert_comes_to_lack(tenant: &Sandbox, root: &str) {
    eventually(&format!("namespace {} to lose the old root", tenant.ns), || {
        let holders = holders_of(tenant, root);
        ensure(holders.is_empty(), format_args!("{holders:?}"))
    });
}

#[test]
fn after_revoke_no_object_holds_the_old_root() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, "{settle: 0s, overlap: 1h}");
    let [sound, stuck, refused, broken, absent, former] = std::array::from_fn(|_| member(&home));
    sound.edit("caBundles: [{from: tls, kind: ConfigMap, name: own}]");
    let old = sound.secret(&home.ns)["ca.crt"].clone();
    sound.trusts("ConfigMap", "own", &old);
    assert_eq!(holders_of(&sound, &old).len(), 4, "its Secret, its state, its ConfigMap and the copy");

    freeze(&stuck, "Secret", &home.ns);
    freeze(&stuck, "ConfigMap", &home.ns);
    refused.edit("sources: {tls: {certificate: {dnsNames: [example.com]}}}");
    refused.complaint("web", &["issuer.dnsNames"]);
    let mistyped = json!({"name": home.ns, "include": ["tls"], "data": {"url": {"template": "{{ tls.nothing }}"}}});
    broken.patch("SecretSource", "web", json!({"spec": {"secrets": [mistyped]}}));
    broken.complaint("web", &["key url"]);
    stop_serving(&home, &absent);
    home.deselect(&former);
    former.complaint("web", &["does not select this namespace"]);

    home.annotate_cluster_source("revoke", "1");
    assert_eq!(home.cluster_rotated("1")["status"]["rotations"][0]["lastRetirement"], "revoked");
    let root = next_root(&home, &sound, &old);
    uses_only(&home, &sound, &root);
    for tenant in [&refused, &broken, &former] {
        tenant.secret_where(&home.ns, |data| certificates(&data["ca.crt"]) == certificates(&root));
    }

    stuck.delete("Secret", &home.ns);
    stuck.delete("ConfigMap", &home.ns);
    serve_again(&home, &absent);
    for tenant in [&stuck, &absent] {
        uses_only(&home, tenant, &root);
    }
    refused.edit("sources: {tls: {certificate: {dnsNames: null}}}");
    for tenant in [&home, &sound, &stuck, &refused, &absent] {
        assert_comes_to_lack(tenant, &old);
    }

    // A copy that was released is no longer ours to change. A state names the root of the certificate that it keeps.
    let kept = ["Secret web-secretsource-state".to_owned(), format!("ConfigMap {}", home.ns)];
    assert_eq!(holders_of(&former, &old), kept);
}

#[test]
fn revoke_in_the_middle_of_a_rotation_takes_both_earlier_roots() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, OWN_CA, "{settle: 0s, overlap: 1h}");
    let tenant = member(&home);
    let first = tenant.secret(&home.ns)["ca.crt"].clone();
    home.annotate_cluster_source("rotate", "1");
    let overlapping = tenant.secret_where(&home.ns, |data| !chains_to(&data["tls.crt"], &first));

    home.annotate_cluster_source("revoke", "2");
    let root = next_root(&home, &tenant, &first);
    assert!(!holds_root(&overlapping["ca.crt"], &root));
    uses_only(&home, &tenant, &root);
    assert_comes_to_lack(&tenant, &first);
}

#[test]
fn copied_secrets_lose_a_revoked_root_in_spite_of_a_stuck_target_or_a_template_that_fails() {
    let home = Sandbox::cluster_wide();
    let tenant = home.tenant();
    let spec = |secrets: &str| {
        format!(
            "
sources: {{root: {{ca: {{}}}}, tls: {{certificate: {{issuer: root, dnsNames: [example.com]}}}}}}
secrets: [{{name: pair, include: [tls]}}, {secrets}]
caBundles: [{{kind: ConfigMap, namespace: $NS, name: once, from: root}}]
rotation: {{settle: 0s, overlap: 0s}}"
        )
    };
    home.cluster_source(&spec("{name: roots, include: [root]}"));
    home.cluster_synced(1);
    let old = tenant.secret("pair");

    // A target that lacks the root holds back a Secret that is new, but not a certificate from the same root.
    home.patch("ConfigMap", "once", json!({"data": {"ca.crt": ""}, "immutable": true}));
    home.annotate_cluster_source("rotate.tls", "1");
    let renewed = tenant.secret_where("pair", |data| data["tls.crt"] != old["tls.crt"]);
    assert!(chains_to(&renewed["tls.crt"], &old["ca.crt"]));
    let late = home.tenant();
    home.wait(CLUSTER_SOURCE, &home.ns, |source| {
        source["status"]["namespaces"]["failures"][0]["reason"] == "TargetUnwritable"
    });
    assert!(!late.exists("Secret", "pair"));

    home.cluster_source(&spec("{name: roots, include: [root], data: {url: {template: '{{ tls.nothing }}'}}}"));
    home.annotate_cluster_source("revoke", "1");
    assert_comes_to_lack(&tenant, &old["ca.crt"]);
    let new = tenant.secret("pair");
    assert!(chains_to(&new["tls.crt"], &tenant.secret("roots")["ca.crt"]));
}
