//! From one or two renders of a chart to a kustomize Component that replaces its Secrets.
//!
//! `slots` pairs each Secret key with its value in both renders. `values` finds a recipe for each, over
//! `sources` that it drafts on the way. `group` gathers Secrets that share a source into one SecretSource,
//! `leftovers` reports what the patches do not reach, and `files` and `steps` put it all in words.

mod files;
mod group;
mod history;
mod leftovers;
mod metadata;
mod names;
mod order;
mod parts;
mod pki;
mod plugin;
mod random;
mod recognise;
mod restart;
mod slots;
mod sources;
mod steps;
mod summary;
mod telltale;
#[cfg(test)]
mod tests;
mod values;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

pub use self::files::{HEADER, POST_RENDERER};
use self::{group::Group, slots::Secret, sources::Sources};
use super::{
    Component, Finding, Object,
    bundles::{self, Bundle},
    finding::Rule,
    object::Id,
};
use crate::{api::annotations::ALLOW, material::Fields};

pub struct Options {
    pub namespace: String,
    /// Default: `secret/<namespace>`.
    pub vault_prefix: Option<String>,
    pub existing: bool,
    /// Each is `SECRET/KEY`.
    pub generate: Vec<String>,
    pub literal: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    /// Worth knowing.
    pub notes: Vec<Finding>,
    /// What keeps the render from being deterministic, free of secrets, or right.
    pub problems: Vec<Finding>,
}

impl Report {
    fn note(&mut self, object: &Object, field: &str, message: impl Into<String>) {
        self.notes.push(object.finding(Rule::Migration, field, message));
    }

    fn problem(&mut self, object: &Object, field: &str, message: impl Into<String>) {
        self.problems.push(object.finding(Rule::Migration, field, message));
    }
}

struct Renders<'a> {
    first: &'a [Object],
    second: Option<BTreeMap<Id<'a>, &'a Object>>,
    /// Of objects that name none.
    namespace: &'a str,
}

impl<'a> Renders<'a> {
    /// The same object in the second render; itself if there is only one.
    fn twin(&self, object: &'a Object) -> Option<&'a Object> {
        self.second.as_ref().map_or(Some(object), |second| second.get(&object.id()).copied())
    }

    fn namespace_of(&self, object: &'a Object) -> &'a str {
        object.namespace().unwrap_or(self.namespace)
    }
}

/// A change to one rendered object.
struct Patch<'a> {
    object: &'a Object,
    body: Value,
    /// What it removes; empty for the whole object.
    fields: Vec<String>,
}

pub struct Migration<'a> {
    /// The SecretSources.
    manifests: Vec<Value>,
    patches: Vec<Patch<'a>>,
    first: &'a [Object],
    options: &'a Options,
    /// What Vault must hold, by path.
    pub stored: BTreeMap<String, Fields>,
    /// Those of its fields that hold a salted hash, so that what an earlier run stored is as good.
    pub salted: BTreeSet<(String, String)>,
    /// What becomes of each key, for people.
    pub summary: Vec<String>,
    pub report: Report,
}

/// `previous` is the Component that this one succeeds. Its names are kept, since state is found by name.
/// An error is an option that does not fit the render.
pub fn migrate<'a>(
    first: &'a [Object],
    second: Option<&'a [Object]>,
    previous: Option<&Component>,
    options: &'a Options,
) -> Result<Migration<'a>, String> {
    let by_id = |objects: &'a [Object]| objects.iter().map(|object| (object.id(), object)).collect();
    let renders = Renders { first, second: second.map(by_id), namespace: &options.namespace };
    let mut report = Report::default();
    let mut secrets = slots::gather(&renders, options, &mut report)?;
    history::recall(&mut secrets, previous, options, &mut report);
    let bundles: Vec<_> = first.iter().flat_map(bundles::find_bundles).collect();
    let mut sources = Sources::new(options);
    let trust = recognise::recognise(&mut secrets, &bundles, &renders, &mut sources, &mut report);
    let checksums = restart::checksums(&renders, &secrets, &mut report);

    let (manifests, patches, stored, summary) = Default::default();
    let salted = sources.salted();
    let mut migration = Migration { manifests, patches, first, options, stored, salted, summary, report };
    let (mut targets, mut replaced) = (Vec::new(), Vec::new());
    for group in Group::all(&secrets, &sources, &trust, previous) {
        let Some(manifest) = group.manifest(&checksums, &renders, options, &mut migration.report) else { continue };
        migration.manifests.push(manifest);
        migration.summary.extend(group.summary());
        migration.stored.extend(group.stored());
        targets.extend(group.targets.iter().map(|(bundle, _)| (*bundle, group.consent(bundle))));
        replaced.extend(&group.secrets);
    }
    let delete =
        |secret: &&Secret<'a>| Patch { object: secret.object, body: json!({"$patch": "delete"}), fields: vec![] };
    migration.patches.extend(replaced.iter().map(delete));
    migration.patches.extend(first.iter().filter_map(|object| bundle_patch(object, &targets)));
    migration.patches.extend(checksums.iter().filter_map(|workload| workload.patch(&replaced)));
    leftovers::report(&renders, &migration.patches, &replaced, &sources, &mut migration.report);
    for findings in [&mut migration.report.notes, &mut migration.report.problems] {
        findings.sort();
        findings.dedup();
    }
    Ok(migration)
}

/// Takes the bundles out of one object, and lets it consent where it has to.
fn bundle_patch<'a>(object: &'a Object, targets: &[(&Bundle, Option<String>)]) -> Option<Patch<'a>> {
    let here = targets.iter().filter(|(bundle, _)| std::ptr::eq(bundle.object, object));
    let removed: Vec<_> = here.clone().map(|(bundle, _)| *bundle).collect();
    removed.first()?;
    let mut body = bundles::removal_patch(&removed);
    let grants: BTreeSet<_> = here.filter_map(|(_, grant)| grant.as_deref()).collect();
    if !grants.is_empty() {
        let all: Vec<_> = object.annotation(ALLOW).into_iter().chain(grants).collect();
        body["metadata"] = json!({"annotations": {ALLOW: all.join(",")}});
    }
    Some(Patch { object, body, fields: removed.iter().map(|bundle| bundle.field.clone()).collect() })
}
