//! An API server for unit tests. It runs in the process, and the test answers each request itself.

use std::{convert::Infallible, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};

use super::{Cluster, client::Connections};

type Response = http::Response<UnsyncBoxBody<Bytes, Infallible>>;

pub struct FakeServer {
    requests: mpsc::UnboundedReceiver<Exchange>,
}

/// A request that waits for its answer.
pub struct Exchange {
    pub request: http::request::Parts,
    /// `Null` if the request has none.
    pub body: Value,
    response: oneshot::Sender<Response>,
}

/// Waits for something that must happen. The deadline only turns a hang into a failure.
pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), future).await.expect("it did not happen")
}

/// The `Status` that the API server sends for a version that it no longer has.
pub fn expired() -> Value {
    json!({"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure",
           "message": "too old resource version: 10 (25)", "reason": "Expired", "code": 410})
}

impl FakeServer {
    pub fn start() -> (Self, Cluster) {
        let (sender, requests) = mpsc::unbounded_channel();
        let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
            let sender = sender.clone();
            async move {
                let (request, body) = request.into_parts();
                let body = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
                let (response, answer) = oneshot::channel();
                sender.send(Exchange { request, body, response }).map_err(|_| "the server has stopped")?;
                Ok::<_, tower::BoxError>(answer.await?)
            }
        });
        (Self { requests }, Cluster::over(Connections::without_pool(kube::Client::new(service, "default"))))
    }

    pub async fn next(&mut self) -> Exchange {
        soon(self.requests.recv()).await.expect("the client is gone")
    }

    pub fn has_requests(&self) -> bool {
        !self.requests.is_empty()
    }
}

impl Exchange {
    /// The method and the path, such as `GET /api/v1/secrets`.
    pub fn line(&self) -> String {
        format!("{} {}", self.request.method, self.request.uri.path())
    }

    /// A parameter of the query, as it was sent.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.request.uri.query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn reply(self, status: u16, body: &Value) {
        self.reply_in_frames(status, vec![body.to_string()]);
    }

    /// Answers as Priority and Fairness does when it rejects a request.
    pub fn throttle(self, seconds: u32) {
        let body = Full::from("Too many requests, please try again later.\n").boxed_unsync();
        let response = http::Response::builder().status(429).header("retry-after", seconds).body(body).unwrap();
        assert!(self.response.send(response).is_ok(), "the client no longer waits");
    }

    /// Answers a watch with these events and ends it. The frames are small, so that lines span several of them.
    pub fn reply_with_events(self, events: &[(&str, Value)]) {
        let lines: String =
            events.iter().map(|(type_, object)| format!("{}\n", json!({"type": type_, "object": object}))).collect();
        let frames = lines.as_bytes().chunks(23).map(|chunk| String::from_utf8(chunk.into()).unwrap());
        self.reply_in_frames(200, frames.collect());
    }

    fn reply_in_frames(self, status: u16, frames: Vec<String>) {
        let body = StreamBody::new(stream::iter(frames).map(|frame| Ok(Frame::data(Bytes::from(frame)))));
        let response = http::Response::builder().status(status).body(body.boxed_unsync()).unwrap();
        assert!(self.response.send(response).is_ok(), "the client no longer waits");
    }
}
