//! List and watch, keeping almost nothing, and proving all the while that what we see is current.
//!
//! kube's watcher decodes all metadata of a whole page, and other people's annotations and managed fields can be a
//! quarter of a megabyte an object. This one parses one object at a time, and skips them.
//!
//! A quiet watch and a dead one look alike. So each watch is short, and the server must end it on time. That proves
//! that all it sent before has arrived, and the next watch goes on from there. For an essential resource, the server
//! must also read its storage meanwhile, and find a version that is not below any that we have seen.

mod follow;
mod history;
mod item;
mod list;
mod page;
mod scan;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use tokio::{sync::mpsc, time::sleep};

pub use self::item::{Item, Metadata};
pub(super) use self::page::PageMetadata;
use self::{follow::End, history::History};
use super::{Cluster, Detail, Failure, Resource, client::Lost, request::Collection};
use crate::{
    model::Reason,
    telemetry::{Need, View},
};

/// The server ends each watch after this time.
const WATCH_SECONDS: u32 = 10;
/// After a lost connection, a shorter watch shows sooner that the new one works.
const TRIAL_SECONDS: u32 = 2;

#[derive(Debug)]
pub enum WatchEvent {
    /// A list begins. What it does not bring no longer exists.
    ListStarted,
    /// It showed the objects as they were at this version.
    ListEnded {
        version: String,
    },
    /// The object was listed, added or modified.
    Present(Item),
    Deleted(Item),
    /// Every change up to this version has been passed on.
    Bookmark(String),
    /// We may not list this kind. It is tried again.
    Forbidden,
    /// The cluster does not serve this kind. It is tried again.
    Absent,
}

pub struct Watch<T> {
    /// Goes out with each event, so that several watches can share a channel.
    pub tag: T,
    pub resource: Resource,
    /// Empty for all.
    pub namespace: String,
    pub selector: Option<String>,
    pub detail: Detail,
    pub need: Need,
}

impl<T: Copy> Watch<T> {
    /// Lists, and then watches from the list's version. It lists again when it may have missed something.
    /// Runs until the receiver is dropped.
    pub async fn run(self, cluster: Cluster, events: mpsc::Sender<(T, WatchEvent)>) {
        let mut watcher = Watcher::new(self, cluster, events);
        while !watcher.events.is_closed() {
            let result = match watcher.version.clone() {
                None => watcher.list().await,
                Some(version) => watcher.follow_and_confirm(&version).await,
            };
            if let Err(interruption) = result {
                watcher.recover(interruption).await;
            }
        }
    }

    /// The version that the resource's storage is at. It asks until it gets an answer.
    pub async fn storage_version(self, cluster: Cluster) -> String {
        let mut pauses = Pauses::new(self.need).after_failure;
        loop {
            match history::storage_version(&cluster, self.storage_request()).await {
                Ok(version) => return version,
                // The watch itself meets the same failure, and logs it.
                Err(_) => sleep(pauses.next().unwrap_or_default()).await,
            }
        }
    }

    /// Waits until a watch of this resource works, and counts it as not visible until then. It lists no objects.
    pub async fn wait_until_it_works(self, cluster: Cluster) {
        let (nobody, _) = mpsc::channel(1);
        let mut watcher = Watcher::new(self, cluster, nobody);
        watcher.view.lose();
        while let Err(interruption) = watcher.trial().await {
            watcher.recover(interruption).await;
        }
    }
}

/// A [`Watch`] that is running.
struct Watcher<T> {
    watch: Watch<T>,
    collection: Collection,
    cluster: Cluster,
    events: mpsc::Sender<(T, WatchEvent)>,
    view: Arc<View>,
    /// The last version seen. `None` if a list is needed.
    version: Option<String>,
    history: History,
    /// A watch has lost its connection, and none has run to its end since.
    is_on_trial: bool,
    pauses: Pauses,
    /// A problem that lasts is logged only once.
    last_problem: Option<String>,
}

