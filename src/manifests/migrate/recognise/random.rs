//! Tells which parts of a value are random, by comparing the two renders byte by byte.

use std::ops::Range;

use crate::{
    api::limits,
    manifests::{encoding::from_base64, migrate::secrets::ValuePair},
};

/// A shorter part that varies inside a longer text is more likely a counter or a time.
const SHORTEST_RANDOM_PART: usize = 8;
const UUID_LENGTH: usize = 36;
const UUID_DASHES: [usize; 4] = [8, 13, 18, 23];
/// These leave out the dashes, and the two digits that give the version and the variant.
const UUID_RANDOM_RANGES: [Range<usize>; 5] = [0..8, 9..13, 15..18, 20..23, 24..36];

/// Returns the random parts of a value that varies, or `None` if it varies in a way that does not look random.
pub fn random_ranges(value: &ValuePair) -> Option<Vec<Range<usize>>> {
    let ValuePair { first, second } = value;
    if first.len() != second.len() {
        return None;
    }
    if is_uuid(first) && is_uuid(second) {
        return Some(UUID_RANDOM_RANGES.to_vec());
    }
    let is_binary = str::from_utf8(first).is_err() || str::from_utf8(second).is_err();
    let has_no_fixed_text = base64_decoded_length(value).is_some() || !has_two_equal_bytes_in_a_row(value);
    if has_no_fixed_text && (is_binary || !has_fixed_delimiter(value)) {
        let whole = 0..first.len();
        return looks_random(value, &whole).then(|| vec![whole]);
    }
    if is_binary {
        return None;
    }
    let words = varying_words(value);
    let all_random = words.iter().all(|word| word.len() >= SHORTEST_RANDOM_PART && looks_random(value, word));
    all_random.then_some(words)
}

/// Whether the value has both random parts and fixed text. A UUID counts as random throughout.
pub fn is_text_around_random_parts(value: &ValuePair) -> bool {
    if !value.varies() || is_uuid(&value.first) {
        return false;
    }
    let Some(ranges) = random_ranges(value) else { return false };
    let random_length: usize = ranges.iter().map(|range| range.len()).sum();
    0 < random_length && random_length < value.first.len()
}

/// Whether all of the value looks random.
pub fn is_one_random_part(value: &ValuePair) -> bool {
    let covers_all = |ranges: Vec<Range<usize>>| ranges.iter().any(|range| range.len() == value.first.len());
    random_ranges(value).is_some_and(covers_all) && !has_fixed_start_or_end(value)
}

fn byte_pairs(value: &ValuePair) -> impl DoubleEndedIterator<Item = (u8, u8)> + ExactSizeIterator {
    value.first.iter().copied().zip(value.second.iter().copied())
}

fn has_two_equal_bytes_in_a_row(value: &ValuePair) -> bool {
    value.first.windows(2).zip(value.second.windows(2)).any(|(first, second)| first == second)
}

/// A newline or a quote that both renders have at the same end belongs to the format, and is not chance.
fn has_fixed_delimiter(ValuePair { first, second }: &ValuePair) -> bool {
    [b"\n", b"\""].into_iter().any(|delimiter| {
        (first.starts_with(delimiter) && second.starts_with(delimiter))
            || (first.ends_with(delimiter) && second.ends_with(delimiter))
    })
}

/// Whether the renders differ in at least half of the range, and a password can be that long.
fn looks_random(value: &ValuePair, range: &Range<usize>) -> bool {
    let equal_count = range.clone().filter(|&index| value.first.get(index) == value.second.get(index)).count();
    2 * equal_count <= range.len() && range.len() <= limits::PASSWORD_LENGTH as usize
}

/// Splits the value into words at the punctuation that both renders share, and returns the words that differ.
fn varying_words(value: &ValuePair) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for (index, (first, second)) in byte_pairs(value).enumerate() {
        if first == second && !first.is_ascii_alphanumeric() {
            continue;
        }
        match words.last_mut() {
            Some(word) if word.end == index => word.end += 1,
            _ => words.push(index..index + 1),
        }
    }
    words.retain(|word| value.first.get(word.clone()) != value.second.get(word.clone()));

    // The padding of base64 is the same in both renders, but it belongs to the word.
    for word in &mut words {
        let padded_end = word.start + word.len().next_multiple_of(4);
        if let Some(b"=" | b"==") = value.first.get(word.end..padded_end) {
            word.end = padded_end;
        }
    }
    words
}

/// Whether both renders start or end alike for longer than chance explains. Base64 padding does not count.
pub fn has_fixed_start_or_end(value: &ValuePair) -> bool {
    let unpadded = || byte_pairs(value).filter(|(first, _)| *first != b'=');
    let common_start = unpadded().take_while(|(first, second)| first == second).count();
    let common_end = unpadded().rev().take_while(|(first, second)| first == second).count();
    common_start.max(common_end) >= unlikely_match_length(value)
}

/// Returns how many characters in a row match by chance about once in 100,000 times or less.
fn unlikely_match_length(value: &ValuePair) -> usize {
    let text = &value.first;
    let has_both_cases = text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
    // The last character before base64 padding has only a few possible values, so it often matches.
    let is_padded = text.ends_with(b"=");
    if value.all_bytes().all(u8::is_ascii_digit) {
        6
    } else if value.all_bytes().all(u8::is_ascii_hexdigit) {
        5
    } else if has_both_cases && !is_padded {
        3
    } else {
        4
    }
}

pub fn is_uuid(text: &[u8]) -> bool {
    text.len() == UUID_LENGTH
        && text
            .iter()
            .enumerate()
            .all(|(index, byte)| if UUID_DASHES.contains(&index) { *byte == b'-' } else { byte.is_ascii_hexdigit() })
}

/// Returns the number of bytes that the value encodes, if it is clearly base64 in both renders.
///
/// Base64 that has only letters and digits is taken for a password. That does no harm, because a password of the same
/// length is valid base64 too.
pub fn base64_decoded_length(value: &ValuePair) -> Option<usize> {
    let has_base64_symbol = value.all_bytes().any(|byte| b"+/=".contains(byte));
    // A fixed start, as in `tokens/...`, shows that the slash is part of a path.
    let has_fixed_start = value.varies() && value.first.get(..4) == value.second.get(..4);
    if !has_base64_symbol || has_fixed_start || value.all_bytes().any(u8::is_ascii_whitespace) {
        return None;
    }
    let length = from_base64(&value.first)?.len();
    (from_base64(&value.second)?.len() == length).then_some(length)
}
