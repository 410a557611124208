//! Tells which parts of a value are random, by comparing its draws position by position.
//!
//! Where all draws have the same byte, that is either fixed text or chance. With many draws chance is ruled out. With
//! few, only punctuation is believed to be fixed, and the *words* between it are taken as a whole.

use std::ops::Range;

use super::alphabet::{self, Classes, ENOUGH_DRAWS};
use crate::{
    api::limits,
    manifests::{encoding::from_base64, migrate::draws::Draws},
};

/// With few draws, a shorter part that varies inside a longer text is more likely a counter or a time.
const SHORTEST_RANDOM_WORD: usize = 8;
/// From this many draws on, even digits agree by chance only once in ten million times.
pub const MANY_DRAWS: usize = 8;
/// What happens less often than this is not put down to chance.
const NEGLIGIBLE_CHANCE: f64 = 1e-6;
/// A chart joins only a few random functions. More changes of alphabet than this come from an encoding.
const MAX_SEGMENTS: usize = 4;
const UUID_LENGTH: usize = 36;
const UUID_DASHES: [usize; 4] = [8, 13, 18, 23];
/// These leave out the dashes, and the two digits that give the version and the variant.
const UUID_GROUPS: [Range<usize>; 5] = [0..8, 9..13, 15..18, 20..23, 24..36];

/// How a value is taken apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Split {
    /// As exactly as the draws allow.
    Exact,
    /// Into words, and a UUID into its groups, however many draws there are. A previous Component may have done so.
    Words,
}

/// Returns the random parts of a value that varies, or `None` if it varies in a way that does not look random.
pub fn random_ranges(value: &Draws, split: Split) -> Option<Vec<Range<usize>>> {
    if !value.has_one_length() {
        return None;
    }
    if split == Split::Words && value.iter().all(is_uuid) {
        return Some(UUID_GROUPS.to_vec());
    }
    let is_exact = split == Split::Exact && value.count() >= MANY_DRAWS;
    let whole = 0..value.first.len();
    if !is_exact && alphabet::padded_base64_length(value).is_some() {
        return looks_random(value, &whole).then(|| vec![whole]);
    }

    let mut is_fixed = fixed_positions(value, is_exact);
    let mut ranges = find_uuids(value);
    for uuid in &ranges {
        is_fixed[uuid.clone()].fill(true);
    }
    for word in varying_words(value, &is_fixed) {
        let is_long_enough = is_exact || word == whole || word.len() >= SHORTEST_RANDOM_WORD;
        if !is_long_enough || !looks_random(value, &word) {
            return None;
        }
        match with_base64_padding(value, &word) {
            Some(padded) => ranges.push(padded),
            None if is_exact => ranges.extend(segments(value, word)),
            None => ranges.push(word),
        }
    }
    ranges.sort_by_key(|range| range.start);
    // A template joins text, so a binary value must be one password.
    let is_binary = value.iter().any(|draw| str::from_utf8(draw).is_err());
    (!is_binary || ranges == [whole]).then_some(ranges)
}

/// Returns each word in which the draws differ, whether or not it looks random. A UUID is one word. Draws of several
/// lengths have none.
pub fn words_that_vary(value: &Draws) -> Vec<Range<usize>> {
    if !value.has_one_length() {
        return Vec::new();
    }
    let mut is_fixed = fixed_positions(value, false);
    for uuid in find_uuids(value) {
        is_fixed[uuid].fill(false);
    }
    varying_words(value, &is_fixed)
}

/// Whether the value has both random parts and fixed text.
pub fn is_text_around_random_parts(value: &Draws) -> bool {
    let Some(ranges) = random_ranges(value, Split::Exact) else { return false };
    let random_length: usize = ranges.iter().map(|range| range.len()).sum();
    0 < random_length && random_length < value.first.len()
}

/// Whether all of the value looks random.
pub fn is_one_random_part(value: &Draws) -> bool {
    let covers_all = |ranges: Vec<Range<usize>>| ranges.iter().any(|range| range.len() == value.first.len());
    random_ranges(value, Split::Exact).is_some_and(covers_all) && !has_fixed_start_or_end(value)
}

/// Says for each position whether it is fixed text.
fn fixed_positions(value: &Draws, is_exact: bool) -> Vec<bool> {
    let positions: Vec<_> = (0..value.first.len()).collect();
    let agrees: Vec<_> = positions.iter().map(|position| value.agrees_at(*position)).collect();
    let varying = positions.iter().filter(|position| !agrees[**position]);
    let odds = Odds::new(varying.flat_map(|position| value.column(*position)), value.count());

    let mut is_fixed = vec![false; positions.len()];
    for run in positions.chunk_by(|a, b| agrees[*a] == agrees[*b]) {
        let chance_of_run: f64 = run.iter().map(|position| odds.of_agreeing_on(value.first[*position])).product();
        for &position in run.iter().filter(|position| agrees[**position]) {
            let byte = value.first[position];
            is_fixed[position] = if byte.is_ascii_alphanumeric() {
                is_exact
            } else {
                chance_of_run < NEGLIGIBLE_CHANCE || is_quote_at_an_end(value, position)
            };
        }
    }
    is_fixed
}

/// Quotes at both ends belong to the format, although a password may have quotes too.
fn is_quote_at_an_end(value: &Draws, position: usize) -> bool {
    let is_at_an_end = position == 0 || position + 1 == value.first.len();
    is_at_an_end && value.iter().all(|draw| draw.starts_with(b"\"") && draw.ends_with(b"\""))
}

