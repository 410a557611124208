//! Sends requests to one Vault. From the outside in: rate limits, the breaker, short retries, a deadline, and redirects.

use std::{
    hash::{BuildHasher, RandomState},
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use backon::{BackoffBuilder, ExponentialBuilder};
use http::{Method, header};
use jiff::Timestamp;
use tokio::sync::Semaphore;
use tracing::Instrument;
use zeroize::Zeroizing;

use super::{
    Bearer, RawObject, Request, Response, Settings,
    address::Address,
    failure::{Failure, MAX_RESPONSE_MIB},
    malformed,
    rate_limit::{Holds, parse_retry_after},
};
use crate::{
    model::{Fault, Reason, footprint::parsed_json},
    providers::breaker::{Breaker, Scope},
    telemetry::metrics,
};

const DEADLINE: Duration = Duration::from_secs(10);
const BACKEND_DEADLINE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 3;
const RETRY_PAUSES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).without_max_times().with_jitter();
/// A request waits this long for a rate limit to end. If that takes longer, it fails without being sent.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A reply is read beyond this size only when it is its turn, so that many large ones are never in memory at once.
const SMALL_REPLY: usize = 64 * 1024;
const LARGE_REPLIES_AT_ONCE: usize = 2;
/// The most that a reply may take once it is parsed.
const LARGEST_PARSE: usize = 32 * 1024 * 1024;
const INDEX: &str = "x-vault-index";

