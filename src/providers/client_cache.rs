//! Keeps the client of a connection in step with the Secrets and ConfigMaps that hold its credentials.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use crate::model::{Class, Fault};

/// Credentials outside a watched namespace change without an event, so they are also read again by age.
const REREAD: Duration = Duration::from_secs(60);
const REREAD_AFTER_FAULT: Duration = Duration::from_secs(2);

pub struct ClientCache<C> {
    /// Counts the events about the objects that hold the credentials.
    changes: AtomicU64,
    latest: tokio::sync::Mutex<Option<Cached<C>>>,
}

struct Cached<C> {
    /// The count from before the objects were read, so that a change during the read is not missed.
    changes: u64,
    good_until: Instant,
    client: Result<Arc<C>, Fault>,
}

impl<C> Default for ClientCache<C> {
    fn default() -> Self {
        Self { changes: AtomicU64::new(0), latest: tokio::sync::Mutex::new(None) }
    }
}

impl<C> ClientCache<C> {
    pub fn invalidate(&self) {
        self.changes.fetch_add(1, Ordering::SeqCst);
    }

    /// `renew` reads the credentials. It is given the last client, and gives that back if they are still the same.
    pub async fn get<F>(&self, renew: impl FnOnce(Option<Arc<C>>) -> F) -> Result<Arc<C>, Fault>
    where
        F: Future<Output = Result<Arc<C>, Fault>>,
    {
        let mut latest = self.latest.lock().await;
        let changes = self.changes.load(Ordering::SeqCst);
        if let Some(cached) = &*latest
            && cached.changes == changes
            && Instant::now() < cached.good_until
        {
            return cached.client.clone();
        }
        let old = latest.as_ref().and_then(|cached| cached.client.clone().ok());
        let renewed = renew(old.clone()).await;
        let good_for = if renewed.is_ok() { REREAD } else { REREAD_AFTER_FAULT };
        let client = match (renewed, old) {
            // An outage of the API server is no reason to stop using the provider.
            (Err(fault), Some(old)) if fault.class == Class::Retry => Ok(old),
            (renewed, _) => renewed,
        };
        *latest = Some(Cached { changes, good_until: Instant::now() + good_for, client: client.clone() });
        client
    }

    /// `None` also while the credentials are being read.
    pub fn current(&self) -> Option<Arc<C>> {
        self.latest.try_lock().ok()?.as_ref()?.client.clone().ok()
    }
}
