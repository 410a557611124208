//! Puts the Secrets that share a source into one *group*. Each group becomes one SecretSource, because only the
//! Secrets of one SecretSource can publish the same generated value.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    names::{SourceNames, name_sources, previous_owner_name},
    recipe::{Recipe, Reference},
    recognise::{Recognised, Target},
    secrets::{Secret, SecretKey},
    sources::{SourceId, Sources},
};
use crate::{manifests::Component, material::Fields};

pub struct Group<'a> {
    /// The name of the SecretSource.
    pub name: String,
    /// The namespace of the first Secret. A group whose Secrets are in several namespaces cannot be migrated.
    pub namespace: &'a str,
    /// They are in the order of their namespaces and names.
    pub secrets: Vec<&'a Secret<'a>>,
    pub targets: Vec<Target<'a>>,
    /// The drafts of all groups.
    pub sources: &'a Sources<'a>,
    /// The drafts that this group uses, with their names.
    pub source_names: SourceNames,
}

/// A key that has a recipe.
pub struct RecognisedKey<'a> {
    pub secret: &'a Secret<'a>,
    pub key: &'a SecretKey<'a>,
    pub recipe: &'a Recipe,
}

impl<'a> Group<'a> {
    pub fn recognised_keys(&self) -> Vec<RecognisedKey<'a>> {
        let mut keys = Vec::new();
        for secret in &self.secrets {
            for key in &secret.keys {
                if let Some(recipe) = &key.recipe {
                    keys.push(RecognisedKey { secret, key, recipe });
                }
            }
        }
        keys
    }

    pub fn is_generated(&self, reference: &Reference) -> bool {
        self.sources[reference.source].is_generated()
    }

    /// Returns the values that Vault must hold for this group, by path.
    pub fn values_to_store(&self) -> BTreeMap<String, Fields> {
        let mut values = BTreeMap::new();
        for (source, _name) in self.source_names.iter() {
            let draft = &self.sources[source];
            if let Some(path) = draft.vault_path()
                && !draft.to_store.is_empty()
            {
                values.insert(path.into(), draft.to_store.clone());
            }
        }
        values
    }
}

/// Returns the groups in the order of their namespaces and names.
pub fn group_secrets<'a>(
    secrets: &'a [Secret<'a>],
    recognised: &'a Recognised<'a>,
    previous: Option<&Component>,
) -> Vec<Group<'a>> {
    let sources = &recognised.sources;
    let mut groups = Vec::new();
    for Linked { secrets, .. } in linked_sets(secrets, sources, previous) {
        let Some(first) = secrets.first() else { continue };
        let name = previous_owner_name(&secrets, previous).unwrap_or(first.name()).to_owned();
        let source_names = name_sources(&name, &secrets, sources, previous);
        let targets =
            recognised.targets.iter().filter(|target| source_names.contains(target.source)).copied().collect();
        groups.push(Group { name, namespace: first.namespace, secrets, targets, sources, source_names });
    }
    groups.sort_by_key(|group| (group.namespace, group.name.clone()));
    groups
}

/// Two Secrets that have a link in common must be in the same group.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Link {
    Source(SourceId),
    /// The SecretSource that publishes the Secret in the previous Component, and so holds its state.
    PreviousOwner {
        namespace: String,
        name: String,
    },
}

/// Secrets that are linked to each other, directly or through others, and all their links.
struct Linked<'a> {
    secrets: Vec<&'a Secret<'a>>,
    links: BTreeSet<Link>,
}

fn linked_sets<'a>(secrets: &'a [Secret<'a>], sources: &Sources, previous: Option<&Component>) -> Vec<Linked<'a>> {
    let mut sets: Vec<Linked> = Vec::new();
    for secret in secrets {
        let mut merged = Linked { secrets: vec![secret], links: links_of(secret, sources, previous) };
        let overlapping: Vec<_> = sets.extract_if(.., |set| !set.links.is_disjoint(&merged.links)).collect();
        for set in overlapping {
            merged.secrets.extend(set.secrets);
            merged.links.extend(set.links);
        }
        merged.secrets.sort_by_key(|secret| (secret.namespace, secret.name()));
        sets.push(merged);
    }
    sets
}

fn links_of(secret: &Secret, sources: &Sources, previous: Option<&Component>) -> BTreeSet<Link> {
    let mut links = BTreeSet::new();
    for reference in secret.recipes().flat_map(Recipe::references) {
        for source in sources.issuer_chain(reference.source) {
            // Any number of SecretSources can read the path that a placeholder names, so that is no link.
            if sources[source].replaces_chart_value() {
                links.insert(Link::Source(source));
            }
        }
    }
    if let Some(output) = previous.and_then(|previous| previous.output_for(secret.object)) {
        links.insert(Link::PreviousOwner { namespace: secret.namespace.into(), name: output.owner_name().into() });
    }
    links
}
