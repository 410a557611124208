//! Converts the `property` of a reference.
//!
//! The operator first looks for a key with exactly that name. If there is none, it reads the property as a query, in
//! which a dot leads into a nested value and a backslash escapes the next character.

use serde_json::{Value, json};

use super::store::Shape;
use crate::{
    api::VALUE,
    manifests::{
        convert::{go_template::field_of, obstacle::Obstacle, setting::Setting},
        json_patch,
    },
};

const MAX_STEPS: usize = 32;

/// A value inside a source.
pub struct Selection {
    /// The expression for it in a template.
    pub expression: String,
    /// The `field` or `pointer` for it. There is none if only a template can choose between two places.
    pub copy: Option<Value>,
}

impl Selection {
    pub fn field(source: &str, field: &str) -> Self {
        Self { expression: field_of(source, field), copy: Some(json!({"from": source, "field": field})) }
    }
}

pub fn select(source: &str, shape: Shape, property: &Setting) -> Result<Selection, Obstacle> {
    let steps = steps(property)?;
    let object = object_expression(source, shape);
    if let [key] = &steps[..] {
        if shape != Shape::Value {
            return Ok(Selection::field(source, key));
        }
        let copy = json!({"from": source, "pointer": pointer(shape, Some(key))});
        return Ok(Selection { expression: field_of(&object, key), copy: Some(copy) });
    }
    let whole_key = field_of(&object, property.required()?);
    let mut nested = object;
    for (depth, step) in steps.iter().enumerate() {
        nested = match step.parse::<u32>() {
            Ok(index) if depth > 0 => format!("{nested}[{index}]"),
            _ => field_of(&nested, step),
        };
    }
    Ok(Selection { expression: format!("({whole_key} if {whole_key} is defined else {nested})"), copy: None })
}

/// Returns the expression for the JSON object that a secret holds.
pub fn object_expression(source: &str, shape: Shape) -> String {
    if shape == Shape::Value { format!("({} | fromjson)", field_of(source, VALUE)) } else { source.into() }
}

/// Returns the JSON Pointer to that object, or to one of its keys.
pub fn pointer(shape: Shape, key: Option<&str>) -> String {
    json_patch::pointer((shape == Shape::Value).then_some(VALUE).into_iter().chain(key))
}

pub fn steps(property: &Setting) -> Result<Vec<String>, Obstacle> {
    let query =
        || property.obstacle("is a query that does more than name keys; store that value under a key of its own");
    let mut steps = Vec::new();
    let mut step = String::new();
    let mut characters = property.required()?.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => step.push(characters.next().ok_or_else(query)?),
            '.' => steps.push(std::mem::take(&mut step)),
            '*' | '?' | '|' => return Err(query()),
            '#' | '@' | '!' | '[' | '{' if step.is_empty() => return Err(query()),
            _ => step.push(character),
        }
    }
    steps.push(step);
    // A name such as `.dockerconfigjson` can only be a key.
    if steps.first().is_some_and(String::is_empty) {
        return Ok(vec![steps.join(".")]);
    }
    if steps.len() > MAX_STEPS { Err(query()) } else { Ok(steps) }
}
