//! Builds the template of a value that has several parts. Each random part becomes a password. The fixed text goes
//! either into the template or to Vault.

use super::{
    encoded,
    parts::{Part, Parts},
    password,
    random::{self, Split},
    value::{Reason, RecipeFinder, UNRECOGNISED},
};
use crate::{
    api::{Alphabet, PasswordSource},
    manifests::{
        encoding::{decode_embedded_base64, looks_like_digest},
        migrate::{
            draws::Draws,
            options::Mode,
            recipe::{Filter, Piece, Recipe, Reference, piece_field},
        },
        pem,
        search::{contains, find},
    },
};

const DERIVED: Reason = "is an encoding or a digest of other generated material; write its template by hand";
/// Two draws of a random part that is this long are not equal by chance.
const SHORTEST_UNIQUE_PART: usize = 6;

impl RecipeFinder<'_, '_> {
    pub(super) fn compose_template(&mut self, parts: Parts) -> Result<Recipe, Reason> {
        let split = self.split_for(&parts);
        let parts = self.resolve_random_text(parts, split)?;
        Ok(Recipe { pieces: self.place_fixed_text(parts, &mut 0)?, decode: None })
    }

    /// A live value stays only if the template keeps its passwords. So if the previous Component has a password for
    /// each word, that is kept although the draws may show more.
    fn split_for(&self, parts: &Parts) -> Split {
        let Some(previous) = &self.key.previous else { return Split::Exact };
        let mut lengths = Vec::new();
        for text in parts.unresolved().filter(|text| text.varies()) {
            let Some(ranges) = random::random_ranges(text, Split::Words) else { return Split::Exact };
            lengths.extend(ranges.iter().map(|range| range.len()));
        }
        if previous.definition.has_plain_passwords_of(&lengths) { Split::Words } else { Split::Exact }
    }

    /// Returns parts of which none varies any longer.
    fn resolve_random_text(&mut self, mut parts: Parts, split: Split) -> Result<Vec<Part>, Reason> {
        while split == Split::Exact
            && let Some(word) = encoded::find_in(&parts)
        {
            let inner = self.substitute(&word.decoded)?;
            parts.replace(&word.encoded, &in_base64(self.resolve_random_text(inner, split)?), find);
        }

        let mut resolved = Vec::new();
        for part in parts.into_vec() {
            match part {
                Part::Unresolved(text) if text.varies() => resolved.extend(self.split_random_text(&text, split)?),
                part => resolved.push(part),
            }
        }
        Ok(resolved)
    }

    /// Splits a text that varies into passwords and the fixed text between them.
    fn split_random_text(&mut self, text: &Draws, split: Split) -> Result<Vec<Part>, Reason> {
        let ranges = random::random_ranges(text, split);
        let mut parts = Vec::new();
        let mut fixed_start = 0;
        for range in ranges.ok_or(if self.is_derived(&text.first) { DERIVED } else { UNRECOGNISED })? {
            push_unless_empty(&mut parts, text.slice(fixed_start..range.start));
            fixed_start = range.end;
            let random_part = text.slice(range).ok_or(UNRECOGNISED)?;
            parts.push(Part::Resolved(self.password_for(&random_part, text)?));
        }
        push_unless_empty(&mut parts, text.slice(fixed_start..text.first.len()));
        Ok(parts)
    }

    /// Whether `text` holds PEM or another replaced value in a form that no template gives. Such a text looks random,
    /// but a password in its place would not match what it was made from.
    fn is_derived(&self, text: &[u8]) -> bool {
        let known = &self.sources.known;
        let is_in = |decoded: &Vec<u8>| contains(decoded, pem::BEGIN.as_bytes()) || known.has_derivation_in(decoded);
        known.has_derivation_in(text) || decode_embedded_base64(text).iter().any(is_in)
    }

    /// Returns the source for `part`, which is one random part of `whole`.
    fn password_for(&mut self, part: &Draws, whole: &Draws) -> Result<Reference, Reason> {
        if let Some(known) = self.sources.known.equal_to(part, self.secret).first() {
            return Ok(known.reference.clone());
        }
        if self.is_derived(&part.first) {
            return Err(DERIVED);
        }
        // With a SOPS file, the first two renders have the same dummies. So what they agree on is made from those.
        if self.options.has_sops_file && part.first.len() >= SHORTEST_UNIQUE_PART && part.of_render(1) == part.first {
            return Err(
                "is made from a value of the SOPS file in a way that migrate does not know; put the result into \
                        that file, or write its template by hand",
            );
        }
        if random::has_fixed_start_or_end(part) {
            return Err("is random but for a fixed start or end, so it may be made from another value; give more \
                        renders, write its template by hand, or name it with --generate");
        }
        if str::from_utf8(&part.first).is_ok_and(looks_like_digest) {
            self.note("is taken for random hex; if it is a digest of another value, the two will not match");
        }
        let mut settings = password::settings_like(part);
        if random::is_uuid(&whole.first) && part != whole {
            // The groups of a UUID are too short to show their alphabet.
            settings = PasswordSource { alphabet: Some(Alphabet::Hex), characters: None, ..settings };
        }
        Ok(self.draft_password(settings, part))
    }

    /// Keeps harmless text in the template. Any other text may hold secrets that nothing here can see, so it goes to
    /// Vault, in fields that are numbered after the key.
    fn place_fixed_text(&mut self, parts: Vec<Part>, stored_count: &mut usize) -> Result<Vec<Piece>, Reason> {
        let mut pieces = Vec::new();
        let mut parts = parts.into_iter().peekable();
        while let Some(part) = parts.next() {
            let piece = match part {
                Part::Resolved(reference) => Piece::Reference(reference),
                Part::Base64(inner) => Piece::Base64(self.place_fixed_text(inner, stored_count)?),
                Part::Unresolved(text) => {
                    let text = String::from_utf8(text.first).map_err(|_| UNRECOGNISED)?;
                    if self.is_harmless(&text) || is_htpasswd_user(&text, parts.peek()) {
                        Piece::Text(text)
                    } else {
                        *stored_count += 1;
                        let field = piece_field(self.key.name, *stored_count);
                        Piece::Reference(self.sources.store(self.secret, &field, text.as_bytes()))
                    }
                }
            };
            pieces.push(piece);
        }
        Ok(pieces)
    }

    fn is_harmless(&self, text: &str) -> bool {
        // One letter or digit is allowed, such as the version in a UUID.
        let is_punctuation = text.chars().filter(|c| c.is_alphanumeric()).count() <= 1;
        self.key.mode == Mode::Literal || is_punctuation || self.may_write_to_git(text)
    }
}

fn in_base64(parts: Vec<Part>) -> Part {
    match parts.as_slice() {
        [Part::Resolved(only)] => Part::Resolved(only.with_filter(Filter::Base64Encode)),
        _ => Part::Base64(parts),
    }
}

fn push_unless_empty(parts: &mut Vec<Part>, text: Option<Draws>) {
    if let Some(text) = text
        && !text.is_empty()
    {
        parts.push(Part::Unresolved(text));
    }
}

/// Whether `text` is the `user:` of a line `user:<bcrypt hash>`.
fn is_htpasswd_user(text: &str, next: Option<&Part>) -> bool {
    let Some(Part::Resolved(next)) = next else { return false };
    let Some(user) = text.trim().strip_suffix(':') else { return false };
    next.filters == [Filter::Bcrypt] && !user.contains([':', ' ', '\n'])
}