/// Why a list or a watch did not run to its end.
enum Interruption {
    Failed(Failure),
    /// A watch lost its connection.
    Lost(Lost),
    /// A watch ended as soon as it began, which proves nothing.
    EndedEarly,
    /// The server's storage is at a lower version than we have seen.
    WentBack,
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// They grow until a watch has run to its end.
struct Pauses {
    after_failure: ExponentialBackoff,
    while_not_offered: ExponentialBackoff,
}

impl Pauses {
    fn new(need: Need) -> Self {
        // Jitter makes a pause up to twice as long as its step.
        let steps = |first, last| {
            ExponentialBuilder::new()
                .with_min_delay(first)
                .with_max_delay(last)
                .with_jitter()
                .without_max_times()
                .build()
        };
        let longest = match need {
            Need::Essential => Duration::from_secs(4),
            Need::Optional => Duration::from_secs(30),
        };
        Self {
            after_failure: steps(Duration::from_millis(100), Duration::from_secs(2)),
            while_not_offered: steps(Duration::from_secs(1), longest),
        }
    }
}

impl<T: Copy> Watcher<T> {
    fn new(watch: Watch<T>, cluster: Cluster, events: mpsc::Sender<(T, WatchEvent)>) -> Self {
        Self {
            collection: Collection::new(watch.resource, &watch.namespace),
            view: cluster.visibility().track(watch.resource.plural, watch.need),
            version: None,
            history: History::default(),
            is_on_trial: false,
            pauses: Pauses::new(watch.need),
            last_problem: None,
            watch,
            cluster,
            events,
        }
    }

    async fn emit(&self, event: WatchEvent) {
        // If the receiver is gone, `run` ends after this request.
        self.events.send((self.watch.tag, event)).await.ok();
    }

    /// Follows one watch. If that and the check of the storage beside it succeed, the view is current.
    async fn follow_and_confirm(&mut self, version: &str) -> Result<(), Interruption> {
        let seconds = if self.is_on_trial { TRIAL_SECONDS } else { WATCH_SECONDS };
        let check = self.check_storage(follow::deadline(seconds));
        let (end, storage) = tokio::try_join!(self.follow(version, seconds), check)?;
        if end == End::Early {
            return Err(Interruption::EndedEarly);
        }
        self.is_on_trial = false;
        self.pauses = Pauses::new(self.watch.need);
        match storage {
            Ok(history) => {
                self.history.merge(history);
                self.view.confirm();
                self.last_problem = None;
            }
            // The watch itself works, so the next one follows without a pause.
            Err(failure) => self.warn(failure.to_string()),
        }
        Ok(())
    }

    async fn trial(&mut self) -> Result<(), Interruption> {
        let version = history::storage_version(&self.cluster, self.watch.storage_request()).await?;
        match self.follow(&version, TRIAL_SECONDS).await? {
            End::InOrder => Ok(()),
            End::Early => Err(Interruption::EndedEarly),
        }
    }

    /// Decides where to go on, and pauses. Unless it forgets the version, the watch resumes from there.
    async fn recover(&mut self, interruption: Interruption) {
        match interruption {
            // The version or the continue token has expired, which is routine.
            Interruption::Failed(Failure::Conflict) => self.version = None,
            Interruption::Failed(Failure::Refused(fault)) if fault.reason == Reason::Forbidden => {
                return self.do_without(WatchEvent::Forbidden, fault.to_string()).await;
            }
            Interruption::Failed(Failure::NotFound) => {
                let problem = "the cluster does not serve it; install the CRDs";
                return self.do_without(WatchEvent::Absent, problem.into()).await;
            }
            Interruption::Failed(failure) => self.warn(failure.to_string()),
            Interruption::EndedEarly => {}
            Interruption::Lost(lost) => {
                // Whoever answers next may have been restored from a backup, and have passed our version since. It
                // would resume the watch without a word.
                self.version = None;
                self.is_on_trial = true;
                self.warn(Failure::from(lost).to_string());
            }
            Interruption::WentBack => {
                self.version = None;
                self.history = History::default();
                self.cluster.report_restore();
            }
        }
        sleep(self.pauses.after_failure.next().unwrap_or_default()).await;
    }

    async fn do_without(&mut self, event: WatchEvent, problem: String) {
        self.version = None;
        self.view.not_offered();
        self.emit(event).await;
        self.warn(problem);
        sleep(self.pauses.while_not_offered.next().unwrap_or_default()).await;
    }

    fn warn(&mut self, problem: String) {
        if self.last_problem.as_ref() != Some(&problem) {
            tracing::warn!(resource = self.watch.resource.plural, "cannot watch: {problem}");
        }
        self.last_problem = Some(problem);
    }
}
