//! Checking the signature on a certificate.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use x509_parser::oid_registry::{self as oid, Oid};
use x509_parser::prelude::{FromDer, SubjectPublicKeyInfo, X509Certificate, X509Error};

/// Takes the DER of a certificate and of a SubjectPublicKeyInfo.
pub fn is_signed_by(certificate: &[u8], key_info: &[u8]) -> bool {
    let Ok((_, x509)) = X509Certificate::from_der(certificate) else { return false };
    let Ok((_, key)) = SubjectPublicKeyInfo::from_der(key_info) else { return false };
    let Err(error) = x509.verify_signature(Some(&key)) else { return true };

    // x509-parser reports an RSA key that is too short for it as a wrong signature, so that verdict is not final.
    let is_rsa = key.algorithm.algorithm == oid::OID_PKCS1_RSAENCRYPTION;
    if matches!(error, X509Error::SignatureVerificationError) && !is_rsa {
        return false;
    }
    other_algorithms(&x509.signature_algorithm.algorithm).into_iter().any(|algorithm| {
        let key = UnparsedPublicKey::new(algorithm, &key.subject_public_key.data);
        key.verify(x509.tbs_certificate.as_ref(), &x509.signature_value.data).is_ok()
    })
}

/// x509-parser knows neither P-521, nor ECDSA with SHA-512, nor the 1024-bit roots of older charts.
/// Where there are several, only the one for the key's size can succeed.
fn other_algorithms(named: &Oid<'_>) -> Vec<&'static dyn VerificationAlgorithm> {
    if *named == oid::OID_SIG_ECDSA_WITH_SHA256 {
        vec![&signature::ECDSA_P521_SHA256_ASN1]
    } else if *named == oid::OID_SIG_ECDSA_WITH_SHA384 {
        vec![&signature::ECDSA_P521_SHA384_ASN1]
    } else if *named == oid::OID_SIG_ECDSA_WITH_SHA512 {
        vec![&signature::ECDSA_P521_SHA512_ASN1, &signature::ECDSA_P384_SHA512_ASN1, &signature::ECDSA_P256_SHA512_ASN1]
    } else if *named == oid::OID_PKCS1_SHA256WITHRSA {
        vec![&signature::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY]
    } else {
        Vec::new()
    }
}
