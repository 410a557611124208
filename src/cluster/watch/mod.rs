//! List and watch, keeping almost nothing.
//!
//! kube's watcher decodes all metadata of a whole page, and other people's annotations and managed
//! fields can be a quarter of a megabyte an object. This one skips them, and sizes pages by bytes.

mod item;
#[cfg(test)]
mod tests;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use http_body_util::BodyExt;
use kube::api::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::mpsc,
    time::{sleep, timeout},
};

pub use self::item::{Item, Metadata};
use super::{Cluster, Detail, Failure, Resource, client::parse, request::Collection};
use crate::model::Reason;

const PAGE_BYTES: usize = 512 * 1024;
const SMALLEST_PAGE: u32 = 4;
const LARGEST_PAGE: u32 = 500;
/// The server ends each watch after this time.
const WATCH_SECONDS: u32 = 290;
const OPEN_DEADLINE: Duration = Duration::from_secs(30);
/// A watch that is silent for longer than it may last has lost its connection.
const SILENCE_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
const PAUSE_WHEN_FORBIDDEN: Duration = Duration::from_secs(5);

#[derive(Debug)]
pub enum WatchEvent {
    /// A list begins. What it does not bring no longer exists.
    ListStarted,
    ListEnded,
    /// The object was listed, added or modified.
    Present(Item),
    Deleted(Item),
    /// We may not list this kind. It is tried again.
    Forbidden,
}

pub struct Watch<T> {
    /// Goes out with each event, so that several watches can share a channel.
    pub tag: T,
    pub resource: Resource,
    /// Empty for all.
    pub namespace: String,
    pub selector: Option<String>,
    pub detail: Detail,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
    items: Option<Vec<Item>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    continue_token: String,
}

/// One line of a watch.
#[derive(Deserialize)]
struct Line<'b> {
    #[serde(rename = "type")]
    type_: &'b str,
    #[serde(borrow)]
    object: &'b RawValue,
}

impl<T: Copy> Watch<T> {
    /// Lists, and then watches from the list's version. It lists again when the server no longer has that version.
    /// Runs until the receiver is dropped.
    pub async fn run(self, cluster: Cluster, events: mpsc::Sender<(T, WatchEvent)>) {
        let collection = Collection::new(self.resource, &self.namespace);
        let mut watcher = Watcher { watch: self, collection, cluster, events, version: None, last_problem: None };
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(2))
            .with_jitter()
            .without_max_times();
        let mut pauses = backoff.build();
        while !watcher.events.is_closed() {
            let result = match watcher.version.clone() {
                None => watcher.list().await,
                Some(version) => watcher.follow(&version).await,
            };
            match result {
                Ok(()) => {
                    pauses = backoff.build();
                    watcher.last_problem = None;
                }
                Err(failure) => watcher.recover(failure).await,
            }
            sleep(pauses.next().unwrap_or_default()).await;
        }
    }
}

/// A [`Watch`] that is running.
struct Watcher<T> {
    watch: Watch<T>,
    collection: Collection,
    cluster: Cluster,
    events: mpsc::Sender<(T, WatchEvent)>,
    /// The last version seen. `None` if a list is needed.
    version: Option<String>,
    /// A problem that lasts is logged only once.
    last_problem: Option<String>,
}

impl<T: Copy> Watcher<T> {
    async fn emit(&self, event: WatchEvent) {
        // If the receiver is gone, `run` ends after this request.
        self.events.send((self.watch.tag, event)).await.ok();
    }

    async fn list(&mut self) -> Result<(), Failure> {
        let mut params = ListParams { label_selector: self.watch.selector.clone(), ..ListParams::default() };
        let mut limit = SMALLEST_PAGE;
        loop {
            params.limit = Some(limit);
            let body = self.cluster.bytes(self.collection.list(&params, self.watch.detail)).await?;
            let Page { metadata, items } = parse(&body)?;
            let items = items.unwrap_or_default();
            limit = next_limit(limit, items.len(), body.len());
            drop(body);

            if params.continue_token.is_none() {
                self.emit(WatchEvent::ListStarted).await;
            }
            for item in items {
                self.emit(WatchEvent::Present(item)).await;
            }
            if metadata.continue_token.is_empty() {
                self.emit(WatchEvent::ListEnded).await;
                self.version = Some(metadata.resource_version);
                return Ok(());
            }
            params.continue_token = Some(metadata.continue_token);
        }
    }

    /// Follows one watch until the server ends it.
    async fn follow(&mut self, version: &str) -> Result<(), Failure> {
        let params = WatchParams {
            label_selector: self.watch.selector.clone(),
            timeout: Some(WATCH_SECONDS),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request = self.collection.watch(&params, version, self.watch.detail);
        let broken = || Failure::Unavailable("the connection broke".into());
        let mut body = timeout(OPEN_DEADLINE, self.cluster.open(request)).await.map_err(|_| broken())??;
        let mut line = Vec::new();
        while let Some(frame) = timeout(SILENCE_DEADLINE, body.frame()).await.map_err(|_| broken())? {
            let Ok(data) = frame.map_err(|_| broken())?.into_data() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    // The buffer is not reused, so that one large object does not keep its memory for ever.
                    self.handle_line(&std::mem::take(&mut line)).await?;
                }
            }
        }
        Ok(())
    }

    async fn handle_line(&mut self, line: &[u8]) -> Result<(), Failure> {
        let Line { type_, object } = parse(line)?;
        if type_ == "ERROR" {
            // Whatever it says, a new list is safe. It is how a version from before a restore of etcd ends, too.
            return Err(Failure::Conflict);
        }
        let item: Item = parse(object.get().as_bytes())?;
        self.version = Some(item.metadata.resource_version.clone());
        match type_ {
            "BOOKMARK" => {}
            "DELETED" => self.emit(WatchEvent::Deleted(item)).await,
            _ => self.emit(WatchEvent::Present(item)).await,
        }
        Ok(())
    }

    /// Decides where to go on after a failure. Unless it forgets the version, the watch resumes from there.
    async fn recover(&mut self, failure: Failure) {
        match &failure {
            // The version or the continue token has expired, which is routine.
            Failure::Conflict => self.version = None,
            Failure::Refused(fault) if fault.reason == Reason::Forbidden => {
                self.version = None;
                self.emit(WatchEvent::Forbidden).await;
                self.warn(failure.to_string());
                sleep(PAUSE_WHEN_FORBIDDEN).await;
            }
            Failure::NotFound => self.warn("the cluster does not serve it; install the CRDs".into()),
            Failure::Refused(_) | Failure::Unavailable(_) => self.warn(failure.to_string()),
        }
    }

    fn warn(&mut self, problem: String) {
        if self.last_problem.as_ref() != Some(&problem) {
            tracing::warn!(resource = self.watch.resource.plural, "cannot watch: {problem}");
        }
        self.last_problem = Some(problem);
    }
}

/// How many items to ask for next: as many as fit in [`PAGE_BYTES`] if they are like the last ones, and at most
/// twice as many as before.
fn next_limit(limit: u32, items: usize, bytes: usize) -> u32 {
    let fitting = u32::try_from(items * PAGE_BYTES / bytes.max(1)).unwrap_or(u32::MAX);
    fitting.min(limit * 2).clamp(SMALLEST_PAGE, LARGEST_PAGE)
}
