//! The calm after a storm: nothing more goes wrong, so everything must converge and then stay quiet.

use std::rc::Rc;

use jiff::SignedDuration;

use super::{
    family::Family,
    promises::{Promise, Verdict, bundle, trusts},
    replica::{Replica, Sent},
    scenario::*,
    vault::Role,
    world::{World, ensure},
};
use crate::{
    api::{DEGRADED, Phase, READY},
    material::Hidden,
};

/// Long enough for an answer from the storm to arrive, for the refresh after that, and for `settle`.
const CATCHING_UP: SignedDuration = SignedDuration::from_mins(20);
/// Long enough for any credentials that expire to be replaced.
const WATCHED_FOR: SignedDuration = SignedDuration::from_mins(45);

fn converged(holds: bool, otherwise: &str) -> Verdict {
    ensure(holds, Promise::Convergence, || otherwise.into())
}

impl World {
    pub fn calm(&mut self) {
        self.log(|| "calm".into());
        self.end_faults();
        // The new leader finishes the job, and only then do the writes of the deposed ones arrive.
        let mut late = std::mem::take(&mut self.in_flight);
        let [first, second] = std::mem::take(&mut self.replicas);
        // The leader often stays, since a restart would hide an answer on which it is stuck.
        if self.scenario.family == Family::Vault && self.rng.bool() {
            self.replicas[0] = first;
        } else {
            late.extend(first.queue);
        }
        late.extend(second.queue);
        // This is a restart, or may be a change of leader.
        self.ledger.leases.note_cause();
        self.converge(&mut late);
        self.check_outcome();
    }

    fn end_faults(&mut self) {
        self.is_stormy = false;
        self.refusing.clear();
        self.stale = false;
        self.set_skew(SignedDuration::ZERO);
        self.mend_vault();
        self.pods[0].is_unreachable = false;
        if !self.cluster.live.targets.contains_key(&HOOK) {
            self.cluster.live.targets.insert(HOOK.clone(), Rc::new(declared(&HOOK, "")));
            self.disturb(&HOOK);
        }
    }

    /// Runs until no step of a rotation is left.
    pub fn converge(&mut self, late: &mut Vec<Sent>) {
        let has_ended = match self.scenario.family {
            Family::Rotations => self.run_until_no_wake(late),
            Family::Vault => self.run_until_idle(late),
        };
        self.check(converged(has_ended, "the rotation does not end"));
    }

    fn run_until_no_wake(&mut self, late: &mut Vec<Sent>) -> bool {
        for _ in 0..40 {
            self.reconcile(0);
            if self.broken.is_some() || !(self.let_others_act(late) || self.await_wake(0)) {
                return true;
            }
        }
        false
    }

    /// A replica with jobs may always have a refresh ahead of it, so here the status says when to stop.
    fn run_until_idle(&mut self, late: &mut Vec<Sent>) -> bool {
        let caught_up = self.now + CATCHING_UP;
        for _ in 0..200 {
            self.reconcile(0);
            self.let_others_act(late);
            self.reconcile(0);
            let is_idle = self.now >= caught_up && self.status().phase == Some(Phase::Idle);
            if self.broken.is_some() || is_idle || !self.await_wake(0) {
                return true;
            }
        }
        false
    }

    /// Gives whether anything happened. A Pod is restarted only when the status asks for that.
    fn let_others_act(&mut self, late: &mut Vec<Sent>) -> bool {
        let mut moved = self.finish_rollout();
        moved |= self.follow_advice_after_restore();
        if self.status().phase != Some(Phase::Trusting) {
            for sent in late.drain(..) {
                moved |= self.deliver(&sent);
            }
        }
        self.reload_pods();
        for number in 0..self.pods.len() {
            let name = format!("Pod web-{number}, which still serves");
            let mut waits = self.status().rotations.iter().flat_map(|rotation| &rotation.waiting_for);
            if waits.any(|what| what.contains(&name)) {
                self.restart_pod(number);
                moved = true;
            }
        }
        moved
    }

    /// The promises that hold once everything has converged.
    pub fn check_outcome(&mut self) {
        for check in [Self::check_converged, Self::watch_leases, Self::check_quiet] {
            if self.broken.is_none() {
                let verdict = check(self);
                self.check(verdict);
            }
        }
    }

