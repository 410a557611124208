//! ConfigMaps, which can hold a bundle under any key.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bundles, Descriptor, Failure, PatchType, RawMeta, Resource, parse};
use crate::{
    cluster::read::base64_map,
    material::Fields,
    model::{Entry, LiveTarget},
};

pub const DESCRIPTOR: Descriptor =
    Descriptor { resource: Resource::builtin::<ConfigMap>(), path: "data", read, patch, patch_type: PatchType::Merge };

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: RawMeta,
    data: BTreeMap<String, String>,
    #[serde(rename = "binaryData", deserialize_with = "base64_map")]
    binary_data: Fields,
}

fn read(body: &[u8]) -> Result<LiveTarget, Failure> {
    let Object { metadata, data, binary_data } = parse(body)?;
    let entries = data.into_iter().map(|(key, text)| (key, Entry { service: None, bundle: text.into_bytes() }));
    Ok(LiveTarget { meta: metadata.into(), entries: entries.collect(), binary_data, ..LiveTarget::default() })
}

fn patch(bundles: &Bundles, _order: &[String]) -> Value {
    let data: BTreeMap<_, _> = bundles.iter().map(|(key, bundle)| (key, String::from_utf8_lossy(bundle))).collect();
    json!({"data": data})
}
