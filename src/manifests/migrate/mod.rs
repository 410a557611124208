//! Turns the renders of a chart into a kustomize Component that replaces the chart's Secrets.
//!
//! A value that differs between the renders *varies*: the chart generates it, so a SecretSource will generate it
//! instead. Any other value is *fixed*, and goes to Vault unless it is configuration. With only one render, every value
//! is fixed.
//!
//! [`migrate`] runs these steps:
//!
//! 1. [`convert`] turns the objects of other operators into SecretSources.
//! 2. [`collect`] picks the Secrets that can be replaced, and finds the [`draws`] of each key. [`configuration`] leaves
//!    those to the chart that hold no secret, and [`variable_secrets`] adds one for the passwords in a container's `env`.
//! 3. [`previous`] carries over what the Component of an earlier run decided.
//! 4. [`recognise`] finds a *recipe* for each key, which says how to make its value from sources. It *drafts* those
//!    sources on the way; a draft is a source that has no name yet. [`pki`] drafts those of keys and certificates, and
//!    [`sops_values`] that of a helm-secrets file.
//! 5. [`variables`] finds the environment variables that repeat a key. [`workloads`] finds what uses the Secrets, and
//!    the [`checksums`] and [`rollers`] that restart it.
//! 6. [`group`] puts Secrets that share a source together, and [`names`] names each group and its sources.
//! 7. [`manifest`] writes one SecretSource for each group, or reports why the group must stay as it is.
//!    [`previous::continuity`] reports each value of the previous Component that would not stay.
//! 8. Patches take the replaced Secrets, trust bundles, checksums and variables out of the render.
//! 9. [`leftovers`] reports the secret material and the varying fields that remain.
//!
//! The result is a [`Migration`]. [`files`], [`summary`] and [`steps`] turn it into text. Nothing here writes to the
//! disk, runs a program or talks to Vault; the command does that.

mod adoption;
mod checksums;
mod collect;
mod commands;
mod configuration;
mod draws;
mod fields;
mod files;
mod group;
mod known;
mod leftovers;
mod manifest;
mod metadata;
mod names;
mod needles;
mod options;
mod patches;
mod pki;
mod previous;
mod recipe;
mod recognise;
mod renders;
mod rollers;
mod secrets;
mod sensitive;
mod sops_values;
mod sources;
mod spec;
mod steps;
mod stray_secrets;
mod summary;
mod sync_order;
#[cfg(test)]
mod tests;
mod text_digests;
mod times;
mod tool;
mod variable_secrets;
mod variables;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use self::{
    commands::{VaultReads, vault_reads},
    group::Group,
    leftovers::Patched,
    manifest::ManifestWriter,
    needles::Needles,
    previous::continuity::{self, MovedValues},
    rollers::RollerFinder,
    secrets::ReplacedSecrets,
    sensitive::SensitiveValues,
    sources::Sources,
    sync_order::SyncOrder,
    workloads::Workloads,
};
pub use self::{
    files::{ComponentFile, DUMMY_VALUES, HEADER, HELM_PLUGIN, KUSTOMIZATION, POST_RENDERER, SOURCES},
    options::Options,
    renders::{RENDER_COUNTS, Renders},
    sops_values::SopsValues,
    steps::Invocation,
    tool::Tool,
};
use super::{
    Component, Object,
    bundles::find_bundles,
    convert::{Estate, Step, convert},
    json_patch::FieldPatch,
    patch::Patch,
    report::Report,
};
use crate::material::Fields;

pub struct Migration<'a> {
    /// The objects that the Component adds.
    manifests: Vec<Value>,
    patches: Vec<Patch<'a>>,
    field_patches: Vec<FieldPatch<'a>>,
    /// The first render.
    first: &'a [Object],
    sops: Option<&'a SopsValues>,
    options: &'a Options,
    tool: Tool,
    /// What the chart's SecretSources read from Vault, by their namespace.
    vault_reads: BTreeMap<String, VaultReads>,
    /// What the user must do beside deploying the Component, such as taking Secrets over from other operators.
    hand_over: Vec<Step>,
    converts_objects: bool,
    /// The values that Vault must hold, by path.
    pub stored: BTreeMap<String, Fields>,
    /// The path and the field of each stored value that holds a salted hash or a time. Such a value differs in every
    /// run, and the one that an earlier run stored is just as good.
    pub salted: BTreeSet<(String, String)>,
    pub moved: MovedValues,
    /// With more renders, the Component might come out in another way.
    pub needs_more_renders: bool,
    /// Lines that tell the user what becomes of each key.
    pub summary: Vec<String>,
    pub report: Report,
}

