//! The digests and ids that users have stored, as the first release computed them.
//!
//! Never change a value here. If a release computed one differently, upgrading to it would rotate CAs, mint
//! leases, restart workloads or lose the ownership of Secrets.

use std::{rc::Rc, sync::Arc};

use serde_json::{Value, json};

use super::{
    cluster::{Cluster, Moments},
    scenario::*,
};
use crate::{
    material::Hidden,
    model::{
        LiveSecret, LiveWorkload, Meta, Owner, Values,
        state::{Grant, State},
        tasks::*,
    },
    plan::plan,
};

const STATE: &str = r#"{"format": 1, "id": "golden", "revision": 1, "fence": 1, "key": "Z29sZGVuIGtleQ=="}"#;

fn spec() -> Value {
    json!({
        "vaultAuth": {"connection": "other", "role": "web"},
        "sources": {
            "plainCa": {"ca": {}},
            "fullCa": {"ca": {
                "commonName": "Root", "organization": "Org", "dnsNames": ["B.example.com", "a.example.com"],
                "duration": "400d", "renewBefore": "30d", "algorithm": "ECDSA-P384", "format": "PKCS1",
            }},
            "middle": {"ca": {"issuer": "fullCa", "algorithm": "Ed25519"}},
            "plainLeaf": {"certificate": {"services": ["web"]}},
            "fullLeaf": {"certificate": {
                "issuer": "middle", "services": ["api"], "dnsNames": ["*.Example.com"], "commonName": "api",
                "ipAddresses": ["::1", "10.0.0.1"], "uris": ["spiffe://example.com/api"], "organization": "Org",
                "usages": ["client", "server"], "duration": "90d", "algorithm": "ECDSA-P384", "format": "PKCS1",
            }},
            "kv": {"vault": {"path": "secret/db"}},
            "pinned": {"vault": {"path": "secret/db", "version": 3}},
            "copy": {"secret": {"name": "input", "namespace": "apps"}},
            "lease": {"vaultLease": {"path": "database/creds/web"}},
            "posted": {"vaultLease": {"path": "ssh/sign/web", "parameters": {"ttl": "1h", "none": null, "list": []}}},
            "pki": {"vaultPki": {"mount": "pki", "role": "web"}},
            "admin": {"password": {}},
        },
        "secrets": [
            {"name": "web", "include": ["plainLeaf"], "labels": {"a/b": "c"}, "annotations": {"d": "e"}},
            {"name": "config", "data": {
                "url": {"template": "{{ kv.password }}{{ pinned.password }}{{ copy.user }}"},
                "hash": {"template": "{{ kv.password | bcrypt }}"},
                "user": {"from": "copy", "field": "user", "decode": "base64"},
                "fixed": {"value": "x"},
            }},
            {"name": "rest", "include": ["pki", "lease", "admin"], "data": {"posted": {"from": "posted"}}},
        ],
        "caBundles": [
            {"from": "plainLeaf", "kind": "ValidatingWebhookConfiguration", "name": "hook"},
            {"from": "plainLeaf", "kind": "APIService", "name": "api"},
            {"from": "plainCa", "kind": "ConfigMap", "name": "roots"},
        ],
        "restart": [{"kind": "Deployment", "name": "web", "secrets": ["config"]}],
    })
}

fn answer(task: &AnyTask, password: &str) -> AnyReply {
    let values = Arc::new(Values { fields: [("password".into(), Hidden::new(password))].into(), ..Values::default() });
    match task {
        AnyTask::Fetch(task) => AnyReply::new(task, Ok(Values::clone(&values).pack())),
        AnyTask::ReadIssuer(task) => AnyReply::new(task, Ok(vec![SUPPLIED[0].certificate.clone()])),
        AnyTask::TakeLease(task) => {
            let grant =
                Grant { id: Some("id".into()), renewable: false, ends: None, login: "l".into(), login_ends: None };
            AnyReply::new(task, Ok(Credentials { grant, values }))
        }
        AnyTask::Bcrypt(task) => AnyReply::new(task, Ok(Hidden::new(format!("hash of {password}")))),
        other => panic!("{other:?}"),
    }
}

