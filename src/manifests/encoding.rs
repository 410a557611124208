//! Encodes, decodes and hashes values in the ways that charts do.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use crate::material;

/// Shorter runs of base64 characters are mostly ordinary words.
const SHORTEST_EMBEDDED_BASE64: usize = 12;

pub fn to_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    material::decode_base64(text).ok().map(|bytes| bytes.expose().into())
}

/// Returns `None` unless `text` is base64 and decodes to UTF-8.
pub fn text_from_base64(text: &str) -> Option<String> {
    String::from_utf8(from_base64(text.as_bytes())?).ok()
}

/// Whether a byte is in the base64 alphabet, not counting the padding.
pub fn is_base64_character(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/'
}

/// Decodes each run of base64 in `text`. Base64 may be wrapped, so a text of several lines is also tried as a whole.
pub fn decode_embedded_base64(text: &[u8]) -> Vec<Vec<u8>> {
    let mut decoded = Vec::new();
    for run in text.split(|byte| !is_base64_character(*byte)) {
        if run.len() < SHORTEST_EMBEDDED_BASE64 {
            continue;
        }
        let mut padded = run.to_vec();
        padded.resize(run.len().next_multiple_of(4), b'=');
        if let Some(bytes) = from_base64(&padded) {
            decoded.push(bytes);
        }
    }
    if text.contains(&b'\n')
        && let Some(bytes) = from_base64(text)
    {
        decoded.push(bytes);
    }
    decoded
}

/// Returns `text` itself and whatever the base64 in it decodes to. A value may be in any of these.
pub fn plain_and_decoded(text: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = decode_embedded_base64(text);
    forms.push(text.to_vec());
    forms
}

/// Returns what Helm's `sha256sum` and `sha1sum` print for `text`.
pub fn hex_digests(text: &[u8]) -> [String; 2] {
    [&SHA256, &SHA1_FOR_LEGACY_USE_ONLY].map(|algorithm| material::hex(digest(algorithm, text).as_ref()))
}

/// Whether `text` is hex of the length that MD5, SHA-1, SHA-256 or SHA-512 gives.
pub fn looks_like_digest(text: &str) -> bool {
    [32, 40, 64, 128].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether a run of hex in `text` looks like a digest.
pub fn holds_digest(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_hexdigit()).any(looks_like_digest)
}

/// Returns a string without its quotes, and any other value as JSON.
pub fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
