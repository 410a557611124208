//! Writes the SecretSource of one group, or reports why the group cannot have one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    adoption::unadoptable_keys,
    group::{Group, RecognisedKey},
    options::Options,
    previous::continuity::{MovedValues, compare_keys},
    renders::Renders,
    sops_values::SopsValues,
    spec::build_spec,
    sync_order::SyncOrder,
    text_digests::text_digests,
    workloads::Workloads,
};
use crate::{
    api::SecretSourceSpec,
    manifests::{
        component::{SOPS_FILE_ANNOTATION, TEXT_ANNOTATION, UNOWNED_ANNOTATION},
        emit::prune,
        report::Report,
    },
};

const NOT_ADOPTABLE: &str = "has a generated part that cannot be read back from it, so a live value cannot be adopted; \
    for a running release, set the live value in the chart's values, or make the whole key one password with \
    --generate; if the release has moved already, leave out --existing";

/// What the SecretSources of all groups are made with.
pub struct ManifestWriter<'a> {
    pub renders: &'a Renders,
    pub workloads: &'a Workloads<'a>,
    pub sync_order: &'a SyncOrder<'a>,
    pub sops: Option<&'a SopsValues>,
    pub options: &'a Options,
}

impl ManifestWriter<'_> {
    /// Returns `None` if the group's Secrets must stay as they are. Either all of them are replaced or none is, because
    /// otherwise they would disagree about the values that they share.
    pub fn secret_source(&self, group: &Group, moved: &mut MovedValues, report: &mut Report) -> Option<Value> {
        // These notes are about the new SecretSource, so they are reported only if it is written.
        let mut spec_report = Report::default();
        let spec = build_spec(group, self.workloads, self.renders, self.options, &mut spec_report);
        if let Err(why) = check_migratable(group, &spec, self.options, report) {
            // A Secret that has a problem of its own, and takes no other with it, needs no second one.
            let is_reported =
                matches!(group.secrets.as_slice(), [only] if only.keys.iter().any(|key| key.recipe.is_none()));
            for secret in group.secrets.iter().filter(|_| !is_reported) {
                report.problem(secret.object, format!("is left as it is, because {why}"));
            }
            return None;
        }
        compare_keys(group, &spec, moved, report);
        report.notes.extend(spec_report.notes);
        for RecognisedKey { secret, key, .. } in unadoptable_keys(group).into_iter().filter(|key| !key.secret.is_new) {
            report.note_at(secret.object, &key.entry.field, NOT_ADOPTABLE);
        }

        let annotations = self.annotations(group, report);
        let mut spec = serde_json::to_value(spec).ok()?;
        prune(&mut spec);
        let metadata = json!({"name": group.name, "namespace": group.namespace, "annotations": annotations});
        Some(json!({"apiVersion": "secretsource.dev/v1", "kind": "SecretSource", "metadata": metadata, "spec": spec}))
    }

    fn annotations(&self, group: &Group, report: &mut Report) -> Value {
        let mut annotations = self.sync_order.annotations(group, report);
        let unowned = group.recognised_keys().into_iter().filter(|found| found.key.is_unowned);
        let unowned =
            unowned.map(|RecognisedKey { secret, key, .. }| format!("{}/{}", secret.name(), key.name)).collect();
        for (name, entries) in
            [(UNOWNED_ANNOTATION, unowned), (TEXT_ANNOTATION, text_digests(group, self.options, report))]
        {
            if !entries.is_empty() {
                annotations[name] = entries.join(",").into();
            }
        }
        if let Some(sops) = self.sops.filter(|_| group.reads_sops_file()) {
            annotations[SOPS_FILE_ANNOTATION] = sops.path.as_str().into();
        }
        annotations
    }
}

/// Reports each group whose SecretSource has the name of a converted one.
pub fn report_name_clashes(groups: &[Group], converted: &[Value], report: &mut Report) {
    let secret_sources = converted.iter().filter(|resource| resource["kind"] == "SecretSource");
    let metadata = secret_sources.map(|resource| &resource["metadata"]);
    let taken: BTreeSet<_> =
        metadata.map(|metadata| (metadata["namespace"].as_str(), metadata["name"].as_str())).collect();
    for group in groups.iter().filter(|group| taken.contains(&(Some(group.namespace), Some(&group.name)))) {
        let message =
            format!("needs the SecretSource {}, and so does a converted object; rename one of them", group.name);
        group.secrets.iter().for_each(|secret| report.conflict(secret.object, &message));
    }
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
