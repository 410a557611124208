//! Tells the user where each key of a group will get its value from.

use super::{
    group::{Group, RecognisedKey},
    recipe::{Recipe, Reference},
    recognise::Target,
    secrets::SecretKey,
};
use crate::api::{Generated, Role};

/// Returns a title, then a line for each key, then a line for each trust bundle.
pub fn summarise(group: &Group) -> Vec<String> {
    let mut lines = vec![format!("SecretSource {}/{}", group.namespace, group.name)];
    for RecognisedKey { secret, key, recipe } in group.recognised_keys() {
        lines.push(format!("  {}/{}: {}", secret.name(), key.name, describe_key(key, recipe, group)));
    }
    for Target { bundle, .. } in &group.targets {
        lines.push(format!("  {}: {}: kept up to date", bundle.object, bundle.field));
    }
    lines
}

fn describe_key(key: &SecretKey, recipe: &Recipe, group: &Group) -> String {
    if key.is_unowned {
        return "left to others".into();
    }
    let references: Vec<_> = recipe.references().map(|reference| describe_reference(reference, group)).collect();
    if references.is_empty() {
        return if key.value.first.is_empty() { "empty".into() } else { "literal".into() };
    }
    let references = references.join(" + ");
    let is_template = recipe.to_key_spec(&group.source_names).template.is_some();
    if is_template { format!("template over {references}") } else { references }
}

fn describe_reference(Reference { source, field, .. }: &Reference, group: &Group) -> String {
    let draft = &group.sources[*source];
    let name = group.source_names.name_of(*source);
    if let Some(path) = draft.vault_path() {
        format!("Vault {path}#{field}")
    } else if matches!(draft.source.role(), Role::Generated(Generated::Password(_))) {
        format!("password {name}")
    } else if draft.source.is_ca() {
        format!("CA {name}, {field}")
    } else {
        format!("{} {name}, {field}", draft.source.kind_name())
    }
}
