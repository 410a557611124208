//! The roots that `caBundles[].also` adds to targets.
//!
//! They follow their source at once. So that a target loses none of them while a fetched source cannot be read, the
//! state remembers one of three things about it:
//!
//! | In `State::fetched` | Meaning | While it cannot be read |
//! |---|---|---|
//! | Nothing | It has given no root to any target. | It adds nothing. |
//! | Its roots | They were read last. | They stand in. |
//! | An entry without fields | Targets may hold roots from it, which are too many to remember or were forgotten. | Roots are only added to those targets. |

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, sync::Arc};

use super::fetched::{self, LARGEST_REMEMBERED};
use crate::{
    api::{CA_CRT, Fetched, Role, Source, TargetSpec},
    material::{Fields, Hidden},
    model::{
        BundleText, Fault, Reason, SourceValues, Values, digests,
        state::{LastFetched, State, bundle_pem},
    },
    plan::{
        capacity,
        effects::{Effects, Problems, WithEffects},
        encodings::bundle,
        input::{Input, Mode},
    },
};

/// The roots of each source in some `also`, as `ca.crt` under its [`digests::added_roots_id`]. A fault means that
/// targets may hold roots from it which we cannot name.
pub fn resolve(input: &Input, state: &mut State, problems: &Problems) -> WithEffects<SourceValues> {
    let mut effects = Effects::default();
    let mut values = SourceValues::new();
    for (name, source) in input.spec.sources.iter().filter(|(name, _)| input.spec.is_added(name)) {
        let roots = match (input.spec.root_of(name), source.role()) {
            (Some(root), _) => whole_set(input, state, problems, root),
            (None, Role::Fetched(from)) => {
                let read = read(input, &mut effects, name, from);
                remember(input, state, problems, name, source, read)
            }
            (None, _) => continue,
        };
        if roots.as_ref().is_err_and(|fault| !fault.is_pending()) {
            effects.notes.degraded.push(only_adding().at_source(name));
        }
        values.insert(digests::added_roots_id(name), roots.map(as_values));
    }
    effects.with(values)
}

/// The ids in `State::fetched` that are still in use.
pub fn remembered_ids(input: &Input) -> BTreeSet<String> {
    let added = input.spec.ca_bundles.iter().flat_map(|target| &target.also);
    added.filter(|name| input.spec.root_of(name).is_none()).map(|name| digests::added_roots_id(name)).collect()
}

/// `own`, followed by the roots of each source in a target's `also`.
pub fn add_to(own: BundleText, values: &SourceValues, target: &TargetSpec) -> BundleText {
    let mut text = own;
    for name in &target.also {
        let roots = match values.get(&digests::added_roots_id(name)) {
            Some(Ok(values)) => BundleText::complete(values.fields.get(CA_CRT).cloned().unwrap_or_default()),
            Some(Err(_)) | None => BundleText::incomplete(Hidden::default()),
        };
        text = text.joined(&roots);
    }
    text
}

/// Whether the first answer of a source in a target's `also` is still on its way.
pub fn is_awaited(values: &SourceValues, target: &TargetSpec) -> bool {
    let mut results = target.also.iter().filter_map(|name| values.get(&digests::added_roots_id(name)));
    results.any(|result| result.as_ref().is_err_and(Fault::is_pending))
}

fn whole_set(input: &Input, state: &State, problems: &Problems, root: &str) -> Result<Hidden, Fault> {
    match state.authorities.get(root) {
        Some(authority) => Ok(Hidden::new(bundle_pem(&authority.bundle(&[])))),
        None if state.lost.contains(root) || problems.is_denied(root) => Ok(Hidden::default()),
        None => Err(problems.why_absent(input.observed, root)),
    }
}

fn read(input: &Input, effects: &mut Effects, name: &str, from: Fetched) -> Result<Hidden, Fault> {
    let values = fetched::read(input, effects, name, from.clone())?;
    if values.fields.is_empty() && input.spec.sources.get(name).is_some_and(Source::is_optional) {
        return Ok(Hidden::default());
    }
    // These are in the right form already, and parsing them would take longer than all the rest of a plan.
    if let (Fetched::PublicRoots, Some(roots)) = (&from, values.fields.get(CA_CRT)) {
        return Ok(roots.clone());
    }
    let fields = bundle::field_names(&from, &values.fields);
    if let Some(fault) = bundle::find_unreadable(&values.fields, &fields) {
        effects.notes.degraded.push(fault.at_source(name));
    }
    bundle::gather(&values.fields, &fields).inspect_err(|fault| effects.source_failed(name, fault.clone()))
}

/// Notes what was read in the state, or goes by the state if the read has failed.
fn remember(
    input: &Input,
    state: &mut State,
    problems: &Problems,
    name: &str,
    source: &Source,
    read: Result<Hidden, Fault>,
) -> Result<Hidden, Fault> {
    let (id, origin) = (digests::added_roots_id(name), digests::origin(input.spec, source));
    let unnamed = LastFetched { origin: origin.clone(), values: Arc::default() };
    let last = state.fetched.get(&id).cloned();
    let (roots, next) = match read {
        Ok(roots) if roots.expose().len() > LARGEST_REMEMBERED || capacity::is_refused(problems, name) => {
            (Ok(roots), Some(unnamed))
        }
        Ok(roots) => (Ok(roots.clone()), Some(LastFetched { origin, values: as_values(roots) })),
        Err(fault) if fault.is_denial() => (Ok(Hidden::default()), None),
        Err(fault) if input.is_recovering() => (Err(fault), Some(unnamed)),
        // A state that cannot be written may have missed what was published since.
        Err(fault) if input.mode == Mode::Frozen => (Err(fault), last),
        Err(fault) => match &last {
            // After an edit, these are the roots from before it. They stay until the new place can be read.
            Some(known) => (known.values.fields.get(CA_CRT).cloned().ok_or(fault), last),
            None if fault.is_pending() => (Err(fault), None),
            None => (Ok(Hidden::default()), None),
        },
    };
    if input.mode != Mode::Frozen {
        match next {
            Some(next) => state.fetched.insert(id, next),
            None => state.fetched.remove(&id),
        };
    }
    roots
}

fn as_values(roots: Hidden) -> Arc<Values> {
    Arc::new(Fields::from([(CA_CRT.into(), roots)]).into())
}

fn only_adding() -> Fault {
    let message = "until its roots can be read, no root leaves a target that lists this source under also, not even a \
                   revoked one; fix the source, or remove it from also";
    Fault::waiting(Reason::RefreshFailed, message)
}
