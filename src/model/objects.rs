//! The names of a SecretSource and of the objects around it.

use std::{collections::BTreeSet, fmt, ops::Deref, sync::Arc};

use super::digests;
use crate::api::{
    BundleKind, ConfigMapRef, Fetched, ObjectInput, RestartSpec, Role, STATE_SUFFIX, SecretRef, SecretSourceSpec,
    TargetKind, TargetShape, TargetSpec, WorkloadKind,
};

/// What one reconcile is for: a SecretSource, or a part of a ClusterSecretSource. It goes by name, so one that is
/// deleted and created again is the same owner.
///
/// It is one pointer, because a dozen tables hold each.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner(Arc<OwnerName>);

impl Deref for Owner {
    type Target = OwnerName;

    fn deref(&self) -> &OwnerName {
        &self.0
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OwnerName {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub kind: OwnerKind,
}

/// A mark spells the last two in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum OwnerKind {
    SecretSource,
    /// A ClusterSecretSource in its home namespace, where it reads its sources and keeps its state.
    Home,
    /// A ClusterSecretSource in one of the namespaces that get its copies.
    Copy,
}

impl Owner {
    pub fn of_kind(kind: OwnerKind, namespace: Arc<str>, name: Arc<str>) -> Self {
        Self(Arc::new(OwnerName { namespace, name, kind }))
    }

    /// A SecretSource.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self::of_kind(OwnerKind::SecretSource, namespace.into(), name.into())
    }

    pub fn home(namespace: &str, name: &str) -> Self {
        Self::of_kind(OwnerKind::Home, namespace.into(), name.into())
    }

    /// The home of the same ClusterSecretSource, whose spec is `spec`.
    pub fn at_home(&self, spec: &SecretSourceSpec) -> Self {
        Self::home(spec.home.as_deref().unwrap_or_default(), &self.name)
    }

    /// The copies of the same ClusterSecretSource in one namespace.
    pub fn copy_in(&self, namespace: &Arc<str>) -> Self {
        Self::of_kind(OwnerKind::Copy, namespace.clone(), self.name.clone())
    }

