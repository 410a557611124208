//! Chooses the settings of a password source, so that its values look like the ones that a chart has.

use super::{
    alphabet::{self, DIGITS, HEX, LOWER, Symbols, UPPER},
    random::is_uuid,
};
use crate::{
    api::{Alphabet, Encoding, PasswordSource},
    manifests::{encoding::from_base64, migrate::draws::Draws},
    material::UUID_BYTES,
};

/// A password that replaces a chosen one has at least this length.
const SHORTEST_REPLACEMENT: u32 = 16;
/// A chosen value in hex or base64 that is at least this long is taken for a key, whose encoding must be kept.
const SHORTEST_ENCODED_KEY: usize = 24;

/// Returns the settings of a source whose values have the length and the alphabet of `value`.
pub fn settings_like(value: &Draws) -> PasswordSource {
    if value.iter().all(is_uuid) {
        return random_bytes(UUID_BYTES, Some(Encoding::Uuid));
    }
    if let Some(bytes) = alphabet::padded_base64_length(value) {
        return random_bytes(saturating_u32(bytes), None);
    }
    let length = saturating_u32(value.first.len());
    if !value.all_bytes().all(alphabet::is_printable) {
        return random_bytes(length, Some(Encoding::Raw));
    }
    let alphanumeric = PasswordSource { length: Some(length), ..Default::default() };
    let Symbols::Only(symbols) = alphabet::symbols_of(value) else {
        return PasswordSource { alphabet: Some(Alphabet::Printable), ..alphanumeric };
    };
    let characters = match alphabet::narrow_letters_and_digits(value) {
        None if symbols.is_empty() => return alphanumeric,
        None => [LOWER, UPPER, DIGITS, &symbols].concat(),
        Some(narrow) => narrow + &symbols,
    };
    if characters == HEX {
        return PasswordSource { alphabet: Some(Alphabet::Hex), ..alphanumeric };
    }
    PasswordSource { characters: Some(characters), ..alphanumeric }
}

/// Returns the settings of a source that replaces a value which a person chose. A program may depend on the value's
/// length, so that is kept unless it is too short to be safe.
pub fn settings_to_replace(chosen: &[u8]) -> PasswordSource {
    if chosen.len() >= SHORTEST_ENCODED_KEY {
        let alike = settings_like(&Draws::fixed(chosen));
        if alike.bytes.is_some() || alike.alphabet == Some(Alphabet::Hex) {
            return alike;
        }
        let has_base64_symbol = chosen.iter().any(|byte| b"+/".contains(byte));
        if let Some(decoded) = from_base64(chosen).filter(|_| has_base64_symbol) {
            return random_bytes(saturating_u32(decoded.len()), None);
        }
    }
    let length = if chosen.is_empty() {
        PasswordSource::DEFAULT_LENGTH
    } else {
        saturating_u32(chosen.len()).max(SHORTEST_REPLACEMENT)
    };
    PasswordSource { length: Some(length), ..Default::default() }
}

fn random_bytes(count: u32, encoding: Option<Encoding>) -> PasswordSource {
    PasswordSource { bytes: Some(count), encoding, ..Default::default() }
}

fn saturating_u32(length: usize) -> u32 {
    u32::try_from(length).unwrap_or(u32::MAX)
}
