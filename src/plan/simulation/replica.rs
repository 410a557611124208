//! A controller: observe, plan, write, and again. It moves one step at a time, so anything can come in between.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::{
    cluster::Moments,
    family::Family,
    jobs::Jobs,
    promises::Promise,
    world::{World, ensure},
};
use crate::{
    api::{SecretSourceSpec, SecretSourceStatus, annotations::REFRESH},
    model::{Fault, Observed, Reason, Write, tasks::*},
    plan::Plan,
};

/// The longest that the controller waits before it tries a refused write again.
const RETRY_AFTER: SignedDuration = SignedDuration::from_secs(30);

/// A write, and what its maker knew.
#[derive(Clone)]
pub struct Sent {
    pub write: Write,
    pub seen_at: Moments,
    pub spec: Arc<SecretSourceSpec>,
}

/// One reconcile that is under way.
struct Round {
    seen: Observed,
    seen_at: Moments,
    /// The tasks of its plans that had writes.
    tasks: BTreeSet<AnyTask>,
}

/// When this changes, the controller reads Vault again.
#[derive(Default, PartialEq)]
struct Edition {
    generation: i64,
    refresh: Option<String>,
}

#[derive(Default)]
pub struct Replica {
    round: Option<Round>,
    pub queue: Vec<Sent>,
    /// When its last plan wanted to be woken.
    wake: Option<Timestamp>,
    /// The last reply to each task, where every plan gets fresh answers.
    replies: BTreeMap<AnyTask, AnyReply>,
    /// This and the fields below serve where tasks run as jobs.
    pub jobs: Jobs,
    edition: Edition,
    /// It knows every change in the cluster up to this moment.
    caught_up: usize,
    /// An answer has come or a write has failed, so it must plan again.
    has_news: bool,
}

impl Replica {
    /// When it next has something to do, unless the cluster changes.
    pub fn next_wake(&self) -> Option<Timestamp> {
        [self.wake, self.jobs.next_step()].into_iter().flatten().min()
    }

    fn wants_to_work(&self, moment: usize, now: Timestamp) -> bool {
        self.round.is_some() || self.has_news || self.caught_up < moment || self.wake.is_some_and(|wake| wake <= now)
    }

    /// A replica's own change is no news to it.
    fn note_own_change(&mut self, moment: usize) {
        if self.caught_up + 1 == moment {
            self.caught_up = moment;
        }
    }
}

impl World {
    /// Makes one write, one plan or one step of a job. False when the replica has nothing more to do for now.
    pub fn step(&mut self, index: usize) -> bool {
        let mut replica = std::mem::take(&mut self.replicas[index]);
        let busy = match self.scenario.family {
            Family::Rotations => self.step_with_fresh_answers(&mut replica),
            Family::Vault => self.step_with_jobs(&mut replica),
        };
        self.replicas[index] = replica;
        busy
    }

    fn step_with_fresh_answers(&mut self, replica: &mut Replica) -> bool {
        if !replica.queue.is_empty() {
            self.send_one(replica);
            return true;
        }
        let mut round = replica.round.take().unwrap_or_else(|| self.begin_round());
        let mut known = BTreeMap::new();
        for (task, last) in &replica.replies {
            known.insert(task.clone(), self.answer(task).following(Some(last)));
        }
        round.seen.replies = known.values().cloned().collect();
        let plan = self.make_plan(replica, &round);

        let is_waiting = plan.tasks.iter().any(|task| !known.contains_key(task));
        replica.replies.clear();
        for task in plan.tasks {
            let reply = known.remove(&task).unwrap_or_else(|| self.answer(&task));
            replica.replies.insert(task, reply);
        }
        if !replica.queue.is_empty() || is_waiting {
            replica.round = Some(round);
            return true;
        }
        self.report(replica, &round.seen, plan.status);
        false
    }

    /// Here a replica plans only when something wakes it, so a plan that asks for no wake-up gets none.
    fn step_with_jobs(&mut self, replica: &mut Replica) -> bool {
        let wants_to_work = replica.wants_to_work(self.cluster.moment(), self.now);
        let due = replica.jobs.due(self.now);
        // In calm all jobs go first, which saves plans.
        if !due.is_empty() && (!wants_to_work || !self.is_stormy || self.rng.bool()) {
            let place = self.rng.choice(due).unwrap();
            replica.has_news |= self.advance_job(&mut replica.jobs, place);
        } else if !replica.queue.is_empty() {
            self.send_one(replica);
        } else if wants_to_work {
            self.plan_with_jobs(replica);
        } else {
            return false;
        }
        true
    }

