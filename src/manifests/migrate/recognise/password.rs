//! Chooses the settings of a password source, so that its values look like the ones that a chart has.

use super::random::base64_decoded_length;
use crate::{
    api::{Alphabet, Encoding, PasswordSource},
    manifests::migrate::secrets::ValuePair,
};

const DIGITS: &str = "0123456789";
const HEX: &str = "0123456789abcdef";
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The alphabets that are narrower than the default of all letters and digits, in the order in which they are tried.
const NARROW_ALPHABETS: [&[&str]; 7] =
    [&[DIGITS], &[HEX], &[LOWER], &[UPPER], &[LOWER, DIGITS], &[UPPER, DIGITS], &[LOWER, UPPER]];
const DEFAULT_ALPHABET_SIZE: f64 = 62.0;
/// A narrow alphabet is believed only if a default password would fit into it less often than this.
const MAX_CHANCE_OF_NARROW_FIT: f64 = 0.01;

/// A password that replaces a chosen one has at least this length.
const SHORTEST_REPLACEMENT: u32 = 16;
/// A chosen value in hex or base64 that is at least this long is taken for a key, whose encoding must be kept.
const SHORTEST_ENCODED_KEY: usize = 24;

/// Returns the settings of a source whose values have the length and the alphabet of `value`.
pub fn settings_like(value: &ValuePair) -> PasswordSource {
    if let Some(bytes) = base64_decoded_length(value) {
        return PasswordSource { bytes: Some(saturating_u32(bytes)), ..Default::default() };
    }
    let length = saturating_u32(value.first.len());
    let alphanumeric = PasswordSource { length: Some(length), ..Default::default() };
    if let Some(characters) = narrow_alphabet(value) {
        if characters == HEX {
            return PasswordSource { alphabet: Some(Alphabet::Hex), ..alphanumeric };
        }
        return PasswordSource { characters: Some(characters), ..alphanumeric };
    }
    let url_safe = [LOWER, UPPER, DIGITS, "-_"].concat();
    if value.all_bytes().all(u8::is_ascii_alphanumeric) {
        alphanumeric
    } else if uses_only(value, &url_safe) {
        PasswordSource { characters: Some(url_safe), ..alphanumeric }
    } else if value.all_bytes().all(|byte| (b' '..=b'~').contains(byte)) {
        PasswordSource { alphabet: Some(Alphabet::Printable), ..alphanumeric }
    } else {
        PasswordSource { bytes: Some(length), encoding: Some(Encoding::Raw), ..Default::default() }
    }
}

/// Returns the settings of a source that replaces a value which a person chose. A program may depend on the value's
/// length, so that is kept unless it is too short to be safe.
pub fn settings_to_replace(chosen: &[u8]) -> PasswordSource {
    let alike = settings_like(&ValuePair::fixed(chosen));
    let is_encoded = alike.bytes.is_some() || alike.alphabet == Some(Alphabet::Hex);
    if is_encoded && chosen.len() >= SHORTEST_ENCODED_KEY {
        return alike;
    }
    let length = if chosen.is_empty() {
        PasswordSource::DEFAULT_LENGTH
    } else {
        saturating_u32(chosen.len()).max(SHORTEST_REPLACEMENT)
    };
    PasswordSource { length: Some(length), ..Default::default() }
}

fn narrow_alphabet(value: &ValuePair) -> Option<String> {
    let sample_size = value.all_bytes().count() as f64;
    for alphabet in NARROW_ALPHABETS {
        let characters = alphabet.concat();
        let chance_of_fit = (characters.len() as f64 / DEFAULT_ALPHABET_SIZE).powf(sample_size);
        if uses_only(value, &characters) && chance_of_fit < MAX_CHANCE_OF_NARROW_FIT {
            return Some(characters);
        }
    }
    None
}

fn uses_only(value: &ValuePair, characters: &str) -> bool {
    value.all_bytes().all(|byte| characters.as_bytes().contains(byte))
}

fn saturating_u32(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}
