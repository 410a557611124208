//! The data of one Secret: all of it, or a fault.

use std::collections::{BTreeMap, BTreeSet};

use super::checks;
use crate::{
    api::{CA_CRT, is_secret_key},
    material::{Fields, Hidden},
    model::{
        Fault, Listed, Reason,
        state::{Authority, State},
    },
    plan::{
        effects::Effects,
        encodings::{self, Access, Gap, KeyContext, Lookup},
        input::{Input, Output},
    },
};

#[derive(Default)]
pub struct Rendered {
    pub data: Fields,
    pub completeness: Completeness,
    /// The entries of `State::hashes` that it uses.
    pub hashes: BTreeSet<String>,
}

#[derive(Default, PartialEq)]
pub enum Completeness {
    /// Every key was made from its sources.
    #[default]
    Fresh,
    /// Some keys are the published ones, in place of those of a source that fails.
    CarriedOver,
    /// These are the published keys of an earlier spec, with only their trust bundles brought up to date.
    BundlesOnly(Fault),
}

impl Rendered {
    fn bundles_only(data: Fields, fault: Fault) -> Self {
        Self { data, completeness: Completeness::BundlesOnly(fault), ..Self::default() }
    }
}

pub fn render(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    sources: &Lookup,
    output: &Output,
) -> Result<Rendered, Fault> {
    if let Some(fault) = &output.blocker {
        return Err(fault.clone());
    }
    all_keys(input, state, effects, sources, output).or_else(|fault| follow_domain(input, sources, output, fault))
}

fn all_keys(
    input: &Input,
    state: &mut State,
    effects: &mut Effects,
    sources: &Lookup,
    output: &Output,
) -> Result<Rendered, Fault> {
    let mut rendered = Rendered::default();
    let (mut failing_sources, mut left_out) = (Vec::new(), Vec::new());

    // The source that each included key came from.
    let mut origins = BTreeMap::new();
    for source in &output.spec.include {
        match included_keys(input, sources, source) {
            Ok(keys) => {
                for (key, value) in keys {
                    check_is_new_key(output, &origins, source, &key)?;
                    origins.insert(key.clone(), source.as_str());
                    rendered.data.insert(key, value);
                }
            }
            Err(Gap::SourceFails(fault)) => failing_sources.push(fault),
            Err(Gap::Broken(fault)) => return Err(fault),
        }
    }
    for (key, spec) in &output.spec.data {
        let mut context = KeyContext {
            sources,
            secret_name: &output.object.name,
            key,
            published: output.live.and_then(|live| live.data.get(key)),
            state_key: &state.key,
            hashes: &mut state.hashes,
            hashes_in_use: &mut rendered.hashes,
            effects,
        };
        match encodings::value(spec, &mut context) {
            Ok(Some(value)) => {
                rendered.data.insert(key.clone(), value);
            }
            Ok(None) => left_out.push(key),
            Err(Gap::SourceFails(fault)) => failing_sources.push(fault),
            Err(Gap::Broken(fault)) => return Err(fault.at(format_args!("key {key}"))),
        }
        // After each key, so that many large keys never pile up in memory.
        checks::size(&rendered.data)?;
    }

    if let Some(fault) = failing_sources.into_iter().next() {
        let Some(published) = published_stand_ins(output, &rendered.data, &left_out) else {
            return bundles_only(input, state, sources, output, fault);
        };
        rendered.data.extend(published);
        rendered.completeness = Completeness::CarriedOver;
    }
    checks::size(&rendered.data)?;
    output.check_keys_are_free(rendered.data.keys())?;
    checks::adoption_changes_nothing(input, output, &rendered.data)?;
    checks::tls_pair(input, output, &rendered.data)?;
    Ok(rendered)
}

