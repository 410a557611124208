//! Tells which live values the controller could not keep when it takes a Secret over.

use super::{
    group::{Group, RecognisedKey},
    recipe::{Filter, Piece, Reference},
};
use crate::api::{CA_CRT, PUBLIC, VALUE};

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
