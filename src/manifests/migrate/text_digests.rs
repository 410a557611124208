//! Records a digest of each key whose text the chart may change, so that `check` fails when it does.

use std::collections::BTreeSet;

use super::{
    draws::Draws,
    group::{Group, RecognisedKey},
    options::{Options, keep_flag},
    recipe::{Piece, Recipe},
    secrets::SecretKey,
    times::has_recent_time,
};
use crate::manifests::{
    component::{TextDigest, public_lines},
    configuration::has_settings,
    report::Report,
};

const FROZEN: &str = "has text that goes to Vault, where a change in the chart does not reach it; `check --component` \
    fails after such a change. If the text is no secret, --literal keeps it in the SecretSource";

/// Returns the entries of the annotation.
pub fn text_digests(group: &Group, options: &Options, report: &mut Report) -> Vec<String> {
    let mut entries = Vec::new();
    for RecognisedKey { secret, key, recipe } in group.recognised_keys() {
        let Some(mut digest) = digest_of(key, recipe) else { continue };
        let is_in_vault = recipe.references().any(|reference| group.stores_text_of(key, reference));
        let previous = key.previous.as_ref().and_then(|previous| previous.text_digest.clone());
        // A push fails unless Vault has the render's text.
        let is_confirmed = options.push || options.keeps(secret.object, &key.entry.field);
        match previous.filter(|previous| is_in_vault && !is_confirmed && !previous.fits(&text_of(key).first, None)) {
            Some(previous) => {
                let flag = keep_flag(secret.object, &key.entry.field);
                let message = format!(
                    "has other text than Vault was given; change it in Vault, then confirm that with --push or {flag}"
                );
                report.problem_at(secret.object, &key.entry.field, message);
                digest = previous;
            }
            None if is_in_vault => report.note_at(secret.object, &key.entry.field, FROZEN),
            None => {}
        }
        entries.push(format!("{}/{}={digest}", secret.name(), key.name));
    }
    entries
}

fn text_of(key: &SecretKey) -> Draws {
    if key.has_placeholder { Draws::fixed(&key.entry.value_or_text()) } else { key.value.clone() }
}

fn digest_of(key: &SecretKey, recipe: &Recipe) -> Option<TextDigest> {
    let text = text_of(key);
    if recipe.literal_text().is_some() {
        let is_stable = !text.varies() && !has_recent_time(&text.first);
        return (is_stable && !key.is_unowned && recipe.decode.is_none()).then_some(TextDigest::Literal);
    }
    let is_one_piece = matches!(recipe.pieces.as_slice(), [Piece::Reference(_)]);
    if is_one_piece && (text.varies() || !has_settings(key.name, &text.first)) {
        return None;
    }
    let lines = text.find_all(public_lines);
    let is_unstable = |line: &Draws| line.varies() || has_recent_time(&line.first);
    let skipped: BTreeSet<_> = (0..lines.len()).filter(|index| is_unstable(&lines[*index])).collect();
    let has_words = |line: &Draws| !is_unstable(line) && line.first.iter().any(u8::is_ascii_alphanumeric);
    lines.iter().any(has_words).then(|| TextDigest::of_lines(&text.first, skipped))
}
