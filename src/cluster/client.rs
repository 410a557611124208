//! Sending one request, with a deadline.

use std::time::Duration;

use bytes::Bytes;
use http::header;
use http_body_util::BodyExt;
use kube::client::Body;
use serde::{Deserialize, de::DeserializeOwned};
use tracing::{Instrument, field::Empty, info_span};

use super::{Failure, failure, request::Request};

/// Longer than the 30 s that an admission webhook may take, so that its name reaches the condition.
const DEADLINE: Duration = Duration::from_secs(40);

#[derive(Clone)]
pub struct Cluster {
    pub(super) client: kube::Client,
}

impl Cluster {
    pub fn connect(mut config: kube::Config) -> Result<Self, kube::Error> {
        // A write that is sent again minutes later is the late write that marks exist to stop.
        config.default_retry = false;
        config.connect_timeout = Some(Duration::from_secs(10));
        let agent = concat!("secretsource/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, header::HeaderValue::from_static(agent)));
        Ok(Self { client: config.try_into()? })
    }

    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// The body of a successful reply, still to be read. The caller sets the deadline.
    pub(super) async fn open(&self, request: Request) -> Result<Body, Failure> {
        self.exchange(request.http?).await
    }

    /// The whole body of a successful reply.
    pub(super) async fn bytes(&self, request: Request) -> Result<Bytes, Failure> {
        let http = request.http?;
        let name = format!("{} {}", http.method(), request.plural);
        let span = info_span!("kubernetes", otel.name = name, otel.kind = "client", otel.status_code = Empty);
        let reply = async { collect(self.exchange(http).await?).await };
        let result = tokio::time::timeout(DEADLINE, reply).instrument(span.clone()).await;
        let result =
            result.unwrap_or_else(|_| Err(Failure::Unavailable("the API server did not answer in time".into())));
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

    /// kube's own `request` methods are not used, because their errors quote the reply.
    async fn exchange(&self, request: http::Request<Vec<u8>>) -> Result<Body, Failure> {
        let request = request.map(|body| if body.is_empty() { Body::empty() } else { Body::from(body) });
        let response = self.client.send(request).await.map_err(failure::from_transport)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        Err(failure::from_reply(status.as_u16(), &collect(response.into_body()).await?))
    }
}

async fn collect(body: Body) -> Result<Bytes, Failure> {
    Ok(body.collect().await.map_err(failure::from_transport)?.to_bytes())
}

/// The parser's own message may quote a value, so it is dropped.
pub(super) fn parse<'b, T: Deserialize<'b>>(body: &'b [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure::Unavailable("the API server's reply cannot be parsed".into()))
}
