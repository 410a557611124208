//! What is done for a SecretSource that is no longer there. It has no finalizer, so none of this can block anything.

use std::sync::Arc;

use super::{
    Context,
    reconcile::{End, Outcome},
    tracked::Access,
};
use crate::{
    cluster::Failure,
    model::{ObjectRef, Owner, release, tasks::*},
};

/// The leases to revoke when the object with this UID is gone.
#[derive(Clone)]
pub struct Leases {
    pub uid: Arc<str>,
    pub revocations: Vec<RevokeLease>,
}

pub struct Departure {
    pub owner: Owner,
    pub marked: Vec<ObjectRef>,
    pub leases: Option<(Arc<Access>, Box<Leases>)>,
}

impl Departure {
    pub async fn run(self, context: &Context) -> Outcome {
        let (access, leases) = self.leases.clone().unzip();
        let end = match self.let_go(context).await {
            Ok(()) => return Outcome { readings: Some(Vec::new()), ..Outcome::new(End::Departed) },
            Err(Failure::Conflict) => End::Interrupted,
            Err(failure) => {
                tracing::warn!(secretsource = %self.owner, "cannot release what it held: {failure}");
                End::Refused
            }
        };
        Outcome { access, leases, ..Outcome::new(end) }
    }

    async fn let_go(&self, context: &Context) -> Result<(), Failure> {
        if self.marked.is_empty() && self.leases.is_none() {
            return Ok(());
        }
        // It may belong to another shard, or have been created again.
        let current = context.cluster.read_source(&self.owner).await?;
        for object in self.marked.iter().filter(|_| current.is_none()) {
            let live = context.cluster.read(object).await?;
            if let Some(write) = live.as_ref().and_then(|live| release(object, live.meta()?, &self.owner, None)) {
                context.cluster.write(&write).await?;
                tracing::info!(secretsource = %self.owner, %object, "released");
            }
        }
        if let Some((access, leases)) =
            self.leases.as_ref().filter(|(_, leases)| current.is_none_or(|current| current.uid != leases.uid))
        {
            let calls = leases.revocations.iter().map(|call| context.providers.revoke_lease(&access.caller, call));
            for fault in futures::future::join_all(calls).await.into_iter().filter_map(Result::err) {
                tracing::warn!(secretsource = %self.owner, "a lease is left to end by itself: {fault}");
            }
        }
        Ok(())
    }
}
