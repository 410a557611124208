//! `pkcs12`: a keystore or a truststore.
//!
//! A store is made in the same plan as its inputs change, so a truststore never lags behind the `ca.crt` beside it.

mod kept;
mod roots;

use self::roots::Roots;
pub use self::roots::roots_from;
use super::{Access, Encoding, Gap, KeyContext, Read, field::Field, pair::matching_pair};
use crate::{
    api::{Pkcs12Spec, StoreKind, StorePassword, TLS_CRT, TLS_KEY},
    material::{
        Hidden,
        pkcs12::{self, Contents, Identity},
    },
    model::{Fault, Observed, OverBudget, Reason},
};

pub struct Store<'a> {
    pub spec: &'a Pkcs12Spec,
}

impl<'a> Encoding<'a> for Store<'a> {
    fn reads(&self, observed: &'a Observed) -> Vec<Read<'a>> {
        let mut reads = match self.spec.kind() {
            StoreKind::Keystore { source, .. } => vec![Read { source, access: Access::Keystore }],
            StoreKind::Truststore { sources } => {
                sources.iter().map(|source| Read { source, access: Access::Truststore }).collect()
            }
        };
        if let Some(field) = password_field(&self.spec.password) {
            let access = field.known_field(observed).map_or(Access::Any, Access::Encoded);
            reads.push(Read { source: field.source, access });
        }
        reads
    }

    fn value(&self, key: &mut KeyContext) -> Result<Hidden, Gap> {
        match self.make(key) {
            // The published store cannot stand in for one source when it also holds another, which may have changed.
            Err(Gap::SourceFails(fault)) if key.published.is_some() && self.is_mixed(key.sources.observed) => {
                Err(Gap::Broken(fault))
            }
            result => result,
        }
    }
}

impl<'a> Store<'a> {
    fn is_mixed(&self, observed: &'a Observed) -> bool {
        self.reads(observed).windows(2).any(|pair| pair[0].source != pair[1].source)
    }

    fn make(&self, key: &mut KeyContext) -> Result<Hidden, Gap> {
        let password = password(&self.spec.password, key)?;
        match self.spec.kind() {
            StoreKind::Keystore { source, alias } => keystore(source, alias, &password, key),
            StoreKind::Truststore { sources } => Roots::of_all(sources, key)?.truststore(&password, key),
        }
    }
}

/// A truststore with the present roots, for a Secret whose other keys stay as they are. A source that fails keeps the
/// roots that it has there. `None` if there is no such store, or if its password would not be the one that is in use.
pub fn following_truststore(spec: &Pkcs12Spec, key: &mut KeyContext) -> Result<Option<Hidden>, OverBudget> {
    let StoreKind::Truststore { sources } = spec.kind() else { return Ok(None) };
    let mut follow = || -> Result<Option<Hidden>, Gap> {
        let password = password(&spec.password, key)?;
        let store = Roots::of_working(sources, key)?.truststore(&password, key)?;
        let fits = |published: &Hidden| *published == store || Contents::open(published, &password).is_some();
        Ok(key.published.is_some_and(fits).then_some(store))
    };
    match follow() {
        Ok(store) => Ok(store),
        Err(Gap::Broken(fault)) if fault.reason == Reason::OverBudget => Err(OverBudget),
        Err(_) => Ok(None),
    }
}

fn password_field(spec: &StorePassword) -> Option<Field<'_>> {
    Some(Field { source: spec.from.as_deref()?, field: spec.field.as_deref() })
}

fn password(spec: &StorePassword, key: &mut KeyContext) -> Result<Hidden, Gap> {
    let Some(field) = password_field(spec) else { return Ok(Hidden::new(spec.value.as_deref().unwrap_or_default())) };
    let password = field.value(key)?;
    match pkcs12::check_password(password.expose()) {
        Ok(_) => Ok(password),
        Err(why) => Err(Gap::Broken(Fault::waiting(Reason::InvalidValue, why.0).at_source(field.source))),
    }
}

fn keystore(source: &str, alias: &str, password: &Hidden, key: &mut KeyContext) -> Result<Hidden, Gap> {
    let (chain, private_key) = (key.sources.field(source, TLS_CRT)?, key.sources.field(source, TLS_KEY)?);
    let inputs = [b"keystore".as_slice(), alias.as_bytes(), chain.expose(), private_key.expose()];
    let contents = |_: &KeyContext| {
        let (chain, key) = matching_pair(&chain, &private_key, |field| format!("{field} of source {source}"))?;
        Ok(Contents { identity: Some(Identity { alias: alias.into(), key, chain }), ..Contents::default() })
    };
    kept::store(&inputs, password, key, contents).map_err(Gap::Broken)
}
