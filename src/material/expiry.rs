//! When the certificate in a value ends, be it X.509 or SSH.

use jiff::Timestamp;

use super::{Certificate, PrivateKey};

/// The end of an SSH certificate, or of the first X.509 certificate in PEM text that is no CA.
pub fn leaf_end(value: &[u8]) -> Option<Timestamp> {
    let leaf = Certificate::salvage(value).into_iter().find(|certificate| !certificate.is_ca());
    leaf.map(|leaf| leaf.not_after()).or_else(|| ssh_certificate_end(value))
}

/// The end of a certificate that somebody can present: an SSH certificate, or the first X.509 certificate in PEM
/// text if its key is among `keys`. Without its key a certificate is only trusted, perhaps even after its end.
pub fn credential_end(value: &[u8], keys: &[PrivateKey]) -> Option<Timestamp> {
    if keys.is_empty() {
        return ssh_certificate_end(value);
    }
    match Certificate::salvage(value).first() {
        Some(first) => keys.iter().any(|key| first.matches(key)).then(|| first.not_after()),
        None => ssh_certificate_end(value),
    }
}

/// `None` also for one that is valid for ever.
fn ssh_certificate_end(value: &[u8]) -> Option<Timestamp> {
    let certificate = ssh_key::Certificate::from_openssh(str::from_utf8(value).ok()?).ok()?;
    Timestamp::from_second(certificate.valid_before().try_into().ok()?).ok()
}
