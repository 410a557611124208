//! Sources whose values are kept elsewhere: by a provider, or in another Secret.

use std::{collections::BTreeSet, sync::Arc};

use crate::{
    api::{
        Fetched, STATE_TYPE, SecretRef, Source, TOKEN_TYPES,
        annotations::{ALLOW, grants},
    },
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
const LARGEST_REMEMBERED: usize = 64 * 1024;

/// What a source holds. Through a passing fault, that is what it last held. Any fault is also noted in `effects`.
pub fn read(input: &Input, effects: &mut Effects, name: &str, from: Fetched) -> Result<Arc<Values>, Fault> {
    let result = match from {
        Fetched::Secret(secret) => read_secret(input.observed, secret),
        Fetched::Remote(location) => match effects.request(input.observed, Fetch { location }) {
            Some(Reply { answer: Some(values), fault: None, .. }) => Ok(values.clone()),
            Some(Reply { answer: Some(values), fault: Some(fault), .. }) if !fault.is_denial() => {
                effects.source_failed(name, fault.clone());
                Ok(values.clone())
            }
            Some(Reply { fault: Some(fault), .. }) => Err(fault.clone()),
            _ => Err(Fault::pending("waiting for an answer")),
        },
    };
    result.inspect_err(|fault| effects.source_failed(name, fault.clone()))
}

fn read_secret(observed: &Observed, source: &SecretRef) -> Result<Arc<Values>, Fault> {
    let owner = &observed.owner;
    let object = owner.source_secret(source);
    if let Some(fault) = observed.unreadable.get(&object) {
        return Err(fault.clone().at(&object));
    }
    let live = observed.secrets.get(&object);
    let is_elsewhere = object.namespace != owner.namespace;
    let allow = live.and_then(|live| live.meta.annotations.get(ALLOW));
    if is_elsewhere && !allow.is_some_and(|allow| grants(allow, &owner.namespace, &owner.name, None, false)) {
        // One message for both, so that a tenant cannot learn which Secrets exist elsewhere.
        let message = format!("{object} does not exist or does not consent; annotate it with {ALLOW}: {owner}");
        return Err(Fault::waiting(Reason::NotAllowed, message));
    }
    let Some(live) = live else {
        return Err(Fault::waiting(Reason::SecretMissing, format!("{object} does not exist")));
    };
    if live.type_ == STATE_TYPE || (is_elsewhere && TOKEN_TYPES.contains(&live.type_.as_str())) {
        let message = format!("{object} has type {}, which is not a source", live.type_);
        return Err(Fault::stalled(Reason::NotAllowed, message));
    }
    let mut fields = live.data.clone();
    // Reading back what we write there would feed a template its own output for ever.
    if let Some(mark) = live.meta.mark_of(owner) {
        fields.retain(|key, _| !mark.keys.contains(key));
    }
    Ok(Arc::new(fields.into()))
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

pub fn forget_unmixed(input: &Input, state: &mut State, mixed: &BTreeSet<&str>) {
    if input.mode != Mode::Frozen {
        state.fetched.retain(|name, _| mixed.contains(name.as_str()));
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
                state.fetched.insert(name.into(), LastFetched { origin, values: values.clone() });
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
