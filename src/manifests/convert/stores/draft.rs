//! Holds the SecretSource for one request while it is put together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::{Connection, is_live, sources::Sources};
use crate::{
    api::{is_label, is_subdomain},
    manifests::{
        Object,
        check::find_secret_material,
        convert::{
            obstacle::Obstacle,
            resource::{ResourceId, validate},
            setting::Setting,
        },
        emit::prune,
        object::{ARGO_CD_HOOK, HELM_HOOK},
        secret,
        waves::wave_of,
    },
};

const HOOK_ANNOTATIONS: [&str; 2] = [HELM_HOOK, ARGO_CD_HOOK];

/// The Secret that a request asks for.
#[derive(Clone)]
pub struct Target<'a> {
    pub name: &'a str,
    /// Somebody else makes the Secret, and the request only fills it.
    pub merges: bool,
    /// The keys that the request writes, if they are known without its store.
    pub keys: Option<BTreeSet<&'a str>>,
    /// The Secrets in the input that it stands for. A cluster-wide request has one in each namespace.
    pub in_input: Vec<&'a Object>,
}

impl Target<'_> {
    /// Whether a Secret in the input is a chart's own, to which the request only adds other keys.
    pub fn only_adds_to(&self, secret: &Object) -> bool {
        let may_overwrite = |key: &str| self.keys.as_ref().is_none_or(|keys| keys.contains(key));
        self.merges && !is_live(secret) && !secret::entries(secret).into_keys().any(may_overwrite)
    }
}

pub enum Placement<'a> {
    Namespace(&'a str),
    /// A ClusterSecretSource, with its `home` and `namespaces`.
    Cluster {
        name: String,
        home: &'a str,
        namespaces: Value,
    },
}

pub struct Note<'a> {
    pub setting: Setting<'a>,
    pub message: String,
}

pub struct Draft<'a> {
    pub request: &'a Object,
    pub target: Target<'a>,
    pub placement: Placement<'a>,
    pub sources: Sources,
    pub secret_type: Option<&'a str>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub data: Map<String, Value>,
    pub data_from: Vec<Value>,
    /// The other fields of the spec, such as `refreshInterval`.
    pub spec: Value,
    /// There is at most one for each provider.
    pub connections: Vec<Connection<'a>>,
    /// They are reported only if the SecretSource is written.
    pub notes: Vec<Note<'a>>,
    /// Each read makes new credentials, so the live ones cannot be kept.
    pub issues_credentials: bool,
}

impl<'a> Draft<'a> {
    pub fn new(request: &'a Object, target: Target<'a>, placement: Placement<'a>) -> Self {
        Self {
            request,
            target,
            placement,
            sources: Sources::default(),
            secret_type: None,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            data: Map::new(),
            data_from: Vec::new(),
            spec: json!({}),
            connections: Vec::new(),
            notes: Vec::new(),
            issues_credentials: false,
        }
    }

    pub fn note(&mut self, setting: &Setting<'a>, message: impl Into<String>) {
        self.notes.push(Note { setting: setting.clone(), message: message.into() });
    }

    /// A SecretSource is named as its Secret, since that has one owner. Several requests may merge into one Secret.
    fn name(&self) -> String {
        match &self.placement {
            Placement::Cluster { name, .. } => name.clone(),
            Placement::Namespace(_) if self.target.merges => format!("{}.{}", self.target.name, self.request.name()),
            Placement::Namespace(_) => self.target.name.into(),
        }
    }

    /// `is_running` says that the Secret exists, and must not change when it is taken over.
    pub fn manifest(&self, is_running: bool) -> Result<Value, Obstacle> {
        self.check_request()?;
        let name = self.name();
        let mut spec = self.spec.clone();
        spec["adopt"] = if is_running && !self.issues_credentials { "IfEqual" } else { "IfPresent" }.into();
        spec["sources"] = self.sources.by_name.clone().into();
        spec["secrets"] = json!([self.secret_spec()]);
        for connection in &self.connections {
            spec[connection.provider.auth_field()] = json!({"connection": connection.name});
        }
        let id = match &self.placement {
            Placement::Namespace(namespace) => {
                ResourceId { kind: "SecretSource", namespace: Some(namespace), name: &name }
            }
            Placement::Cluster { home, namespaces, .. } => {
                spec["home"] = (*home).into();
                spec["namespaces"] = namespaces.clone();
                ResourceId { kind: "ClusterSecretSource", namespace: None, name: &name }
            }
        };
        if self.connections.iter().any(|connection| !is_subdomain(&connection.name)) {
            return Err(Obstacle::new(
                "would need a connection whose name is too long or malformed",
                "rename its store",
            ));
        }
        if self.data.is_empty() && self.data_from.is_empty() {
            return Err(Obstacle::new("gives its Secret no keys", "add one"));
        }
        validate(&name, &spec)?;
        Ok(id.manifest(self.request, wave_of(self.request), spec))
    }

    fn secret_spec(&self) -> Value {
        let mut secret = json!({
            "name": self.target.name,
            "labels": self.labels,
            "annotations": self.annotations,
            "data": self.data,
            "dataFrom": self.data_from,
        });
        if self.target.merges {
            secret["merge"] = true.into();
        } else {
            // Without a type, the controller would choose one by the keys.
            let live_type = self.target.in_input.first().and_then(|live| live.root.get("type").non_empty_text());
            secret["type"] = self.secret_type.or(live_type).unwrap_or("Opaque").into();
        }
        prune(&mut secret);
        secret
    }

    fn check_request(&self) -> Result<(), Obstacle> {
        let metadata = Setting::of(self.request, "metadata");
        metadata.get("name").name()?;
        if self.request.namespace().is_some_and(|namespace| !is_label(namespace)) {
            return Err(metadata.get("namespace").obstacle("is not a valid name; correct it"));
        }
        metadata.get("deletionTimestamp").refuse_if_set("says that it is being deleted; leave it out of the input")?;
        // The SecretSource and its connections would have a copy of that, and nothing would report it there.
        for object in self.connections.iter().map(|connection| connection.store).chain([self.request]) {
            if let Some(finding) = find_secret_material(object).pop() {
                let why = format!("{}; take that out", finding.message);
                return Err(Obstacle::in_object(object, &finding.field.unwrap_or_default(), why));
            }
        }
        for hook in HOOK_ANNOTATIONS {
            metadata.get("annotations").get(hook).refuse_if_set(
                "makes it a hook, and a SecretSource would come too late for the hooks that need its Secret; remove \
                 the annotation, and apply secretsources.yaml before the release",
            )?;
        }
        Ok(())
    }
}
