//! Listing the objects of one namespace, a page at a time.

use kube::api::ListParams;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Cluster, Failure,
    client::parse,
    request::{Collection, Detail},
    watch::PageMetadata,
};

const OBJECTS_IN_A_PAGE: u32 = 50;

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Option<Vec<T>>,
}

pub(super) struct Listing {
    pub collection: Collection,
    pub params: ListParams,
    pub detail: Detail,
    /// A page with more bytes is asked for again with fewer objects.
    pub longest_page: usize,
    /// One object with more bytes ends the listing as over budget.
    pub longest_object: usize,
}

impl Cluster {
    /// Gives each object to `visit`, until that fails.
    pub(super) async fn visit<T: DeserializeOwned>(
        &self,
        listing: Listing,
        mut visit: impl FnMut(T) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Listing { collection, mut params, detail, longest_page, longest_object } = listing;
        let mut limit = OBJECTS_IN_A_PAGE;
        loop {
            params.limit = Some(limit);
            let longest = if limit == 1 { longest_object } else { longest_page };
            let page: Page<T> = match self.bytes_up_to(collection.list(&params, detail), longest).await {
                Ok(body) => parse(&body)?,
                Err(failure) if failure.is_over_budget() && limit > 1 => {
                    limit = limit.div_ceil(4);
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            for object in page.items.unwrap_or_default() {
                visit(object)?;
            }
            if page.metadata.continue_token.is_empty() {
                return Ok(());
            }
            params.continue_token = Some(page.metadata.continue_token);
        }
    }
}
