//! Comparing two JSON schemas, of a CRD or of the chart's values.

use serde_json::{Value, json};

use crate::support::yaml;
use crate::upgrade::installation::items;

const UPPER_LIMITS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
const LOWER_LIMITS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];

/// The ways in which `current` drops or refuses what `released` took. Patterns and CEL rules are not compared.
pub fn breaks(name: &str, released: &Value, current: &Value) -> Vec<String> {
    assert!(released["properties"].is_object(), "{name} has no schema in the release");
    let mut comparison = Comparison { released, current, breaks: Vec::new() };
    comparison.compare(name, released, current);
    comparison.breaks
}

struct Comparison<'a> {
    /// The whole schemas, which a `$ref` points into.
    released: &'a Value,
    current: &'a Value,
    breaks: Vec<String>,
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, path: &str, old: &'a Value, new: &'a Value) {
        let (old, new) = (resolve(self.released, old), resolve(self.current, new));
        if new.is_null() {
            self.breaks.push(format!("{path} is gone"));
            return;
        }
        if old["type"] != new["type"] {
            self.breaks.push(format!("{path} had the type {}, and has {}", old["type"], new["type"]));
            return;
        }
        self.compare_enums(path, old, new);
        self.compare_limits(path, old, new);
        for field in items(&new["required"]) {
            if !items(&old["required"]).contains(field) {
                self.breaks.push(format!("{path} now requires {field}"));
            }
        }
        if is_open(old) && !is_open(new) {
            self.breaks.push(format!("{path} no longer takes unknown fields"));
        }

        for (field, schema) in old["properties"].as_object().into_iter().flatten() {
            self.compare(&format!("{path}.{field}"), schema, &new["properties"][field]);
        }
        for (keyword, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
            if old[keyword].is_object() {
                self.compare(&format!("{path}{suffix}"), &old[keyword], &new[keyword]);
            }
        }
    }

    fn compare_enums(&mut self, path: &str, old: &Value, new: &Value) {
        let Some(allowed) = new["enum"].as_array() else { return };
        if old["enum"].is_null() {
            self.breaks.push(format!("{path} now takes only {}", new["enum"]));
        }
        for value in items(&old["enum"]) {
            if !allowed.contains(value) {
                self.breaks.push(format!("{path} no longer takes {value}"));
            }
        }
    }

    fn compare_limits(&mut self, path: &str, old: &Value, new: &Value) {
        for limit in UPPER_LIMITS {
            if new[limit].as_f64().unwrap_or(f64::MAX) < old[limit].as_f64().unwrap_or(f64::MAX) {
                self.breaks.push(format!("{path} has a lower {limit}"));
            }
        }
        for limit in LOWER_LIMITS {
            if new[limit].as_f64().unwrap_or(f64::MIN) > old[limit].as_f64().unwrap_or(f64::MIN) {
                self.breaks.push(format!("{path} has a higher {limit}"));
            }
        }
    }
}

fn resolve<'a>(root: &'a Value, schema: &'a Value) -> &'a Value {
    match schema["$ref"].as_str() {
        Some(reference) => root.pointer(reference.trim_start_matches('#')).expect(reference),
        None => schema,
    }
}

fn is_open(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == true
}

#[test]
fn each_way_to_narrow_a_schema_is_found_and_widening_it_is_not() {
    let released = yaml(
        "
definitions: {text: {type: string, maxLength: 9}}
properties:
  mode: {enum: [a, b]}
  body: {x-kubernetes-preserve-unknown-fields: true}
  list: {items: {properties: {name: {$ref: '#/definitions/text'}}}}
  map: {additionalProperties: {type: integer, minimum: 1}}",
    );
    let cases = [
        ("/properties/list/items", "properties", json!({}), Some("x.list[].name is gone")),
        (
            "/definitions/text",
            "type",
            json!("integer"),
            Some(r#"x.list[].name had the type "string", and has "integer""#),
        ),
        ("/properties/mode", "enum", json!(["a"]), Some(r#"x.mode no longer takes "b""#)),
        ("/definitions/text", "enum", json!(["a"]), Some(r#"x.list[].name now takes only ["a"]"#)),
        ("/properties/list/items", "required", json!(["name"]), Some(r#"x.list[] now requires "name""#)),
        ("/definitions/text", "maxLength", json!(8), Some("x.list[].name has a lower maxLength")),
        ("/properties/map/additionalProperties", "minimum", json!(2), Some("x.map.* has a higher minimum")),
        (
            "/properties/body",
            "x-kubernetes-preserve-unknown-fields",
            json!(false),
            Some("x.body no longer takes unknown fields"),
        ),
        ("/properties", "added", json!({"required": ["name"]}), None),
        ("/properties/mode", "enum", json!(["a", "b", "c"]), None),
        ("/definitions/text", "maxLength", json!(10), None),
    ];
    for (pointer, keyword, value, expected) in cases {
        let mut current = released.clone();
        current.pointer_mut(pointer).unwrap()[keyword] = value;
        assert_eq!(breaks("x", &released, &current), Vec::from_iter(expected), "{keyword} at {pointer}");
    }
}
