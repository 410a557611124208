//! Finds what must not reach git or a cluster: invalid SecretSources, secret material and placeholders.

mod material;
mod validation;

pub use material::find_secret_material;
pub use validation::{parse_spec, validate};

use super::{Component, Finding, Object};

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
        findings.extend(find_secret_material(object));
    }
    findings.sort();
    findings
}
