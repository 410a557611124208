//! What each kind of answer takes.

use super::{
    CertificateCheck, Credentials, LeaseCheck, OldPods, Persisted, Renewal, Served, SignedCertificate, SigningRequest,
};
use crate::{
    material::PrivateKey,
    model::{Footprint, footprint::hashed},
};

impl Footprint for Persisted {
    fn footprint(&self) -> usize {
        match self {
            Self::Present { fields, .. } => fields.footprint(),
            Self::Absent | Self::Deleted { .. } => 0,
        }
    }
}

impl Footprint for Credentials {
    fn footprint(&self) -> usize {
        hashed(&self.grant) + self.values.footprint()
    }
}

impl Footprint for Renewal {
    fn footprint(&self) -> usize {
        match self {
            Self::Granted(grant) => hashed(grant),
            Self::Gone => 0,
        }
    }
}

impl Footprint for PrivateKey {
    /// That of the largest RSA key that we make.
    fn footprint(&self) -> usize {
        8 * 1024
    }
}

impl Footprint for SigningRequest {
    fn footprint(&self) -> usize {
        self.key.footprint() + self.pem.footprint()
    }
}

impl Footprint for SignedCertificate {
    fn footprint(&self) -> usize {
        self.chain.footprint() + hashed(&self.lease)
    }
}

impl Footprint for Served {
    fn footprint(&self) -> usize {
        self.pod.footprint() + self.chain.footprint()
    }
}

macro_rules! holds_nothing {
    ($($answer:ty),*) => {$(
        impl Footprint for $answer {
            fn footprint(&self) -> usize {
                0
            }
        }
    )*};
}

holds_nothing!((), CertificateCheck, LeaseCheck, OldPods);
