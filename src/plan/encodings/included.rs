//! `include` and `dataFrom`: the many keys that one source gives.

use std::borrow::Cow;

use super::{Access, Gap, Lookup, pointer};
use crate::{
    api::{Inclusion, Source, is_secret_key, limits},
    material::{Fields, Hidden},
    model::{Fault, Listed, Observed, Reason},
};

pub struct Included {
    /// What the source calls it.
    pub name: String,
    pub key: String,
    pub value: Hidden,
}

/// One way in which an inclusion draws on its source.
pub struct IncludedRead<'a> {
    /// `None` if the keys show only when the source is read.
    pub key: Option<String>,
    pub access: Access<'a>,
}

pub fn reads<'a>(inclusion: Inclusion<'a>, observed: &Observed) -> Vec<IncludedRead<'a>> {
    let Some(keys) = observed.spec.sources.get(inclusion.source).and_then(|source| inclusion.known_keys(source)) else {
        return vec![IncludedRead { key: None, access: Access::Included(inclusion) }];
    };
    keys.into_iter().map(|known| IncludedRead { key: Some(known.key), access: Access::Copy(known.field) }).collect()
}

pub fn values(inclusion: Inclusion, sources: &Lookup) -> Result<Vec<Included>, Gap> {
    let source = sources.observed.spec.sources.get(inclusion.source);
    let is_optional = source.is_some_and(Source::is_optional);
    if is_optional && sources.values(inclusion.source).is_ok_and(|values| values.fields.is_empty()) {
        return Ok(Vec::new());
    }
    let Some(keys) = source.and_then(|source| inclusion.known_keys(source)) else {
        return of_unknown_keys(inclusion, sources);
    };
    let mut included = Vec::new();
    for known in keys {
        let value = sources.field(inclusion.source, known.field)?;
        included.push(Included { name: known.name, key: known.key, value });
    }
    Ok(included)
}

fn of_unknown_keys(inclusion: Inclusion, sources: &Lookup) -> Result<Vec<Included>, Gap> {
    let source = inclusion.source;
    let fields: Cow<Fields> = match inclusion.pointer() {
        Some(pointer) => Cow::Owned(pointer::Pointer { source, pointer }.members(sources)?),
        None => Cow::Borrowed(&sources.values(source)?.fields),
    };
    if let Some(name) = inclusion.required_names().into_iter().flatten().find(|name| !fields.contains_key(*name)) {
        let message = format!(
            "source {source} has no key {name} at {}; add the key, or correct dataFrom",
            inclusion.pointer().unwrap_or_default()
        );
        return Err(Gap::Broken(Fault::waiting(Reason::KeyMissing, message)));
    }

    let mut included = Vec::new();
    for (name, value) in &*fields {
        if let Some(key) = inclusion.key_for(name) {
            included.push(Included { name: name.clone(), key, value: value.clone() });
        }
        if inclusion.options.is_some() {
            check_count(included.len()).map_err(Gap::Broken)?;
        }
    }
    let unfit: Vec<_> =
        included.iter().filter(|each| !is_secret_key(&each.key)).map(|each| format!("{:.80?}", each.key)).collect();
    if !unfit.is_empty() {
        let unfit = Listed(&unfit);
        let message = format!(
            "source {source} has keys that a Secret cannot have: {unfit}; name the keys under data, or rename them with \
             dataFrom"
        );
        return Err(Gap::Broken(Fault::stalled(Reason::InvalidKey, message)));
    }
    Ok(included)
}

/// With prefixes, a short spec could make many keys of each field.
pub fn check_count(shaped_keys: usize) -> Result<(), Fault> {
    if shaped_keys > limits::SHAPED_KEYS {
        let message = format!("dataFrom gives more than {} keys; use only, or split it", limits::SHAPED_KEYS);
        return Err(Fault::stalled(Reason::TooLarge, message));
    }
    Ok(())
}
