//! One run of the planner: the order of its steps, and what they share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::{SignedDuration, Timestamp};

use super::{Plan, layout::Output, targets};
use crate::{
    api::{Algorithm, SecretSourceSpec},
    material::PrivateKey,
    model::Ownership,
    model::{Change, Event, Fault, Mark, MetaPatch, Observed, Reason, Stored, Write, state::State, tasks::*},
};

pub(super) struct Planner<'a> {
    pub seen: &'a Observed,
    pub spec: &'a SecretSourceSpec,
    pub now: Timestamp,
    pub stored: Option<&'a State>,
    /// What the state should become. If it differs from `stored`, storing it is the whole plan.
    pub state: State,
    /// The state refused its write, so only what it already holds may be published.
    pub frozen: bool,
    /// The state is missing or behind a mark, so the published values win.
    pub recovering: bool,
    pub plan: Plan,
    /// Some errand has had no answer yet.
    pub unanswered: bool,
    /// Sources that must not be generated now, and why.
    pub barred: BTreeMap<&'a str, Fault>,
    /// What kept a source from being read, made or renewed.
    pub faults: BTreeMap<&'a str, Fault>,
    /// Sources whose stored material is from an earlier spec.
    pub outdated: BTreeSet<&'a str>,
    /// What each source's rotation waits for.
    pub waiting: BTreeMap<&'a str, String>,
    pub renewals: BTreeMap<&'a str, Timestamp>,
    /// Other causes of `Degraded`.
    pub degraded: Vec<Fault>,
}

/// Saturates, since times in the state are tenant input.
pub(super) fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(if wait.is_negative() { Timestamp::MIN } else { Timestamp::MAX })
}

impl<'a> Planner<'a> {
    pub fn new(seen: &'a Observed, stored: Option<&'a Arc<State>>, now: Timestamp) -> Result<Self, Fault> {
        let stored = stored.map(Arc::as_ref);
        Ok(Self {
            seen,
            spec: &seen.spec,
            now,
            stored,
            state: stored.cloned().map_or_else(State::new, Ok)?,
            frozen: !seen.refused.is_empty() && seen.refused.contains_key(&seen.owner.state_secret()),
            recovering: false,
            plan: Plan::default(),
            unanswered: false,
            barred: BTreeMap::new(),
            faults: BTreeMap::new(),
            outdated: BTreeSet::new(),
            waiting: BTreeMap::new(),
            renewals: BTreeMap::new(),
            degraded: Vec::new(),
        })
    }

    pub fn run(mut self) -> Plan {
        let specs = self.spec.outputs();
        let outputs: Vec<_> = specs.iter().map(|spec| Output::new(self.seen, self.stored, spec)).collect();
        let targets = targets::resolve(self.seen);
        if let Some(fault) = self.blindness(&outputs, &targets) {
            self.plan.status = Some(super::report::halted(&self.seen.previous, self.seen.generation, &fault, self.now));
            return self.plan;
        }

        if !self.frozen {
            self.take_over(&outputs, &targets);
            self.take_requests();
            self.keep_values();
            self.keep_roots(&outputs);
            self.keep_issued(&outputs);
            self.keep_leases();
            self.claim_slots(&targets);
            self.confirm_lost(&outputs);
        }
        let sources = self.resolve_sources(&outputs);
        let secrets = self.render_all(&outputs, &sources);
        let rollouts = self.rollouts(&secrets);
        if !self.frozen {
            self.claim_secrets(&secrets);
            self.rotate(&secrets, &targets, &rollouts);
            self.revoke_replaced(&secrets, &rollouts);
        }

        let mut writes = Vec::from_iter(self.state_write());
        if writes.is_empty() {
            writes = self.allowed(self.target_writes(&targets));
        }
        if writes.is_empty() {
            writes = self.allowed(self.secret_writes(&secrets, &targets));
        }
        if writes.is_empty() {
            writes = self.allowed(self.releases(&outputs, &targets).into_iter().chain(rollouts.writes).collect());
        }
        if writes.is_empty() && !self.unanswered {
            self.plan.status = Some(self.report(&secrets, &targets));
        }
        self.plan.owned = self.holds(&outputs, &targets);
        self.plan.writes = writes;
        self.plan
    }

    /// Why we cannot tell what has been published, and so must not write at all.
    fn blindness(&self, outputs: &[Output], targets: &[targets::Target]) -> Option<Fault> {
        let unreadable = |output: &Output| Some(self.seen.unreadable.get(&output.object)?.clone().at(&output.object));
        outputs.iter().find_map(unreadable).or_else(|| {
            let unusable = self.frozen && (self.stored.is_none() || !self.marks_ahead(outputs, targets).is_empty());
            self.state_refusal().filter(|_| unusable)
        })
    }

    pub fn state_refusal(&self) -> Option<Fault> {
        let object = self.seen.owner.state_secret();
        Some(self.seen.refused.get(&object)?.clone().at(&object))
    }

