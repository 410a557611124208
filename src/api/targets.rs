//! The objects whose trust bundles a SecretSource keeps up to date.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr, VariantArray};

use super::{
    crds::{DNS_LABEL, DNS_SUBDOMAIN, OBJECT_NAME, SECRET_KEY, rule},
    limits,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    rule("self.kind == 'ConfigMap' || !(has(self.key) || has(self.__namespace__))", "key and namespace are only for a ConfigMap"),
    rule("!has(self.webhooks) || self.kind.endsWith('WebhookConfiguration')", "webhooks is only for a webhook configuration"),
]))]
pub struct TargetSpec {
    /// The source whose ca.crt the controller writes into the target. It is optional if the SecretSource has only one root CA.
    #[schemars(length(max = 40))]
    pub from: Option<String>,
    /// More sources whose root certificates the controller adds to the target. A change in one of them reaches the target at once, without the steps of a rotation. Default: none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = limits::SOURCES), inner(length(max = 40)))]
    pub also: Vec<String>,
    /// The kind of the object into which the controller writes the root certificates.
    pub kind: TargetKind,
    /// The name of the object into which the controller writes the root certificates.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The namespace of a ConfigMap target. Default: the SecretSource's namespace.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// The key to write in a ConfigMap target. Default: ca.crt.
    #[schemars(length(max = 253), pattern(SECRET_KEY))]
    pub key: Option<String>,
    /// The names of the webhooks whose caBundle the controller writes. By default, it writes each webhook whose Service is in this namespace, or that the target's secretsource.dev/allow annotation allows.
    #[schemars(length(min = 1, max = limits::WEBHOOKS), inner(length(max = 253), pattern(DNS_SUBDOMAIN)))]
    pub webhooks: Option<Vec<String>>,
}

impl TargetSpec {
    /// Whether a ClusterSecretSource makes it in every selected namespace. This says nothing about a SecretSource.
    pub fn is_copied(&self) -> bool {
        self.kind.shape() == TargetShape::Keys && self.namespace.is_none()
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
    Display,
    IntoStaticStr,
    VariantArray,
)]
pub enum TargetKind {
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
    CustomResourceDefinition,
    #[serde(rename = "APIService")]
    #[strum(serialize = "APIService")]
    ApiService,
    ConfigMap,
}

/// Where a kind keeps its bundles. The planner knows these shapes, and no kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetShape {
    /// Cluster-scoped, with one bundle for each named webhook.
    Webhooks,
    /// Cluster-scoped, with one bundle.
    Single,
    /// Namespaced, with a bundle under any key. It is created if it is missing in the SecretSource's namespace.
    Keys,
}

impl TargetKind {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn shape(self) -> TargetShape {
        match self {
            Self::MutatingWebhookConfiguration | Self::ValidatingWebhookConfiguration => TargetShape::Webhooks,
            Self::CustomResourceDefinition | Self::ApiService => TargetShape::Single,
            Self::ConfigMap => TargetShape::Keys,
        }
    }

    pub fn has_webhooks(self) -> bool {
        self.shape() == TargetShape::Webhooks
    }
}
