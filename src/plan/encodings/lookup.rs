//! Finding the fields of sources, or the reason why they are not there.

use crate::{
    api::Source,
    material::Hidden,
    model::{Fault, Observed, Reason, SourceValues, Values},
    plan::effects::Problems,
};

/// Why a key has no new value.
#[derive(Debug)]
pub enum Gap {
    /// Its source fails, so the published value may stand in.
    SourceFails(Fault),
    /// Nothing may stand in, so the whole Secret stays as it is.
    Broken(Fault),
}

pub struct Lookup<'a> {
    pub observed: &'a Observed,
    pub values: &'a SourceValues,
    pub problems: &'a Problems,
}

impl Lookup<'_> {
    pub fn values(&self, source: &str) -> Result<&Values, Gap> {
        match self.values.get(source) {
            Some(Ok(values)) => Ok(values),
            Some(Err(fault)) => Err(Gap::SourceFails(fault.clone().at_source(source))),
            None => Err(Gap::Broken(Fault::stalled(Reason::InvalidSpec, format!("{source} is not a source")))),
        }
    }

    pub fn field(&self, source: &str, field: &str) -> Result<Hidden, Gap> {
        let values = self.values(source)?;
        if let Some(value) = values.fields.get(field) {
            return Ok(value.clone());
        }
        // A certificate that was adopted without its key is about to be replaced.
        if self.observed.spec.sources.get(source).is_some_and(Source::is_made_here) {
            return Err(Gap::SourceFails(self.problems.why_absent(self.observed, source).at_source(source)));
        }
        let message = if values.nulls.iter().any(|null| null == field) {
            format!("key {field} of source {source} is null; give it a value")
        } else {
            format!("source {source} has no key {field}; add the key, or correct its name in the spec")
        };
        Err(Gap::Broken(Fault::waiting(Reason::KeyMissing, message)))
    }
}
