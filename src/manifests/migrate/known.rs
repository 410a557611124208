//! Holds the values that already have a source, and finds them in other values.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{
    draws::Draws,
    recipe::{Filter, Reference},
    secrets::Secret,
    sensitive::SHORTEST_DIGEST_PREFIX,
};
use crate::{
    manifests::{
        encoding::{hex_digests, to_base64},
        search::{Dictionary, SHORTEST_SEARCHED_VALUE},
    },
    template::url_encode,
};

/// Wherever else the value appears, a recipe can refer to its source.
pub struct KnownValue {
    pub value: Draws,
    pub reference: Reference,
    pub origin: Origin,
}

#[derive(PartialEq, Eq)]
pub enum Origin {
    /// The source gives another value than the render has: it generates one, or takes it from a SOPS file.
    Replaced,
    /// The value goes to this namespace's folder in Vault, which other namespaces may not be able to read.
    Stored { namespace: String },
}

impl KnownValue {
    pub fn is_replaced(&self) -> bool {
        self.origin == Origin::Replaced
    }

    fn is_visible_to(&self, secret: &Secret) -> bool {
        match &self.origin {
            Origin::Replaced => true,
            Origin::Stored { namespace } => namespace == secret.namespace,
        }
    }
}

/// A way in which a chart writes one value into another, and a template can too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Plain,
    Base64,
    UrlEncoded,
    Sha256,
}

impl Form {
    const ALL: [Self; 4] = [Self::Plain, Self::Base64, Self::UrlEncoded, Self::Sha256];

    pub fn apply(self, value: &[u8]) -> Vec<u8> {
        match self {
            Self::Plain => value.into(),
            Self::Base64 => to_base64(value).into(),
            Self::UrlEncoded => url_encode(value).into(),
            Self::Sha256 => {
                let [sha256, _sha1] = hex_digests(value);
                sha256.into()
            }
        }
    }

    pub fn of(self, reference: &Reference) -> Reference {
        match self {
            Self::Plain => reference.clone(),
            Self::Base64 => reference.with_filter(Filter::Base64Encode),
            Self::UrlEncoded => reference.with_filter(Filter::UrlEncode),
            Self::Sha256 => reference.with_filter(Filter::Sha256),
        }
    }
}

/// A known value that the first draw of a text has.
pub struct Occurrence<'a> {
    pub known: &'a KnownValue,
    pub form: Form,
}

/// One form of the known value with this index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    index: usize,
    form: Form,
}

#[derive(Default)]
pub struct KnownValues {
    all: Vec<KnownValue>,
    forms: Dictionary<Entry>,
    /// What a chart may make of a replaced value and a template cannot. It is all in lower case.
    derivations: Dictionary<()>,
    /// The indices of the values that were found in each Secret, by its name.
    by_secret: BTreeMap<String, Vec<usize>>,
}

impl KnownValues {
    /// `secret_name` is that of the Secret in which the value was found, if there is one.
    pub fn add(&mut self, known: KnownValue, secret_name: Option<&str>) {
        let index = self.all.len();
        let first = &known.value.first;
        // Many keys can have one trivial value, and only the earliest of them is ever referred to.
        let has_twin = self.with_first_draw(first).any(|old| old.origin == known.origin && old.value == known.value);
        if !has_twin {
            self.forms.insert(first, Entry { index, form: Form::Plain });
        }
        if !has_twin && first.len() >= SHORTEST_SEARCHED_VALUE {
            for form in Form::ALL.into_iter().filter(|form| *form != Form::Plain) {
                self.forms.insert(&form.apply(first), Entry { index, form });
            }
        }
        if known.is_replaced() && known.value.varies() && first.len() >= SHORTEST_SEARCHED_VALUE {
            self.add_digests_of(&known.value);
            self.derivations.insert(&first.to_ascii_lowercase(), ());
        }
        if let Some(name) = secret_name {
            self.by_secret.entry(name.into()).or_default().push(index);
        }
        self.all.push(known);
    }

    /// A chart may cut a digest short, so only its beginning is remembered.
    pub fn add_digests_of(&mut self, value: &Draws) {
        if value.varies() {
            for digest in hex_digests(&value.first) {
                self.derivations.insert(&digest.as_bytes()[..SHORTEST_DIGEST_PREFIX], ());
            }
        }
    }

    fn with_first_draw(&self, first: &[u8]) -> impl Iterator<Item = &KnownValue> {
        self.forms.get(first).iter().filter(|entry| entry.form == Form::Plain).map(|entry| &self.all[entry.index])
    }

    /// Returns the values that equal this one in every render, and that the Secret may refer to.
    pub fn equal_to(&self, value: &Draws, secret: &Secret) -> Vec<&KnownValue> {
        let equal = self.with_first_draw(&value.first).filter(|known| known.value == *value);
        equal.filter(|known| known.is_visible_to(secret)).collect()
    }

    /// Returns the values in `text` that the Secret may refer to. A short value may be inside a longer one, so the
    /// longest comes first.
    pub fn found_in(&self, text: &[u8], secret: &Secret) -> Vec<Occurrence<'_>> {
        let entries: BTreeSet<_> = self.forms.find_in(text).iter().flat_map(|found| found.items).copied().collect();
        let mut occurrences: Vec<_> =
            entries.into_iter().map(|Entry { index, form }| Occurrence { known: &self.all[index], form }).collect();
        occurrences.retain(|occurrence| occurrence.known.is_visible_to(secret));
        occurrences.sort_by_key(|occurrence| Reverse(occurrence.known.value.first.len()));
        occurrences
    }

    /// Whether `text` holds a value that varies and is replaced, in any case of letters or as a digest.
    pub fn has_derivation_in(&self, text: &[u8]) -> bool {
        !self.derivations.find_in(&text.to_ascii_lowercase()).is_empty()
    }

    /// Returns the values that a hash in this Secret may be of: its own, then the replaced ones, then the others.
    pub fn likely_passwords<'a>(&'a self, secret: &'a Secret) -> impl Iterator<Item = &'a KnownValue> {
        let own = self.by_secret.get(secret.name()).map_or(&[][..], Vec::as_slice);
        let others = (0..self.all.len()).filter(move |index| !own.contains(index)).map(|index| &self.all[index]);
        let replaced = others.clone().filter(|known| known.is_replaced());
        let stored = others.filter(|known| !known.is_replaced());
        let own = own.iter().map(|index| &self.all[*index]);
        own.chain(replaced).chain(stored).filter(|known| known.is_visible_to(secret))
    }
}
