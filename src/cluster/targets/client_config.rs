//! The fields with which an object tells the API server what to call and whom to trust.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Bundles;
use crate::{
    material::Hidden,
    model::{Entry, SOLE_ENTRY, ServicePort},
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClientConfig {
    pub service: Option<Service>,
    pub ca_bundle: Option<Hidden>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Service {
    namespace: String,
    name: String,
    port: Option<i32>,
}

impl From<ClientConfig> for Entry {
    fn from(config: ClientConfig) -> Self {
        let service = config.service.map(|Service { namespace, name, port }| ServicePort {
            namespace,
            name,
            port: port.unwrap_or(443),
        });
        Self { service, bundle: config.ca_bundle.map(|bundle| bundle.expose().to_vec()).unwrap_or_default() }
    }
}

/// The entries of a kind that has one bundle. An object that calls nothing has none.
pub fn sole_entry(config: Option<ClientConfig>) -> BTreeMap<String, Entry> {
    match config {
        Some(config) => BTreeMap::from([(SOLE_ENTRY.into(), config.into())]),
        None => BTreeMap::new(),
    }
}

/// The part of a patch that sets one bundle.
pub fn patch(bundle: &[u8]) -> Value {
    json!({"caBundle": STANDARD.encode(bundle)})
}

/// The same for a kind that has one bundle. It changes nothing if `bundles` is empty.
pub fn sole_patch(bundles: &Bundles) -> Value {
    bundles.get(SOLE_ENTRY).map_or(json!({}), |bundle| patch(bundle))
}
