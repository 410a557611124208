//! The workloads that a SecretSource rolls out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::{
    LabelSelector,
    crds::{DNS_SUBDOMAIN, rule},
    is_subdomain, limits,
    validate::Checker,
};

const NAME_OR_SELECTOR: &str = "needs either kind and name, or selector";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("has(self.kind) == has(self.name) && has(self.name) != has(self.selector)", NAME_OR_SELECTOR),
]))]
pub struct RestartSpec {
    /// Deployment, StatefulSet, DaemonSet, or Rollout (of Argo Rollouts).
    pub kind: Option<WorkloadKind>,
    /// The workload's name, in this namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: Option<String>,
    /// In place of kind and name: every workload in this namespace whose own labels match. {} matches all.
    pub selector: Option<LabelSelector>,
    /// The Secrets whose changes roll it out. Default: those that its pod template refers to.
    #[schemars(length(min = 1, max = limits::SECRETS), inner(length(max = 253), pattern(DNS_SUBDOMAIN)))]
    pub secrets: Option<Vec<String>>,
}

/// One workload in the SecretSource's namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NamedWorkload<'a> {
    pub kind: WorkloadKind,
    pub name: &'a str,
}

impl RestartSpec {
    /// `None` if it has a selector.
    pub fn named(&self) -> Option<NamedWorkload<'_>> {
        Some(NamedWorkload { kind: self.kind?, name: self.name.as_deref()? })
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    IntoStaticStr,
    VariantArray,
)]
pub enum WorkloadKind {
    Deployment,
    StatefulSet,
    DaemonSet,
    Rollout,
}

impl WorkloadKind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Checker<'_> {
    pub(super) fn restarts(&mut self, owner: &str) {
        let outputs = self.spec.outputs();
        for (i, restart) in self.spec.restart.iter().enumerate() {
            let is_whole = restart.kind.is_some() == restart.name.is_some();
            let has_one_way = is_whole && restart.name.is_some() != restart.selector.is_some();
            self.need(has_one_way, format_args!("restart[{i}]"), NAME_OR_SELECTOR);
            self.name(restart.name.as_deref(), is_subdomain, format_args!("restart[{i}].name"));
            if let Some(selector) = &restart.selector {
                selector.validate(self, &format!("restart[{i}].selector"));
            }
            let mut earlier = self.spec.restart.iter().take(i).filter_map(RestartSpec::named);
            let repeated = earlier.any(|named| Some(named) == restart.named());
            self.need(!repeated, format_args!("restart[{i}]"), "names a workload a second time");
            for name in restart.secrets.iter().flatten() {
                let ours = outputs.iter().any(|secret| secret.name(owner) == name);
                self.need(ours, format_args!("restart[{i}].secrets"), format_args!("{name} is not one of secrets"));
            }
        }
    }
}
