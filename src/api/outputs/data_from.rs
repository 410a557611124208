//! `include` and `dataFrom`: many keys of a Secret from one source.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{KeyCase, KeySpec, SecretSpec};
use crate::api::{Source, is_secret_key, limits, validate::Checker};

const KEY_FORM: &str = "must have only letters, digits, '-', '_' and '.'";

/// One source whose values become keys of the Secret. The options apply in this order: pointer, only and except, rename, case, prefix.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DataFrom {
    /// The name of the source to take the keys from.
    #[schemars(length(max = 40))]
    pub from: String,
    /// A JSON Pointer to a nested object in the source, such as /stringData. The controller then takes the keys of that object. By default, it takes the source's own keys.
    #[schemars(length(min = 1, max = 1024))]
    pub pointer: Option<String>,
    /// The keys to take. Each of them must exist. Default: all keys.
    #[schemars(with = "Option<Vec<String>>", length(min = 1, max = limits::KEYS))]
    pub only: Option<BTreeSet<String>>,
    /// The keys to leave out. Default: none.
    #[serde(default)]
    #[schemars(with = "Vec<String>", length(max = limits::KEYS))]
    pub except: BTreeSet<String>,
    /// Maps the name of a key in the source to its name in the Secret. The options case and prefix do not apply to a renamed key.
    #[serde(default)]
    #[schemars(extend("maxProperties" = limits::KEYS))]
    pub rename: BTreeMap<String, String>,
    /// Changes the case of each key's name. From apiKey or api-key, upperSnake makes API_KEY and lowerSnake makes api_key. By default, names stay as they are.
    pub case: Option<KeyCase>,
    /// Text to put before each key's name, such as DB_. The option case does not change the prefix. Default: none.
    #[schemars(length(max = limits::PREFIX_BYTES))]
    pub prefix: Option<String>,
}

/// One entry of `include` or of `dataFrom`.
///
/// A *name* is what the source calls a value, and a *key* is what the Secret calls it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Inclusion<'a> {
    pub source: &'a str,
    /// `None` for an entry of `include`.
    pub options: Option<&'a DataFrom>,
    /// The Secret's single keys.
    data: &'a BTreeMap<String, KeySpec>,
}

/// A key of an [`Inclusion`] that the spec alone tells of.
pub struct KnownKey<'a> {
    pub name: String,
    pub key: String,
    /// The field of the source that it holds.
    pub field: &'a str,
}

impl SecretSpec {
    pub fn inclusions(&self) -> impl Iterator<Item = Inclusion<'_>> {
        let data = &self.data;
        let plain = self.include.iter().map(move |source| Inclusion { source, options: None, data });
        let shaped = self.data_from.iter().map(move |each| Inclusion { source: &each.from, options: Some(each), data });
        plain.chain(shaped)
    }
}

impl<'a> Inclusion<'a> {
    pub fn pointer(self) -> Option<&'a str> {
        self.options?.pointer.as_deref()
    }

    /// The names in `only`.
    pub fn required_names(self) -> Option<&'a BTreeSet<String>> {
        self.options?.only.as_ref()
    }

    /// `None` if the name is left out, or a key under `data` wins over it.
    pub fn key_for(self, name: &str) -> Option<String> {
        let Some(DataFrom { only, except, rename, case, prefix, from: _, pointer: _ }) = self.options else {
            return Some(name.into());
        };
        if only.as_ref().is_some_and(|only| !only.contains(name)) || except.contains(name) {
            return None;
        }
        let key = match rename.get(name) {
            Some(key) => key.clone(),
            None => KeyCase::rewrite(name, *case, prefix.as_deref()),
        };
        (!self.data.contains_key(&key)).then_some(key)
    }

    /// `None` if the keys show only when the source is read.
    pub fn known_keys(self, source: &Source) -> Option<Vec<KnownKey<'a>>> {
        let known = |name: &str, field| Some(KnownKey { name: name.into(), key: self.key_for(name)?, field });
        if let Some(main_fields) = source.included(self.source) {
            return Some(main_fields.iter().filter_map(|main| known(&main.key, main.field)).collect());
        }
        let names = self.required_names().filter(|_| self.pointer().is_none())?;
        Some(names.iter().filter_map(|name| known(name, name)).collect())
    }

    /// Where a key comes from, for a message.
    pub fn describe(self, name: &str) -> String {
        match self.options {
            Some(_) => format!("key {name:.80?} of source {}", self.source),
            None => format!("source {}", self.source),
        }
    }
}

