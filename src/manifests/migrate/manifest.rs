//! Writes the SecretSource of one group, or reports why the group cannot have one.

use crate::manifests::report::Report;
use serde_json::{Value, json};

use super::{
    group::{Group, RecognisedKey},
    options::Options,
    previous::continuity::{MovedValues, compare_keys},
    recipe::Reference,
    renders::Renders,
    spec::build_spec,
    sync_order::{SYNC_WAVE, report_early_hooks, sync_wave},
    workloads::Workload,
};
use crate::{
    api::{CA_CRT, PUBLIC, SecretSourceSpec},
    manifests::{component::UNOWNED_ANNOTATION, emit::prune},
};

const NOT_ADOPTABLE: &str = "has a generated part that no key holds by itself, so a live value cannot be adopted; \
    for a running release, set the live value in the chart's values, or make the whole key one password with \
    --generate; if the release has moved already, leave out --existing";

/// Returns `None` if the group's Secrets must stay as they are. Either all of them are replaced or none is, because
/// otherwise they would disagree about the values that they share.
pub fn secret_source(
    group: &Group,
    workloads: &[Workload],
    renders: &Renders,
    options: &Options,
    moved: &mut MovedValues,
    report: &mut Report,
) -> Option<Value> {
    // These notes are about the new SecretSource, so they are reported only if it is written.
    let mut spec_report = Report::default();
    let spec = build_spec(group, workloads, renders, options, &mut spec_report);
    if let Err(why) = check_migratable(group, &spec, options, report) {
        for secret in &group.secrets {
            report.problem(secret.object, format!("is left as it is, because {why}"));
        }
        return None;
    }
    compare_keys(group, &spec, moved, report);
    report.notes.extend(spec_report.notes);
    for RecognisedKey { secret, key, .. } in unadoptable_keys(group).into_iter().filter(|key| !key.secret.is_new) {
        report.note_at(secret.object, &key.entry.field, NOT_ADOPTABLE);
    }
    report_early_hooks(&group.secrets, renders, options, report);

    let mut spec = serde_json::to_value(spec).ok()?;
    prune(&mut spec);
    let metadata = json!({"name": group.name, "namespace": group.namespace, "annotations": annotations(group)});
    Some(json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": metadata, "spec": spec}))
}

/// An error completes the sentence "The Secret is left as it is, because ...".
fn check_migratable(
    group: &Group,
    spec: &SecretSourceSpec,
    options: &Options,
    report: &mut Report,
) -> Result<(), String> {
    for secret in &group.secrets {
        if secret.keys.iter().any(|key| key.recipe.is_none()) {
            return Err(format!("of the problem in {}", secret.object));
        }
    }
    if group.secrets.iter().any(|secret| secret.namespace != group.namespace) {
        let why =
            "it shares a generated value across namespaces; publish that in one, and copy it with a `secret` source";
        return Err(why.into());
    }
    // A Secret that the previous Component lacks may be live too, if that run had a problem with it.
    let unadoptable = unadoptable_keys(group);
    if options.existing && !unadoptable.is_empty() {
        for RecognisedKey { secret, key, .. } in unadoptable {
            report.problem_at(secret.object, &key.entry.field, NOT_ADOPTABLE);
        }
        return Err("a live value could not be kept".into());
    }
    match spec.validate(&group.name).first() {
        Some(invalid) => Err(format!("its SecretSource would be invalid: {invalid}")),
        None => Ok(()),
    }
}

/// Returns the keys whose live value would change when the controller takes over. The controller adopts a generated
/// field from a key that is an exact copy of it, so it cannot adopt one that appears only in templates.
fn unadoptable_keys<'a>(group: &Group<'a>) -> Vec<RecognisedKey<'a>> {
    let mut keys = group.recognised_keys();
    let copied: Vec<_> = keys.iter().filter_map(|key| key.recipe.copied_field()).collect();
    let is_lost = |reference: &Reference| {
        // These two fields are public, and follow from the source's other fields.
        let is_derived = [CA_CRT, PUBLIC].contains(&reference.field.as_str());
        let is_copied = copied.iter().any(|copy| copy.source == reference.source && copy.field == reference.field);
        group.is_generated(reference) && !is_derived && !is_copied
    };
    keys.retain(|key| key.recipe.references().any(is_lost));
    keys
}

fn annotations(group: &Group) -> Value {
    let mut annotations = json!({SYNC_WAVE: sync_wave(group).to_string()});
    let mut unowned = Vec::new();
    for RecognisedKey { secret, key, .. } in group.recognised_keys() {
        if key.is_unowned {
            unowned.push(format!("{}/{}", secret.name(), key.name));
        }
    }
    if !unowned.is_empty() {
        annotations[UNOWNED_ANNOTATION] = unowned.join(",").into();
    }
    annotations
}
