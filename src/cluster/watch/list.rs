//! One list, page by page.

use kube::api::ListParams;
use tokio::time::Instant;

use super::{
    Interruption, WatchEvent, Watcher,
    page::{PageMetadata, PageParser},
};
use crate::cluster::{Failure, client::LONGEST_SILENCE};

/// Our memory does not depend on a page's size, but the API server's does.
pub(super) const PAGE_BYTES: usize = 512 * 1024;
const SMALLEST_PAGE: u32 = 4;
const LARGEST_PAGE: u32 = 500;

struct Page {
    metadata: PageMetadata,
    items: usize,
    bytes: usize,
}

impl<T: Copy> Watcher<T> {
    pub(super) async fn list(&mut self) -> Result<(), Interruption> {
        let mut params = ListParams { label_selector: self.watch.selector.clone(), ..ListParams::default() };
        let mut limit = SMALLEST_PAGE;
        loop {
            params.limit = Some(limit);
            let asked = Instant::now();
            let Page { metadata, items, bytes } = self.read_page(&params).await?;
            if params.continue_token.is_none() {
                self.history.check(&metadata.resource_version)?;
            }
            // Where lists work and watches do not, the lists must not hide that. But the time that a long list
            // takes does not count against the watch that follows it.
            if self.is_on_trial {
                self.view.extend(asked.elapsed());
            } else {
                self.view.confirm();
            }
            if metadata.continue_token.is_empty() {
                self.emit(WatchEvent::ListEnded { version: metadata.resource_version.clone() }).await;
                self.version = Some(metadata.resource_version);
                return Ok(());
            }
            params.continue_token = Some(metadata.continue_token);
            limit = next_limit(limit, items, bytes);
        }
    }

    /// Passes each item on as soon as it has arrived.
    async fn read_page(&self, params: &ListParams) -> Result<Page, Failure> {
        let mut body = self.cluster.open(self.collection.list(params, self.watch.detail)).await?;
        if params.continue_token.is_none() {
            self.emit(WatchEvent::ListStarted).await;
        }
        let (mut parser, mut items, mut bytes) = (PageParser::default(), 0, 0);
        while let Some(chunk) = self.cluster.chunk(&mut body, LONGEST_SILENCE).await? {
            bytes += chunk.len();
            let mut rest = &*chunk;
            while let Some(item) = parser.next_item(&mut rest)? {
                items += 1;
                self.emit(WatchEvent::Present(item)).await;
            }
        }
        Ok(Page { metadata: parser.finish()?, items, bytes })
    }
}

/// How many items to ask for next: as many as fit in [`PAGE_BYTES`] if they are like the last ones, and at most
/// twice as many as before.
pub(super) fn next_limit(limit: u32, items: usize, bytes: usize) -> u32 {
    let fitting = u32::try_from(items * PAGE_BYTES / bytes.max(1)).unwrap_or(u32::MAX);
    fitting.min(limit * 2).clamp(SMALLEST_PAGE, LARGEST_PAGE)
}
