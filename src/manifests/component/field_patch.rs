//! Reads back a JSON patch that `migrate` wrote for one field.

use serde_json::Value;

use crate::manifests::{
    Finding, Object,
    finding::Rule,
    json_patch::{Operation, item_names, patched_name, pointer},
    node::Node,
};

pub struct ParsedFieldPatch {
    pub name: String,
    kind: String,
    namespace: Option<String>,
    operations: Vec<Operation>,
    file: String,
    line: usize,
}

impl ParsedFieldPatch {
    /// `entry` is one of a kustomization's `patches`. It gives `None` if it is a patch of the user's own.
    pub fn parse(entry: &Node, kustomization: &Object) -> Option<Self> {
        let operations: Vec<Operation> = serde_saphyr::from_str(entry.get("patch").text()?).ok()?;
        Some(Self {
            name: patched_name(&operations)?.into(),
            kind: entry.at("target.kind").text()?.into(),
            namespace: entry.at("target.namespace").text().map(String::from),
            operations,
            file: kustomization.file.clone(),
            line: entry.line,
        })
    }

    pub fn is_for(&self, object: &Object) -> bool {
        self.name == object.name() && self.kind == object.kind() && self.namespace.as_deref() == object.namespace()
    }

    /// Whether kustomize could apply it to the object.
    pub fn fits(&self, object: &Object) -> bool {
        let json = object.root.to_json();
        self.operations.iter().all(|operation| match operation {
            Operation::Test { path, value } => json.pointer(path) == Some(value),
            Operation::Replace { path, .. } | Operation::Remove { path } => json.pointer(path).is_some(),
        })
    }

    /// Whether it replaces or removes the field at `path` of its object, or one above that.
    pub fn covers(&self, object: &Object, path: &str) -> bool {
        let Some(Operation::Replace { path: patched, .. } | Operation::Remove { path: patched }) =
            self.operations.last()
        else {
            return false;
        };
        let field = pointer(object.root.steps_to(path).unwrap_or_default().iter().map(|step| step.name));
        field.strip_prefix(patched).is_some_and(|below| below.is_empty() || below.starts_with('/'))
    }

    /// Returns the value that it gives the list item at `path`, wherever in its list that item was then.
    pub fn replacement_of_item(&self, object: &Object, path: &str) -> Option<&Value> {
        let [_name, tests @ .., Operation::Replace { value, .. }] = self.operations.as_slice() else { return None };
        let tested_names = tests.iter().filter_map(|test| match test {
            Operation::Test { value, .. } => value.as_str(),
            _ => None,
        });
        tested_names.eq(item_names(object, path)).then_some(value)
    }

    pub fn finding(&self, rule: Rule, message: String) -> Finding {
        let object = Some(format!("{} {}", self.kind, self.name));
        Finding { file: self.file.clone(), line: Some(self.line), object, field: None, rule, message }
    }
}
