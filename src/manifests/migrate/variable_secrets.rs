//! Makes up a Secret `<name>-env` for an object whose containers have fixed passwords in `env` that no Secret has.
//!
//! From then on it is treated as one of the chart's: its values go to Vault, and the variables refer to it. A value
//! that varies gets no such Secret, because the live one could not be adopted from a variable.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    draws::Draws,
    options::{Mode, Options},
    renders::Renders,
    secrets::{Secret, SecretKey},
    stray_secrets::{holds_secret, is_named_like_secret},
    variables::InlineVariable,
};
use crate::{
    api::is_secret_key,
    manifests::{
        Component, Object,
        node::{Content, Node},
        secret,
    },
};

pub struct VariableSecret {
    /// It has a key for each variable that is named like a secret, whatever its value.
    secret: Object,
    /// The index of the object with the variables in the first render.
    holder: usize,
    /// The path of each key's variable.
    paths: BTreeMap<String, String>,
}

pub fn candidates(render: &[Object]) -> Vec<VariableSecret> {
    let mut candidates = Vec::new();
    for (holder, object) in render.iter().enumerate().filter(|(_, object)| !object.is_helm_test()) {
        let (mut data, mut paths) = (BTreeMap::new(), BTreeMap::new());
        object.root.walk(&mut |path, node| {
            if let Some(variable) = InlineVariable::at(path, node).filter(is_named_like_secret)
                && is_secret_key(variable.name)
                && !data.contains_key(variable.name)
            {
                data.insert(variable.name.to_owned(), node.get("value").clone());
                paths.insert(variable.name.to_owned(), path.to_owned());
            }
        });
        if !data.is_empty() {
            candidates.push(VariableSecret { secret: secret_for(object, data), holder, paths });
        }
    }
    candidates
}

fn secret_for(holder: &Object, data: BTreeMap<String, Node>) -> Object {
    let node = |content| Node { line: holder.root.line, content };
    let text = |text: &str| node(Content::Scalar { text: text.into(), plain: false });
    let mut metadata = BTreeMap::from([("name".to_owned(), text(&format!("{}-env", holder.name())))]);
    metadata.extend(holder.namespace().map(|namespace| ("namespace".into(), text(namespace))));
    let fields = [
        ("apiVersion", text("v1")),
        ("kind", text("Secret")),
        ("metadata", node(Content::Map(metadata))),
        ("stringData", node(Content::Map(data))),
    ];
    let root = node(Content::Map(fields.map(|(key, value)| (key.to_owned(), value)).into()));
    Object { file: holder.file.clone(), root, text: None }
}

/// Adds the Secrets that are needed to those of the chart, which stay in the order of their namespaces and names.
pub fn add_secrets<'a>(
    renders: &'a Renders,
    secrets: &mut Vec<Secret<'a>>,
    previous: Option<&Component>,
    options: &Options,
) {
    let object_names: BTreeSet<_> = renders.first.iter().map(Object::name).collect();
    let mut taken: BTreeSet<_> = renders.secrets().into_iter().map(|s| (renders.namespace_of(s), s.name())).collect();
    let mut values = BTreeSet::new();
    for secret in secrets.iter() {
        values.extend(secret.keys.iter().map(|key| (secret.namespace, key.value.first.clone())));
    }

    for VariableSecret { secret: object, holder, paths } in &renders.variable_secrets {
        let holder = &renders.first[*holder];
        let namespace = renders.namespace_of(holder);
        let varying_paths = renders.varying_paths(holder);
        let had_key = |name: &str| {
            previous
                .and_then(|previous| previous.output_for(object))
                .is_some_and(|old| old.known_keys().contains_key(name))
        };
        let mut keys = Vec::new();
        for (name, entry) in secret::entries(object) {
            let Some(path) = paths.get(name) else { continue };
            let variable = InlineVariable { name, value: entry.text };
            let value_path = format!("{path}.value");
            let is_stray = holds_secret(&variable, &object_names)
                && !variable.is_expanded()
                && !values.contains(&(namespace, entry.text.into()))
                && !options.keeps(holder, &value_path);
            if (is_stray || had_key(name)) && !varying_paths.contains(&value_path) {
                let value = Draws::fixed(entry.text.as_bytes());
                keys.push(SecretKey::new(name, entry, value, Mode::Auto));
            }
        }
        if !keys.is_empty() && renders.versions(holder).is_some() && taken.insert((namespace, object.name())) {
            secrets.push(Secret { object, namespace, keys, is_rendered: false, is_new: true });
        }
    }
    secrets.sort_by_key(|secret| (secret.namespace, secret.name()));
}