fn included_keys(input: &Input, sources: &Lookup, source: &str) -> Result<Fields, Gap> {
    let values = sources.values(source)?;
    if let Some(keys) = input.spec.sources.get(source).and_then(|kind| kind.included(source)) {
        return keys.into_iter().map(|included| Ok((included.key, sources.field(source, included.field)?))).collect();
    }
    let unfit: Vec<_> =
        values.fields.keys().filter(|key| !is_secret_key(key)).map(|key| format!("{key:.80?}")).collect();
    if !unfit.is_empty() {
        let unfit = Listed(&unfit);
        let message = format!("source {source} has keys that a Secret cannot have: {unfit}; name the keys under data");
        return Err(Gap::Broken(Fault::stalled(Reason::InvalidKey, message)));
    }
    Ok(values.fields.clone())
}

fn check_is_new_key(output: &Output, origins: &BTreeMap<String, &str>, source: &str, key: &str) -> Result<(), Fault> {
    let other = match origins.get(key) {
        Some(other) => format!("source {other}"),
        None if output.spec.data.contains_key(key) => "data".into(),
        None => return Ok(()),
    };
    let message = format!("key {key} comes from both source {source} and {other}; name the keys under data");
    Err(Fault::stalled(Reason::DuplicateKey, message))
}

/// The published keys that `data` lacks, if they came from the same recipe and are all there. `left_out` are optional
/// keys that it should lack.
fn published_stand_ins(output: &Output, data: &Fields, left_out: &[&String]) -> Option<Fields> {
    let mark = output.mark.as_ref().filter(|mark| mark.recipe == output.recipe)?;
    let lacking =
        mark.keys.iter().chain(&mark.released).filter(|key| !data.contains_key(*key) && !left_out.contains(key));
    published_keys(output, lacking)
}

fn published_keys<'k>(output: &Output, keys: impl Iterator<Item = &'k String>) -> Option<Fields> {
    keys.map(|key| Some((key.clone(), output.live?.data.get(key)?.clone()))).collect()
}

/// A key that the spec has just gained may need a new root, and that root is not used before this very Secret trusts
/// it. So while a root is being made trusted, the published keys get the new bundle although the others are missing.
fn bundles_only(
    input: &Input,
    state: &State,
    sources: &Lookup,
    output: &Output,
    fault: Fault,
) -> Result<Rendered, Fault> {
    let authority = |source| state.authorities.get(input.spec.root_of(source)?);
    let is_trusting = output.uses.iter().any(|used| authority(used.source).is_some_and(Authority::is_trusting));
    match with_present_bundles(sources, output) {
        Some(data) if fault.is_pending() && is_trusting => Ok(Rendered::bundles_only(data, fault)),
        _ => Err(fault),
    }
}

/// A trust domain may go on without a member, as after `revoke`. So the bundles of a member's Secret follow its roots
/// even while the Secret has a fault.
fn follow_domain(input: &Input, sources: &Lookup, output: &Output, fault: Fault) -> Result<Rendered, Fault> {
    let is_domain = |source| input.spec.root_of(source).is_some_and(|root| input.follows_others(root));
    if fault.reason == Reason::OverBudget || !output.uses.iter().any(|used| is_domain(used.source)) {
        return Err(fault);
    }
    let is_new = |(key, value): (&String, &Hidden)| output.live.and_then(|live| live.data.get(key)) != Some(value);
    match with_present_bundles(sources, output) {
        Some(data) if data.iter().any(is_new) => Ok(Rendered::bundles_only(data, fault)),
        _ => Err(fault),
    }
}

/// The published keys, with the bundles among them brought up to date. `None` if one of those keys is gone.
fn with_present_bundles(sources: &Lookup, output: &Output) -> Option<Fields> {
    let mut data = published_keys(output, output.mark.as_ref()?.keys.iter())?;
    for used in output.uses.iter().filter(|used| used.access == Access::Copy(CA_CRT)) {
        if let Some(published) = used.key.as_ref().and_then(|key| data.get_mut(key))
            && let Ok(bundle) = sources.field(used.source, CA_CRT)
        {
            *published = bundle;
        }
    }
    Some(data)
}
