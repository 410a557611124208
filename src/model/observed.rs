//! Everything that a plan is made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    Allowance, Fault, LiveSecret, LiveTarget, LiveWorkload, Mark, Meta, ObjectRef, Owner, Part, SourceValues,
    state::State, tasks::Replies,
};
use crate::{
    api::{SecretSourceSpec, SecretSourceStatus},
    material::Hidden,
    template::Templates,
};

#[derive(Clone, Debug)]
pub struct Observed {
    pub owner: Owner,
    pub part: Part,
    pub uid: String,
    pub generation: i64,
    /// It has passed [`SecretSourceSpec::check`], which gave `templates`.
    pub spec: Arc<SecretSourceSpec>,
    pub templates: Arc<Templates>,
    /// The request annotations, without their prefix.
    pub requests: BTreeMap<String, String>,
    /// The status as it was last written.
    pub previous: SecretSourceStatus,
    pub cluster_domain: Arc<str>,
    /// Must be read after the objects below. Then a writer that holds an old state also holds old
    /// versions of them, and a state that is behind a mark has really been put back.
    pub state: Stored,
    /// The controller has seen a state of this name deleted, perhaps with its whole namespace.
    pub state_was_deleted: bool,
    /// What the spec names, and what carries our mark. An object that is absent here does not exist.
    pub secrets: BTreeMap<ObjectRef, LiveSecret>,
    pub targets: BTreeMap<ObjectRef, LiveTarget>,
    pub workloads: BTreeMap<ObjectRef, LiveWorkload>,
    /// Objects that we may not read.
    pub unreadable: BTreeMap<ObjectRef, Fault>,
    /// Objects that refused a write in this reconcile. They are not tried again in it.
    pub refused: BTreeMap<ObjectRef, Fault>,
    /// Objects from which admission has taken our owner reference in this reconcile. It is not set again in it.
    pub disowned: BTreeSet<ObjectRef>,
    /// Objects of ours that somebody else has just changed, so that a write to one is a repair.
    pub changed_by_others: BTreeSet<ObjectRef>,
    /// Why writes have been slowed down lately.
    pub slowed: Vec<Fault>,
    /// What other SecretSources held when they last planned.
    pub rivals: Vec<Ownership>,
    pub replies: Replies,
    /// The system's roots, each once and as `Certificate::pem` spells it, if it has any and a source asks for them.
    pub public_roots: Option<Hidden>,
    /// What a preview puts in place of the values of fetched sources, passwords and certificates. The controller has
    /// none.
    pub stand_ins: SourceValues,
    /// How much memory a plan may use beside all this.
    pub allowance: Allowance,
}

#[derive(Clone, Debug)]
pub enum Stored {
    Missing,
    /// Damaged, in a newer format, or not a state at all.
    Unusable(Fault),
    Found {
        meta: Meta,
        state: Arc<State>,
    },
}

/// What a SecretSource owns on an object. It is remembered, so that it still counts when somebody wipes the mark.
#[derive(Clone, Debug)]
pub struct Ownership {
    pub object: ObjectRef,
    pub mark: Mark,
}

impl Observed {
    /// A SecretSource with no requests, no status and nothing around it.
    pub fn new(owner: Owner, spec: Arc<SecretSourceSpec>, templates: Arc<Templates>, cluster_domain: Arc<str>) -> Self {
        Self {
            owner,
            part: Part::Whole,
            uid: String::new(),
            generation: 1,
            spec,
            templates,
            requests: BTreeMap::new(),
            previous: SecretSourceStatus::default(),
            cluster_domain,
            state: Stored::Missing,
            state_was_deleted: false,
            secrets: BTreeMap::new(),
            targets: BTreeMap::new(),
            workloads: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            refused: BTreeMap::new(),
            disowned: BTreeSet::new(),
            changed_by_others: BTreeSet::new(),
            slowed: Vec::new(),
            rivals: Vec::new(),
            replies: Replies::default(),
            public_roots: None,
            stand_ins: SourceValues::new(),
            allowance: Allowance::UNLIMITED,
        }
    }

    /// Why the state cannot be written, if it has refused a write in this reconcile.
    pub fn state_refusal(&self) -> Option<Fault> {
        if self.refused.is_empty() {
            return None;
        }
        let state = self.owner.state_secret();
        Some(self.refused.get(&state)?.clone().at(&state))
    }
}
