//! One run: a storm of upsets between the controller's steps, then calm, in which everything must converge.

use fastrand::Rng;
use jiff::SignedDuration;
use strum::IntoEnumIterator;

use super::{
    super::{
        promises::Promise,
        scenario::{OVERLAP, days},
        world::ensure,
    },
    controller::Controller,
    specs::{HomeSpec, MemberSpec, Signer, TENANTS},
    upsets::Upset,
    world::{Product, World},
};
use crate::api::Phase;

const TURNS: usize = 24;
/// A controller that takes more steps than this at one time is taken to be in a loop.
const MOST_STEPS: usize = 2_000;
/// The same for the times that it wants to be woken.
const MOST_WAITS: usize = 100;

/// The seed decides all that happens. Keys differ from run to run, and decide nothing.
pub fn run(seed: u64, product: Product) -> World {
    let mut world = prepare(seed, product);
    world.play();
    world
}

/// Runs a schedule, and gives all that happened in it.
pub fn trace(seed: u64) -> String {
    let mut world = prepare(seed, Product::REAL);
    world.trace = Some(vec![format!("{:?}", world.spec)]);
    world.play();
    world.trace.unwrap().join("\n")
}

fn prepare(seed: u64, product: Product) -> World {
    let mut rng = Rng::with_seed(seed);
    World::new(HomeSpec::pick(&mut rng), rng, product)
}

impl World {
    fn play(&mut self) {
        for namespace in &TENANTS[..2] {
            let spec = MemberSpec::pick(&mut self.rng);
            self.add_member(namespace, spec);
        }
        self.storm();
        self.calm();
    }

    fn storm(&mut self) {
        // A run has only some kinds of upset, so that these come often enough to pile up.
        let mut upsets = Vec::from_iter(Upset::iter().filter(|_| self.rng.u8(..3) == 0));
        upsets.extend([Upset::Mend, Upset::LateWrites, Upset::Stall]);
        if self.spec.signer == Signer::Intermediate {
            upsets.push(Upset::NewIntermediate);
        }
        for _ in 0..TURNS {
            let steps = self.rng.choice([2, 5, 10, 20, 40, 200, 200]).unwrap();
            let is_idle = self.run_leader(steps);
            if self.broken.is_some() {
                return;
            }
            for _ in 0..self.rng.choice([0, 1, 1, 2]).unwrap() {
                let upset = upsets[self.rng.usize(..upsets.len())];
                self.cause(upset);
            }
            if self.phase() == Phase::Idle && self.rng.bool() {
                self.cause(Upset::NewRoot);
            }
            // Time also passes while there is work to do.
            if (is_idle && self.busy_parties(&self.leader).is_empty()) || self.rng.u8(..6) == 0 {
                self.await_wake();
            } else {
                let pause = SignedDuration::from_secs(self.rng.i64(0..5));
                self.pass_time_until(self.now + pause);
            }
        }
    }

    fn cause(&mut self, upset: Upset) {
        let phase = self.phase();
        if self.upset(upset).is_some() {
            self.log(|| format!("UPSET {upset:?}"));
            self.coverage.note_upset(upset, phase);
        }
    }

    /// Ends all faults, and holds the world to how it must end. A new controller must then find nothing to write.
    pub fn calm(&mut self) {
        self.log(|| "CALM".into());
        self.mend();
        self.deliver_late_writes();
        self.deposed = None;
        self.rest();
        self.check(self.judge_end());

        let writes = self.writes;
        self.crash();
        self.pass_time_until(self.now + days(1));
        self.rest();
        self.check(ensure(self.writes == writes, Promise::Quiet, || "a new controller writes".into()));
    }

    /// Lets the leader work and time pass, until nothing is left to wait for.
    pub fn rest(&mut self) {
        for _ in 0..MOST_WAITS {
            self.work();
            if self.broken.is_some() || !self.await_wake() {
                return;
            }
        }
        self.check(ensure(false, Promise::Quiet, || "the waiting does not end".into()));
    }

    /// Lets the leader work until it has nothing left to do at this time.
    pub fn work(&mut self) {
        let is_idle = self.run_leader(MOST_STEPS);
        self.check(ensure(is_idle, Promise::Quiet, || "the work does not end".into()));
    }

    fn run_leader(&mut self, steps: usize) -> bool {
        let mut leader = std::mem::take(&mut self.leader);
        let is_idle = self.run(&mut leader, steps);
        self.leader = leader;
        is_idle
    }

    pub fn run_deposed(&mut self, steps: usize) {
        if let Some(mut deposed) = self.deposed.take() {
            self.run(&mut deposed, steps);
            self.deposed = Some(deposed);
        }
    }

    /// Gives whether the controller has run out of work.
    fn run(&mut self, controller: &mut Controller, steps: usize) -> bool {
        for _ in 0..steps {
            controller.see_namespaces(&self.selected);
            let Some(owner) = self.rng.choice(self.busy_parties(controller)) else { return true };
            if self.broken.is_some() {
                break;
            }
            self.step(controller, &owner);
        }
        false
    }

    /// Moves on to when a plan wants to be woken, unless that is further off than any step of a rotation. Without such
    /// a time, it moves on to when a Pod loads its certificate.
    pub fn await_wake(&mut self) -> bool {
        let wakes = self.leader.workers.values().filter_map(|worker| worker.wake);
        let wake = wakes.filter(|wake| self.now < *wake && *wake <= self.now + OVERLAP * 2).min();
        let reload = self.parties.values().filter_map(|party| party.pod_serves.due()).min();
        let Some(time) = wake.or(reload) else { return false };
        self.pass_time_until(time);
        true
    }
}
