//! One watch, from its request to its end.

use std::{mem, time::Duration};

use bytes::Bytes;
use kube::api::WatchParams;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::{Interruption, Item, WATCH_SECONDS, WatchEvent, Watcher};
use crate::cluster::{Failure, client::parse};

/// How late the server may be in ending a watch.
const GRACE: Duration = Duration::from_secs(5);
/// A watch that ends sooner, and has brought nothing, was never served.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    InOrder,
    Early,
}

/// One line of a watch.
#[derive(Deserialize)]
struct Line<'b> {
    #[serde(rename = "type")]
    type_: &'b str,
    #[serde(borrow)]
    object: &'b RawValue,
}

/// How long a watch of so many seconds may take.
pub(super) fn deadline(seconds: u32) -> Duration {
    Duration::from_secs(seconds.into()) + GRACE
}

impl<T: Copy> Watcher<T> {
    /// Follows one watch until the server ends it, which it is asked to do after `seconds`.
    pub(super) async fn follow(&mut self, version: &str, seconds: u32) -> Result<End, Interruption> {
        let params = WatchParams {
            label_selector: self.watch.selector.clone(),
            timeout: Some(seconds),
            bookmarks: true,
            ..WatchParams::default()
        };
        let request = self.collection.watch(&params, version, self.watch.detail).http?.map(Bytes::from);
        // The server's clock starts when the request leaves its queue, and a short watch queues as long as any.
        let response = self.cluster.attempt(&request, deadline(WATCH_SECONDS)).await.map_err(Interruption::Lost)?;
        let mut body = self.cluster.body_if_successful(response).await?;

        let opened = Instant::now();
        let (mut line, mut has_brought_lines) = (Vec::new(), false);
        loop {
            // If we were slow to take the events, the rest may still be on its way.
            let patience = deadline(seconds).saturating_sub(opened.elapsed()).max(GRACE);
            let Some(chunk) = self.cluster.chunk(&mut body, patience).await.map_err(Interruption::Lost)? else { break };
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                line.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    // The buffer is not reused, so that one large object does not keep its memory for ever.
                    self.handle_line(mem::take(&mut line)).await?;
                    has_brought_lines = true;
                }
            }
        }
        Ok(if has_brought_lines || opened.elapsed() >= SHORTEST_WATCH { End::InOrder } else { End::Early })
    }

    async fn handle_line(&mut self, line: Vec<u8>) -> Result<(), Failure> {
        let Line { type_, object } = parse(&line)?;
        if type_ == "ERROR" {
            // Whatever it says, a new list is safe.
            return Err(Failure::Conflict);
        }
        let item: Item = parse(object.get().as_bytes())?;
        let version = item.metadata.resource_version.clone();
        match type_ {
            "BOOKMARK" => self.emit(WatchEvent::Bookmark(version.clone())).await,
            "DELETED" => self.emit(WatchEvent::Deleted(item)).await,
            _ => self.emit(WatchEvent::Present(item)).await,
        }
        self.history.record(&version);
        self.version = Some(version);
        Ok(())
    }
}
