//! Sorts the objects of some manifests into what `render` and `diff` need.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use serde_json::{Value, json};

use super::{
    Finding, Object,
    check::{parse_spec, validate},
    finding::Rule,
    read, secret, sops,
};
use crate::{
    api::{ConnectionId, ConnectionKind, GROUP, SecretSourceSpec, annotations::request_name, is_label},
    cluster::Resource,
    material::Hidden,
    model::{ObjectRef, Owner, domain::Namespace},
    template::Templates,
};

/// A valid SecretSource or ClusterSecretSource.
pub struct Declared {
    pub owner: Owner,
    pub spec: Arc<SecretSourceSpec>,
    pub templates: Arc<Templates>,
    /// The request annotations, without their prefix.
    pub requests: BTreeMap<String, String>,
}

/// If the manifests hold an object twice, the later one counts, as it would when they are applied.
pub struct Declarations {
    /// In the order of the manifests.
    pub sources: Vec<Declared>,
    /// The JSON of each one's spec.
    pub connections: BTreeMap<ConnectionId, String>,
    /// What could not be read, or is invalid.
    pub findings: Vec<Finding>,
    others: Vec<Object>,
    default_namespace: String,
}

impl Declarations {
    /// An object that names no namespace is in `default_namespace`.
    pub fn read(files: &[PathBuf], default_namespace: &str) -> Self {
        let mut all = Self {
            sources: Vec::new(),
            connections: BTreeMap::new(),
            findings: Vec::new(),
            others: Vec::new(),
            default_namespace: default_namespace.into(),
        };
        for file in files {
            let input = read(file);
            all.findings.extend(input.errors);
            for object in input.objects {
                all.add(object);
            }
        }
        all
    }

    fn add(&mut self, object: Object) {
        let findings = validate(&object);
        let is = |resource: Resource| object.is(GROUP, resource.kind);
        if !findings.is_empty() {
            self.findings.extend(findings);
        } else if is(Resource::SECRET_SOURCES) || is(Resource::CLUSTER_SOURCES) {
            match self.declared(&object) {
                Ok(declared) => {
                    self.sources.retain(|earlier| earlier.owner != declared.owner);
                    self.sources.push(declared);
                }
                Err(finding) => self.findings.push(finding),
            }
        } else if let Some(kind) = ConnectionKind::ALL.into_iter().find(|kind| is(Resource::connections(*kind))) {
            self.connections.insert(kind.named(object.name()), object.root.get("spec").to_json().to_string());
        } else if !sops::has_metadata(&object.root) {
            self.others.push(object);
        }
    }

    fn declared(&self, object: &Object) -> Result<Declared, Finding> {
        if sops::has_metadata(&object.root) {
            return Err(object.finding(Rule::Unreadable, "is encrypted; pass it through sops -d"));
        }
        let spec: SecretSourceSpec = parse_spec(object)?;
        let templates =
            spec.check(object.name()).map_err(|_| object.finding_at(Rule::Invalid, "spec", "is invalid"))?;
        let owner = match &spec.home {
            Some(home) => Owner::home(home, object.name()),
            None => Owner::new(self.namespace_of(object), object.name()),
        };
        if !is_label(&owner.namespace) {
            return Err(object.finding_at(Rule::Invalid, "metadata.namespace", "is not a valid name"));
        }
        let mut requests = BTreeMap::new();
        for (key, value) in object.root.at("metadata.annotations").entries() {
            if let (Some(name), Some(value)) = (request_name(key), value.text()) {
                requests.insert(name.into(), value.into());
            }
        }
        Ok(Declared { owner, spec: Arc::new(spec), templates: Arc::new(templates), requests })
    }

    fn namespace_of<'o>(&'o self, object: &'o Object) -> &'o str {
        object.namespace().unwrap_or(&self.default_namespace)
    }

    /// A Secret, target or workload of the manifests, as the API server would serve it. One that SOPS has encrypted
    /// does not count.
    pub fn object(&self, wanted: &ObjectRef) -> Option<Value> {
        let resource = Resource::of(wanted.kind);
        let object = self.others.iter().rfind(|object| {
            object.is(resource.group, resource.kind)
                && object.name() == &*wanted.name
                && (wanted.namespace.is_empty() || self.namespace_of(object) == &*wanted.namespace)
        })?;
        if !object.is_secret() {
            return Some(object.root.to_json());
        }
        let entries = secret::entries(object).into_iter();
        let data: BTreeMap<_, _> =
            entries.filter_map(|(key, entry)| Some((key, Hidden::new(entry.value()?)))).collect();
        Some(json!({"metadata": object.root.get("metadata").to_json(), "type": secret::type_of(object), "data": data}))
    }

    pub fn namespaces(&self) -> impl Iterator<Item = Namespace> {
        self.others.iter().filter(|object| object.is("", "Namespace") && is_label(object.name())).map(|object| {
            let labels = object.root.at("metadata.labels").entries();
            let labels = labels.filter_map(|(key, value)| Some((key.into(), value.text()?.into()))).collect();
            Namespace { name: object.name().into(), labels, is_terminating: false }
        })
    }
}