    fn check_converged(&mut self) -> Verdict {
        let status = self.status();
        let is_settled = status.is(READY) && !status.is(DEGRADED) && status.phase == Some(Phase::Idle);
        ensure(is_settled, Promise::Convergence, || format!("{:?} {:?}", status.conditions, status.rotations))?;
        self.check_certificate()?;
        self.check_requests()?;
        self.check_agreement()?;
        let user = Hidden::new(format!("user-{}", self.vault.version));
        converged(self.data(&CONFIG).is_none_or(|data| data["user"] == user), "config is behind Vault")
    }

    fn check_certificate(&mut self) -> Verdict {
        let live = self.cluster.live.clone();
        let chain = self.published(&live).unwrap();
        let leaf = chain.first();
        let is_valid = leaf.not_before() <= self.now + SETTLE * 3 && self.now < leaf.not_after();
        converged(is_valid, "the certificate is not valid")?;
        let is_adopted = CHART.iter().any(|render| render.leaf.certificate == *leaf) || self.ledger.state_was_lost;
        let has_last_edit = leaf.covers(&format!("n{}.example.com", self.scenario.leaf_edits));
        converged(is_adopted || has_last_edit, "an edit was lost")?;

        let root = self.ledger.leaf(leaf).map_or(leaf, |leaf| &self.ledger.roots[leaf.root].certificate);
        let is_its_own_root = is_adopted && *root == *leaf;
        let targets = live.resource.spec.ca_bundles.iter().map(|target| self.cluster.owner.target(target));
        for object in targets.chain([WEB.clone(), secret("trust")]) {
            let held = bundle(&live, &object);
            let is_exact = held.is_none_or(|text| trusts(held, root) && text.len() == root.pem().len());
            converged(is_exact || is_its_own_root, &format!("{object} holds more or less than the root"))?;
        }
        Ok(())
    }

    fn check_requests(&self) -> Verdict {
        for (request, earlier) in &self.ledger.owed {
            let is_new = |object, key| !earlier.contains(&self.data(object).unwrap()[key]);
            let was_followed = match request.as_str() {
                "rotate.admin" => is_new(&CONFIG, "admin"),
                "rotate.login" => self.scenario.lease == Some(Role::Static) || is_new(&LOGIN, "password"),
                "revoke" if self.scenario.issuer.is_made_elsewhere() => true,
                _ => is_new(&WEB, "tls.key"),
            };
            converged(was_followed, &format!("the request {request} was lost"))?;
        }
        Ok(())
    }

    /// Lets time pass from one wake-up to the next. The credentials must work throughout, and only their wear
    /// is a cause for new ones.
    fn watch_leases(&mut self) -> Verdict {
        let Some(role) = self.scenario.lease else { return Ok(()) };
        // The end of a rollout that the last retirement has started is a write too, and none of ours.
        self.finish_rollout();
        self.reconcile(0);
        self.ledger.leases.forget_causes();
        let (moment, end) = (self.cluster.moment(), self.now + WATCHED_FOR);
        while self.now < end && self.broken.is_none() {
            self.check_replaced_leases()?;
            self.now = self.replicas[0].next_wake().map_or(end, |wake| wake.min(end));
            self.check_credentials(role)?;
            self.reconcile(0);
            self.finish_rollout();
            self.reconcile(0);
        }
        let is_quiet = role.expires() || self.cluster.moment() == moment;
        ensure(is_quiet, Promise::Quiet, || "credentials that do not expire led to a write".into())
    }

    /// A replica that starts afresh writes nothing, not even a status. It starts a little later, unless a lease
    /// may fall due meanwhile.
    pub fn check_quiet(&mut self) -> Verdict {
        let moment = self.cluster.moment();
        if !self.scenario.lease.is_some_and(Role::expires) {
            self.now += SignedDuration::from_mins(5);
        }
        self.replicas[1] = Replica::default();
        self.reconcile(1);
        ensure(self.cluster.moment() == moment, Promise::Quiet, || "a converged SecretSource was written to".into())
    }
}
