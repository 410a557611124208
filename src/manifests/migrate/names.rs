//! Names for a SecretSource and its sources.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    slots::Secret,
    sources::{SourceId, Sources},
};
use crate::manifests::Component;

const LONGEST: usize = 36;
/// Words that mean something else in a template.
const RESERVED: [&str; 12] = ["and", "else", "false", "if", "in", "is", "loop", "none", "not", "or", "range", "true"];

/// The name of the SecretSource, and of each source that its Secrets need.
pub fn names(
    secrets: &[&Secret],
    sources: &Sources,
    previous: Option<&Component>,
) -> (String, BTreeMap<SourceId, String>) {
    let outputs = || secrets.iter().filter_map(|secret| Some((secret, previous?.output(secret.object)?)));
    let first = secrets.first().map_or("", |secret| secret.object.name());
    let owner = outputs().next().map_or(first, |(_, output)| output.owner);

    let mut names = BTreeMap::new();
    for (secret, output) in outputs().filter(|(_, output)| output.owner == owner) {
        let keys = output.keys();
        for slot in &secret.slots {
            let (Some(now), Some(Some(then))) =
                (slot.recipe.as_ref().and_then(|recipe| recipe.direct()), keys.get(slot.key))
            else {
                continue;
            };
            for (source, name) in sources.lineage(now.source).zip(output.spec.lineage(then)) {
                let kinds = sources.drafts.get(source).map(|draft| &draft.source).zip(output.spec.sources.get(name));
                let alike = kinds.is_some_and(|(a, b)| std::mem::discriminant(a) == std::mem::discriminant(b));
                if alike && !names.values().any(|taken| taken == name) {
                    names.entry(source).or_insert_with(|| name.to_owned());
                }
            }
        }
    }
    // A name that has left the spec still has its value in the state, and a new source must not inherit that.
    let retired: BTreeSet<_> = outputs().flat_map(|(_, output)| output.spec.sources.keys()).collect();
    for direct_only in [true, false] {
        for secret in secrets {
            let recipes = secret.slots.iter().filter_map(|slot| slot.recipe.as_ref());
            let references = recipes
                .filter(|recipe| !direct_only || recipe.direct().is_some())
                .flat_map(|recipe| recipe.references());
            for source in references.flat_map(|reference| sources.lineage(reference.source)) {
                let Some(draft) = sources.drafts.get(source).filter(|_| !names.contains_key(&source)) else { continue };
                let is_own = draft.source.is_made_here() || !draft.stored.is_empty();
                let wish = word(&format!(
                    "{}_{}",
                    if is_own { distinct(secret.object.name(), owner) } else { "" },
                    draft.hint
                ));
                let inherits = |name: &String| direct_only && draft.source.is_made_here() && retired.contains(name);
                let free = |name: &String| !names.values().any(|taken| taken == name) && !inherits(name);
                let name = std::iter::once(wish.clone()).chain((2..).map(|n| format!("{wish}_{n}"))).find(free);
                names.extend(name.map(|name| (source, name)));
            }
        }
    }
    (owner.into(), names)
}

/// A Secret's name without the words that it shares with the SecretSource's.
fn distinct<'a>(secret: &'a str, owner: &str) -> &'a str {
    let shared = secret.split('-').zip(owner.split('-')).take_while(|(a, b)| a == b);
    secret.get(shared.map(|(word, _)| word.len() + 1).sum()..).unwrap_or_default()
}

fn word(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let mut words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.dedup();
    let joined = words.join("_");
    let tail = joined.get(joined.len().saturating_sub(LONGEST - 2)..).unwrap_or_default().trim_start_matches('_');
    match tail {
        "" => "value".into(),
        _ if RESERVED.contains(&tail) || tail.starts_with(|c: char| c.is_ascii_digit()) => format!("v_{tail}"),
        _ => tail.into(),
    }
}
