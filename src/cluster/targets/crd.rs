//! CustomResourceDefinitions, which have a bundle for their conversion webhook.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Bundles, Descriptor, Failure, PatchType, RawMeta, Resource,
    client_config::{ClientConfig, sole_entry, sole_patch},
    parse,
};
use crate::model::LiveTarget;

pub const DESCRIPTOR: Descriptor = Descriptor {
    resource: Resource::builtin::<CustomResourceDefinition>(),
    path: "spec.conversion.webhook.clientConfig",
    read,
    patch,
    patch_type: PatchType::Merge,
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: RawMeta,
    spec: Spec,
}

/// The schemas, which can be megabytes, are skipped.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    conversion: Conversion,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Conversion {
    webhook: Webhook,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    client_config: Option<ClientConfig>,
}

fn read(body: &[u8]) -> Result<LiveTarget, Failure> {
    let Object { metadata, spec } = parse(body)?;
    let entries = sole_entry(spec.conversion.webhook.client_config);
    Ok(LiveTarget { meta: metadata.into(), entries, ..LiveTarget::default() })
}

fn patch(bundles: &Bundles, _order: &[String]) -> Value {
    json!({"spec": {"conversion": {"webhook": {"clientConfig": sole_patch(bundles)}}}})
}