fn converge(cluster: &mut Cluster, password: &str) {
    let mut tasks = std::collections::BTreeSet::new();
    for _ in 0..40 {
        let mut seen = cluster.observe(Moments::all(cluster.moment()));
        seen.replies = tasks.iter().map(|task| answer(task, password)).collect();
        let plan = plan(&seen, START);
        tasks.extend(plan.tasks);
        for write in &plan.writes {
            assert!(cluster.apply(write));
            assert_eq!(cluster.state_fault, None);
        }
        if let Some(status) = plan.status {
            return cluster.edit_resource(|resource| resource.status = status);
        }
    }
    panic!("the plans do not end");
}

/// A cluster in which the spec was published, and then published again with another value from Vault.
fn published() -> Cluster {
    let mut cluster = Cluster::new();
    cluster.live.state = Some((Meta::default(), Arc::new(State::decode(STATE.as_bytes()).unwrap())));
    let input = LiveSecret { data: [("user".into(), Hidden::new("YXBw"))].into(), ..LiveSecret::default() };
    cluster.live.secrets.insert(secret("input"), Rc::new(input));
    for target in [&*HOOK, &*API] {
        cluster.live.targets.insert(target.clone(), Rc::new(declared(target, "")));
    }
    cluster.live.workloads.insert(DEPLOYMENT.clone(), Rc::new(LiveWorkload::default()));
    cluster.edit_resource(|resource| {
        resource.spec = Arc::new(serde_json::from_value(spec()).unwrap());
        resource.requests = [("refresh".into(), "1".into()), ("rotate.admin".into(), "x".repeat(300))].into();
    });
    converge(&mut cluster, "first");
    converge(&mut cluster, "second");
    cluster
}

/// One line for each stored value that is derived from the spec or from names.
fn derived_values(cluster: &mut Cluster) -> Vec<String> {
    let state = json!(cluster.state().unwrap());
    let mut lines = Vec::new();
    let parts = [
        ("authorities", "/active/pair/settings"),
        ("issued", "/pair/settings"),
        ("fetched", "/settings"),
        ("leases", "/settings"),
        ("leases", "/refresh"),
        ("slots", "/root"),
        ("hashes", ""),
        ("restarts", ""),
        ("requests", ""),
    ];
    for (map, pointer) in parts {
        for (name, entry) in state[map].as_object().unwrap() {
            lines.push(format!("{map}/{name}{pointer}: {}", entry.pointer(pointer).unwrap()));
        }
    }
    for object in [secret("web"), secret("config"), secret("rest"), HOOK.clone(), API.clone(), MAP.clone()] {
        for (key, text) in &cluster.meta(&object).unwrap().annotations {
            // The first release passes over the record of the last change.
            let words = text.split(' ').filter(|word| !word.starts_with("changed="));
            // How many writes it takes is no part of the format.
            let words: Vec<_> = words.map(|word| word.split_inclusive("revision=").next().unwrap()).collect();
            lines.push(format!("{object} {key}: {}", words.join(" ")));
        }
    }
    for (key, token) in &cluster.live.workloads[&DEPLOYMENT].annotations {
        lines.push(format!("{key}: {token}"));
    }
    for certificate in &cluster.live.resource.status.certificates {
        lines.extend(certificate.renewal_time.map(|time| format!("{} is renewed at {time}", certificate.source)));
    }
    for name in ["web".to_owned(), "a".repeat(234), format!("{}.{}", "a".repeat(216), "b".repeat(36))] {
        let state_name = Owner::new("apps", &name).state_secret().name;
        lines.push(format!("state Secret, {} long: {}", state_name.len(), state_name.trim_start_matches('a')));
    }
    lines
}

#[test]
fn stored_digests_and_ids_are_computed_as_in_the_first_release() {
    let expected: Vec<_> = include_str!("golden.txt").lines().collect();
    assert_eq!(derived_values(&mut published()), expected);
}
