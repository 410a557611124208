//! Noticing that resource versions have gone back, as they do when etcd is restored from a snapshot.
//!
//! The API server accepts a watch from a version that it has not reached yet, and sends nothing until it has. So we
//! have to ask where it is.

use std::time::Duration;

use kube::api::ListParams;
use tokio::time::timeout;

use super::{Interruption, Watch, Watcher, page::Envelope};
use crate::{
    cluster::{
        Cluster, Detail, Failure,
        client::{Lost, parse},
        request::{Collection, Request},
    },
    telemetry::Need,
};

/// Any name will do, whether or not there is such an object.
const ONE_NAME: &str = "metadata.name=secretsource-version-check";

/// The highest version seen of one resource. Resources are not compared, since each may have an etcd of its own.
/// Versions that are not numbers have no order, and are ignored.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    highest: u64,
}

impl History {
    pub fn record(&mut self, version: &str) {
        self.highest = self.highest.max(version.parse().unwrap_or(0));
    }

    pub fn merge(&mut self, other: Self) {
        self.highest = self.highest.max(other.highest);
    }

    /// Records a version that the storage had after all that is recorded already.
    pub fn check(&mut self, version: &str) -> Result<(), Interruption> {
        if version.parse().is_ok_and(|version: u64| version < self.highest) {
            return Err(Interruption::WentBack);
        }
        self.record(version);
        Ok(())
    }
}

/// The history with the storage's version in it, or why the server could not tell that version.
type Checked = Result<History, Failure>;

impl<T> Watch<T> {
    /// A list of one name in one namespace costs the server a single key, and carries the storage's current version.
    pub(super) fn storage_request(&self) -> Request {
        let namespace = if self.namespace.is_empty() { "default" } else { &self.namespace };
        Collection::new(self.resource, namespace).list(&ListParams::default().fields(ONE_NAME), Detail::Metadata)
    }
}

impl<T: Copy> Watcher<T> {
    /// Compares the storage's version with those seen so far. Only essential resources are checked, to keep reads few.
    /// The check borrows nothing, so that it can run beside a watch.
    pub(super) fn check_storage(
        &self,
        deadline: Duration,
    ) -> impl Future<Output = Result<Checked, Interruption>> + use<T> {
        let (cluster, request, need) = (self.cluster.clone(), self.watch.storage_request(), self.watch.need);
        let mut history = self.history;
        async move {
            if need == Need::Essential {
                match timeout(deadline, storage_version(&cluster, request)).await {
                    Ok(Ok(version)) => history.check(&version)?,
                    Ok(Err(failure)) => return Ok(Err(failure)),
                    Err(_) => return Ok(Err(Lost::Silent.into())),
                }
            }
            Ok(Ok(history))
        }
    }
}

/// It makes no span, since it belongs to no reconcile and would be a trace of its own every few seconds.
pub(super) async fn storage_version(cluster: &Cluster, request: Request) -> Result<String, Failure> {
    let body = cluster.collect(cluster.open(request).await?).await?;
    parse(&body).map(|Envelope { metadata }| metadata.resource_version)
}
