//! What every step reads: the observation, sorted by what the spec asks for.

mod domain;
mod marks;
mod mode;
mod output;
mod target;
mod workload;

use jiff::Timestamp;

pub use self::{
    mode::{Mode, is_ahead, marks_ahead},
    output::{Output, Use},
    target::{LARGEST_FOUND, Obstacle, Slot, Target, holds_certificate},
    workload::workloads,
};
use crate::{
    api::{Adopt, SecretSourceSpec, SecretSpec, Source},
    material::Hidden,
    model::{Fault, Mark, Observed, OwnerKind, Ownership, Stored, state::State},
};

pub struct Input<'a> {
    pub observed: &'a Observed,
    pub spec: &'a SecretSourceSpec,
    pub now: Timestamp,
    /// The state as it is in the cluster. Steps edit a draft of it.
    pub stored: Option<&'a State>,
    pub mode: Mode,
    /// One for each Secret of the spec.
    pub outputs: Vec<Output<'a>>,
    /// One for each entry of `caBundles`.
    pub targets: Vec<Target<'a>>,
    /// The state that a ClusterSecretSource's status says its copies come from. It stands in for their marks, which
    /// tenants can write.
    pub published_from: Option<Mark>,
}

impl<'a> Input<'a> {
    /// Fails if we cannot tell what has been published, in which case nothing at all may be written.
    pub fn new(observed: &'a Observed, secrets: &'a [SecretSpec], now: Timestamp) -> Result<Self, Fault> {
        let stored = match &observed.state {
            Stored::Missing => None,
            Stored::Found { state, .. } => Some(&**state),
            Stored::Unusable(fault) => return Err(fault.clone().at(observed.owner.state_secret())),
        };
        let outputs: Vec<_> = secrets.iter().map(|spec| Output::new(observed, stored, spec)).collect();
        for output in &outputs {
            if let Some(fault) = observed.unreadable.get(&output.object) {
                return Err(fault.clone().at(&output.object));
            }
        }
        let targets = target::resolve(observed);
        let published_from = mode::published_from(observed, stored)?;
        let mut input =
            Self { observed, spec: &observed.spec, now, stored, mode: Mode::Normal, outputs, targets, published_from };
        // A copy has no state of its own to lose, and its home believes none of its marks.
        if observed.owner.kind != OwnerKind::Copy {
            input.mode = Mode::of(observed, stored, &marks_ahead(&input))?;
        }
        Ok(input)
    }

    /// The same for a namespace in which none of the Secrets exists.
    pub fn without_published_secrets(&self) -> Self {
        let outputs = self.outputs.iter().map(Output::unpublished).collect();
        Self { outputs, targets: target::resolve(self.observed), published_from: None, ..*self }
    }

    /// The state that the first step starts from.
    pub fn draft(&self) -> Result<State, Fault> {
        match self.stored {
            Some(stored) => Ok(stored.clone()),
            None => Ok(State::new()?),
        }
    }

    pub fn is_recovering(&self) -> bool {
        self.mode == Mode::Recovering
    }

    pub fn is_made_here(&self, source: &str) -> bool {
        self.spec.sources.get(source).is_some_and(Source::is_made_here)
    }

    /// The Secrets that draw on a source.
    pub fn users_of<'s>(&'s self, source: &'s str) -> impl Iterator<Item = &'s Output<'a>> {
        self.outputs.iter().filter(move |output| output.draws_on(source))
    }

    /// Whether some Secret needs this field of a source. A cluster issuer needs them all.
    pub fn needs_field(&self, source: &str, field: &str) -> bool {
        self.spec.cluster_issuer() == Some(source)
            || self.outputs.iter().flat_map(|output| output.uses_of(source)).any(|used| used.access.needs(field))
    }

    /// The value under one key of a Secret, if it may be taken over: our own in a recovery, or by `adopt`.
    pub fn adoptable_value(&self, output: &Output<'a>, used: &Use) -> Option<&'a Hidden> {
        let key = used.key.as_ref()?;
        let may_take = if output.mark.as_ref().is_some_and(|mark| mark.names(key)) {
            self.is_recovering()
        } else {
            // If the state says that a Secret without our mark is ours, then somebody has overwritten it.
            let is_overwritten = output.mark.is_none() && self.stored.is_some() && output.claim.is_some();
            self.spec.adopt() != Adopt::Never && !is_overwritten && output.blocker.is_none()
        };
        let value = output.live?.data.get(key)?;
        (may_take && !value.expose().is_empty()).then_some(value)
    }

    /// A mark that names the stored state, and owns nothing yet.
    pub fn new_mark(&self) -> Mark {
        Mark {
            state: self.stored.map(|stored| stored.id.clone()),
            revision: self.stored.map_or(0, |stored| stored.revision),
            ..Mark::new(&self.observed.owner)
        }
    }

    /// Whether a mark was written since trust last changed, so that no older write can still land on its object.
    pub fn is_fenced(&self, mark: Option<&Mark>) -> bool {
        let (Some(mark), Some(stored)) = (mark, self.stored) else { return false };
        mark.state.as_ref() == Some(&stored.id) && mark.revision >= stored.fence
    }

    /// The objects of the spec that carry our mark.
    pub fn owned(&self) -> Vec<Ownership> {
        let secrets = self.outputs.iter().map(|output| (&output.object, &output.mark));
        let targets = self.targets.iter().map(|target| (&target.object, &target.mark));
        let mut owned = Vec::new();
        for (object, mark) in secrets.chain(targets) {
            // A copy whose mark was wiped stays ours until it is repaired. A home only reads the copies.
            if let Some(mark) = mark.as_ref().or(self.observed.owned_before(object))
                && mark.owner == self.observed.owner
            {
                owned.push(Ownership { object: object.clone(), mark: mark.clone() });
            }
        }
        owned
    }
}
