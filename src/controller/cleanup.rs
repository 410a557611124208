//! What is done for a SecretSource that is no longer there. It has no finalizer, so none of this can block anything.

use std::time::Duration;

use futures::future::join_all;

use super::{
    Context,
    reconcile::{End, Finished, Learnt, Memory},
};
use crate::{
    cluster::Failure,
    model::{Allowance, ObjectRef, Owner, Size, release},
};

/// How long a mark without a SecretSource stands. A cleanup leaves no limiter behind, so this is what sets the pace
/// when somebody keeps putting the mark back.
pub const PAUSE: Duration = Duration::from_secs(2);

pub struct Cleanup {
    pub owner: Owner,
    /// The objects that carry its mark.
    pub marked: Vec<ObjectRef>,
    pub memory: Memory,
    pub allowance: Allowance,
}

impl Cleanup {
    pub async fn run(self, context: &Context) -> Finished {
        let end = match self.clean_up(context).await {
            Ok(()) => {
                let learnt = Learnt { dependencies: Some(Vec::new()), ..Learnt::default() };
                return Finished::new(End::CleanedUp, learnt);
            }
            Err(failure) if failure.is_over_budget() && self.allowance.size == Size::Small => End::Outgrown,
            Err(Failure::Conflict) => End::Interrupted,
            Err(failure) => {
                tracing::warn!(secretsource = %self.owner, "cannot release what it held: {failure}");
                End::Refused
            }
        };
        // The next attempt needs only the leases, and the settings with which to revoke them.
        let memory = match self.memory.leases {
            Some(leases) => Memory { leases: Some(leases), settings: self.memory.settings, ..Memory::default() },
            None => Memory::default(),
        };
        Finished::new(end, Learnt { memory, ..Learnt::default() })
    }

    async fn clean_up(&self, context: &Context) -> Result<(), Failure> {
        if self.marked.is_empty() && self.memory.leases.is_none() {
            return Ok(());
        }
        // It may belong to another shard, or have been created again.
        let current = context.cluster.read_source(&self.owner, self.allowance).await?;
        if current.is_none() {
            self.release_marks(context).await?;
        }
        if let (Some(leases), Some(settings)) = (&self.memory.leases, &self.memory.settings)
            && current.is_none_or(|current| current.uid != leases.uid)
        {
            let calls = leases.revocations.iter().map(|task| context.providers.revoke_lease(&settings.caller, task));
            for fault in join_all(calls).await.into_iter().filter_map(Result::err) {
                tracing::warn!(secretsource = %self.owner, "a lease is left to end by itself: {fault}");
            }
        }
        Ok(())
    }

    async fn release_marks(&self, context: &Context) -> Result<(), Failure> {
        for object in &self.marked {
            let Some(live) = context.cluster.read(object, self.allowance).await? else { continue };
            if let Some(write) = live.meta().and_then(|meta| release(object, meta, &self.owner, None)) {
                context.cluster.write(&write).await?;
                tracing::info!(secretsource = %self.owner, %object, "released");
            }
        }
        Ok(())
    }
}
