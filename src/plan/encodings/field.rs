//! `from`: one field of one source.

use super::{Access, Encoding, Gap, KeyContext, Read};
use crate::{
    material::Hidden,
    model::{Fault, Observed, Reason},
};

pub struct Field<'a> {
    pub source: &'a str,
    pub field: Option<&'a str>,
}

impl<'a> Field<'a> {
    /// The field that the spec names, or else the main field of the source's role.
    pub fn known_field(&self, observed: &Observed) -> Option<&'a str> {
        self.field.or_else(|| observed.spec.sources.get(self.source)?.default_field())
    }
}

impl<'a> Encoding<'a> for Field<'a> {
    fn reads(&self, observed: &'a Observed) -> Vec<Read<'a>> {
        vec![Read { source: self.source, access: self.known_field(observed).map_or(Access::Any, Access::Copy) }]
    }

    fn value(&self, key: &mut KeyContext) -> Result<Hidden, Gap> {
        if let Some(field) = self.known_field(key.sources.observed) {
            return key.sources.field(self.source, field);
        }
        let fields = &key.sources.values(self.source)?.fields;
        match fields.values().next() {
            Some(only) if fields.len() == 1 => Ok(only.clone()),
            None => Err(Gap::Broken(Fault::waiting(
                Reason::KeyMissing,
                format!("source {} has no keys; add a value to it", self.source),
            ))),
            Some(_) => {
                let message =
                    format!("source {} has {} keys; set field to the one that you want", self.source, fields.len());
                Err(Gap::Broken(Fault::stalled(Reason::KeyMissing, message)))
            }
        }
    }
}
