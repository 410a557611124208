//! One ClusterSecretSource for many namespaces: its copies, and a rotation of its trust domain.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::events::{Events, bare_writes};
use crate::floor::Floor;
use crate::observe::*;
use crate::rig::*;
use crate::runs::Runs;
use crate::support::*;
use crate::{Size, verdict};

const HOME: &str = "platform";
const NAME: &str = "company";
/// The time of a round through all namespaces varies, so the median of this many is taken.
const ROUNDS: usize = 5;
/// A controller that makes no request for this long has finished.
const QUIET: Duration = Duration::from_secs(3);

fn rig_with_home(namespaces: usize) -> Rig {
    let rig = Rig::new(namespaces);
    rig.cluster.create_namespace(HOME);
    rig
}

/// For the rig's namespaces, whose names start with `n`.
fn declare_cluster_source(rig: &Rig, name: &str, mut spec: Value) {
    spec["home"] = json!(HOME);
    spec["namespaces"] = json!({"names": ["n*"]});
    let source =
        json!({"apiVersion": "secretsource.dev/v1", "kind": CLUSTER_SOURCE, "metadata": {"name": name}, "spec": spec});
    rig.cluster.api.apply(&source, "", "").ok();
}

fn request(rig: &Rig, name: &str, request: &str, value: &str) {
    let patch = json!({"metadata": {"annotations": {format!("secretsource.dev/{request}"): value}}});
    rig.cluster.api.patch(&path_of(CLUSTER_SOURCE, "", name), &patch).ok();
}

fn await_status(rig: &Rig, name: &str, holds: impl Fn(&Value) -> bool) {
    eventually_within(PATIENCE, name, || {
        let source = rig.cluster.api.get(&path_of(CLUSTER_SOURCE, "", name)).result()?;
        ensure(holds(&source), &source["status"])
    });
}

fn await_synced(rig: &Rig, name: &str) {
    await_status(rig, name, |source| {
        condition_of(source, "Ready").is_some() && source["status"]["namespaces"]["synced"] == rig.namespaces
    });
}

