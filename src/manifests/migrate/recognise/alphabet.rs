//! Tells from the draws of a random part which characters it is drawn from, and whether there are draws enough to tell.
//!
//! The answer must not depend on chance. A narrower alphabet only gives values that the chart could give too, so a
//! symbol that is too rare to be seen for certain is always left out.

use std::collections::{BTreeMap, BTreeSet};

use crate::manifests::{encoding::from_base64, migrate::draws::Draws};

pub const DIGITS: &str = "0123456789";
pub const HEX: &str = "0123456789abcdef";
pub const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
pub const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// The alphabets that are narrower than all letters and digits, in the order in which they are tried.
const NARROW_ALPHABETS: [&[&str]; 9] = [
    &[DIGITS],
    &[HEX],
    &[DIGITS, "ABCDEF"],
    &[LOWER],
    &[UPPER],
    &[UPPER, "234567"],
    &[LOWER, DIGITS],
    &[UPPER, DIGITS],
    &[LOWER, UPPER],
];
const ALPHANUMERIC_COUNT: f64 = 62.0;
const SYMBOL_COUNT: usize = 32;
/// A narrow alphabet is believed only if letters and digits would fit into it by chance less often than this.
const MAX_CHANCE_OF_NARROW_FIT: f64 = 0.01;

/// In this many draws, a position that can have a digit lacks one less than once in ten million times.
pub const ENOUGH_DRAWS: usize = 96;
/// A frequent symbol agrees by chance in this many draws less than once in ten million times.
const ENOUGH_DRAWS_FOR_SYMBOLS: usize = 16;
/// This many printable characters lack one of the symbols by chance less than once in a million times.
const ENOUGH_CHARACTERS_FOR_ALL_SYMBOLS: usize = 1800;
/// Symbols are a third of `randAscii`, and a thirtieth of base64. Below this share they are left out.
const MIN_SHARE_OF_SYMBOLS: f64 = 0.15;
/// A symbol with this share has been put in the place of others.
const SHARE_OF_FREQUENT_SYMBOL: f64 = 0.08;

/// The kinds of character that some bytes have.
#[derive(PartialEq, Eq)]
pub struct Classes {
    digit: bool,
    lower: bool,
    upper: bool,
    symbol: bool,
}

impl Classes {
    /// It leaves out what is too rare to be seen for certain: the symbols of base64, and digits among all symbols.
    pub fn of(bytes: impl Iterator<Item = u8>) -> Self {
        let bytes: Vec<_> = bytes.collect();
        let symbol = bytes.iter().any(|byte| !byte.is_ascii_alphanumeric() && !b"+/-_".contains(byte));
        Self {
            digit: !symbol && bytes.iter().any(u8::is_ascii_digit),
            lower: bytes.iter().any(u8::is_ascii_lowercase),
            upper: bytes.iter().any(u8::is_ascii_uppercase),
            symbol,
        }
    }
}

fn has_many_symbols(value: &Draws) -> bool {
    let symbols = value.all_bytes().filter(|byte| !byte.is_ascii_alphanumeric()).count();
    symbols as f64 >= MIN_SHARE_OF_SYMBOLS * value.all_bytes().count() as f64
}

/// The symbols of an alphabet. A space is never one of them, because too many programs trim it.
pub enum Symbols {
    Only(String),
    All,
}

pub fn symbols_of(value: &Draws) -> Symbols {
    if !has_many_symbols(value) {
        return Symbols::Only(String::new());
    }
    let seen = seen_symbols(value);
    let has_seen_all_there_are = has_enough_characters(value);
    if let Some(mut frequent) = frequent_symbols(value) {
        if may_have_underscore(value, &frequent) && (seen.contains(&'_') || !has_seen_all_there_are) {
            frequent.push('_');
        }
        return Symbols::Only(frequent);
    }
    if has_seen_all_there_are && seen.len() < SYMBOL_COUNT {
        Symbols::Only(String::from_iter(seen))
    } else {
        Symbols::All
    }
}

fn has_enough_characters(value: &Draws) -> bool {
    value.all_bytes().count() >= ENOUGH_CHARACTERS_FOR_ALL_SYMBOLS
}

