//! Sources that read Vault: a cold start, a restart, and refreshes.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::floor::Floor;
use crate::observe::*;
use crate::rig::{Rig, for_each};
use crate::support::*;
use crate::{Size, latency, verdict};

fn declare_all(vault: &Vault, mount: &str, count: usize, namespaces: usize) -> Rig {
    let rig = Rig::new(namespaces);
    rig.connect(vault, mount);
    for_each(count, |i| {
        rig.declare(i, json!({"sources": {"db": {"vault": {"path": format!("secret/{}/s{i}", rig.namespace(i))}}}}))
    });
    rig
}

fn floor(vault: &Vault, count: usize, namespaces: usize) -> Duration {
    let rig = declare_all(vault, "floor", count, namespaces);
    let login = |i| {
        let jwt = rig.cluster.api.post(
            &format!("{}/token", path_of("ServiceAccount", &rig.namespace(i), "default")),
            &json!({"spec": {"audiences": ["vault"]}}),
        );
        let reply =
            vault.write("auth/floor/login", json!({"role": rig.namespace(i), "jwt": jwt.ok()["status"]["token"]}));
        reply["auth"]["client_token"].as_str().unwrap().to_owned()
    };
    let tokens: Vec<_> = (0..namespaces).map(login).collect();
    let floor = Floor::new(&rig);
    let time = floor.time(count, async |i| {
        let url = format!("{}/v1/secret/data/{}/s{i}", vault.api.url, rig.namespace(i));
        let mut reply = floor.read_vault(url, &tokens[i % namespaces]).await;
        floor.create_secret(i, "", reply["data"]["data"].take()).await;
        floor.report(i).await;
    });
    assert_eq!(rig.count_ready(), count);
    time
}

/// From starting the process to the last status.
fn cold(vault: &Vault, mount: &str, count: usize, namespaces: usize) -> (Rig, Controller, Duration) {
    let rig = declare_all(vault, mount, count, namespaces);
    let (mut audit, start) = (rig.audit(), Instant::now());
    let controller = rig.launch().start();
    let (mut writes, mut logins) = (0, 0);
    audit.until(count, |line| {
        writes += usize::from(is_write(line));
        logins += usize::from(line.contains(r#""subresource":"token""#));
        is_status_write(line)
    });
    let time = start.elapsed();
    let (peak, cpu) = (peak_mib(&controller), cpu_seconds(&controller));
    println!(
        "{count} sources in {namespaces} namespaces: {time:.1?}, {writes} writes, {logins} logins, {cpu:.1} s of CPU, {peak:.1} MiB"
    );
    assert_eq!((writes, logins, rig.count_ready()), (2 * count, namespaces, count));
    (rig, controller, time)
}

pub fn run(size: Size) {
    let (count, namespaces) = size.pick((100, 5), (10_000, 100));
    let vault = Vault::start();
    for_each(count, |i| {
        vault.put(&format!("n{}/s{i}", i % namespaces), json!({"user": "app", "password": format!("{i:032}")}))
    });

    let (_, tenth, tenth_time) = cold(&vault, "tenth", count / 10, namespaces);
    let tenth_peak = peak_mib(&tenth);
    drop(tenth);
    let floor = floor(&vault, count, namespaces);
    println!("the floor for {count}: {floor:.1?}");
    let (rig, mut controller, time) = cold(&vault, "kubernetes", count, namespaces);
    verdict("cold convergence against the floor", time.div_duration_f64(floor), 1.25, "x");
    verdict("time from a tenth of the sources to all", time.div_duration_f64(tenth_time), 11.0, "x");
    verdict("memory from a tenth of the sources to all", peak_mib(&controller) / tenth_peak, 11.0, "x");

    let each = (peak_mib(&controller) - tenth_peak) * 1024.0 / (count - count / 10) as f64;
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
    controller.kill();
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
