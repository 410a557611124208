//! Reads the type and the values of a rendered Secret.

use std::collections::BTreeMap;

use super::{Object, encoding::from_base64};

/// The two fields in which a Secret can have values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    /// Its values are in base64.
    Data,
    StringData,
}

impl Section {
    /// The API server applies them in this order, so `stringData` wins if both have a key.
    const ALL: [Self; 2] = [Self::Data, Self::StringData];

    fn name(self) -> &'static str {
        match self {
            Self::Data => "data",
            Self::StringData => "stringData",
        }
    }
}

/// The value of one key.
pub struct Entry<'a> {
    pub section: Section,
    /// The path of the value: `data.<key>` or `stringData.<key>`.
    pub field: String,
    /// The value as it is written, which for `data` is base64.
    pub text: &'a str,
}

impl Entry<'_> {
    /// Returns the bytes that a Pod would see, or `None` for a value of `data` that is not base64.
    pub fn value(&self) -> Option<Vec<u8>> {
        match self.section {
            Section::Data => from_base64(self.text.as_bytes()),
            Section::StringData => Some(self.text.into()),
        }
    }

    /// A value of `data` that is not base64 may be a placeholder. This returns such a value as it is written.
    pub fn value_or_text(&self) -> Vec<u8> {
        self.value().unwrap_or_else(|| self.text.into())
    }
}

/// Returns the entries of both sections, by key.
pub fn entries(secret: &Object) -> BTreeMap<&str, Entry<'_>> {
    let mut entries = BTreeMap::new();
    for section in Section::ALL {
        for (key, node) in secret.root.get(section.name()).entries() {
            let field = format!("{}.{key}", section.name());
            entries.insert(key, Entry { section, field, text: node.text().unwrap_or_default() });
        }
    }
    entries
}

/// Returns the path of the first section that is not a mapping, or of the first value that is not text. The API
/// server refuses both.
pub fn malformed_field(secret: &Object) -> Option<String> {
    for name in Section::ALL.map(Section::name) {
        let section = secret.root.get(name);
        if section.non_empty_text().is_some() || !section.items().is_empty() {
            return Some(name.into());
        }
        for (key, value) in section.entries() {
            if !value.is_null() && value.text().is_none() {
                return Some(format!("{name}.{key}"));
            }
        }
    }
    None
}

pub fn type_of(secret: &Object) -> &str {
    secret.root.get("type").non_empty_text().unwrap_or("Opaque")
}
