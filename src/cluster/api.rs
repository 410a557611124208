//! One request, with a deadline, and what its failure means.

use std::time::Duration;

use bytes::Bytes;
use http::{Method, Request, header};
use http_body_util::BodyExt;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use tracing::{Instrument, field::Empty, info_span};

use crate::{
    api::{TargetKind, WorkloadKind},
    model::{Fault, Kind, Listed, ObjectRef, Reason},
};

pub(super) const MANAGER: &str = "secretsource";
pub(super) const JSON: &str = "application/json";
pub(super) const METADATA: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
/// Longer than the 30 s that an admission webhook may take, so that its name reaches the condition.
const DEADLINE: Duration = Duration::from_secs(40);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

#[derive(Clone)]
pub struct Cluster {
    pub(super) client: kube::Client,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// What the request was based on is out of date.
    #[error("the object has changed")]
    Conflict,
    #[error("the object does not exist")]
    NotFound,
    /// The API server said no, and is likely to say it again.
    #[error("{0}")]
    Refused(Fault),
    /// There was no answer, so nothing is known about the object.
    #[error("{0}")]
    Unavailable(String),
}

/// Where a kind is served.
#[derive(Clone, Copy, Debug)]
pub struct Resource {
    pub api_version: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const SECRET_SOURCES: Self = Self::new("secretsource.dev/v1", "secretsources");
    pub const CONNECTIONS: Self = Self::new("secretsource.dev/v1", "vaultconnections");

    pub(super) const fn new(api_version: &'static str, plural: &'static str) -> Self {
        Self { api_version, plural }
    }

    pub fn of(kind: Kind) -> Self {
        const ADMISSION: &str = "admissionregistration.k8s.io/v1";
        let (api_version, plural) = match kind {
            Kind::Secret => ("v1", "secrets"),
            Kind::Target(TargetKind::ConfigMap) => ("v1", "configmaps"),
            Kind::Target(TargetKind::MutatingWebhookConfiguration) => (ADMISSION, "mutatingwebhookconfigurations"),
            Kind::Target(TargetKind::ValidatingWebhookConfiguration) => (ADMISSION, "validatingwebhookconfigurations"),
            Kind::Target(TargetKind::CustomResourceDefinition) => {
                ("apiextensions.k8s.io/v1", "customresourcedefinitions")
            }
            Kind::Target(TargetKind::ApiService) => ("apiregistration.k8s.io/v1", "apiservices"),
            Kind::Workload(WorkloadKind::Deployment) => ("apps/v1", "deployments"),
            Kind::Workload(WorkloadKind::StatefulSet) => ("apps/v1", "statefulsets"),
            Kind::Workload(WorkloadKind::DaemonSet) => ("apps/v1", "daemonsets"),
        };
        Self { api_version, plural }
    }

    /// An empty namespace or name is left out.
    pub(super) fn path(self, namespace: &str, name: &str) -> String {
        let mut path = format!("/{}/{}", if self.api_version == "v1" { "api" } else { "apis" }, self.api_version);
        if !namespace.is_empty() {
            path = format!("{path}/namespaces/{}", escape(namespace));
        }
        let slash = if name.is_empty() { "" } else { "/" };
        format!("{path}/{}{slash}{}", self.plural, escape(name))
    }
}

pub(super) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

pub(super) struct Call {
    method: Method,
    plural: &'static str,
    path: String,
    accept: &'static str,
    body: Option<(&'static str, Vec<u8>)>,
}

impl Call {
    pub fn get(resource: Resource, namespace: &str, name: &str) -> Self {
        Self {
            method: Method::GET,
            plural: resource.plural,
            path: resource.path(namespace, name),
            accept: JSON,
            body: None,
        }
    }

    pub fn object(object: &ObjectRef) -> Self {
        Self::get(Resource::of(object.kind), &object.namespace, &object.name)
    }

    /// Adds a subresource or a query.
    pub fn then(mut self, rest: &str) -> Self {
        self.path.push_str(rest);
        self
    }

