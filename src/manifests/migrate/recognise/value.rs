//! Finds the recipe of one key that has no placeholder.
//!
//! A value that equals one with a source shares that source. In any other value, [`super::substitute`] first replaces
//! the parts that have a source. A value that is still in one piece then becomes a literal, a password or a field in
//! Vault. For the rest, [`super::compose`] builds a template.

use super::{
    alphabet, encoded,
    parts::{Part, Parts},
    password, random,
};
use crate::{
    api::{PasswordSource, Source, VALUE},
    manifests::{
        encoding::{from_base64, to_base64},
        heuristics::{is_distinctive, is_trivial, may_hold_token, name_suggests_secret},
        migrate::{
            configuration,
            draws::Draws,
            options::{Mode, Options},
            pki::Pki,
            previous::PreviousKey,
            recipe::{Recipe, Reference},
            secrets::{Secret, SecretKey},
            sensitive::SensitiveValues,
            sources::Sources,
        },
        pem,
        report::Report,
        search::contains_word,
    },
};

/// Tells the user why a key has no recipe.
pub type Reason = &'static str;

pub const UNRECOGNISED: Reason = "differs between the renders, but is no password, key or certificate that migrate \
    knows; fix it in the chart's values, or name it with --generate or --literal";

/// The key to work on, and what is shared among all keys.
pub struct RecipeFinder<'a, 'options> {
    pub secret: &'a Secret<'a>,
    pub key: &'a SecretKey<'a>,
    pub options: &'a Options,
    pub pki: &'a Pki,
    pub sources: &'a mut Sources<'options>,
    pub sensitive: &'a SensitiveValues,
    pub report: &'a mut Report,
    /// The value has a salted hash or a time from the first render, so another run would store another value.
    pub keeps_first_draw: bool,
}

impl RecipeFinder<'_, '_> {
    pub fn find_recipe(&mut self) -> Result<Recipe, Reason> {
        let value = &self.key.value;
        if let Some(recipe) = self.keep_in_vault() {
            return Ok(recipe);
        }
        if value.is_empty() && self.key.mode != Mode::Generate {
            return Ok(Recipe::default());
        }
        if configuration::goes_to_git(self.key, self.sensitive, self.options) {
            return Ok(literal(&value.first));
        }
        if let Some(reference) = self.shared_source().or_else(|| self.pki.public_key_reference(&value.first)) {
            return Ok(self.copy_of(reference));
        }
        if let Some(reference) = self.source_in_base64() {
            return Ok(Recipe::reference(reference).decoded_from_base64());
        }

        let parts = self.substitute(value)?;
        self.note_kept_copies(&parts);
        let recipe = self.recipe_for(parts)?;
        if self.keeps_first_draw {
            self.mark_salted(&recipe);
        }
        Ok(recipe)
    }

    /// Returns a source that exists already and can stand for the whole value.
    fn shared_source(&self) -> Option<Reference> {
        let SecretKey { name, value, mode, .. } = self.key;
        if value.first.is_empty() || (*mode == Mode::Literal && !value.varies()) {
            return None;
        }
        // Two fixed values may be equal by chance, as when a user name and a password are both `postgres`. So one
        // follows the other only if both look like a secret, or if the value is too distinctive for chance.
        let looks_secret = name_suggests_secret(name) && !is_trivial(&value.first);
        let equal = self.sources.known.equal_to(value, self.secret);
        if (value.varies() || *mode == Mode::Generate || looks_secret)
            && let Some(known) = equal.iter().find(|known| known.is_replaced())
        {
            return Some(known.reference.clone());
        }
        let known = equal.iter().find(|known| !known.is_replaced() && *mode != Mode::Generate)?;
        let is_related = is_distinctive(&value.first) || (looks_secret && name_suggests_secret(&known.reference.field));
        is_related.then(|| known.reference.clone())
    }

    /// A chart may put a value straight into `data`, where it must be base64 already. This returns its source.
    fn source_in_base64(&self) -> Option<Reference> {
        let encoded = self.key.value.map(to_base64);
        let known = *self.sources.known.equal_to(&encoded, self.secret).first()?;
        (encoded.varies() && from_base64(&known.value.first).is_some()).then(|| known.reference.clone())
    }

    pub(super) fn may_write_to_git(&self, text: &str) -> bool {
        let had_text_in_vault = self
            .key
            .previous
            .as_ref()
            .is_some_and(|previous| previous.definition.inputs.iter().any(|input| input.vault_field().is_some()));
        self.options.plain_values_are_in_git
            && !may_hold_token(text)
            && !had_text_in_vault
            && !self.keeps_first_draw
            && !self.sensitive.is_revealed_by(text)
    }

    /// A fixed value that `--generate` replaces is substituted only where it is used as a password. This tells the
    /// user if it is still there somewhere else.
    fn note_kept_copies(&mut self, parts: &Parts) {
        let found = self.sources.known.found_in(&self.key.value.first, self.secret);
        let is_kept = found
            .iter()
            .map(|occurrence| occurrence.known)
            .filter(|known| known.is_replaced() && !known.value.varies())
            .any(|known| parts.unresolved().any(|text| contains_word(&text.first, &known.value.first)));
        if is_kept {
            self.note(
                "has the same text as a value that --generate replaces, but not where a password stands, so that is \
                 kept",
            );
        }
    }

    fn recipe_for(&mut self, parts: Parts) -> Result<Recipe, Reason> {
        let remainder = match parts.as_slice() {
            [Part::Resolved(reference)] => return Ok(Recipe::reference(reference.clone())),
            [Part::Unresolved(remainder)] => remainder,
            _ => return self.compose_template(parts),
        };
        let value = &self.key.value;
        let previous_password = self.key.previous.as_ref().and_then(PreviousKey::whole_password);
        match self.key.mode {
            Mode::Generate => self.generate_whole_value(),
            // For text around random parts, `--literal` is about the text. The random parts stay secret.
            Mode::Literal if !random::is_text_around_random_parts(value) => Ok(literal(&value.first)),
            _ if !remainder.varies() => Ok(self.store_whole_value(remainder)),
            // A template would add to the live value, which is the whole of it already.
            _ => match previous_password {
                Some(_) if random::is_one_random_part(value) && encoded::decode(value).is_none() => {
                    self.compose_template(parts)
                }
                Some(settings) => Ok(Recipe::reference(self.draft_password(settings.clone(), value))),
                None => self.compose_template(parts),
            },
        }
    }

    fn generate_whole_value(&mut self) -> Result<Recipe, Reason> {
        let value = &self.key.value;
        if !pem::blocks(&value.first).is_empty() {
            return Err("holds PEM that cannot be generated");
        }
        let settings =
            if value.varies() { password::settings_like(value) } else { password::settings_to_replace(&value.first) };
        Ok(Recipe::reference(self.draft_password(settings, value)))
    }

    /// Drafts a password source that takes the place of `value`.
    pub(super) fn draft_password(&mut self, settings: PasswordSource, value: &Draws) -> Reference {
        let source = self.sources.add(Source::Password(settings), self.key.name);
        let reference = Reference::new(source, VALUE);
        self.sources.remember_generated(value.clone(), reference.clone(), self.secret);
        self.sources.needs_more_renders |= value.varies() && alphabet::needs_more_draws(value);
        reference
    }

    pub(super) fn note(&mut self, message: &str) {
        self.report.note_at(self.secret.object, &self.key.entry.field, message);
    }
}

fn literal(value: &[u8]) -> Recipe {
    match str::from_utf8(value) {
        Ok(text) => Recipe::text(text),
        Err(_) => Recipe::text(to_base64(value)).decoded_from_base64(),
    }
}
