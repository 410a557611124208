//! Searches the fields that stay in a render for the values that the Component replaces.

use std::collections::BTreeSet;

use super::{
    secrets::{Secret, SecretKey},
    sensitive::is_sensitive,
    sops_values::SopsValues,
    sources::Sources,
};
use crate::manifests::{
    encoding::plain_and_decoded,
    heuristics::{find_as_password, holds_credential, is_distinctive, is_name_of_secret, is_trivial, password_words},
    pem,
    search::{Dictionary, SHORTEST_SEARCHED_VALUE},
};

const PEM_LINE_LENGTH: usize = 64;

/// What it means that a field has a replaced value. The later ones are worse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Leak {
    /// The value is fixed, and so plain that the field may have it by chance.
    Possible,
    /// The value is a fixed secret.
    Certain,
    /// The Secret will get another value, and the field will keep this one.
    WillNotFollow,
}

pub struct Found<'a> {
    pub leak: Leak,
    /// It reads as in "holds the value of db/password".
    pub origin: &'a str,
}

struct Needle {
    origin: String,
    is_replaced: bool,
    /// The name or the form of the value leaves no doubt that it is a secret.
    is_secret: bool,
}

impl Needle {
    /// `if_secret` is what the find means if the value is a fixed secret.
    fn found(&self, if_secret: Leak) -> Found<'_> {
        let leak = match self {
            Self { is_replaced: true, .. } => Leak::WillNotFollow,
            Self { is_secret: true, .. } => if_secret,
            _ => Leak::Possible,
        };
        Found { leak, origin: &self.origin }
    }
}

#[derive(Default)]
pub struct Needles(Dictionary<Needle>);

impl Needles {
    pub fn new(replaced: &[&Secret], sources: &Sources, sops: Option<&SopsValues>) -> Self {
        let mut needles = Self::default();
        for (pointer, dummy) in sops.iter().flat_map(|sops| sops.first_dummies()) {
            needles.add_dummy(&dummy, pointer);
        }
        for secret in replaced {
            secret.keys.iter().for_each(|key| needles.add_key(secret, key, sources));
        }
        needles
    }

    fn add_key(&mut self, secret: &Secret, key: &SecretKey, sources: &Sources) {
        let Some(recipe) = key.recipe.as_ref().filter(|_| key.has_source()) else { return };
        let is_replaced = recipe.references().any(|reference| sources[reference.source].is_generated());
        let value = key.value.first.as_slice();
        let adjective = if is_replaced { "generated " } else { "" };
        let needle = || Needle {
            origin: format!("the {adjective}value of {}/{}", secret.name(), key.name),
            is_replaced,
            is_secret: is_name_of_secret(key.name) || holds_credential(value),
        };
        if is_replaced {
            // A copy of a PEM block may be indented, so only its last full line is searched for. No other block has it.
            for block in pem::blocks(value) {
                if let Some(line) = block.text.lines().rfind(|line| line.len() >= PEM_LINE_LENGTH) {
                    self.0.insert(line.as_bytes(), needle());
                }
            }
        }
        if is_replaced || is_sensitive(key) || (is_name_of_secret(key.name) && !value.is_empty() && !is_trivial(value))
        {
            self.0.insert(value, needle());
        }
    }

    /// Adds the dummy that the renders have for the value at a pointer of the SOPS file.
    fn add_dummy(&mut self, dummy: &str, pointer: &str) {
        let origin = format!("the value at {pointer} of the SOPS file (if that is no secret, move it to plain values)");
        self.0.insert(dummy.as_bytes(), Needle { origin, is_replaced: true, is_secret: true });
    }

    /// Returns the worst leak in a text. A value that is also the name of an object may just refer to that.
    pub fn find_in(&self, text: &str, object_names: &BTreeSet<&str>) -> Option<Found<'_>> {
        let mut all = Vec::new();
        for form in plain_and_decoded(text.as_bytes()) {
            for found in self.0.find_words_in(&form) {
                let value = &form[found.range];
                let is_name = str::from_utf8(value).is_ok_and(|value| object_names.contains(value));
                let is_no_chance = (is_distinctive(value) && !is_name) || find_as_password(&form, value).is_some();
                all.extend(
                    found
                        .items
                        .first()
                        .map(|needle| needle.found(if is_no_chance { Leak::Certain } else { Leak::Possible })),
                );
            }
            // A value that is too short to search for still counts where a password stands.
            for word in password_words(&form).filter(|word| word.len() < SHORTEST_SEARCHED_VALUE) {
                all.extend(self.0.get(word).first().map(|needle| needle.found(Leak::Certain)));
            }
        }
        all.into_iter().max_by_key(|found| found.leak)
    }
}
