//! Holds the sources that a migration has drafted, and the values that they stand for.
//!
//! A source gets its name only once it is clear which SecretSource it belongs to. Until then it is a [`Draft`], and
//! recipes refer to it by its [`SourceId`].

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Index, IndexMut},
};

use super::{
    draws::Draws,
    known::{KnownValue, KnownValues, Origin},
    options::Options,
    recipe::Reference,
    secrets::Secret,
};
use crate::{
    api::{Source, VaultSource},
    material::{Fields, Hidden},
};

/// The source that reads a Secret's own path in Vault is named after this word.
pub const VAULT_NAME_HINT: &str = "vault";

/// Only [`Sources`] makes these, and it never removes a draft, so indexing with one cannot fail.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceId(usize);

pub struct Draft {
    /// Its own `issuer` is not set, because the issuer has no name yet.
    pub source: Source,
    pub issuer: Option<SourceId>,
    /// A word to make its name from.
    pub name_hint: String,
    /// For a Vault source, the values from the render that must be stored at its path.
    pub to_store: Fields,
}

impl Draft {
    /// Whether the controller will generate its value.
    pub fn is_generated(&self) -> bool {
        self.source.is_made_here()
    }

    /// Whether it takes over a value from the chart. The other drafts read a SOPS file, or a path that a
    /// placeholder names.
    pub fn replaces_chart_value(&self) -> bool {
        self.is_generated() || !self.to_store.is_empty()
    }

    pub fn vault_path(&self) -> Option<&str> {
        match &self.source {
            Source::Vault(vault) => Some(&vault.path),
            _ => None,
        }
    }
}

pub struct Sources<'a> {
    options: &'a Options,
    drafts: Vec<Draft>,
    /// The drafts that read Vault, by their path and version.
    in_vault: BTreeMap<(String, Option<u32>), SourceId>,
    pub known: KnownValues,
    /// More renders could change the alphabet of a password, or show how a value is made.
    pub needs_more_renders: bool,
    /// The stored values that hold a salted hash or a time, and so differ in each run.
    salted: BTreeSet<(SourceId, String)>,
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self {
            options,
            drafts: Vec::new(),
            in_vault: BTreeMap::new(),
            known: KnownValues::default(),
            needs_more_renders: false,
            salted: BTreeSet::new(),
        }
    }

    pub fn add(&mut self, source: Source, name_hint: &str) -> SourceId {
        let id = SourceId(self.drafts.len());
        self.drafts.push(Draft { source, issuer: None, name_hint: name_hint.into(), to_store: Fields::new() });
        id
    }

    /// Returns the source that reads this path and version, and drafts it if there is none yet.
    pub fn vault_source(&mut self, path: String, version: Option<u32>, name_hint: &str) -> SourceId {
        if let Some(source) = self.in_vault.get(&(path.clone(), version)) {
            return *source;
        }
        let source = self.add(Source::Vault(VaultSource { path: path.clone(), version, optional: None }), name_hint);
        self.in_vault.insert((path, version), source);
        source
    }

    /// Gives a value a field at the Secret's own path in Vault.
    pub fn store(&mut self, secret: &Secret, field: &str, value: &[u8]) -> Reference {
        let source = self.vault_source(self.path_of(secret), None, VAULT_NAME_HINT);
        self.store_in(source, field, value)
    }

    /// Gives a value a field at the path of a Vault source.
    pub fn store_in(&mut self, source: SourceId, field: &str, value: &[u8]) -> Reference {
        self[source].to_store.insert(field.into(), Hidden::new(value));
        Reference::new(source, field)
    }

    /// Returns the path in Vault for the fixed values of a Secret.
    pub fn path_of(&self, secret: &Secret) -> String {
        self.options.vault_folder(secret.namespace) + secret.name()
    }

    pub fn remember_generated(&mut self, value: Draws, reference: Reference, secret: &Secret) {
        self.known.add(KnownValue { value, reference, origin: Origin::Replaced }, Some(secret.name()));
    }

    pub fn remember_stored(&mut self, value: Draws, reference: Reference, secret: &Secret) {
        let origin = Origin::Stored { namespace: secret.namespace.into() };
        self.known.add(KnownValue { value, reference, origin }, Some(secret.name()));
    }

    pub fn mark_salted(&mut self, reference: Reference) {
        self.salted.insert((reference.source, reference.field));
    }

    pub fn is_salted(&self, reference: &Reference) -> bool {
        self.salted.contains(&(reference.source, reference.field.clone()))
    }

    /// Returns the Vault path and the field of each value that was marked as salted.
    pub fn salted_fields(&self) -> BTreeSet<(String, String)> {
        let mut fields = BTreeSet::new();
        for (source, field) in &self.salted {
            if let Some(path) = self[*source].vault_path() {
                fields.insert((path.into(), field.clone()));
            }
        }
        fields
    }

    /// Returns a source, then its issuer, and so on up to the root. An issuer is always drafted before what it signs,
    /// so the chain has no cycle.
    pub fn issuer_chain(&self, source: SourceId) -> impl Iterator<Item = SourceId> {
        std::iter::successors(Some(source), |source| self[*source].issuer)
    }

    pub fn root_of(&self, source: SourceId) -> SourceId {
        self.issuer_chain(source).last().unwrap_or(source)
    }
}

impl Index<SourceId> for Sources<'_> {
    type Output = Draft;

    fn index(&self, SourceId(index): SourceId) -> &Draft {
        &self.drafts[index]
    }
}

impl IndexMut<SourceId> for Sources<'_> {
    fn index_mut(&mut self, SourceId(index): SourceId) -> &mut Draft {
        &mut self.drafts[index]
    }
}
