//! Replaces the parts of a value that already have a source: PEM blocks, bcrypt hashes and other keys' values.

use super::{
    parts::{Part, Parts, Search},
    value::{Reason, RecipeFinder, UNRECOGNISED},
};
use crate::{
    manifests::{
        heuristics::find_as_password,
        migrate::{
            draws::Draws,
            known::{KnownValue, Occurrence},
            options::Mode,
            recipe::{Filter, Reference},
            times,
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

impl RecipeFinder<'_, '_> {
    /// Splits a value, or the decoded base64 in one, around everything that has a source.
    pub(super) fn substitute(&mut self, value: &Draws) -> Result<Parts, Reason> {
        let mut parts = Parts::new(value.clone());
        self.substitute_pem_blocks(value, &mut parts)?;
        self.substitute_bcrypt_hashes(value, &mut parts);
        self.substitute_known_values(value, &mut parts);
        if self.key.mode == Mode::Auto {
            self.keep_first_times(value, &mut parts);
        }
        Ok(parts)
    }

    /// Fails if a block varies and has no source.
    fn substitute_pem_blocks(&self, value: &Draws, parts: &mut Parts) -> Result<(), Reason> {
        let blocks = pem::blocks(&value.first);
        let texts = value.find_all(|draw| pem::blocks(draw).iter().map(|block| block.text.to_owned()).collect());
        let mut previous_block = None;
        for (&block, text) in blocks.iter().zip(&texts) {
            if let Some(reference) = self.reference_for_block(block) {
                // A source's `tls.crt` holds the chain, so the issuer after a certificate needs no reference.
                if previous_block.is_some_and(|previous| self.pki.continues_chain(previous, block)) {
                    parts.remove(text);
                } else {
                    parts.replace(text, &Part::Resolved(reference), find);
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

    fn substitute_bcrypt_hashes(&mut self, value: &Draws, parts: &mut Parts) {
        for hash in value.find_all(|draw| find_bcrypt(draw).iter().map(|hash| hash.expose().to_vec()).collect()) {
            if let Some(password) = self.password_behind(&hash.first) {
                parts.replace(&hash, &Part::Resolved(password.with_filter(Filter::Bcrypt)), find);
            } else if hash.varies() {
                self.note("holds a bcrypt hash of a password that is in no Secret, so the first render's hash is kept");
                parts.make_fixed(&hash);
                self.keeps_first_draw = true;
            }
        }
    }

    fn password_behind(&self, hash: &[u8]) -> Option<&Reference> {
        let hash = String::from_utf8_lossy(hash);
        let candidates = self.sources.known.likely_passwords(self.secret);
        let password = candidates
            .filter(|known| known.value.first.len() <= LONGEST_BCRYPT_PASSWORD)
            .take(MAX_BCRYPT_ATTEMPTS)
            .find(|known| bcrypt::verify(&known.value.first, &hash).unwrap_or(false))?;
        Some(&password.reference)
    }

    /// Renders within one second agree on the time, so a recent time counts although it does not vary.
    fn keep_first_times(&mut self, value: &Draws, parts: &mut Parts) {
        for time in times::times_of_rendering(value) {
            self.note("holds the time of the render, so the first render's is kept");
            parts.make_fixed(&time);
            self.keeps_first_draw = true;
        }
    }

    fn substitute_known_values(&self, value: &Draws, parts: &mut Parts) {
        for Occurrence { known, form } in self.sources.known.found_in(&value.first, self.secret) {
            if self.should_substitute(known) {
                let needle = known.value.map(|draw| form.apply(draw));
                parts.replace(&needle, &Part::Resolved(form.of(&known.reference)), search_for(known));
            }
        }
    }

    fn should_substitute(&self, known: &KnownValue) -> bool {
        // Whether a fixed value shares the source of an equal one has been decided already.
        if !known.value.varies() && known.value == self.key.value {
            return false;
        }
        // A replaced value will change, so every copy must follow it. A stored value only has to stay out of git, and
        // only the text of a literal key goes there unseen.
        known.is_replaced() || self.key.mode == Mode::Literal
    }
}

/// The more likely a value is to appear by chance, the stricter the search for it.
fn search_for(known: &KnownValue) -> Search {
    if known.value.varies() {
        find
    } else if known.is_replaced() {
        // A person chose this value, and `--generate` replaces it.
        find_as_password
    } else {
        find_word
    }
}
