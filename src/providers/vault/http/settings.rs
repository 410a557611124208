//! How to reach one Vault, and the HTTP client that follows from it.

use http::{HeaderMap, HeaderValue};
use rustls::pki_types::CertificateDer;

use super::{address::Address, tls};
use crate::{
    material::Hidden,
    model::{Fault, Reason},
    providers::http_client,
};

pub struct Settings<'a> {
    /// Names this Vault in messages, metrics and traces.
    pub connection: &'a str,
    pub address: &'a str,
    pub allow_plaintext: bool,
    pub namespace: Option<&'a str>,
    /// `None` stands for the system's roots.
    pub ca: Option<CaBundle>,
    pub client_certificate: Option<ClientCertificate>,
}

/// The PEM certificates that Vault's must be among, or chain to. Where they come from decides the fault if they are unusable.
#[derive(Clone, PartialEq, Eq)]
pub enum CaBundle {
    Inline(Hidden),
    Referenced(Hidden),
}

pub struct ClientCertificate {
    /// The chain and its key.
    pub pem: Hidden,
    /// The field of the connection that asks for it, for messages.
    pub setting: &'static str,
}

impl Settings<'_> {
    pub(super) fn parse_address(&self) -> Result<Address, Fault> {
        Address::parse(self.address, self.allow_plaintext).map_err(|why| invalid(format!("address {why}")))
    }

    /// The Vault namespace without slashes at its ends, or `None` for the root.
    pub(super) fn trimmed_namespace(&self) -> Option<&str> {
        self.namespace.map(|name| name.trim_matches('/')).filter(|name| !name.is_empty())
    }

    pub(super) fn http_client(&self, address: &Address) -> Result<reqwest::Client, Fault> {
        let mut builder = http_client::builder(address.base()).default_headers(self.headers()?);
        if let Some(ClientCertificate { pem, setting }) = &self.client_certificate {
            if address.is_plaintext() {
                return Err(invalid(format!("{setting} needs an https address")));
            }
            let identity = reqwest::Identity::from_pem(pem.expose())
                .map_err(|_| unusable(format!("{setting}.secretRef does not hold a PEM certificate and key")))?;
            builder = builder.identity(identity);
        }
        let cannot_set_up = || {
            unusable(
                "TLS cannot be set up; check that caBundle is set and whole, and that any client key fits its certificate",
            )
        };
        if let Some(ca) = &self.ca {
            // This takes the place of all that the builder knows of TLS.
            let client = self.client_certificate.as_ref().map(|client| client.pem.expose());
            builder =
                builder.tls_backend_preconfigured(tls::config(ca.certificates()?, client).ok_or_else(cannot_set_up)?);
        }
        builder.build().map_err(|_| cannot_set_up())
    }

    fn headers(&self) -> Result<HeaderMap, Fault> {
        let mut headers = HeaderMap::new();
        headers.insert("x-vault-request", HeaderValue::from_static("true"));
        if let Some(namespace) = self.trimmed_namespace() {
            let value = HeaderValue::from_str(namespace).map_err(|_| invalid("namespace holds a control character"))?;
            headers.insert("x-vault-namespace", value);
        }
        Ok(headers)
    }
}

impl CaBundle {
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Fault> {
        let (Self::Inline(pem) | Self::Referenced(pem)) = self;
        tls::certificates(pem.expose()).ok_or_else(|| match self {
            Self::Inline(_) => invalid("caBundle is not PEM certificates"),
            Self::Referenced(_) => unusable("what caBundleRef names is not PEM certificates"),
        })
    }
}

/// The connection itself must be edited.
fn invalid(message: impl Into<String>) -> Fault {
    Fault::stalled(Reason::InvalidConnection, message)
}

/// A change to a Secret or ConfigMap may fix it.
fn unusable(message: impl Into<String>) -> Fault {
    Fault::waiting(Reason::CredentialInvalid, message)
}
