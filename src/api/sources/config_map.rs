//! The `configMap` source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, Role, SourceKind};
use crate::api::{
    SecretSourceSpec,
    crds::{DNS_LABEL, DNS_SUBDOMAIN},
    is_label, is_subdomain,
    validate::Checker,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConfigMapRef {
    /// The name of the ConfigMap.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The namespace of the ConfigMap. A ConfigMap in another namespace must allow the read with the annotation secretsource.dev/allow. Default: the SecretSource's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// If true, it is not an error when the ConfigMap is missing from this namespace. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

impl SourceKind for ConfigMapRef {
    fn role(&self) -> Role<'_> {
        Role::Fetched(Fetched::ConfigMap(self))
    }

    fn describe(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("ConfigMap {namespace}/{}", self.name),
            None => format!("ConfigMap {}", self.name),
        }
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.name(Some(&self.name), is_subdomain, format_args!("{at}.name"));
        check.name(self.namespace.as_deref(), is_label, format_args!("{at}.namespace"));
    }
}
