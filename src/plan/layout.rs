//! Which Secret draws on which source, and whether that Secret is ours to write.

use crate::{
    api::{Adopt, CA_CRT, STATE_TYPE, SecretSpec, SecretState, Source, TOKEN_TYPES},
    model::digests,
    model::{
        Fault, Kind, LiveSecret, Mark, Meta, ObjectRef, Observed, Reason,
        state::{Claim, State},
    },
};

/// One Secret of the spec.
pub(super) struct Output<'a> {
    pub spec: &'a SecretSpec,
    pub object: ObjectRef,
    pub live: Option<&'a LiveSecret>,
    pub mark: Option<Mark>,
    /// Other owners of the Secret or of keys in it.
    pub rivals: Vec<Mark>,
    /// How we hold it already, by its mark or by our own record.
    pub held: Option<Claim>,
    /// Why it cannot be ours now.
    pub barred: Option<Fault>,
    pub uses: Vec<Use<'a>>,
    /// Changes when published values could no longer stand in for a failing source.
    pub recipe: String,
}

/// One way in which a Secret draws on a source.
pub(super) struct Use<'a> {
    pub source: &'a str,
    /// Absent for an `include` of a source whose keys are not known in advance.
    pub key: Option<String>,
    pub how: How<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum How<'a> {
    /// The key holds this field as it is, so the field can be read back from it.
    Copy(&'a str),
    Decoded(&'a str),
    Template(&'a str),
    /// Fields that only the source's answer names.
    Any,
}

impl Use<'_> {
    pub fn may_read(&self, field: &str) -> bool {
        match self.how {
            How::Copy(read) | How::Decoded(read) => read == field,
            How::Template(text) => text.contains(field),
            How::Any => true,
        }
    }

    /// Whether it can publish more than the trust bundle.
    pub fn may_serve(&self) -> bool {
        self.how != How::Copy(CA_CRT)
    }
}

impl<'a> Output<'a> {
    pub fn new(seen: &'a Observed, stored: Option<&State>, spec: &'a SecretSpec) -> Self {
        let object = seen.owner.object(Kind::Secret, spec.name(&seen.owner.name));
        let live = seen.secrets.get(&object);
        let (mark, rivals) = marks(seen, &object, live.map(|live| &live.meta));
        let by_mark = mark.as_ref().map(|mark| Claim { whole: mark.whole, adopted: mark.adopted });
        let by_record = match stored {
            Some(state) => state.claims.get(&*object.name).copied(),
            // Without a state, the last report is all that remembers.
            None => (seen.previous.secrets.iter())
                .any(|secret| *secret.name == *object.name && secret.state != SecretState::Unpublished)
                .then(|| Claim {
                    whole: !spec.merges() && seen.previous.observed_generation == seen.generation,
                    adopted: false,
                }),
        };
        let uses = uses(seen, spec);
        let recipe = recipe(seen, spec, &uses);
        let mut output =
            Self { spec, object, live, mark, rivals, held: by_mark.or(by_record), barred: None, uses, recipe };
        output.barred = output.obstacle(seen);
        output
    }

    fn obstacle(&self, seen: &Observed) -> Option<Fault> {
        let whole = !self.spec.merges();
        if let Some(rival) = self.rivals.iter().find(|rival| whole && rival.whole && !rival.keys.is_empty()) {
            return Some(Fault::stalled(
                Reason::Conflict,
                format!("it belongs to SecretSource {}; give it another name", rival.owner),
            ));
        }
        if let Some(conflict) =
            self.key_conflict(self.spec.data.keys().chain(self.uses.iter().flat_map(|used| &used.key)))
        {
            return Some(conflict);
        }
        let Some(live) = self.live else {
            return (!whole)
                .then(|| Fault::waiting(Reason::SecretMissing, "it does not exist yet, and merge never creates it"));
        };
        let refused = |message: String| Some(Fault::stalled(Reason::SecretRefused, message));
        if live.type_ == STATE_TYPE || TOKEN_TYPES.contains(&live.type_.as_str()) {
            return refused(format!("a Secret of type {} is never written", live.type_));
        }
        if whole && !self.held.is_some_and(|held| held.whole) && seen.spec.adopt.unwrap_or_default() == Adopt::Never {
            return refused(
                "it exists and is not ours; set adopt: IfPresent to take it over, or merge: true to share it".into(),
            );
        }
        let wanted = self.spec.type_.as_ref().filter(|wanted| **wanted != live.type_)?;
        refused(format!(
            "it has type {}, which cannot be changed to {wanted}; delete it, or leave type out",
            live.type_
        ))
    }

    pub fn key_conflict<'k>(&self, mut keys: impl Iterator<Item = &'k String>) -> Option<Fault> {
        keys.find_map(|key| {
            let rival = self.rivals.iter().find(|rival| rival.keys.contains(key))?;
            Some(Fault::stalled(
                Reason::Conflict,
                format!("key {key} belongs to SecretSource {}; use another key", rival.owner),
            ))
        })
    }

    pub fn uses_of<'s>(&'s self, source: &'s str) -> impl Iterator<Item = &'s Use<'a>> {
        self.uses.iter().filter(move |used| used.source == source)
    }

    /// A `merge` whose Secret is missing has no reader to wait for.
    pub fn is_absent_host(&self) -> bool {
        self.spec.merges() && self.live.is_none()
    }
}