/// An underscore counts as a letter in `\W`, so a chart that puts one symbol in the place of all others leaves a few.
fn may_have_underscore(value: &Draws, frequent: &str) -> bool {
    frequent.len() == 1 && frequent != "_" && value.all_bytes().any(|byte| byte.is_ascii_alphabetic())
}

fn seen_symbols(value: &Draws) -> BTreeSet<char> {
    value.all_bytes().filter(u8::is_ascii_punctuation).map(char::from).collect()
}

/// Returns the few symbols that make up nearly all of a value's symbols, if there are such.
fn frequent_symbols(value: &Draws) -> Option<String> {
    let mut counts = BTreeMap::<char, usize>::new();
    for byte in value.all_bytes().filter(u8::is_ascii_punctuation) {
        *counts.entry(byte.into()).or_default() += 1;
    }
    // Some charts add underscores, whose share then depends on the length.
    let is_most_frequent =
        |symbol| counts.iter().max_by_key(|(_, count)| **count).is_some_and(|(most, _)| *most == symbol);
    if !is_most_frequent('_') {
        counts.remove(&'_');
    }
    let all_symbols: usize = counts.values().sum();
    let least = SHARE_OF_FREQUENT_SYMBOL * value.all_bytes().count() as f64;
    counts.retain(|_, count| *count as f64 >= least && *count > 2);
    (!counts.is_empty() && 4 * counts.values().sum::<usize>() >= 3 * all_symbols).then(|| counts.into_keys().collect())
}

/// Returns the letters and digits of a value's alphabet, or `None` if it has all of them.
pub fn narrow_letters_and_digits(value: &Draws) -> Option<String> {
    let seen: Vec<_> = value.all_bytes().filter(u8::is_ascii_alphanumeric).collect();
    if seen.is_empty() {
        return Some(String::new());
    }
    NARROW_ALPHABETS.iter().map(|alphabet| alphabet.concat()).find(|characters| {
        let chance_of_fit = (characters.len() as f64 / ALPHANUMERIC_COUNT).powf(seen.len() as f64);
        seen.iter().all(|byte| characters.as_bytes().contains(byte)) && chance_of_fit < MAX_CHANCE_OF_NARROW_FIT
    })
}

pub fn is_printable(byte: u8) -> bool {
    (b' '..=b'~').contains(&byte)
}

/// Returns the number of bytes that the value encodes, if every draw is base64 with padding.
///
/// Base64 without padding is taken for letters and digits. A password of those is valid base64 too.
pub fn padded_base64_length(value: &Draws) -> Option<usize> {
    let is_padded = value.iter().all(|draw| draw.ends_with(b"=") && !draw.iter().any(u8::is_ascii_whitespace));
    let decoded = value.try_map(from_base64).filter(|decoded| is_padded && decoded.has_one_length())?;
    Some(decoded.first.len())
}

/// Whether more draws could show that a random part has another alphabet than it seems to have.
pub fn needs_more_draws(value: &Draws) -> bool {
    let (draws, characters) = (value.count(), value.all_bytes().count());
    if value.iter().all(super::is_uuid) {
        return false;
    }
    if padded_base64_length(value).is_some() || !value.all_bytes().all(is_printable) {
        return draws < ENOUGH_DRAWS_FOR_SYMBOLS;
    }
    let classes = Classes::of(value.all_bytes());
    // A few positions of a wider alphabet may look like the others for a while.
    let is_narrow = narrow_letters_and_digits(value).is_some();
    let is_uniform = (0..value.first.len()).all(|position| Classes::of(value.column(position)) == classes);
    let seen = seen_symbols(value);
    let may_lack_a_symbol = !has_enough_characters(value)
        && match symbols_of(value) {
            Symbols::All => seen.len() < SYMBOL_COUNT,
            Symbols::Only(symbols) => symbols.chars().any(|symbol| !seen.contains(&symbol)),
        };
    may_lack_a_symbol
        || (draws < ENOUGH_DRAWS && (is_narrow || !is_uniform || characters < ENOUGH_DRAWS))
        || (draws < ENOUGH_DRAWS_FOR_SYMBOLS && has_many_symbols(value))
}
