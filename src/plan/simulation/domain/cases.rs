//! Fixed schedules for faults that have been found.

use fastrand::Rng;

use super::{
    specs::{HomeSpec, MemberSpec, Signer, TENANTS},
    world::{Product, World},
};
use crate::model::Owner;

/// A domain at rest, with a peer and the member that is given back.
fn domain_with(spec: MemberSpec) -> (World, Owner) {
    let mut world = World::new(HomeSpec::new(Signer::Root), Rng::with_seed(0), Product::REAL);
    world.trace = Some(Vec::new());
    world.add_member(TENANTS[0], MemberSpec::Peer);
    let member = world.add_member(TENANTS[1], spec);
    world.rest();
    (world, member)
}

fn assert_ends_well(mut world: World) {
    world.calm();
    assert!(world.broken.is_none(), "{}", world.trace.unwrap().join("\n"));
}

#[test]
fn a_member_that_has_lost_its_state_is_no_newcomer_and_waits_for_settle() {
    for spec in [MemberSpec::Client, MemberSpec::Peer] {
        let (mut world, member) = domain_with(spec);
        world.party(&member).is_stalled = true;
        world.ask_for_new_root();
        world.rest();
        world.lose_state(&member).unwrap();
        assert_ends_well(world);
    }
}
