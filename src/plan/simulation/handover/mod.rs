//! Changes of leader, with a standby whose watch lags and statuses that wait behind a backlog.
//!
//! The SecretSource only copies a value from Vault, and each edit names the next path. It has no state whose revision
//! could stop a replica with an old spec, so all rests on the real [`ViewProof`](crate::model::ViewProof) and the real
//! [`can_wait`](crate::plan::report::can_wait).

mod leader;
mod world;

use std::ops::Range;

use strum::IntoEnumIterator;

use self::world::{Flaw, Situation, World};
use super::{OFTEN_ENOUGH, chosen_seeds, promises::Promise};

const SEEDS: Range<u64> = 0..2_000;

#[test]
fn the_promises_hold_through_changes_of_leader_and_deferred_statuses() {
    let seeds = chosen_seeds().unwrap_or(SEEDS);
    let mut situations = Vec::new();
    for seed in seeds.clone() {
        let mut world = World::new(seed, None);
        let verdict = world.play();
        assert!(verdict.is_ok(), "seed {seed}: {verdict:?}\n{}", world.trace.join("\n"));
        situations.append(&mut world.situations);
    }
    for situation in Situation::iter() {
        let count = situations.iter().filter(|each| **each == situation).count();
        println!("{situation:?}: {count}");
        assert!(seeds != SEEDS || count >= OFTEN_ENOUGH, "too rare: {situation:?}");
    }
}

#[track_caller]
fn assert_caught(flaw: Flaw, promise: Promise) {
    let is_caught = |seed| World::new(seed, Some(flaw)).play().is_err_and(|broken| broken.promise == promise);
    assert!(SEEDS.into_iter().any(is_caught), "no schedule noticed");
}

#[test]
fn a_standby_that_acts_on_a_stale_view_is_caught() {
    assert_caught(Flaw::TrustsItsView, Promise::NeverBackwards);
}

#[test]
fn a_proof_from_before_the_election_is_caught() {
    assert_caught(Flaw::AsksStorageAsStandby, Promise::NeverBackwards);
}

#[test]
fn a_failure_that_waits_behind_the_backlog_is_caught() {
    assert_caught(Flaw::DefersEveryStatus, Promise::FailuresFirst);
}

#[test]
fn a_deferred_status_that_is_written_after_bad_news_is_caught() {
    assert_caught(Flaw::WritesOutdatedStatus, Promise::ReadyIsTrue);
}

#[test]
fn a_leader_that_plans_without_its_deferred_status_is_caught() {
    assert_caught(Flaw::PlansFromStoredStatus, Promise::Convergence);
}
