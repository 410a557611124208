//! Leader election on a Lease, by compare-and-swap.
//!
//! It saves work and keeps reports steady. The promises do not rest on it: marks and versions hold with two leaders.

use std::{sync::atomic::Ordering, time::Duration};

use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::api::WatchParams;
use serde_json::json;
use tokio::{
    sync::Notify,
    time::{Instant, sleep, timeout, timeout_at},
};

use super::{Cluster, Detail, Failure, Resource, request::Collection};
use crate::telemetry::{Health, Need};

/// How late a standby may notice that the Lease has run out, or a hand-over that its watch does not bring.
const LONGEST_STANDBY_PAUSE: Duration = Duration::from_secs(1);
const WATCH_SECONDS: u32 = 30;
/// From the start of one watch of the Lease to the start of the next.
const SHORTEST_WATCH_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub struct Elector {
    cluster: Cluster,
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
    seen: Option<SeenLease>,
    /// When our last successful claim was sent.
    renewed: Instant,
}

/// The Lease as it was last read.
struct SeenLease {
    spec: Option<LeaseSpec>,
    /// Since when it has been like this, by our own clock. The holder's clock may differ.
    since: Instant,
}

enum Holder {
    Us,
    Another,
}

impl Elector {
    pub fn new(cluster: Cluster, namespace: String, name: String, identity: String, duration: Duration) -> Self {
        Self { cluster, namespace, name, identity, duration, seen: None, renewed: Instant::now() }
    }

    fn leases(&self) -> Collection {
        Collection::new(Resource::builtin::<Lease>(), &self.namespace)
    }

    async fn read(&self) -> Result<Option<Lease>, Failure> {
        self.cluster.find(self.leases().get(&self.name)).await
    }

    /// Takes or renews the Lease. Another replica keeps it until its term has run out, and others then get a
    /// `head_start`.
    async fn claim(&mut self, head_start: Duration) -> Result<Holder, Failure> {
        let started = Instant::now();
        let found = self.read().await?;
        let exists = found.is_some();
        let mut lease = found.unwrap_or_default();
        if self.seen.as_ref().is_none_or(|seen| seen.spec != lease.spec) {
            self.seen = Some(SeenLease { spec: lease.spec.clone(), since: Instant::now() });
        }
        let spec = lease.spec.get_or_insert_default();
        let now = Some(MicroTime(Timestamp::now()));
        if spec.holder_identity.as_ref() != Some(&self.identity) {
            let term = Duration::from_secs(spec.lease_duration_seconds.unwrap_or(0).unsigned_abs().into());
            let is_held = spec.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty());
            let wait = if is_held { term + head_start } else { head_start };
            if self.seen.as_ref().is_some_and(|seen| seen.since.elapsed() < wait) {
                return Ok(Holder::Another);
            }
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = now.clone();
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(self.duration.as_secs().try_into().unwrap_or(i32::MAX));
        lease.metadata.name = Some(self.name.clone());
        let (leases, body) = (self.leases(), json!(lease));
        let request = if exists { leases.replace(&self.name, &body) } else { leases.create(&body) };
        self.cluster.bytes(request).await?;
        self.renewed = started;
        Ok(Holder::Us)
    }

    /// Waits until we lead. A standby is ready only while it can read the Lease.
    pub async fn acquire(&mut self, health: &Health) {
        let changed = Notify::new();
        let watching = announce_changes(self.cluster.clone(), self.leases(), self.name.clone(), &changed);
        tokio::select! {
            biased;
            () = self.claim_until_ours(health, &changed) => {}
            () = watching => {}
        }
    }

    async fn claim_until_ours(&mut self, health: &Health, changed: &Notify) {
        let view = health.visibility.track("leases", Need::Optional);
        let mut last_problem = String::new();
        let pause = (self.duration / 15).min(LONGEST_STANDBY_PAUSE);
        let mut has_met_another = false;
        loop {
            // A replica that is still listing lets one that is warm go first.
            let gives_way = has_met_another && !health.has_first_lists.load(Ordering::Relaxed);
            let head_start = if gives_way { 2 * pause } else { Duration::ZERO };
            let claim = timeout(self.duration / 2, self.claim(head_start)).await;
            let claim = claim.unwrap_or_else(|_| Err(Failure::Unavailable("no answer".into())));
            health.cannot_read_lease.store(!matches!(claim, Ok(_) | Err(Failure::Conflict)), Ordering::Relaxed);
            match claim {
                Ok(Holder::Us) => return,
                Ok(Holder::Another) | Err(Failure::Conflict) => {
                    has_met_another = true;
                    view.confirm();
                    last_problem.clear();
                }
                Err(failure) => {
                    view.lose();
                    let problem = failure.to_string();
                    if problem != last_problem {
                        tracing::warn!(
                            namespace = self.namespace,
                            lease = self.name,
                            "cannot claim the Lease: {problem}"
                        );
                    }
                    last_problem = problem;
                }
            }
            timeout(pause, changed.notified()).await.ok();
        }
    }

    /// Renews until the Lease is lost, which is well before anybody else may take it.
    pub async fn hold(&mut self) {
        let mut pause = self.duration / 5;
        loop {
            let (deadline, attempt) = (self.renewed + self.duration * 2 / 3, self.duration / 4);
            let renewal = async {
                sleep(pause).await;
                timeout(attempt, self.claim(Duration::ZERO)).await
            };
            let Ok(claim) = timeout_at(deadline, renewal).await else { return };
            pause = match claim {
                Ok(Ok(Holder::Us)) => self.duration / 5,
                Ok(Ok(Holder::Another)) => return,
                // The attempt failed or timed out, and there is time for another.
                Ok(Err(_)) | Err(_) => self.duration / 30,
            };
        }
    }

    /// Hands the Lease over at once, if it is ours.
    pub async fn resign(&self) -> Result<(), Failure> {
        let Some(mut lease) = self.read().await? else { return Ok(()) };
        if let Some(spec) = &mut lease.spec
            && spec.holder_identity.as_ref() == Some(&self.identity)
        {
            spec.holder_identity = None;
            self.cluster.bytes(self.leases().replace(&self.name, &json!(lease))).await?;
        }
        Ok(())
    }
}

/// Tells a standby of each change to the Lease, so that it takes over without waiting for its next read. It never
/// returns.
async fn announce_changes(cluster: Cluster, leases: Collection, name: String, changed: &Notify) {
    // With bookmarks, Kubernetes 1.34 takes a watch from version 0 for a streaming list, which an older etcd cannot serve.
    let params =
        WatchParams::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS).disable_bookmarks();
    let follow = async || {
        let mut body = cluster.open(leases.watch(&params, "0", Detail::Metadata)).await?;
        while cluster.chunk(&mut body, Duration::from_secs((2 * WATCH_SECONDS).into())).await?.is_some() {
            changed.notify_one();
        }
        Ok(())
    };
    let mut has_warned = false;
    loop {
        let opened = Instant::now();
        if let Err(Failure::Refused(fault)) = follow().await {
            if !std::mem::replace(&mut has_warned, true) {
                tracing::warn!("cannot watch the Lease, so a takeover may begin up to a second later: {fault}");
            }
            sleep(PAUSE_AFTER_REFUSAL).await;
        }
        sleep(SHORTEST_WATCH_INTERVAL.saturating_sub(opened.elapsed())).await;
    }
}
