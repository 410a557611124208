//! Finding the workloads that the selectors under `restart` match.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::api::ListParams;
use serde_json::{Value, json, value::RawValue};

use super::{descriptor, read, selector_query};
use crate::{
    api::{SecretSourceSpec, WorkloadKind},
    cluster::{
        Cluster, Detail, Failure, Resource,
        client::parse,
        pages::Listing,
        request::{Collection, Request},
    },
    model::{Allowance, Fault, Footprint, Kind, LiveWorkload, ObjectRef, Owner, Reason},
};

/// Of one kind in one namespace. The state has a record for each.
const MOST_SELECTED: usize = 500;

impl Cluster {
    /// The workloads of one kind that a selector matches, and that use one of the spec's Secrets. A cluster that does
    /// not serve the kind has none.
    pub async fn select_workloads(
        &self,
        owner: &Owner,
        spec: &SecretSourceSpec,
        kind: WorkloadKind,
        mut allowance: Allowance,
    ) -> Result<BTreeMap<ObjectRef, LiveWorkload>, Failure> {
        let outputs = spec.outputs();
        let mut selected = BTreeMap::new();
        for entry in &spec.restart {
            let Some(selector) = &entry.selector else { continue };
            let listing = Listing {
                collection: Collection::new(descriptor(kind).resource, &owner.namespace),
                params: ListParams::default().labels(&selector_query(&json!(selector)).unwrap_or_default()),
                detail: Detail::Whole,
                longest_page: Allowance::SMALL.longest_reply(),
                longest_object: allowance.longest_reply(),
            };
            let keep_if_used = |text: Box<RawValue>| {
                allowance.check_parse(text.get().as_bytes())?;
                let object: Value = parse(text.get().as_bytes())?;
                let live = read(kind, &object);
                if outputs.iter().any(|secret| live.uses(secret.name(&owner.name), entry)) {
                    allowance = allowance.without(live.footprint())?;
                    let name = object["metadata"]["name"].as_str().unwrap_or_default();
                    selected.insert(owner.object(Kind::Workload(kind), name), live);
                }
                if selected.len() > MOST_SELECTED { Err(too_many()) } else { Ok(()) }
            };
            match self.visit(listing, keep_if_used).await {
                Ok(()) => {}
                Err(Failure::NotFound) => break,
                // The API server asks for the right before it looks for the kind.
                Err(Failure::Refused(fault))
                    if fault.reason == Reason::Forbidden && !self.serves(descriptor(kind).resource).await? =>
                {
                    break;
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(selected)
    }

    async fn serves(&self, resource: Resource) -> Result<bool, Failure> {
        let list: Option<APIResourceList> = self.find(Request::discovery(resource)).await?;
        Ok(list.is_some_and(|list| list.resources.iter().any(|served| served.name == resource.plural)))
    }
}

fn too_many() -> Failure {
    let message =
        format!("restart selects more than {MOST_SELECTED} workloads that use its Secrets; narrow the selector");
    Failure::Refused(Fault::stalled(Reason::TooLarge, message))
}
