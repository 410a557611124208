//! Finds what must not reach git or a cluster: invalid SecretSources, secret material and placeholders.

mod material;
mod validation;

pub use material::find_secret_material;
pub use validation::{parse_spec, validate};

use super::{
    Component, Finding, Object,
    configuration::{CONFIGURATION_ANNOTATION, holds_only_configuration},
    finding::Rule,
};

/// With a Component, `objects` must be the chart's own render. The Secrets that the Component deletes then pass, and
/// the Component itself is checked against the render.
pub fn check(objects: &[Object], component: Option<&Component>) -> Vec<Finding> {
    let mut deployed: Vec<_> = objects.iter().collect();
    let mut findings = Vec::new();
    if let Some(component) = component {
        deployed.retain(|object| !component.deletes(object));
        deployed.extend(&component.resources);
        findings.extend(component.mismatches(objects));
    }
    for object in deployed {
        findings.extend(validate(object));
        let is_marked = object.annotation(CONFIGURATION_ANNOTATION).is_some()
            || component.is_some_and(|component| component.annotates(object, CONFIGURATION_ANNOTATION));
        let is_configuration = is_marked && holds_only_configuration(object);
        let is_patched = |path: &String| component.is_some_and(|component| component.patches_field(object, path));
        let mut material = find_secret_material(object);
        material.retain(|finding| !(is_configuration && finding.rule == Rule::SecretData));
        material.retain(|finding| !finding.field.as_ref().is_some_and(is_patched));
        findings.extend(material);
    }
    findings.sort();
    findings
}
