//! Turns one or two renders of a chart into a kustomize Component that replaces the chart's Secrets.
//!
//! A value that differs between the two renders *varies*: the chart generates it, so a SecretSource will generate it
//! instead. Any other value is *fixed*, and goes to Vault. With only one render, every value is fixed.
//!
//! [`migrate`] runs these steps:
//!
//! 1. [`collect`] picks the Secrets that can be replaced, and pairs each key with its value in both renders.
//! 2. [`previous`] carries over what the Component of an earlier run decided.
//! 3. [`recognise`] finds a *recipe* for each key, which says how to make its value from sources. It *drafts* those
//!    sources on the way; a draft is a source that has no name yet. [`pki`] drafts those of keys and certificates.
//! 4. [`workloads`] finds what uses the Secrets, and [`checksums`] the annotations that restart it when they change.
//! 5. [`group`] puts Secrets that share a source together, and [`names`] names each group and its sources.
//! 6. [`manifest`] writes one SecretSource for each group, or reports why the group must stay as it is.
//!    [`previous::continuity`] reports each value of the previous Component that would not stay.
//! 7. [`patches`] removes the replaced Secrets, trust bundles and checksums from the render.
//! 8. [`leftovers`] reports the secret material and the varying fields that remain.
//!
//! The result is a [`Migration`]. [`files`], [`summary`] and [`steps`] turn it into text. Nothing here writes to the
//! disk or talks to Vault; the command does that.

mod checksums;
mod collect;
mod files;
mod group;
mod leftovers;
mod manifest;
mod metadata;
mod names;
mod options;
mod patches;
mod pki;
mod previous;
mod recipe;
mod recognise;
mod renders;
mod secret_heuristics;
mod secrets;
mod sources;
mod spec;
mod steps;
mod summary;
mod sync_order;
#[cfg(test)]
mod tests;
mod workloads;

use crate::manifests::patch::Patch;
use crate::manifests::report::Report;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

pub use self::{
    files::{ComponentFile, HEADER, HELM_PLUGIN, KUSTOMIZATION, POST_RENDERER, SOURCES},
    options::Options,
};
use self::{
    previous::continuity::{self, MovedValues},
    renders::Renders,
};
use super::{
    Component, Object,
    bundles::find_bundles,
    convert::{Estate, Step, convert},
};
use crate::material::Fields;

pub struct Migration<'a> {
    /// The SecretSources.
    manifests: Vec<Value>,
    patches: Vec<Patch<'a>>,
    /// The first render.
    first: &'a [Object],
    options: &'a Options,
    /// The values that Vault must hold, by path.
    pub stored: BTreeMap<String, Fields>,
    /// The path and the field of each stored value that holds a salted hash. Such a value differs in every run, and
    /// the one that an earlier run stored is just as good.
    pub salted: BTreeSet<(String, String)>,
    pub moved: MovedValues,
    /// Lines that tell the user what becomes of each key.
    pub summary: Vec<String>,
    /// What the user must do to take Secrets over from other operators.
    hand_over: Vec<Step>,
    pub report: Report,
}

/// `previous` is the Component that this one succeeds. Its names are kept, because the controller finds a source's
/// state by name. An error means that an option does not fit the render.
pub fn migrate<'a>(
    first: &'a [Object],
    second: Option<&'a [Object]>,
    previous: Option<&Component>,
    options: &'a Options,
) -> Result<Migration<'a>, String> {
    let renders = Renders::new(first, second, &options.namespace);
    options.check_named_keys(&renders.secrets())?;
    let estate = Estate { objects: first, namespace: &options.namespace, existing: options.existing, previous };
    let mut conversion = convert(&estate);
    let mut report = std::mem::take(&mut conversion.report);

    let mut secrets = collect::replaceable_secrets(&renders, &conversion, options, &mut report);
    previous::carry_over(&mut secrets, previous, options, &mut report);
    let bundles: Vec<_> = first.iter().flat_map(find_bundles).collect();
    let recognised = recognise::find_recipes(&mut secrets, &bundles, &renders, options, &mut report);
    let workloads = workloads::find_workloads(&renders, &secrets, &mut report);

    let mut manifests = Vec::new();
    let mut migrated = Vec::new();
    let mut moved = MovedValues::new();
    for group in group::group_secrets(&secrets, &recognised, previous) {
        if let Some(manifest) = manifest::secret_source(&group, &workloads, &renders, options, &mut moved, &mut report)
        {
            manifests.push(manifest);
            migrated.push(group);
        }
    }

    let replaced: Vec<_> = migrated.iter().flat_map(|group| &group.secrets).copied().collect();
    if let Some(previous) = previous {
        continuity::find_unreplaced(&renders, &replaced, previous, &mut report);
        continuity::find_dropped_keys(&renders, previous, &mut report);
    }
    let mut patches = patches::delete_secrets(&replaced, &renders);
    patches.extend(patches::remove_bundles(&migrated, &renders));
    patches.extend(patches::remove_checksums(&workloads, &replaced));
    patches.append(&mut conversion.patches);
    manifests.append(&mut conversion.resources);
    leftovers::report_leftovers(&renders, &patches, &conversion, &replaced, &recognised.sources, &mut report);
    report.sort_and_deduplicate();

    Ok(Migration {
        manifests,
        patches,
        first,
        options,
        stored: migrated.iter().flat_map(|group| group.values_to_store()).collect(),
        salted: recognised.sources.salted_fields(),
        moved,
        summary: migrated.iter().flat_map(summary::summarise).chain(conversion.summary).collect(),
        hand_over: conversion.hand_over,
        report,
    })
}