    /// The kind of the custom resource.
    pub fn resource_kind(&self) -> &'static str {
        match self.kind {
            OwnerKind::SecretSource => "SecretSource",
            OwnerKind::Home | OwnerKind::Copy => "ClusterSecretSource",
        }
    }

    /// The namespace of the custom resource, which is empty for a ClusterSecretSource.
    pub fn resource_namespace(&self) -> &str {
        match self.kind {
            OwnerKind::SecretSource => &self.namespace,
            OwnerKind::Home | OwnerKind::Copy => "",
        }
    }

    /// The custom resource, as a message names it.
    pub fn title(&self) -> String {
        match self.kind {
            OwnerKind::SecretSource => format!("SecretSource {self}"),
            OwnerKind::Home | OwnerKind::Copy => format!("ClusterSecretSource {}", self.name),
        }
    }

    /// Whether an entry of `caBundles` is this owner's to fill.
    pub fn fills(&self, target: &TargetSpec) -> bool {
        match self.kind {
            OwnerKind::SecretSource => true,
            OwnerKind::Home => !target.is_copied(),
            OwnerKind::Copy => target.is_copied(),
        }
    }

    pub fn object(&self, kind: Kind, name: &str) -> ObjectRef {
        let name = if *self.name == *name { self.name.clone() } else { name.into() };
        ObjectRef { kind, namespace: self.namespace.clone(), name }
    }

    /// The same object, with this owner's copy of each name that they have in common.
    pub fn share_names(&self, object: &ObjectRef) -> ObjectRef {
        let share = |ours: &Arc<str>, theirs: &Arc<str>| if ours == theirs { ours.clone() } else { theirs.clone() };
        let (namespace, name) = (share(&self.namespace, &object.namespace), share(&self.name, &object.name));
        ObjectRef { kind: object.kind, namespace, name }
    }

    pub fn state_secret(&self) -> ObjectRef {
        const LONGEST: usize = 253 - STATE_SUFFIX.len();
        /// A name that is too long is cut here, which leaves room for a dash and the owner's id.
        const CUT: usize = LONGEST - 17;
        // No object's name ends with a dash, so a SecretSource in the home cannot have the same state.
        let dash = if self.kind == OwnerKind::SecretSource { "" } else { "-" };
        let name = match self.name.get(..CUT) {
            Some(start) if self.name.len() + dash.len() > LONGEST => {
                format!("{}-{}{STATE_SUFFIX}", start.trim_end_matches('.'), digests::owner_id(self))
            }
            _ => format!("{}{dash}{STATE_SUFFIX}", self.name),
        };
        self.object(Kind::Secret, &name)
    }

    pub fn source_secret(&self, source: &SecretRef) -> ObjectRef {
        ObjectRef::new(Kind::Secret, source.namespace.as_deref().unwrap_or(&self.namespace), &source.name)
    }

    pub fn source_config_map(&self, source: &ConfigMapRef) -> ObjectRef {
        let namespace = source.namespace.as_deref().unwrap_or(&self.namespace);
        ObjectRef::new(Kind::Target(TargetKind::ConfigMap), namespace, &source.name)
    }

    pub fn source_input(&self, input: &ObjectInput) -> ObjectRef {
        let kind = match input.kind {
            BundleKind::Secret => Kind::Secret,
            BundleKind::ConfigMap => Kind::Target(TargetKind::ConfigMap),
        };
        ObjectRef::new(kind, input.namespace.as_deref().unwrap_or(&self.namespace), &input.name)
    }

    /// The Secrets and ConfigMaps that sources read.
    pub fn source_objects(&self, spec: &SecretSourceSpec) -> impl Iterator<Item = ObjectRef> {
        spec.sources.values().flat_map(|source| match source.role() {
            Role::Fetched(Fetched::Secret(secret)) => vec![self.source_secret(secret)],
            Role::Fetched(Fetched::ConfigMap(config_map)) => vec![self.source_config_map(config_map)],
            Role::Fetched(Fetched::Remote(location)) => {
                location.inputs().into_iter().map(|input| self.source_input(input)).collect()
            }
            _ => Vec::new(),
        })
    }

    /// An object that is one of the sources gets no copy written over it.
    pub fn would_copy_over_source(&self, spec: &SecretSourceSpec, object: &ObjectRef) -> bool {
        self.kind == OwnerKind::Copy && self.at_home(spec).source_objects(spec).any(|source| source == *object)
    }

    pub fn target(&self, target: &TargetSpec) -> ObjectRef {
        let namespace = match target.kind.shape() {
            TargetShape::Keys => target.namespace.as_deref().unwrap_or(&self.namespace),
            TargetShape::Webhooks | TargetShape::Single => "",
        };
        ObjectRef::new(Kind::Target(target.kind), namespace, &target.name)
    }

    /// `None` if the entry has a selector.
    pub fn named_workload(&self, entry: &RestartSpec) -> Option<ObjectRef> {
        entry.named().map(|named| self.object(Kind::Workload(named.kind), named.name))
    }

    /// Stands for the workloads of one kind that selectors match, where they are not known one by one.
    pub fn selected_workloads(&self, kind: WorkloadKind) -> ObjectRef {
        self.object(Kind::Workload(kind), "*")
    }

    /// Every object that a spec names for this owner, apart from the state. A home reads its own copies, to adopt or
    /// recover their values.
    pub fn objects(&self, spec: &SecretSourceSpec) -> BTreeSet<ObjectRef> {
        let outputs = spec.outputs();
        let mut objects: BTreeSet<_> =
            outputs.iter().map(|secret| self.object(Kind::Secret, secret.name(&self.name))).collect();
        objects.extend(spec.ca_bundles.iter().filter(|target| self.fills(target)).map(|target| self.target(target)));
        if self.kind != OwnerKind::Copy {
            objects.extend(self.source_objects(spec));
        }
        if self.kind != OwnerKind::Home {
            objects.extend(spec.restart.iter().filter_map(|entry| self.named_workload(entry)));
        }
        objects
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
