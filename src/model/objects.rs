//! The names of a SecretSource and of the objects around it.

use std::{collections::BTreeSet, fmt, sync::Arc};

use super::digests;
use crate::api::{
    Fetched, Role, STATE_SUFFIX, SecretRef, SecretSourceSpec, TargetKind, TargetShape, TargetSpec, WorkloadKind,
};

/// A SecretSource, by name: one that is deleted and created again is the same owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Owner {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    pub fn object(&self, kind: Kind, name: &str) -> ObjectRef {
        ObjectRef { kind, namespace: self.namespace.clone(), name: name.into() }
    }

    pub fn state_secret(&self) -> ObjectRef {
        const LONGEST: usize = 253 - STATE_SUFFIX.len();
        /// A name that is too long is cut here, which leaves room for a dash and the owner's id.
        const CUT: usize = LONGEST - 17;
        let name = match self.name.get(..CUT) {
            Some(start) if self.name.len() > LONGEST => {
                format!("{}-{}{STATE_SUFFIX}", start.trim_end_matches('.'), digests::owner_id(self))
            }
            _ => format!("{}{STATE_SUFFIX}", self.name),
        };
        self.object(Kind::Secret, &name)
    }

    pub fn source_secret(&self, source: &SecretRef) -> ObjectRef {
        ObjectRef::new(Kind::Secret, source.namespace.as_deref().unwrap_or(&self.namespace), &source.name)
    }

    /// The Secret of each `secret` source.
    pub fn source_secrets(&self, spec: &SecretSourceSpec) -> impl Iterator<Item = ObjectRef> {
        spec.sources.values().filter_map(|source| match source.role() {
            Role::Fetched(Fetched::Secret(secret)) => Some(self.source_secret(secret)),
            _ => None,
        })
    }

    pub fn target(&self, target: &TargetSpec) -> ObjectRef {
        let namespace = match target.kind.shape() {
            TargetShape::Keys => target.namespace.as_deref().unwrap_or(&self.namespace),
            TargetShape::Webhooks | TargetShape::Single => "",
        };
        ObjectRef::new(Kind::Target(target.kind), namespace, &target.name)
    }

    /// Every object that a spec names, apart from the state.
    pub fn objects(&self, spec: &SecretSourceSpec) -> BTreeSet<ObjectRef> {
        let outputs = spec.outputs();
        let outputs = outputs.iter().map(|secret| self.object(Kind::Secret, secret.name(&self.name)));
        let inputs = self.source_secrets(spec);
        let targets = spec.ca_bundles.iter().map(|target| self.target(target));
        let workloads = spec.restart.iter().map(|restart| self.object(Kind::Workload(restart.kind), &restart.name));
        outputs.chain(inputs).chain(targets).chain(workloads).collect()
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Secret,
    Target(TargetKind),
    Workload(WorkloadKind),
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::Target(kind) => kind.name(),
            Self::Workload(kind) => kind.name(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    /// Empty for a cluster-scoped kind.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl ObjectRef {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name(), self.namespace, self.name)
    }
}
