//! Certificates together with the exact text that they came in.

use std::{fmt, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::material::{self, Certificate, Hidden};

/// PEM text as it is published, with the certificates in it. There is at least one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Chain {
    text: Arc<str>,
    first: Certificate,
    all: Arc<[Certificate]>,
}

impl Chain {
    pub fn new(first: Certificate, issuers: impl IntoIterator<Item = Certificate>) -> Self {
        let all: Arc<[_]> = std::iter::once(first.clone()).chain(issuers).collect();
        Self { text: all.iter().map(Certificate::pem).collect::<String>().into(), first, all }
    }

    pub fn parse(text: &[u8]) -> Result<Self, material::Error> {
        let all = Certificate::parse_all(text)?;
        let first = all.first().cloned().ok_or_else(|| material::Error("holds no certificate".into()))?;
        Ok(Self { text: String::from_utf8_lossy(text).into(), first, all: all.into() })
    }

    /// The same text, followed by `more`.
    pub fn with(&self, more: &[Certificate]) -> Self {
        let mut text = self.text.to_string();
        for certificate in more {
            if !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(certificate.pem());
        }
        Self { text: text.into(), first: self.first.clone(), all: [self.all(), more].concat().into() }
    }

    /// Supplied or adopted text may hold a key beside its certificates.
    pub fn without_other_text(&self) -> Self {
        Self::new(self.first.clone(), self.all.iter().skip(1).cloned())
    }

    pub fn text(&self) -> Hidden {
        Hidden::new(self.text.as_bytes())
    }

    pub fn first(&self) -> &Certificate {
        &self.first
    }

    pub fn all(&self) -> &[Certificate] {
        &self.all
    }
}

/// Adopted text may hold a key beside its certificates.
impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all.iter().map(Certificate::fingerprint)).finish()
    }
}

impl TryFrom<String> for Chain {
    type Error = material::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(text.as_bytes())
    }
}

impl From<Chain> for String {
    fn from(chain: Chain) -> Self {
        chain.text.to_string()
    }
}
