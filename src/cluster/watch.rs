//! List and watch, keeping almost nothing.
//!
//! kube's watcher decodes all metadata of a whole page, and other people's annotations and managed
//! fields can be a quarter of a megabyte an object. This one skips them, and sizes pages by bytes.

use std::{fmt, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use http_body_util::BodyExt;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;
use tokio::{sync::mpsc, time::timeout};

use super::api::{Call, Cluster, Failure, JSON, METADATA, Resource, escape, parse};
use crate::{api::GROUP, model::Reason};

const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const PAGE_BYTES: usize = 512 * 1024;
const PAGE_ITEMS: std::ops::RangeInclusive<usize> = 4..=500;
const WATCH_SECONDS: u64 = 290;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Item {
    pub metadata: Metadata,
    pub spec: Option<Box<RawValue>>,
    pub status: Option<Box<RawValue>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub deletion_timestamp: Option<IgnoredAny>,
    pub owner_references: Vec<IgnoredAny>,
    pub annotations: OurAnnotations,
    #[serde(rename = "continue")]
    next_page: String,
}

/// The annotations under our own domain.
#[derive(Debug, Default)]
pub struct OurAnnotations(pub Vec<(String, String)>);

impl<'de> Deserialize<'de> for OurAnnotations {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for OurAnnotations {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            match key.split_once('/').is_some_and(|(domain, _)| domain.ends_with(GROUP)) {
                true => self.0.push((key, map.next_value()?)),
                false => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(self)
    }
}

#[derive(Debug)]
pub enum Sight {
    /// A list begins. What it does not bring no longer exists.
    Listing,
    Listed,
    Present(Item),
    Gone(Item),
    /// We may not list this kind. It is tried again.
    Forbidden,
}

pub struct Watch<T> {
    /// Goes out with each sight.
    pub tag: T,
    pub resource: Resource,
    /// Empty for all.
    pub namespace: String,
    pub selector: String,
    /// With spec and status, and not only metadata.
    pub whole: bool,
}

#[derive(Deserialize)]
struct Page {
    metadata: Metadata,
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Line<'b> {
    #[serde(rename = "type")]
    type_: &'b str,
    #[serde(borrow)]
    object: &'b RawValue,
}

impl<T: Copy> Watch<T> {
    /// Runs until the receiver is dropped.
    pub async fn run(self, cluster: Cluster, sights: mpsc::Sender<(T, Sight)>) {
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_delay(Duration::from_secs(2));
        let pauses = pauses.with_jitter().without_max_times();
        let (mut version, mut backoff, mut last_problem) = (None, pauses.build(), String::new());
        while !sights.is_closed() {
            let result = match &mut version {
                None => self.list(&cluster, &sights).await.map(|listed| version = Some(listed)),
                Some(version) => self.follow(&cluster, &sights, version).await,
            };
            let mut pause = Duration::ZERO;
            match result {
                Ok(()) => (backoff, last_problem) = (pauses.build(), String::new()),
                Err(Failure::Conflict) => version = None,
                Err(problem) => {
                    if matches!(&problem, Failure::Refused(fault) if fault.reason == Reason::Forbidden) {
                        (version, pause) = (None, Duration::from_secs(5));
                        _ = sights.send((self.tag, Sight::Forbidden)).await;
                    }
                    let text = match problem {
                        Failure::NotFound => "the cluster does not serve it; install the CRDs".into(),
                        other => other.to_string(),
                    };
                    if text != last_problem {
                        tracing::warn!(resource = self.resource.plural, "cannot watch: {text}");
                    }
                    last_problem = text;
                }
            }
            tokio::time::sleep(pause + backoff.next().unwrap_or_default()).await;
        }
    }

    fn call(&self, query: &str, metadata: &'static str) -> Call {
        let query = format!("?labelSelector={}&{query}", escape(&self.selector));
        Call::get(self.resource, &self.namespace, "").then(&query).accept(if self.whole { JSON } else { metadata })
    }

    async fn list(&self, cluster: &Cluster, sights: &mpsc::Sender<(T, Sight)>) -> Result<String, Failure> {
        let (mut limit, mut next_page) = (*PAGE_ITEMS.start(), String::new());
        loop {
            let body = cluster
                .bytes(self.call(&format!("limit={limit}&continue={}", escape(&next_page)), METADATA_LIST))
                .await?;
            let Page { metadata, items } = parse(&body)?;
            let items = items.unwrap_or_default();
            let fitting = items.len() * PAGE_BYTES / body.len().max(1);
            limit = fitting.min(limit * 2).clamp(*PAGE_ITEMS.start(), *PAGE_ITEMS.end());
            drop(body);
            let first = next_page.is_empty().then_some(Sight::Listing);
            let last = metadata.next_page.is_empty().then_some(Sight::Listed);
            for sight in first.into_iter().chain(items.into_iter().map(Sight::Present)).chain(last) {
                _ = sights.send((self.tag, sight)).await;
            }
            if metadata.next_page.is_empty() {
                return Ok(metadata.resource_version);
            }
            next_page = metadata.next_page;
        }
    }

    /// Follows one watch to its end, and keeps `version` at the last one seen.
    async fn follow(
        &self,
        cluster: &Cluster,
        sights: &mpsc::Sender<(T, Sight)>,
        version: &mut String,
    ) -> Result<(), Failure> {
        let query = format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={WATCH_SECONDS}&resourceVersion={}",
            escape(version)
        );
        let broken = || Failure::Unavailable("the connection broke".into());
        let mut body = timeout(Duration::from_secs(30), cluster.open(self.call(&query, METADATA)))
            .await
            .map_err(|_| broken())??;
        let mut buffer = Vec::new();
        // The server sends a bookmark about every minute, and ends the watch itself.
        while let Some(frame) =
            timeout(Duration::from_secs(WATCH_SECONDS + 10), body.frame()).await.map_err(|_| broken())?
        {
            let Ok(data) = frame.map_err(|_| broken())?.into_data() else { continue };
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                buffer.extend_from_slice(piece);
                if !piece.ends_with(b"\n") {
                    continue;
                }
                let line = std::mem::take(&mut buffer);
                let Line { type_, object } = parse(&line)?;
                let object = object.get().as_bytes();
                if type_ == "ERROR" {
                    // Whatever it says, a new list is safe. It is how a version from before a restore of etcd ends, too.
                    return Err(Failure::Conflict);
                }
                let item: Item = parse(object)?;
                version.clone_from(&item.metadata.resource_version);
                match type_ {
                    "BOOKMARK" => {}
                    "DELETED" => _ = sights.send((self.tag, Sight::Gone(item))).await,
                    _ => _ = sights.send((self.tag, Sight::Present(item))).await,
                }
            }
        }
        Ok(())
    }
}
