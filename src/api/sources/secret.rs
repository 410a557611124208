//! The `secret` source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, Role, SourceKind};
use crate::api::{
    SecretSourceSpec,
    crds::{DNS_LABEL, DNS_SUBDOMAIN},
    is_label,
    validate::Checker,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    /// The name of the Secret.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The namespace of the Secret. A Secret in another namespace must allow the read with the annotation secretsource.dev/allow. Default: the SecretSource's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// If true, it is not an error when the Secret is missing from this namespace. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

impl SourceKind for SecretRef {
    fn role(&self) -> Role<'_> {
        Role::Fetched(Fetched::Secret(self))
    }

    fn describe(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("Secret {namespace}/{}", self.name),
            None => format!("Secret {}", self.name),
        }
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.secret_name(&self.name, format_args!("{at}.name"));
        check.name(self.namespace.as_deref(), is_label, format_args!("{at}.namespace"));
    }
}