pub struct Transport {
    pub connection: String,
    /// The Vault namespace with a final slash. Empty for the root.
    pub namespace_prefix: String,
    address: Address,
    http: reqwest::Client,
    breaker: Breaker,
    holds: Holds,
    large_replies: Semaphore,
    /// Some request has succeeded, so the address is right.
    has_succeeded: AtomicBool,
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
            holds: Holds::default(),
            has_succeeded: AtomicBool::new(false),
            large_replies: Semaphore::new(LARGE_REPLIES_AT_ONCE),
        })
    }

    /// Fails while Vault is known to be down.
    pub fn check_breaker(&self) -> Result<(), Fault> {
        self.breaker.check(Instant::now())
    }

    /// An outage is a fault. Any other status is for the caller to judge.
    pub async fn send(&self, request: &Request, bearer: &Bearer<'_>) -> Result<Response, Fault> {
        if request.waits_for_backend && self.breaker.is_open() {
            // As the breaker's probe, this request could keep everybody waiting for a system that is not Vault.
            // A denial is an answer too, so the probe need not spend a use of the token.
            let probe = Request::lookup_token()?;
            let prober = if bearer.has_use_limit { &Bearer::default() } else { bearer };
            self.send_through_breaker(&probe, prober).await?;
        }
        let response = self.send_through_breaker(request, bearer).await?;
        if response.is_success() {
            self.has_succeeded.store(true, Ordering::Relaxed);
        }
        let may_be_misaddressed = self.address.has_api_prefix() && !self.has_succeeded.load(Ordering::Relaxed);
        if matches!(response.status, 400..=404) && may_be_misaddressed {
            self.check_address().await?;
        }
        Ok(response)
    }

    /// Fails unless Vault answers. It needs no token, and passes by the breaker. Only an outage gives a fault to retry.
    pub async fn check_health(&self) -> Result<(), Fault> {
        let invalid = |message| Err(Fault::waiting(Reason::InvalidConnection, message));
        match self.attempt(&seal_status(), &Bearer::default()).await {
            // A Vault namespace may keep this path from us, but it says so in JSON.
            Ok(response) if response.status >= 500 || response.parse::<RawObject>().is_ok() => Ok(()),
            Ok(_) => invalid(malformed().message),
            Err(failure @ Failure::Tls(_)) => invalid(failure.to_fault(&self.connection).message),
            Err(failure) => Err(failure.to_fault(&self.connection)),
        }
    }

    /// Under a wrong prefix, Vault denies even what it tells everybody.
    async fn check_address(&self) -> Result<(), Fault> {
        let response = self.send_through_breaker(&seal_status(), &Bearer::default()).await?;
        if response.is_success() {
            return Ok(());
        }
        let message = format!("the address of connection {} must end before /v1; remove that part", self.connection);
        Err(Fault::stalled(Reason::InvalidConnection, message))
    }

    async fn send_through_breaker(&self, request: &Request, bearer: &Bearer<'_>) -> Result<Response, Fault> {
        let held = self.holds.remaining(&request.path, Instant::now());
        if held > LONGEST_WAIT {
            return Err(Failure::RateLimited { retry_after: Some(held) }.to_fault(&self.connection));
        }
        if !held.is_zero() {
            tokio::time::sleep(held).await;
        }

        let permit = self.breaker.admit(Instant::now())?;
        let result = self.attempt_with_retries(request, bearer).await;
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
            | Failure::RateLimited { .. }
            | Failure::Gateway(_)
            | Failure::Redirect(_) => permit.failed(&fault, Scope::Resource(&request.path), now),
        }
        Err(fault)
    }

    async fn attempt_with_retries(&self, request: &Request, bearer: &Bearer<'_>) -> Result<Response, Failure> {
        let may_repeat = request.repeatable && !bearer.has_use_limit;
        let mut pauses = RETRY_PAUSES.build();
        let mut retries = 0;
        loop {
            let failure = match self.attempt(request, bearer).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let mut pause = pauses.next().unwrap_or(LONGEST_WAIT);
            if let Failure::RateLimited { retry_after: Some(wait) } = failure {
                self.holds.hold(&request.path, wait, Instant::now());
                pause = pause.max(wait);
            }
            if retries >= failure.retries(may_repeat) || pause > LONGEST_WAIT {
                return Err(failure);
            }
            retries += 1;
            tokio::time::sleep(pause).await;
        }
    }

    /// Makes one attempt within the deadline, and records it in traces and metrics.
    async fn attempt(&self, request: &Request, bearer: &Bearer<'_>) -> Result<Response, Failure> {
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
        let exchange = tokio::time::timeout(deadline, self.follow_redirects(request, bearer));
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
    async fn follow_redirects(&self, request: &Request, bearer: &Bearer<'_>) -> Result<Response, Failure> {
        let mut address = self.address.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut outgoing = self.http.request(request.method.clone(), address.url(request));
            // The cache of Vault Proxy and Vault Agent answers a request that it has seen before, headers and all,
            // with the lease or token that it got then.
            outgoing = outgoing.header("x-request-id", request_id());
            if let Some(token) = bearer.token {
                outgoing = outgoing.header("x-vault-token", token);
            }
            if let Some(index) = &bearer.index {
                outgoing = outgoing.header(INDEX, index);
            }
            if request.method != Method::GET {
                outgoing = outgoing.header(header::CONTENT_TYPE, "application/json").body(request.body.to_vec());
            }
            let incoming = outgoing.send().await.map_err(|error| Failure::of_error(&error))?;
            if !matches!(incoming.status().as_u16(), 307 | 308) {
                return receive(incoming, &self.large_replies).await;
            }
            let Some(location) = incoming.headers().get(header::LOCATION).and_then(|value| value.to_str().ok()) else {
                return Err(Failure::Redirect("is missing"));
            };
            address = address.redirected(location).map_err(Failure::Redirect)?;
        }
        Err(Failure::Redirect("keeps redirecting"))
    }
}

fn seal_status() -> Request {
    Request::get("status", "sys/seal-status")
}

/// Differs from that of every other request, also across restarts and replicas.
fn request_id() -> String {
    format!("{:016x}", RandomState::new().hash_one(Instant::now()))
}

async fn receive(mut incoming: reqwest::Response, large_replies: &Semaphore) -> Result<Response, Failure> {
    let mut body = Zeroizing::new(Vec::new());
    let mut turn = None;
    while let Some(chunk) = incoming.chunk().await.map_err(|_| Failure::Disconnected)? {
        if body.len() + chunk.len() > MAX_RESPONSE_MIB * 1024 * 1024 {
            return Err(Failure::TooLarge);
        }
        body.extend_from_slice(&chunk);
        if body.len() > SMALL_REPLY && turn.is_none() {
            turn = Some(large_replies.acquire().await);
        }
    }
    if parsed_json(&body) > LARGEST_PARSE {
        return Err(Failure::TooLarge);
    }
    let headers = incoming.headers();
    let response = Response { status: incoming.status().as_u16(), body, index: headers.get(INDEX).cloned() };
    let retry_after = headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok());
    match Failure::of_response(&response, retry_after.and_then(|text| parse_retry_after(text, Timestamp::now()))) {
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
