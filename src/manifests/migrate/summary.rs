//! Tells the user where each key of a group will get its value from.

use super::{
    group::{Group, RecognisedKey},
    recipe::{Recipe, Reference},
    recognise::Target,
    secrets::SecretKey,
};
use crate::{
    api::{Alphabet, Encoding, Generated, PasswordSource, Role, Source},
    material::PasswordShape,
};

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

fn describe_reference(reference: &Reference, group: &Group) -> String {
    let Reference { source, field, .. } = reference;
    let draft = &group.sources[*source];
    let name = group.source_names.name_of(*source);
    if let Some(path) = draft.vault_path() {
        format!("Vault {path}#{field}")
    } else if let Role::Generated(Generated::Password(settings)) = draft.source.role() {
        let shape = describe_password(settings);
        if name == "password" {
            format!("a generated password ({shape})")
        } else {
            format!("password {name} ({shape})")
        }
    } else if matches!(draft.source, Source::Sops(_)) {
        format!("SOPS file, {}", reference.to_pointer())
    } else if draft.source.is_ca() {
        format!("CA {name}, {field}")
    } else {
        format!("{} {name}, {field}", draft.source.kind_name())
    }
}

/// Gives the length and the alphabet, such as `16 characters of A-Za-z0-9`.
fn describe_password(settings: &PasswordSource) -> String {
    match settings.shape() {
        PasswordShape::Bytes { encoding: Encoding::Uuid, .. } => "a UUID".into(),
        PasswordShape::Bytes { encoding: Encoding::Base64, length } => format!("{length} bytes in base64"),
        PasswordShape::Bytes { encoding: Encoding::Hex, length } => format!("{length} bytes in hex"),
        PasswordShape::Bytes { encoding: Encoding::Raw, length } => format!("{length} raw bytes"),
        PasswordShape::Characters { alphabet, length } if alphabet == Alphabet::Printable.characters() => {
            format!("{length} printable characters")
        }
        PasswordShape::Characters { alphabet, length } => {
            format!("{length} characters of {}", with_ranges(&Vec::from_iter(alphabet)))
        }
    }
}

/// Writes sorted characters with each run of letters or digits as a range, and the symbols last.
fn with_ranges(characters: &[char]) -> String {
    let (alphanumeric, symbols): (Vec<char>, Vec<char>) = characters.iter().partition(|c| c.is_ascii_alphanumeric());
    let runs = alphanumeric.chunk_by(|a, b| u32::from(*a) + 1 == u32::from(*b));
    let ranges = runs.map(|run| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => String::from_iter(run),
    });
    ranges.chain([String::from_iter(symbols)]).collect()
}
