//! Finds PEM blocks in values that may hold other text as well.

use super::encoding::{decode_embedded_base64, is_base64_character};
use crate::material::{Certificate, PrivateKey};

pub const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
/// The body of a real key has a run of at least this many base64 characters. Prose about a key has none.
const SHORTEST_KEY_LINE: usize = 40;

/// The text from `-----BEGIN` to the end of the `-----END` line.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub text: &'a str,
}

impl Block<'_> {
    pub fn certificate(self) -> Option<Certificate> {
        Certificate::salvage(self.text.as_bytes()).into_iter().next()
    }

    pub fn private_key(self) -> Option<PrivateKey> {
        PrivateKey::parse(self.text.as_bytes()).ok()
    }
}

/// Returns the blocks in a value. A value that is not UTF-8 has none.
pub fn blocks(value: &[u8]) -> Vec<Block<'_>> {
    let mut text = str::from_utf8(value).unwrap_or_default();
    let mut blocks = Vec::new();
    while let Some((block, rest)) = split_first_block(text) {
        blocks.push(block);
        text = rest;
    }
    blocks
}

/// Returns the first block and the text after it.
fn split_first_block(text: &str) -> Option<(Block<'_>, &str)> {
    let (before_end, after_end) = text.split_once(END)?;
    let start = before_end.rfind(BEGIN).unwrap_or(before_end.len());
    let (_label, rest) = after_end.split_once(DASHES)?;
    let rest = rest.strip_prefix("\r\n").or(rest.strip_prefix('\n')).unwrap_or(rest);
    let end = text.len() - rest.len();
    Some((Block { text: text.get(start..end)? }, rest))
}

/// Whether a value holds a private key, either as it is or in base64. A header without a body does not count,
/// because the description of a field may quote one.
pub fn holds_private_key(value: &[u8]) -> bool {
    holds_plain_private_key(value)
        || decode_embedded_base64(value).iter().any(|decoded| holds_plain_private_key(decoded))
}

fn holds_plain_private_key(value: &[u8]) -> bool {
    for block in String::from_utf8_lossy(value).split(BEGIN).skip(1) {
        let mut sections = block.split(DASHES);
        let (Some(label), Some(body)) = (sections.next(), sections.next()) else { continue };
        let mut runs = body.as_bytes().split(|byte| !is_base64_character(*byte));
        if label.contains("PRIVATE KEY") && runs.any(|run| run.len() >= SHORTEST_KEY_LINE) {
            return true;
        }
    }
    false
}
