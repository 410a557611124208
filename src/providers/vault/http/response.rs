//! Vault's responses. No text of theirs gets into a fault, because it may hold a value and may differ each time.

use http::HeaderValue;
use serde::Deserialize;
use vaultrs::api::EndpointError;
use zeroize::Zeroizing;

use super::Request;
use crate::{
    model::{Fault, Reason, Values},
    providers::json::{self, RawObject},
};

pub struct Response {
    pub status: u16,
    pub body: Zeroizing<Vec<u8>>,
    /// `X-Vault-Index`, with which a replicated Vault names the state of its storage after a write.
    pub index: Option<HeaderValue>,
}

/// Pairs of a phrase that Vault uses in its errors, in lower case, and what to tell the user in its place.
pub type Advice = [(&'static str, &'static str)];

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn is_denied(&self) -> bool {
        self.status == 403
    }

    /// Whether the denial says that Vault does not know the token. Older servers do not say so.
    pub fn is_invalid_token(&self) -> bool {
        self.is_denied() && self.has_error("invalid token")
    }

    /// Whether an engine says that nothing is there, as opposed to the 404 of a missing mount or of a proxy.
    pub fn is_absent(&self) -> bool {
        self.status == 404 && self.errors().is_some_and(|errors| errors.is_empty())
    }

    /// Whether one of Vault's errors contains `phrase`, which is in lower case.
    pub fn has_error(&self, phrase: &str) -> bool {
        !self.is_success()
            && self.errors().unwrap_or_default().iter().any(|error| error.to_ascii_lowercase().contains(phrase))
    }

    /// The advice for the first phrase that is found.
    pub fn advice(&self, advice: &Advice) -> Option<&'static str> {
        advice.iter().find(|(phrase, _)| self.has_error(phrase)).map(|(_, advice)| *advice)
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(|_| malformed())
    }

    /// Parses what stands under `data`.
    pub fn data<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        #[derive(Deserialize)]
        struct Envelope<T> {
            data: T,
        }
        Ok(self.parse::<Envelope<T>>()?.data)
    }

    /// Turns anything but a success into a fault.
    pub fn check(&self, request: &Request, advice: &Advice) -> Result<(), Fault> {
        if self.is_success() {
            return Ok(());
        }
        let status = self.status;
        if self.errors().is_none() {
            let message =
                format!("HTTP {status} came from something that is not Vault's API; check the connection's address");
            return Err(Fault::retry(Reason::VaultFailed, message));
        }
        let Request { capability, path, .. } = request;
        let advice = self.advice(advice);
        let detail = advice.unwrap_or("its log has the reason");
        Err(match status {
            403 => Fault::waiting(
                Reason::PermissionDenied,
                format!("permission denied; the login needs a Vault policy that grants {capability} on {path}"),
            ),
            404 => {
                Fault::waiting(Reason::NotFound, advice.unwrap_or("nothing is there; create it, or correct the path"))
            }
            400..500 => {
                Fault::waiting(Reason::VaultRefused, format!("Vault refuses the request (HTTP {status}); {detail}"))
            }
            _ => Fault::retry(Reason::VaultFailed, format!("Vault fails (HTTP {status}); {detail}")),
        })
    }

    /// `None` if the body is not one of Vault's error responses.
    fn errors(&self) -> Option<Vec<String>> {
        Some(self.parse::<EndpointError>().ok()?.errors)
    }
}

pub fn to_values(object: RawObject<'_>) -> Result<Values, Fault> {
    json::to_values(object).ok_or_else(malformed)
}

pub fn malformed() -> Fault {
    Fault::retry(Reason::VaultFailed, "the reply is not what Vault's API sends; check the connection's address")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Class;

    fn response(status: u16, body: &str) -> Response {
        Response { status, body: body.as_bytes().to_vec().into(), index: None }
    }

    fn read() -> Request {
        Request::get("read", "kv/x")
    }

    #[test]
    fn a_fault_never_quotes_the_response() {
        for status in [200, 301, 400, 403, 404, 500] {
            for body in [
                r#"{"errors": ["canary"]}"#,
                r#"{"data": "canary"}"#,
                "<p>canary",
                r#"{"data": {"a": "canary\ud800"}}"#,
            ] {
                let response = response(status, body);
                let values = response.check(&read(), &[]).and_then(|()| to_values(response.data()?));
                assert!(!values.unwrap_err().message.contains("canary"), "{status} {body}");
            }
        }
    }

    #[test]
    fn only_an_engine_can_say_that_nothing_is_there() {
        assert!(response(404, r#"{"errors": []}"#).is_absent());
        assert!(!response(404, r#"{"errors": ["no handler for route"]}"#).is_absent());
        assert!(!response(404, "default backend").is_absent());
        assert_eq!(response(404, "default backend").check(&read(), &[]).unwrap_err().class, Class::Retry);
    }
}