    pub fn accept(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Makes it a write.
    pub fn with(self, method: Method, content_type: &'static str, body: &serde_json::Value) -> Self {
        let body = Some((content_type, body.to_string().into_bytes()));
        let joint = if self.path.contains('?') { '&' } else { '?' };
        Self { method, body, ..self }.then(&format!("{joint}fieldManager={MANAGER}"))
    }

    fn request(self) -> Result<Request<Body>, Failure> {
        let request = Request::builder().method(self.method).uri(self.path).header(header::ACCEPT, self.accept);
        let request = match self.body {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(body.into()),
            None => request.body(Body::empty()),
        };
        request.map_err(|error| Failure::Unavailable(error.to_string()))
    }
}

fn unavailable(error: impl std::error::Error) -> Failure {
    let causes = std::iter::successors(error.source(), |cause| cause.source());
    Failure::Unavailable(format!(
        "the API server cannot be reached: {}",
        causes.last().map_or(error.to_string(), ToString::to_string)
    ))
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

    /// The body of a successful reply, still to be read.
    pub(super) async fn open(&self, call: Call) -> Result<Body, Failure> {
        let response = self.client.send(call.request()?).await.map_err(unavailable)?;
        let code = response.status().as_u16();
        if response.status().is_success() {
            return Ok(response.into_body());
        }
        Err(failure(code, &response.into_body().collect().await.map_err(unavailable)?.to_bytes()))
    }

    pub(super) async fn bytes(&self, call: Call) -> Result<Bytes, Failure> {
        let name = format_args!("{} {}", call.method, call.plural).to_string();
        let span = info_span!("kubernetes", otel.name = name, otel.kind = "client", otel.status_code = Empty);
        let exchange = async { Ok(self.open(call).await?.collect().await.map_err(unavailable)?.to_bytes()) };
        let result = tokio::time::timeout(DEADLINE, exchange).instrument(span.clone()).await;
        let result =
            result.unwrap_or_else(|_| Err(Failure::Unavailable("the API server did not answer in time".into())));
        if matches!(result, Err(Failure::Refused(_) | Failure::Unavailable(_))) {
            span.record("otel.status_code", "error");
        }
        result
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, call: Call) -> Result<T, Failure> {
        parse(&self.bytes(call).await?)
    }

    /// `None` if it does not exist.
    pub(super) async fn find<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>, Failure> {
        match self.send(call).await {
            Err(Failure::NotFound) => Ok(None),
            other => other.map(Some),
        }
    }
}

/// The parser's own message may quote a value, so it is dropped.
pub(super) fn parse<'b, T: Deserialize<'b>>(body: &'b [u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|_| Failure::Unavailable("the API server's reply cannot be parsed".into()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    message: String,
    details: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    causes: Vec<Cause>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Cause {
    field: String,
}

/// The name that stands in quotes after `lead`.
fn named<'m>(message: &'m str, lead: &str) -> Option<&'m str> {
    let name = message.split_once(lead)?.1.split(['"', '\'']).nth(1)?;
    (name.len() <= 253 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)))
        .then_some(name)
}

/// The server's own words are never passed on: an admission webhook or policy may quote the Secret,
/// and a dial error names a new port each time.
fn failure(code: u16, body: &[u8]) -> Failure {
    let Status { message, details } = serde_json::from_slice(body).unwrap_or_default();
    let refused = |reason, why: String| Failure::Refused(Fault::retry(reason, why));
    if let Some(name) = named(&message, "failed calling webhook ") {
        return refused(
            Reason::AdmissionFailed,
            format!("the API server cannot call admission webhook {name}; mend it, or exempt this object from it"),
        );
    }
    if let Some(name) = named(&message, "admission webhook ") {
        return refused(Reason::AdmissionDenied, format!("admission webhook {name} denies the write"));
    }
    if let Some(name) = named(&message, "AdmissionPolicy ") {
        return refused(Reason::AdmissionDenied, format!("admission policy {name} denies the write"));
    }
    let mut fields: Vec<_> =
        details.causes.into_iter().map(|cause| cause.field).filter(|field| !field.is_empty()).collect();
    fields.dedup();
    match code {
        404 => Failure::NotFound,
        409 | 410 => Failure::Conflict,
        403 if message.contains("exceeded quota") => {
            refused(Reason::Forbidden, "a ResourceQuota of the namespace is used up".into())
        }
        403 if message.contains("being terminated") => {
            refused(Reason::Forbidden, "its namespace is being deleted".into())
        }
        403 => refused(Reason::Forbidden, "the API server forbids the request; check the controller's RBAC".into()),
        413 => refused(Reason::TooLarge, "the API server finds it too large".into()),
        422 if !fields.is_empty() => {
            refused(Reason::WriteRefused, format!("the API server finds these fields invalid: {}", Listed(&fields)))
        }
        401 | 408 | 429 | 501.. => Failure::Unavailable(format!("the API server answered {code}")),
        _ => refused(Reason::WriteRefused, format!("the API server refuses the request with status {code}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_who_refused_and_quotes_nothing_else() {
        let cases = [
            (400, r#"admission webhook "a.example.com" denied the request: hunter2"#, "webhook a.example.com denies"),
            (
                500,
                r#"Internal error occurred: failed calling webhook "b.example.com": dial 10.0.0.1:4: hunter2"#,
                "call admission webhook b.example.com",
            ),
            (
                422,
                "secrets \"x\" is forbidden: ValidatingAdmissionPolicy 'no' with binding 'b' denied request: hunter2",
                "policy no denies",
            ),
            (500, "hunter2", "status 500"),
        ];
        for (code, message, expected) in cases {
            let said = failure(code, serde_json::json!({"message": message}).to_string().as_bytes()).to_string();
            assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
        }
    }

    #[test]
    fn a_name_stays_one_part_of_the_path() {
        assert_eq!(Resource::of(Kind::Secret).path("a/b", "c?d"), "/api/v1/namespaces/a%2Fb/secrets/c%3Fd");
    }
}
