//! The worst that a tenant can store, against a controller that has the chart's memory limit as a real cap.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Instant;

use serde_json::{Map, Value, json};

use crate::observe::{Spread, peak_mib};
use crate::rig::{PATIENCE, Rig, declare, for_each};
use crate::support::*;
use crate::{Size, verdict};

/// The chart's default, as a cap on all memory that the process can write to. Past it, an allocation ends the process.
const MEMORY_LIMIT: usize = 256 * 1024 * 1024;
const MEGABYTE: usize = 1_000_000;

/// One namespace, and what its tenant can use.
struct Tenant<'a> {
    api: &'a Api,
    vault: &'a Vault,
    namespace: String,
    size: Size,
}

struct Case {
    name: &'static str,
    store: fn(&Tenant),
}

const CASES: [Case; 10] = [
    Case { name: "templates that make 1 MB for each of 32 Secrets", store: large_outputs },
    Case { name: "templates that use all their fuel", store: wasteful_templates },
    Case { name: "specs and request annotations of 1.2 MB", store: large_specs },
    Case { name: "64 source Secrets of 1 MB, some in 10,000 keys", store: large_source_secrets },
    Case { name: "Vault secrets of 900 kB, some in 9,000 keys", store: large_vault_values },
    Case { name: "SOPS files of 1 MB, one in 7,000 values", store: large_sops_files },
    Case { name: "a CA with 900 roots, for 63 certificates and 64 targets", store: large_bundle },
    Case { name: "a Deployment with 8,000 variables, and a state with 40,000 entries", store: many_small_parts },
    Case { name: "ConfigMaps with 128 forged marks each", store: forged_marks },
    Case { name: "25,000 small SecretSources", store: flood },
];

pub fn run(size: Size) {
    let (vault, rig) = (Vault::start(), Rig::new(CASES.len() + 1));
    rig.connect(&vault, "kubernetes");
    let tenant = |i| Tenant { api: &rig.cluster.api, vault: &vault, namespace: rig.namespace(i), size };
    let launch = || rig.launch().binary(&capped_binary());

    for (i, case) in CASES.iter().enumerate() {
        let tenant = tenant(i);
        (case.store)(&tenant);
        let controller = launch().flag(&format!("--watch-namespace={}", tenant.namespace)).start();
        let Outcome { ready, over_budget } = tenant.await_statuses();
        let measure = format!("{} ({ready} Ready, {over_budget} OverBudget)", case.name);
        verdict(&measure, peak_mib(&controller), 128.0, " MiB");
    }

    // A modest tenant beside them all, from a cold start, with everything that they have published by now.
    let (modest, controller) = (tenant(CASES.len()), launch().start());
    modest.declare("modest", json!({"refreshInterval": "1s", "sources": {"db": modest.vault_source("db")}}));
    let mut waits = Vec::new();
    for round in 0..size.pick(2, 60) {
        let start = Instant::now();
        vault.put(&format!("{}/db", modest.namespace), json!({"round": round.to_string()}));
        eventually_within(PATIENCE, "the modest tenant's Secret", || {
            // This panics if the controller has died at the cap.
            peak_mib(&controller);
            let secret = modest.api.get(&path_of("Secret", &modest.namespace, "modest")).result()?;
            ensure(data_of(&secret)["round"] == round.to_string(), "an earlier value")
        });
        waits.push(start.elapsed());
    }
    println!(
        "a modest tenant gets its first value in {:.1?}, and a new one in: {}",
        waits.remove(0),
        Spread::from_iter(waits)
    );
    verdict("all of these at once, each in its own namespace", peak_mib(&controller), 128.0, " MiB");
}

fn capped_binary() -> PathBuf {
    let path = scratch("capped").join("secretsource");
    let script = format!("#!/bin/sh\nexec prlimit --data={MEMORY_LIMIT} '{}' \"$@\"\n", binary().display());
    fs::write(&path, script).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    path
}

#[derive(Default)]
struct Outcome {
    ready: usize,
    over_budget: usize,
}

