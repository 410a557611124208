//! Names a SecretSource and its sources.
//!
//! The controller keeps each generated value under the name of its source. So a source must keep the name that it has
//! in the previous Component, or its value would be generated again.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    recipe::{Recipe, Reference},
    secrets::Secret,
    sources::{Draft, SourceId, Sources},
};
use crate::manifests::{Component, component::Output};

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

/// Returns the name of the SecretSource that publishes one of these Secrets in the previous Component.
pub fn previous_owner_name<'a>(secrets: &[&Secret], previous: Option<&'a Component>) -> Option<&'a str> {
    let previous = previous?;
    let output = secrets.iter().find_map(|secret| previous.output_for(secret.object))?;
    Some(output.owner_name())
}

/// Names each source that the Secrets need. `owner` is the name of their SecretSource.
pub fn name_sources(owner: &str, secrets: &[&Secret], sources: &Sources, previous: Option<&Component>) -> SourceNames {
    let mut namer = Namer { owner, sources, names: SourceNames::default() };
    let mut previous_names = BTreeSet::new();
    for secret in secrets {
        let Some(output) = previous.and_then(|previous| previous.output_for(secret.object)) else { continue };
        previous_names.extend(output.spec().sources.keys().map(String::as_str));
        if output.owner_name() == owner {
            namer.keep_previous_names(secret, &output);
        }
    }
    // A source that a key copies is named first, and so after that key's Secret. If it is generated and has not kept
    // a name by now, it is new. It must not take a previous name, because the state still holds a value for that name.
    for secret in secrets {
        for reference in secret.recipes().filter_map(Recipe::copied_field) {
            namer.name_with_issuers(reference, secret, &previous_names);
        }
    }
    // The remaining sources cannot be traced to the previous Component through a key. They keep their names by being
    // given the same ones again, so no name is ruled out for them.
    for secret in secrets {
        for reference in secret.recipes().flat_map(Recipe::references) {
            namer.name_with_issuers(reference, secret, &BTreeSet::new());
        }
    }
    namer.names
}

struct Namer<'a> {
    owner: &'a str,
    sources: &'a Sources<'a>,
    names: SourceNames,
}

impl Namer<'_> {
    /// If a key copies a source both now and in the previous `output`, that source and its issuers keep their names,
    /// provided that they are still of the same kind.
    fn keep_previous_names(&mut self, secret: &Secret, output: &Output) {
        let previous_spec = output.spec();
        let previous_keys = output.known_keys();
        for key in &secret.keys {
            let Some(reference) = key.recipe.as_ref().and_then(Recipe::copied_field) else { continue };
            let Some(Some(previous_name)) = previous_keys.get(key.name) else { continue };
            for (source, name) in self.sources.issuer_chain(reference.source).zip(previous_spec.lineage(previous_name))
            {
                let Some(previous_source) = previous_spec.sources.get(name) else { continue };
                let is_same_kind = previous_source.kind_name() == self.sources[source].source.kind_name();
                if is_same_kind && !self.names.contains(source) && !self.names.is_taken(name) {
                    self.names.0.insert(source, name.into());
                }
            }
        }
    }

    /// Names the source of `reference` and its issuers, unless they have names. A generated source gets no name that
    /// is in `ruled_out`.
    fn name_with_issuers(&mut self, reference: &Reference, secret: &Secret, ruled_out: &BTreeSet<&str>) {
        for source in self.sources.issuer_chain(reference.source) {
            if self.names.contains(source) {
                continue;
            }
            let draft = &self.sources[source];
            let preferred = self.preferred_name(draft, secret);
            let mut name = preferred.clone();
            let mut number = 1;
            while self.names.is_taken(&name) || (draft.is_generated() && ruled_out.contains(name.as_str())) {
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
