//! One read for all the sources that want the same thing at about the same time.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::sync::OnceCell;

use crate::{
    material::{Certificate, Hidden},
    model::{
        Fault, Footprint, PackedValues,
        tasks::{LeaseCheck, Persisted},
    },
    sync::lock,
};

/// How long an answer is kept when no source holds on to it.
const ANSWER_KEPT: Duration = Duration::from_secs(60);
/// This is short, because a retry within the same refresh must ask again.
const FAULT_KEPT: Duration = Duration::from_millis(500);
/// An answer that no source holds is charged to nobody. Each time that answers of this size have arrived, those go.
const UNCHARGED_BYTES: usize = 2 * 1024 * 1024;

/// The answer to a read. The defaults suit an answer of which each source gets its own copy.
pub trait SharedAnswer: Clone + Footprint {
    /// Returns `previous` in place of an equal answer, if that saves memory.
    fn deduplicate(self, _previous: &Self) -> Self {
        self
    }

    /// Whether a source holds this very answer, so that keeping it costs no memory.
    fn is_in_use(&self) -> bool {
        false
    }
}

impl SharedAnswer for Arc<PackedValues> {
    fn deduplicate(self, previous: &Self) -> Self {
        if self == *previous { Arc::clone(previous) } else { self }
    }

    fn is_in_use(&self) -> bool {
        Arc::strong_count(self) > 1
    }
}

impl SharedAnswer for Hidden {}
impl SharedAnswer for Vec<String> {}
impl SharedAnswer for Persisted {}
impl SharedAnswer for Vec<Certificate> {}
impl SharedAnswer for LeaseCheck {}

/// The latest read of each key. It gives an answer to anybody who names the key, so a provider keeps one for each
/// identity, and checks the caller's permission first. The provider also calls [`Self::sweep`] now and then.
pub struct SharedReads<K, A> {
    reads: Mutex<HashMap<K, Latest<A>>>,
    /// The footprint of the answers that have arrived since unused ones were last dropped.
    arrived: AtomicUsize,
}

/// The latest read of one key.
enum Latest<A> {
    /// It is under way, or has failed.
    Open(Arc<Read<A>>),
    /// This is a third of the size, and nearly all reads are in this state.
    Answered { started: Instant, answer: A },
}

struct Read<A> {
    started: Instant,
    /// Empty while the read is under way.
    outcome: OnceCell<Outcome<A>>,
}

struct Outcome<A> {
    finished: Instant,
    result: Result<A, Fault>,
}

enum Joined<A> {
    Answer(A),
    /// The read to wait for, and the answer that it has just replaced.
    Read {
        current: Arc<Read<A>>,
        previous: Option<A>,
    },
}

impl<A> Latest<A> {
    fn started(&self) -> Instant {
        match self {
            Self::Open(read) => read.started,
            Self::Answered { started, .. } => *started,
        }
    }

    fn answer(&self) -> Option<&A> {
        match self {
            Self::Open(_) => None,
            Self::Answered { answer, .. } => Some(answer),
        }
    }
}

impl<A> Read<A> {
    fn has_stale_fault(&self) -> bool {
        self.outcome.get().is_some_and(|outcome| outcome.result.is_err() && outcome.finished.elapsed() > FAULT_KEPT)
    }
}

impl<K, A> Default for SharedReads<K, A> {
    fn default() -> Self {
        Self { reads: Mutex::default(), arrived: AtomicUsize::new(0) }
    }
}

impl<K: Clone + Eq + Hash, A: SharedAnswer> SharedReads<K, A> {
    /// Returns the result of a read of `key` that began at or after `since`, and waits for it if it is still under
    /// way. It calls `fetch` only if there is no such read.
    pub async fn share<F>(&self, key: &K, since: Instant, fetch: impl FnOnce() -> F) -> Result<A, Fault>
    where
        F: Future<Output = Result<A, Fault>>,
    {
        let (current, previous) = match self.join(key, since) {
            Joined::Answer(answer) => return Ok(answer),
            Joined::Read { current, previous } => (current, previous),
        };
        let run = || async {
            let mut result = fetch().await;
            if let Some(previous) = &previous {
                result = result.map(|answer| answer.deduplicate(previous));
            }
            if let Ok(answer) = &result {
                self.make_room_for(answer);
                self.keep(key, &current, answer);
            }
            Outcome { finished: Instant::now(), result }
        };
        current.outcome.get_or_init(run).await.result.clone()
    }

    fn make_room_for(&self, answer: &A) {
        let footprint = answer.footprint();
        if self.arrived.fetch_add(footprint, Ordering::Relaxed) + footprint > UNCHARGED_BYTES {
            self.arrived.store(0, Ordering::Relaxed);
            lock(&self.reads).retain(|_, read| read.answer().is_none_or(A::is_in_use));
        }
    }