    fn allowed(&self, mut writes: Vec<Write>) -> Vec<Write> {
        writes.retain(|write| !self.seen.refused.contains_key(&write.object));
        writes
    }

    fn state_write(&self) -> Option<Write> {
        if self.frozen {
            return None;
        }
        let meta = match &self.seen.state {
            Stored::Found { meta, .. } => Some(meta),
            _ => None,
        };
        let current = meta.map_or(&[][..], |meta| &meta.owners);
        let changed = self
            .stored
            .map_or_else(|| self.recovering || self.state.is_worth_storing(), |stored| *stored != self.state);
        let owners = super::owners::changed_owners(self.seen, current, self.spec.deletes());
        let change = if changed {
            let mut state = self.state.clone();
            state.revision += 1;
            if self.recovering || self.stored.is_none_or(|stored| !stored.trusts_as(&state)) {
                state.fence = state.revision;
            }
            Change::State { state: Arc::new(state), owners: owners.unwrap_or_else(|| current.to_vec()) }
        } else {
            Change::Meta(MetaPatch { owners: Some(meta.and(owners)?), ..MetaPatch::default() })
        };
        Some(Write { object: self.seen.owner.state_secret(), version: meta.map(|meta| meta.version.clone()), change })
    }

    /// Lets go of objects that carry our mark and that we no longer write.
    fn releases(&self, outputs: &[Output], targets: &[targets::Target]) -> Vec<Write> {
        let owner = &self.seen.owner;
        let secrets =
            self.seen.secrets.iter().filter(|(object, _)| outputs.iter().all(|output| output.object != **object));
        let secrets = secrets.filter_map(|(object, live)| {
            let disowned =
                super::owners::changed_owners(self.seen, &live.meta.owners, false).filter(|_| !self.spec.deletes());
            crate::model::release(object, &live.meta, owner, disowned)
        });
        let filled = |object: &crate::model::ObjectRef| {
            targets.iter().any(|target| target.object == *object && !target.slots.is_empty())
        };
        let targets = self.seen.targets.iter().filter(|(object, _)| !filled(object));
        secrets
            .chain(targets.filter_map(|(object, live)| crate::model::release(object, &live.meta, owner, None)))
            .collect()
    }

    fn holds(&self, outputs: &[Output], targets: &[targets::Target]) -> Vec<Ownership> {
        let secrets = outputs.iter().map(|output| (&output.object, &output.mark));
        let marks = secrets.chain(targets.iter().map(|target| (&target.object, &target.mark)));
        marks.filter_map(|(object, mark)| Some(Ownership { object: object.clone(), mark: mark.clone()? })).collect()
    }

    /// The mark to write now, which names the stored state.
    pub fn fresh_mark(&self) -> Mark {
        let (state, revision) = self.stored.map_or((String::new(), 0), |stored| (stored.id.clone(), stored.revision));
        Mark { state, revision, ..Mark::new(&self.seen.owner) }
    }

    /// Whether a mark was written since trust last changed, so that no older write can still land on its object.
    pub fn is_fenced(&self, mark: Option<&Mark>) -> bool {
        mark.zip(self.stored).is_some_and(|(mark, stored)| mark.state == stored.id && mark.revision >= stored.fence)
    }

    pub fn reply<T: Task>(&mut self, task: T) -> Option<&'a Reply<T>> {
        let reply = self.seen.replies.get(&task);
        let task = task.into();
        self.unanswered |= !self.seen.replies.contains(&task);
        self.plan.tasks.insert(task);
        reply
    }

    /// The task's answer, if its last run went well.
    pub fn ask<T: Task + 'a>(&mut self, task: T) -> Result<&'a T::Answer, Fault> {
        match self.reply(task) {
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            Some(Reply { answer: Some(answer), .. }) => Ok(answer),
            _ => Err(Fault::pending("waiting for an answer")),
        }
    }

    /// The same key until the source's turn moves on.
    pub fn new_key(&mut self, source: &str, algorithm: Algorithm) -> Result<PrivateKey, Fault> {
        let key = match algorithm.is_rsa() {
            false => PrivateKey::generate(algorithm)?,
            true => self.ask(GenerateKey { source: source.into(), epoch: self.state.turn(source), algorithm })?.clone(),
        };
        Ok(key)
    }

    /// Whether `time` has come. If not, the plan is made again then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    pub fn note(&mut self, source: &'a str, result: Result<(), Fault>) {
        if let Err(fault) = result {
            self.faults.entry(source).or_insert(fault);
        }
    }

    pub fn announce(&mut self, reason: Reason, message: String) {
        self.plan.events.push(Event::normal(reason, message));
    }

    pub fn warn(&mut self, reason: Reason, message: String) {
        self.plan.events.push(Event::warning(reason, message));
    }
}
