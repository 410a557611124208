//! Sources whose values are kept elsewhere: by a provider, in another object, or on the controller's system.

use std::{collections::BTreeSet, sync::Arc};

use super::objects;
use crate::{
    api::{CA_CRT, Fetched, Location, Source, annotations::ALLOW},
    material::Fields,
    model::{
        Fault, Observed, Reason, Values, digests,
        state::{LastFetched, State},
        tasks::{Fetch, Reply},
    },
    plan::{
        effects::Effects,
        input::{Input, Mode},
    },
};

/// Larger sources are not copied into the state, which they could fill.
pub const LARGEST_REMEMBERED: usize = 64 * 1024;

/// What a source holds. Through a passing fault, that is what it last held. Any fault is also noted in `effects`.
pub fn read(input: &Input, effects: &mut Effects, name: &str, from: Fetched) -> Result<Arc<Values>, Fault> {
    let (observed, owner) = (input.observed, &input.observed.owner);
    let is_optional = input.spec.sources.get(name).is_some_and(Source::is_optional);
    let read_object = |object| Ok(Arc::new(objects::read(observed, &object, ALLOW)?.into()));
    let result = match from {
        _ if let Some(stand_in) = observed.stand_ins.get(name) => stand_in.clone(),
        Fetched::Secret(secret) => read_object(owner.source_secret(secret)),
        Fetched::ConfigMap(config_map) => read_object(owner.source_config_map(config_map)),
        Fetched::PublicRoots => read_public_roots(observed),
        Fetched::Remote(location) => match effects.request(observed, fetch_task(observed, location, is_optional)) {
            Some(Reply { answer: Some(values), fault: None, .. }) => Ok(Arc::new(values.unpack())),
            Some(Reply { answer: Some(values), fault: Some(fault), .. }) if !fault.is_denial() => {
                effects.source_failed(name, fault.clone());
                Ok(Arc::new(values.unpack()))
            }
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            _ => Err(Fault::pending("waiting for an answer")),
        },
    };
    let values = match result {
        Err(fault) if is_optional && fault.is_absence() => Arc::default(),
        result => result.inspect_err(|fault| effects.source_failed(name, fault.clone()))?,
    };
    effects.notes.versions.insert(name.into(), values.version.clone());
    Ok(values)
}

fn fetch_task(observed: &Observed, location: Location, is_optional: bool) -> Fetch {
    let inputs = location.inputs().into_iter().map(|input| objects::read_input(observed, input)).collect();
    Fetch { location, inputs, is_optional }
}

fn read_public_roots(observed: &Observed) -> Result<Arc<Values>, Fault> {
    let Some(roots) = &observed.public_roots else {
        let message = "the controller's Pod has no public roots; mount some, name them with SSL_CERT_FILE or \
                       SSL_CERT_DIR, and restart the controller";
        return Err(Fault::stalled(Reason::InvalidCa, message));
    };
    Ok(Arc::new(Fields::from([(CA_CRT.into(), roots.clone())]).into()))
}

/// The sources that share a key with another source. When the other one changes during an outage, the published
/// text cannot stand in for them, so the state remembers their last values.
pub fn mixed_sources<'i>(input: &'i Input) -> BTreeSet<&'i str> {
    let mut mixed = BTreeSet::new();
    for output in &input.outputs {
        for uses_of_one_key in output.uses.chunk_by(|a, b| a.key.is_some() && a.key == b.key) {
            if uses_of_one_key.len() > 1 {
                mixed.extend(uses_of_one_key.iter().map(|used| used.source));
            }
        }
    }
    mixed
}

pub fn forget_unused(input: &Input, state: &mut State, mixed: &BTreeSet<&str>, added: &BTreeSet<String>) {
    if input.mode != Mode::Frozen {
        state.fetched.retain(|name, _| mixed.contains(name.as_str()) || added.contains(name));
    }
}

/// Puts what was read into the state, or takes the last values from there if the read has failed.
pub fn remember(
    input: &Input,
    state: &mut State,
    name: &str,
    source: &Source,
    read: Result<Arc<Values>, Fault>,
) -> Result<Arc<Values>, Fault> {
    let origin = digests::origin(input.spec, source);
    match read {
        Ok(values) if input.mode == Mode::Frozen => Ok(values),
        Ok(values) => {
            let size: usize = values.fields.values().map(|value| value.expose().len()).sum();
            if size <= LARGEST_REMEMBERED {
                state.fetched.insert(name.into(), LastFetched { origin, values: values.clone().without_version() });
            } else {
                state.fetched.remove(name);
            }
            Ok(values)
        }
        Err(fault) => match state.fetched.get(name) {
            Some(last) if last.origin == origin && !fault.is_denial() => Ok(last.values.clone()),
            _ => Err(fault),
        },
    }
}
