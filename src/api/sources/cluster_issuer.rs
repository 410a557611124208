//! The `clusterIssuer` source.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RemoteIssuer, Role, SourceKind};
use crate::api::{SecretSourceSpec, crds::DNS_SUBDOMAIN, is_subdomain, validate::Checker};

pub(in crate::api) const ONLY_FOR_TENANTS: &str = "clusterIssuer is only for a SecretSource";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterIssuerRef {
    /// The name of the ClusterSecretSource. It must have spec.issuer and select this namespace.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
}

impl SourceKind for ClusterIssuerRef {
    fn role(&self) -> Role<'_> {
        Role::RemoteIssuer(RemoteIssuer::Cluster(self.clone()))
    }

    fn describe(&self) -> String {
        format!("cluster issuer {}", self.name)
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.name(Some(&self.name), is_subdomain, format_args!("{at}.name"));
        // A key that is copied to many namespaces belongs to no one tenant, and two issuers could wait for each other.
        check.need(!check.spec.is_cluster_wide(), at, ONLY_FOR_TENANTS);
    }
}
