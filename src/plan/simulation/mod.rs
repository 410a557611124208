//! Drives the real planner through seeded schedules of faults, and holds it to the promises after each write.
//!
//! `SIMULATION_SEEDS=40000..50000` runs other schedules. A failure prints its seed and all that happened.
//! `SIMULATION_RECORDS=dir` writes what the planner decided into one file for each seed; see [`record`].

mod cases;
mod cluster;
mod faults;
mod golden;
mod promises;
mod record;
mod replica;
mod sabotage;
mod scenario;
mod schedule;
mod world;

use std::{env, fs, ops::Range, path::Path, thread};

use self::{faults::UPSETS, schedule::Coverage};
use super::plan;
use crate::api::Phase;

const SEEDS: Range<u64> = 0..10_000;
const RECORDS: &str = "SIMULATION_RECORDS";

fn chosen_seeds() -> Option<Range<u64>> {
    let text = env::var("SIMULATION_SEEDS").ok()?;
    let (first, end) = text.split_once("..").expect("SIMULATION_SEEDS is a range");
    Some(first.parse().unwrap()..end.parse().unwrap())
}

#[derive(Default)]
struct Tally {
    coverage: Coverage,
    plans: usize,
    failures: Vec<(u64, String)>,
}

fn run_all(seeds: impl Iterator<Item = u64>) -> Tally {
    let mut tally = Tally::default();
    for seed in seeds {
        let world = schedule::run(seed, plan, false, &mut tally.coverage);
        tally.plans += world.plans;
        if let (Some(folder), Some(record)) = (env::var_os(RECORDS), &world.record) {
            fs::write(Path::new(&folder).join(format!("{seed}.txt")), record.lines.join("\n")).unwrap();
        }
        tally.failures.extend(world.broken.map(|broken| (seed, format!("{:?}: {:.300}", broken.promise, broken.how))));
    }
    tally
}

#[test]
fn the_promises_hold_in_ten_thousand_schedules() {
    let seeds = chosen_seeds().unwrap_or(SEEDS);
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let tallies: Vec<_> = thread::scope(|scope| {
        let shares = (0..threads).map(|share| seeds.clone().skip(share).step_by(threads));
        let workers: Vec<_> = shares.map(|share| scope.spawn(|| run_all(share))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });

    let mut failures: Vec<_> = tallies.iter().flat_map(|tally| &tally.failures).collect();
    failures.sort();
    if let Some((seed, _)) = failures.first() {
        println!("{}", schedule::run(*seed, plan, true, &mut Coverage::new()).trace.unwrap().join("\n"));
        failures.iter().take(40).for_each(|(seed, how)| println!("seed {seed}: {how}"));
    }
    println!("{} plans", tallies.iter().map(|tally| tally.plans).sum::<usize>());
    assert!(failures.is_empty(), "{} of the schedules {seeds:?} broke a promise", failures.len());

    for (upset, _) in UPSETS {
        let count = |phase| tallies.iter().filter_map(|tally| tally.coverage.get(&(upset, phase))).sum::<usize>();
        let counts = [Phase::Idle, Phase::Trusting, Phase::Overlapping].map(count);
        println!("{upset:?}, by phase: {counts:?}");
        assert!(seeds != SEEDS || counts.iter().all(|count| *count >= 10), "{upset:?} is too rare in some phase");
    }
}
