//! The two families of schedules, and what sets them apart.

use std::ops::Range;

use fastrand::Rng;

use super::{
    faults::{UPSETS, Upset},
    scenario::{Issuer, Scenario},
    vault_faults::VAULT_UPSETS,
};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Family {
    /// Rotations of CAs that the cluster holds. Each plan gets fresh answers to its tasks.
    #[default]
    Rotations,
    /// Leases, `persist` and `vaultPki`. Tasks run as the controller runs them, so answers come late or go stale.
    Vault,
}

impl Family {
    pub fn seeds(self) -> Range<u64> {
        match self {
            Self::Rotations => 0..10_000,
            Self::Vault => 0..1_400,
        }
    }

    pub fn record_file(self, seed: u64) -> String {
        match self {
            Self::Rotations => format!("{seed}.txt"),
            Self::Vault => format!("vault-{seed}.txt"),
        }
    }

    pub fn pick_scenario(self, rng: &mut Rng) -> Scenario {
        match self {
            Self::Rotations => Scenario::pick(rng),
            Self::Vault => Scenario::pick_with_vault(rng),
        }
    }

    /// One that is listed twice is picked twice as often.
    pub fn issuers(self) -> &'static [Issuer] {
        match self {
            Self::Rotations => &[Issuer::Private, Issuer::Root, Issuer::Intermediate, Issuer::Supplied],
            Self::Vault => &[Issuer::Private, Issuer::Persisted, Issuer::Persisted, Issuer::VaultPki, Issuer::VaultPki],
        }
    }

    /// The upsets with their weights.
    pub fn upsets(self) -> Vec<(Upset, usize)> {
        match self {
            Self::Rotations => UPSETS.into(),
            // Vault dates what it issues by its own clock, and nothing is promised to a controller that disagrees.
            Self::Vault => {
                UPSETS.into_iter().filter(|(upset, _)| *upset != Upset::ClockJumps).chain(VAULT_UPSETS).collect()
            }
        }
    }
}
