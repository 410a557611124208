//! Puts the Secrets that share a source into one *group*. Each group becomes one SecretSource, because only the
//! Secrets of one SecretSource can publish the same generated value.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    names::{SourceNames, name_sources},
    recipe::{Recipe, Reference, is_piece_field},
    recognise::{Recognised, Target},
    secrets::{Secret, SecretKey},
    sources::{SourceId, Sources},
};
use crate::{
    api::{SecretSourceSpec, Source},
    manifests::{Component, component::Output},
    material::Fields,
};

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
    /// The spec of the SecretSource of that name in the previous Component.
    pub previous_spec: Option<&'a SecretSourceSpec>,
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

    /// Whether the reference is to the key's own text in Vault: all of it, or a piece between its other parts.
    pub fn stores_text_of(&self, key: &SecretKey, reference: &Reference) -> bool {
        let is_whole = key.recipe.as_ref().and_then(Recipe::copied_field).is_some();
        self.sources[reference.source].to_store.contains_key(&reference.field)
            && (is_whole || is_piece_field(&reference.field, key.name))
    }

    /// Returns the keys whose whole value goes to Vault from the first render, although the live one is another.
    pub fn keys_with_first_draw(&self) -> Vec<RecognisedKey<'a>> {
        let mut keys = self.recognised_keys();
        keys.retain(|found| found.key.previous.is_none() && !found.secret.is_new);
        keys.retain(|found| found.recipe.copied_field().is_some_and(|field| self.sources.is_salted(field)));
        keys
    }

    pub fn reads_sops_file(&self) -> bool {
        self.source_names.iter().any(|(source, _name)| matches!(self.sources[source].source, Source::Sops(_)))
    }

    /// Returns the paths in Vault that its sources read.
    pub fn vault_paths(&self) -> impl Iterator<Item = &'a str> {
        self.source_names.iter().filter_map(|(source, _name)| self.sources[source].vault_path())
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
    previous: Option<&'a Component>,
) -> Vec<Group<'a>> {
    let sources = &recognised.sources;
    let mut targets_by_source = BTreeMap::<_, Vec<_>>::new();
    for (index, target) in recognised.targets.iter().enumerate() {
        targets_by_source.entry(target.source).or_default().push(index);
    }
    let mut groups = Vec::new();
    for secrets in linked_sets(secrets, sources, previous) {
        let Some(first) = secrets.first() else { continue };
        let published =
            previous.and_then(|previous| secrets.iter().find_map(|secret| previous.output_for(secret.object)));
        let name = published.as_ref().map_or(first.name(), Output::owner_name).to_owned();
        let previous_spec = published.as_ref().map(Output::spec);
        let source_names = name_sources(&name, &secrets, sources, previous);
        let indices: BTreeSet<_> =
            source_names.iter().filter_map(|(id, _)| targets_by_source.get(&id)).flatten().collect();
        let targets = indices.into_iter().map(|index| recognised.targets[*index]).collect();
        groups.push(Group { name, namespace: first.namespace, secrets, targets, sources, source_names, previous_spec });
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

/// Returns the sets of Secrets that are linked to each other, directly or through others.
fn linked_sets<'a>(
    secrets: &'a [Secret<'a>],
    sources: &Sources,
    previous: Option<&Component>,
) -> Vec<Vec<&'a Secret<'a>>> {
    let links: Vec<_> = secrets.iter().map(|secret| links_of(secret, sources, previous)).collect();
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (index, links) in links.iter().enumerate() {
        links.iter().for_each(|link| holders.entry(link).or_default().push(index));
    }
    let mut is_taken = vec![false; secrets.len()];
    let mut sets = Vec::new();
    for start in 0..secrets.len() {
        let mut set = BTreeSet::new();
        let mut pending = vec![start];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut is_taken[index], true) {
                set.insert(index);
                pending.extend(links[index].iter().filter_map(|link| holders.remove(link)).flatten());
            }
        }
        if !set.is_empty() {
            sets.push(set.into_iter().map(|index| &secrets[index]).collect());
        }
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
