//! Finds text that varies and is written in base64, such as the `user:password` of a registry's login.

use super::{
    alphabet::is_printable,
    parts::Parts,
    random::{Split, random_ranges},
};
use crate::manifests::{
    encoding::{from_base64, is_base64_character},
    migrate::draws::Draws,
};

/// Shorter runs of letters and digits decode to text by chance too often.
const SHORTEST_BASE64: usize = 8;

pub struct EncodedWord {
    pub encoded: Draws,
    pub decoded: Draws,
}

/// Returns the first such word in the unresolved parts.
pub fn find_in(parts: &Parts) -> Option<EncodedWord> {
    parts.unresolved().filter(|text| text.varies()).find_map(|text| {
        // Symbols of a random neighbour break the runs in other places in each draw. The positions tell then.
        let ranges = [Split::Words, Split::Exact].into_iter().filter_map(|split| random_ranges(text, split)).flatten();
        let words = text.find_all(base64_runs).into_iter().chain(ranges.filter_map(|range| text.slice(range)));
        words.filter(Draws::varies).find_map(|encoded| Some(EncodedWord { decoded: decode(&encoded)?, encoded }))
    })
}

/// Decodes base64 with its padding, if that gives text in every draw.
pub fn decode(word: &Draws) -> Option<Draws> {
    let is_text = |decoded: &Vec<u8>| decoded.iter().all(|byte| is_printable(*byte) || b"\n\r\t".contains(byte));
    let is_base64 = |draw: &[u8]| draw.len() >= SHORTEST_BASE64 && !draw.iter().any(u8::is_ascii_whitespace);
    word.try_map(|draw| from_base64(draw).filter(|decoded| is_base64(draw) && is_text(decoded)))
}

/// Returns the runs of base64 characters with their padding.
fn base64_runs(text: &[u8]) -> Vec<Vec<u8>> {
    let mut runs = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let length = rest.iter().take_while(|byte| is_base64_character(**byte)).count();
        let padding = rest[length..].iter().take(length.next_multiple_of(4) - length).take_while(|byte| **byte == b'=');
        let (run, after) = rest.split_at((length + padding.count()).max(1));
        if run.len() >= SHORTEST_BASE64 {
            runs.push(run.into());
        }
        rest = after;
    }
    runs
}