/// Our mark on an object, and those of others, including those that somebody has just wiped.
pub(super) fn marks(seen: &Observed, object: &ObjectRef, meta: Option<&Meta>) -> (Option<Mark>, Vec<Mark>) {
    let (mut ours, mut rivals): (Vec<_>, Vec<_>) =
        meta.into_iter().flat_map(Meta::marks).partition(|mark| mark.owner == seen.owner);
    let ours = ours.pop();
    for remembered in seen.rivals.iter().filter(|held| held.object == *object).map(|held| &held.mark) {
        let ours_now = ours.as_ref().is_some_and(|ours| !ours.keys.is_disjoint(&remembered.keys));
        if !ours_now && rivals.iter().all(|rival| rival.owner != remembered.owner) {
            rivals.push(remembered.clone());
        }
    }
    (ours, rivals)
}

fn uses<'a>(seen: &'a Observed, spec: &'a SecretSpec) -> Vec<Use<'a>> {
    let mut uses = Vec::new();
    for name in &spec.include {
        match seen.spec.sources.get(name).and_then(|source| source.included(name)) {
            Some(fields) => {
                uses.extend(fields.into_iter().map(|crate::api::IncludedKey { key, field }| Use {
                    source: name,
                    key: Some(key),
                    how: How::Copy(field),
                }));
            }
            None => uses.push(Use { source: name, key: None, how: How::Any }),
        }
    }
    for (key, recipe) in &spec.data {
        if let Some(name) = &recipe.from {
            let field = recipe.field.as_deref().or_else(|| seen.spec.sources.get(name)?.default_field());
            let how = field.map_or(How::Any, if recipe.decode.is_some() { How::Decoded } else { How::Copy });
            uses.push(Use { source: name, key: Some(key.clone()), how });
        }
        if let Some(text) = &recipe.template {
            let names = seen.templates[text].variables();
            let sources = seen.spec.sources.keys().filter(|name| names.contains(*name));
            uses.extend(sources.map(|source| Use { source, key: Some(key.clone()), how: How::Template(text) }));
        }
    }
    uses
}

fn recipe(seen: &Observed, spec: &SecretSpec, uses: &[Use]) -> String {
    digests::recipe(&seen.spec, spec, &uses.iter().map(|used| used.source).collect())
}

pub(super) fn origin(seen: &Observed, source: &Source) -> String {
    digests::origin(&seen.spec, source)
}
