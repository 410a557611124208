//! Finds where a Component no longer says what the objects of a render ask for, by converting them again.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    CONVERTED_FROM, Conversion, Estate, RELEASE_NAMESPACE, convert,
    resource::{Origins, ResourceId},
};
use crate::manifests::{
    Component, Finding, Object,
    finding::{RUN_AGAIN, Rule},
    node::Node,
    object::ObjectId,
};

#[derive(Default)]
pub struct Staleness<'a> {
    pub findings: Vec<Finding>,
    /// The objects of the render that the findings answer for.
    pub converted: BTreeSet<ObjectId<'a>>,
}

/// `patches` are the Component's. A Component that converts nothing leaves every object to its own operator, so it
/// cannot be stale in this way.
pub fn find_stale_conversions<'a>(
    component: &'a Component,
    patches: &[&Object],
    render: &'a [Object],
) -> Staleness<'a> {
    let Some(namespace) = component.resources.iter().find_map(|object| object.annotation(RELEASE_NAMESPACE)) else {
        return Staleness::default();
    };
    let compare = |existing| {
        let conversion = convert(&Estate { objects: render, namespace, existing, previous: Some(component) });
        let mut findings = compare_resources(component, &conversion, render);
        findings.extend(compare_patches(patches, &conversion, render));
        Staleness { findings, converted: conversion.claimed }
    };
    // The Component does not record whether it was written with `--existing`.
    let for_new_cluster = compare(false);
    if for_new_cluster.findings.is_empty() {
        return for_new_cluster;
    }
    Some(compare(true)).filter(|for_running| for_running.findings.is_empty()).unwrap_or(for_new_cluster)
}

fn compare_resources(component: &Component, conversion: &Conversion, render: &[Object]) -> Vec<Finding> {
    let converted = component.resources.iter().filter(|object| object.annotation(CONVERTED_FROM).is_some());
    let mut written: BTreeMap<_, _> = converted.map(|object| (ResourceId::of_object(object), object)).collect();
    let origins = Origins::among(render);
    let mut findings = Vec::new();
    for resource in &conversion.resources {
        let id = ResourceId::of_value(resource);
        match written.remove(&id) {
            Some(object) => findings.extend(compare_content(object, resource)),
            None => {
                let message = format!("needs the {} {}, which the Component lacks; {RUN_AGAIN}", id.kind, id.name);
                findings.extend(origins.of(resource).map(|origin| origin.finding(Rule::StaleComponent, message)));
            }
        }
    }
    for object in written.into_values() {
        let origin = object.annotation(CONVERTED_FROM).unwrap_or_default();
        let message = format!("was made from {origin}, which is gone or no longer converts to it; {RUN_AGAIN}");
        findings.push(object.finding(Rule::StaleComponent, message));
    }
    findings
}

fn compare_content(written: &Object, fresh: &Value) -> Option<Finding> {
    let path = first_difference(&content(written.root.to_json()), &content(fresh.clone()))?;
    let origin = written.annotation(CONVERTED_FROM).unwrap_or_default();
    let message = format!("was made from {origin}, and the render now asks for something else; {RUN_AGAIN}");
    Some(written.finding_at(Rule::StaleComponent, path.trim_start_matches('.'), message))
}

/// Leaves out what depends on the run and not on the render.
fn content(mut resource: Value) -> Value {
    if let Some(fields) = resource.as_object_mut() {
        fields.remove("metadata");
    }
    if let Some(spec) = resource.get_mut("spec").and_then(Value::as_object_mut) {
        spec.remove("adopt");
    }
    resource
}

/// Returns a path with a dot before each key. A key that is null counts as absent.
fn first_difference(one: &Value, other: &Value) -> Option<String> {
    match (one, other) {
        (Value::Object(ours), Value::Object(theirs)) => ours
            .keys()
            .chain(theirs.keys().filter(|key| !ours.contains_key(*key)))
            .find_map(|key| first_difference(&one[key], &other[key]).map(|rest| format!(".{key}{rest}"))),
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => (0..ours.len())
            .find_map(|index| first_difference(&one[index], &other[index]).map(|rest| format!("[{index}]{rest}"))),
        _ => (one != other).then(String::new),
    }
}

fn compare_patches(patches: &[&Object], conversion: &Conversion, render: &[Object]) -> Vec<Finding> {
    let mut written = BTreeMap::<_, Vec<_>>::new();
    for patch in patches {
        written.entry(patch.id()).or_default().push(&patch.root);
    }
    let written_for = |object| written.get(&Object::id(object)).map(Vec::as_slice).unwrap_or_default();

    let mut findings = Vec::new();
    for patch in &conversion.patches {
        if !written_for(patch.object).iter().any(|written| includes(written, &patch.body)) {
            let message = format!("needs a patch that the Component lacks; {RUN_AGAIN}");
            findings.push(patch.object.finding(Rule::StaleComponent, message));
        }
    }
    // Only a converter deletes anything but a Secret.
    let deletions = conversion.patches.iter().filter(|patch| patch.deletes_object());
    let replaced: BTreeSet<_> = deletions.map(|patch| patch.object.id()).collect();
    for object in render.iter().filter(|object| !object.is_secret() && !replaced.contains(&object.id())) {
        if written_for(object).iter().any(|written| written.get("$patch").text() == Some("delete")) {
            let message = format!("is deleted by the Component, but would now have to stay; {RUN_AGAIN}");
            findings.push(object.finding(Rule::StaleComponent, message));
        }
    }
    findings
}

/// Whether a written patch does all that `wanted` does. In a patch, a null differs from a key that is absent.
fn includes(written: &Node, wanted: &Value) -> bool {
    match wanted {
        Value::Object(entries) => {
            let present: BTreeMap<_, _> = written.entries().collect();
            entries.iter().all(|(key, value)| present.get(key.as_str()).is_some_and(|node| includes(node, value)))
        }
        Value::Array(items) => {
            let present = written.items();
            present.len() == items.len() && present.iter().zip(items).all(|(node, item)| includes(node, item))
        }
        scalar => written.to_json() == *scalar,
    }
}
