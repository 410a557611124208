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
    /// The algorithm and size of the key. Default: ECDSA-P256.
    pub algorithm: Option<Algorithm>,
    /// The format of the private key: PKCS8 (the default), PKCS1 or OpenSSH. For an ECDSA key, PKCS1 means SEC1.
    pub format: Option<KeyFormat>,
    /// A Vault KV v2 path at which the controller also stores the key pair, so that it outlives the cluster. If the path already holds a pair, the controller uses that pair. By default, the pair is stored only in the cluster.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(default, deserialize_with = "crate::api::vault_path::trimmed_if_set")]
    pub persist: Option<String>,
    /// The age at which the controller replaces the key pair, such as 30d. By default, it replaces the pair only when you ask.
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
