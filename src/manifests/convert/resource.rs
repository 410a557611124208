//! Writes the objects that a conversion adds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CONVERTED_FROM, Conversion, Estate, obstacle::Obstacle};
use crate::{
    api::{SecretSourceSpec, is_subdomain},
    manifests::Object,
};

const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
/// Workloads and webhook configurations are in wave 0 unless they say otherwise, and what they need must come first.
const LATEST_WAVE: i32 = -1;

/// Identifies a resource of a Component. A cluster-scoped one has no namespace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ResourceId<'a> {
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> ResourceId<'a> {
    pub fn of_object(object: &'a Object) -> Self {
        Self { kind: object.kind(), namespace: object.namespace(), name: object.name() }
    }

    pub fn of_value(resource: &'a Value) -> Self {
        Self {
            kind: resource["kind"].as_str().unwrap_or_default(),
            namespace: resource["metadata"]["namespace"].as_str(),
            name: resource["metadata"]["name"].as_str().unwrap_or_default(),
        }
    }

    /// Returns the manifest of one of our own kinds.
    pub fn manifest(self, origin: &Object, wave: i32, spec: Value) -> Value {
        let annotations = json!({CONVERTED_FROM: origin_name(origin), SYNC_WAVE: wave.to_string()});
        let mut metadata = json!({"name": self.name, "annotations": annotations});
        if let Some(namespace) = self.namespace {
            metadata["namespace"] = namespace.into();
        }
        json!({"apiVersion": "secretsource.dev/v1", "kind": self.kind, "metadata": metadata, "spec": spec})
    }
}

fn origin_name(origin: &Object) -> String {
    format!("{}/{}", origin.kind(), origin.name())
}

/// Returns the latest sync wave of Argo CD that comes before all these objects.
pub fn wave_before<'a>(objects: impl IntoIterator<Item = &'a Object>) -> i32 {
    let waves = objects.into_iter().filter_map(|object| object.annotation(SYNC_WAVE)?.trim().parse().ok());
    waves.map(|wave: i32| wave.saturating_sub(1)).fold(LATEST_WAVE, i32::min)
}

/// Holds the spec of a SecretSource or ClusterSecretSource to the controller's rules.
pub fn validate(name: &str, spec: &Value) -> Result<(), Obstacle> {
    let invalid = |why: String| Obstacle::new(format!("would give an invalid SecretSource ({why})"), "change that");
    if !is_subdomain(name) {
        return Err(invalid("its name is too long or malformed".into()));
    }
    let spec = SecretSourceSpec::deserialize(spec).map_err(|_| invalid("a field is malformed".into()))?;
    match spec.validate(name).first() {
        Some(broken) => Err(invalid(broken.to_string())),
        None => Ok(()),
    }
}

/// Finds the input object that a resource was made from.
pub struct Origins<'a>(BTreeMap<String, BTreeMap<Option<&'a str>, &'a Object>>);

impl<'a> Origins<'a> {
    pub fn among(objects: &'a [Object]) -> Self {
        let mut origins = BTreeMap::<_, BTreeMap<_, _>>::new();
        for object in objects {
            origins.entry(origin_name(object)).or_default().insert(object.namespace(), object);
        }
        Self(origins)
    }

    pub fn of(&self, resource: &Value) -> Option<&'a Object> {
        let by_namespace = self.0.get(resource["metadata"]["annotations"][CONVERTED_FROM].as_str()?)?;
        let namespace = ResourceId::of_value(resource).namespace;
        by_namespace.get(&namespace).or(by_namespace.values().next()).copied()
    }
}

/// Two converters may choose one name, and only one of the objects would then exist.
pub fn report_name_clashes(estate: &Estate, conversion: &mut Conversion) {
    let origins = Origins::among(estate.objects);
    let mut seen = BTreeSet::new();
    for resource in &conversion.resources {
        let id = ResourceId::of_value(resource);
        if !seen.insert(id)
            && let Some(origin) = origins.of(resource)
        {
            let message = format!("becomes the {} {}, as another object does; rename one of them", id.kind, id.name);
            conversion.report.problem(origin, message);
        }
    }
}
