//! Tells whether a text gives away the value of a key.

use super::secrets::SecretKey;
use crate::manifests::{
    encoding::{hex_digests, plain_and_decoded, to_base64},
    heuristics::{has_password, holds_credential, name_suggests_secret},
    search::{Dictionary, SHORTEST_SEARCHED_VALUE},
};

/// Charts truncate digests, and a shorter run of hex may match one by chance.
pub const SHORTEST_DIGEST_PREFIX: usize = 8;

/// Whether a copy of this key's value elsewhere would be a leak. Secrets also hold host names and user names, and
/// those appear in many places.
pub fn is_sensitive(key: &SecretKey) -> bool {
    let value = &key.value;
    value.first.len() >= SHORTEST_SEARCHED_VALUE
        && (value.varies() || name_suggests_secret(key.name) || has_password(&value.first))
}

/// The values of the sensitive ones among some keys.
#[derive(Default)]
pub struct SensitiveValues {
    plain: Dictionary<()>,
    /// Each value in base64, and the beginnings of its digests.
    encoded: Dictionary<()>,
}

impl SensitiveValues {
    pub fn of<'a>(keys: impl IntoIterator<Item = &'a SecretKey<'a>>) -> Self {
        let mut values = Self::default();
        for value in keys.into_iter().filter(|key| is_sensitive(key)).map(|key| &key.value.first) {
            values.plain.insert(value, ());
            values.encoded.insert(to_base64(value).as_bytes(), ());
            for digest in hex_digests(value) {
                values.encoded.insert(&digest.as_bytes()[..SHORTEST_DIGEST_PREFIX], ());
            }
        }
        values
    }

    /// Whether `text` holds one of the values as it is, in base64 or as a digest.
    pub fn are_in(&self, text: &[u8]) -> bool {
        !self.encoded.find_in(text).is_empty() || self.are_in_plain(text)
    }

    /// Whether `text` holds one of the values as it is or inside base64.
    pub fn are_in_plain(&self, text: &[u8]) -> bool {
        plain_and_decoded(text).iter().any(|form| !self.plain.find_words_in(form).is_empty())
    }

    /// Whether `text` holds one of the values, a private key or something that looks like a password.
    pub fn is_revealed_by(&self, text: &str) -> bool {
        holds_credential(text.as_bytes()) || self.are_in(text.as_bytes())
    }
}
