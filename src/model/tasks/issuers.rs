//! Tasks for a CA that a provider runs.

use jiff::SignedDuration;

use crate::{api::RemoteIssuer, material::Profile};

/// Reads the CA that signs now, followed by its issuers as far as the provider knows them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadIssuer {
    pub issuer: RemoteIssuer,
    pub epoch: u64,
    /// Stands for the stored CA, if this read is to confirm that the provider has another.
    pub replaces: Option<String>,
}

/// Has a certificate signed. The answer is the leaf, followed by its issuers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sign {
    pub source: String,
    pub epoch: u64,
    pub issuer: RemoteIssuer,
    /// The signing request, as PEM.
    pub request: String,
    pub profile: Profile,
    pub life: SignedDuration,
}
