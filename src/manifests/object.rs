//! Gives access to one Kubernetes object of a render.

use std::fmt;

use super::{
    finding::{Finding, Rule},
    node::{Node, ROOT_PATH},
};

pub const HELM_HOOK: &str = "helm.sh/hook";
pub const ARGO_CD_HOOK: &str = "argocd.argoproj.io/hook";

/// A folder may hold other YAML beside its manifests, such as a chart's values. Such a document is also read as an
/// `Object`, so that `check` can look into it. See [`Object::has_kind`].
#[derive(Clone)]
pub struct Object {
    pub file: String,
    pub root: Node,
    /// The document as it was written, because charts take checksums of that. Only Secrets and ConfigMaps keep it.
    pub text: Option<String>,
}

/// Identifies an object within a render, and pairs it with the same object in another render.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectId<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    name: &'a str,
}

/// An [`ObjectId`] that can outlive its object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnedId {
    group: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl From<ObjectId<'_>> for OwnedId {
    fn from(ObjectId { group, kind, namespace, name }: ObjectId) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.map(String::from), name: name.into() }
    }
}

impl Object {
    fn text_or_empty(&self, path: &str) -> &str {
        self.root.at(path).text().unwrap_or_default()
    }

    pub fn api_version(&self) -> &str {
        self.text_or_empty("apiVersion")
    }

    /// As in Kubernetes, the name of the core group is the empty string.
    pub fn group(&self) -> &str {
        self.api_version().split_once('/').map_or("", |(group, _version)| group)
    }

    pub fn kind(&self) -> &str {
        self.text_or_empty("kind")
    }

    /// A document without a kind is YAML of some other sort, and not a Kubernetes object.
    pub fn has_kind(&self) -> bool {
        !self.kind().is_empty()
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    pub fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    /// Whether it configures kustomize, and so is not meant for a cluster.
    pub fn is_kustomize_config(&self) -> bool {
        self.group() == "kustomize.config.k8s.io"
    }

    pub fn is_helm_test(&self) -> bool {
        self.annotation(HELM_HOOK).is_some_and(|hooks| hooks.starts_with("test"))
    }

    pub fn name(&self) -> &str {
        self.text_or_empty("metadata.name")
    }

    pub fn namespace(&self) -> Option<&str> {
        self.root.at("metadata.namespace").non_empty_text()
    }

    pub fn id(&self) -> ObjectId<'_> {
        ObjectId { group: self.group(), kind: self.kind(), namespace: self.namespace(), name: self.name() }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.root.at("metadata.labels").get(key).text()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.root.at("metadata.annotations").get(key).text()
    }

    /// Makes a finding about the object as a whole.
    pub fn finding(&self, rule: Rule, message: impl Into<String>) -> Finding {
        self.finding_at(rule, ROOT_PATH, message)
    }

    /// Makes a finding about the field at `path`.
    pub fn finding_at(&self, rule: Rule, path: &str, message: impl Into<String>) -> Finding {
        Finding {
            file: self.file.clone(),
            line: Some(self.root.line_of(path)),
            object: self.has_kind().then(|| self.to_string()),
            field: (path != ROOT_PATH).then(|| path.into()),
            rule,
            message: message.into(),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, name) = (self.kind(), self.name());
        if name.is_empty() {
            return f.write_str(kind);
        }
        match self.namespace() {
            Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
            None => write!(f, "{kind} {name}"),
        }
    }
}
