//! One request to Vault, before it has an address or a token.

use http::Method;
use rustify::{Endpoint, enums::RequestMethod};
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
    /// Whether it may be sent again when nobody knows if it arrived.
    pub repeatable: bool,
    /// Whether Vault must wait for another system, such as a database, to answer it.
    pub relayed: bool,
}

impl Request {
    pub fn get(operation: &'static str, path: impl Into<String>) -> Self {
        let (method, path, body) = (Method::GET, path.into(), Zeroizing::default());
        Self { operation, method, path, query: None, body, repeatable: true, relayed: false }
    }

    pub fn post(operation: &'static str, path: impl Into<String>, body: impl ToString) -> Self {
        Self { method: Method::POST, body: body.to_string().into_bytes().into(), ..Self::get(operation, path) }
    }

    /// Takes the path, query and body from one of vaultrs's endpoints. Its client is not used, because that
    /// reads replies of any size, turns numbers into floats, and puts replies into its errors and logs.
    pub fn of(operation: &'static str, endpoint: &impl Endpoint) -> Result<Self, Fault> {
        let invalid = |_| Fault::stalled(Reason::InvalidRequest, "the request cannot be written as JSON");
        Ok(Self {
            method: if matches!(endpoint.method(), RequestMethod::GET) { Method::GET } else { Method::POST },
            query: endpoint.query().map_err(invalid)?.filter(|query| !query.is_empty()),
            body: endpoint.body().map_err(invalid)?.unwrap_or_default().into(),
            // Some of its paths begin with a slash, and some with a stray tab.
            ..Self::get(operation, endpoint.path().trim_start_matches(['\t', '/']))
        })
    }

    /// For a request that makes something new each time it arrives.
    pub fn minting(self) -> Self {
        Self { repeatable: false, ..self }
    }

    pub fn relayed(self) -> Self {
        Self { relayed: true, ..self }
    }
}
