//! The values of sources, by their roles. Certificates have a folder of their own, `pki`.

pub mod age;
pub mod also;
pub mod fetched;
pub mod generated;
pub mod leased;
mod objects;
pub mod persist;

use std::sync::Arc;

use super::{
    capacity,
    effects::{Effects, Problems, WithEffects},
    input::Input,
};
use crate::{
    api::{CA_CRT, PUBLIC_CA_FIELDS, Role, Source, TLS_CRT, TLS_KEY},
    material::{Certificate, Fields, Hidden},
    model::{
        Fault, Reason, SourceValues, Values,
        state::{Pair, State},
    },
};

/// The fields of each source that some Secret uses, as they may be published now, and the roots that sources add to
/// targets.
pub fn resolve(input: &Input, state: &mut State, problems: &Problems) -> WithEffects<SourceValues> {
    let mut effects = Effects::default();
    let mut mixed = fetched::mixed_sources(input);
    mixed.retain(|name| !capacity::is_refused(problems, name));
    fetched::forget_unused(input, state, &mixed, &also::remembered_ids(input));

    let mut values = effects.unpack(also::resolve(input, state, problems));
    for (name, source) in &input.spec.sources {
        if input.users_of(name).next().is_none() {
            continue;
        }
        let mut result = match source.role() {
            _ if state.lost.contains(name) => Err(lost(problems, name)),
            // A fetched source that holds a root is published from the state, in step with its rotation.
            Role::Fetched(from) if input.spec.root_of(name).is_none() => {
                let result = fetched::read(input, &mut effects, name, from);
                if mixed.contains(name.as_str()) {
                    fetched::remember(input, state, name, source, result)
                } else {
                    result
                }
            }
            _ => stored_values(input, state, problems, name, source)
                .ok_or_else(|| problems.why_absent(input.observed, name)),
        };
        if input.spec.guards_ca_key(name) {
            result = result.map(|values| Arc::new(only_certificates(&values)));
        }
        values.insert(name.clone(), result);
    }
    effects.with(values)
}

/// What a copy may get of a CA. Even the fields for its certificates may hold its key beside them.
fn only_certificates(values: &Values) -> Values {
    let mut fields = Fields::new();
    for field in PUBLIC_CA_FIELDS {
        if let Some(text) = values.fields.get(field) {
            let certificates = Certificate::salvage(text.expose());
            fields.insert(field.into(), Hidden::new(certificates.iter().map(Certificate::pem).collect::<String>()));
        }
    }
    fields.into()
}

fn stored_values(
    input: &Input,
    state: &State,
    problems: &Problems,
    name: &str,
    source: &Source,
) -> Option<Arc<Values>> {
    let authority = || state.authorities.get(input.spec.root_of(name)?);
    let stand_in = input.observed.stand_ins.get(name);
    let mut fields = match source.role() {
        Role::Generated(_) if let Some(Ok(values)) = stand_in => return Some(values.clone()),
        Role::X509(_) if let Some(Ok(values)) = stand_in => values.fields.clone(),
        Role::Leased(_) => return Some(state.leases.get(name)?.values.clone()),
        Role::Generated(kind) => return Some(Arc::new(state.generated(kind).get(name)?.clone().into())),
        Role::Fetched(_) if problems.is_denied(name) => return None,
        Role::Fetched(_) => {
            let mut values = Values::clone(authority()?.active.values.as_ref()?);
            values.fields.insert(CA_CRT.into(), authority()?.ca_crt());
            return Some(Arc::new(values));
        }
        Role::RemoteIssuer(_) => Fields::new(),
        Role::X509(_) if !source.is_issued() => pair_fields(&authority()?.active.pair),
        Role::X509(_) => match state.issued.get(name) {
            Some(issued) => pair_fields(&issued.pair),
            // An intermediate is made only when something needs more of it than its `ca.crt`.
            None if source.is_ca() => Fields::new(),
            None => return None,
        },
    };
    fields.insert(CA_CRT.into(), authority()?.ca_crt());
    Some(Arc::new(fields.into()))
}

fn pair_fields(pair: &Pair) -> Fields {
    let mut fields = Fields::from([(TLS_CRT.into(), pair.chain.text())]);
    if let Some(key) = &pair.key {
        fields.insert(TLS_KEY.into(), key.clone());
    }
    fields
}

/// Whether the state holds the password, key, certificate or root of a source.
pub fn has_material(input: &Input, state: &State, name: &str) -> bool {
    let source = input.spec.sources.get(name);
    match source.map(Source::role) {
        Some(Role::Generated(kind)) => state.generated(kind).contains_key(name),
        _ if source.is_some_and(Source::is_issued) => state.issued.contains_key(name),
        _ => state.authorities.contains_key(name),
    }
}

/// The fault of a source that is in `State::lost`.
pub fn lost(problems: &Problems, source: &str) -> Fault {
    if let Some(fault) = problems.unreadable.get(source) {
        return fault.clone();
    }
    let advice = format!("restore the state Secret, or set secretsource.dev/rotate.{source} to make a new one");
    Fault::stalled(Reason::ValueLost, format!("its value was published but cannot be read back; {advice}"))
}
