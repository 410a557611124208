//! A status that waits until a backlog of Secrets has been written.

use std::sync::Arc;

use tokio::time::Instant;

use super::{End, Finished, Learnt, Memory};
use crate::{
    api::SecretSourceStatus,
    cluster::{Failure, PackedStatus, SourceObject},
    controller::Context,
    model::Owner,
};

/// It stands in for the stored status in later plans, since it records which Secrets are ours.
pub struct DeferredStatus {
    pub uid: Arc<str>,
    /// The version of the SecretSource that it is about.
    pub version: Arc<str>,
    pub status: PackedStatus,
}

impl DeferredStatus {
    pub fn new(source: &SourceObject, status: &SecretSourceStatus) -> Self {
        Self { uid: source.uid.clone(), version: source.version.clone(), status: PackedStatus::new(status) }
    }
}

pub struct DeferredWrite {
    pub owner: Owner,
    pub source: Option<SourceObject>,
    pub memory: Memory,
}

impl DeferredWrite {
    /// After any failure, a whole reconcile finds out what is true by then. It logs a failure that lasts.
    pub async fn run(mut self, context: &Context) -> Finished {
        let (end, source) = match self.write(context).await {
            Ok(written) => {
                self.memory.deferred_status = None;
                (End::Settled, Some(written))
            }
            Err(_) => (End::Interrupted, self.source),
        };
        Finished::new(end, Learnt { source, memory: self.memory, ..Learnt::default() })
    }

    async fn write(&mut self, context: &Context) -> Result<SourceObject, Failure> {
        match (&self.source, &self.memory.deferred_status) {
            (Some(source), Some(deferred))
                if deferred.version == source.version && self.memory.writes.admit_status(Instant::now()) =>
            {
                context.cluster.write_status(&self.owner, source, deferred.status.clone()).await
            }
            _ => Err(Failure::Conflict),
        }
    }
}
