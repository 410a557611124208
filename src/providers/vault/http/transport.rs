//! Sends requests to one Vault. From the outside in: the breaker, short retries, a deadline, and redirects.

use std::{
    hash::{BuildHasher, RandomState},
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use http::{HeaderValue, Method, header};
use tracing::Instrument;
use vaultrs::api::token::requests::LookupTokenSelfRequest;
use zeroize::Zeroizing;

use super::{
    Request, Response, Settings,
    address::Address,
    failure::{Failure, MAX_RESPONSE_MIB},
};
use crate::{
    model::Fault,
    providers::breaker::{Breaker, Scope},
    telemetry::metrics,
};

const DEADLINE: Duration = Duration::from_secs(10);
const BACKEND_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 3;
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(2).with_jitter();

pub struct Transport {
    pub connection: String,
    /// The Vault namespace with a final slash. Empty for the root.
    pub namespace_prefix: String,
    address: Address,
    http: reqwest::Client,
    breaker: Breaker,
}

impl Transport {
    pub fn new(settings: Settings) -> Result<Self, Fault> {
        let address = settings.parse_address()?;
        Ok(Self {
            connection: settings.connection.into(),
            namespace_prefix: settings.trimmed_namespace().map(|name| format!("{name}/")).unwrap_or_default(),
            http: settings.http_client(&address)?,
            address,
            breaker: Breaker::default(),
        })
    }

    /// Fails while Vault is known to be down.
    pub fn check_breaker(&self) -> Result<(), Fault> {
        self.breaker.check(Instant::now())
    }

    /// An outage is a fault. Any other status is for the caller to judge.
    pub async fn send(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Response, Fault> {
        if request.waits_for_backend && self.breaker.is_open() {
            // As the breaker's probe, this request could keep everybody waiting for a system that is not Vault.
            let probe = Request::from_endpoint("lookup-token", &LookupTokenSelfRequest {})?;
            self.send_through_breaker(&probe, token).await?;
        }
        self.send_through_breaker(request, token).await
    }

    async fn send_through_breaker(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Response, Fault> {
        let permit = self.breaker.admit(Instant::now())?;
        let attempt = || self.attempt(request, token);
        let result = attempt.retry(RETRIES).when(|failure| failure.allows_retry(request)).await;
        let now = Instant::now();
        let failure = match result {
            Ok(response) => {
                permit.answered(now);
                return Ok(response);
            }
            Err(failure) => failure,
        };
        let fault = failure.to_fault(&self.connection);
        match failure {
            Failure::TooLarge => permit.answered(now),
            Failure::Unreachable | Failure::Tls(_) | Failure::Sealed => permit.failed(&fault, Scope::Server, now),
            // A database that hangs says nothing about Vault.
            _ if request.waits_for_backend => drop(permit),
            Failure::Timeout => permit.failed(&fault, Scope::Server, now),
            Failure::Disconnected
            | Failure::NodeBehind
            | Failure::RateLimited
            | Failure::Gateway(_)
            | Failure::Redirect(_) => permit.failed(&fault, Scope::Resource(&request.path), now),
        }
        Err(fault)
    }

    /// Makes one attempt within the deadline, and records it in traces and metrics.
    async fn attempt(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Response, Failure> {
        let Request { operation, path, .. } = request;
        let span = tracing::info_span!(
            "vault",
            otel.kind = "client",
            otel.status_code = tracing::field::Empty,
            connection = self.connection,
            operation,
            path
        );
        let deadline = if request.waits_for_backend { BACKEND_DEADLINE } else { DEADLINE };
        let start = Instant::now();
        let exchange = tokio::time::timeout(deadline, self.follow_redirects(request, token));
        let result = exchange.instrument(span.clone()).await.unwrap_or(Err(Failure::Timeout));
        let outcome = outcome_label(&result);
        if !result.as_ref().is_ok_and(Response::is_success) {
            span.record("otel.status_code", "error");
        }
        span.in_scope(|| tracing::debug!(outcome, "asked Vault"));
        metrics::vault_called(&self.connection, operation, outcome, start.elapsed());
        result
    }

    /// A standby that does not forward a request answers 307 with the address of the active node.
    async fn follow_redirects(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Response, Failure> {
        let mut address = self.address.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut outgoing = self.http.request(request.method.clone(), address.url(request));
            // The cache of Vault Proxy and Vault Agent answers a request that it has seen before, headers and all,
            // with the lease or token that it got then.
            outgoing = outgoing.header("x-request-id", request_id());
            if let Some(token) = token {
                outgoing = outgoing.header("x-vault-token", token);
            }
            if request.method != Method::GET {
                outgoing = outgoing.header(header::CONTENT_TYPE, "application/json").body(request.body.to_vec());
            }
            let incoming = outgoing.send().await.map_err(|error| Failure::of_error(&error))?;
            if !matches!(incoming.status().as_u16(), 307 | 308) {
                return receive(incoming).await;
            }
            let Some(location) = incoming.headers().get(header::LOCATION).and_then(|value| value.to_str().ok()) else {
                return Err(Failure::Redirect("is missing"));
            };
            address = address.redirected(location).map_err(Failure::Redirect)?;
        }
        Err(Failure::Redirect("keeps redirecting"))
    }
}

/// Differs from that of every other request, also across restarts and replicas.
fn request_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(Instant::now()))
}

async fn receive(mut incoming: reqwest::Response) -> Result<Response, Failure> {
    let mut body = Zeroizing::new(Vec::new());
    while let Some(chunk) = incoming.chunk().await.map_err(|_| Failure::Disconnected)? {
        if body.len() + chunk.len() > MAX_RESPONSE_MIB * 1024 * 1024 {
            return Err(Failure::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    let response = Response { status: incoming.status().as_u16(), body };
    match Failure::of_response(&response) {
        Some(failure) => Err(failure),
        None => Ok(response),
    }
}

fn outcome_label(result: &Result<Response, Failure>) -> &'static str {
    match result.as_ref().map(|response| response.status) {
        Ok(200..300) => "ok",
        Ok(403) => "denied",
        Ok(404) => "missing",
        Ok(_) | Err(Failure::TooLarge) => "error",
        Err(Failure::Timeout) => "timeout",
        Err(_) => "unavailable",
    }
}