impl Checker<'_> {
    pub(in crate::api) fn inclusions(&mut self, secret: &SecretSpec, at: &str) {
        let field = format_args!("{at}.dataFrom");
        self.at_most(secret.data_from.len(), limits::SOURCES, field);
        let required: usize = secret.data_from.iter().flat_map(|each| &each.only).map(BTreeSet::len).sum();
        if required > limits::KEYS {
            return self.need(false, field, format_args!("has more than {} keys under only", limits::KEYS));
        }

        // Where each key that is known comes from.
        let mut origins: BTreeMap<_, _> = secret.data.keys().map(|key| (key.clone(), "data".to_owned())).collect();
        for (position, inclusion) in secret.inclusions().enumerate() {
            let at = &match position.checked_sub(secret.include.len()) {
                Some(i) => format!("{at}.dataFrom[{i}]"),
                None => format!("{at}.include"),
            };
            let name = inclusion.source;
            let Some(source) = self.spec.sources.get(name) else {
                self.need(false, at, format_args!("{name} is not a source"));
                continue;
            };
            self.inclusion_has_no_ca_key(inclusion, at);
            if let Some(options) = inclusion.options {
                self.data_from(options, source, at);
            }
            for KnownKey { name, key, .. } in inclusion.known_keys(source).unwrap_or_default() {
                let origin = inclusion.describe(&name);
                let message = format_args!("{origin} gives the key {key:.80?}, which a Secret cannot have; rename it");
                self.need(inclusion.options.is_none() || is_secret_key(&key), at, message);
                if let Some(other) = origins.insert(key.clone(), origin.clone()) {
                    self.need(false, at, describe_clash(&key, &origin, &other));
                }
            }
        }
    }

    fn data_from(&mut self, options: &DataFrom, source: &Source, at: &str) {
        let DataFrom { from, pointer, only, except, rename, case: _, prefix } = options;
        if let Some(pointer) = pointer {
            self.pointer(pointer, from, at);
        }
        self.need(only.as_ref().is_none_or(|only| !only.is_empty()), format_args!("{at}.only"), "must not be empty");
        self.at_most(except.len(), limits::KEYS, format_args!("{at}.except"));
        self.at_most(rename.len(), limits::KEYS, format_args!("{at}.rename"));
        for (name, key) in rename {
            self.need(is_secret_key(key), format_args!("{at}.rename.{name}"), KEY_FORM);
        }
        if let Some(prefix) = prefix {
            self.at_most(prefix.len(), limits::PREFIX_BYTES, format_args!("{at}.prefix"));
            self.need(is_secret_key(&format!("{prefix}x")), format_args!("{at}.prefix"), KEY_FORM);
        }

        let Some(main_fields) = source.included(from) else { return };
        let names: Vec<_> = main_fields.iter().map(|main| main.key.as_str()).collect();
        for name in only.iter().flatten().chain(except).chain(rename.keys()) {
            let message = format_args!("source {from} has no key {name}; it has {}", names.join(", "));
            self.need(names.contains(&name.as_str()), at, message);
        }
    }
}

/// The message for a key that has two origins.
pub fn describe_clash(key: &str, origin: &str, other: &str) -> String {
    format!("key {key} comes from both {origin} and {other}; use dataFrom to rename one or leave it out")
}
