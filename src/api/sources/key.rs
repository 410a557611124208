//! The `key` source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Generated, Role, SourceKind, password::validate_period};
use crate::{
    api::{SecretSourceSpec, Span, crds::pkcs1_rule, limits, validate::Checker},
    material::{Algorithm, KeyFormat},
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [pkcs1_rule()]))]
pub struct KeySource {
    /// Default: ECDSA-P256.
    pub algorithm: Option<Algorithm>,
    /// PKCS8 (default), PKCS1 (SEC1 for ECDSA) or OpenSSH.
    pub format: Option<KeyFormat>,
    /// A KV v2 path that keeps the pair, so that it outlives the cluster.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(default, deserialize_with = "crate::api::vault_path::trimmed_if_set")]
    pub persist: Option<String>,
    /// Makes a new pair when the present one is this old, such as 30d. Default: never.
    pub rotate_every: Option<Span>,
}

impl SourceKind for KeySource {
    fn role(&self) -> Role<'_> {
        Role::Generated(Generated::Key(self))
    }

    fn describe(&self) -> String {
        "key".into()
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        validate_format(check, self.algorithm, self.format, at);
        check.path(self.persist.as_deref(), format_args!("{at}.persist"));
        validate_period(check, self.rotate_every, at);
    }
}

pub(super) fn validate_format(check: &mut Checker, algorithm: Option<Algorithm>, format: Option<KeyFormat>, at: &str) {
    let impossible = (algorithm, format) == (Some(Algorithm::Ed25519), Some(KeyFormat::Pkcs1));
    check.need(!impossible, format_args!("{at}.format"), "PKCS1 does not exist for algorithm Ed25519");
}
