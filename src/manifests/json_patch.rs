//! Changes one field of an object by a JSON patch (RFC 6902).
//!
//! A strategic merge patch cannot do that inside a list: it reorders the list, or replaces it. A JSON patch names an
//! item by its index, so it first tests the name of each item on its way. The build then fails if a newer chart has
//! moved one.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Object;

const NAME_POINTER: &str = "/metadata/name";

#[derive(Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub enum Operation {
    Test { path: String, value: Value },
    Replace { path: String, value: Value },
    Remove { path: String },
}

pub struct FieldPatch<'a> {
    pub object: &'a Object,
    /// The path of the field, as findings write it.
    pub path: String,
    /// Without a value, the field is removed.
    pub value: Option<Value>,
}

impl FieldPatch<'_> {
    /// Returns the `target` that goes with the patch in a kustomization. Its names are regular expressions.
    pub fn target(&self) -> Value {
        let mut target = json!({"kind": self.object.kind(), "name": self.object.name().replace('.', r"\.")});
        if let Some(namespace) = self.object.namespace() {
            target["namespace"] = namespace.into();
        }
        target
    }

    pub fn operations(&self) -> Vec<Operation> {
        let mut operations = vec![Operation::Test { path: NAME_POINTER.into(), value: self.object.name().into() }];
        let mut path = String::new();
        for step in self.object.root.steps_to(&self.path).unwrap_or_default() {
            path += &pointer([step.name]);
            if let Some(name) = step.node.get("name").text().filter(|_| step.is_index) {
                operations.push(Operation::Test { path: format!("{path}/name"), value: name.into() });
            }
        }
        operations.push(match self.value.clone() {
            Some(value) => Operation::Replace { path, value },
            None => Operation::Remove { path },
        });
        operations
    }
}

/// Returns the name of the object that a [`FieldPatch`] was for. Any other JSON patch gives `None`.
pub fn patched_name(operations: &[Operation]) -> Option<&str> {
    match operations.first()? {
        Operation::Test { path, value } if path == NAME_POINTER => value.as_str(),
        _ => None,
    }
}

/// Returns the names of the list items on the way to `path`, such as a container's and a variable's.
pub fn item_names<'a>(object: &'a Object, path: &str) -> Vec<&'a str> {
    let steps = object.root.steps_to(path).unwrap_or_default();
    steps.iter().filter(|step| step.is_index).filter_map(|step| step.node.get("name").text()).collect()
}

/// Joins keys and indices to a JSON pointer (RFC 6901).
pub fn pointer<'a>(steps: impl IntoIterator<Item = &'a str>) -> String {
    steps.into_iter().map(|step| format!("/{}", step.replace('~', "~0").replace('/', "~1"))).collect()
}
