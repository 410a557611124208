//! Gives a fixed value its field in Vault.

use super::value::RecipeFinder;
use crate::{
    manifests::{
        encoding::to_base64,
        migrate::{
            draws::Draws,
            options::Mode,
            previous::VaultField,
            recipe::{Recipe, Reference},
            secrets::SecretKey,
            sources::{SourceId, VAULT_NAME_HINT},
            times::has_recent_time,
        },
    },
    material::Hidden,
};

impl RecipeFinder<'_, '_> {
    /// Keeps a fixed value at the Vault field that the previous Component gave it. By a later run the chart's values
    /// may be dummies or gone, so which of them are equal or empty says nothing about what Vault holds.
    pub(super) fn keep_in_vault(&mut self) -> Option<Recipe> {
        let SecretKey { value, mode, previous, .. } = self.key;
        let definition = &previous.as_ref()?.definition;
        let field = definition.copied()?.vault_field()?;
        let is_in_our_folder = field.path.starts_with(&self.options.vault_folder(self.secret.namespace));
        if *mode != Mode::Auto || value.varies() || !is_in_our_folder {
            return None;
        }
        let source = self.sources.vault_source(field.path.into(), None, VAULT_NAME_HINT);
        let reference = Reference::new(source, field.field);
        if value.is_empty() {
            self.note("is empty now, and keeps its value in Vault; if it is meant to be empty, name it with --literal");
        } else {
            self.store_again(field, source);
            self.sources.remember_stored(value.clone(), reference.clone(), self.secret);
        }
        if has_recent_time(&value.first) {
            self.sources.mark_salted(reference.clone());
        }
        Some(Recipe { decode: definition.spec.as_ref().and_then(|spec| spec.decode), ..Recipe::reference(reference) })
    }

    /// Gives the field the key's value, in case no earlier run has pushed it. `source` reads the field's path.
    fn store_again(&mut self, previous: VaultField, source: SourceId) {
        // Several keys may share the field. If they differ now, the key that it is named after decides its value.
        let is_named_after_key = previous.path == self.sources.path_of(self.secret) && previous.field == self.key.name;
        let text = Hidden::new(storable_text(&self.key.value.first));
        let stored = self.sources[source].to_store.entry(previous.field.into()).or_insert(text.clone());
        if *stored != text {
            if is_named_after_key {
                *stored = text;
            }
            self.note(
                "goes on sharing a Vault field with another key, although they differ now; if they must, edit the \
                 Component's `field` first",
            );
        }
    }

    pub(super) fn store_whole_value(&mut self, value: &Draws) -> Recipe {
        let reference = self.sources.store(self.secret, self.key.name, storable_text(&value.first).as_bytes());
        self.sources.remember_stored(value.clone(), reference.clone(), self.secret);
        self.copy_of(reference)
    }

    /// Returns the recipe that copies a field to this key. It undoes [`storable_text`] for a field in Vault.
    pub(super) fn copy_of(&self, reference: Reference) -> Recipe {
        let is_stored = self.sources[reference.source].vault_path().is_some();
        let is_binary = str::from_utf8(&self.key.value.first).is_err();
        let recipe = Recipe::reference(reference);
        if is_stored && is_binary { recipe.decoded_from_base64() } else { recipe }
    }

    /// Marks the fields that were stored for this key, which are all named after it.
    pub(super) fn mark_salted(&mut self, recipe: &Recipe) {
        for reference in recipe.references() {
            if reference.field.starts_with(self.key.name) && reference.filters.is_empty() {
                self.sources.mark_salted(reference.clone());
            }
        }
    }
}

/// Vault holds only text, so a binary value is stored as base64.
fn storable_text(value: &[u8]) -> String {
    String::from_utf8(value.into()).unwrap_or_else(|_| to_base64(value))
}
