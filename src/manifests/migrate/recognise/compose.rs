//! Builds the template of a value that has several parts. Each random part becomes a password. The fixed text goes
//! either into the template or to Vault.

use super::{
    parts::{Part, Parts},
    password, random,
    value::{Reason, RecipeFinder, UNRECOGNISED},
};
use crate::{
    api::{Alphabet, PasswordSource},
    manifests::{
        encoding::{decode_embedded_base64, hex_digests, looks_like_digest},
        migrate::{
            options::Mode,
            recipe::{Filter, Piece, Recipe, Reference},
            secret_heuristics::SHORTEST_SEARCHED_VALUE,
            secrets::ValuePair,
        },
        pem,
        search::contains,
    },
};

impl RecipeFinder<'_, '_> {
    pub(super) fn compose_template(&mut self, parts: Parts) -> Result<Recipe, Reason> {
        let mut without_random_text = Vec::new();
        for part in parts.into_vec() {
            match part {
                Part::Unresolved(text) if text.varies() => without_random_text.extend(self.split_random_text(&text)?),
                part => without_random_text.push(part),
            }
        }
        Ok(Recipe { pieces: self.place_fixed_text(without_random_text)?, decode: None })
    }

    /// Splits a text that varies into passwords and the fixed text between them.
    fn split_random_text(&mut self, text: &ValuePair) -> Result<Vec<Part>, Reason> {
        if self.is_derived_from_generated(&text.first) {
            return Err("is an encoding or a digest of other generated material; write its template by hand");
        }
        let mut parts = Vec::new();
        let mut fixed_start = 0;
        for range in random::random_ranges(text).ok_or(UNRECOGNISED)? {
            push_unless_empty(&mut parts, text.slice(fixed_start..range.start));
            fixed_start = range.end;
            let random_part = text.slice(range).ok_or(UNRECOGNISED)?;
            parts.push(Part::Resolved(self.password_for(&random_part, text)?));
        }
        push_unless_empty(&mut parts, text.slice(fixed_start..text.first.len()));
        Ok(parts)
    }

    /// Whether `text` holds PEM in base64, or a generated value in base64 or as a digest. Such a text looks random,
    /// but a password in its place would not match what it was made from.
    fn is_derived_from_generated(&self, text: &[u8]) -> bool {
        let decoded = decode_embedded_base64(text);
        let is_encoded_in_text = |value: &[u8]| decoded.iter().any(|decoded| contains(decoded, value));
        let is_hashed_in_text =
            |value: &[u8]| hex_digests(value).iter().any(|digest| contains(text, digest.as_bytes()));
        if is_encoded_in_text(pem::BEGIN.as_bytes()) {
            return true;
        }
        self.sources
            .known_values()
            .iter()
            .filter(|known| known.is_generated() && known.value.first.len() >= SHORTEST_SEARCHED_VALUE)
            .any(|known| is_encoded_in_text(&known.value.first) || is_hashed_in_text(&known.value.first))
    }

    /// Returns the source for `part`, which is one random part of `whole`.
    fn password_for(&mut self, part: &ValuePair, whole: &ValuePair) -> Result<Reference, Reason> {
        if random::has_fixed_start_or_end(part) {
            return Err("is random but for a fixed start or end, so it may be made from another value; write its \
                        template by hand, or name it with --generate");
        }
        if str::from_utf8(&part.first).is_ok_and(looks_like_digest) {
            self.note("is taken for random hex; if it is a digest of another value, the two will not match");
        }
        if let Some(known) = self.sources.known_values().iter().find(|known| known.value == *part) {
            return Ok(known.reference.clone());
        }
        let mut settings = password::settings_like(part);
        if random::is_uuid(&whole.first) {
            // The groups of a UUID are too short to show their alphabet.
            settings = PasswordSource { alphabet: Some(Alphabet::Hex), characters: None, ..settings };
        }
        Ok(self.draft_password(settings, part))
    }

    /// Keeps harmless text in the template. Any other text may hold secrets that nothing here can see, so it goes to
    /// Vault, in fields that are numbered after the key.
    fn place_fixed_text(&mut self, parts: Vec<Part>) -> Result<Vec<Piece>, Reason> {
        let mut pieces = Vec::new();
        let mut stored_count = 0;
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            let text = match part {
                Part::Unresolved(text) => String::from_utf8(text.first).map_err(|_| UNRECOGNISED)?,
                Part::Resolved(reference) => {
                    pieces.push(Piece::Reference(reference));
                    continue;
                }
            };
            if self.key.mode == Mode::Literal || is_punctuation(&text) || is_htpasswd_user(&text, parts.peek()) {
                pieces.push(Piece::Text(text));
                continue;
            }
            stored_count += 1;
            let field = format!("{}.{stored_count}", self.key.name);
            pieces.push(Piece::Reference(self.sources.store(self.secret, &field, text.as_bytes())));
            self.note(
                "the text around its generated parts goes to Vault; if that is no secret, --literal keeps it in the \
                 template",
            );
        }
        Ok(pieces)
    }
}

fn push_unless_empty(parts: &mut Vec<Part>, text: Option<ValuePair>) {
    if let Some(text) = text
        && !text.is_empty()
    {
        parts.push(Part::Unresolved(text));
    }
}

/// One letter or digit is allowed, such as the version in a UUID.
fn is_punctuation(text: &str) -> bool {
    text.chars().filter(|c| c.is_alphanumeric()).count() <= 1
}

/// Whether `text` is the `user:` of a line `user:<bcrypt hash>`.
fn is_htpasswd_user(text: &str, next: Option<&Part>) -> bool {
    let Some(Part::Resolved(next)) = next else { return false };
    let Some(user) = text.trim().strip_suffix(':') else { return false };
    next.filters == [Filter::Bcrypt] && !user.contains([':', ' ', '\n'])
}
