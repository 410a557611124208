//! A cluster that is rebuilt with many Vault sources, and then changes its leader.
//!
//! Each floor and each controller starts from the same snapshot of etcd.

use std::path::Path;
use std::time::{Duration, Instant};

use crate::cold::ColdStart;
use crate::events::{Events, bare_writes, is_added};
use crate::failover::{Failover, LEASE_SECONDS};
use crate::floor::Floor;
use crate::kv;
use crate::rig::*;
use crate::runs::Runs;
use crate::support::*;
use crate::{Size, released};

struct Estate {
    sources: usize,
    namespaces: usize,
    runs: usize,
    memory_limit: &'static str,
    /// The target for the controller's peak.
    most_mib: f64,
}

pub fn ten_thousand(size: Size) {
    let (sources, namespaces) = size.pick((200, 5), (10_000, 100));
    measure(&Estate { sources, namespaces, runs: size.runs(), memory_limit: "256Mi", most_mib: 50.0 }, size);
}

pub fn fifty_thousand(size: Size) {
    if size == Size::Smoke {
        return println!("at the small size, this is the part `restore`");
    }
    measure(&Estate { sources: 50_000, namespaces: 100, runs: 1, memory_limit: "512Mi", most_mib: 150.0 }, size);
}

struct Run {
    /// A bare client's time for the Secrets alone.
    secrets_floor: Duration,
    /// Its time for Secrets and statuses.
    statuses_floor: Duration,
    current: Figures,
    released: Option<Figures>,
}

/// Of one controller in one run.
struct Figures {
    cold: ColdStart,
    /// How long a source that is created in the middle of the cold start waits for its Secret.
    latecomer: Duration,
    /// The p99 of one write, in milliseconds.
    bare_write: f64,
    failover: Failover,
}

fn measure(estate: &Estate, size: Size) {
    let vault = kv::vault_with_values(estate.sources, estate.namespaces);
    let mut rig = kv::declare_all(&vault, "kubernetes", estate.sources, estate.namespaces);
    rig.memory_limit = estate.memory_limit;
    let (snapshot, released) = (rig.cluster.snapshot_etcd(), released(size));
    let run = |_| Run {
        secrets_floor: floor(&rig, &snapshot, &vault, estate, Until::Secrets),
        statuses_floor: floor(&rig, &snapshot, &vault, estate, Until::Statuses),
        current: controller(&rig, &snapshot, &Version::current(), estate, size),
        released: released.as_ref().map(|version| controller(&rig, &snapshot, version, estate, size)),
    };
    report(estate, &Vec::from_iter((0..estate.runs).map(run)));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Until {
    Secrets,
    Statuses,
}

fn floor(rig: &Rig, snapshot: &Path, vault: &Vault, estate: &Estate, until: Until) -> Duration {
    rig.restore(snapshot);
    let tokens: Vec<_> = (0..estate.namespaces).map(|i| kv::log_in(rig, vault, i)).collect();
    let floor = Floor::new(rig);
    let time = floor.time(estate.sources, async |i| {
        let url = format!("{}/v1/secret/data/{}/s{i}", vault.api.url, rig.namespace(i));
        let mut reply = floor.read_vault(url, &tokens[i % estate.namespaces]).await;
        floor.create_secret(i, "", reply["data"]["data"].take()).await;
        if until == Until::Statuses {
            floor.report(i).await;
        }
    });
    println!("the floor for {until:?}: {time:.1?}");
    time
}

fn controller(rig: &Rig, snapshot: &Path, version: &Version, estate: &Estate, size: Size) -> Figures {
    rig.restore(snapshot);
    let (namespace, count) = (rig.namespace(0), estate.sources + 1);
    let secrets = Events::watch(&rig.cluster, path_of("Secret", &namespace, ""));
    let mut declared = None;
    let (cold, leader) = ColdStart::run(rig, version, count, |created| {
        if created == estate.sources / 10 {
            declared = Some(Instant::now());
            declare(&rig.cluster.api, &namespace, "latecomer", kv::spec(rig, 0));
        }
    });
    let latecomer = secrets.arrival("latecomer", is_added) - declared.unwrap();
    assert_eq!((cold.writes, cold.logins), (2 * count, estate.namespaces));

    let bare_write = bare_writes(rig, &rig.namespace(2), size.pick(3, 200)).p99;
    Figures { cold, latecomer, bare_write, failover: Failover::run(rig, version, leader) }
}

fn report(estate: &Estate, runs: &[Run]) {
    let floors = |of: fn(&Run) -> Duration| Runs::from_iter(runs.iter().map(|run| of(run).as_secs_f64()));
    println!("the floors: {} s and {} s", floors(|run| run.secrets_floor), floors(|run| run.statuses_floor));
    let row = |measure: &str, most: Option<f64>, unit: &str, of: &dyn Fn(&Run, &Figures) -> f64| {
        let current = Runs::from_iter(runs.iter().map(|run| of(run, &run.current)));
        match most {
            Some(most) => current.verdict(measure, most, unit),
            None => println!("       {measure}: {current}{unit}"),
        }
        let released: Option<Runs> = runs.iter().map(|run| Some(of(run, run.released.as_ref()?))).collect();
        if let Some(released) = released {
            println!("         released: {released}{unit}");
        }
    };
    let millis = |time: Duration| time.as_secs_f64() * 1000.0;
    row("until every Secret exists", None, " s", &|_, of| of.cold.secrets.as_secs_f64());
    row("against its floor", Some(1.4), "x", &|run, of| of.cold.secrets.div_duration_f64(run.secrets_floor));
    row("until every status is written", None, " s", &|_, of| of.cold.statuses.as_secs_f64());
    row("against its floor", Some(1.15), "x", &|run, of| of.cold.statuses.div_duration_f64(run.statuses_floor));
    row("a source that is created meanwhile", None, " ms", &|_, of| millis(of.latecomer));
    row("peak memory", Some(estate.most_mib), " MiB", &|_, of| of.cold.peak_mib);
    row("CPU for each source", None, " ms", &|_, of| of.cold.cpu_seconds * 1000.0 / estate.sources as f64);
    let cpu_ratio = |run: &Run| Some(run.current.cold.cpu_seconds / run.released.as_ref()?.cold.cpu_seconds);
    if let Some(ratios) = runs.iter().map(cpu_ratio).collect::<Option<Runs>>() {
        ratios.verdict("against the released controller's", 0.6, "x");
    }
    row("the gap after a clean stop", None, " ms", &|_, of| millis(of.failover.after_stop));
    row("the p99 of a bare write", None, " ms", &|_, of| of.bare_write);
    row("against the p99 of a bare write", Some(50.0), "x", &|_, of| millis(of.failover.after_stop) / of.bare_write);
    row("the gap after a kill", Some(LEASE_SECONDS + 2.0), " s", &|_, of| of.failover.after_kill.as_secs_f64());
}
