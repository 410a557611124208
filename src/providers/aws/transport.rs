//! Sends requests to the services of one region. From the outside in: the breaker, short retries, a deadline, and the
//! signature.

use std::{
    collections::HashMap,
    time::{Duration, Instant, SystemTime},
};

use aws_credential_types::Credentials;
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use backon::{ExponentialBuilder, Retryable};
use reqwest::Url;
use strum::VariantArray;
use tracing::Instrument;
use zeroize::Zeroizing;

use super::{
    failure::Failure,
    service::{Action, Service},
};
use crate::{
    api::AwsConnectionSpec,
    material::tidy_pem,
    model::{Fault, Reason},
    providers::{
        breaker::{Breaker, Scope},
        http_client,
    },
    telemetry::metrics,
};

const DEADLINE: Duration = Duration::from_secs(10);
const RETRIES: ExponentialBuilder =
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_max_times(3).with_jitter();
/// A secret holds 64 KiB, and JSON may need six characters for each of them.
const LARGEST_REPLY: usize = 512 * 1024;

pub struct Transport {
    connection: String,
    region: String,
    endpoint: Option<Url>,
    http: reqwest::Client,
    /// Each service has its own outages and quotas.
    breakers: HashMap<Service, Breaker>,
}

/// Every request of ours may be sent twice.
pub struct Request<'r> {
    pub action: Action,
    /// What it is about, for the breaker and for traces.
    pub resource: &'r str,
    pub body: Zeroizing<String>,
}

pub type Body = Zeroizing<Vec<u8>>;

impl Transport {
    pub fn new(connection: &str, spec: &AwsConnectionSpec) -> Result<Self, Fault> {
        let invalid = |message| Fault::stalled(Reason::InvalidConnection, message);
        let url = spec.endpoint.clone().unwrap_or_else(|| Service::Sts.endpoint(&spec.region));
        let url = Url::parse(&url).map_err(|_| invalid("its endpoint or region does not make a URL"))?;
        if url.scheme() != "https" && !http_client::is_loopback(&url) {
            return Err(invalid("endpoint must be https, unless it is loopback"));
        }
        let mut builder = http_client::builder(&url);
        if let Some(pem) = &spec.ca_bundle {
            let roots = reqwest::Certificate::from_pem_bundle(tidy_pem(pem.as_bytes()).expose()).unwrap_or_default();
            if roots.is_empty() {
                return Err(invalid("caBundle is not PEM certificates"));
            }
            builder = builder.tls_certs_only(roots);
        }
        Ok(Self {
            connection: connection.into(),
            region: spec.region.clone(),
            endpoint: spec.endpoint.is_some().then_some(url),
            http: builder.build().map_err(|_| invalid("TLS cannot be set up; check that caBundle is set and whole"))?,
            breakers: Service::VARIANTS.iter().map(|service| (*service, Breaker::default())).collect(),
        })
    }

    pub fn fault(&self, failure: Failure, action: Action) -> Fault {
        failure.into_fault(&self.connection, action)
    }

    fn url(&self, service: Service) -> String {
        self.endpoint.as_ref().map_or_else(|| service.endpoint(&self.region), Url::to_string)
    }

    /// Fails unless something answers where STS should. It calls no action. Only an outage gives a fault to retry.
    pub async fn check_health(&self) -> Result<(), Fault> {
        let Err(error) = self.http.head(self.url(Service::Sts)).timeout(DEADLINE).send().await else { return Ok(()) };
        let failure = Failure::of_error(&error);
        let fault = self.fault(failure.clone(), Action::GetCallerIdentity);
        Err(if failure == Failure::Tls { Fault::waiting(Reason::InvalidConnection, fault.message) } else { fault })
    }

