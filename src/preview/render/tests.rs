use std::fs;

use super::*;
use crate::{manifests::Declarations, material::decode_base64};

async fn rendered(kind: &str, spec: &str, values: &str) -> Rendering {
    let folder = tempfile::tempdir().unwrap();
    let [manifest, samples] = ["source.yaml", "values.yaml"].map(|name| folder.path().join(name));
    let text = format!("{{apiVersion: secretsource.dev/v1, kind: {kind}, metadata: {{name: web}}, spec: {{{spec}}}}}");
    fs::write(&manifest, text).unwrap();
    fs::write(&samples, values).unwrap();
    let declarations = Declarations::read(&[manifest], "apps");
    assert_eq!(declarations.findings, []);
    render(&declarations.sources[0], &Samples::read(&samples).unwrap()).await.unwrap()
}

fn is_masked(pem: &str) -> bool {
    let mut body = pem.lines().map(str::trim).filter(|line| !line.starts_with("-----") && line.len() >= 8);
    pem.contains("FAKEFAKE") && body.all(|line| line.chars().all(|c| "FAKE".contains(c)))
}

#[tokio::test]
async fn every_kind_of_source_gives_values_without_a_server() {
    let spec = "adopt: Required, sources: {
        kv: {vault: {path: kv/a}}, lease: {vaultLease: {path: db/creds/a}}, aws: {awsSecret: {name: a}},
        other: {secret: {name: a, namespace: ops}}, map: {configMap: {name: a}},
        file: {sops: {configMap: {name: a, key: b}}}, absent: {vault: {path: kv/b, optional: true}},
        pw: {password: {persist: kv/pw}}, bytes: {password: {bytes: 6}}, public: {publicRoots: {}}}";
    let values = "{kv: {a: 1}, lease: {b: 2}, aws: {c: 3}, other: {d: 4}, map: {e: 5}, file: {f: 6}}";
    let Rendering { secrets, faults } = rendered("SecretSource", spec, values).await;
    assert_eq!(faults, [""; 0]);
    let mut data = secrets[0].data.clone();
    assert!(is_masked(&data.remove("ca.crt").unwrap()));
    let pairs: Vec<_> = data.iter().map(|(key, value)| format!("{key}={value}")).collect();
    assert_eq!(pairs, ["a=1", "b=2", "bytes=FAKEFAKE", "c=3", "d=4", "e=5", "f=6", "pw=fake-pw"]);
}

#[tokio::test]
async fn a_fake_uuid_has_the_form_of_one() {
    let spec = "sources: {id: {password: {bytes: 16, encoding: uuid}}}";
    let Rendering { secrets, .. } = rendered("SecretSource", spec, "").await;
    assert_eq!(secrets[0].data["id"], "00000000-0000-4000-8000-000000000000");
}

#[tokio::test]
async fn every_kind_of_issuer_gives_a_pair_that_is_shown_masked() {
    let issuers = [
        "ca: {}",
        "ca: {persist: kv/ca}",
        "vault: {path: kv/ca}",
        "vaultPki: {mount: pki, role: web}",
        "clusterIssuer: {name: company}",
    ];
    for issuer in issuers {
        let spec = format!("sources: {{root: {{{issuer}}}, tls: {{certificate: {{issuer: root, services: [web]}}}}}}");
        let Rendering { secrets, faults } = rendered("SecretSource", &spec, "").await;
        assert_eq!(faults, [""; 0], "{issuer}");
        assert_eq!(secrets[0].type_.as_deref(), Some("kubernetes.io/tls"));
        assert!(secrets[0].data.values().all(|pem| is_masked(pem)), "{issuer}: {:?}", secrets[0].data);
    }
}

#[tokio::test]
async fn templates_get_hashes_and_show_no_generated_key_in_another_form() {
    let spec = r#"sources: {pw: {password: {}}, id: {key: {}}, kv: {vault: {path: kv/a}}}, secrets: [{merge: true, data: {
        hash: {template: "{{ pw.value | bcrypt }}"}, indented: {template: "{{ id.private | indent(2) }}"},
        encoded: {template: "{{ id.private | b64encode }}"}, binary: {from: kv, decode: base64}}}]"#;
    let secret = rendered("SecretSource", spec, "kv: {a: /w==}").await.secrets.remove(0);
    assert!(secret.type_.is_none() && secret.data["hash"].starts_with("$2a$") && is_masked(&secret.data["indented"]));
    assert!(is_masked(str::from_utf8(decode_base64(secret.data["encoded"].as_bytes()).unwrap().expose()).unwrap()));
    assert_eq!(secret.data["binary"], "<1 bytes that are not text>");
}

#[tokio::test]
async fn a_secret_that_cannot_be_made_is_a_fault_and_hides_no_other() {
    let spec = r#"sources: {db: {vault: {path: kv/a}}, none: {vault: {path: kv/b}}}, secrets: [
        {name: good, include: [db]}, {name: typo, data: {url: {template: "{{ db.usr }}"}}}, {name: bare, include: [none]}]"#;
    for (kind, more) in [("SecretSource", ""), ("ClusterSecretSource", ", home: ops, namespaces: {}")] {
        let Rendering { secrets, faults } = rendered(kind, &format!("{spec}{more}"), "db: {user: app}").await;
        assert!(secrets.len() == 1 && secrets[0].data["user"] == "app", "{kind}");
        let expected = [
            "Secret typo: key url: line 1: `db` has no field \"usr\"",
            "Secret bare: source none: it has no sample values; give some with --values",
        ];
        assert_eq!(faults, expected, "{kind}");
    }
}
