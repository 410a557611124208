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
    /// The kind of the workload: Deployment, StatefulSet, DaemonSet, or Rollout (from Argo Rollouts). Set either kind and name, or selector.
    pub kind: Option<WorkloadKind>,
    /// The name of the workload, which must be in this namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: Option<String>,
    /// Selects workloads in this namespace by their own labels, not by those of their Pods. Use it instead of kind and name. Write {} to select all workloads.
    pub selector: Option<LabelSelector>,
    /// The controller restarts the workload when one of these Secrets changes. Default: those of this object's Secrets that the workload's pod template refers to.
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
                self.need(
                    ours,
                    format_args!("restart[{i}].secrets"),
                    format_args!("{name} is not one of the Secrets in spec.secrets"),
                );
            }
        }
    }
}
