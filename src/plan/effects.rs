//! What a step returns, apart from its edits to the draft of the state.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::model::{
    Event, Fault, Observed, Reason, StoreVersion,
    state::State,
    tasks::{AnyTask, Reply, Task},
};

#[derive(Debug, Default)]
#[must_use]
pub struct Effects {
    pub tasks: BTreeSet<AnyTask>,
    pub events: Vec<Event>,
    /// The earliest time at which the step would decide otherwise.
    pub wake: Option<Timestamp>,
    pub problems: Problems,
    pub notes: StatusNotes,
}

/// The result of a step that has one, with its effects.
#[must_use]
pub struct WithEffects<T> {
    pub value: T,
    pub effects: Effects,
}

/// What is wrong with sources, by their names. Later steps read this, and so does the status.
#[derive(Clone, Debug, Default)]
pub struct Problems {
    /// Why a source must not be generated now.
    pub blocked: BTreeMap<String, Fault>,
    /// What kept a source from being read, made or renewed.
    pub failed: BTreeMap<String, Fault>,
    /// Why a lost password cannot be read from the keys that templates have made of it.
    pub unreadable: BTreeMap<String, Fault>,
}

/// What only the status needs to know.
#[derive(Debug, Default)]
pub struct StatusNotes {
    /// Sources whose stored material is from an earlier spec.
    pub outdated: BTreeSet<String>,
    /// When each source's certificate is renewed.
    pub renewals: BTreeMap<String, Timestamp>,
    /// The version of each fetched source that could be read, if its store has versions.
    pub versions: BTreeMap<String, Option<StoreVersion>>,
    /// Leased sources whose end has come, and whose provider has not replaced the credentials yet.
    pub still_served: BTreeSet<String>,
    /// What the rotation of each root waits for.
    pub waiting: BTreeMap<String, String>,
    /// See [`crate::model::domain::votes`].
    pub votes: BTreeSet<String>,
    /// Other causes of `Degraded`.
    pub degraded: Vec<Fault>,
}

/// Whether every task that was asked for has had a first reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answers {
    Complete,
    /// More changes are on their way.
    Pending,
}

impl Answers {
    pub fn are_complete(self) -> bool {
        self == Self::Complete
    }
}

impl Effects {
    /// Adds the effects of a later step.
    pub fn add(&mut self, later: Self) {
        let Self { tasks, events, wake, problems, notes } = later;
        self.tasks.extend(tasks);
        self.events.extend(events);
        self.wake = [self.wake, wake].into_iter().flatten().min();
        self.problems.blocked.extend(problems.blocked);
        self.problems.unreadable.extend(problems.unreadable);
        for (source, fault) in problems.failed {
            self.source_failed(&source, fault);
        }
        self.notes.outdated.extend(notes.outdated);
        self.notes.renewals.extend(notes.renewals);
        self.notes.versions.extend(notes.versions);
        self.notes.still_served.extend(notes.still_served);
        self.notes.waiting.extend(notes.waiting);
        self.notes.votes.extend(notes.votes);
        self.notes.degraded.extend(notes.degraded);
    }

    /// Adds the effects of a later step, and gives its result.
    pub fn unpack<T>(&mut self, later: WithEffects<T>) -> T {
        self.add(later.effects);
        later.value
    }

    pub fn with<T>(self, value: T) -> WithEffects<T> {
        WithEffects { value, effects: self }
    }

    /// Asks for a task, and gives its reply if it has run already.
    pub fn request<'o, T: Task>(&mut self, observed: &'o Observed, task: T) -> Option<&'o Reply<T>> {
        let reply = observed.replies.get(&task);
        self.tasks.insert(task.into());
        reply
    }

    /// Asks for a task, and gives its answer if its last run went well. Until it has run, the fault is pending.
    pub fn ask<'o, T: Task + 'o>(&mut self, observed: &'o Observed, task: T) -> Result<&'o T::Answer, Fault> {
        match self.request(observed, task) {
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            Some(Reply { answer: Some(answer), .. }) => Ok(answer),
            _ => Err(Fault::pending("waiting for an answer")),
        }
    }

    pub fn answers(&self, observed: &Observed) -> Answers {
        if self.tasks.iter().all(|task| observed.replies.contains(task)) { Answers::Complete } else { Answers::Pending }
    }

    /// Asks for another plan at `time`, unless that has come already.
    pub fn wake_at(&mut self, time: Timestamp, now: Timestamp) {
        if time > now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
    }

    /// Whether `time` has come. If it has not, asks for another plan then.
    pub fn is_due_else_wake(&mut self, time: Timestamp, now: Timestamp) -> bool {
        self.wake_at(time, now);
        time <= now
    }

    /// Only a source's first fault is kept, since later ones tend to follow from it.
    pub fn source_failed(&mut self, source: &str, fault: Fault) {
        self.problems.failed.entry(source.into()).or_insert(fault);
    }

    pub fn announce(&mut self, reason: Reason, message: String) {
        self.events.push(Event::normal(reason, message));
    }

    pub fn warn(&mut self, reason: Reason, message: String) {
        self.events.push(Event::warning(reason, message));
    }
}

impl Problems {
    /// Whether new material may be made for a source.
    pub fn may_make(&self, state: &State, source: &str) -> bool {
        !self.blocked.contains_key(source) && !state.lost.contains(source)
    }

    /// Whether the right to use a source has been withdrawn.
    pub fn is_denied(&self, source: &str) -> bool {
        self.failed.get(source).is_some_and(Fault::is_denial)
    }

    /// Why a source has no value.
    pub fn why_absent(&self, observed: &Observed, source: &str) -> Fault {
        let own = self.blocked.get(source).or(self.failed.get(source)).cloned();
        own.or_else(|| observed.state_refusal()).unwrap_or_else(|| Fault::pending("it has no value yet"))
    }
}
