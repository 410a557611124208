//! Names a SecretSource and its sources.
//!
//! The controller keeps each generated value under the name of its source. So a source must keep the name that it has
//! in the previous Component, or its value would be generated again.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    previous::PreviousKey,
    recipe::{Recipe, Reference},
    secrets::{Secret, SecretKey},
    sources::{Draft, SourceId, Sources},
};
use crate::{
    api::{SecretSourceSpec, Source},
    manifests::Component,
    material::PasswordLength,
};

/// This leaves room for the prefix and the number that a name may need.
const LONGEST_STEM: usize = 34;
/// These words mean something else in a template.
const TEMPLATE_KEYWORDS: [&str; 12] =
    ["and", "else", "false", "if", "in", "is", "loop", "none", "not", "or", "range", "true"];

/// The names of the sources of one SecretSource.
#[derive(Default)]
pub struct SourceNames(BTreeMap<SourceId, String>);

impl SourceNames {
    /// Every source that the group's recipes use has a name. Any other gives the empty name, which validation refuses.
    pub fn name_of(&self, source: SourceId) -> &str {
        self.0.get(&source).map_or("", String::as_str)
    }

    pub fn contains(&self, source: SourceId) -> bool {
        self.0.contains_key(&source)
    }

    pub fn iter(&self) -> impl Iterator<Item = (SourceId, &str)> {
        self.0.iter().map(|(source, name)| (*source, name.as_str()))
    }

    fn is_taken(&self, name: &str) -> bool {
        self.0.values().any(|taken| taken == name)
    }
}

/// Names each source that the Secrets need. `owner` is the name of their SecretSource.
pub fn name_sources(owner: &str, secrets: &[&Secret], sources: &Sources, previous: Option<&Component>) -> SourceNames {
    let mut namer = Namer { owner, sources, previous_names: BTreeSet::new(), names: SourceNames::default() };
    let mut owned_keys = Vec::new();
    for secret in secrets {
        let Some(output) = previous.and_then(|previous| previous.output_for(secret.object)) else { continue };
        namer.previous_names.extend(output.spec().sources.keys().map(String::as_str));
        if output.owner_name() == owner {
            owned_keys.extend(secret.keys.iter().map(|key| (key, output.spec())));
        }
    }
    for (key, previous_spec) in &owned_keys {
        namer.keep_name_of_copied_source(key, previous_spec);
    }
    for (key, previous_spec) in &owned_keys {
        namer.keep_names_in_template(key, previous_spec);
    }
    // A source that a key copies is named first, and so after that key's Secret.
    for secret in secrets {
        for reference in secret.recipes().filter_map(Recipe::copied_field) {
            namer.name_with_issuers(reference, secret);
        }
    }
    for secret in secrets {
        for reference in secret.recipes().flat_map(Recipe::references) {
            namer.name_with_issuers(reference, secret);
        }
    }
    namer.names
}

struct Namer<'a> {
    owner: &'a str,
    sources: &'a Sources<'a>,
    /// A new generated source must take none of these, because the state may still hold a value for it.
    previous_names: BTreeSet<&'a str>,
    names: SourceNames,
}

