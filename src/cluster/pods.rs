//! Finding the Pods that a rollout has replaced, and that are still shutting down.

use k8s_openapi::api::core::v1::Pod;
use kube::{
    api::ListParams,
    core::{ObjectList, PartialObjectMeta},
};

use super::{
    Cluster, Failure, Resource,
    request::{Collection, Detail},
};
use crate::model::tasks::{FindOldPods, OldPods};

const PODS_IN_A_PAGE: u32 = 50;
/// A Pod whose containers have all ended uses nothing, however long a finalizer keeps it.
const NOT_ENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

impl Cluster {
    /// Only terminating Pods count. The workload's status covers its other Pods, and a selector may also match Pods
    /// that are not the workload's, such as a Job's.
    pub async fn find_old_pods(&self, task: &FindOldPods) -> Result<OldPods, Failure> {
        let pods = Collection::new(Resource::builtin::<Pod>(), &task.workload.namespace);
        let mut params = ListParams::default().limit(PODS_IN_A_PAGE).fields(NOT_ENDED).labels(&task.selector);
        loop {
            let page: ObjectList<PartialObjectMeta<Pod>> = self.send(pods.list(&params, Detail::Metadata)).await?;
            for pod in page.items {
                let token = pod.metadata.annotations.as_ref().and_then(|all| all.get(&task.annotation));
                let is_new = token.is_some() && token == task.token.as_ref();
                if pod.metadata.deletion_timestamp.is_some() && !is_new {
                    return Ok(OldPods::Terminating);
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(OldPods::Gone);
            }
        }
    }
}
