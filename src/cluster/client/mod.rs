//! Sending one request: with a deadline, again if its connection may be dead, and not before the server allows it.

mod connection;
#[cfg(test)]
mod tests;
mod throttle;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use http::{Response, StatusCode};
use kube::client::Body;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};
use tracing::{Instrument, field::Empty, info_span};

pub(super) use self::connection::{Connections, Lost};
use self::throttle::Throttle;
use super::{Failure, failure, request::Request};
use crate::{
    model::{Allowance, OverBudget},
    telemetry::Visibility,
};

/// Longer than the 30 s that an admission webhook may take, so that its name reaches the condition.
const DEADLINE: Duration = Duration::from_secs(40);
/// After this long without a byte, a connection is taken for dead. It is more than the 10 s that an admission webhook
/// gets by default.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(12);

#[derive(Clone)]
pub struct Cluster(Arc<Shared>);

struct Shared {
    connections: Connections,
    throttle: Throttle,
    visibility: Visibility,
    restores: Notify,
}

impl Cluster {
    pub fn connect(config: kube::Config) -> Result<Self, kube::Error> {
        Connections::new(config).map(Self::over)
    }

    pub(super) fn over(connections: Connections) -> Self {
        let (throttle, visibility) = (Throttle::default(), Visibility::default());
        Self(Arc::new(Shared { connections, throttle, visibility, restores: Notify::new() }))
    }

    /// A client for kube's typed API. Its requests share our connections, and wait and are repeated as ours are.
    pub fn client(&self) -> kube::Client {
        let cluster = self.clone();
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let cluster = cluster.clone();
            async move {
                let (head, body) = request.into_parts();
                let body = body.collect_bytes().await.map_err(failure::from_transport)?;
                cluster.exchange(&http::Request::from_parts(head, body)).await
            }
        });
        kube::Client::new(service, "default")
    }

    /// Which of the watches on this cluster are current.
    pub fn visibility(&self) -> &Visibility {
        &self.0.visibility
    }

    /// Waits until a watch finds that resource versions have gone back. Only a restore of etcd does that.
    pub async fn restored(&self) {
        self.0.restores.notified().await;
    }

    pub(super) fn report_restore(&self) {
        self.0.restores.notify_waiters();
    }

    /// Gives up the idle connections, so that the next requests open new ones.
    pub fn reconnect(&self) {
        self.0.connections.reconnect();
    }

    /// The body of a successful reply, still to be read with [`Self::chunk`].
    pub(super) async fn open(&self, request: Request) -> Result<Body, Failure> {
        self.body_if_successful(self.response(request).await?).await
    }

    /// The reply, whatever its status.
    pub(super) async fn response(&self, request: Request) -> Result<Response<Body>, Failure> {
        self.exchange(&request.http?.map(Bytes::from)).await
    }

    /// The whole body of a successful reply.
    pub(super) async fn bytes(&self, request: Request) -> Result<Bytes, Failure> {
        self.bytes_up_to(request, usize::MAX).await
    }

    /// The same, unless receiving it or parsing it would take more than `allowance`.
    pub(super) async fn bytes_within(&self, request: Request, allowance: Allowance) -> Result<Bytes, Failure> {
        let body = self.bytes_up_to(request, allowance.longest_reply()).await?;
        allowance.check_parse(&body)?;
        Ok(body)
    }

    /// The same, unless it has more than `longest` bytes.
    pub(super) async fn bytes_up_to(&self, request: Request, longest: usize) -> Result<Bytes, Failure> {
        let method = request.http.as_ref().map_or("", |http| http.method().as_str());
        let name = format!("{method} {}", request.plural);
        let span = info_span!("kubernetes", otel.name = name, otel.kind = "client", otel.status_code = Empty);
        let reply = async { self.collect_up_to(self.open(request).await?, longest).await };
        let result = reply.instrument(span.clone()).await;
        if matches!(result, Err(Failure::Refused(_) | Failure::Unavailable(_))) {
            span.record("otel.status_code", "error");
        }
        result
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: Request) -> Result<T, Failure> {
        parse(&self.bytes(request).await?)
    }

    /// `None` if it does not exist.
    pub(super) async fn find<T: DeserializeOwned>(&self, request: Request) -> Result<Option<T>, Failure> {
        match self.send(request).await {
            Err(Failure::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends a request until there is an answer to act on.
    ///
    /// A pooled connection that has died looks like a slow server. So a request that meets silence is sent once more,
    /// on a new connection and with the whole deadline. A write may then arrive twice. The second one fails, since it
    /// is a create or names the version that it replaces; only an event can be recorded twice. Status 429 means that
    /// the request was not carried out, so it is repeated until the deadline. Nothing else is repeated here: a write
    /// that is sent again minutes later is the late write that marks exist to stop.
    async fn exchange(&self, request: &http::Request<Bytes>) -> Result<Response<Body>, Failure> {
        let last_start = Instant::now() + DEADLINE;
        let mut patience = LONGEST_SILENCE;
        loop {
            match self.attempt(request, patience).await {
                Err(Lost::Silent) if patience < DEADLINE => patience = DEADLINE,
                Err(lost) => return Err(lost.into()),
                Ok(response) => {
                    let is_throttled = response.status() == StatusCode::TOO_MANY_REQUESTS;
                    if !is_throttled || self.0.throttle.earliest(request.uri().path()) > last_start {
                        return Ok(response);
                    }
                    // A connection can be used again only after its reply has been read.
                    self.collect(response.into_body()).await?;
                }
            }
        }
    }

    /// Sends a request once, as soon as the server allows it, and then waits at most `patience` for the reply's head.
    pub(super) async fn attempt(
        &self,
        request: &http::Request<Bytes>,
        patience: Duration,
    ) -> Result<Response<Body>, Lost> {
        let path = request.uri().path();
        self.0.throttle.wait(path).await;
        let response = self.0.connections.send(request.clone(), patience).await?;
        self.0.throttle.observe(path, response.status(), response.headers());
        Ok(response)
    }

    /// kube's own `request` methods are not used, because their errors quote the reply.
    pub(super) async fn body_if_successful(&self, response: Response<Body>) -> Result<Body, Failure> {
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(failure::from_reply(status.as_u16(), &self.collect(response.into_body()).await?))
    }

    /// The next part of a body, or `None` at its end.
    pub(super) async fn chunk(&self, body: &mut Body, patience: Duration) -> Result<Option<Bytes>, Lost> {
        self.0.connections.chunk(body, patience).await
    }

    pub(super) async fn collect(&self, body: Body) -> Result<Bytes, Failure> {
        self.collect_up_to(body, usize::MAX).await
    }

    async fn collect_up_to(&self, mut body: Body, longest: usize) -> Result<Bytes, Failure> {
        let read = async {
            let (mut chunks, mut length) = (Vec::new(), 0);
            while let Some(chunk) = self.chunk(&mut body, LONGEST_SILENCE).await? {
                length += chunk.len();
                if length > longest {
                    return Err(OverBudget.into());
                }
                chunks.push(chunk);
            }
            Ok(Bytes::from(chunks.concat()))
        };
        timeout(DEADLINE, read).await.unwrap_or_else(|_| Err(Lost::Silent.into()))
    }
}

/// The parser's own message may quote a value, so it is dropped.
pub(super) fn parse<'b, T: Deserialize<'b>>(body: &'b [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure::Unavailable("the API server's reply cannot be parsed".into()))
}
