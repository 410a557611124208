//! The workloads that a SecretSource rolls out.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::{crds::DNS_SUBDOMAIN, is_subdomain, limits, validate::Checker};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestartSpec {
    /// Deployment, StatefulSet or DaemonSet.
    pub kind: WorkloadKind,
    /// The workload's name, in this namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The Secrets whose changes roll it out. Default: those that its pod template refers to.
    #[schemars(length(min = 1, max = limits::SECRETS), inner(length(max = 253), pattern(DNS_SUBDOMAIN)))]
    pub secrets: Option<Vec<String>>,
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
            self.name(Some(&restart.name), is_subdomain, format_args!("restart[{i}].name"));
            let repeated = self.spec.restart.iter().take(i).any(|r| r.kind == restart.kind && r.name == restart.name);
            self.need(!repeated, format_args!("restart[{i}]"), "names a workload a second time");
            for name in restart.secrets.iter().flatten() {
                let ours = outputs.iter().any(|secret| secret.name(owner) == name);
                self.need(ours, format_args!("restart[{i}].secrets"), format_args!("{name} is not one of secrets"));
            }
        }
    }
}
