//! Which parts of a value are random, and of what kind.

use std::ops::Range;

use super::slots::Sample;
use crate::{
    api::{Alphabet, Encoding, PasswordSource, limits},
    manifests::encoding::from_base64,
};

const DIGITS: &str = "0123456789";
const HEX: &str = "0123456789abcdef";
const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// Anything shorter inside a longer text is more likely a counter or a time.
const SHORTEST_PART: usize = 8;
const SHORTEST_NEW: u32 = 16;

/// The random stretches of a value that varies. `None` if it varies in some other way.
pub fn parts(sample: &Sample) -> Option<Vec<Range<usize>>> {
    let Sample { a, b } = sample;
    let same: Vec<_> = a.iter().zip(b).map(|(a, b)| a == b).collect();
    let scattered = |range: &Range<usize>| {
        let equal = same.get(range.clone()).unwrap_or_default().iter().filter(|same| **same).count();
        2 * equal <= range.len() && range.len() <= limits::PASSWORD_LENGTH as usize
    };
    let whole = 0..a.len();
    let is_binary = str::from_utf8(a).is_err() || str::from_utf8(b).is_err();
    if a.len() != b.len() {
        return None;
    } else if is_uuid(a) && is_uuid(b) {
        return Some(vec![0..8, 9..13, 15..18, 20..23, 24..36]);
    } else if base64_bytes(sample).is_some() || !same.windows(2).any(|pair| pair == [true, true]) {
        let keeps_its_edges = [a.first(), a.last()].into_iter().zip([b.first(), b.last()]).any(|(a, b)| {
            // A newline or a quote at one end belongs to the format, not to chance.
            a == b && a.is_some_and(|edge| b"\n\"".contains(edge)) && !is_binary
        });
        if !keeps_its_edges {
            return scattered(&whole).then(|| vec![whole]);
        }
    } else if is_binary {
        return None;
    }
    let mut runs: Vec<Range<usize>> = Vec::new();
    for (at, (byte, same)) in a.iter().zip(&same).enumerate() {
        match runs.last_mut() {
            _ if *same && !byte.is_ascii_alphanumeric() => {}
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs.retain(|run| a.get(run.clone()) != b.get(run.clone()));
    for run in &mut runs {
        let padded = run.start + run.len().next_multiple_of(4);
        if a.get(run.end..padded).is_some_and(|rest| rest.len() <= 2 && rest.iter().all(|byte| *byte == b'=')) {
            run.end = padded;
        }
    }
    runs.iter().all(|run| run.len() >= SHORTEST_PART && scattered(run)).then_some(runs)
}

/// Whether both values start or end alike for longer than chance explains.
pub fn has_fixed_end(Sample { a, b }: &Sample) -> bool {
    let pairs = || a.iter().zip(b).filter(|(byte, _)| **byte != b'=');
    let alike = |(a, b): &(&u8, &u8)| a == b;
    let longest = pairs().take_while(alike).count().max(pairs().rev().take_while(alike).count());
    let all = |holds: fn(&u8) -> bool| a.iter().chain(b).all(holds);
    let is_mixed = a.iter().any(u8::is_ascii_lowercase) && a.iter().any(u8::is_ascii_uppercase);
    // Each is about one chance in 100,000 or less. The last character before padding has few choices.
    longest
        >= match () {
            _ if all(u8::is_ascii_digit) => 6,
            _ if all(u8::is_ascii_hexdigit) => 5,
            _ if is_mixed && !a.ends_with(b"=") => 3,
            _ => 4,
        }
}

pub fn is_uuid(text: &[u8]) -> bool {
    let fits =
        |(at, byte): (usize, &u8)| if [8, 13, 18, 23].contains(&at) { *byte == b'-' } else { byte.is_ascii_hexdigit() };
    text.len() == 36 && text.iter().enumerate().all(fits)
}

/// Base64 with only letters and digits cannot be told from a password, and a password of its length is base64 too.
fn base64_bytes(Sample { a, b }: &Sample) -> Option<usize> {
    // A fixed start, as in `tokens/...`, shows that the slash is no base64.
    let signs = a.iter().chain(b).any(|byte| b"+/=".contains(byte)) && (a == b || a.get(..4) != b.get(..4));
    let size =
        |text: &[u8]| from_base64(text).filter(|_| !text.iter().any(u8::is_ascii_whitespace)).map(|bytes| bytes.len());
    size(a).filter(|bytes| signs && size(b) == Some(*bytes))
}

/// A source of values like these two.
pub fn settings(sample: &Sample) -> PasswordSource {
    let size = u32::try_from(sample.a.len()).unwrap_or(u32::MAX);
    let as_bytes = |bytes, encoding| PasswordSource { bytes: Some(bytes), encoding, ..Default::default() };
    let of = |alphabet, characters| PasswordSource { length: Some(size), alphabet, characters, ..Default::default() };
    let seen = || sample.a.iter().chain(&sample.b);
    let within = |characters: &str| seen().all(|byte| characters.as_bytes().contains(byte));
    if let Some(bytes) = base64_bytes(sample) {
        return as_bytes(u32::try_from(bytes).unwrap_or(u32::MAX), None);
    }
    // Narrower than letters and digits only where chance would seldom explain it.
    let unlikely = |characters: &str| (characters.len() as f64 / 62.0).powf(seen().count() as f64) < 0.01;
    let narrow = [&[DIGITS][..], &[HEX], &[LOWER], &[UPPER], &[LOWER, DIGITS], &[UPPER, DIGITS], &[LOWER, UPPER]];
    let url_safe = [LOWER, UPPER, DIGITS, "-_"].concat();
    match narrow.map(<[&str]>::concat).into_iter().find(|characters| within(characters) && unlikely(characters)) {
        Some(characters) if characters == HEX => of(Some(Alphabet::Hex), None),
        Some(characters) => of(None, Some(characters)),
        None if seen().all(u8::is_ascii_alphanumeric) => of(None, None),
        None if within(&url_safe) => of(None, Some(url_safe)),
        None if seen().all(|byte| (b' '..=b'~').contains(byte)) => of(Some(Alphabet::Printable), None),
        None => as_bytes(size, Some(Encoding::Raw)),
    }
}

/// A source in place of a value that somebody chose. Programs may depend on its length, unless that is weak.
pub fn replacement(chosen: &[u8]) -> PasswordSource {
    let sample = Sample::new(chosen, chosen);
    let like = settings(&sample);
    let is_encoded_key = chosen.len() >= 24 && (like.bytes.is_some() || like.alphabet == Some(Alphabet::Hex));
    let length = match u32::try_from(chosen.len()).unwrap_or(u32::MAX) {
        0 => PasswordSource::DEFAULT_LENGTH,
        length => length.max(SHORTEST_NEW),
    };
    if is_encoded_key { like } else { PasswordSource { length: Some(length), ..Default::default() } }
}
