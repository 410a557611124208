//! Runs the conversion on a text, for the tests of the converters.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    manifests::{
        Finding, check,
        convert::{CONVERTED_FROM, Estate, convert},
        documents::{Accept, parse_objects},
    },
    providers::json::to_values,
    template::{Source, Template},
};

pub struct Outcome {
    pub resources: Vec<Value>,
    /// The objects that a patch deletes, in order.
    pub deleted: Vec<String>,
    pub notes: String,
    pub problems: String,
    pub steps: String,
}

/// Converts objects in the namespace `shop`. Whatever is added must pass `check`, and say what it was made from.
#[track_caller]
pub fn converted(documents: &[&str]) -> Outcome {
    let read = |text: &str| parse_objects("input", text.as_bytes(), Accept::ObjectsOnly).unwrap();
    let objects = read(&documents.join("\n---\n"));
    let conversion = convert(&Estate { objects: &objects, namespace: "shop", existing: false, previous: None });
    let lines = |findings: &[Finding]| findings.iter().map(|finding| format!("{finding}\n")).collect::<String>();
    for resource in &conversion.resources {
        assert_eq!(lines(&check(&read(&resource.to_string()), None)), "", "{resource}");
        assert!(resource["metadata"]["annotations"][CONVERTED_FROM].is_string(), "{resource}");
    }
    let mut deleted: Vec<_> = conversion.patches.iter().map(|patch| patch.object.to_string()).collect();
    deleted.sort();
    Outcome {
        deleted,
        notes: lines(&conversion.report.notes),
        problems: lines(&conversion.report.problems),
        steps: conversion
            .hand_over
            .iter()
            .map(|step| format!("{}\n{}\n", step.explanation, step.commands.join("\n")))
            .collect(),
        resources: conversion.resources,
    }
}

impl Outcome {
    /// Returns the spec of the first object of this kind.
    #[track_caller]
    pub fn spec(&self, kind: &str) -> &Value {
        let found = self.resources.iter().find(|resource| resource["kind"] == kind);
        &found.unwrap_or_else(|| panic!("no {kind}: {}{}", self.notes, self.problems))["spec"]
    }

    #[track_caller]
    pub fn secret(&self) -> &Value {
        &self.spec("SecretSource")["secrets"][0]
    }

    #[track_caller]
    pub fn assert_left(&self, words: &str) {
        assert!(self.notes.contains(words) && self.notes.contains("stays as it is"), "{words}: {}", self.notes);
        assert!(self.resources.is_empty() && self.deleted.is_empty(), "{words}");
        assert!(!self.notes.contains("canary"), "{}", self.notes);
    }
}

#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// Renders a key with the controller's own engine. Each source is given by its name and its JSON.
#[track_caller]
pub fn rendered(key: &Value, sources: &[(&str, &str)]) -> String {
    let Some(text) = key["template"].as_str() else { return key["value"].as_str().unwrap().into() };
    let parse = |json| to_values(serde_json::from_str(json).unwrap()).unwrap();
    let values: Vec<_> = sources.iter().map(|(name, json)| (*name, parse(*json))).collect();
    let mut context = BTreeMap::new();
    for (name, values) in &values {
        let json = values.json_fields().collect();
        context.insert(*name, Source { fields: &values.fields, json, nulls: &values.nulls });
    }
    let output = Template::parse(text).and_then(|template| template.render(&context, Clone::clone));
    String::from_utf8(output.unwrap_or_else(|error| panic!("{text}: {error}")).expose().into()).unwrap()
}