impl Namer<'_> {
    /// If a key copies a source both now and in the `previous` spec, that is the same source.
    fn keep_name_of_copied_source(&mut self, key: &SecretKey, previous: &SecretSourceSpec) {
        let reference = key.recipe.as_ref().and_then(Recipe::copied_field);
        let input = key.previous.as_ref().and_then(|previous| previous.definition.copied());
        if let (Some(reference), Some(input)) = (reference, input) {
            self.keep_name(reference.source, &input.source_name, previous);
        }
    }

    /// The generated sources that no key copies can be told apart only by their order in a template. So they keep their
    /// names only if the template has as many as before, and its passwords are as long as before.
    fn keep_names_in_template(&mut self, key: &SecretKey, previous: &SecretSourceSpec) {
        let (Some(recipe), Some(PreviousKey { definition, .. })) = (&key.recipe, &key.previous) else { return };
        let generated_inputs = definition.inputs.iter().filter(|input| input.is_generated());
        let names = generated_inputs.map(|input| input.source_name.as_str());
        let names = without_repeats(names.filter(|name| !self.names.is_taken(name)));
        let sources = recipe.references().map(|reference| reference.source);
        let sources =
            without_repeats(sources.filter(|id| self.sources[*id].is_generated() && !self.names.contains(*id)));

        let is_as_long = |(source, name): (&SourceId, &&str)| {
            length_of_values(&self.sources[*source].source) == previous.sources.get(*name).and_then(length_of_values)
        };
        if sources.len() == names.len() && sources.iter().zip(&names).all(is_as_long) {
            for (source, name) in sources.into_iter().zip(names) {
                self.keep_name(source, name, previous);
            }
        }
    }

    /// Gives a source and its issuers the names of a previous source and its issuers, where they are of the same kind.
    fn keep_name(&mut self, source: SourceId, previous_name: &str, previous: &SecretSourceSpec) {
        for (source, name) in self.sources.issuer_chain(source).zip(previous.lineage(previous_name)) {
            let Some(previous_source) = previous.sources.get(name) else { continue };
            let is_same_kind = previous_source.kind_name() == self.sources[source].source.kind_name();
            if is_same_kind && !self.names.contains(source) && !self.names.is_taken(name) {
                self.names.0.insert(source, name.into());
            }
        }
    }

    /// Names the source of `reference` and its issuers, unless they have names.
    fn name_with_issuers(&mut self, reference: &Reference, secret: &Secret) {
        for source in self.sources.issuer_chain(reference.source) {
            if self.names.contains(source) {
                continue;
            }
            let draft = &self.sources[source];
            let preferred = self.preferred_name(draft, secret);
            let mut name = preferred.clone();
            let mut number = 1;
            while self.names.is_taken(&name) || (draft.is_generated() && self.previous_names.contains(name.as_str())) {
                number += 1;
                name = format!("{preferred}_{number}");
            }
            self.names.0.insert(source, name);
        }
    }

    fn preferred_name(&self, draft: &Draft, secret: &Secret) -> String {
        if draft.replaces_chart_value() {
            let secret_part = without_shared_words(secret.name(), self.owner);
            to_identifier(&format!("{secret_part}_{}", draft.name_hint))
        } else {
            to_identifier(&draft.name_hint)
        }
    }
}

fn without_repeats<T: Copy + Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).collect()
}

fn length_of_values(source: &Source) -> Option<PasswordLength> {
    let Source::Password(settings) = source else { return None };
    Some(settings.shape().length())
}

/// Drops the leading words that a Secret's name shares with the owner's: `shop-db` under `shop-app` gives `db`.
fn without_shared_words<'a>(secret_name: &'a str, owner: &str) -> &'a str {
    let shared = secret_name.split('-').zip(owner.split('-')).take_while(|(ours, theirs)| ours == theirs);
    let shared_length: usize = shared.map(|(word, _)| word.len() + "-".len()).sum();
    secret_name.get(shared_length..).unwrap_or_default()
}

/// Makes a name that a template can use, in lower case and with underscores. A long name keeps its end, which is its
/// most specific part.
fn to_identifier(text: &str) -> String {
    let text = text.to_ascii_lowercase();
    let mut words: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.dedup();
    let joined = words.join("_");
    let excess = joined.len().saturating_sub(LONGEST_STEM);
    let stem = joined.get(excess..).unwrap_or_default().trim_start_matches('_');
    if stem.is_empty() {
        "value".into()
    } else if TEMPLATE_KEYWORDS.contains(&stem) || stem.starts_with(|c: char| c.is_ascii_digit()) {
        format!("v_{stem}")
    } else {
        stem.into()
    }
}
