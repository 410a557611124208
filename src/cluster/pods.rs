//! Listing Pods, and finding those that a rollout has replaced and that are still shutting down.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1;
use kube::api::ListParams;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    Cluster, Failure, Resource,
    pages::Listing,
    request::{Collection, Detail},
};
use crate::model::tasks::{FindOldPods, OldPods};

const LONGEST_PAGE: usize = 1024 * 1024;
/// A Pod whose containers have all ended uses nothing, however long a finalizer keeps it.
const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

/// The fields that we read. The others can take many times their text once they are parsed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pod {
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub name: String,
    annotations: BTreeMap<String, String>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Container {
    pub ports: Vec<v1::ContainerPort>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    #[serde(rename = "podIP")]
    pub pod_ip: String,
}

impl Cluster {
    /// Gives each Pod that `params` select to `visit`, a page at a time.
    pub(super) async fn visit_pods(
        &self,
        namespace: &str,
        params: ListParams,
        detail: Detail,
        mut visit: impl FnMut(Pod),
    ) -> Result<(), Failure> {
        let collection = Collection::new(Resource::builtin::<v1::Pod>(), namespace);
        let listing = Listing { collection, params, detail, longest_page: LONGEST_PAGE, longest_object: usize::MAX };
        self.visit(listing, |pod| {
            visit(pod);
            Ok(())
        })
        .await
    }

    /// Only terminating Pods count. The workload's status covers its other Pods, and a selector may also match Pods
    /// that are not the workload's, such as a Job's.
    pub async fn find_old_pods(&self, task: &FindOldPods) -> Result<OldPods, Failure> {
        let params = ListParams::default().fields(NOT_ENDED).labels(&task.selector);
        let mut found = OldPods::Gone;
        let visit = |Pod { metadata, .. }| {
            let token = metadata.annotations.get(&task.annotation);
            let is_new = token.is_some() && token == task.token.as_ref();
            if metadata.deletion_timestamp.is_some() && !is_new {
                found = OldPods::Terminating;
            }
        };
        self.visit_pods(&task.workload.namespace, params, Detail::Metadata, visit).await?;
        Ok(found)
    }
}
