//! Mutating and validating webhook configurations, which have a bundle for each webhook.

use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Bundles, Descriptor, Failure, PatchType, RawMeta, Resource,
    client_config::{self, ClientConfig},
    parse,
};
use crate::model::LiveTarget;

pub const MUTATING: Descriptor = Descriptor {
    resource: Resource::builtin::<MutatingWebhookConfiguration>(),
    path: "webhooks",
    read,
    patch,
    patch_type: PatchType::Strategic,
};

pub const VALIDATING: Descriptor =
    Descriptor { resource: Resource::builtin::<ValidatingWebhookConfiguration>(), ..MUTATING };

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: RawMeta,
    webhooks: Vec<Webhook>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Webhook {
    name: String,
    client_config: Option<ClientConfig>,
}

fn read(body: &[u8]) -> Result<LiveTarget, Failure> {
    let Object { metadata, webhooks } = parse(body)?;
    let order = webhooks.iter().map(|hook| hook.name.clone()).collect();
    let entries = webhooks.into_iter().map(|hook| (hook.name, hook.client_config.unwrap_or_default().into())).collect();
    Ok(LiveTarget { meta: metadata.into(), entries, order, ..LiveTarget::default() })
}

/// A patch that listed the webhooks in another order than the object's would reorder them.
fn patch(bundles: &Bundles, order: &[String]) -> Value {
    let mut webhooks = Vec::new();
    for name in order {
        if let Some(bundle) = bundles.get(name) {
            webhooks.push(json!({"name": name, "clientConfig": client_config::patch(bundle)}));
        }
    }
    json!({"webhooks": webhooks})
}
