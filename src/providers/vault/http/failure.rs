//! The ways in which a request can end without a response to act on.

use std::time::Duration;

use rustls::CertificateError;

use super::Response;
use crate::{
    model::{Fault, Reason},
    providers::http_client::tls_cause,
};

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
    /// 429: a quota on requests or on leases is used up. The server may say for how long.
    RateLimited {
        retry_after: Option<Duration>,
    },
    /// 502 to 504, which may come after Vault has done the work.
    Gateway(u16),
    Redirect(&'static str),
    TooLarge,
}

impl Failure {
    /// The failure that a response stands for, if it is no verdict on the request.
    pub fn of_response(response: &Response, retry_after: Option<Duration>) -> Option<Self> {
        match response.status {
            412 => Some(Self::NodeBehind),
            429 => Some(Self::RateLimited { retry_after }),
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
                CertificateError::NotValidYet | CertificateError::NotValidYetContext { .. } => {
                    "its certificate is not valid yet"
                }
                _ => "its certificate is not trusted; set caBundle or caBundleRef to its CA",
            }),
            Some(_) => Self::Tls("check that it serves https, and whether it wants a client certificate"),
            None if error.is_connect() && error.is_timeout() => Self::Timeout,
            None if error.is_connect() => Self::Unreachable,
            None => Self::Disconnected,
        }
    }

    /// How often to send the request again on the spot. Unless `may_repeat`, it must not arrive twice.
    pub fn retries(self, may_repeat: bool) -> usize {
        match self {
            // The pauses add up to 1.5 s or more, in which a standby has usually caught up.
            Self::NodeBehind => 4,
            Self::Unreachable | Self::RateLimited { .. } => 2,
            Self::Disconnected | Self::Gateway(_) if may_repeat => 2,
            Self::Disconnected | Self::Gateway(_) => 0,
            Self::Tls(_) | Self::Timeout | Self::Sealed | Self::Redirect(_) | Self::TooLarge => 0,
        }
    }

    pub fn to_fault(self, connection: &str) -> Fault {
        let what = match self {
            Self::TooLarge => {
                let message =
                    format!("the reply is larger than {MAX_RESPONSE_MIB} MiB or has too many parts; split the secret");
                return Fault::waiting(Reason::ReplyTooLarge, message);
            }
            Self::Unreachable => "cannot be reached; check its address and the network".into(),
            Self::Tls(why) => format!("fails the TLS handshake: {why}"),
            Self::Timeout => "does not answer in time; check its health and the network".into(),
            Self::Disconnected => {
                "closes the connection without an answer; check its health and any proxy in front of it".into()
            }
            Self::Sealed => "is sealed; unseal it".into(),
            Self::NodeBehind => "has a node that lags behind (HTTP 412); if this lasts, check its replication".into(),
            Self::RateLimited { .. } => "is limiting requests (HTTP 429); check its rate limit quotas".into(),
            Self::Gateway(status) => {
                format!("is unavailable (HTTP {status}); check its health and any proxy in front of it")
            }
            Self::Redirect(why) => format!("redirects to an address that {why}; check its api_addr"),
        };
        Fault::retry(Reason::VaultUnavailable, format!("the Vault of connection {connection} {what}"))
    }
}
