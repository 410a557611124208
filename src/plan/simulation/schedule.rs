//! One run: a storm of upsets between the replicas' steps, then calm, in which everything must converge.

use fastrand::Rng;
use jiff::SignedDuration;

use super::{
    family::Family,
    faults::Upset,
    scenario::*,
    world::{Planner, World},
};
use crate::api::Phase;

/// The lengths of storms. Most are short, as the planner is slow in a debug build.
const TURNS: [usize; 5] = [14, 4, 5, 6, 7];
/// Where tasks run as jobs, the same progress takes more turns.
const TURNS_WITH_JOBS: [usize; 5] = [24, 8, 10, 12, 16];

pub fn scenario(family: Family, seed: u64) -> Scenario {
    family.pick_scenario(&mut Rng::with_seed(seed))
}

/// The seed decides all that happens. Keys differ from run to run, and decide nothing.
pub fn run(family: Family, seed: u64, planner: Planner) -> World {
    let mut world = prepare(family, seed, planner);
    world.play(seed);
    world
}

/// Runs a schedule, and gives all that happened in it.
pub fn trace(family: Family, seed: u64, planner: Planner) -> String {
    let mut world = prepare(family, seed, planner);
    world.trace = Some(vec![format!("{:?}", world.scenario)]);
    world.play(seed);
    world.trace.unwrap().join("\n")
}

fn prepare(family: Family, seed: u64, planner: Planner) -> World {
    let mut rng = Rng::with_seed(seed);
    let mut world = World::new(family.pick_scenario(&mut rng), rng);
    world.planner = planner;
    world
}

impl World {
    fn play(&mut self, seed: u64) {
        let lengths = match self.scenario.family {
            Family::Rotations => TURNS,
            Family::Vault => TURNS_WITH_JOBS,
        };
        self.storm(lengths[seed as usize % lengths.len()]);
        if self.broken.is_none() {
            self.supply_new_ca();
            self.calm();
        }
    }

    fn storm(&mut self, turns: usize) {
        self.is_stormy = true;
        self.pods[0].never_reloads = self.rng.u8(..3) == 0;
        self.pods[1].never_reloads = false;
        let upsets = self.pick_upsets();
        let mut leader = 0;
        for _ in 0..turns {
            // The other one stands still meanwhile, wherever it was, and carries on from there in its next turn.
            if self.rng.u8(..4) == 0 {
                leader = 1 - leader;
                self.ledger.leases.note_cause();
            }
            self.log(|| format!("replica {leader} runs"));
            match self.scenario.family {
                Family::Rotations => self.take_turn(leader),
                Family::Vault => self.take_turn_with_jobs(leader),
            }
            self.now += SignedDuration::from_secs(self.rng.i64(0..5));
            self.let_pods_move();
            for _ in 0..self.rng.choice([0, 0, 1, 1, 2]).unwrap() {
                self.cause_one_of(&upsets);
            }
            if self.broken.is_some() {
                return;
            }
        }
    }

    fn cause_one_of(&mut self, upsets: &[Upset]) {
        // Many of the upsets around Vault fit only some scenarios, so there a miss is drawn again.
        let draws = if self.scenario.family == Family::Vault { 4 } else { 1 };
        let phase = self.phase();
        for _ in 0..draws {
            let upset = upsets[self.rng.usize(..upsets.len())];
            if self.broken.is_none() && self.upset(upset).is_some() {
                self.log(|| format!("UPSET {upset:?}"));
                self.coverage.note_upset(upset, phase);
                if upset == Upset::EditRoot && self.scenario.issuer == Issuer::Supplied {
                    self.accept_supplied_ca();
                }
                return;
            }
        }
    }

    /// A run has only some kinds of upset, so that these come often enough to pile up. Each is listed by its weight.
    fn pick_upsets(&mut self) -> Vec<Upset> {
        let mut upsets = Vec::new();
        for (upset, weight) in self.scenario.family.upsets() {
            if self.rng.u8(..3) == 0 {
                upsets.extend([upset].repeat(weight));
            }
        }
        let new_root = if self.scenario.issuer.is_made_elsewhere() { Upset::EditRoot } else { Upset::Rotate };
        upsets.extend([new_root; 6]);
        // There is nothing to undo before a rotation.
        if upsets.contains(&Upset::UndoPassword) {
            upsets.extend([Upset::RotatePassword; 4]);
        }
        if self.scenario.family == Family::Vault {
            upsets.extend([Upset::RotateLease; 3]);
            // These can only follow another upset, and would hardly ever come if both had to be picked.
            upsets.extend([Upset::LateWrite, Upset::LateCall, Upset::AcceptWrites, Upset::UndeleteVersion].repeat(4));
        }
        upsets
    }

    fn take_turn(&mut self, leader: usize) {
        for _ in 0..self.rng.choice([1, 2, 3, 4, 5, 7, 20, 20, 20, 20]).unwrap() {
            if !self.step(leader) || self.broken.is_some() {
                if self.rng.u8(..4) > 0 {
                    self.await_wake(leader);
                }
                return;
            }
        }
    }

    /// A replica with jobs is idle far more often, so its turn goes on through most of its waits.
    fn take_turn_with_jobs(&mut self, leader: usize) {
        for _ in 0..self.rng.choice([1, 2, 3, 5, 8, 13, 20, 30, 40, 60]).unwrap() {
            if self.broken.is_some() {
                return;
            }
            if !self.step(leader) {
                if self.rng.u8(..8) == 0 || !self.await_wake(leader) {
                    return;
                }
                self.let_pods_move();
            }
        }
    }

    /// Half of the time, one Pod reads the Secret and a rollout finishes.
    fn let_pods_move(&mut self) {
        if self.rng.bool() {
            let number = self.rng.usize(..2);
            self.reload_pod(number);
            self.finish_rollout();
        }
    }

    fn phase(&self) -> Phase {
        let Some(state) = self.cluster.state() else { return Phase::Idle };
        if state.authorities.values().any(|authority| authority.is_trusting()) {
            Phase::Trusting
        } else if state.authorities.values().any(|authority| !authority.retiring.is_empty()) {
            Phase::Overlapping
        } else {
            Phase::Idle
        }
    }
}
