//! The public key in a certificate signing request.

use rcgen::{PublicKeyData, SignatureAlgorithm};
use x509_parser::{certification_request::X509CertificationRequest, prelude::FromDer};

use super::{Error, armor, because};

const UNUSABLE: &str = "the signing request cannot be used";
const ALGORITHMS: [&SignatureAlgorithm; 5] = [
    &rcgen::PKCS_ECDSA_P256_SHA256,
    &rcgen::PKCS_ECDSA_P384_SHA384,
    &rcgen::PKCS_ECDSA_P521_SHA512,
    &rcgen::PKCS_ED25519,
    &rcgen::PKCS_RSA_SHA256,
];

pub struct RequestedKey {
    bits: Vec<u8>,
    algorithm: &'static SignatureAlgorithm,
}

impl RequestedKey {
    pub fn parse(pem: &str) -> Result<Self, Error> {
        let blocks = armor::read(pem.as_bytes())?;
        let der = blocks.first().ok_or_else(|| Error::new(UNUSABLE))?.decode()?;
        let (_, request) = X509CertificationRequest::from_der(der.expose()).map_err(because(UNUSABLE))?;
        let info = &request.certification_request_info.subject_pki;
        let mut candidates =
            ALGORITHMS.iter().map(|algorithm| Self { bits: info.subject_public_key.data.to_vec(), algorithm });
        candidates.find(|key| key.subject_public_key_info() == info.raw).ok_or_else(|| Error::new(UNUSABLE))
    }
}

impl PublicKeyData for RequestedKey {
    fn der_bytes(&self) -> &[u8] {
        &self.bits
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.algorithm
    }
}
