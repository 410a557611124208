//! APIServices, which have a bundle for the Service that they send requests to.

use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Bundles, Descriptor, Failure, PatchType, RawMeta, Resource,
    client_config::{ClientConfig, Service, sole_entry, sole_patch},
    parse,
};
use crate::{material::Hidden, model::LiveTarget};

pub const DESCRIPTOR: Descriptor =
    Descriptor { resource: Resource::builtin::<APIService>(), path: "spec", read, patch, patch_type: PatchType::Merge };

#[derive(Default, Deserialize)]
#[serde(default)]
struct Object {
    metadata: RawMeta,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    /// Absent if the API server serves the group itself.
    service: Option<Service>,
    ca_bundle: Option<Hidden>,
    #[serde(rename = "insecureSkipTLSVerify")]
    insecure: bool,
}

fn read(body: &[u8]) -> Result<LiveTarget, Failure> {
    let Object { metadata, spec } = parse(body)?;
    let config = spec.service.map(|service| ClientConfig { service: Some(service), ca_bundle: spec.ca_bundle });
    let unfit = spec
        .insecure
        .then_some("it sets insecureSkipTLSVerify, which excludes a caBundle; remove insecureSkipTLSVerify");
    Ok(LiveTarget { meta: metadata.into(), entries: sole_entry(config), unfit, ..LiveTarget::default() })
}

fn patch(bundles: &Bundles, _order: &[String]) -> Value {
    json!({"spec": sole_patch(bundles)})
}
