//! Passwords and keys: made once, and again only when asked.

use std::collections::BTreeMap;

use super::{
    persist::{Keeping, Want},
    planner::Planner,
};
use crate::{
    api::{PREVIOUS, PRIVATE, PUBLIC, Source, VALUE},
    material::{self, Fields, Hidden, PrivateKey},
    model::{Fault, Reason, state::State},
};

impl State {
    /// Where the values of this kind of source are kept.
    pub(super) fn values_like(&mut self, source: &Source) -> &mut BTreeMap<String, Fields> {
        match source {
            Source::Key(_) => &mut self.keys,
            _ => &mut self.passwords,
        }
    }
}

/// A password or key from fields that came from elsewhere. `None` if its main field is not among them.
pub(super) fn complete(source: &Source, found: &Fields) -> Result<Option<Fields>, Fault> {
    let pair = |a: &str, first: &Hidden, b: &str, second: Hidden| {
        Fields::from([(a.into(), first.clone()), (b.into(), second)])
    };
    let Source::Key(settings) = source else {
        return Ok(found
            .get(VALUE)
            .map(|value| pair(VALUE, value, PREVIOUS, found.get(PREVIOUS).unwrap_or(value).clone())));
    };
    let Some(private) = found.get(PRIVATE) else { return Ok(None) };
    let key = PrivateKey::parse(private.expose()).map_err(|error| Fault::from(error).at(PRIVATE))?;
    let public = match found.get(PUBLIC) {
        Some(public) if key.has_public(public.expose()) => public.clone(),
        Some(_) => {
            return Err(Fault::stalled(Reason::InvalidValue, "the public key does not belong to the private key"));
        }
        None => key.public(settings.format.unwrap_or_default())?,
    };
    Ok(Some(pair(PRIVATE, private, PUBLIC, public)))
}

impl<'a> Planner<'a> {
    pub(super) fn keep_values(&mut self) {
        for (name, source) in &self.spec.sources {
            if matches!(source, Source::Password(_) | Source::Key(_)) && self.may_make(name) {
                let result = self.keep_value(name, source);
                self.note(name, result);
            }
        }
    }

    pub(super) fn may_make(&self, name: &str) -> bool {
        !self.barred.contains_key(name) && !self.state.lost.contains(name)
    }

    fn keep_value(&mut self, name: &'a str, source: &'a Source) -> Result<(), Fault> {
        let current = self.state.values_like(source).get(name).cloned();
        let want = Want::new(self.state.asked.get(name), current.is_none());
        let (fields, done) = match source.persist_path() {
            None if want == Want::Nothing => return Ok(()),
            None => (self.make_value(name, source, current.as_ref())?, true),
            Some(path) => {
                let keeping = Keeping { source: name, path, local: current.clone(), want };
                let kept = self.persist(keeping, |planner, old| planner.make_value(name, source, old))?;
                let missing = || Fault::stalled(Reason::InvalidValue, "it lacks the source's main field");
                let fields = complete(source, &kept.fields).and_then(|fields| fields.ok_or_else(missing));
                (fields.map_err(|fault| fault.at(format_args!("persist path {path}")))?, kept.done)
            }
        };
        if done {
            self.state.asked.remove(name);
        }
        if current.is_some_and(|current| current != fields) {
            self.announce(Reason::Rotated, format!("source {name} has a new value"));
        }
        self.state.values_like(source).insert(name.into(), fields);
        Ok(())
    }

    fn make_value(&mut self, name: &str, source: &Source, old: Option<&Fields>) -> Result<Fields, Fault> {
        Ok(match source {
            Source::Key(settings) => {
                let key = self.new_key(name, settings.algorithm.unwrap_or_default())?;
                let format = settings.format.unwrap_or_default();
                self.state.next_turn(name);
                Fields::from([(PRIVATE.into(), key.to_pem(format)?), (PUBLIC.into(), key.public(format)?)])
            }
            Source::Password(settings) => {
                let value = material::password(&settings.shape())?;
                let previous = old.and_then(|old| old.get(VALUE)).unwrap_or(&value).clone();
                Fields::from([(VALUE.into(), value), (PREVIOUS.into(), previous)])
            }
            _ => Fields::new(),
        })
    }
}
