//! The values of a rendered Secret.

use std::collections::BTreeMap;

use super::{Object, encoding::from_base64};

pub struct Entry<'a> {
    /// `data.<key>` or `stringData.<key>`.
    pub field: String,
    /// As it is written.
    pub text: &'a str,
    pub in_data: bool,
}

impl Entry<'_> {
    /// `None` for a value of `data` that is not base64.
    pub fn value(&self) -> Option<Vec<u8>> {
        if self.in_data { from_base64(self.text.as_bytes()) } else { Some(self.text.into()) }
    }
}

/// By key. As in the API server, `stringData` wins over `data`.
pub fn entries(secret: &Object) -> BTreeMap<&str, Entry<'_>> {
    let section = |name: &'static str| {
        secret.root.get(name).entries().map(move |(key, node)| {
            let text = node.text().unwrap_or_default();
            (key, Entry { field: format!("{name}.{key}"), text, in_data: name == "data" })
        })
    };
    section("data").chain(section("stringData")).collect()
}

/// The first field of `data` or `stringData` that has a shape which the API server refuses.
pub fn misshapen(secret: &Object) -> Option<String> {
    ["data", "stringData"].into_iter().find_map(|name| {
        let section = secret.root.get(name);
        if section.text().is_some_and(|text| !text.is_empty()) || !section.items().is_empty() {
            return Some(name.into());
        }
        let (key, _) = section.entries().find(|(_, node)| !node.is_null() && node.text().is_none())?;
        Some(format!("{name}.{key}"))
    })
}

pub fn type_of(secret: &Object) -> &str {
    secret.root.get("type").text().filter(|text| !text.is_empty()).unwrap_or("Opaque")
}
