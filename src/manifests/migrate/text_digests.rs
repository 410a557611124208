//! Records a digest of each key whose text the chart may change, so that `check` fails when it does.

use std::ops::Range;

use super::{
    draws::Draws,
    group::{Group, RecognisedKey},
    options::{Options, keep_flag},
    recipe::{Piece, Recipe},
    recognise::{has_fixed_start_or_end, words_that_vary},
    secrets::SecretKey,
    sensitive::SensitiveValues,
    times::has_recent_time,
};
use crate::manifests::{
    component::{MASK, Omissions, TextDigest, lines_without_pem, masked, public_part, without_user},
    configuration::has_settings,
    heuristics::{hints_at_secret, is_name_of_secret, may_hold_token, name_suggests_secret},
    pem,
    report::Report,
};

const CHECKED: &str = "has text that goes to Vault, where a change in the chart does not reach it; `check --component` \
    fails after such a change. If the text is no secret, --literal keeps it in the SecretSource";
const UNCHECKED: &str = "goes to Vault, where a change in the chart does not reach it, and `check` cannot tell; if it is \
    no secret, name it with --literal";

/// The symbols of base64, of UUIDs and of URL encoding. Unlike a quote, none of them can end the value of a name.
const HARMLESS_SYMBOLS: &[u8] = b"+/=-_.~%";

/// Returns the entries of the annotation.
pub fn text_digests(group: &Group, options: &Options, report: &mut Report) -> Vec<String> {
    let sensitive =
        SensitiveValues::of(group.secrets.iter().flat_map(|secret| &secret.keys).filter(|key| !has_text(key)));
    let mut entries = Vec::new();
    for RecognisedKey { secret, key, recipe } in group.recognised_keys() {
        let (object, field) = (secret.object, &key.entry.field);
        let in_vault: Vec<_> = recipe.references().filter(|reference| group.stores_text_of(key, reference)).collect();
        let Some(mut digest) = digest_of(key, recipe, &sensitive) else {
            let may_be_setting =
                has_text(key) || (!hints_at_secret(key.name) && pem::blocks(&key.value.first).is_empty());
            if may_be_setting && in_vault.iter().any(|reference| !group.sources.is_salted(reference)) {
                report.note_at(object, field, UNCHECKED);
            }
            continue;
        };
        // A push fails unless Vault has the render's text.
        let is_confirmed = options.push || options.keeps(object, field);
        let previous = key.previous.as_ref().and_then(|previous| previous.text_digest.as_ref());
        let outdated = previous.filter(|previous| !previous.fits(&text_of(key).first, None));
        match outdated {
            _ if in_vault.is_empty() => {}
            Some(outdated) if !is_confirmed => {
                let flag = keep_flag(object, field);
                let advice =
                    format!("if more than a dummy has changed, change it in Vault too; then give --push or {flag}");
                report.problem_at(object, field, format!("has other text than Vault was given; {advice}"));
                digest = outdated.clone();
            }
            _ => report.note_at(object, field, CHECKED),
        }
        entries.push(format!("{}/{}={digest}", secret.name(), key.name));
    }
    entries
}

fn text_of(key: &SecretKey) -> Draws {
    if key.has_placeholder { Draws::fixed(&key.entry.value_or_text()) } else { key.value.clone() }
}

/// Whether the value is more than one secret.
fn has_text(key: &SecretKey) -> bool {
    let is_one_piece =
        key.recipe.as_ref().is_some_and(|recipe| matches!(recipe.pieces.as_slice(), [Piece::Reference(_)]));
    !is_one_piece || (!key.value.varies() && has_settings(key.name, &key.entry.value_or_text()))
}

fn digest_of(key: &SecretKey, recipe: &Recipe, sensitive: &SensitiveValues) -> Option<TextDigest> {
    let text = text_of(key);
    if recipe.literal_text().is_some() {
        let is_stable = !text.varies() && !has_recent_time(&text.first);
        return (is_stable && !key.is_unowned && recipe.decode.is_none()).then_some(TextDigest::Literal);
    }
    // A file such as `pgpass.conf` has passwords that nothing marks.
    if !has_text(key) || (name_suggests_secret(key.name) && !text.varies() && !key.has_placeholder) {
        return None;
    }
    let lines = text.find_all(lines_without_pem);
    let omissions: Omissions =
        lines.iter().enumerate().filter_map(|(index, line)| Some((index, omission(line, sensitive)?))).collect();
    let mut kept = lines.iter().enumerate().flat_map(|(index, line)| public_part(&line.first, omissions.get(&index)));
    let has_words = kept.any(|byte| byte.is_ascii_alphanumeric());
    has_words.then(|| TextDigest::of_lines(&text.first, omissions))
}

/// Returns the random parts of a line. It returns none, which omits all of it, if the rest may still hold a secret.
fn omission(line: &Draws, sensitive: &SensitiveValues) -> Option<Vec<Range<usize>>> {
    let random_parts = needs_ranges(line).then(|| ranges_to_omit(line));
    let rest = public_part(&line.first, random_parts.as_ref());
    let text = String::from_utf8_lossy(&rest);
    let words: Vec<_> = text.split_whitespace().filter(|word| word.as_bytes() != [MASK]).collect();
    // This is a line such as `requirepass hunter`.
    let names_secret =
        words.split_last().is_some_and(|(_, earlier)| earlier.iter().any(|word| is_name_of_secret(word)));
    if names_secret || may_hold_token(&text) || sensitive.are_in(&rest) || line.iter().all(has_recent_time) {
        return Some(Vec::new());
    }
    random_parts
}

/// A random part needs no range if it stands where a credential does, and is left out as such whatever is drawn.
fn needs_ranges(line: &Draws) -> bool {
    let other_symbols = |draw: &[u8]| -> Vec<u8> {
        draw.iter().copied().filter(|byte| !byte.is_ascii_alphanumeric() && !HARMLESS_SYMBOLS.contains(byte)).collect()
    };
    let line_without_user = line.map(without_user);
    line_without_user.map(other_symbols).varies() || line.map(|draw| public_part(draw, None)).varies()
}

/// Returns no ranges, which omits the whole line, if they could tell the length of a fixed secret. That is so if one
/// has fixed letters or digits at an end, or comes after a fixed credential.
fn ranges_to_omit(line: &Draws) -> Vec<Range<usize>> {
    let ranges = words_that_vary(line);
    let Some(last) = ranges.last() else { return ranges };
    // The quotes and blanks around a random credential are left out with it.
    let fixed_text = |mut text: Vec<u8>| {
        text.retain(|byte| ![MASK, b'"', b'\'', b' '].contains(byte));
        text
    };
    let in_front = fixed_text(masked(&line.first[..last.start], &ranges));
    let is_all_public = fixed_text(public_part(&line.first, Some(&ranges))).starts_with(&in_front);
    let mut words = ranges.iter().filter_map(|range| line.slice(range.clone()));
    if is_all_public && !words.any(|word| has_fixed_start_or_end(&word)) { ranges } else { Vec::new() }
}