fn is_copy_write(line: &str) -> bool {
    is_write(line) && line.contains(r#""resource":"secrets","namespace":"n"#)
}

/// The time from `act` to the last copy's write. It asserts one read of Vault, and one write for each copy.
fn time_round(rig: &Rig, vault_audit: &mut Tail, name: &str, act: impl FnOnce()) -> Duration {
    vault_audit.drain(|_| {});
    let (mut audit, start, mut writes, mut reads) = (rig.audit(), Instant::now(), 0, 0);
    act();
    audit.until(rig.namespaces, |line| {
        writes += usize::from(is_copy_write(line));
        is_copy_write(line)
    });
    let time = start.elapsed();
    await_synced(rig, name);
    audit.drain(|line| writes += usize::from(is_copy_write(line)));
    vault_audit.drain(|line| reads += usize::from(asks(line, "secret/data/")));
    assert_eq!((reads, writes), (1, rig.namespaces));
    time
}

pub fn copies(size: Size) {
    let (vault, rig) = (Vault::start(), rig_with_home(size.pick(10, 1000)));
    vault.connect(&rig.cluster, "default", "kubernetes");
    vault.admit("kubernetes", HOME);
    let mut vault_audit = audit_vault(&vault);
    let (mut first, mut changed) = (Vec::new(), Vec::new());
    let rounds = size.pick(1, ROUNDS);
    for round in 0..rounds {
        let (name, path) = (format!("pull{round}"), format!("{HOME}/registry{round}"));
        let value = |version: usize| json!({"user": "robot", "password": format!("{version:032}")});

        // No controller runs beside the floor, since it would watch the floor's writes.
        let (floor, suffix) = (Floor::new(&rig), format!("-floor{round}"));
        let first_floor = floor.time(rig.namespaces, async |i| floor.create_secret(i, &suffix, value(1)).await);
        let floor = Floor::new(&rig);
        let changed_floor = floor.time(rig.namespaces, async |i| {
            floor.merge(rig.path("Secret", i) + &suffix, json!({"stringData": value(2)})).await;
        });

        let _controller = rig.launch().start();
        vault.put(&path, value(1));
        let sources = json!({"robot": {"vault": {"path": format!("secret/{path}")}}});
        let spec = json!({"refreshInterval": "24h", "sources": sources, "secrets": [{"include": ["robot"]}]});
        // An earlier round's object would be checked again, so each is suspended once it has been measured.
        let first_time = time_round(&rig, &mut vault_audit, &name, || declare_cluster_source(&rig, &name, spec));
        vault.put(&path, value(2));
        let changed_time = time_round(&rig, &mut vault_audit, &name, || request(&rig, &name, "refresh", "1"));
        println!(
            "{} copies: the first in {first_time:.2?} (the floor: {first_floor:.2?}), a change in {changed_time:.2?} ({changed_floor:.2?})",
            rig.namespaces
        );
        first.push(first_time.div_duration_f64(first_floor));
        changed.push(changed_time.div_duration_f64(changed_floor));

        if round + 1 == rounds {
            new_namespaces(&rig, &name, size.pick(3, 200));
        }
        rig.cluster.api.patch(&path_of(CLUSTER_SOURCE, "", &name), &json!({"spec": {"suspend": true}})).ok();
    }
    Runs::from_iter(first).verdict("the first publication against the floor", 1.25, "x");
    Runs::from_iter(changed).verdict("a changed value against the floor", 1.25, "x");
}

fn new_namespaces(rig: &Rig, copy: &str, samples: usize) {
    let api = &rig.cluster.api;
    let bare = bare_writes(rig, HOME, samples);
    let secrets = Events::watch(&rig.cluster, "/api/v1/secrets".into());
    let mut times = Vec::new();
    for i in 0..samples {
        let name = format!("new{i}");
        let create = || drop(api.post(&path_of("Namespace", "", ""), &json!({"metadata": {"name": name}})).ok());
        times.push(secrets.time(copy, create, |event| event["object"]["metadata"]["namespace"] == name));
        std::thread::sleep(Duration::from_millis(20));
    }
    let spread = Spread::from_iter(times);
    println!("a new namespace has its copy: {spread}; one bare write: {bare}");
    verdict("p99 of a new namespace against the p99 of a bare write", spread.p99 / bare.p99, 10.0, "x");
}

struct Rotation {
    time: Duration,
    requests: usize,
}

pub fn domain(size: Size) {
    let members = size.pick(10, 1000);
    let (_, _, tenth) = rotate_with(members / 10);
    let (rig, controller, all) = rotate_with(members);
    verdict("time of a rotation, from a tenth of the members to all", all.time.div_duration_f64(tenth.time), 11.0, "x");
    let growth = all.requests as f64 / tenth.requests as f64;
    verdict("API requests of a rotation, from a tenth of the members to all", growth, 11.0, "x");

    let mut spec = domain_spec();
    spec["sources"]["public"] = json!({"publicRoots": {}});
    spec["caBundles"][0]["also"] = json!(["public"]);
    declare_cluster_source(&rig, NAME, spec);
    await_synced(&rig, NAME);
    let Rotation { time, .. } = rotate(&rig, "2");
    let bundle = rig.cluster.api.get(&path_of("ConfigMap", &rig.namespace(0), "trust")).ok();
    let roots = certificates(bundle["data"]["ca.crt"].as_str().unwrap()).len();
    println!("with {roots} roots in each bundle, a rotation takes {time:.1?}");
    assert!(roots > 1);
    verdict("peak memory, with the public roots in every bundle", peak_mib(&controller), 64.0, " MiB");
}

/// With no time to wait, so that only the work is measured.
fn domain_spec() -> Value {
    json!({
        "sources": {"root": {"ca": {}}},
        "caBundles": [{"kind": "ConfigMap", "name": "trust", "from": "root"}],
        "issuer": {"from": "root"},
        "rotation": {"settle": "0s", "overlap": "0s"},
    })
}

/// Each namespace has one member, and a copy of the bundle.
fn rotate_with(members: usize) -> (Rig, Controller, Rotation) {
    let rig = rig_with_home(members);
    declare_cluster_source(&rig, NAME, domain_spec());
    let tls = json!({"certificate": {"issuer": "company", "services": ["api"], "usages": ["server", "client"]}});
    for_each(members, |i| {
        rig.declare(i, json!({"sources": {"company": {"clusterIssuer": {"name": NAME}}, "tls": tls}}))
    });
    let controller = rig.launch().start();
    await_synced(&rig, NAME);
    rig.await_ready(members);

    let rotation = rotate(&rig, "1");
    let (Rotation { time, requests }, peak) = (&rotation, peak_mib(&controller));
    println!("a rotation with {members} members: {time:.1?}, {requests} API requests, {peak:.1} MiB");
    (rig, controller, rotation)
}

/// From the request until the controller's last request for it. The members drop the old root after the home has.
fn rotate(rig: &Rig, value: &str) -> Rotation {
    let (mut audit, start) = (rig.audit(), Instant::now());
    request(rig, NAME, "rotate", value);
    await_status(rig, NAME, |source| has_rotated(source, value));
    let (mut requests, mut time) = (0, start.elapsed());
    while start.elapsed() < time + QUIET {
        assert!(time < PATIENCE, "the controller does not come to rest");
        std::thread::sleep(Duration::from_millis(20));
        audit.drain(|line| {
            if !keeps_watch(line) {
                (requests, time) = (requests + 1, start.elapsed());
            }
        });
    }

    let secrets = |i| data_of(&rig.cluster.api.get(&rig.path("Secret", i)).ok());
    let root = secrets(0)["ca.crt"].clone();
    assert_eq!(certificates(&root).len(), 1);
    for_each(rig.namespaces, |i| assert!(chains_to(&secrets(i)["tls.crt"], &root)));
    Rotation { time, requests }
}
