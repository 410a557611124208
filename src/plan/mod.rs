//! What to write next, as a function of what was observed and the time. No I/O and no clock.
//!
//! A plan holds the writes of one stage: the state, else targets, else Secrets, else workloads. The caller
//! makes them, puts the results into what it observed, and plans again until no write is left. So nothing
//! is published before it is stored, and no certificate before it is trusted.

mod adopt;
mod adopt_roots;
#[cfg(test)]
mod format_tests;
mod issued;
mod layout;
mod leases;
mod owners;
mod persist;
mod planner;
mod render;
pub mod report;
mod requests;
mod restart;
mod roots;
mod rotation;
mod secrets;
mod settings;
#[cfg(test)]
mod simulation;
mod sources;
mod targets;
mod values;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use self::leases::final_revocations;
use self::planner::Planner;
use crate::{
    api::SecretSourceStatus,
    model::{Event, Observed, Ownership, Stored, Write, tasks::*},
};

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The writes of one stage, independent of each other.
    pub writes: Vec<Write>,
    /// What to announce once a write of the state in `writes` has succeeded.
    pub events: Vec<Event>,
    /// Every task whose answer this plan looked for.
    pub tasks: BTreeSet<AnyTask>,
    /// When time alone would change the plan.
    pub wake: Option<Timestamp>,
    /// Absent while there are writes to make or first answers to wait for.
    pub status: Option<SecretSourceStatus>,
    /// What we own now, for other claimants to respect while somebody has wiped the marks.
    pub owned: Vec<Ownership>,
}

/// The spec in `seen` must have passed `validate`.
pub fn plan(seen: &Observed, now: Timestamp) -> Plan {
    let halted =
        |fault| Plan { status: Some(report::halted(&seen.previous, seen.generation, &fault, now)), ..Plan::default() };
    let stored = match &seen.state {
        Stored::Missing => None,
        Stored::Found { state, .. } => Some(state),
        Stored::Unusable(fault) => return halted(fault.clone().at(seen.owner.state_secret())),
    };
    match Planner::new(seen, stored, now) {
        Ok(planner) => planner.run(),
        Err(fault) => halted(fault),
    }
}
