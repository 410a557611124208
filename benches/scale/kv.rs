//! Sources that read Vault: repairs beside many of them, a restart, and refreshes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::cold::ColdStart;
use crate::observe::*;
use crate::rig::{Rig, for_each};
use crate::support::*;
use crate::{Size, latency, verdict};

/// With a path of its own for each of `count` sources.
pub fn vault_with_values(count: usize, namespaces: usize) -> Arc<Vault> {
    let vault = Vault::start();
    for_each(count, |i| {
        vault.put(&format!("n{}/s{i}", i % namespaces), json!({"user": "app", "password": format!("{i:032}")}))
    });
    vault
}

pub fn spec(rig: &Rig, i: usize) -> Value {
    json!({"sources": {"db": {"vault": {"path": format!("secret/{}/s{i}", rig.namespace(i))}}}})
}

pub fn declare_all(vault: &Vault, mount: &str, count: usize, namespaces: usize) -> Rig {
    let rig = Rig::new(namespaces);
    rig.connect(vault, mount);
    for_each(count, |i| rig.declare(i, spec(&rig, i)));
    rig
}

/// A Vault token for the namespace of source `i`.
pub fn log_in(rig: &Rig, vault: &Vault, i: usize) -> String {
    let path = format!("{}/token", path_of("ServiceAccount", &rig.namespace(i), "default"));
    let jwt = rig.cluster.api.post(&path, &json!({"spec": {"audiences": ["vault"]}})).ok();
    let reply = vault.write("auth/kubernetes/login", json!({"role": rig.namespace(i), "jwt": jwt["status"]["token"]}));
    reply["auth"]["client_token"].as_str().unwrap().to_owned()
}

pub fn run(size: Size) {
    let (count, namespaces) = size.pick((100, 5), (10_000, 100));
    let vault = vault_with_values(count, namespaces);
    let start = |mount, count| {
        let rig = declare_all(&vault, mount, count, namespaces);
        let (cold, controller) = ColdStart::run(&rig, &Version::current(), count, |_| {});
        (cold, controller, rig)
    };
    let (tenth, ..) = start("tenth", count / 10);
    let (all, mut controller, rig) = start("kubernetes", count);
    verdict("time from a tenth of the sources to all", all.statuses.div_duration_f64(tenth.statuses), 11.0, "x");
    verdict("memory from a tenth of the sources to all", all.peak_mib / tenth.peak_mib, 11.0, "x");
    let each = (all.peak_mib - tenth.peak_mib) * 1024.0 / (count - count / 10) as f64;
    println!("each further source takes {each:.1} KiB");

    latency::run(size, &rig, &vault, &controller);
    verdict("peak memory, with /metrics read and every path refreshed", peak_mib(&controller), 100.0, " MiB");
    restart(&rig, &vault, &mut controller, count);
}

fn restart(rig: &Rig, vault: &Vault, controller: &mut Controller, count: usize) {
    rig.await_ready(count);
    eventually_within(crate::rig::PATIENCE, "the conditions to clear", || {
        let degraded = metric(controller, "secretsource_degraded") + metric(controller, "secretsource_queue_depth");
        ensure(degraded == 0.0, degraded)
    });
    assert!(controller.terminate().success());
    let (mut audit, mut vault_audit, start) = (rig.audit(), audit_vault(vault), Instant::now());
    controller.restart();
    let (mut by_second, mut logins) = (Vec::<usize>::new(), 0);
    vault_audit.until(1, |line| {
        asks(line, "/login") && {
            logins += 1;
            true
        }
    });
    let (mut writes, mut checked) = (0, 0);
    while checked < count {
        assert!(start.elapsed() < crate::rig::PATIENCE, "checked {checked} of {count}");
        std::thread::sleep(Duration::from_millis(100));
        by_second.resize(start.elapsed().as_secs() as usize + 1, 0);
        vault_audit.drain(|line| {
            logins += usize::from(asks(line, "/login"));
            *by_second.last_mut().unwrap() += usize::from(asks(line, "secret/data/"));
        });
        audit.drain(|line| {
            writes += usize::from(is_write(line));
            checked += usize::from(line.contains(r#""verb":"get""#) && line.contains(r#""resource":"secrets""#));
        });
    }
    let (time, busiest) = (start.elapsed(), by_second.iter().max().unwrap());
    println!(
        "a restart checked {count} Secrets in {time:.0?}: {writes} writes, {logins} logins, at most {busiest} Vault reads a second"
    );
    verdict("Vault reads in the busiest second after a restart", *busiest as f64, 200.0, "");
    assert_eq!((writes, logins), (0, rig.namespaces));
}

/// Counts Vault's requests over some refreshes of sources that share paths.
pub fn refreshes(size: Size) {
    const INTERVAL: Duration = Duration::from_secs(2);
    let (count, namespaces, paths, rounds) = size.pick((24, 2, 3, 2), (400, 4, 10, 10));
    let (vault, rig) = (Vault::start(), Rig::new(namespaces));
    rig.connect(&vault, "kubernetes");
    for_each(count, |i| {
        let path = format!("{}/p{}", rig.namespace(i), i / namespaces % paths);
        if i < namespaces * paths {
            vault.put(&path, json!({"password": "x"}));
        }
        rig.declare(
            i,
            json!({"refreshInterval": "2s", "sources": {"db": {"vault": {"path": format!("secret/{path}")}}}}),
        );
    });
    let mut vault_audit = audit_vault(&vault);
    let _controller = rig.launch().start();
    rig.await_ready(count);
    let (mut logins, mut requests) = (0, 0);
    vault_audit.drain(|line| logins += usize::from(asks(line, "/login")));
    let (mut audit, start, mut api_calls) = (rig.audit(), Instant::now(), 0);
    vault_audit.until(namespaces * paths * rounds, |line| {
        requests += usize::from(asks(line, ""));
        asks(line, "secret/data/")
    });
    let intervals = start.elapsed().div_duration_f64(INTERVAL);
    audit.drain(|line| api_calls += usize::from(!keeps_watch(line)));
    let distinct = namespaces * paths;
    println!(
        "{count} sources on {distinct} paths and {namespaces} identities: {logins} logins, then {requests} Vault requests and {api_calls} API requests in {intervals:.1} intervals"
    );
    assert_eq!((logins, api_calls), (namespaces, 0));
    // Each path has one moment in an interval, so a span that begins and ends inside one holds one more.
    assert!(requests <= distinct * (intervals.ceil() as usize + 1));
}
