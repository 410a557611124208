//! What a replica knows, and what it does while it leads. It moves one request at a time.

use super::world::{Flaw, Situation, World};
use crate::{
    api::{DEGRADED, Location, READY, SecretSourceStatus},
    material::{Fields, Hidden},
    model::{
        Fault, Observed, Reason, Values, ViewProof, Write,
        tasks::{AnyReply, AnyTask},
    },
    plan::{
        plan,
        report::can_wait,
        simulation::{
            cluster::Moments,
            promises::{Promise, Verdict},
            scenario::{START, WEB},
            world::ensure,
        },
    },
};

#[derive(Default)]
pub struct Replica {
    /// Its watches have brought every change up to this moment.
    pub watched: usize,
    /// Its copy of the SecretSource is from this moment. Its own reads and writes put that ahead of the watch.
    pub copied: usize,
    /// When it last read or wrote the Secret.
    secret_known: usize,
    proof: ViewProof,
    has_asked_storage: bool,
    pub is_due: bool,
    round: Option<Observed>,
    pub deferred: Option<Deferred>,
}

pub struct Deferred {
    /// Of the SecretSource.
    version: usize,
    pub status: SecretSourceStatus,
    /// No reconcile has begun since.
    is_queued: bool,
}

impl Replica {
    pub fn follow_watch(&mut self, moment: usize) {
        (self.watched, self.copied) = (moment, self.copied.max(moment));
        self.proof.watch_reached(&moment.to_string());
    }

    pub fn hear_from_storage(&mut self, moment: usize) {
        if !std::mem::replace(&mut self.has_asked_storage, true) {
            self.proof.storage_was_at(&moment.to_string());
        }
    }

    pub fn is_busy(&self) -> bool {
        self.round.is_some()
    }
}

impl World {
    pub fn tell_leader(&mut self, moment: usize) {
        let Replica { copied, secret_known, .. } = self.leader;
        let secret_at = |moment: usize| self.cluster.past[moment].secrets.get(&WEB).map(|secret| &secret.meta.version);
        self.leader.is_due |= self.version_at(moment) > self.version_at(copied)
            || (moment > secret_known && secret_at(moment) != secret_at(secret_known));
        self.leader.follow_watch(moment);
    }

    pub fn work(&mut self) -> Verdict {
        let ignores_news = self.flaw == Some(Flaw::WritesOutdatedStatus);
        let has_status_to_write = !self.has_backlog && self.leader.deferred.as_ref().is_some_and(|due| due.is_queued);
        if let Some(round) = self.leader.round.take() {
            self.continue_round(round)
        } else if has_status_to_write && (!self.leader.is_due || ignores_news) {
            self.write_deferred_status()
        } else {
            if self.leader.is_due {
                self.begin_round();
            }
            Ok(())
        }
    }

    fn begin_round(&mut self) {
        let now = self.cluster.moment();
        if self.leader.proof.holds() {
            self.situations.push(Situation::ActedOnProvenView);
        } else if self.flaw != Some(Flaw::TrustsItsView) {
            self.leader.copied = now;
        }
        let mut seen = self.cluster.observe(Moments { resource: self.leader.copied, ..Moments::all(now) });
        if let Some(deferred) = &mut self.leader.deferred {
            deferred.is_queued = false;
            if self.flaw != Some(Flaw::PlansFromStoredStatus) {
                seen.previous = deferred.status.clone();
            }
        }
        seen.replies = plan(&seen, START).tasks.iter().map(|task| self.answer(task)).collect();
        (self.leader.round, self.leader.secret_known, self.leader.is_due) = (Some(seen), now, false);
    }

    /// Each path holds its own name.
    fn answer(&self, task: &AnyTask) -> AnyReply {
        let AnyTask::Fetch(fetch) = task else { panic!("{task:?} is no read") };
        let Location::Vault(secret) = &fetch.location else { panic!("{task:?} is not for Vault") };
        if self.vault_is_down {
            return task.failed(Fault::retry(Reason::VaultUnavailable, "it is down"));
        }
        let values = Values::from(Fields::from([("value".into(), Hidden::new(secret.path.as_str()))]));
        AnyReply::new(fetch, Ok(values.pack()))
    }

    fn continue_round(&mut self, seen: Observed) -> Verdict {
        let mut plan = plan(&seen, START);
        match plan.writes.pop() {
            Some(write) => self.write_secret(&write, seen),
            None => self.report(plan.status.unwrap()),
        }
    }

    fn write_secret(&mut self, write: &Write, mut seen: Observed) -> Verdict {
        if !self.cluster.apply(write) {
            self.leader.is_due = true;
            return Ok(());
        }
        self.cluster.read_back(&WEB, &mut seen);
        (self.leader.round, self.leader.secret_known) = (Some(seen), self.cluster.moment());
        let (before, value) = (self.published, self.value_at(self.cluster.moment()).unwrap());
        self.published = value;
        self.trace.push(format!("    published {value}"));
        ensure(value >= before, Promise::NeverBackwards, || format!("generation {value} has replaced {before}"))
    }

    fn report(&mut self, status: SecretSourceStatus) -> Verdict {
        let copy = self.cluster.past[self.leader.copied].resource.clone();
        // The watch has brought an edit meanwhile, so the version that the round began with is gone.
        if copy.generation != status.observed_generation {
            return Ok(());
        }
        if status == copy.status {
            self.leader.deferred = None;
            return Ok(());
        }
        let (version, is_failure) = (self.version_at(self.leader.copied), !status.is(READY) || status.is(DEGRADED));
        let may_defer = self.has_backlog && self.leader.proof.holds() && self.leader.deferred.is_none();
        if may_defer && is_failure {
            self.situations.push(Situation::FailureUnderBacklog);
        }
        if may_defer && (can_wait(&copy.status, &status) || self.flaw == Some(Flaw::DefersEveryStatus)) {
            self.trace.push("    deferred its status".into());
            self.leader.deferred = Some(Deferred { version, status, is_queued: true });
            return ensure(!is_failure, Promise::FailuresFirst, || "a failure waits behind the backlog".into());
        }
        self.write_status(version, status, self.leader.secret_known)
    }

    fn write_deferred_status(&mut self) -> Verdict {
        let deferred = self.leader.deferred.as_mut().unwrap();
        deferred.is_queued = false;
        let (version, status) = (deferred.version, deferred.status.clone());
        let is_current = version == self.version_at(self.cluster.moment());
        self.situations.push(if is_current {
            Situation::DeferredStatusWritten
        } else {
            Situation::DeferredStatusMetAnEdit
        });
        self.write_status(version, status, self.leader.secret_known.max(self.leader.watched))
    }

    /// It fails unless the SecretSource is still at `version`. It must be true of the Secret at the moment `known`, since
    /// no controller can know of a change that its watch has yet to bring.
    fn write_status(&mut self, version: usize, status: SecretSourceStatus, known: usize) -> Verdict {
        if version != self.version_at(self.cluster.moment()) {
            (self.leader.copied, self.leader.is_due) = (self.cluster.moment(), true);
            return Ok(());
        }
        self.leader.deferred = None;
        let value = self.value_at(known);
        let is_true = !status.is(READY) || value == Some(status.observed_generation);
        self.trace.push(format!("    reported {:?}", status.conditions[0]));
        self.edit_resource(|resource| resource.status = status);
        self.leader.copied = self.cluster.moment();
        ensure(is_true, Promise::ReadyIsTrue, || format!("it says Ready, and knows that the Secret holds {value:?}"))
    }
}
