//! The ways in which a request can end without a response to act on.

use std::{error::Error, io};

use rustls::CertificateError;

use super::{Request, Response};
use crate::model::{Fault, Reason};

/// A Secret holds 1 MiB. The rest is room for JSON escapes and for keys that are not published.
pub const MAX_RESPONSE_MIB: usize = 4;

#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Unreachable,
    Tls(&'static str),
    Timeout,
    /// The connection broke, perhaps after the request had arrived.
    Disconnected,
    Sealed,
    /// 412: this node has not yet caught up with a write that the request depends on.
    NodeBehind,
    /// 429: a quota on requests or on leases is used up.
    RateLimited,
    /// 502 to 504, which may come after Vault has done the work.
    Gateway(u16),
    Redirect(&'static str),
    TooLarge,
}

impl Failure {
    /// The failure that a response stands for, if it is no verdict on the request.
    pub fn of_response(response: &Response) -> Option<Self> {
        match response.status {
            412 => Some(Self::NodeBehind),
            429 => Some(Self::RateLimited),
            503 if response.has_error("vault is sealed") => Some(Self::Sealed),
            502..=504 => Some(Self::Gateway(response.status)),
            _ => None,
        }
    }

    /// The error's own text is not used, because it holds ports and times that differ with each attempt.
    pub fn of_error(error: &reqwest::Error) -> Self {
        match tls_cause(error) {
            Some(rustls::Error::InvalidCertificate(why)) => Self::Tls(match why {
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
                    "its certificate is not for the host in address"
                }
                CertificateError::Expired | CertificateError::ExpiredContext { .. } => "its certificate has expired",
                _ => "its certificate is not trusted; set caBundle or caBundleRef to its CA",
            }),
            Some(_) => Self::Tls("check that it serves https, and whether it wants a client certificate"),
            None if error.is_connect() && error.is_timeout() => Self::Timeout,
            None if error.is_connect() => Self::Unreachable,
            None => Self::Disconnected,
        }
    }

    /// Whether sending the request again at once is safe, and may help.
    pub fn allows_retry(self, request: &Request) -> bool {
        match self {
            Self::Unreachable | Self::NodeBehind | Self::RateLimited => true,
            Self::Disconnected | Self::Gateway(_) => request.repeatable,
            Self::Tls(_) | Self::Timeout | Self::Sealed | Self::Redirect(_) | Self::TooLarge => false,
        }
    }

    pub fn to_fault(self, connection: &str) -> Fault {
        let what = match self {
            Self::TooLarge => {
                let message = format!("the reply is larger than {MAX_RESPONSE_MIB} MiB; split the secret");
                return Fault::waiting(Reason::ReplyTooLarge, message);
            }
            Self::Unreachable => "cannot be reached; check its address and the network".into(),
            Self::Tls(why) => format!("fails the TLS handshake: {why}"),
            Self::Timeout => "does not answer in time".into(),
            Self::Disconnected => "closes the connection without an answer".into(),
            Self::Sealed => "is sealed; unseal it".into(),
            Self::NodeBehind => "is unavailable (HTTP 412)".into(),
            Self::RateLimited => "is limiting requests (HTTP 429); check its rate limit quotas".into(),
            Self::Gateway(status) => format!("is unavailable (HTTP {status})"),
            Self::Redirect(why) => format!("redirects to an address that {why}; check its api_addr"),
        };
        Fault::retry(Reason::VaultUnavailable, format!("the Vault of connection {connection} {what}"))
    }
}

fn tls_cause(error: &reqwest::Error) -> Option<&rustls::Error> {
    let mut cause = error.source()?;
    loop {
        if let Some(tls) = cause.downcast_ref() {
            return Some(tls);
        }
        cause = match cause.downcast_ref::<io::Error>() {
            // An I/O error's `source` skips the error that it wraps.
            Some(io) => io.get_ref()?,
            None => cause.source()?,
        };
    }
}
