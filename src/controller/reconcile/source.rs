//! The requests that a reconcile makes about the SecretSource itself.

use crate::{
    api::SecretSourceStatus,
    cluster::{Cluster, Failure, PackedStatus, SourceObject},
    model::{Allowance, Event, Owner, Severity},
};

pub struct SourceHandle<'r> {
    cluster: &'r Cluster,
    pub owner: &'r Owner,
    /// As it was last read or written.
    pub object: SourceObject,
    /// What the whole reconcile may use, before anything is read.
    pub allowance: Allowance,
}

impl<'r> SourceHandle<'r> {
    pub fn new(cluster: &'r Cluster, owner: &'r Owner, object: SourceObject, allowance: Allowance) -> Self {
        Self { cluster, owner, object, allowance }
    }

    pub async fn read_again(&mut self) -> Result<(), Failure> {
        self.object = self.cluster.read_source(self.owner, self.allowance).await?.ok_or(Failure::NotFound)?;
        Ok(())
    }

    /// Reads the SecretSource again, and fails if it now calls for another plan.
    pub async fn confirm_intent(&mut self) -> Result<(), Failure> {
        let before = self.object.clone();
        self.read_again().await?;
        if self.object.has_same_intent(&before) { Ok(()) } else { Err(Failure::Conflict) }
    }

    pub async fn write_status(&mut self, status: &SecretSourceStatus) -> Result<(), Failure> {
        match self.cluster.write_status(self.owner, &self.object, PackedStatus::new(status)).await {
            Ok(written) => self.object = written,
            Err(Failure::Conflict) => {
                // This fetches the current version, so that the retry need not wait for the watch.
                self.confirm_intent().await?;
                return Err(Failure::Conflict);
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Events are best effort: one that is lost is still in the log.
    pub async fn announce(&self, events: &[Event]) {
        for event in events {
            match event.severity {
                Severity::Warning => tracing::warn!(reason = event.reason.name(), "{}", event.message),
                Severity::Normal => tracing::info!(reason = event.reason.name(), "{}", event.message),
            }
            if let Err(failure) = self.cluster.record_event(self.owner, &self.object, event).await {
                tracing::debug!("cannot record an event: {failure}");
            }
        }
    }
}