    /// Gives the body of a success. Without `credentials`, the request is not signed.
    pub async fn send(&self, request: &Request<'_>, credentials: Option<&Credentials>) -> Result<Body, Failure> {
        let permit = self.breakers[&request.action.service()].admit(Instant::now()).map_err(Failure::KnownDown)?;
        let attempt = || self.attempt(request, credentials);
        let result = attempt.retry(RETRIES).when(Failure::is_worth_repeating).await;
        let scope = match &result {
            Err(Failure::Unreachable | Failure::Tls | Failure::Timeout) => Scope::Server,
            Err(Failure::Throttled | Failure::Fails) => Scope::Resource(request.resource),
            Ok(_) | Err(Failure::Refused(_) | Failure::Malformed | Failure::Unsignable | Failure::KnownDown(_)) => {
                permit.answered(Instant::now());
                return result;
            }
        };
        result.inspect_err(|failure| permit.failed(&self.fault(failure.clone(), request.action), scope, Instant::now()))
    }

    /// Makes one attempt within the deadline, and records it in traces and metrics.
    async fn attempt(&self, request: &Request<'_>, credentials: Option<&Credentials>) -> Result<Body, Failure> {
        let operation = request.action.name();
        let span = tracing::info_span!(
            "aws",
            otel.kind = "client",
            otel.status_code = tracing::field::Empty,
            connection = self.connection,
            operation,
            resource = request.resource
        );
        let start = Instant::now();
        let exchange = tokio::time::timeout(DEADLINE, self.exchange(request, credentials));
        let result = exchange.instrument(span.clone()).await.unwrap_or(Err(Failure::Timeout));
        let outcome = result.as_ref().map_or_else(Failure::outcome, |_| "ok");
        if result.is_err() {
            span.record("otel.status_code", "error");
        }
        span.in_scope(|| tracing::debug!(outcome, "asked AWS"));
        metrics::aws_called(&self.connection, operation, outcome, start.elapsed());
        result
    }

    async fn exchange(&self, request: &Request<'_>, credentials: Option<&Credentials>) -> Result<Body, Failure> {
        let url = self.url(request.action.service());
        let mut headers = match request.action.target() {
            Some(target) => vec![("content-type", "application/x-amz-json-1.1".into()), ("x-amz-target", target)],
            None => vec![("content-type", "application/x-www-form-urlencoded".into())],
        };
        if let Some(credentials) = credentials {
            headers.append(&mut self.signature(request, &url, &headers, credentials).ok_or(Failure::Unsignable)?);
        }
        let mut outgoing = self.http.post(url).body(request.body.to_string());
        for (name, value) in headers {
            outgoing = outgoing.header(name, value);
        }

        let mut incoming = outgoing.send().await.map_err(|error| Failure::of_error(&error))?;
        let mut body = Body::default();
        while let Some(chunk) = incoming.chunk().await.map_err(|_| Failure::Unreachable)? {
            if body.len() + chunk.len() > LARGEST_REPLY {
                return Err(Failure::Malformed);
            }
            body.extend_from_slice(&chunk);
        }
        if incoming.status().is_success() {
            return Ok(body);
        }
        let error_type = incoming.headers().get("x-amzn-errortype").and_then(|value| value.to_str().ok());
        Err(Failure::of_response(incoming.status().as_u16(), error_type, &body))
    }

    /// The headers that Signature Version 4 adds.
    fn signature(
        &self,
        request: &Request,
        url: &str,
        headers: &[(&'static str, String)],
        credentials: &Credentials,
    ) -> Option<Vec<(&'static str, String)>> {
        let identity = credentials.clone().into();
        let parameters = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(request.action.service().name())
            .time(SystemTime::now())
            .settings(SigningSettings::default());
        let headers = headers.iter().map(|(name, value)| (*name, value.as_str()));
        let signable = SignableRequest::new("POST", url, headers, SignableBody::Bytes(request.body.as_bytes())).ok()?;
        let (instructions, _) = sign(signable, &parameters.build().ok()?.into()).ok()?.into_parts();
        let (added, _) = instructions.into_parts();
        Some(added.iter().map(|header| (header.name(), header.value().into())).collect())
    }
}
