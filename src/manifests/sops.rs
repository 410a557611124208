//! Recognises what SOPS has encrypted.
//!
//! SOPS encrypts value by value, and its settings may leave any of them out. So a file is never taken for encrypted
//! as a whole.

use super::{Object, encoding::from_base64, node::Node};

/// The top-level key under which SOPS keeps its own data.
pub const METADATA_KEY: &str = "sops";
const TAG_BYTES: usize = 16;
const IV_BYTES: usize = 32;
/// The encrypted form of a SHA-512 in hex takes about 290.
const MAX_MAC_BYTES: usize = 512;
const TYPES: [&str; 7] = ["str", "int", "float", "bool", "bytes", "time", "comment"];

/// Whether SOPS wrote this document. Nothing can decrypt its values otherwise.
pub fn has_metadata(document: &Node) -> bool {
    document.get(METADATA_KEY).get("mac").text().is_some_and(|mac| mac.len() <= MAX_MAC_BYTES && is_ciphertext(mac))
}

/// Whether `text`, which is a value in `object`, is encrypted.
pub fn is_encrypted(object: &Object, text: &str) -> bool {
    is_ciphertext(text) && has_metadata(&object.root)
}

/// Whether all of `text` is one value as SOPS writes it.
fn is_ciphertext(text: &str) -> bool {
    let Some(inside) = text.strip_prefix("ENC[AES256_GCM,").and_then(|rest| rest.strip_suffix(']')) else {
        return false;
    };
    let [data, iv, tag, type_] = inside.splitn(4, ',').collect::<Vec<_>>()[..] else { return false };
    let decoded_length = |part: &str, label| Some(from_base64(part.strip_prefix(label)?.as_bytes())?.len());
    decoded_length(data, "data:").is_some()
        && decoded_length(iv, "iv:") == Some(IV_BYTES)
        && decoded_length(tag, "tag:") == Some(TAG_BYTES)
        && type_.strip_prefix("type:").is_some_and(|type_| TYPES.contains(&type_))
}
