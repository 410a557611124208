//! The kinds of object that can hold a trust bundle.
//!
//! A new kind needs a variant of [`TargetKind`] with its shape, a file here with its [`Descriptor`], and a line in
//! [`descriptor`]. Tests then say what the chart's RBAC and its Pin policy lack.

mod api_service;
mod client_config;
mod config_map;
mod crd;
#[cfg(test)]
mod tests;
mod webhooks;

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Failure, Resource, client::parse, meta::RawMeta, request::PatchType};
use crate::{
    api::{BundleKind, TargetKind},
    model::{Kind, LiveTarget},
};

/// PEM bundles by the name of their entry.
type Bundles = BTreeMap<String, Vec<u8>>;

pub struct Descriptor {
    pub resource: Resource,
    /// The field that holds the bundles, as names joined by dots. What it is depends on the kind's shape:
    ///
    /// | Shape | The field |
    /// |---|---|
    /// | `Webhooks` | a list whose items have `name` and `clientConfig` |
    /// | `Single` | an object with `caBundle` and `service` |
    /// | `Keys` | a map from keys to PEM text |
    pub path: &'static str,
    /// Parses an object. It declares only the fields that it needs, so that the rest is skipped and takes no memory.
    pub(super) read: fn(&[u8]) -> Result<LiveTarget, Failure>,
    /// Makes the body of a patch that sets these bundles and no others. The second argument is [`LiveTarget::order`].
    pub(super) patch: fn(&Bundles, &[String]) -> Value,
    pub(super) patch_type: PatchType,
}

pub fn descriptor(kind: TargetKind) -> &'static Descriptor {
    match kind {
        TargetKind::MutatingWebhookConfiguration => &webhooks::MUTATING,
        TargetKind::ValidatingWebhookConfiguration => &webhooks::VALIDATING,
        TargetKind::CustomResourceDefinition => &crd::DESCRIPTOR,
        TargetKind::ApiService => &api_service::DESCRIPTOR,
        TargetKind::ConfigMap => &config_map::DESCRIPTOR,
    }
}

/// What a connection calls this kind, if it can read its CA or its credentials from one.
pub fn bundle_kind(kind: Kind) -> Option<BundleKind> {
    match kind {
        Kind::Secret => Some(BundleKind::Secret),
        Kind::Target(TargetKind::ConfigMap) => Some(BundleKind::ConfigMap),
        Kind::Target(_) | Kind::Workload(_) => None,
    }
}
