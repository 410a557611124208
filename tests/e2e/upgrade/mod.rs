//! Upgrades from every release in `tests/releases.txt`, and rollbacks to it.
//!
//! To have a further SecretSource carried through both, add it to `sources.yaml`.

mod compatibility;
mod connection;
mod installation;
mod members;
mod repairs;
mod rotations;
mod snapshot;
mod templates;

use installation::Installation;

use crate::support::Version;

/// Installs the first version and then swaps to each of the others, always in the middle of rotations.
fn carry_through(release: &Version, versions: &[&Version]) {
    let mut installation = Installation::new(versions[0], release);
    for version in &versions[1..] {
        installation.replace_password_and_lease();
        let rotations = installation.start_rotations();
        let before = installation.snapshot();

        installation.swap_to(version);
        installation.snapshot().assert_same_as(&before, version);
        installation.assert_nothing_was_published();
        installation.assert_consumers_work();

        installation.finish_rotations(rotations);
        installation.revoke_replaced_lease();
        // A change that was only slow to come has had the time of the rotations to show.
        installation.snapshot().without_rotations().assert_same_as(&before.without_rotations(), version);
        installation.assert_consumers_work();
    }
}

#[test]
fn an_upgrade_and_a_rollback_in_mid_rotation_change_nothing_and_fail_no_admission() {
    for release in Version::releases() {
        carry_through(release, &[release, &Version::current(), release]);
    }
}

#[test]
fn a_release_takes_over_what_the_current_version_was_the_first_to_publish() {
    for release in Version::releases() {
        carry_through(release, &[&Version::current(), release]);
    }
}
