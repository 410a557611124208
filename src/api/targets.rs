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
    /// The source whose ca.crt is written. It may be left out where only one root is in play.
    #[schemars(length(max = 40))]
    pub from: Option<String>,
    /// More sources whose roots are written after those. They follow their source at once, with no rotation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = limits::SOURCES), inner(length(max = 40)))]
    pub also: Vec<String>,
    /// The kind of the target.
    pub kind: TargetKind,
    /// The name of the target.
    #[schemars(length(max = 253), pattern(OBJECT_NAME))]
    pub name: String,
    /// The ConfigMap's namespace. Default: the SecretSource's.
    #[schemars(length(max = 63), pattern(DNS_LABEL))]
    pub namespace: Option<String>,
    /// The ConfigMap's key. Default: ca.crt.
    #[schemars(length(max = 253), pattern(SECRET_KEY))]
    pub key: Option<String>,
    /// The entries to fill, by name. Default: every entry that consents.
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
