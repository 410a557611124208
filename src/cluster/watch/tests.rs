use serde_json::{Value, json};

use super::*;
use crate::{
    cluster::fake::{Exchange, FakeServer, expired, soon},
    model::Kind,
};

/// A watch of Secrets that runs against a fake server.
struct Rig {
    server: FakeServer,
    events: mpsc::Receiver<((), WatchEvent)>,
}

fn secret(name: &str, version: &str) -> Value {
    json!({"metadata": {"namespace": "apps", "name": name, "resourceVersion": version}})
}

fn page(version: &str, token: &str, items: &[Value]) -> Value {
    json!({"metadata": {"resourceVersion": version, "continue": token}, "items": items})
}

impl Rig {
    fn start() -> Self {
        let (server, cluster) = FakeServer::start();
        let (sender, events) = mpsc::channel(64);
        let watch = Watch {
            tag: (),
            resource: Resource::of(Kind::Secret),
            namespace: "apps".into(),
            selector: Some("shard=blue".into()),
            detail: Detail::Metadata,
        };
        tokio::spawn(watch.run(cluster, sender));
        Self { server, events }
    }

    /// Starts with a list that brings the Secret `a` and has version 10.
    async fn listed() -> Self {
        let mut rig = Self::start();
        rig.list_request(None).await.reply(200, &page("10", "", &[secret("a", "9")]));
        rig.expect(&["list started", "present a", "list ended"]).await;
        rig
    }

    async fn request(&mut self) -> Exchange {
        let exchange = self.server.next().await;
        assert_eq!(exchange.line(), "GET /api/v1/namespaces/apps/secrets");
        assert_eq!(exchange.parameter("labelSelector"), Some("shard%3Dblue"));
        assert!(exchange.request.headers["accept"].to_str().unwrap().contains("as=PartialObjectMetadata"));
        exchange
    }

    async fn list_request(&mut self, token: Option<&str>) -> Exchange {
        let exchange = self.request().await;
        assert_eq!(exchange.parameter("watch"), None);
        assert_eq!(exchange.parameter("resourceVersion"), None, "a list must not come from a cache that lags");
        assert_eq!(exchange.parameter("continue"), token);
        exchange
    }

    async fn watch_request(&mut self, version: &str) -> Exchange {
        let exchange = self.request().await;
        assert_eq!(exchange.parameter("watch"), Some("true"));
        assert_eq!(exchange.parameter("allowWatchBookmarks"), Some("true"));
        assert_eq!(exchange.parameter("resourceVersion"), Some(version));
        exchange
    }

    async fn expect(&mut self, expected: &[&str]) {
        for expected in expected {
            let event = match soon(self.events.recv()).await.unwrap().1 {
                WatchEvent::ListStarted => "list started".into(),
                WatchEvent::ListEnded => "list ended".into(),
                WatchEvent::Present(item) => format!("present {}", item.metadata.name),
                WatchEvent::Deleted(item) => format!("deleted {}", item.metadata.name),
                WatchEvent::Forbidden => "forbidden".into(),
            };
            assert_eq!(event, *expected);
        }
    }

    async fn expect_relist(&mut self) {
        self.list_request(None).await.reply(200, &page("30", "", &[secret("b", "28")]));
        self.expect(&["list started", "present b", "list ended"]).await;
        self.watch_request("30").await;
    }
}

#[tokio::test]
async fn a_list_comes_in_growing_pages_and_the_watch_starts_at_its_version() {
    let mut rig = Rig::start();
    let first = rig.list_request(None).await;
    assert_eq!(first.parameter("limit"), Some("4"));
    first.reply(200, &page("10", "more", &[secret("a", "1")]));
    let second = rig.list_request(Some("more")).await;
    assert_eq!(second.parameter("limit"), Some("8"));
    second.reply(200, &page("10", "", &[secret("b", "2")]));
    rig.expect(&["list started", "present a", "present b", "list ended"]).await;
    rig.watch_request("10").await;
}

#[tokio::test]
async fn a_watch_that_ends_resumes_from_its_last_event_or_bookmark() {
    let mut rig = Rig::listed().await;
    let events = [("ADDED", secret("b", "11")), ("BOOKMARK", secret("", "12")), ("DELETED", secret("a", "13"))];
    rig.watch_request("10").await.reply_with_events(&events);
    rig.expect(&["present b", "deleted a"]).await;
    rig.watch_request("13").await.reply_with_events(&[("BOOKMARK", secret("", "20"))]);
    rig.watch_request("20").await;
}

#[tokio::test]
async fn an_outage_resumes_the_watch_without_a_list() {
    let mut rig = Rig::listed().await;
    rig.watch_request("10").await.reply(503, &json!({}));
    rig.watch_request("10").await;
}

#[tokio::test]
async fn status_410_leads_to_a_new_list() {
    let mut rig = Rig::listed().await;
    rig.watch_request("10").await.reply(410, &expired());
    rig.expect_relist().await;
}

#[tokio::test]
async fn an_error_event_leads_to_a_new_list() {
    let mut rig = Rig::listed().await;
    rig.watch_request("10").await.reply_with_events(&[("MODIFIED", secret("a", "11")), ("ERROR", expired())]);
    rig.expect(&["present a"]).await;
    rig.expect_relist().await;
}

#[tokio::test]
async fn a_list_whose_token_expires_starts_again_and_does_not_count_as_complete() {
    let mut rig = Rig::start();
    rig.list_request(None).await.reply(200, &page("10", "more", &[secret("a", "1")]));
    rig.list_request(Some("more")).await.reply(410, &expired());
    rig.expect(&["list started", "present a"]).await;
    rig.expect_relist().await;
}

#[tokio::test]
async fn a_forbidden_list_is_reported() {
    let mut rig = Rig::start();
    rig.list_request(None).await.reply(403, &json!({}));
    rig.expect(&["forbidden"]).await;
}

#[test]
fn pages_are_sized_by_bytes() {
    let cases = [
        ("small items double the page", 4, 4, 1_000, 8),
        ("up to a limit", 400, 400, 100_000, 500),
        ("large items shrink it", 100, 100, 2 * PAGE_BYTES, 50),
        ("down to a limit", 8, 8, 8 * PAGE_BYTES, 4),
        ("an empty page", 8, 0, 0, 4),
    ];
    for (case, limit, items, bytes, expected) in cases {
        assert_eq!(next_limit(limit, items, bytes), expected, "{case}");
    }
}

#[test]
fn only_marks_and_requests_are_kept_of_the_annotations() {
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "large",
        "mark.secretsource.dev/1": "mark",
        "notsecretsource.dev/rotate": "lookalike",
        "secretsource.dev/rotate": "request",
    });
    let metadata: Metadata = serde_json::from_value(json!({"annotations": annotations})).unwrap();
    let values: Vec<_> = metadata.annotations.0.iter().map(|(_, value)| value).collect();
    assert_eq!(values, ["mark", "request"]);
}
