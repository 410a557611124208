//! Finds the workloads of a render, the Secrets that they use, and the restarts that they need.

use crate::manifests::report::Report;
use std::collections::BTreeSet;

use super::{
    checksums::{Checksum, ChecksumFinder},
    renders::Renders,
    secrets::Secret,
};
use crate::{
    api::{RestartSpec, WorkloadKind},
    cluster::workloads::descriptor,
    manifests::{Object, node::Node},
};

/// A field whose path ends like this holds the name of a Secret.
const SECRET_NAME_FIELDS: [&str; 4] = [".secretName", ".secretKeyRef.name", ".secretRef.name", ".secret.name"];

/// An object of a kind that the controller can restart.
pub struct Workload<'a> {
    pub object: &'a Object,
    kind: WorkloadKind,
    namespace: &'a str,
    /// The names of the Secrets that its pod template refers to.
    used_secrets: BTreeSet<&'a str>,
    checksums: Vec<Checksum<'a>>,
}

/// Returns the workloads in the order of their kinds, namespaces and names.
pub fn find_workloads<'a>(renders: &Renders<'a>, secrets: &[Secret<'a>], report: &mut Report) -> Vec<Workload<'a>> {
    let checksum_finder = ChecksumFinder::new(renders, secrets);
    let mut workloads = Vec::new();
    for object in renders.first {
        let Some(kind) = workload_kind(object) else { continue };
        let used_secrets = referenced_secrets(object.root.at("spec.template.spec"));
        let checksums = checksum_finder.find(object, &used_secrets, report);
        workloads.push(Workload { object, kind, namespace: renders.namespace_of(object), used_secrets, checksums });
    }
    workloads.sort_by_key(|workload| workload.object.id());
    workloads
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

impl<'a> Workload<'a> {
    pub fn uses(&self, secret: &Secret) -> bool {
        secret.namespace == self.namespace && self.used_secrets.contains(secret.name())
    }

    /// Returns the keys of the annotations that are a checksum of any of these Secrets.
    pub fn checksum_annotations_of(&self, secrets: &[&Secret]) -> Vec<&'a str> {
        let names = self.names_in_own_namespace(secrets);
        let checksums = self.checksums.iter().filter(|checksum| !checksum.secrets.is_disjoint(&names));
        checksums.map(|checksum| checksum.annotation).collect()
    }

    /// Returns the entry of `restart` that does what the workload's checksums of these Secrets did, if it has any.
    pub fn restart_in_place_of_checksums(&self, secrets: &[&Secret]) -> Option<RestartSpec> {
        let names = self.names_in_own_namespace(secrets);
        let checksummed: BTreeSet<_> = names.iter().copied().filter(|name| self.has_checksum_of(name)).collect();
        if checksummed.is_empty() {
            return None;
        }
        let mut spec = self.default_restart();
        // A list of Secrets replaces the default, so it must also have those that the pod template refers to.
        if !checksummed.is_subset(&self.used_secrets) {
            let listed =
                names.into_iter().filter(|name| checksummed.contains(name) || self.used_secrets.contains(name));
            spec.secrets = Some(listed.map(String::from).collect());
        }
        Some(spec)
    }

    /// Returns the entry that restarts the workload when a Secret changes that its pod template refers to.
    pub fn default_restart(&self) -> RestartSpec {
        RestartSpec { kind: Some(self.kind), name: Some(self.object.name().into()), selector: None, secrets: None }
    }

    fn has_checksum_of(&self, secret_name: &str) -> bool {
        self.checksums.iter().any(|checksum| checksum.secrets.contains(secret_name))
    }

    fn names_in_own_namespace<'s>(&self, secrets: &[&Secret<'s>]) -> BTreeSet<&'s str> {
        secrets.iter().filter(|secret| secret.namespace == self.namespace).map(|secret| secret.name()).collect()
    }
}
