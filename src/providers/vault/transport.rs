//! HTTP to one Vault: TLS, redirects, deadlines, the size limit and short retries.

use std::{
    error::Error,
    io,
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use http::{HeaderMap, HeaderValue, header};
use rustls::CertificateError;
use tracing::Instrument;
use zeroize::Zeroizing;

use super::{address::Address, breaker::Breaker, cluster::Credentials, reply::Reply, request::Request};
use crate::{
    api::{Auth, VaultConnectionSpec},
    model::{Fault, Reason},
    telemetry::metrics,
};

const CONNECT_DEADLINE: Duration = Duration::from_secs(5);
const DEADLINE: Duration = Duration::from_secs(10);
const RELAYED_DEADLINE: Duration = Duration::from_secs(30);
/// A Secret holds 1 MiB; the rest is room for JSON escapes and for keys that are not published.
const REPLY_MIB: usize = 4;
const REDIRECTS: usize = 3;
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(2).with_jitter();

pub struct Transport {
    pub connection: String,
    /// The Vault namespace with a final slash, or nothing.
    pub namespace: String,
    address: Address,
    http: reqwest::Client,
    breaker: Breaker,
}

/// Why there is no reply to act on.
#[derive(Clone, Copy, Debug)]
enum Failure {
    Unreachable,
    Tls(&'static str),
    Timeout,
    Broken,
    Sealed,
    /// 412 or 429: turned away before anything was done.
    Deferred(u16),
    Gateway(u16),
    Redirect(&'static str),
    TooLarge,
}

impl Transport {
    pub fn new(connection: &str, spec: &VaultConnectionSpec, credentials: &Credentials) -> Result<Self, Fault> {
        let invalid = |message: &str| Fault::stalled(Reason::InvalidConnection, message);
        let unusable = |message: &str| Fault::waiting(Reason::CredentialInvalid, message);
        let address = Address::parse(&spec.address, spec.allow_plaintext == Some(true))
            .map_err(|why| invalid(&format!("address {why}")))?;

        let mut headers = HeaderMap::new();
        headers.insert("x-vault-request", HeaderValue::from_static("true"));
        let namespace = spec.namespace.as_deref().map(|name| name.trim_matches('/')).filter(|name| !name.is_empty());
        if let Some(namespace) = namespace {
            let value = HeaderValue::from_str(namespace).map_err(|_| invalid("namespace holds a control character"))?;
            headers.insert("x-vault-namespace", value);
        }
        let mut http = reqwest::Client::builder()
            .user_agent("secretsource")
            .default_headers(headers)
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_DEADLINE)
            .pool_idle_timeout(Duration::from_secs(30));
        if address.is_plaintext() {
            // A proxy would see the token. The system's roots are not needed, and may not exist.
            http = http.no_proxy().tls_certs_only([]);
        }
        if let Some(ca) = &credentials.ca {
            let roots = reqwest::Certificate::from_pem_bundle(ca.expose()).ok().filter(|roots| !roots.is_empty());
            http = http.tls_certs_only(roots.ok_or_else(|| match spec.ca_bundle_ref {
                Some(_) => unusable("what caBundleRef names is not PEM certificates"),
                None => invalid("caBundle is not PEM certificates"),
            })?);
        }
        if matches!(spec.auth, Auth::Cert(_)) {
            if address.is_plaintext() {
                return Err(invalid("auth.cert needs an https address"));
            }
            let pair = reqwest::Identity::from_pem(credentials.secret.expose());
            http = http
                .identity(pair.map_err(|_| unusable("auth.cert.secretRef does not hold a PEM certificate and key"))?);
        }
        let http = http.build().map_err(|_| {
            unusable("TLS cannot be set up; check that caBundle is set and whole, and that any client key fits its certificate")
        })?;
        let namespace = namespace.map(|name| format!("{name}/")).unwrap_or_default();
        Ok(Self { connection: connection.into(), namespace, address, http, breaker: Breaker::default() })
    }

    /// Fails while Vault is known to be down. Asking first keeps callers from queueing behind the one probe.
    pub fn check(&self) -> Result<(), Fault> {
        self.breaker.check(Instant::now())
    }

    /// An outage is a fault; any other status is the caller's to judge.
    pub async fn send(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Reply, Fault> {
        if request.relayed && self.breaker.is_open() {
            // As the probe, it could keep everybody waiting for a system that is not Vault.
            self.guarded(&Request::get("lookup-token", "auth/token/lookup-self"), token).await?;
        }
        self.guarded(request, token).await
    }

    async fn guarded(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Reply, Fault> {
        let pass = self.breaker.admit(Instant::now())?;
        let again = |failure: &Failure| match failure {
            Failure::Unreachable | Failure::Deferred(_) => true,
            Failure::Broken | Failure::Gateway(_) => request.repeatable,
            _ => false,
        };
        let result = (|| self.attempt(request, token)).retry(RETRIES).when(again).await;
        let now = Instant::now();
        match result {
            Ok(_) | Err(Failure::TooLarge) => pass.answered(now),
            Err(failure @ (Failure::Unreachable | Failure::Tls(_) | Failure::Sealed)) => {
                pass.failed(&self.fault(failure), None, now);
            }
            // A database that hangs says nothing about Vault.
            Err(_) if request.relayed => drop(pass),
            Err(failure @ Failure::Timeout) => pass.failed(&self.fault(failure), None, now),
            Err(failure) => pass.failed(&self.fault(failure), Some(&request.path), now),
        }
        result.map_err(|failure| self.fault(failure))
    }

    async fn attempt(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Reply, Failure> {
        let Request { operation, path, .. } = request;
        let span = tracing::info_span!(
            "vault",
            otel.kind = "client",
            otel.status_code = tracing::field::Empty,
            connection = self.connection,
            operation,
            path
        );
        let deadline = if request.relayed { RELAYED_DEADLINE } else { DEADLINE };
        let start = Instant::now();
        let exchange = tokio::time::timeout(deadline, self.exchange(request, token));
        let result = exchange.instrument(span.clone()).await.unwrap_or(Err(Failure::Timeout));
        let outcome = match result.as_ref().map(|reply| reply.status) {
            Ok(200..300) => "ok",
            Ok(403) => "denied",
            Ok(404) => "missing",
            Ok(_) | Err(Failure::TooLarge) => "error",
            Err(Failure::Timeout) => "timeout",
            Err(_) => "unavailable",
        };
        if outcome != "ok" {
            span.record("otel.status_code", "error");
        }
        span.in_scope(|| tracing::debug!(outcome, "asked Vault"));
        metrics::vault_called(&self.connection, operation, outcome, start.elapsed());
        result
    }

    async fn exchange(&self, request: &Request, token: Option<&HeaderValue>) -> Result<Reply, Failure> {
        let mut address = self.address.clone();
        for _ in 0..=REDIRECTS {
            let mut http = self.http.request(request.method.clone(), address.url(request));
            if let Some(token) = token {
                http = http.header("x-vault-token", token);
            }
            if request.method != http::Method::GET {
                http = http.header(header::CONTENT_TYPE, "application/json").body(request.body.to_vec());
            }
            let response = http.send().await.map_err(|error| failure_of(&error))?;
            if !matches!(response.status().as_u16(), 307 | 308) {
                return receive(response).await;
            }
            let location = response.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
            address = location.map_or(Err("is missing"), |to| address.redirected(to)).map_err(Failure::Redirect)?;
        }
        Err(Failure::Redirect("keeps redirecting"))
    }

    fn fault(&self, failure: Failure) -> Fault {
        let what = match failure {
            Failure::TooLarge => {
                let message = format!("the reply is larger than {REPLY_MIB} MiB; split the secret");
                return Fault::waiting(Reason::ReplyTooLarge, message);
            }
            Failure::Unreachable => "cannot be reached; check its address and the network".into(),
            Failure::Tls(why) => format!("fails the TLS handshake: {why}"),
            Failure::Timeout => "does not answer in time".into(),
            Failure::Broken => "closes the connection without an answer".into(),
            Failure::Sealed => "is sealed; unseal it".into(),
            Failure::Deferred(429) => "is limiting requests (HTTP 429); check its rate limit quotas".into(),
            Failure::Deferred(status) | Failure::Gateway(status) => format!("is unavailable (HTTP {status})"),
            Failure::Redirect(why) => format!("redirects to an address that {why}; check its api_addr"),
        };
        Fault::retry(Reason::VaultUnavailable, format!("the Vault of connection {} {what}", self.connection))
    }
}

async fn receive(mut response: reqwest::Response) -> Result<Reply, Failure> {
    let mut body = Zeroizing::new(Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(|_| Failure::Broken)? {
        if body.len() + chunk.len() > REPLY_MIB << 20 {
            return Err(Failure::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    let reply = Reply { status: response.status().as_u16(), body };
    match reply.status {
        503 if reply.says("vault is sealed") => Err(Failure::Sealed),
        412 | 429 => Err(Failure::Deferred(reply.status)),
        502..=504 => Err(Failure::Gateway(reply.status)),
        _ => Ok(reply),
    }
}

/// The errors' own texts are not used, since they hold ports and times that differ with each attempt.
fn failure_of(error: &reqwest::Error) -> Failure {
    // An I/O error's `source` skips the error that it wraps.
    let mut causes = std::iter::successors(error.source(), |&cause| match cause.downcast_ref::<io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => cause.source(),
    });
    match causes.find_map(|cause| cause.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidCertificate(why)) => Failure::Tls(match why {
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                "its certificate is not for the host in address"
            }
            CertificateError::Expired | CertificateError::ExpiredContext { .. } => "its certificate has expired",
            _ => "its certificate is not trusted; set caBundle or caBundleRef to its CA",
        }),
        Some(_) => Failure::Tls("check that it serves https, and whether it wants a client certificate"),
        None if error.is_connect() && error.is_timeout() => Failure::Timeout,
        None if error.is_connect() => Failure::Unreachable,
        None => Failure::Broken,
    }
}