    /// As in the controller, a round sees the replies that were there when it began, and starts jobs when it ends.
    fn plan_with_jobs(&mut self, replica: &mut Replica) {
        let mut round = replica.round.take().unwrap_or_else(|| self.begin_round_with_jobs(replica));
        let plan = self.make_plan(replica, &round);
        if !replica.queue.is_empty() {
            round.tasks.extend(plan.tasks);
            replica.round = Some(round);
            return;
        }

        let seen = &round.seen;
        if seen.refused.is_empty() {
            self.drop_unwanted_jobs(&mut replica.jobs, &plan.tasks);
        } else {
            let retry = self.now + RETRY_AFTER;
            replica.wake = Some(replica.wake.map_or(retry, |wake| wake.min(retry)));
        }
        let state_refused = seen.refused.contains_key(&seen.owner.state_secret());
        self.start_jobs(&mut replica.jobs, if state_refused { &round.tasks } else { &plan.tasks });
        let is_waiting = plan.tasks.iter().any(|task| !seen.replies.contains(task));
        if plan.status.is_some() || !is_waiting {
            self.report(replica, seen, plan.status);
        }
    }

    fn begin_round(&mut self) -> Round {
        let seen_at = self.moments();
        Round { seen: self.cluster.observe(seen_at), seen_at, tasks: BTreeSet::new() }
    }

    fn begin_round_with_jobs(&mut self, replica: &mut Replica) -> Round {
        let mut round = self.begin_round();
        let edition = Edition { generation: round.seen.generation, refresh: round.seen.requests.get(REFRESH).cloned() };
        if replica.edition != edition {
            replica.edition = edition;
            replica.jobs.ask_again(self.now);
        }
        round.seen.replies = replica.jobs.replies();
        self.note_stale_reads(&replica.jobs);
        (replica.caught_up, replica.has_news) = (round.seen_at.oldest(), false);
        round
    }

    fn moments(&mut self) -> Moments {
        let now = self.cluster.moment();
        if !std::mem::take(&mut self.stale) {
            return Moments::all(now);
        }
        let oldest = now.saturating_sub(12).max(self.oldest_cached);
        let resource = self.rng.usize(oldest..=now);
        let secrets = self.rng.usize(oldest..=now);
        let targets = self.rng.usize(oldest..=now);
        let state = self.rng.usize(secrets.max(targets)..=now);
        Moments { resource, secrets, targets, state }
    }

    /// Runs the planner, and queues the writes of its plan.
    fn make_plan(&mut self, replica: &mut Replica, round: &Round) -> Plan {
        let Round { seen, seen_at, .. } = round;
        let clock = self.now + self.skew;
        self.ledger.note_plan(clock, seen.generation != self.cluster.live.resource.generation);
        let mut plan = (self.planner)(seen, clock);
        self.coverage.plans += 1;
        if let Some(record) = &mut self.record {
            record.add(&plan);
        }
        self.log(|| {
            format!("plan: {:?}", plan.writes.iter().map(|write| write.object.to_string()).collect::<Vec<_>>())
        });
        for event in &plan.events {
            self.log(|| format!("  {}", event.message));
        }
        if let Some(status) = &plan.status {
            let verdict = self.judge_readiness(seen, status, clock);
            self.check(verdict);
        }
        replica.wake = plan.wake.map(|wake| wake - self.skew);
        for write in plan.writes.drain(..) {
            replica.queue.push(Sent { write, seen_at: *seen_at, spec: seen.spec.clone() });
        }
        plan
    }

    fn report(&mut self, replica: &mut Replica, seen: &Observed, status: Option<SecretSourceStatus>) {
        let Some(status) = status else {
            return self.check(ensure(false, Promise::Convergence, || "a plan has neither work nor a status".into()));
        };
        if seen.uid == self.cluster.live.resource.uid && status != self.cluster.live.resource.status {
            self.cluster.edit_resource(|resource| resource.status = status);
            replica.note_own_change(self.cluster.moment());
        }
    }

    /// Sends any one of the queued writes.
    fn send_one(&mut self, replica: &mut Replica) {
        let sent = replica.queue.swap_remove(self.rng.usize(..replica.queue.len()));
        let object = &sent.write.object;
        let Some(mut round) = replica.round.take() else { return };
        if self.refusing.contains(object) {
            self.log(|| format!("{object} refuses"));
            let fault = Fault::retry(Reason::WriteRefused, "admission webhook \"gate\" denied it");
            round.seen.refused.insert(object.clone(), fault);
            replica.round = Some(round);
        } else if self.deliver(&sent) {
            self.cluster.read_back(object, &mut round.seen);
            replica.note_own_change(self.cluster.moment());
            replica.round = Some(round);
        } else {
            // The round is interrupted, and the rest of the stage has been sent already.
            self.in_flight.append(&mut replica.queue);
            self.start_jobs(&mut replica.jobs, &round.tasks);
            replica.has_news = true;
        }
    }
}
