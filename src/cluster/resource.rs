//! Where the API server serves each kind.

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::core::{ApiResource, GroupVersion, GroupVersionKind};

use super::{targets, workloads};
use crate::{
    api::{ConnectionKind, GROUP},
    model::Kind,
};

/// The same as kube's [`ApiResource`], in a form that can be a constant.
#[derive(Clone, Copy, Debug)]
pub struct Resource {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const SECRET_SOURCES: Self =
        Self { group: GROUP, version: "v1", kind: "SecretSource", plural: "secretsources" };
    pub const CLUSTER_SOURCES: Self =
        Self { group: GROUP, version: "v1", kind: "ClusterSecretSource", plural: "clustersecretsources" };
    pub const NAMESPACES: Self = Self::builtin::<Namespace>();

    pub const fn connections(kind: ConnectionKind) -> Self {
        match kind {
            ConnectionKind::Vault => {
                Self { group: GROUP, version: "v1", kind: "VaultConnection", plural: "vaultconnections" }
            }
            ConnectionKind::Aws => {
                Self { group: GROUP, version: "v1", kind: "AwsConnection", plural: "awsconnections" }
            }
        }
    }

    /// A kind that is part of Kubernetes.
    pub(super) const fn builtin<K: k8s_openapi::Resource>() -> Self {
        Self { group: K::GROUP, version: K::VERSION, kind: K::KIND, plural: K::URL_PATH_SEGMENT }
    }

    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Secret => Self::builtin::<Secret>(),
            Kind::Target(kind) => targets::descriptor(kind).resource,
            Kind::Workload(kind) => workloads::descriptor(kind).resource,
        }
    }

    pub(super) fn api_version(self) -> String {
        GroupVersion::gv(self.group, self.version).api_version()
    }
}

impl From<Resource> for ApiResource {
    fn from(resource: Resource) -> Self {
        let kind = GroupVersionKind::gvk(resource.group, resource.version, resource.kind);
        Self::from_gvk_with_plural(&kind, resource.plural)
    }
}
