//! Writes the objects that a conversion adds.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{CONVERTED_FROM, Conversion, Estate, obstacle::Obstacle};
use crate::{
    api::{GROUP, SecretSourceSpec, is_subdomain},
    manifests::{
        Object,
        waves::{DEFAULT_WAVE, SYNC_WAVE},
    },
};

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

    /// Returns the manifest of one of our own kinds. `wave` is its sync wave in Argo CD.
    pub fn manifest(self, origin: &Object, wave: i32, spec: Value) -> Value {
        let mut metadata = json!({"name": self.name, "annotations": {CONVERTED_FROM: origin_name(origin)}});
        if wave != DEFAULT_WAVE {
            metadata["annotations"][SYNC_WAVE] = wave.to_string().into();
        }
        if let Some(namespace) = self.namespace {
            metadata["namespace"] = namespace.into();
        }
        json!({"apiVersion": "secretsource.dev/v1", "kind": self.kind, "metadata": metadata, "spec": spec})
    }
}

impl fmt::Display for ResourceId<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

fn origin_name(origin: &Object) -> String {
    format!("{}/{}", origin.kind(), origin.name())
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

/// Returns the objects of our own kinds that the input has already.
pub fn resources_in_input<'a>(estate: &Estate<'a, '_>) -> Vec<ResourceId<'a>> {
    let mut resources = Vec::new();
    for object in estate.objects.iter().filter(|object| object.group() == GROUP) {
        let namespace = (object.kind() == "SecretSource").then(|| estate.place_of_object(object).namespace);
        resources.push(ResourceId { namespace, ..ResourceId::of_object(object) });
    }
    resources
}

/// A converter may choose a name that another converter or the input has, and only one of the objects would then exist.
pub fn report_name_clashes(estate: &Estate, conversion: &mut Conversion) {
    let origins = Origins::among(estate.objects);
    let mut seen = BTreeSet::from_iter(resources_in_input(estate));
    for resource in &conversion.resources {
        let id = ResourceId::of_value(resource);
        if !seen.insert(id)
            && let Some(origin) = origins.of(resource)
        {
            let message = format!("becomes the {id}, and another object has that name too; rename one of them");
            conversion.report.problem(origin, message);
        }
    }
}
