//! Planners and counts with something taken out. The simulation must catch each, or its passing would mean nothing.

use fastrand::Rng;
use jiff::Timestamp;

use super::{
    super::{
        promises::Promise,
        sabotage::{seeing, state},
        world::Planner,
    },
    SEEDS, schedule,
    specs::{HomeSpec, MemberSpec, Signer, TENANTS, home, secret},
    upsets::guessed,
    world::{Product, World},
};
use crate::{
    api::{Phase, TLS_KEY},
    model::{
        Change, Copies, Observed, Part,
        domain::votes::{Ballot, ListedMember, Motion, Tally},
        state::Authority,
    },
    plan::{Plan, plan},
};

/// The namespace whose member or copy is overlooked.
const OVERLOOKED: &str = TENANTS[0];

/// Looks for a schedule in which `sabotaged` breaks `promise`. The real product passes them all in another test.
fn assert_caught(promise: Promise, sabotaged: Product) {
    for seed in SEEDS {
        if let Some(broken) = schedule::run(seed, sabotaged).broken
            && broken.promise == promise
        {
            println!("caught by seed {seed}: {}", broken.how);
            return;
        }
    }
    panic!("no schedule noticed");
}

fn planning(plan: Planner) -> Product {
    Product { plan, ..Product::REAL }
}

fn counting(count: fn(&mut Tally, &Ballot, &ListedMember)) -> Product {
    Product { count, ..Product::REAL }
}

fn count_without_one(tally: &mut Tally, ballot: &Ballot, member: &ListedMember, is_overlooked: fn(&Motion) -> bool) {
    let mut ballot = ballot.clone();
    if *member.owner.namespace == *OVERLOOKED {
        ballot.motions.retain(|motion| !is_overlooked(motion));
    }
    tally.count(&ballot, member);
}

fn plan_without_one_copy(seen: &Observed, now: Timestamp, phase: Phase) -> Plan {
    seeing(seen, now, |seen| {
        let is_trusting = state(seen).is_some_and(|state| state.authorities.values().any(Authority::is_trusting));
        if is_trusting == (phase == Phase::Trusting)
            && let Part::Home(Copies { reports: Ok(reports), .. }) = &mut seen.part
        {
            reports.retain(|each| *each.namespace != *OVERLOOKED);
        }
    })
}

#[test]
fn a_switch_without_one_members_vote_is_caught() {
    let count = |tally: &mut _, ballot: &_, member: &_| {
        count_without_one(tally, ballot, member, |motion| *motion == Motion::Switch);
    };
    assert_caught(Promise::TrustBeforeUse, counting(count));
}

#[test]
fn retiring_without_one_members_vote_is_caught() {
    let count = |tally: &mut _, ballot: &_, member: &_| {
        count_without_one(tally, ballot, member, |motion| *motion != Motion::Switch);
    };
    assert_caught(Promise::TrustBeforeUse, counting(count));
}

/// The promise that is broken by a rotation in which one copy refuses all writes from the step of `phase` on. Few
/// random schedules keep one copy stuck for that long.
fn broken_with_stuck_copy(product: Product, phase: Phase) -> Option<Promise> {
    let spec = HomeSpec { copies_secret: true, ..HomeSpec::new(Signer::Root) };
    let mut world = World::new(spec, Rng::with_seed(0), product);
    world.add_member(TENANTS[1], MemberSpec::Peer);
    world.rest();
    world.ask_for_new_root();
    if phase == Phase::Overlapping {
        world.work();
    }
    world.refusing.insert(secret(&home().copy_in(&OVERLOOKED.into())));
    world.rest();
    world.calm();
    world.broken.map(|broken| broken.promise)
}

#[test]
fn a_switch_without_one_copys_report_is_caught() {
    let sabotaged = planning(|seen, now| plan_without_one_copy(seen, now, Phase::Trusting));
    assert_eq!(broken_with_stuck_copy(sabotaged, Phase::Trusting), Some(Promise::TrustBeforeUse));
    assert_eq!(broken_with_stuck_copy(Product::REAL, Phase::Trusting), None);
}

#[test]
fn retiring_without_one_copys_report_is_caught() {
    let sabotaged = planning(|seen, now| plan_without_one_copy(seen, now, Phase::Overlapping));
    assert_eq!(broken_with_stuck_copy(sabotaged, Phase::Overlapping), Some(Promise::TrustBeforeUse));
    assert_eq!(broken_with_stuck_copy(Product::REAL, Phase::Overlapping), None);
}

#[test]
fn believing_a_forged_vote_is_caught() {
    let count = |tally: &mut Tally, ballot: &Ballot, member: &ListedMember| {
        let mut forged = Tally::default();
        forged.count(&guessed(ballot), member);
        if forged != Tally::default() {
            tally.count(ballot, member);
        }
    };
    assert_caught(Promise::TrustBeforeUse, counting(count));
}

#[test]
fn a_member_that_votes_without_settle_is_caught() {
    let plan: Planner = |seen, now| {
        seeing(seen, now, |seen| {
            let Some(state) = state(seen).filter(|state| !state.memberships.is_empty()) else { return };
            for since in state.authorities.values_mut().filter_map(|authority| authority.trusted_since.as_mut()) {
                *since = Timestamp::UNIX_EPOCH;
            }
        })
    };
    assert_caught(Promise::TrustBeforeUse, planning(plan));
}

#[test]
fn a_copy_with_the_cas_key_is_caught() {
    let plan: Planner = |seen, now| {
        let mut plan = plan(seen, now);
        let Part::Copy(copy) = &seen.part else { return plan };
        for write in &mut plan.writes {
            if let Change::Secret { data, .. } = &mut write.change {
                data.insert(TLS_KEY.into(), copy.edition.state.authorities["root"].active.pair.key.clone());
            }
        }
        plan
    };
    assert_caught(Promise::Confined, planning(plan));
}
