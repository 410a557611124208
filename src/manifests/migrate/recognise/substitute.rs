//! Replaces the parts of a value that already have a source: PEM blocks, bcrypt hashes and other keys' values.

use std::cmp::Reverse;

use super::{
    parts::{Parts, Search},
    value::{Reason, RecipeFinder, UNRECOGNISED},
};
use crate::{
    manifests::{
        encoding::{to_base64, url_encode},
        migrate::{
            options::Mode,
            recipe::{Filter, Reference},
            secret_heuristics::{SHORTEST_SEARCHED_VALUE, find_as_password, name_suggests_secret},
            secrets::ValuePair,
            sources::KnownValue,
        },
        pem::{self, Block},
        search::{find, find_word},
    },
    material::find_bcrypt,
};

/// bcrypt is slow on purpose, so only this many passwords are tried for each hash.
const MAX_BCRYPT_ATTEMPTS: usize = 256;
/// bcrypt ignores whatever comes after this many bytes of a password.
const LONGEST_BCRYPT_PASSWORD: usize = 72;

/// Says what became of the random salts in a value's hashes.
#[derive(PartialEq, Eq)]
pub enum Salt {
    /// No salt that varies is left in the value.
    NoneLeft,
    /// A hash could not be traced to its password, so the value keeps the hash of the first render.
    KeptFromFirstRender,
}

impl RecipeFinder<'_, '_> {
    /// Fails if a block varies and has no source.
    pub(super) fn substitute_pem_blocks(&self, parts: &mut Parts) -> Result<(), Reason> {
        let blocks = pem::blocks(&self.key.value.first);
        let mut previous_block = None;
        for (&block, second_block) in blocks.iter().zip(pem::blocks(&self.key.value.second)) {
            let text = ValuePair::new(block.text, second_block.text);
            if let Some(reference) = self.reference_for_block(block) {
                // A source's `tls.crt` holds the chain, so the issuer after a certificate needs no reference.
                if previous_block.is_some_and(|previous| self.pki.continues_chain(previous, block)) {
                    parts.remove(&text);
                } else {
                    parts.replace(&text, &reference, find);
                }
            } else if text.varies() {
                return Err(self.pki.why_no_source(block).unwrap_or(UNRECOGNISED));
            }
            previous_block = Some(block);
        }
        if !blocks.is_empty() {
            parts.trim_around_single_part();
        }
        Ok(())
    }

    /// A source gives PEM whose lines start at the margin, so it cannot stand in for an indented or escaped block.
    fn reference_for_block(&self, block: Block) -> Option<Reference> {
        if block.text.contains("\n ") || block.text.contains("\\n") {
            return None;
        }
        self.pki.reference_for(block, self.secret, self.key)
    }

    pub(super) fn substitute_bcrypt_hashes(&mut self, parts: &mut Parts) -> Salt {
        let value = &self.key.value;
        let mut salt = Salt::NoneLeft;
        for (first, second) in find_bcrypt(&value.first).iter().zip(find_bcrypt(&value.second)) {
            let hash = ValuePair::new(first.expose(), second.expose());
            if let Some(password) = self.password_behind(&hash.first) {
                parts.replace(&hash, &password.with_filter(Filter::Bcrypt), find);
            } else if hash.varies() {
                self.note("holds a bcrypt hash of a password that is in no Secret, so the first render's hash is kept");
                parts.make_fixed(&hash);
                salt = Salt::KeptFromFirstRender;
            }
        }
        salt
    }

    /// Tries the known values against a bcrypt hash. Generated ones go first, then those named like a secret.
    fn password_behind(&self, hash: &[u8]) -> Option<&Reference> {
        let hash = String::from_utf8_lossy(hash);
        let mut candidates: Vec<_> =
            self.visible_values().filter(|known| known.value.first.len() <= LONGEST_BCRYPT_PASSWORD).collect();
        candidates.sort_by_key(|known| Reverse((known.is_generated(), name_suggests_secret(&known.reference.field))));
        candidates.truncate(MAX_BCRYPT_ATTEMPTS);
        let password =
            candidates.into_iter().find(|known| bcrypt::verify(&known.value.first, &hash).unwrap_or(false))?;
        Some(&password.reference)
    }

    /// Replaces the values of other keys, also where they are in base64 or URL-encoded.
    pub(super) fn substitute_known_values(&self, parts: &mut Parts) {
        let mut candidates: Vec<_> = self.visible_values().filter(|known| self.should_substitute(known)).collect();
        // A short value may be inside a longer one, so the longest goes first.
        candidates.sort_by_key(|known| Reverse(known.value.first.len()));
        for known in candidates {
            let KnownValue { value, reference, .. } = known;
            let search = search_for(known);
            let in_base64 = ValuePair::new(to_base64(&value.first), to_base64(&value.second));
            let url_encoded = ValuePair::new(url_encode(&value.first), url_encode(&value.second));
            parts.replace(value, reference, search);
            parts.replace(&in_base64, &reference.with_filter(Filter::Base64Encode), search);
            parts.replace(&url_encoded, &reference.with_filter(Filter::UrlEncode), search);
        }
    }

    fn should_substitute(&self, known: &KnownValue) -> bool {
        if known.value.first.len() < SHORTEST_SEARCHED_VALUE {
            return false;
        }
        // Whether a fixed value shares the source of an equal one has been decided already.
        if !known.value.varies() && known.value == self.key.value {
            return false;
        }
        // A generated value will change, so every copy must follow it. A stored value only has to stay out of git, and
        // only the text of a literal key goes there.
        known.is_generated() || self.key.mode == Mode::Literal
    }
}

/// The more likely a value is to appear by chance, the stricter the search for it.
fn search_for(known: &KnownValue) -> Search {
    if known.value.varies() {
        find
    } else if known.is_generated() {
        // A person chose this value, and `--generate` replaces it.
        find_as_password
    } else {
        find_word
    }
}
