//! Secret bytes, and their encodings and digests.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use aws_lc_rs::{digest, hmac};
use base64::Engine;
use base64::alphabet;
use base64::engine::general_purpose::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use zeroize::Zeroize;

use super::{Error, because};

/// Bytes that cannot be printed. Cheap to clone, wiped on drop, and base64 text in JSON.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Hidden(Arc<Wiped>);

#[derive(Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Wiped(Vec<u8>);

impl Drop for Wiped {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

impl Hidden {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Arc::new(Wiped(bytes.into())))
    }

    /// Base64 as people store it: in the standard alphabet or the one for URLs, with or without padding. The alphabets
    /// give no character two meanings, so nothing is guessed. White space is skipped.
    pub fn from_any_base64(text: &[u8]) -> Result<Self, Error> {
        let mut packed = Wiped(text.to_vec());
        packed.0.retain(|byte| !byte.is_ascii_whitespace());
        let is_for_urls = packed.0.iter().any(|byte| b"-_".contains(byte));
        let alphabet = if is_for_urls { &alphabet::URL_SAFE } else { &alphabet::STANDARD };
        let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        GeneralPurpose::new(alphabet, config).decode(&packed.0).map(Self::new).map_err(because("is not valid base64"))
    }

    pub fn expose(&self) -> &[u8] {
        &self.0.0
    }
}

impl fmt::Debug for Hidden {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<hidden>")
    }
}

impl Serialize for Hidden {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&encode_base64(self.expose()))
    }
}

impl<'de> Deserialize<'de> for Hidden {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Serde's own message for a wrong type quotes the value.
        let text = String::deserialize(deserializer).map_err(|_| de::Error::custom("expected base64 text"))?;
        decode_base64(Self::new(text).expose()).map_err(de::Error::custom)
    }
}

/// The named values of a source, or the data of a Secret.
pub type Fields = BTreeMap<String, Hidden>;

pub fn encode_base64(bytes: &[u8]) -> String {
    STANDARD.encode(bytes)
}

/// Standard base64; white space is skipped.
pub fn decode_base64(text: &[u8]) -> Result<Hidden, Error> {
    if let Ok(decoded) = STANDARD.decode(text) {
        return Ok(Hidden::new(decoded));
    }
    // Only text that fails as it stands is copied to drop its white space.
    let mut packed = Wiped(text.to_vec());
    packed.0.retain(|byte| !byte.is_ascii_whitespace());
    STANDARD.decode(&packed.0).map(Hidden::new).map_err(because("is not valid base64"))
}

pub fn random(length: usize) -> Result<Hidden, Error> {
    let mut buffer = vec![0; length];
    aws_lc_rs::rand::fill(&mut buffer).map_err(because("the system's random generator failed"))?;
    Ok(Hidden::new(buffer))
}

/// Lower-case hex.
pub fn hex(bytes: &[u8]) -> String {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    let mut text = String::with_capacity(bytes.len() * 2);
    for byte in bytes {
        text.push(char::from(DIGITS[usize::from(byte >> 4)]));
        text.push(char::from(DIGITS[usize::from(byte & 0x0f)]));
    }
    text
}

/// All 64 hex digits.
pub fn sha256(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// 16 hex digits of SHA-256, for text that is not secret.
pub fn public_digest(text: &[u8]) -> String {
    hex(&digest::digest(&digest::SHA256, text).as_ref()[..8])
}

/// 32 hex digits of HMAC-SHA-256 over the length-prefixed parts.
pub fn keyed_digest<'a>(key: &Hidden, parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key.expose()));
    for part in parts {
        context.update(&(part.len() as u64).to_be_bytes());
        context.update(part);
    }
    hex(&context.sign().as_ref()[..16])
}
