//! TLS for a connection that names the certificates it trusts.
//!
//! Vault's own client is written in Go, which accepts a server's certificate that is itself in the bundle. webpki
//! does not if that is a CA, as `openssl req -x509` makes it, or if its issuer is missing.

use std::sync::Arc;

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::material::tidy_pem;

/// `None` if there is no certificate, or a block is damaged.
pub fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let pem = tidy_pem(pem);
    let all: Vec<_> = CertificateDer::pem_slice_iter(pem.expose()).collect::<Result<_, _>>().ok()?;
    if all.is_empty() { None } else { Some(all) }
}

/// `client` is the PEM of a client certificate and its key. `None` if they, or the bundle, cannot be used.
pub fn config(bundle: Vec<CertificateDer<'static>>, client: Option<&[u8]>) -> Option<ClientConfig> {
    let verifier = Arc::new(BundleVerifier::new(bundle)?);
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions().ok()?;
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    match client {
        Some(pem) => builder.with_client_auth_cert(certificates(pem)?, PrivateKeyDer::from_pem_slice(pem).ok()?).ok(),
        None => Some(builder.with_no_client_auth()),
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Accepts a certificate that is in the bundle, or that chains to one in it.
#[derive(Debug)]
struct BundleVerifier {
    bundle: Vec<CertificateDer<'static>>,
    webpki: Arc<WebPkiServerVerifier>,
}

impl BundleVerifier {
    fn new(bundle: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut roots = RootCertStore::empty();
        for certificate in &bundle {
            roots.add(certificate.clone()).ok()?;
        }
        let webpki = WebPkiServerVerifier::builder_with_provider(Arc::new(roots), provider()).build().ok()?;
        Some(Self { bundle, webpki })
    }
}

/// All that there is to check of a certificate that is trusted as it stands: its dates, its usage and its names.
fn verify_pinned(certificate: &CertificateDer, name: &ServerName, now: UnixTime) -> Result<(), Error> {
    let (_, x509) = X509Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    let now = i64::try_from(now.as_secs()).unwrap_or(i64::MAX);
    if now < x509.validity().not_before.timestamp() {
        return Err(CertificateError::NotValidYet.into());
    }
    if now > x509.validity().not_after.timestamp() {
        return Err(CertificateError::Expired.into());
    }
    let usage = x509.extended_key_usage().map_err(|_| CertificateError::BadEncoding)?;
    if usage.is_some_and(|usage| !usage.value.server_auth && !usage.value.any) {
        return Err(CertificateError::InvalidPurpose.into());
    }
    verify_server_name(&ParsedCertificate::try_from(certificate)?, name)
}

/// webpki checks the handshake's signature in either case, so the server must hold the certificate's key.
impl ServerCertVerifier for BundleVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.bundle.iter().any(|trusted| trusted == certificate) {
            verify_pinned(certificate, name, now)?;
            return Ok(ServerCertVerified::assertion());
        }
        self.webpki.verify_server_cert(certificate, intermediates, name, ocsp_response, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.webpki.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.webpki.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{BasicConstraints, CertificateParams, ExtendedKeyUsagePurpose, IsCa, KeyPair, date_time_ymd};

    use super::*;

    /// A CA for the name `vault`, valid from 2030 to 2032.
    fn self_signed(usages: &[ExtendedKeyUsagePurpose]) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["vault".to_owned()]).unwrap();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_before = date_time_ymd(2030, 1, 1);
        params.not_after = date_time_ymd(2032, 1, 1);
        params.extended_key_usages = usages.to_vec();
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    #[test]
    fn every_certificate_of_an_untidy_bundle_is_read_and_a_damaged_one_spoils_it() {
        let both = vec![self_signed(&[]), self_signed(&[])];
        let [first, second] = [0, 1].map(|index| pem::encode(&pem::Pem::new("CERTIFICATE", both[index].to_vec())));
        for bundle in [
            format!("\u{feff}{first}{second}"),
            format!("{first}\u{feff}{second}"),
            format!("{}{second}", first.trim_end()),
            format!("{first}{second}").replace('\n', "\n  "),
        ] {
            assert_eq!(certificates(bundle.as_bytes()).as_ref(), Some(&both), "{bundle}");
        }
        assert_eq!(certificates(format!("{first}{}", second.replace("MII", "M!I")).as_bytes()), None);
        assert_eq!(certificates(b"no certificate"), None);
    }

    #[test]
    fn a_certificate_in_the_bundle_is_accepted_only_for_its_names_dates_and_usage() {
        let [pinned, stranger] = [self_signed(&[]), self_signed(&[])];
        let for_clients = self_signed(&[ExtendedKeyUsagePurpose::ClientAuth]);
        let verifier = BundleVerifier::new(vec![for_clients.clone(), pinned.clone()]).unwrap();
        let cases = [
            (&pinned, "vault", 2031, true),
            (&pinned, "other", 2031, false),
            (&pinned, "vault", 2029, false),
            (&pinned, "vault", 2033, false),
            (&for_clients, "vault", 2031, false),
            (&stranger, "vault", 2031, false),
        ];
        for (row, (certificate, name, year, is_accepted)) in cases.into_iter().enumerate() {
            let seconds = date_time_ymd(year, 1, 1).unix_timestamp().unsigned_abs();
            let now = UnixTime::since_unix_epoch(Duration::from_secs(seconds));
            let verdict = verifier.verify_server_cert(certificate, &[], &name.try_into().unwrap(), &[], now);
            assert_eq!(verdict.is_ok(), is_accepted, "row {row}: {verdict:?}");
        }
    }
}
