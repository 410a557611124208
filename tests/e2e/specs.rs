//! Which specs the API server takes, and what becomes of bad ones that it cannot tell.

use serde_json::json;

use crate::support::*;

#[test]
fn the_api_server_rejects_an_invalid_spec_and_names_the_field() {
    let t = Sandbox::on(Cluster::shared());
    let sources = [
        ("{}", "spec.sources"),
        ("{my-db: {password: {}}}", "spec.sources"),
        ("{db: {}}", "spec.sources[db]"),
        ("{db: {password: {}, key: {}}}", "spec.sources[db]"),
        ("{db: {vault: {}}}", "spec.sources.db.vault.path"),
        ("{db: {vault: {path: a/b, version: 0}}}", "spec.sources.db.vault.version"),
        ("{db: {password: {lenght: 3}}}", "spec.sources.db.password.lenght"),
        ("{db: {password: {length: 4097}}}", "spec.sources.db.password.length"),
        ("{db: {password: {length: 8, bytes: 8}}}", "bytes"),
        ("{db: {password: {bytes: 8, encoding: uuid}}}", "uuid needs bytes: 16"),
        ("{db: {key: {algorithm: RSA-1024}}}", "spec.sources.db.key.algorithm"),
        ("{db: {key: {algorithm: Ed25519, format: PKCS1}}}", "format"),
        ("{tls: {certificate: {}}}", "spec.sources[tls].certificate"),
        ("{tls: {certificate: {services: [a], issuer: nobody}}}", "certificate.issuer"),
        ("{tls: {certificate: {services: [a], duration: 1y}}}", "spec.sources[tls].certificate.duration"),
        ("{tls: {certificate: {ipAddresses: [localhost]}}}", "ipAddresses"),
        ("{tls: {certificate: {dnsNames: ['a b']}}}", "dnsNames[0]"),
    ];
    let others = [
        ("refreshInterval: 0s", "spec.refreshInterval"),
        ("rotation: {settle: soon}", "spec.rotation.settle"),
        ("adopt: Always", "spec.adopt"),
        ("secrets: [{name: x}]", "spec.secrets[0]"),
        ("secrets: [{include: [nobody]}]", "include"),
        ("secrets: [{include: [db]}, {include: [db]}]", "spec.secrets"),
        ("secrets: [{include: [db], type: kubernetes.io/service-account-token}]", "type"),
        ("secrets: [{include: [db], name: x-secretsource-state}]", "name"),
        ("secrets: [{data: {a/b: {value: x}}}]", "spec.secrets[0].data"),
        ("secrets: [{data: {k: {from: db, value: x}}}]", "spec.secrets[0].data[k]"),
        ("secrets: [{data: {k: {from: nobody}}}]", "from"),
        ("caBundles: [{kind: Secret, name: x}]", "spec.caBundles[0].kind"),
        ("caBundles: [{kind: APIService, name: x, key: k}]", "spec.caBundles[0]"),
        ("caBundles: [{kind: ConfigMap, name: x, from: db}]", "spec.caBundles"),
        ("restart: [{kind: Pod, name: x}]", "spec.restart[0].kind"),
    ];
    let valid = "sources: {db: {password: {}}}";
    let sources = sources.map(|(sources, field)| (format!("sources: {sources}"), field));
    let others = others.map(|(other, field)| (format!("{valid}\n{other}"), field));
    for (spec, field) in sources.into_iter().chain(others) {
        let message = t.try_source("bad", &spec).result().expect_err(&spec);
        assert!(message.contains(field), "{spec}\n{message}");
    }
    t.source("good", valid);
    assert_eq!(t.get("SecretSource", "good").unwrap()["status"], json!({"observedGeneration": -1}));
}

/// The verdicts are those of CEL's `isIP`, which the CRD cannot use while it supports Kubernetes 1.30.
pub fn assert_only_ip_addresses_are_taken(t: &Sandbox) {
    let valid = "0.0.0.0 10.0.100.255 :: ::1 FD00::0001 1:2:3:4:5:6:7:8 64:ff9b::10.0.0.1 ::10.0.0.1 ::ffff:1 \
                 ::ffff:1:2:3 0:ffff::1:2 1::ffff:1:2 0:0:0:0:ffff::";
    let invalid = "localhost 1.2.3 1.2.3.256 010.0.0.1 10.0.0.01 10.0.0.1/8 [::1] fe80::1%eth0 1::2::3 00001:: \
                   1:2:3:4:5:6:7 1::01.2.3.4 ::ffff:10.0.0.1 ::FFFF:a00:1 0::0:ffff:0:0 0:0:0:0:0:ffff:: 0:0:0:0:0:ffff:1::";
    for (addresses, status) in [(valid, 201), (invalid, 422)] {
        for address in addresses.split(' ') {
            let spec = json!({"sources": {"tls": {"certificate": {"ipAddresses": [address]}}}});
            let mut source = yaml("{apiVersion: secretsource.dev/v1, kind: SecretSource, metadata: {name: address}}");
            source["spec"] = spec;
            let reply = t.api.apply(&source, &t.ns, "&dryRun=All");
            assert_eq!(reply.status, status, "{address}: {}", reply.body["message"]);
        }
    }
}

