//! Finds the environment variables that hold the value of a key, so that they can refer to its Secret instead.

use std::{collections::BTreeMap, fmt};

use serde_json::json;

use super::{
    draws::Draws,
    renders::Renders,
    secrets::{Secret, SecretKey},
    sensitive::is_sensitive,
    workloads::referenced_secrets,
};
use crate::manifests::{
    Component, Object,
    heuristics::{is_distinctive, is_name_of_secret, is_trivial},
    json_patch::FieldPatch,
    node::Node,
};

/// An entry of a container's `env` whose `value` is that of a key.
pub struct Variable<'a> {
    pub object: &'a Object,
    /// The path of the entry.
    pub path: String,
    name: &'a str,
    pub secret_name: &'a str,
    key_name: &'a str,
}

impl<'a> Variable<'a> {
    pub fn patch(&self) -> FieldPatch<'a> {
        let from = json!({"secretKeyRef": {"name": self.secret_name, "key": self.key_name}});
        let value = Some(json!({"name": self.name, "valueFrom": from}));
        FieldPatch { object: self.object, path: self.path.clone(), value }
    }
}

impl fmt::Display for Variable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: the variable {} now comes from {}/{}", self.object, self.name, self.secret_name, self.key_name)
    }
}

/// An entry of a container's `env` that has its value in the manifest.
pub struct InlineVariable<'a> {
    pub name: &'a str,
    pub value: &'a str,
}

impl<'a> InlineVariable<'a> {
    /// Whether Kubernetes changes the value by expanding `$(NAME)` or `$$`, which it does not do in a Secret.
    pub fn is_expanded(&self) -> bool {
        self.value.contains("$(") || self.value.contains("$$")
    }

    pub fn at(path: &str, node: &'a Node) -> Option<Self> {
        let (container, _index) = path.strip_suffix(']')?.rsplit_once("].env[")?;
        let (list, _index) = container.rsplit_once('[')?;
        let is_container = list.ends_with(".containers") || list.ends_with(".initContainers");
        let variable = Self { name: node.get("name").text()?, value: node.get("value").text()? };
        is_container.then_some(variable)
    }
}

#[derive(Clone, Copy)]
struct KeyOfSecret<'s, 'a> {
    secret: &'s Secret<'a>,
    key: &'s SecretKey<'a>,
}

/// A variable that the previous Component patched is patched again, because by now both values may be dummies.
pub fn find_variables<'a>(
    renders: &'a Renders,
    secrets: &[Secret<'a>],
    previous: Option<&Component>,
) -> Vec<Variable<'a>> {
    let mut by_value = BTreeMap::<_, Vec<_>>::new();
    let mut by_name = BTreeMap::new();
    for secret in secrets {
        for key in secret.keys.iter().filter(|key| key.has_source()) {
            by_name.insert((secret.namespace, secret.name(), key.name), KeyOfSecret { secret, key });
            if !key.value.is_empty() && !is_trivial(&key.value.first) {
                by_value.entry((secret.namespace, &key.value.first[..])).or_default().push(KeyOfSecret { secret, key });
            }
        }
    }

    let mut variables = Vec::new();
    for object in renders.first.iter().filter(|object| !object.is_helm_test()) {
        let namespace = renders.namespace_of(object);
        object.root.walk(&mut |path, node| {
            let Some(variable) = InlineVariable::at(path, node) else { return };
            let InlineVariable { name, value } = variable;
            let patched = previous.and_then(|previous| previous.replacement_of_item(object, path));
            let as_before = patched.and_then(|entry| {
                let reference = &entry["valueFrom"]["secretKeyRef"];
                by_name.get(&(namespace, reference["name"].as_str()?, reference["key"].as_str()?)).copied()
            });
            let candidates = by_value.get(&(namespace, value.as_bytes())).map_or(&[][..], Vec::as_slice);
            if let Some(found) = as_before.or_else(|| best_key(candidates, &variable, object, path, renders)) {
                let (secret_name, key_name) = (found.secret.name(), found.key.name);
                variables.push(Variable { object, path: path.into(), name, secret_name, key_name });
            }
        });
    }
    variables
}

/// Of the keys whose first draw the variable at `path` has, returns one that it equals by more than chance. A key of a
/// Secret that the object uses anyway is preferred.
fn best_key<'s, 'a>(
    candidates: &[KeyOfSecret<'s, 'a>],
    variable: &InlineVariable,
    object: &Object,
    path: &str,
    renders: &Renders,
) -> Option<KeyOfSecret<'s, 'a>> {
    if candidates.is_empty() {
        return None;
    }
    let in_version = |version: &Object| version.root.at_path(path).get("value").text().unwrap_or_default().to_owned();
    let value = Draws::new(renders.versions(object)?.into_iter().map(in_version));
    if variable.is_expanded() && !value.varies() {
        return None;
    }
    let is_related = |key: &SecretKey| {
        value.varies()
            || (is_sensitive(key) && is_distinctive(&value.first))
            || (is_name_of_secret(variable.name) && is_name_of_secret(key.name))
    };
    let used = referenced_secrets(&object.root);
    let related = candidates.iter().filter(|found| found.key.value == value && is_related(found.key));
    related.min_by_key(|found| !used.contains(found.secret.name())).copied()
}
