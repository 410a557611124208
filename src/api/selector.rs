//! A Kubernetes label selector, with the limits that a CRD's rules need.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    crds::rule,
    limits,
    names::{is_label_value, is_metadata_key},
    validate::Checker,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LabelSelector {
    /// An object matches only if it has all of these labels, with these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = limits::SELECTOR_TERMS))]
    pub match_labels: BTreeMap<String, String>,
    /// An object matches only if its labels meet all of these requirements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = limits::SELECTOR_TERMS))]
    pub match_expressions: Vec<LabelRequirement>,
}

const VALUES_RULE: &str = "In and NotIn need values, and Exists and DoesNotExist take none";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)", VALUES_RULE),
]))]
pub struct LabelRequirement {
    /// The label's key.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// How to test the label: In, NotIn, Exists or DoesNotExist.
    pub operator: LabelOperator,
    /// The values to compare the label with. Set them only for In and NotIn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = limits::NAMESPACES), inner(length(max = 63)))]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl LabelSelector {
    /// An empty selector matches everything.
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.holds_for(labels))
    }

    pub(super) fn validate(&self, check: &mut Checker, at: &str) {
        check.at_most(self.match_labels.len(), limits::SELECTOR_TERMS, format_args!("{at}.matchLabels"));
        for (key, value) in &self.match_labels {
            let field = format_args!("{at}.matchLabels.{key}");
            check.need(is_metadata_key(key), field, "is not a valid key");
            check.need(is_label_value(value), field, "must be a valid label value");
        }
        check.at_most(self.match_expressions.len(), limits::SELECTOR_TERMS, format_args!("{at}.matchExpressions"));
        for (i, LabelRequirement { key, operator, values }) in self.match_expressions.iter().enumerate() {
            let at = &format!("{at}.matchExpressions[{i}]");
            check.need(is_metadata_key(key), format_args!("{at}.key"), "is not a valid key");
            let takes_none = matches!(operator, LabelOperator::Exists | LabelOperator::DoesNotExist);
            check.need(takes_none == values.is_empty(), at, VALUES_RULE);
            check.each_up_to(
                limits::NAMESPACES,
                values,
                is_label_value,
                format_args!("{at}.values"),
                "a valid label value",
            );
        }
    }
}

impl LabelRequirement {
    fn holds_for(&self, labels: &BTreeMap<String, String>) -> bool {
        let value = labels.get(&self.key);
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            LabelOperator::In => is_listed,
            LabelOperator::NotIn => !is_listed,
            LabelOperator::Exists => value.is_some(),
            LabelOperator::DoesNotExist => value.is_none(),
        }
    }
}
