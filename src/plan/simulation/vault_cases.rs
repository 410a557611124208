//! Single situations with Vault that no schedule reaches.

use std::sync::Arc;

use jiff::SignedDuration;

use super::{
    cases::running,
    cluster::Moments,
    family::Family,
    promises::{bundle, trusts},
    scenario::*,
    vault::{Role, number_of},
    world::World,
};
use crate::{
    api::{DeletionPolicy, READY},
    material::Certificate,
    plan::final_revocations,
};

#[test]
fn deleting_the_secretsource_revokes_the_current_and_the_replaced_lease_unless_its_secrets_are_retained() {
    for (role, policy, revoked) in [
        (Role::Database, DeletionPolicy::Delete, 2),
        (Role::Sts, DeletionPolicy::Delete, 2),
        (Role::Certificate, DeletionPolicy::Delete, 0),
        (Role::Database, DeletionPolicy::Retain, 0),
    ] {
        let mut world = running(Scenario { family: Family::Vault, lease: Some(role), ..Scenario::default() });
        // Any lease that was replaced earlier is revoked by now.
        world.work_after(SETTLE);
        let mut expected = vec![world.ledger.leases.published.unwrap()];
        world.annotate("rotate.login");
        world.work();
        expected.push(world.ledger.leases.published.unwrap());
        expected.truncate(revoked);

        let mut seen = world.cluster.observe(Moments::all(world.cluster.moment()));
        Arc::make_mut(&mut seen.spec).deletion_policy = Some(policy);
        let calls = final_revocations(&seen).unwrap_or_default();
        let mut numbers: Vec<_> = calls.iter().map(|call| number_of(&call.lease)).collect();
        numbers.sort();
        assert_eq!(numbers, expected, "{role:?}, {policy:?}");
    }
}

#[test]
fn a_root_for_a_revocation_is_not_served_if_the_root_for_a_later_rotation_will_drop_it() {
    let mut world = running(Scenario { family: Family::Vault, issuer: Issuer::Persisted, ..Scenario::default() });
    let first = world.vault.kv.versions(CA_PATH).len();
    world.annotate("revoke");
    while world.vault.kv.versions(CA_PATH).len() == first {
        assert!(world.step(0));
    }
    // Vault has the root for `revoke`. It goes down before it gets the one for `rotate`.
    world.annotate("rotate");
    world.vault.is_down = true;
    world.work();
    world.work_after(SETTLE);
    world.reload_pods();

    world.vault.is_down = false;
    world.work_after(SETTLE);
    world.work_after(SETTLE);
    world.finish();
}

#[test]
fn a_secret_that_refuses_new_credentials_is_ready_only_until_its_own_end() {
    for role in [Role::Database, Role::Sts, Role::Static, Role::Certificate] {
        let mut world = running(Scenario { family: Family::Vault, lease: Some(role), ..Scenario::default() });
        world.refusing.insert(LOGIN.clone());
        let published = world.ledger.leases.published.unwrap();
        // Each plan on the way is held to `Promise::ReadyIsTrue`.
        while world.vault.leases.issued[published].is_alive(world.now) {
            world.work_after(SETTLE);
        }
        assert!(!world.status().is(READY), "{role:?}");
        assert!(world.status().leases[0].not_after <= world.now, "{role:?}");

        world.refusing.clear();
        world.work_after(SETTLE);
        assert!(world.status().is(READY), "{role:?}");
    }
}

/// The `revoke` waits for Vault, while the certificate moves to a private CA and back. Pod 0 keeps the certificate
/// from that CA, whose root is given too.
fn back_under_an_open_revocation() -> (World, Certificate) {
    let mut world = running(Scenario { family: Family::Vault, issuer: Issuer::Persisted, ..Scenario::default() });
    world.vault.is_down = true;
    world.annotate("revoke");
    world.work();

    world.move_to_issuer(Issuer::Private);
    world.work();
    world.work_after(SETTLE);
    world.restart_pod(0);
    world.pods[0].never_reloads = true;
    let newer = world.ledger.roots.last().unwrap().certificate.clone();
    assert!(world.pods[0].serves.as_ref().unwrap().first().issued_by(&newer));

    world.move_to_issuer(Issuer::Persisted);
    world.work();
    (world, newer)
}

fn let_the_revocation_end(world: &mut World) {
    world.vault.is_down = false;
    for _ in 0..5 {
        world.work_after(SETTLE);
    }
    assert!(!trusts(bundle(&world.cluster.live, &HOOK), &world.ledger.roots[0].certificate));
}

#[test]
fn a_late_revocation_drops_the_older_root_at_once_and_gives_a_newer_one_its_overlap() {
    for outage in [SignedDuration::ZERO, SETTLE] {
        let (mut world, newer) = back_under_an_open_revocation();
        world.work_after(outage);
        world.work_after(outage);
        let_the_revocation_end(&mut world);
        assert!(trusts(bundle(&world.cluster.live, &HOOK), &newer));
        world.finish();
    }
}

#[test]
fn a_second_revocation_drops_the_root_that_the_first_has_spared() {
    let (mut world, newer) = back_under_an_open_revocation();
    world.annotate("revoke");
    let_the_revocation_end(&mut world);
    assert!(!trusts(bundle(&world.cluster.live, &HOOK), &newer));
    world.finish();
}
