//! Defines the Secrets and keys that the steps of a migration fill in and read.

use std::collections::BTreeSet;

use super::{draws::Draws, options::Mode, previous::PreviousKey, recipe::Recipe};
use crate::manifests::{Object, secret::Entry};

/// A Secret of the first render that a SecretSource may replace.
pub struct Secret<'a> {
    pub object: &'a Object,
    pub namespace: &'a str,
    pub keys: Vec<SecretKey<'a>>,
    /// The chart renders it. Otherwise `migrate` has made it up, to hold the values of environment variables.
    pub is_rendered: bool,
    /// A running release may lack this Secret: the chart does not render it, or the previous Component lacks it.
    pub is_new: bool,
}

impl<'a> Secret<'a> {
    pub fn name(&self) -> &'a str {
        self.object.name()
    }

    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        self.keys.iter().filter_map(|key| key.recipe.as_ref())
    }
}

/// One key of a Secret, in the sense of `data.<key>`.
pub struct SecretKey<'a> {
    pub name: &'a str,
    /// The key as the first render has it.
    pub entry: Entry<'a>,
    /// The decoded value. It is empty if the key has a placeholder, because then only Vault knows the value.
    pub value: Draws,
    pub has_placeholder: bool,
    pub mode: Mode,
    pub previous: Option<PreviousKey>,
    /// The key is empty, and the SecretSource leaves it to whatever fills it.
    pub is_unowned: bool,
    /// It stays `None` if no recipe can be found.
    pub recipe: Option<Recipe>,
}

impl<'a> SecretKey<'a> {
    pub fn new(name: &'a str, entry: Entry<'a>, value: Draws, mode: Mode) -> Self {
        Self { name, entry, value, has_placeholder: false, mode, previous: None, is_unowned: false, recipe: None }
    }

    /// Whether the previous Component takes its value from a source.
    pub fn had_source(&self) -> bool {
        self.previous.as_ref().is_some_and(|previous| !previous.definition.inputs.is_empty())
    }

    /// Whether its value comes from a source, and not from text in the SecretSource.
    pub fn has_source(&self) -> bool {
        self.recipe.as_ref().is_some_and(|recipe| recipe.references().next().is_some())
    }
}

/// The Secrets that the Component replaces, by namespace and name.
pub struct ReplacedSecrets<'a>(BTreeSet<(&'a str, &'a str)>);

impl<'a> ReplacedSecrets<'a> {
    pub fn new(secrets: &[&Secret<'a>]) -> Self {
        Self(secrets.iter().map(|secret| (secret.namespace, secret.name())).collect())
    }

    pub fn contains(&self, namespace: &str, name: &str) -> bool {
        self.0.contains(&(namespace, name))
    }
}
