//! Finds the workloads of a render, the Secrets that they use, and the restarts that they need.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    checksums::{Checksum, ChecksumFinder},
    renders::Renders,
    rollers::{MetadataEntry, POD_ANNOTATIONS, RollerFinder, removal},
    secrets::{ReplacedSecrets, Secret},
    variables::Variable,
};
use crate::{
    api::{RestartSpec, WorkloadKind},
    cluster::workloads::descriptor,
    manifests::{Object, json_patch::FieldPatch, node::Node, patch::Patch, report::Report},
};

/// A field whose path ends like this holds the name of a Secret.
const SECRET_NAME_FIELDS: [&str; 4] = [".secretName", ".secretKeyRef.name", ".secretRef.name", ".secret.name"];

/// An object of a kind that the controller can restart.
pub struct Workload<'a> {
    pub object: &'a Object,
    kind: WorkloadKind,
    namespace: &'a str,
    /// The names of the Secrets that its pod template refers to, once it is patched.
    used_secrets: BTreeSet<&'a str>,
    /// The names of the Secrets for whose change the chart replaced its Pods.
    watched_secrets: BTreeSet<&'a str>,
    checksums: Vec<Checksum<'a>>,
}

pub struct Workloads<'a> {
    /// They are in the order of their kinds, namespaces and names.
    all: Vec<Workload<'a>>,
    /// The indices of the workloads that use or watch a Secret, by its namespace and name.
    by_secret: BTreeMap<(&'a str, &'a str), Vec<usize>>,
}

impl<'a> Workloads<'a> {
    pub fn find(
        renders: &'a Renders,
        secrets: &[Secret<'a>],
        variables: &[Variable<'a>],
        roller_finder: &RollerFinder,
        report: &mut Report,
    ) -> Self {
        let mut patched_in = BTreeMap::<_, BTreeSet<_>>::new();
        for variable in variables {
            patched_in.entry(variable.object.id()).or_default().insert(variable.secret_name);
        }
        let checksum_finder = ChecksumFinder::new(renders, secrets);
        let mut all = Vec::new();
        for object in &renders.first {
            let Some(kind) = workload_kind(object) else { continue };
            let mut used_secrets = referenced_secrets(object.root.at("spec.template.spec"));
            let checksums = checksum_finder.find(object, &used_secrets, report);
            let mut watched_secrets = patched_in.remove(&object.id()).unwrap_or_default();
            used_secrets.extend(&watched_secrets);
            watched_secrets.extend(checksums.iter().flat_map(|checksum| &checksum.secrets));
            let rollers = roller_finder.find(object);
            if rollers.iter().any(|roller| roller.mapping.starts_with("spec.") && !is_checksum(roller, &checksums)) {
                watched_secrets.extend(&used_secrets);
            }
            let namespace = renders.namespace_of(object);
            all.push(Workload { object, kind, namespace, used_secrets, watched_secrets, checksums });
        }
        all.sort_by_key(|workload| workload.object.id());

        let mut by_secret = BTreeMap::<_, Vec<_>>::new();
        for (index, workload) in all.iter().enumerate() {
            for name in workload.used_secrets.union(&workload.watched_secrets) {
                by_secret.entry((workload.namespace, *name)).or_default().push(index);
            }
        }
        Self { all, by_secret }
    }

    /// Returns the workloads that use or watch any of the Secrets.
    pub fn related_to(&self, secrets: &[&Secret]) -> Vec<&Workload<'a>> {
        let lists = secrets.iter().filter_map(|secret| self.by_secret.get(&(secret.namespace, secret.name())));
        BTreeSet::from_iter(lists.flatten()).into_iter().map(|index| &self.all[*index]).collect()
    }

    /// Makes one patch for each object that has a roller, or a checksum of a replaced Secret. A checksum of Secrets that
    /// all stay does stay too.
    pub fn remove_checksums_and_rollers(
        &self,
        renders: &'a Renders,
        replaced: &ReplacedSecrets,
        roller_finder: &RollerFinder,
        fixes: &[FieldPatch],
        report: &mut Report,
    ) -> Vec<Patch<'a>> {
        let checksums: BTreeMap<_, _> = self.all.iter().map(|w| (w.object.id(), w.checksums.as_slice())).collect();
        let mut patches = Vec::new();
        for object in renders.first.iter().filter(|object| !object.is_secret() && !object.is_helm_test()) {
            let checksums = checksums.get(&object.id()).copied().unwrap_or_default();
            let mut entries = roller_finder.find(object);
            let is_fixed = |path: String| fixes.iter().any(|fix| fix.object.id() == object.id() && fix.path == path);
            entries.retain(|roller| !is_checksum(roller, checksums) && !is_fixed(roller.path()));
            for roller in &entries {
                let message =
                    "differs in each render, so it is removed; an upgrade no longer replaces Pods because of it";
                report.note_at(object, &roller.path(), message);
            }
            let is_replaced = |name: &&str| replaced.contains(renders.namespace_of(object), name);
            let of_replaced = checksums.iter().filter(|checksum| checksum.secrets.iter().any(is_replaced));
            entries.extend(
                of_replaced.map(|checksum| MetadataEntry { mapping: POD_ANNOTATIONS, key: checksum.annotation }),
            );
            patches.extend(removal(object, &entries));
        }
        patches
    }
}

fn is_checksum(roller: &MetadataEntry, checksums: &[Checksum]) -> bool {
    roller.mapping == POD_ANNOTATIONS && checksums.iter().any(|checksum| checksum.annotation == roller.key)
}

fn workload_kind(object: &Object) -> Option<WorkloadKind> {
    WorkloadKind::ALL.iter().copied().find(|kind| object.is(descriptor(*kind).resource.group, kind.name()))
}

/// Returns the names of the Secrets that a pod spec refers to. `spec` may also be anything that holds a pod spec.
pub fn referenced_secrets(spec: &Node) -> BTreeSet<&str> {
    let mut names = BTreeSet::new();
    spec.walk(&mut |path, node| {
        if let Some(name) = node.text()
            && SECRET_NAME_FIELDS.iter().any(|ending| path.ends_with(ending))
        {
            names.insert(name);
        }
    });
    names
}

impl Workload<'_> {
    pub fn uses(&self, secret: &Secret) -> bool {
        secret.namespace == self.namespace && self.used_secrets.contains(secret.name())
    }

    /// Returns the entry of `restart` that replaces the Pods when the chart did, if it did for any of these Secrets.
    pub fn restart_in_place_of_chart(&self, secrets: &[&Secret]) -> Option<RestartSpec> {
        let in_namespace = secrets.iter().filter(|secret| secret.namespace == self.namespace);
        let names: BTreeSet<_> = in_namespace.map(|secret| secret.name()).collect();
        let watched: BTreeSet<_> = names.iter().copied().filter(|name| self.watched_secrets.contains(name)).collect();
        if watched.is_empty() {
            return None;
        }
        let mut spec = self.default_restart();
        // A list of Secrets replaces the default, so it must also have those that the pod template refers to.
        if !watched.is_subset(&self.used_secrets) {
            let listed = names.into_iter().filter(|name| watched.contains(name) || self.used_secrets.contains(name));
            spec.secrets = Some(listed.map(String::from).collect());
        }
        Some(spec)
    }

    /// Returns the entry that restarts the workload when a Secret changes that its pod template refers to.
    pub fn default_restart(&self) -> RestartSpec {
        RestartSpec { kind: Some(self.kind), name: Some(self.object.name().into()), selector: None, secrets: None }
    }
}
