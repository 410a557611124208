//! Verifying a path with webpki: encodings, signatures and their algorithms, extensions and constraints.

use rustls::pki_types::{CertificateDer, UnixTime};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeIdIter};

use crate::material::{Certificate, Error};

/// A path that has passed is not verified again, since every plan asks and the signatures take the time.
pub fn verify(path: &[Certificate]) -> Result<(), Error> {
    let [first, intermediates @ .., root] = path else { return Ok(()) };
    let fingerprints: String = path.iter().map(Certificate::fingerprint).collect();
    if first.verified_path().get() == Some(&fingerprints) {
        return Ok(());
    }
    // Dates are checked apart, so any moment will do at which the whole path has begun.
    let start = path.iter().map(|certificate| certificate.not_before().as_second()).max().unwrap_or_default();
    let time = UnixTime::since_unix_epoch(std::time::Duration::from_secs(start.try_into().unwrap_or_default()));
    if let Err(error) = run(first, intermediates, root, time)
        && let Some(message) = explain(&error)
    {
        return Err(Error::new(message));
    }
    first.verified_path().get_or_init(|| fingerprints);
    Ok(())
}

fn run(
    first: &Certificate,
    intermediates: &[Certificate],
    root: &Certificate,
    time: UnixTime,
) -> Result<(), webpki::Error> {
    let (first, root) = (CertificateDer::from(first.der()), CertificateDer::from(root.der()));
    let intermediates: Vec<_> = intermediates.iter().map(|issuer| CertificateDer::from(issuer.der())).collect();
    let anchors = [webpki::anchor_from_trusted_cert(&root)?];
    let end = EndEntityCert::try_from(&first)?;
    end.verify_for_usage(webpki::ALL_VERIFICATION_ALGS, &anchors, &intermediates, time, AnyUsage, None, None)?;
    Ok(())
}

/// `None` where webpki gives up on, or refuses, something that Go and OpenSSL may accept.
fn explain(error: &webpki::Error) -> Option<&'static str> {
    use webpki::Error::*;
    match error {
        // It takes no CA as the first certificate, no certificate of version 1, and at most six intermediates.
        CaUsedAsEndEntity | UnsupportedCertVersion | MaximumPathDepthExceeded => None,
        // It refuses all URIs and subjects under a constraint, and names such as `web.123`.
        NameConstraintViolation | MalformedDnsIdentifier => None,
        // It knows no extension about policies.
        UnsupportedCriticalExtension => None,
        // The signature was verified when the path was built, so this is an RSA key of 1024 bits.
        InvalidSignatureForPublicKey => None,
        CertExpired { .. } | CertNotValidYet { .. } => None,
        UnsupportedSignatureAlgorithmContext(_) | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            Some("its chain has a signature that clients no longer accept, such as one with SHA-1")
        }
        MalformedNameConstraint | InvalidNetworkMaskConstraint => {
            Some("a CA in its chain has a name constraint that is malformed")
        }
        _ => Some("a certificate in its chain is malformed"),
    }
}

/// Usages are checked apart, since the root's count too.
struct AnyUsage;

impl ExtendedKeyUsageValidator for AnyUsage {
    fn validate(&self, _: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        Ok(())
    }
}
