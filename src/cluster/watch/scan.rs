//! A list that no watch follows.

use kube::api::ListParams;

use super::{Item, list::next_limit, page::PageParser};
use crate::cluster::{Cluster, Detail, Failure, Resource, client::LONGEST_SILENCE, request::Collection};

const FIRST_PAGE: u32 = 64;

impl Cluster {
    /// Gives each object of a kind to `visit` as it arrives. They are all as they were at one moment after this call.
    pub(in crate::cluster) async fn scan(
        &self,
        resource: Resource,
        detail: Detail,
        mut visit: impl FnMut(Item),
    ) -> Result<(), Failure> {
        let (collection, mut params, mut limit) = (Collection::new(resource, ""), ListParams::default(), FIRST_PAGE);
        loop {
            params.limit = Some(limit);
            let mut body = self.open(collection.list(&params, detail)).await?;
            let (mut parser, mut items, mut bytes) = (PageParser::default(), 0, 0);
            while let Some(chunk) = self.chunk(&mut body, LONGEST_SILENCE).await? {
                bytes += chunk.len();
                let mut rest = &*chunk;
                while let Some(item) = parser.next_item(&mut rest)? {
                    items += 1;
                    visit(item);
                }
            }
            let token = parser.finish()?.continue_token;
            if token.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(token);
            limit = next_limit(limit, items, bytes);
        }
    }
}
