//! Tells which live values the controller could not keep when it takes a Secret over.

use super::{
    group::{Group, RecognisedKey},
    recipe::{Filter, Piece, Reference},
};
use crate::{
    api::{CA_CRT, PUBLIC, VALUE},
    manifests::{
        convert::{Stage, Step},
        shell::shell_quote,
    },
};

/// A time, or a hash whose password is in no Secret, goes to Vault as the first render has it. This returns the step that
/// stores the live ones instead, if there are any.
pub fn keep_live_draws(groups: &[Group]) -> Option<Step> {
    let mut commands = Vec::new();
    for group in groups {
        for RecognisedKey { secret, key, recipe } in group.keys_with_first_draw() {
            let reference = recipe.copied_field()?;
            let path = shell_quote(group.sources[reference.source].vault_path()?);
            let field = shell_quote(&format!("{}=-", reference.field));
            let template = shell_quote(&format!("go-template={{{{index .data {:?} | base64decode}}}}", key.name));
            let read = format!(
                "kubectl get secret -n {} -o {template} -- {}",
                shell_quote(secret.namespace),
                shell_quote(secret.name())
            );
            commands.push(format!(r#"live=$({read}) && printf %s "$live" | vault kv patch -- {path} {field}"#));
        }
    }
    let explanation = "The chart makes these values anew at each upgrade, and --push stores those of a render. To keep the \
                       live ones, store them after the push.";
    (!commands.is_empty()).then(|| Step { stage: Stage::Preparation, explanation: explanation.into(), commands })
}

/// Returns the keys that have a generated field which the controller can read back from no key.
pub fn unadoptable_keys<'a>(group: &Group<'a>) -> Vec<RecognisedKey<'a>> {
    let mut keys = group.recognised_keys();
    let mut readable: Vec<_> = keys.iter().filter_map(|key| key.recipe.copied_field()).collect();
    for key in keys.iter().filter(|key| key.recipe.decode.is_none()) {
        readable.extend(passwords_in_template(&key.recipe.pieces));
    }
    let is_lost = |reference: &Reference| {
        // These two fields are public, and follow from the source's other fields.
        let is_derived = [CA_CRT, PUBLIC].contains(&reference.field.as_str());
        let is_read = readable.iter().any(|read| read.source == reference.source && read.field == reference.field);
        group.is_generated(reference) && !is_derived && !is_read
    };
    keys.retain(|key| key.recipe.references().any(is_lost));
    keys
}

fn can_be_undone(filter: &Filter) -> bool {
    matches!(filter, Filter::Base64Encode | Filter::UrlEncode)
}

/// The controller reads a password out of a template that only joins text and fields, if it can undo the filters.
fn passwords_in_template(pieces: &[Piece]) -> Vec<&Reference> {
    let is_simple = |piece: &Piece| match piece {
        Piece::Text(_) => true,
        Piece::Reference(Reference { steps, filters, .. }) => {
            steps.is_empty() && filters.iter().all(|filter| can_be_undone(filter) || *filter == Filter::Bcrypt)
        }
        Piece::Base64(_) => false,
    };
    if !pieces.iter().all(is_simple) {
        return Vec::new();
    }
    let references = pieces.iter().flat_map(Piece::references);
    references.filter(|reference| reference.field == VALUE && reference.filters.iter().all(can_be_undone)).collect()
}