#[test]
fn the_api_server_takes_only_ip_addresses_that_have_one_meaning() {
    assert_only_ip_addresses_are_taken(&Sandbox::on(Cluster::shared()));
}

#[test]
fn the_api_server_says_in_words_what_form_a_text_must_have() {
    assert_forms_are_described(&Sandbox::on(Cluster::shared()));
}

/// The CRDs must be installed.
pub fn assert_forms_are_described(t: &Sandbox) {
    let certificate = |settings: &str| format!("sources: {{tls: {{certificate: {{commonName: a, {settings}}}}}}}");
    let beside = |rest: &str| format!("sources: {{root: {{ca: {{}}}}}}\n{rest}");
    for (spec, words) in [
        (certificate("duration: 1y"), "write 30d or 365d"),
        (certificate("duration: 30m1h"), "in that order"),
        (certificate("services: [My_Service]"), "only lower-case letters"),
        (certificate("dnsNames: ['https://example.com']"), "no scheme"),
        (certificate("uris: [example.com/web]"), "with a scheme"),
        (certificate("uris: ['spiffe://example.com/a b']"), "no space"),
        (beside("secrets: [{name: Web, include: [root]}]"), "only lower-case letters"),
        (beside("caBundles: [{kind: ConfigMap, name: Trust}]"), "only lower-case letters"),
        (beside("caBundles: [{kind: ConfigMap, name: trust, key: a/b}]"), "only letters, digits"),
    ] {
        let message = t.try_source("bad", &spec).result().expect_err(&spec);
        assert!(message.contains(words) && !message.contains('^'), "{spec}\n{message}");
    }
    for duration in ["1.5h", "2w1d", "2160h0m0s", "10s500ms"] {
        t.source("spelled", &certificate(&format!("duration: {duration}, uris: ['urn:a', 'git+ssh://a/b']")));
    }
}

#[test]
fn the_api_server_rejects_an_invalid_connection_and_names_the_field() {
    let cluster = Cluster::shared();
    for (spec, field) in [
        ("{address: 'http://vault.example.com', auth: {jwt: {}}}", "address"),
        ("{address: vault.example.com, auth: {jwt: {}}}", "spec.address"),
        ("{address: 'https://me@vault.example.com', auth: {jwt: {}}}", "must be a URL such as"),
        ("{address: 'https://vault.example.com', auth: {}}", "spec.auth"),
        ("{address: 'https://vault.example.com', auth: {jwt: {}, kubernetes: {}}}", "spec.auth"),
        ("{address: 'https://vault.example.com', auth: {token: {}}}", "spec.auth.token.secretRef"),
    ] {
        let connection = yaml(&format!(
            "{{apiVersion: secretsource.dev/v1, kind: VaultConnection, metadata: {{name: bad}}, spec: {spec}}}"
        ));
        let message = cluster.api.apply(&connection, "", "&dryRun=All").result().expect_err(spec);
        assert!(message.contains(field), "{spec}\n{message}");
    }
}

#[test]
fn an_object_that_cannot_be_parsed_or_is_invalid_stalls_alone() {
    let t = Sandbox::new();
    let valid = "sources: {db: {password: {}}}";
    // The schema knows how a duration is written, but not how long it may be.
    t.source("unparsable", &format!("{valid}\nrefreshInterval: 999999999d"));
    t.source("invalid", "sources: {tls: {certificate: {services: [a], duration: 1h, renewBefore: 2h}}}");
    t.source("watched", valid);
    t.ready("watched");
    t.controller().restart();
    t.source("listed", valid);
    t.ready("listed");

    t.complaint("unparsable", &["36500d"]);
    t.complaint("invalid", &["spec.sources.tls.certificate.renewBefore"]);
    for name in ["unparsable", "invalid"] {
        t.wait("SecretSource", name, |source| condition_of(source, "Stalled").is_some());
        t.source(name, valid);
        assert_eq!(condition_of(&t.ready(name), "Stalled"), None);
    }
}
