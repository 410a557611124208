//! One read for all the sources of an identity that want the same thing at about the same time.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

use super::call::*;
use super::lock;
use crate::model::Fault;

/// How long an answer is kept when no source holds on to it.
const KEPT: Duration = Duration::from_secs(60);
/// Short, because a retry within the same refresh must ask again.
const FAULT_KEPT: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct SharedReads(Mutex<HashMap<VaultRead, Arc<Flight>>>);

struct Flight {
    started: Instant,
    landed: OnceCell<(Instant, Result<Answer, Fault>)>,
}

impl SharedReads {
    pub async fn share<F>(&self, read: &VaultRead, since: Instant, fetch: impl FnOnce() -> F) -> Result<Answer, Fault>
    where
        F: Future<Output = Result<Answer, Fault>>,
    {
        let (flight, earlier) = self.join(read, since);
        let fly = || async {
            let result = match (fetch().await, earlier.as_ref().and_then(|earlier| earlier.landed.get())) {
                // Sources hold the earlier values, so there need be no second copy.
                (Ok(Answer::Kv(new)), Some((_, Ok(Answer::Kv(old))))) if new == *old => Ok(Answer::Kv(old.clone())),
                (result, _) => result,
            };
            (Instant::now(), result)
        };
        flight.landed.get_or_init(fly).await.1.clone()
    }

    /// The flight to wait for, and the one that it replaces.
    fn join(&self, read: &VaultRead, since: Instant) -> (Arc<Flight>, Option<Arc<Flight>>) {
        let mut flights = lock(&self.0);
        let stale_fault =
            |flight: &Flight| matches!(flight.landed.get(), Some((at, Err(_))) if at.elapsed() > FAULT_KEPT);
        if let Some(flight) = flights.get(read).filter(|flight| flight.started >= since && !stale_fault(flight)) {
            return (flight.clone(), None);
        }
        let flight = Arc::new(Flight { started: Instant::now(), landed: OnceCell::new() });
        (flight.clone(), flights.insert(read.clone(), flight))
    }

    /// After a write, what was read from its path is out of date.
    pub fn forget(&self, path: &str) {
        let mut flights = lock(&self.0);
        flights.remove(&VaultRead::Persisted { path: path.into() });
        flights.remove(&VaultRead::Kv { path: path.into(), version: None });
    }

    pub fn sweep(&self, now: Instant) {
        let mut flights = lock(&self.0);
        flights.retain(|_, flight| match flight.landed.get() {
            Some((_, Ok(Answer::Kv(values)))) if Arc::strong_count(values) > 1 => true,
            _ => now < flight.started + KEPT,
        });
        let room = flights.len() * 2;
        flights.shrink_to(room);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    fn kv() -> VaultRead {
        VaultRead::Kv { path: "kv/x".into(), version: None }
    }

    async fn read(reads: &SharedReads, since: Instant, fetches: &Cell<u32>) -> Answer {
        let fetch = || async {
            fetches.set(fetches.get() + 1);
            tokio::task::yield_now().await;
            Ok(Answer::Kv(Arc::default()))
        };
        reads.share(&kv(), since, fetch).await.unwrap()
    }

    #[tokio::test]
    async fn a_read_is_shared_until_a_newer_one_is_wanted_or_the_path_is_written() {
        let (reads, fetches, since) = (SharedReads::default(), Cell::new(0), Instant::now());
        futures::future::join_all((0..10).map(|_| read(&reads, since, &fetches))).await;
        read(&reads, since, &fetches).await;
        assert_eq!(fetches.get(), 1);
        read(&reads, Instant::now() + KEPT, &fetches).await;
        assert_eq!(fetches.get(), 2);
        reads.forget("kv/x");
        read(&reads, since, &fetches).await;
        assert_eq!(fetches.get(), 3);
    }

    #[tokio::test]
    async fn values_are_let_go_once_no_source_holds_them() {
        let (reads, fetches, since) = (SharedReads::default(), Cell::new(0), Instant::now());
        let held = read(&reads, since, &fetches).await;
        read(&reads, Instant::now() + KEPT, &fetches).await;
        reads.sweep(Instant::now() + KEPT);
        assert_eq!(lock(&reads.0).len(), 1);
        drop(held);
        reads.sweep(Instant::now() + KEPT);
        assert!(lock(&reads.0).is_empty());
    }
}
