use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    list::{PAGE_BYTES, next_limit},
    *,
};
use crate::{
    cluster::fake::{Exchange, FakeServer, expired, soon},
    model::Kind,
};

/// A watch of Secrets that runs against a fake server.
struct Rig {
    server: FakeServer,
    cluster: Cluster,
    events: mpsc::Receiver<((), WatchEvent)>,
}

fn secret(name: &str, version: &str) -> Value {
    json!({"metadata": {"namespace": "apps", "name": name, "resourceVersion": version}})
}

fn page(version: &str, token: &str, items: &[Value]) -> Value {
    json!({"metadata": {"resourceVersion": version, "continue": token}, "items": items})
}

fn secrets(need: Need) -> Watch<()> {
    Watch {
        tag: (),
        resource: Resource::of(Kind::Secret),
        namespace: "apps".into(),
        selector: Some("shard=blue".into()),
        detail: Detail::Metadata,
        need,
    }
}

impl Rig {
    fn start() -> Self {
        Self::needed(Need::Optional)
    }

    fn needed(need: Need) -> Self {
        let (server, cluster) = FakeServer::start();
        let (sender, events) = mpsc::channel(64);
        tokio::spawn(secrets(need).run(cluster.clone(), sender));
        Self { server, cluster, events }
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
                WatchEvent::ListEnded { .. } => "list ended".into(),
                WatchEvent::Present(item) => format!("present {}", item.metadata.name),
                WatchEvent::Deleted(item) => format!("deleted {}", item.metadata.name),
                WatchEvent::Bookmark(version) => format!("bookmark {version}"),
                WatchEvent::Forbidden => "forbidden".into(),
                WatchEvent::Absent => "absent".into(),
            };
            assert_eq!(event, *expected);
        }
    }

    /// The two requests that an essential watch makes at once: the watch, and the check of the storage's version.
    async fn watch_and_check(&mut self) -> (Exchange, Exchange) {
        let (watch, check) = (self.server.next().await, self.server.next().await);
        let (watch, check) = if watch.parameter("watch").is_some() { (watch, check) } else { (check, watch) };
        assert_eq!(watch.parameter("watch"), Some("true"));
        assert!(check.parameter("fieldSelector").unwrap().starts_with("metadata.name"));
        assert_eq!(check.parameter("resourceVersion"), None, "it must not come from a cache that lags");
        (watch, check)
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
    rig.expect(&["present b", "bookmark 12", "deleted a"]).await;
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

#[tokio::test]
async fn an_absent_kind_is_reported_and_asked_for_ever_less_often() {
    let mut rig = Rig::start();
    let mut request = rig.list_request(None).await;
    for seconds in [1, 2] {
        let earliest = Instant::now() + Duration::from_secs(seconds);
        request.reply(404, &json!({}));
        rig.expect(&["absent"]).await;
        request = rig.list_request(None).await;
        assert!(Instant::now() >= earliest);
    }
}

#[tokio::test]
async fn a_lost_connection_leads_to_a_new_list_and_one_short_watch() {
    let mut rig = Rig::listed().await;
    drop(rig.watch_request("10").await);
    rig.list_request(None).await.reply(200, &page("30", "", &[]));
    let trial = rig.watch_request("30").await;
    assert_eq!(trial.parameter("timeoutSeconds"), Some("2"));
    trial.reply_with_events(&[("BOOKMARK", secret("", "31"))]);
    assert_eq!(rig.watch_request("31").await.parameter("timeoutSeconds"), Some("10"));
}

#[tokio::test]
async fn a_throttled_page_and_a_throttled_watch_go_on_from_where_they_were() {
    let mut rig = Rig::start();
    rig.list_request(None).await.reply(200, &page("10", "more", &[secret("a", "1")]));
    let earliest = Instant::now() + Duration::from_secs(2);
    rig.list_request(Some("more")).await.throttle(1);
    rig.list_request(Some("more")).await.reply(200, &page("10", "", &[]));
    rig.watch_request("10").await.throttle(1);
    rig.watch_request("10").await;
    assert!(Instant::now() >= earliest);
    rig.expect(&["list started", "present a", "list ended"]).await;
}

#[tokio::test]
async fn a_list_below_the_last_event_reports_a_restore() {
    let mut rig = Rig::listed().await;
    let cluster = rig.cluster.clone();
    let serve = async {
        rig.watch_request("10").await.reply_with_events(&[("BOOKMARK", secret("", "40")), ("ERROR", expired())]);
        rig.list_request(None).await.reply(200, &page("20", "", &[]));
        rig.expect(&["bookmark 40", "list started"]).await;
        rig.expect_relist().await;
    };
    tokio::join!(soon(cluster.restored()), serve);
}

#[tokio::test]
async fn a_storage_below_its_last_version_reports_a_restore_while_the_watch_is_open() {
    let mut rig = Rig::needed(Need::Essential);
    rig.list_request(None).await.reply(200, &page("10", "", &[]));
    let (watch, check) = rig.watch_and_check().await;
    // An event that overtakes the check is no sign of a restore.
    watch.reply_with_events(&[("ADDED", secret("a", "60"))]);
    rig.expect(&["list started", "list ended", "present a"]).await;
    check.reply(200, &page("50", "", &[]));

    let (watch, check) = rig.watch_and_check().await;
    assert_eq!(watch.parameter("resourceVersion"), Some("60"));
    check.reply(200, &page("59", "", &[]));
    soon(rig.cluster.restored()).await;
    rig.list_request(None).await;
}

#[tokio::test]
async fn only_a_watch_that_is_served_beside_a_storage_that_answers_confirms_the_view() {
    let bookmark = [("BOOKMARK", secret("", "11"))];
    let cases =
        [("both", &bookmark[..], 200, true), ("no storage", &bookmark, 500, false), ("no watch", &[], 200, false)];
    for (case, events, status, is_confirmed) in cases {
        let (server, cluster) = FakeServer::start();
        let (sender, receiver) = mpsc::channel(1);
        let mut watcher = Watcher::new(secrets(Need::Essential), cluster.clone(), sender);
        let mut rig = Rig { server, cluster, events: receiver };
        watcher.view.lose();
        let serve = async {
            let (watch, check) = rig.watch_and_check().await;
            check.reply(status, &page("11", "", &[]));
            watch.reply_with_events(events);
        };
        let (result, ()) = tokio::join!(watcher.follow_and_confirm("10"), serve);
        assert_eq!(result.is_ok(), !events.is_empty(), "{case}");
        assert_eq!(rig.cluster.visibility().sees_essentials(Instant::now()), is_confirmed, "{case}");
    }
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
