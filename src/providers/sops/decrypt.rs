//! Decrypts the values of a file, and verifies its MAC.
//!
//! The MAC is the SHA-512 of all values in their order, and is itself encrypted. Each value is also bound to the keys
//! above it, which are its additional data.

use aes_gcm::{
    AesGcm, KeyInit,
    aead::{Aead, Payload, consts::U32},
    aes::Aes256,
};
use aws_lc_rs::{constant_time, digest};

use super::{
    metadata::Metadata,
    tree::{Entries, Node, too_large},
};
use crate::{
    material::{Hidden, decode_base64, hex},
    model::{Fault, Reason},
};

/// SOPS has nonces of 32 bytes, and aws-lc-rs takes only 12.
type Cipher = AesGcm<Aes256, U32>;

/// Each value's decryption reads its whole path.
const LONGEST_PATH: usize = 4096;

struct Decryption<'m> {
    cipher: Cipher,
    metadata: &'m Metadata,
    mac: digest::Context,
    /// The keys above the present value, each followed by a colon.
    path: String,
}

struct Plaintext<'c> {
    bytes: Hidden,
    type_: &'c str,
}

pub fn in_place(documents: &mut [Entries], metadata: &Metadata, data_key: &Hidden) -> Result<(), Fault> {
    let cipher = Cipher::new_from_slice(data_key.expose()).map_err(|_| edited("its data key has the wrong length"))?;
    let Some(stored_mac) = open(&cipher, metadata.mac.as_bytes(), &metadata.last_modified) else {
        return Err(edited("its MAC cannot be decrypted"));
    };
    let mut mac = digest::Context::new(&digest::SHA512);
    if metadata.mac_only_encrypted {
        mac.update(digest::digest(&digest::SHA256, b"sops").as_ref());
    }
    let mut decryption = Decryption { cipher, metadata, mac, path: String::new() };
    for document in documents {
        decryption.entries(document, metadata.rule.demands_encryption_at_top())?;
    }
    let mac = hex(decryption.mac.finish().as_ref()).to_ascii_uppercase();
    constant_time::verify_slices_are_equal(mac.as_bytes(), stored_mac.bytes.expose())
        .map_err(|_| edited("its MAC does not match"))
}

fn edited(sign: &str) -> Fault {
    let message = format!(
        "the file was changed or reordered after sops wrote it, since {sign}; take it from git again, and change it only \
         with sops"
    );
    Fault::stalled(Reason::DecryptionFailed, message)
}

impl Decryption<'_> {
    fn entries(&mut self, entries: &mut Entries, must_be_encrypted: bool) -> Result<(), Fault> {
        let outer = self.path.len();
        for (key, node) in entries {
            if outer + key.len() >= LONGEST_PATH {
                return Err(too_large(&format!(
                    "has a path of keys that is longer than the limit of {LONGEST_PATH} bytes"
                )));
            }
            self.path.extend([key, ":"]);
            self.node(node, self.metadata.rule.demands_encryption_below(key, must_be_encrypted))?;
            self.path.truncate(outer);
        }
        Ok(())
    }

    fn node(&mut self, node: &mut Node, must_be_encrypted: bool) -> Result<(), Fault> {
        match node {
            Node::Map(entries) => self.entries(entries, must_be_encrypted),
            Node::List(items) => {
                items.retain(|item| !self.is_comment(item));
                items.iter_mut().try_for_each(|item| self.node(item, must_be_encrypted))
            }
            Node::Null => Ok(()),
            Node::Text(text) if text.expose().is_empty() => Ok(()),
            Node::Bool(_) | Node::Number(_) | Node::Text(_) => self.value(node, must_be_encrypted),
        }
    }

    /// A comment in a list is encrypted as an item of its own.
    fn is_comment(&self, item: &Node) -> bool {
        let Node::Text(text) = item else { return false };
        text.expose().ends_with(b",type:comment]") && open(&self.cipher, text.expose(), &self.path).is_some()
    }

    /// A text that does not decrypt is taken for a plain one. If it was not, the MAC will not match.
    fn value(&mut self, node: &mut Node, must_be_encrypted: bool) -> Result<(), Fault> {
        let decrypted = match &node {
            Node::Text(text) => open(&self.cipher, text.expose(), &self.path).and_then(typed),
            _ => None,
        };
        match decrypted {
            Some(decrypted) => *node = decrypted,
            None if must_be_encrypted => return Err(edited("a value is not encrypted, or was moved from another key")),
            None if self.metadata.mac_only_encrypted => return Ok(()),
            None => {}
        }
        self.mac.update(match node {
            Node::Bool(true) => b"True",
            Node::Bool(false) => b"False",
            Node::Number(text) => text.as_bytes(),
            Node::Text(text) => text.expose(),
            Node::Null | Node::List(_) | Node::Map(_) => &[],
        });
        Ok(())
    }
}

/// `None` unless `text` is a value that was encrypted with this key and this additional data.
fn open<'c>(cipher: &Cipher, text: &'c [u8], additional_data: &str) -> Option<Plaintext<'c>> {
    let inside = str::from_utf8(text).ok()?.strip_prefix("ENC[AES256_GCM,data:")?.strip_suffix(']')?;
    let (data, rest) = inside.split_once(",iv:")?;
    let (nonce, rest) = rest.split_once(",tag:")?;
    let (tag, type_) = rest.split_once(",type:")?;
    let [data, nonce, tag] = [data, nonce, tag].map(|part| decode_base64(part.as_bytes()).ok());
    let sealed = [data?.expose(), tag?.expose()].concat();
    let payload = Payload { msg: &sealed, aad: additional_data.as_bytes() };
    let bytes = cipher.decrypt(nonce?.expose().try_into().ok()?, payload).ok()?;
    Some(Plaintext { bytes: Hidden::new(bytes), type_ })
}

fn typed(Plaintext { bytes, type_ }: Plaintext) -> Option<Node> {
    match (type_, bytes.expose()) {
        // JSON has neither times nor these numbers.
        ("str" | "bytes" | "time", _) | ("float", b"+Inf" | b"-Inf" | b"NaN") => Some(Node::Text(bytes)),
        ("int" | "float", text) => Node::number(str::from_utf8(text).ok()?),
        ("bool", b"True" | b"true") => Some(Node::Bool(true)),
        ("bool", b"False" | b"false") => Some(Node::Bool(false)),
        _ => None,
    }
}
