//! Schedules for a trust domain: the home of a ClusterSecretSource, its copies and its members.
//!
//! Each of them is a [`party`] with objects of its own. One [`controller`] plans for all with the real planner, and
//! [`answers`] their tasks with the real issuer and the real count of votes. [`upsets`] come between its steps, and the
//! [`promises`] are checked after every change.

mod answers;
mod cases;
mod controller;
mod coverage;
mod party;
mod promises;
mod roots;
mod sabotage;
mod schedule;
mod specs;
mod upsets;
mod world;

use std::ops::Range;

use self::{coverage::Coverage, world::Product};
use super::{chosen_seeds, on_all_cores, promises::Broken};

const SEEDS: Range<u64> = 0..400;

struct Outcome {
    seed: u64,
    coverage: Coverage,
    broken: Option<Broken>,
}

fn outcome(seed: u64) -> Outcome {
    let world = schedule::run(seed, Product::REAL);
    Outcome { seed, coverage: world.coverage, broken: world.broken }
}

#[test]
fn the_promises_hold_in_a_trust_domain() {
    let seeds = chosen_seeds().unwrap_or(SEEDS);
    let shares = on_all_cores(&seeds, |share| Vec::from_iter(share.into_iter().map(outcome)));
    let mut outcomes = Vec::from_iter(shares.into_iter().flatten());
    outcomes.sort_by_key(|outcome| outcome.seed);

    let failures = Vec::from_iter(outcomes.iter().filter(|outcome| outcome.broken.is_some()));
    if let Some(first) = failures.first() {
        println!("{}", schedule::trace(first.seed));
    }
    for Outcome { seed, broken, .. } in failures.iter().take(40) {
        println!("seed {seed}: {broken:?}");
    }
    let too_rare = Coverage::too_rare(&Vec::from_iter(outcomes.iter().map(|outcome| &outcome.coverage)));
    assert!(failures.is_empty(), "{} of the schedules {seeds:?} broke a promise", failures.len());
    assert!(seeds != SEEDS || too_rare.is_empty(), "too rare: {too_rare:?}");
}
