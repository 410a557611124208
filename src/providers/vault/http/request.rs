//! One request to Vault, before it has an address or a token.

use http::Method;
use rustify::Endpoint;
use vaultrs::api::token::requests::LookupTokenSelfRequest;
use zeroize::Zeroizing;

use crate::model::{Fault, Reason};

pub struct Request {
    /// Names it in metrics and traces.
    pub operation: &'static str,
    pub method: Method,
    /// Below `/v1/`, not yet percent-encoded.
    pub path: String,
    pub query: Option<String>,
    pub body: Zeroizing<Vec<u8>>,
    /// What a Vault policy must grant on the path. The fault for a denial names it.
    pub capability: &'static str,
    /// Whether it may be sent again when nobody knows if it arrived.
    pub repeatable: bool,
    /// Whether Vault must wait for another system, such as a database, to answer it.
    pub waits_for_backend: bool,
}

impl Request {
    fn new(operation: &'static str, method: Method, path: String) -> Self {
        Self {
            operation,
            capability: if method == Method::GET { "read" } else { "update" },
            method,
            path,
            query: None,
            body: Zeroizing::default(),
            repeatable: true,
            waits_for_backend: false,
        }
    }

    pub fn get(operation: &'static str, path: impl Into<String>) -> Self {
        Self::new(operation, Method::GET, path.into())
    }

    pub fn list(path: impl Into<String>) -> Self {
        Self { query: Some("list=true".into()), capability: "list", ..Self::get("list", path) }
    }

    pub fn post(operation: &'static str, path: impl Into<String>, body: impl ToString) -> Self {
        Self { body: body.to_string().into_bytes().into(), ..Self::new(operation, Method::POST, path.into()) }
    }

    /// Takes the method, path, query and body from one of vaultrs's endpoints.
    pub fn from_endpoint(operation: &'static str, endpoint: &impl Endpoint) -> Result<Self, Fault> {
        let invalid = |_| Fault::stalled(Reason::InvalidRequest, "the request cannot be written as JSON");
        // Some of its paths begin with a slash, and some with a stray tab.
        let path = endpoint.path().trim_start_matches(['\t', '/']).to_owned();
        Ok(Self {
            query: endpoint.query().map_err(invalid)?.filter(|query| !query.is_empty()),
            body: endpoint.body().map_err(invalid)?.unwrap_or_default().into(),
            ..Self::new(operation, endpoint.method().into(), path)
        })
    }

    /// Asks about the token that it is sent with.
    pub fn lookup_token() -> Result<Self, Fault> {
        Self::from_endpoint("lookup-token", &LookupTokenSelfRequest {})
    }

    /// Marks a request that makes something new each time it arrives: a token, a lease or a certificate.
    pub fn not_repeatable(self) -> Self {
        Self { repeatable: false, ..self }
    }

    pub fn waiting_for_backend(self) -> Self {
        Self { waits_for_backend: true, ..self }
    }

    /// Marks a write that creates its path if nothing is there yet.
    pub fn creating(self) -> Self {
        Self { capability: "create and update", ..self }
    }
}