    /// Keeps the answer in place of its read, unless that has been replaced or forgotten meanwhile.
    fn keep(&self, key: &K, read: &Arc<Read<A>>, answer: &A) {
        if let Some(latest) = lock(&self.reads).get_mut(key)
            && matches!(latest, Latest::Open(open) if Arc::ptr_eq(open, read))
        {
            *latest = Latest::Answered { started: read.started, answer: answer.clone() };
        }
    }

    fn join(&self, key: &K, since: Instant) -> Joined<A> {
        let mut reads = lock(&self.reads);
        match reads.get(key).filter(|latest| latest.started() >= since) {
            Some(Latest::Answered { answer, .. }) => return Joined::Answer(answer.clone()),
            Some(Latest::Open(read)) if !read.has_stale_fault() => {
                return Joined::Read { current: read.clone(), previous: None };
            }
            Some(Latest::Open(_)) | None => {}
        }
        let current = Arc::new(Read { started: Instant::now(), outcome: OnceCell::new() });
        let previous = reads.insert(key.clone(), Latest::Open(current.clone()));
        Joined::Read { current, previous: previous.and_then(|latest| latest.answer().cloned()) }
    }

    /// Makes the next read of `key` ask again. A provider calls this after a write.
    pub fn forget(&self, key: &K) {
        lock(&self.reads).remove(key);
    }

    /// Drops the old answers that no source holds.
    pub fn sweep(&self, now: Instant) {
        let mut reads = lock(&self.reads);
        reads.retain(|_, read| read.answer().is_some_and(A::is_in_use) || now < read.started() + ANSWER_KEPT);
        let room = reads.len() * 2;
        reads.shrink_to(room);
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::{material::Fields, model::Values};

    type Reads = SharedReads<&'static str, Arc<PackedValues>>;

    async fn read(reads: &Reads, since: Instant, fetches: &Cell<u32>) -> Arc<PackedValues> {
        let fetch = || async {
            fetches.set(fetches.get() + 1);
            tokio::task::yield_now().await;
            Ok(Arc::default())
        };
        reads.share(&"kv/x", since, fetch).await.unwrap()
    }

    #[tokio::test]
    async fn a_read_is_shared_until_a_newer_one_is_wanted_or_the_path_is_written() {
        let (reads, fetches, since) = (Reads::default(), Cell::new(0), Instant::now());
        futures::future::join_all((0..10).map(|_| read(&reads, since, &fetches))).await;
        read(&reads, since, &fetches).await;
        assert_eq!(fetches.get(), 1);
        read(&reads, Instant::now() + ANSWER_KEPT, &fetches).await;
        assert_eq!(fetches.get(), 2);
        reads.forget(&"kv/x");
        read(&reads, since, &fetches).await;
        assert_eq!(fetches.get(), 3);
    }

    #[tokio::test]
    async fn values_are_let_go_once_no_source_holds_them() {
        let (reads, fetches, since) = (Reads::default(), Cell::new(0), Instant::now());
        let held = read(&reads, since, &fetches).await;
        read(&reads, Instant::now() + ANSWER_KEPT, &fetches).await;
        reads.sweep(Instant::now() + ANSWER_KEPT);
        assert_eq!(lock(&reads.reads).len(), 1);
        drop(held);
        reads.sweep(Instant::now() + ANSWER_KEPT);
        assert!(lock(&reads.reads).is_empty());
    }

    #[tokio::test]
    async fn large_values_that_no_source_holds_do_not_pile_up() {
        let reads = SharedReads::<usize, Arc<PackedValues>>::default();
        let large = || async { Ok(Values::from(Fields::from([("key".into(), Hidden::new(vec![0; 500_000]))])).pack()) };
        let since = Instant::now();
        let held = reads.share(&0, since, large).await.unwrap();
        for key in 1..30 {
            reads.share(&key, since, large).await.unwrap();
            assert!(lock(&reads.reads).len() <= 6);
        }
        assert!(Arc::ptr_eq(&held, &reads.share(&0, since, large).await.unwrap()));
    }

    #[tokio::test]
    async fn unchanged_values_are_held_once_and_changed_ones_replace_them() {
        let reads = Reads::default();
        let read_anew = async |text: &str| {
            let values = Values::from(Fields::from([("key".into(), Hidden::new(text))])).pack();
            reads.share(&"kv/x", Instant::now() + ANSWER_KEPT, || async { Ok(values) }).await.unwrap()
        };
        let first = read_anew("one").await;
        assert!(Arc::ptr_eq(&first, &read_anew("one").await));
        assert_eq!(read_anew("two").await.unpack().fields["key"].expose(), b"two");
    }
}
