//! Tasks for a CA that a provider runs.

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::RemoteIssuer,
    material::{Certificate, Profile},
    model::state::LeaseRef,
};

/// Reads the CA that signs now, followed by all that the provider knows above it, cross-signed certificates too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReadIssuer {
    pub issuer: RemoteIssuer,
    pub epoch: u64,
    /// Stands for the stored CA, if this read is to confirm that the provider has another.
    pub replaces: Option<String>,
    /// It is the CA of a cluster issuer, whose members get no certificate until a change of it has been seen.
    pub is_shared: bool,
}

/// Has a certificate signed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sign {
    pub source: String,
    pub epoch: u64,
    pub issuer: RemoteIssuer,
    /// The signing request, as PEM.
    pub request: String,
    pub profile: Profile,
    /// The common name to use if the profile has none, and the provider insists on one.
    pub fallback_name: Option<String>,
    pub life: SignedDuration,
    /// The fingerprint of the CA that was last read. An answer from before a change of CA is thus never used after it.
    pub signer: String,
    /// Under a cluster issuer, the digest of the roots that the member has seen.
    pub roots: Option<String>,
    /// Whether it only replaces a certificate that has a flaw and is not due. An answer that was rejected then is thus
    /// never used for a renewal, which may keep the flaw.
    pub is_optional: bool,
    /// How many answers have been rejected.
    pub attempt: u32,
    /// A digest of the `refresh` annotation, so that a new value asks again at once.
    pub refresh: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SignedCertificate {
    /// The leaf, followed by all that the provider knows above it.
    pub chain: Vec<Certificate>,
    pub received: Timestamp,
    /// Set if the provider revokes the certificate when the login that asked for it ends.
    pub lease: Option<LeaseRef>,
}

/// Looks whether the issuer has revoked a certificate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckCertificate {
    pub issuer: RemoteIssuer,
    pub serial_number: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CertificateCheck {
    /// It is not revoked, or the provider will not say.
    Valid,
    Revoked,
}