/// Estimates how likely the random parts of a value are to agree on a byte by chance.
struct Odds {
    counts: [usize; 256],
    total: usize,
    has_symbols: bool,
    is_binary: bool,
    later_draws: f64,
}

impl Odds {
    const PRINTABLE_CHARACTERS: f64 = 95.0;

    fn new(random_bytes: impl Iterator<Item = u8>, draws: usize) -> Self {
        let mut odds =
            Self { counts: [0; 256], total: 0, has_symbols: false, is_binary: false, later_draws: draws as f64 - 1.0 };
        for byte in random_bytes {
            odds.counts[usize::from(byte)] += 1;
            odds.total += 1;
            odds.has_symbols |= !byte.is_ascii_alphanumeric();
            odds.is_binary |= !alphabet::is_printable(byte);
        }
        odds
    }

    fn of_agreeing_on(&self, byte: u8) -> f64 {
        let can_be_drawn =
            byte.is_ascii_alphanumeric() || self.is_binary || (self.has_symbols && alphabet::is_printable(byte));
        if !can_be_drawn {
            return 0.0;
        }
        let seen = self.counts[usize::from(byte)] as f64 / self.total.max(1) as f64;
        seen.max(1.0 / Self::PRINTABLE_CHARACTERS).powf(self.later_draws)
    }
}

fn find_uuids(value: &Draws) -> Vec<Range<usize>> {
    let is_random_uuid = |range: &Range<usize>| {
        value.first.get(range.clone()).is_some_and(is_uuid)
            && value.slice(range.clone()).is_some_and(|uuid| uuid.varies() && uuid.iter().all(is_uuid))
    };
    let mut uuids: Vec<Range<usize>> = Vec::new();
    for range in (0..value.first.len()).map(|start| start..start + UUID_LENGTH).filter(is_random_uuid) {
        if uuids.last().is_none_or(|last| last.end <= range.start) {
            uuids.push(range);
        }
    }
    uuids
}

/// Returns the stretches between fixed text in which the draws differ.
fn varying_words(value: &Draws, is_fixed: &[bool]) -> Vec<Range<usize>> {
    let mut words: Vec<Range<usize>> = Vec::new();
    for position in (0..is_fixed.len()).filter(|position| !is_fixed[*position]) {
        match words.last_mut() {
            Some(word) if word.end == position => word.end += 1,
            _ => words.push(position..position + 1),
        }
    }
    words.retain(|word| !word.clone().all(|position| value.agrees_at(position)));
    words
}

/// The padding of base64 is the same in every draw, but it belongs to the word.
fn with_base64_padding(value: &Draws, word: &Range<usize>) -> Option<Range<usize>> {
    let padded = word.start..word.start + word.len().next_multiple_of(4);
    let is_base64 = |draws: Draws| draws.iter().all(|draw| draw.ends_with(b"=") && from_base64(draw).is_some());
    value.slice(padded.clone()).is_some_and(is_base64).then_some(padded)
}

/// Splits a word where its alphabet changes, as in one letter that is followed by digits.
fn segments(value: &Draws, word: Range<usize>) -> Vec<Range<usize>> {
    if value.count() < ENOUGH_DRAWS {
        return vec![word];
    }
    let classes: Vec<_> = word.clone().map(|position| Classes::of(value.column(position))).collect();
    let mut segments = Vec::new();
    let mut start = word.start;
    for alike in classes.chunk_by(|a, b| a == b) {
        segments.push(start..start + alike.len());
        start += alike.len();
    }
    if segments.len() <= MAX_SEGMENTS { segments } else { vec![word] }
}

/// Whether the range changes from each draw to the next as a password does, and a password can be that long.
fn looks_random(value: &Draws, range: &Range<usize>) -> bool {
    let steps = value.count() - 1;
    let repeats_at = |position| value.column(position).zip(value.column(position).skip(1)).filter(|(a, b)| a == b);
    let repeats: Vec<_> = range.clone().map(|position| repeats_at(position).count()).collect();
    // The leading digits of a clock or a counter hardly ever change.
    let has_slow_position = value.count() >= MANY_DRAWS && repeats.iter().any(|&r| r < steps && 4 * r > 3 * steps);
    2 * repeats.iter().sum::<usize>() <= steps * range.len()
        && !has_slow_position
        && range.len() <= limits::PASSWORD_LENGTH as usize
}

/// Whether all draws start or end alike for longer than chance explains. Base64 padding does not count.
pub fn has_fixed_start_or_end(value: &Draws) -> bool {
    // A symbol that a chart puts in the place of all others is so frequent that a few in a row mean nothing.
    let telling = (0..value.first.len()).filter(|position| value.first[*position] != b'=');
    let count_alphanumeric = |agreeing: &mut dyn Iterator<Item = usize>| {
        agreeing.filter(|position| value.first[*position].is_ascii_alphanumeric()).count()
    };
    let start = count_alphanumeric(&mut telling.clone().take_while(|position| value.agrees_at(*position)));
    let end = count_alphanumeric(&mut telling.rev().take_while(|position| value.agrees_at(*position)));
    start.max(end) * (value.count() - 1) >= unlikely_match_length(value)
}

/// Returns how many characters in a row match between two draws by chance about once in 100,000 times or less.
fn unlikely_match_length(value: &Draws) -> usize {
    let text = &value.first;
    let has_both_cases = text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
    // The last character before base64 padding has only a few possible values, so it often matches.
    let is_padded = text.ends_with(b"=");
    if value.all_bytes().all(|byte| byte.is_ascii_digit()) {
        6
    } else if value.all_bytes().all(|byte| byte.is_ascii_hexdigit()) || is_uuid(text) {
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