/// `previous` is the Component that this one succeeds. Its names are kept, because the controller finds a source's
/// state by name. An error means that an option does not fit the render.
pub fn migrate<'a>(
    renders: &'a Renders,
    sops: Option<&'a SopsValues>,
    previous: Option<&Component>,
    options: &'a Options,
) -> Result<Migration<'a>, String> {
    let first = renders.first.as_slice();
    options.check_named_keys(&renders.secrets())?;
    options.check_kept_fields(first)?;
    let mut field_patches = Vec::new();
    for fix in &options.fix {
        field_patches.extend(fields::fix_patches(fix, first)?);
    }
    let tool = options.tool.or_else(|| Tool::shown_by(first)).unwrap_or(Tool::Helm);

    let estate = Estate { objects: first, namespace: &options.namespace, existing: options.existing, previous };
    let mut conversion = convert(&estate);
    let mut report = std::mem::take(&mut conversion.report);

    let mut secrets = collect::replaceable_secrets(renders, &conversion, options, &mut report);
    variable_secrets::add_secrets(renders, &mut secrets, previous, options);
    let sensitive = SensitiveValues::of(secrets.iter().flat_map(|secret| &secret.keys));
    let mut patches = configuration::leave_to_chart(&mut secrets, &sensitive, previous, &mut report);
    previous::carry_over(&mut secrets, previous, options, &mut report);

    let mut sources = Sources::new(options);
    if let Some(sops) = sops {
        sops.draft_source(renders, &mut sources);
    }
    let bundles: Vec<_> = first.iter().flat_map(find_bundles).collect();
    let recognised =
        recognise::find_recipes(&mut secrets, &bundles, renders, &sensitive, sources, options, &mut report);
    if let Some(sops) = sops {
        sops.verify_recipes(&mut secrets, &recognised.sources, &mut report);
    }

    let variables = variables::find_variables(renders, &secrets, previous);
    let roller_finder = RollerFinder { renders, sensitive: &sensitive, options };
    let workloads = Workloads::find(renders, &secrets, &variables, &roller_finder, &mut report);
    let sync_order = SyncOrder::new(renders, &variables, tool);
    let writer = ManifestWriter { renders, workloads: &workloads, sync_order: &sync_order, sops, options };
    let mut manifests = Vec::new();
    let mut migrated = Vec::new();
    let mut moved = MovedValues::new();
    for group in group::group_secrets(&secrets, &recognised, previous) {
        if let Some(manifest) = writer.secret_source(&group, &mut moved, &mut report) {
            manifests.push(manifest);
            migrated.push(group);
        }
    }
    manifest::report_name_clashes(&migrated, &conversion.resources, &mut report);
    let converts_objects = !conversion.resources.is_empty();
    manifests.append(&mut conversion.resources);
    let mut hand_over = std::mem::take(&mut conversion.hand_over);
    if let Some(sops) = sops {
        hand_over.extend(sops.key_steps(&migrated));
    }
    if options.existing {
        hand_over.extend(adoption::keep_live_draws(&migrated));
    }

    let replaced_secrets: Vec<_> = migrated.iter().flat_map(|group| &group.secrets).copied().collect();
    let replaced = ReplacedSecrets::new(&replaced_secrets);
    if let Some(previous) = previous {
        continuity::find_unreplaced(renders, &replaced, &conversion, previous, &mut report);
        continuity::find_dropped_keys(renders, &replaced_secrets, previous, &mut report);
        continuity::find_unpatched_variables(renders, &variables, previous, &mut report);
    }
    let is_replaced = |object: &Object, name: &str| replaced.contains(renders.namespace_of(object), name);
    let rendered = secrets.iter().filter(|secret| secret.is_rendered && is_replaced(secret.object, secret.name()));
    patches.extend(rendered.map(|secret| Patch::delete(secret.object)));
    patches.extend(patches::remove_bundles(&migrated, renders));
    patches.extend(workloads.remove_checksums_and_rollers(
        renders,
        &replaced,
        &roller_finder,
        &field_patches,
        &mut report,
    ));
    patches.extend(sync_order.move_hooks(&migrated, &mut report));
    patches.append(&mut conversion.patches);
    let mut summary: Vec<_> = migrated.iter().flat_map(summary::summarise).collect();
    for variable in variables.iter().filter(|variable| is_replaced(variable.object, variable.secret_name)) {
        field_patches.push(variable.patch());
        summary.push(variable.to_string());
    }
    summary.append(&mut conversion.summary);

    let patched = Patched::new(&patches, &field_patches, &conversion);
    let needles = Needles::new(&replaced_secrets, &recognised.sources, sops);
    leftovers::report_leftovers(renders, &patched, &needles, options, &mut report);
    if let Some(sops) = sops {
        sops.verify_objects(renders, &patched, &mut report);
    }
    report.sort_and_deduplicate();

    Ok(Migration {
        manifests,
        patches,
        field_patches,
        first,
        sops,
        options,
        tool,
        vault_reads: vault_reads(&migrated),
        hand_over,
        converts_objects,
        stored: migrated.iter().flat_map(Group::values_to_store).collect(),
        salted: recognised.sources.salted_fields(),
        moved,
        needs_more_renders: recognised.sources.needs_more_renders,
        summary,
        report,
    })
}
