//! Finds the recipe of every key, and the trust bundles that depend on a generated CA.
//!
//! [`placeholders`] handles the keys that have a placeholder, and [`value`] all others.

mod alphabet;
mod compose;
mod encoded;
mod parts;
mod password;
mod placeholders;
mod random;
mod stored;
mod substitute;
mod value;

pub use self::random::{has_fixed_start_or_end, is_uuid, words_that_vary};
use self::value::RecipeFinder;
use super::{
    options::{Mode, Options},
    pki::Pki,
    renders::Renders,
    secrets::{Secret, SecretKey},
    sensitive::SensitiveValues,
    sources::{SourceId, Sources},
};
use crate::{
    manifests::{bundles::Bundle, encoding::holds_digest, report::Report},
    material::find_bcrypt,
};

/// With fewer draws, a value may look like no password by chance. The base64 of digits repeats itself most, and in this
/// many draws it is taken for a counter about once in 100,000 times.
const DRAWS_BEFORE_GIVING_UP: usize = 40;

pub struct Recognised<'a> {
    /// The sources that the recipes refer to.
    pub sources: Sources<'a>,
    pub targets: Vec<Target<'a>>,
}

/// A trust bundle that the controller will keep up to date from a source's `ca.crt`.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub bundle: &'a Bundle<'a>,
    pub source: SourceId,
}

/// Sets the recipe of each key, or reports why it has none.
pub fn find_recipes<'a>(
    secrets: &mut [Secret],
    bundles: &'a [Bundle<'a>],
    renders: &Renders,
    sensitive: &SensitiveValues,
    mut sources: Sources<'a>,
    options: &Options,
    report: &mut Report,
) -> Recognised<'a> {
    let pki = Pki::draft(secrets, bundles, renders, &mut sources);
    for key in secrets.iter().flat_map(|secret| &secret.keys) {
        sources.known.add_digests_of(&key.value);
    }
    for position in processing_order(secrets) {
        let secret = &secrets[position.secret];
        let key = &secret.keys[position.key];
        let found = if key.has_placeholder {
            placeholders::find_recipe(secret, key, sensitive, &mut sources, report)
        } else {
            let mut finder = RecipeFinder {
                secret,
                key,
                options,
                pki: &pki,
                sources: &mut sources,
                sensitive,
                report,
                keeps_first_draw: false,
            };
            finder.find_recipe().map_err(String::from)
        };
        match found {
            Ok(recipe) => secrets[position.secret].keys[position.key].recipe = Some(recipe),
            Err(why) => {
                sources.needs_more_renders |= key.value.varies() && key.value.count() < DRAWS_BEFORE_GIVING_UP;
                report.problem_at(secret.object, &key.entry.field, why);
            }
        }
    }
    let targets = bundles.iter().filter_map(|bundle| as_target(bundle, &pki, &sources)).collect();
    Recognised { sources, targets }
}

/// The index of a Secret, and of one of its keys.
struct KeyPosition {
    secret: usize,
    key: usize,
}

/// A recipe can refer only to values that were recognised before it. So the keys whose values may be inside others
/// come first. The fields are compared from the top, and `false` comes before `true`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    has_hash: bool,
    is_literal: bool,
    is_fixed: bool,
    length: usize,
}

impl Rank {
    fn of(key: &SecretKey) -> Self {
        Self {
            has_hash: !find_bcrypt(&key.value.first).is_empty()
                || (key.value.varies() && holds_digest(&String::from_utf8_lossy(&key.value.first))),
            is_literal: key.mode == Mode::Literal,
            is_fixed: !key.value.varies() && key.mode != Mode::Generate,
            length: key.value.first.len(),
        }
    }
}

fn processing_order(secrets: &[Secret]) -> Vec<KeyPosition> {
    let mut positions = Vec::new();
    for (secret_index, secret) in secrets.iter().enumerate() {
        positions.extend((0..secret.keys.len()).map(|key| KeyPosition { secret: secret_index, key }));
    }
    positions.sort_by_cached_key(|position| Rank::of(&secrets[position.secret].keys[position.key]));
    positions
}

/// A bundle can become a target only if all its certificates have sources, and those share one root.
fn as_target<'a>(bundle: &'a Bundle<'a>, pki: &Pki, sources: &Sources) -> Option<Target<'a>> {
    let source = pki.source_of(bundle.certificates.last()?)?;
    for certificate in &bundle.certificates {
        if sources.root_of(pki.source_of(certificate)?) != sources.root_of(source) {
            return None;
        }
    }
    Some(Target { bundle, source })
}
