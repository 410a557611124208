//! What a cluster issuer signs, as OpenSSL sees it.

use super::*;

/// Runs OpenSSL in a folder with the keys of a Secret as files.
#[track_caller]
pub fn openssl(data: &Data, arguments: &str) -> String {
    let dir = scratch("openssl");
    for (key, value) in data {
        std::fs::write(dir.join(key), value).unwrap();
    }
    run(command(tool("openssl")).current_dir(&dir).args(arguments.split_whitespace()))
}

#[track_caller]
fn assert_verifies(data: &Data, host: &str) {
    let verify = "verify -x509_strict -CAfile ca.crt -untrusted tls.crt";
    openssl(data, &format!("{verify} -purpose sslserver -verify_hostname {host} tls.crt"));
    openssl(data, &format!("{verify} -purpose sslclient tls.crt"));
    assert_eq!(openssl(data, "x509 -in tls.crt -noout -pubkey"), openssl(data, "pkey -in tls.key -pubout"));
}

fn seconds(status: &Value, field: &str) -> i64 {
    status[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_second()
}

#[test]
fn a_key_of_each_algorithm_gets_a_certificate_that_is_cut_to_the_longest_duration() {
    let home = Sandbox::cluster_wide();
    found_domain(&home, "{root: {ca: {algorithm: RSA-2048}}}", NO_WAITS);
    edit_domain(&home, json!({"issuer": {"maxDuration": "2h"}}));
    let tenant = home.tenant();
    let algorithms = [
        ("ECDSA-P256", "P-256"),
        ("ECDSA-P384", "P-384"),
        ("Ed25519", "ED25519 Public-Key"),
        ("RSA-2048", "(2048 bit)"),
        ("RSA-3072", "(3072 bit)"),
        ("RSA-4096", "(4096 bit)"),
    ];
    for (algorithm, _) in algorithms {
        let mut spec = member_spec(&home);
        spec["secrets"][0]["name"] = json!(algorithm.to_lowercase());
        spec["sources"]["tls"]["certificate"]["algorithm"] = json!(algorithm);
        spec["sources"]["tls"]["certificate"]["duration"] = json!("90d");
        spec["sources"]["tls"]["certificate"]["renewBefore"] = json!("30d");
        tenant.source(&algorithm.to_lowercase(), &spec.to_string());
    }
    for (algorithm, description) in algorithms {
        let name = algorithm.to_lowercase();
        let data = tenant.secret(&name);
        assert_verifies(&data, &format!("{}.{}.svc", home.ns, tenant.ns));
        assert!(openssl(&data, "x509 -in tls.crt -noout -text").contains(description), "{algorithm}");

        let status = tenant.ready(&name)["status"].take();
        let leaf = status["certificates"].as_array().unwrap().iter().find(|entry| entry["source"] == "tls").unwrap();
        let now = jiff::Timestamp::now().as_second();
        assert!((3600..=7200).contains(&(seconds(leaf, "notAfter") - now)), "{leaf}");
        assert!((now + 1800..seconds(leaf, "notAfter")).contains(&seconds(leaf, "renewalTime")), "{leaf}");
    }
}

#[test]
fn an_intermediate_signs_for_the_domain_and_is_replaced_alone_or_with_its_root() {
    let home = Sandbox::cluster_wide();
    home.cluster_source(&format!(
        "
sources: {{root: {{ca: {{}}}}, middle: {{ca: {{issuer: root, algorithm: Ed25519}}}}}}
caBundles: [{{kind: ConfigMap, name: $NS, from: root}}]
issuer: {{from: middle}}
rotation: {NO_WAITS}"
    ));
    let tenant = member(&home);
    let host = format!("{}.{}.svc.cluster.local", home.ns, tenant.ns);
    let intermediate = |data: &Data| certificates(&data["tls.crt"])[1].clone();
    let first = tenant.secret(&home.ns);
    assert_verifies(&first, &host);
    tenant.trusts("ConfigMap", &home.ns, &first["ca.crt"]);

    home.annotate_cluster_source("rotate.middle", "1");
    let second = tenant.secret_where(&home.ns, |data| intermediate(data) != intermediate(&first));
    assert_verifies(&second, &host);
    assert_eq!(second["ca.crt"], first["ca.crt"]);

    let mut root = first["ca.crt"].clone();
    for request in ["rotate", "revoke"] {
        home.annotate_cluster_source(request, request);
        root = next_root(&home, &tenant, &root);
        assert_verifies(&uses_only(&home, &tenant, &root), &host);
    }
}