impl Tenant<'_> {
    fn declare(&self, name: &str, spec: Value) {
        declare(self.api, &self.namespace, name, spec);
    }

    /// As many as one namespace may have reconciled at once.
    fn declare_many(&self, spec: impl Fn(usize) -> Value + Sync) {
        for_each(self.size.pick(2, 16), |i| self.declare(&format!("s{i}"), spec(i)));
    }

    fn create(&self, kind: &str, object: Value) {
        self.api.post(&path_of(kind, &self.namespace, ""), &object).ok();
    }

    fn vault_source(&self, name: &str) -> Value {
        json!({"vault": {"path": format!("secret/{}/{name}", self.namespace)}})
    }

    /// Waits until every SecretSource has a status.
    fn await_statuses(&self) -> Outcome {
        eventually_within(PATIENCE, "every status", || {
            let list = self.api.get(&path_of("SecretSource", &self.namespace, "")).result()?;
            let mut outcome = Outcome::default();
            for source in list["items"].as_array().unwrap() {
                let ready = &source["status"]["conditions"][0];
                ensure(ready.is_object(), &source["metadata"]["name"])?;
                outcome.ready += usize::from(ready["status"] == "True");
                outcome.over_budget += usize::from(ready["reason"] == "OverBudget");
            }
            Ok(outcome)
        })
    }
}

fn numbered(prefix: &str, count: usize, value: impl Fn(usize) -> Value) -> Map<String, Value> {
    (0..count).map(|i| (format!("{prefix}{i}"), value(i))).collect()
}

/// The start of a template that sets `big` to a text of 1 MB.
fn set_big() -> String {
    let ten_times = format!(" | replace('x', '{}')", "x".repeat(10));
    format!("{{% set big = 'x'{} %}}", ten_times.repeat(6))
}

fn large_outputs(t: &Tenant) {
    let data = json!({"big": {"template": set_big() + "{{ big }}"}});
    t.declare_many(|i| {
        let secrets: Vec<_> =
            (0..t.size.pick(2, 32)).map(|j| json!({"name": format!("s{i}-{j}"), "data": data})).collect();
        json!({"sources": {"pw": {"password": {}}}, "secrets": secrets})
    });
}

fn wasteful_templates(t: &Tenant) {
    let copies: String = (0..12).map(|i| format!("{{% set copy{i} = big | upper %}}")).collect();
    let template = json!({"template": set_big() + &copies});
    t.declare_many(|i| {
        let secrets: Vec<_> =
            (0..t.size.pick(1, 32)).map(|j| json!({"name": format!("s{i}-{j}"), "data": {"key": template}})).collect();
        json!({"sources": {"pw": {"password": {}}}, "secrets": secrets})
    });
}

fn large_specs(t: &Tenant) {
    let data = numbered("k", 15, |_| json!({"value": "x".repeat(64_000)}));
    let spec = json!({"sources": {"pw": {"password": {}}}, "secrets": [{"data": data}]});
    let annotations = json!({"secretsource.dev/refresh": "x".repeat(250_000)});
    for_each(t.size.pick(2, 150), |i| {
        let metadata = json!({"name": format!("s{i}"), "annotations": annotations});
        t.create(
            "SecretSource",
            json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": metadata, "spec": spec}),
        );
    });
}

fn large_source_secrets(t: &Tenant) {
    let count = t.size.pick(4, 64);
    // With 80,000 keys in a Secret, the API server itself times out.
    for_each(count, |i| {
        let data = match i % 4 {
            3 => numbered("", t.size.pick(1000, 10_000), |_| json!("x")),
            _ => numbered("k", 1, |_| json!("x".repeat(MEGABYTE))),
        };
        t.create("Secret", json!({"metadata": {"name": format!("input{i}")}, "stringData": data}));
    });
    // From a few sources to all of them, so that some SecretSources only just fit.
    t.declare_many(|i| {
        let sources = numbered("in", count.min(4 * i + 3), |j| json!({"secret": {"name": format!("input{j}")}}));
        let secrets: Vec<_> =
            sources.keys().take(32).map(|name| json!({"name": format!("s{i}-{name}"), "include": [name]})).collect();
        json!({"sources": sources, "secrets": secrets})
    });
}

fn large_vault_values(t: &Tenant) {
    let paths = t.size.pick(2, 16);
    t.declare_many(|i| {
        for j in 0..paths {
            let keys = if j % 2 == 0 { 1 } else { 9000 };
            let data = numbered("k", keys, |_| json!("x".repeat(800_000 / keys)));
            t.vault.put(&format!("{}/p{i}-{j}", t.namespace), data.into());
        }
        let sources = numbered("v", paths.min(i + 1), |j| t.vault_source(&format!("p{i}-{j}")));
        let secrets: Vec<_> =
            sources.keys().map(|name| json!({"name": format!("s{i}-{name}"), "include": [name]})).collect();
        json!({"sources": sources, "secrets": secrets})
    });
}

