//! Describes an *output*: one Secret that a SecretSource of a Component publishes.

use std::collections::BTreeMap;

use super::{ParsedSecretSource, TEXT_ANNOTATION, TextDigest};
use crate::{
    api::{SecretSourceSpec, SecretSpec},
    manifests::Object,
};

/// This annotation of a SecretSource lists the empty keys that it leaves to other writers on purpose. They are
/// written as `SECRET/KEY` and joined by commas.
pub const UNOWNED_ANNOTATION: &str = "migrate.secretsource.dev/unowned";

pub struct Output<'a> {
    owner: &'a ParsedSecretSource,
    secret: SecretSpec,
}

impl<'a> Output<'a> {
    pub(super) fn all(owner: &'a ParsedSecretSource) -> impl Iterator<Item = Self> {
        owner.spec.outputs().into_owned().into_iter().map(move |secret| Self { owner, secret })
    }

    /// Returns the output of `owner` that takes the place of the `rendered` Secret.
    pub(super) fn find(owner: &'a ParsedSecretSource, rendered: &Object) -> Option<Self> {
        if let (Some(ours), Some(theirs)) = (owner.object.namespace(), rendered.namespace())
            && ours != theirs
        {
            return None;
        }
        let outputs = owner.spec.outputs();
        let secret = outputs.iter().find(|secret| secret.name(owner.object.name()) == rendered.name())?;
        Some(Self { owner, secret: secret.clone() })
    }

    /// The name of the SecretSource that publishes this Secret.
    pub fn owner_name(&self) -> &'a str {
        self.owner.object.name()
    }

    pub(super) fn namespace(&self) -> &str {
        self.owner.object.namespace().unwrap_or_default()
    }

    /// The spec of that SecretSource.
    pub fn spec(&self) -> &'a SecretSourceSpec {
        &self.owner.spec
    }

    /// The part of that spec which is about this Secret.
    pub fn secret(&self) -> &SecretSpec {
        &self.secret
    }

    /// Returns the type of the Secret, if the spec states it.
    pub(super) fn type_(&self) -> Option<&str> {
        self.secret.type_.as_deref()
    }

    /// See [`known_keys`].
    pub fn known_keys(&self) -> BTreeMap<String, Option<&str>> {
        known_keys(self.spec(), &self.secret)
    }

    /// Whether it includes a source whose fields show only when the source is read.
    pub(super) fn has_unknown_keys(&self) -> bool {
        self.secret.inclusions().any(|inclusion| {
            self.spec().sources.get(inclusion.source).is_some_and(|source| inclusion.known_keys(source).is_none())
        })
    }

    /// Whether [`UNOWNED_ANNOTATION`] lists this key.
    pub fn is_unowned(&self, key: &str) -> bool {
        self.listed_in(UNOWNED_ANNOTATION).any(|entry| entry == key)
    }

    /// Returns what [`TEXT_ANNOTATION`] has for this key.
    pub fn text_digest(&self, key: &str) -> Option<TextDigest> {
        self.listed_in(TEXT_ANNOTATION).find_map(|entry| entry.strip_prefix(key)?.strip_prefix('=')?.parse().ok())
    }

    /// Returns the entries of an annotation that start with this Secret's name and a slash, without those.
    fn listed_in(&self, annotation: &str) -> impl Iterator<Item = &str> {
        let entries = self.owner.object.annotation(annotation).unwrap_or_default().split(',');
        entries.filter_map(|entry| entry.strip_prefix(self.secret.name(self.owner_name()))?.strip_prefix('/'))
    }
}

/// Returns the keys that the spec alone tells of. A key that copies a source maps to the name of that source; a literal or
/// a template maps to `None`.
pub fn known_keys<'s>(spec: &'s SecretSourceSpec, secret: &'s SecretSpec) -> BTreeMap<String, Option<&'s str>> {
    let mut keys = BTreeMap::new();
    for inclusion in secret.inclusions() {
        let Some(source) = spec.sources.get(inclusion.source) else { continue };
        for known in inclusion.known_keys(source).unwrap_or_default() {
            keys.insert(known.key, Some(inclusion.source));
        }
    }
    keys.extend(secret.data.iter().map(|(key, recipe)| (key.clone(), recipe.from.as_deref())));
    keys
}
