//! Drives the real planner through seeded schedules of faults, and holds it to the promises after each write.
//!
//! Two families of schedules are about one SecretSource; see [`Family`]. A third is about a trust [`domain`], and a
//! fourth about the [`handover`] from one leader to the next.
//! `SIMULATION_SEEDS=40000..50000` runs other seeds of each.
//! A failure prints its seed and all that happened.
//! `SIMULATION_RECORDS=dir` writes what the planner decided into one file for each seed; see [`record`].

mod calm;
mod cases;
mod cluster;
mod coverage;
mod domain;
mod family;
mod faults;
mod golden;
mod handover;
mod jobs;
mod promises;
mod record;
mod replica;
mod sabotage;
mod scenario;
mod schedule;
mod supplied_faults;
mod vault;
mod vault_cases;
mod vault_faults;
mod vault_sabotage;
mod world;

use std::{env, fs, ops::Range, path::Path, thread};

use strum::IntoEnumIterator;

use self::{
    coverage::{Coverage, Situation},
    family::Family,
};
use super::plan;

const RECORDS: &str = "SIMULATION_RECORDS";
/// How often a family's own seeds must bring about each upset in each phase, and each situation.
const OFTEN_ENOUGH: usize = 10;

fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("SIMULATION_SEEDS").ok()?;
    let (first, end) = text.split_once("..").expect("SIMULATION_SEEDS is a range");
    Some(first.parse().unwrap()..end.parse().unwrap())
}

#[derive(Default)]
struct Tally {
    coverage: Coverage,
    failures: Vec<Failure>,
}

struct Failure {
    seed: u64,
    how: String,
}

fn run_share(family: Family, seeds: Vec<u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let world = schedule::run(family, seed, plan);
        tally.coverage.add(&world.coverage);
        if let (Some(folder), Some(record)) = (env::var_os(RECORDS), &world.record) {
            fs::write(Path::new(&folder).join(family.record_file(seed)), record.lines.join("\n")).unwrap();
        }
        if let Some(broken) = world.broken {
            tally.failures.push(Failure { seed, how: format!("{:?}: {:.300}", broken.promise, broken.how) });
        }
    }
    tally
}

/// Shares the seeds out among all cores, and gives the result of each share.
fn on_all_cores<T: Send>(seeds: &Range<u64>, run: impl Fn(Vec<u64>) -> T + Sync) -> Vec<T> {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        let shares = (0..threads).map(|share| Vec::from_iter(seeds.clone().skip(share).step_by(threads)));
        let workers: Vec<_> = shares.map(|share| scope.spawn(|| run(share))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    })
}

fn run_all(family: Family, seeds: &Range<u64>) -> Tally {
    let mut total = Tally::default();
    for tally in on_all_cores(seeds, |share| run_share(family, share)) {
        total.coverage.add(&tally.coverage);
        total.failures.extend(tally.failures);
    }
    total.failures.sort_by_key(|failure| failure.seed);
    total
}

fn assert_promises_hold(family: Family, situations: impl Iterator<Item = Situation>) {
    let seeds = chosen_seeds().unwrap_or(family.seeds());
    let Tally { coverage, failures } = run_all(family, &seeds);
    if let Some(first) = failures.first() {
        println!("{}", schedule::trace(family, first.seed, plan));
    }
    for Failure { seed, how } in failures.iter().take(40) {
        println!("seed {seed}: {how}");
    }
    println!("{} plans", coverage.plans);
    assert!(failures.is_empty(), "{} of the schedules {seeds:?} broke a promise", failures.len());

    let mut too_rare = Vec::new();
    for (upset, _) in family.upsets() {
        let counts = coverage.by_phase(upset);
        println!("{upset:?}, by phase: {counts:?}");
        if counts.iter().any(|count| *count < OFTEN_ENOUGH) {
            too_rare.push(format!("{upset:?}"));
        }
    }
    for situation in situations {
        let count = coverage.count(situation);
        println!("{situation:?}: {count}");
        if count < OFTEN_ENOUGH {
            too_rare.push(format!("{situation:?}"));
        }
    }
    assert!(seeds != family.seeds() || too_rare.is_empty(), "too rare: {too_rare:?}");
}

#[test]
fn the_promises_hold_in_ten_thousand_schedules() {
    assert_promises_hold(Family::Rotations, std::iter::empty());
}

#[test]
fn the_promises_hold_with_vault_and_late_answers() {
    assert_promises_hold(Family::Vault, Situation::iter());
}
