//! The copies of a Secret that deployment tools keep in its annotations. A value that we replace must leave them too.
//!
//! Such an annotation is removed, and never rewritten. A client-side apply that finds none deletes no key. And a
//! server-side apply by kubectl takes over, and then drops, every field of the manager that last wrote it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    material::{Fields, Hidden},
    plan::input::Output,
};

/// Copies that are compressed or are no manifest, so that we cannot tell which values they hold.
pub const OPAQUE_COPIES: [&str; 4] = [
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    "kapp.k14s.io/original-diff",
    "kapp.k14s.io/original-diff-full",
];

/// The values in a manifest in JSON, such as `kubectl.kubernetes.io/last-applied-configuration` or
/// `kapp.k14s.io/original`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest<'t> {
    #[serde(borrow)]
    data: Option<BTreeMap<String, &'t RawValue>>,
    #[serde(borrow)]
    string_data: Option<BTreeMap<String, &'t RawValue>>,
}

/// The annotations that would keep a replaced value once the Secret holds `wanted`. `patch` is what gets it there.
pub fn outdated_copies(output: &Output, wanted: &Fields, patch: &BTreeMap<String, Option<Hidden>>) -> Vec<String> {
    let Some(live) = output.live else { return Vec::new() };
    let replaces_a_value = patch.keys().any(|key| live.data.contains_key(key));
    let is_ours = |key: &str| wanted.contains_key(key) || patch.contains_key(key);
    let mut outdated = Vec::new();
    for (name, text) in &live.meta.annotations {
        let is_outdated = if OPAQUE_COPIES.contains(&name.as_str()) {
            replaces_a_value
        } else {
            values_in(text).iter().any(|(key, value)| is_ours(key) && value.as_ref() != wanted.get(key))
        };
        if is_outdated && !output.spec.annotations.contains_key(name) {
            outdated.push(name.clone());
        }
    }
    outdated
}

/// Each key of a manifest, with its value if that can be decoded. Any other text has none.
fn values_in(text: &str) -> Vec<(String, Option<Hidden>)> {
    let Ok(Manifest { data, string_data }) = serde_json::from_str(text) else { return Vec::new() };
    let mut values = Vec::new();
    for (key, base64) in data.unwrap_or_default() {
        values.push((key, serde_json::from_str(base64.get()).ok()));
    }
    for (key, text) in string_data.unwrap_or_default() {
        values.push((key, serde_json::from_str::<String>(text.get()).ok().map(Hidden::new)));
    }
    values
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::fixture::{Fixture, fields};

    #[test]
    fn a_copy_goes_only_if_it_may_hold_a_value_that_we_have_replaced() {
        const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
        // We publish `new`, which is `bmV3` in base64, as `ours`. The third column is a key that we remove now.
        let cases = [
            (LAST_APPLIED, r#"{"data":{"ours":"bmV3","theirs":"b2xk"}}"#, None, false),
            (LAST_APPLIED, r#"{"data":null,"stringData":{"ours":"new"}}"#, None, false),
            (LAST_APPLIED, r#"{"data":{"ours":"b2xk"}}"#, None, true),
            (LAST_APPLIED, r#"{"data":{"ours":"bmV3"},"stringData":{"ours":"old"}}"#, None, true),
            (LAST_APPLIED, r#"{"data":{"gone":"b2xk"}}"#, Some("gone"), true),
            ("kapp.k14s.io/original", r#"{"data":{"ours":"b2xk"}}"#, None, true),
            (OPAQUE_COPIES[0], "H4sIAAAA", None, false),
            (OPAQUE_COPIES[0], "H4sIAAAA", Some("gone"), true),
            ("note", r#"{"ours":"old"}"#, Some("gone"), false),
            ("note", "old", Some("gone"), false),
        ];
        for (name, text, removed, is_outdated) in cases {
            let mut fixture = Fixture::new(json!({"sources": {"pw": {"password": {}}}}));
            fixture.secret("web", &[("ours", "new"), ("gone", "old"), ("theirs", "x")], None);
            fixture.observed.secrets.values_mut().next().unwrap().meta.annotations.insert(name.into(), text.into());
            let patch = removed.into_iter().map(|key: &str| (key.into(), None)).collect();
            let found =
                fixture.step(|input, _| outdated_copies(&input.outputs[0], &fields(&[("ours", "new")]), &patch));
            assert_eq!(!found.is_empty(), is_outdated, "{name}: {text}");
        }
    }
}
