//! Converts the choice of namespaces of a ClusterExternalSecret.

use serde_json::{Value, json};

use crate::manifests::{
    Object,
    convert::{obstacle::Obstacle, setting::Setting},
};

const FIELDS: [&str; 7] = [
    "externalSecretSpec",
    "externalSecretName",
    "externalSecretMetadata",
    "namespaceSelector",
    "namespaceSelectors",
    "namespaces",
    "refreshTime",
];

/// Returns the `namespaces` of the ClusterSecretSource. The operator takes a namespace that matches any of its names
/// and selectors, while we take one that matches both, so only one of them can be converted.
pub fn selection(request: &Object) -> Result<Value, Obstacle> {
    let spec = Setting::of(request, "spec");
    spec.allow_only(&FIELDS)?;
    if spec.get("externalSecretName").is_set() {
        spec.get("externalSecretName").name()?;
    }
    let names: Vec<_> = spec.get("namespaces").items().iter().map(Setting::name).collect::<Result<_, _>>()?;
    match (&names[..], &selectors(&spec)[..]) {
        ([], []) => Err(spec.obstacle("selects no namespace; delete it")),
        (_, []) => Ok(json!({"names": names})),
        ([], [selector]) if selector.is_set() => Ok(json!({"selector": selector.json()})),
        ([], [_]) => Ok(json!({})),
        _ => Err(spec.obstacle("selects namespaces in several ways; use one selector, or only `namespaces`")),
    }
}

/// Returns the namespaces that it selects, if it does so only by their names.
pub fn only_names(request: &Object) -> Option<Vec<&str>> {
    let spec = Setting::of(request, "spec");
    selectors(&spec).is_empty().then(|| spec.get("namespaces").texts())
}

fn selectors<'a>(spec: &Setting<'a>) -> Vec<Setting<'a>> {
    let mut selectors = spec.get("namespaceSelectors").items();
    selectors.extend(Some(spec.get("namespaceSelector")).filter(Setting::exists));
    selectors
}
