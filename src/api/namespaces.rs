//! The namespaces that a ClusterSecretSource serves.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    LabelSelector,
    crds::{NAMESPACE_PATTERN, rule},
    is_label, limits, matches_wildcard,
    validate::Checker,
};

const NO_NAMES: &str = "must not be empty; leave it out to select namespaces of any name";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// Were it not atomic, server-side apply would turn an edit to `{}` into a null, which is refused.
#[schemars(extend("x-kubernetes-map-type" = "atomic"))]
pub struct NamespaceSelection {
    /// A namespace must match one of these names, in which `*` matches any text. By default, any name matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = limits::NAMESPACES),
        inner(length(max = 63), pattern(NAMESPACE_PATTERN)),
        extend("x-kubernetes-validations" = [rule("size(self) > 0", NO_NAMES)]),
    )]
    pub names: Option<Vec<String>>,
    /// A label selector that a namespace must match. By default, any labels match.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
}

impl NamespaceSelection {
    pub fn selects(&self, name: &str, labels: &BTreeMap<String, String>) -> bool {
        let Self { names, selector } = self;
        names.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| matches_wildcard(pattern, name)))
            && selector.as_ref().is_none_or(|selector| selector.matches(labels))
    }

    pub(super) fn validate(&self, check: &mut Checker) {
        if let Some(names) = &self.names {
            check.need(!names.is_empty(), "namespaces.names", NO_NAMES);
            let is_pattern = |pattern: &str| is_label(&pattern.replace('*', "x"));
            let what = "a namespace's name, in which * is a wildcard";
            check.each_up_to(limits::NAMESPACES, names, is_pattern, "namespaces.names", what);
        }
        if let Some(selector) = &self.selector {
            selector.validate(check, "namespaces.selector");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_namespace_must_match_a_name_and_every_term_of_the_selector() {
        let namespaces = [
            ("team-a", "{tier: gold}"),
            ("team-b", "{tier: ''}"),
            ("team-c", "{}"),
            ("my-team-d", "{tier: gold, x: z}"),
        ];
        let requiring = |requirement: &str| format!("selector: {{matchExpressions: [{{key: tier, {requirement}}}]}}");
        for (selection, expected) in [
            ("{}".into(), "team-a team-b team-c my-team-d"),
            ("selector: {}".into(), "team-a team-b team-c my-team-d"),
            ("names: []".into(), ""),
            ("names: ['team-*']".into(), "team-a team-b team-c"),
            ("names: [team, team-b, '*-d']".into(), "team-b my-team-d"),
            ("selector: {matchLabels: {tier: gold, x: z}}".into(), "my-team-d"),
            ("selector: {matchLabels: {tier: ''}}".into(), "team-b"),
            ("{names: ['team-*'], selector: {matchLabels: {tier: gold}}}".into(), "team-a"),
            (requiring("operator: In, values: [gold, tin]"), "team-a my-team-d"),
            (requiring("operator: NotIn, values: [gold]"), "team-b team-c"),
            (requiring("operator: Exists"), "team-a team-b my-team-d"),
            (requiring("operator: DoesNotExist"), "team-c"),
            (requiring("operator: Exists}, {key: x, operator: DoesNotExist"), "team-a team-b"),
        ] {
            let parsed: NamespaceSelection = serde_saphyr::from_str(&selection).unwrap();
            let selected = namespaces
                .iter()
                .filter(|(name, labels)| parsed.selects(name, &serde_saphyr::from_str(labels).unwrap()));
            assert_eq!(selected.map(|(name, _)| *name).collect::<Vec<_>>().join(" "), expected, "{selection}");
        }
    }
}
