//! The ways in which one key of a Secret is made from sources. Each has a file, and a line in [`of`].
//! [`included`] makes many keys from one source.

pub mod bundle;
mod field;
pub mod included;
mod literal;
mod lookup;
pub mod pair;
pub mod pkcs12;
mod pointer;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::lookup::{Gap, Lookup};
use super::effects::Effects;
use crate::{
    api::{CA_CRT, Decode, Inclusion, KeyEncoding, KeySpec, TLS_CRT, TLS_KEY},
    material::Hidden,
    model::{Class, Fault, Observed, Reason, state::State},
    template::Template,
};

trait Encoding<'a> {
    /// The sources that the key draws on. Rotations, adoption and the revocation of leases go by this.
    fn reads(&self, observed: &'a Observed) -> Vec<Read<'a>>;

    fn value(&self, key: &mut KeyContext) -> Result<Hidden, Gap>;
}

fn of<'a>(spec: &'a KeySpec) -> Box<dyn Encoding<'a> + 'a> {
    match spec.encoding() {
        KeyEncoding::Field { source, field } => Box::new(field::Field { source, field }),
        KeyEncoding::Pointer { source, pointer } => Box::new(pointer::Pointer { source, pointer }),
        KeyEncoding::Template(text) => Box::new(template::Template { text, decode: spec.decode }),
        KeyEncoding::Literal(text) => Box::new(literal::Literal { text }),
        KeyEncoding::Pkcs12(spec) => Box::new(pkcs12::Store { spec }),
    }
}

/// A source that a key draws on.
pub struct Read<'a> {
    pub source: &'a str,
    pub access: Access<'a>,
}

/// Which fields of a source a key holds, and in what form.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access<'a> {
    /// The key holds this field as it is, so the field can be read back from it.
    Copy(&'a str),
    /// The key holds this field in another form.
    Encoded(&'a str),
    /// The key holds what a template makes, which knows the source by this name.
    Template { template: &'a Template, source: &'a str },
    /// The key holds a field whose name is known only once the source has been read.
    Any,
    /// The key holds `tls.crt` and `tls.key` in a PKCS#12 store.
    Keystore,
    /// The key holds the source's roots in a PKCS#12 store.
    Truststore,
    /// Many keys hold fields whose names are known only once the source has been read.
    Included(Inclusion<'a>),
}

impl Access<'_> {
    /// Whether the field can end up in the key.
    pub fn may_read(self, field: &str) -> bool {
        match self {
            Self::Copy(read) | Self::Encoded(read) => read == field,
            Self::Template { template, source } => template.may_read(source, field),
            Self::Any => true,
            Self::Keystore => field == TLS_CRT || field == TLS_KEY,
            Self::Truststore => field == CA_CRT,
            Self::Included(inclusion) => inclusion.pointer().is_some() || inclusion.key_for(field).is_some(),
        }
    }

    /// Whether the key calls for the field, so that a source which lacks it must get new material.
    pub fn needs(self, field: &str) -> bool {
        match self {
            Self::Template { template, source } => template.asks_for(source, field),
            _ => self.may_read(field),
        }
    }

    /// Whether it can publish more than the trust bundle.
    pub fn may_serve(self) -> bool {
        self != Self::Copy(CA_CRT) && self != Self::Truststore
    }
}

/// What an encoding works with to make one key.
pub struct KeyContext<'k> {
    pub sources: &'k Lookup<'k>,
    pub secret_name: &'k str,
    pub key: &'k str,
    /// What the key holds now.
    pub published: Option<&'k Hidden>,
    /// A result with a random salt is made once and kept in its `hashes`, or the key would never be quiet.
    pub state: &'k mut State,
    /// The entries of `State::hashes` that are in use. The others are dropped.
    pub hashes_in_use: &'k mut BTreeSet<String>,
    pub effects: &'k mut Effects,
}

pub fn reads<'a>(spec: &'a KeySpec, observed: &'a Observed) -> Vec<Read<'a>> {
    let mut reads = of(spec).reads(observed);
    for read in &mut reads {
        if let Access::Copy(field) = read.access
            && spec.decode.is_some()
        {
            read.access = Access::Encoded(field);
        }
    }
    reads
}

/// `None` for an optional key that is left out.
pub fn value(spec: &KeySpec, key: &mut KeyContext) -> Result<Option<Hidden>, Gap> {
    match of(spec).value(key) {
        Err(Gap::Broken(fault)) if spec.optional == Some(true) && is_absent_field(&fault) => Ok(None),
        value => decoded(value?, spec.decode).map(Some),
    }
}

/// A source with several fields, of which the key names none, has the same reason and is stalled.
fn is_absent_field(fault: &Fault) -> bool {
    fault.reason == Reason::KeyMissing && fault.class == Class::Waiting
}

fn decoded(value: Hidden, decode: Option<Decode>) -> Result<Hidden, Gap> {
    match decode {
        Some(Decode::Base64) => Hidden::from_any_base64(value.expose()).map_err(|error| Gap::Broken(error.into())),
        None => Ok(value),
    }
}
