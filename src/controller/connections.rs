//! The `Ready` condition of each connection. It is for people: no SecretSource waits for it.

use std::{collections::HashMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    sync::{Notify, watch},
    task::JoinHandle,
    time::{sleep, timeout},
};

use super::{Context, backoff};
use crate::{
    api::{Condition, ConnectionId, ConnectionStatus, READY},
    cluster::{ConnectionObject, Failure},
    model::{Class, Fault, Reason, tasks::Backoff},
    plan::report::whole_seconds,
};

const CHECK_INTERVAL: Duration = Duration::from_mins(5);
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
/// However often its credentials change.
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Reporters(HashMap<ConnectionId, Reporter>);

/// Checks one connection again and again, until it is dropped.
struct Reporter {
    latest: watch::Sender<ConnectionObject>,
    is_due: Arc<Notify>,
    task: JoinHandle<()>,
}

impl Reporters {
    /// Takes in a connection from the watch, after the providers have. A new status alone wakes nothing, so two
    /// controllers that disagree cannot keep each other busy.
    pub fn set(&mut self, context: &Arc<Context>, id: ConnectionId, object: Option<ConnectionObject>) {
        let Some(object) = object.filter(|_| context.reports_connections) else {
            self.0.remove(&id);
            return;
        };
        if let Some(reporter) = self.0.get(&id) {
            if !reporter.latest.send_replace(object.clone()).is_same_generation(&object) {
                reporter.is_due.notify_one();
            }
            return;
        }
        let ((latest, receiver), is_due) = (watch::channel(object), Arc::new(Notify::new()));
        let task = tokio::spawn(Box::pin(keep_reporting(context.clone(), id.clone(), receiver, is_due.clone())));
        self.0.insert(id, Reporter { latest, is_due, task });
    }

    pub fn check_soon(&self, id: &ConnectionId) {
        if let Some(reporter) = self.0.get(id) {
            reporter.is_due.notify_one();
        }
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_reporting(
    context: Arc<Context>,
    id: ConnectionId,
    latest: watch::Receiver<ConnectionObject>,
    is_due: Arc<Notify>,
) {
    let mut failures = 0;
    loop {
        let object = latest.borrow().clone();
        let verdict = context.providers.check_connection(&id).await;
        let status = status_for(&object, &verdict, Timestamp::now());
        let mut is_done = verdict.is_ok();
        if status != object.status
            && let Err(failure) = context.cluster.write_connection_status(&id, &object, &status).await
        {
            is_done = false;
            if !matches!(failure, Failure::Conflict | Failure::NotFound) {
                tracing::warn!("cannot write the status of {id}: {failure}");
            }
        }
        failures = if is_done { 0 } else { failures + 1 };
        sleep(SHORTEST_PAUSE).await;
        let pause = if is_done { CHECK_INTERVAL } else { backoff::pause(RETRY, failures) };
        let _ = timeout(pause, is_due.notified()).await;
    }
}

fn status_for(object: &ConnectionObject, verdict: &Result<(), Fault>, now: Timestamp) -> ConnectionStatus {
    let (status, reason, message) = match verdict {
        Ok(()) => ("True", Reason::Usable, "its server answers, and nothing is known to be wrong with its credential"),
        // Helm and Flux wait for this condition, and an outage of Vault must not fail the release that holds it.
        Err(fault) if fault.class == Class::Retry => ("True", Reason::Unverified, fault.message.as_str()),
        Err(fault) => ("False", fault.reason, fault.message.as_str()),
    };
    let unchanged = object.status.conditions.iter().find(|old| old.type_ == READY && old.status == status);
    let ready = Condition {
        type_: READY.into(),
        status: status.into(),
        reason: reason.to_string(),
        message: message.into(),
        observed_generation: object.generation,
        last_transition_time: unchanged.map_or(whole_seconds(now), |old| old.last_transition_time),
    };
    ConnectionStatus { observed_generation: object.generation, conditions: vec![ready] }
}
