//! The workers that run tasks. Each connection has its own, so that one slow provider delays nobody else.

use std::collections::BTreeMap;

use tokio::time::Instant;

use super::table::TaskId;
use crate::{
    api::{ConnectionId, ConnectionKind},
    controller::queue::{Lane, Permit, Queue},
    model::{Owner, tasks::Pool},
};

/// Of each connection, for reads and for calls.
const PROVIDER_WORKERS: usize = 32;
const PROBE_WORKERS: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum PoolId {
    Reads(ConnectionId),
    Calls(ConnectionId),
    /// For opening SOPS files.
    Files,
    /// For reads or for calls, with the name of the ClusterSecretSource.
    ClusterIssuer(String, Pool),
    Compute,
    Probes,
}

impl PoolId {
    pub fn new(pool: Pool, connection: ConnectionId) -> Self {
        match pool {
            Pool::Reads => Self::Reads(connection),
            Pool::Calls => Self::Calls(connection),
            Pool::Compute => Self::Compute,
            Pool::Probes => Self::Probes,
        }
    }
}

/// The use of one worker of a pool.
pub struct Worker {
    pool: PoolId,
    permit: Permit,
}

impl Worker {
    pub fn lane(&self) -> Lane {
        self.permit.lane
    }
}

pub struct Waiting {
    pub owner: Owner,
    pub id: TaskId,
}

pub struct Pools {
    /// A pool exists only while it has work, because a tenant can name any number of connections.
    queues: BTreeMap<PoolId, Queue<Waiting>>,
    compute_workers: usize,
}

impl Pools {
    pub fn new() -> Self {
        // One core stays free for the probes and the Lease.
        let compute_workers = std::thread::available_parallelism().map_or(1, |cores| (cores.get() - 1).clamp(1, 4));
        Self { queues: BTreeMap::new(), compute_workers }
    }

    pub fn push(&mut self, pool: PoolId, lane: Lane, task: Waiting, now: Instant) {
        let queue = self.queues.entry(pool).or_insert_with_key(|id| match id {
            PoolId::Reads(ConnectionId { kind: ConnectionKind::Vault, .. }) => Queue::new("vault", PROVIDER_WORKERS),
            PoolId::Reads(ConnectionId { kind: ConnectionKind::Aws, .. }) => Queue::new("aws", PROVIDER_WORKERS),
            PoolId::Files => Queue::new("sops", PROVIDER_WORKERS),
            PoolId::Calls(_) => Queue::new("vault_calls", PROVIDER_WORKERS),
            PoolId::ClusterIssuer(..) => Queue::new("cluster_issuer", PROVIDER_WORKERS),
            PoolId::Compute => Queue::new("keys", self.compute_workers),
            PoolId::Probes => Queue::new("probes", PROBE_WORKERS),
        });
        queue.push(lane, &task.owner.namespace.clone(), task, now);
    }

    /// The next task of any pool that has a free worker.
    pub fn pop(&mut self, now: Instant) -> Option<(Waiting, Worker)> {
        self.queues.iter_mut().find_map(|(pool, queue)| {
            let (task, permit) = queue.pop(now)?;
            Some((task, Worker { pool: pool.clone(), permit }))
        })
    }

    pub fn release(&mut self, worker: Worker) {
        let Some(queue) = self.queues.get_mut(&worker.pool) else { return };
        queue.release(worker.permit);
        if queue.is_idle() {
            self.queues.remove(&worker.pool);
        }
    }

    pub fn waiting(&self) -> usize {
        self.queues.values().map(Queue::waiting).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connection_whose_workers_are_all_busy_delays_no_other_and_its_pool_goes_when_it_is_idle() {
        let (mut pools, now) = (Pools::new(), Instant::now());
        let push = |pools: &mut Pools, connection, id| {
            let task = Waiting { owner: Owner::new(&format!("team-{id}"), "web"), id };
            pools.push(PoolId::new(Pool::Reads, ConnectionKind::Vault.named(connection)), Lane::Routine, task, now);
        };
        for id in 0..100 {
            push(&mut pools, "slow", id);
        }
        let busy: Vec<_> = std::iter::from_fn(|| pools.pop(now)).collect();
        assert!(busy.len() < 100);

        push(&mut pools, "fast", 100);
        let (task, worker) = pools.pop(now).unwrap();
        assert_eq!((task.id, pools.queues.len()), (100, 2));
        pools.release(worker);
        assert_eq!(pools.queues.len(), 1);
    }
}