fn large_sops_files(t: &Tenant) {
    let sh = Shell::new().set("SOPS", tool("sops").display()).set("KEYGEN", tool("age-keygen").display());
    let key = sh.run("$KEYGEN 2>/dev/null | tee key.txt");
    t.create("Secret", json!({"metadata": {"name": "sops-age"}, "stringData": {"key": key}}));
    let files = [numbered("k", 1, |_| json!("x".repeat(700_000))), numbered("k", 7000, |_| json!("x"))];
    for (i, plain) in files.into_iter().enumerate() {
        sh.write("plain.json", Value::from(plain).to_string());
        let file = sh.run("$SOPS encrypt --age $($KEYGEN -y key.txt) plain.json");
        // Equal files under one name would be opened only once.
        for j in 0..t.size.pick(1, 8) {
            t.create("ConfigMap", json!({"metadata": {"name": format!("file{}", 2 * j + i)}, "data": {"f": file}}));
        }
    }
    t.declare_many(|i| {
        let sources =
            numbered("f", i + 1, |j| json!({"sops": {"configMap": {"name": format!("file{j}"), "key": "f"}}}));
        let secrets: Vec<_> =
            sources.keys().map(|name| json!({"name": format!("s{i}-{name}"), "include": [name]})).collect();
        json!({"sources": sources, "secrets": secrets})
    });
}

fn large_bundle(t: &Tenant) {
    let authority = Authority::new("signer").pair;
    let roots: String = (0..t.size.pick(10, 900)).map(|i| Authority::new(&format!("root {i}")).pair.cert).collect();
    let data = json!({"tls.crt": authority.cert, "tls.key": authority.key, "ca.crt": roots + &authority.cert});
    t.create("Secret", json!({"metadata": {"name": "ca"}, "stringData": data}));
    t.declare_many(|i| {
        let mut sources = numbered("tls", 4 * i + 3, |_| json!({"certificate": {"issuer": "ca", "services": ["web"]}}));
        let secrets: Vec<_> =
            sources.keys().take(32).map(|name| json!({"name": format!("s{i}-{name}"), "include": [name]})).collect();
        sources.insert("ca".into(), json!({"secret": {"name": "ca"}}));
        let targets: Vec<_> =
            (0..4 * i + 4).map(|j| json!({"kind": "ConfigMap", "name": format!("s{i}-{j}"), "from": "ca"})).collect();
        json!({"sources": sources, "secrets": secrets, "caBundles": targets})
    });
}

fn many_small_parts(t: &Tenant) {
    let count = t.size.pick(1000, 40_000);
    let env: Vec<_> = (0..count / 5).map(|i| json!({"name": format!("V{i}")})).collect();
    let labels = json!({"app": "wide"});
    let pod =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a", "env": env}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": pod});
    t.create("Deployment", json!({"metadata": {"name": "wide"}, "spec": spec}));

    let passwords = numbered("p", count, |_| json!({"v": ""}));
    let state =
        json!({"format": 1, "id": "a", "revision": 1, "fence": 1, "key": base64("key"), "passwords": passwords});
    t.declare_many(|i| {
        if i % 2 == 0 {
            return json!({"sources": {"pw": {"password": {}}}, "restart": [{"kind": "Deployment", "name": "wide"}]});
        }
        let metadata = json!({"name": format!("s{i}-secretsource-state")});
        t.create(
            "Secret",
            json!({"metadata": metadata, "type": "secretsource.dev/state", "stringData": {"state": state.to_string()}}),
        );
        json!({"sources": {"pw": {"password": {}}}})
    });
}

fn forged_marks(t: &Tenant) {
    for_each(t.size.pick(1, 2000), |i| {
        let mut annotations = Map::new();
        for j in 0..128 {
            let owner = format!("{}/{i}-{j}-{}", t.namespace, "x".repeat(200));
            let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, owner.as_bytes());
            let id: String = digest.as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
            annotations.insert(format!("mark.secretsource.dev/{id}"), json!(format!("owner={owner} keys=k")));
        }
        t.create("ConfigMap", json!({"metadata": {"name": format!("marked{i}"), "annotations": annotations}}));
    });
    t.declare("password", json!({"sources": {"pw": {"password": {}}}}));
}

fn flood(t: &Tenant) {
    t.vault.put(&format!("{}/small", t.namespace), json!({"password": "x".repeat(32)}));
    let spec = json!({"sources": {"db": t.vault_source("small")}});
    for_each(t.size.pick(20, 25_000), |i| t.declare(&format!("s{i}"), spec.clone()));
}
