//! Certificates that the controller did not make.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, GeneralSubtree, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    NameConstraints,
};
use time::{Duration, OffsetDateTime};

/// A certificate and its key, in PEM.
#[derive(Clone, Debug, PartialEq)]
pub struct Pair {
    pub cert: String,
    pub key: String,
}

/// A self-signed CA.
pub struct Authority {
    pub pair: Pair,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    pub fn new(name: &str) -> Self {
        Self::with_constraints(name, None)
    }

    /// One whose name constraints permit only these domains.
    pub fn limited_to(name: &str, domains: &[&str]) -> Self {
        let permitted_subtrees = domains.iter().map(|domain| GeneralSubtree::DnsName(domain.to_string())).collect();
        Self::with_constraints(name, Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() }))
    }

    fn with_constraints(name: &str, constraints: Option<NameConstraints>) -> Self {
        let mut params = params(name, &[], Duration::days(3650));
        params.name_constraints = constraints;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate().unwrap();
        let pair = pair(&params.self_signed(&key).unwrap(), &key);
        Self { pair, issuer: Issuer::new(params, key) }
    }

    /// A leaf for DNS names and IP addresses, good for servers and clients.
    pub fn issue(&self, names: &[&str]) -> Pair {
        let mut params = params(names[0], names, Duration::days(365));
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().unwrap();
        pair(&params.signed_by(&key, &self.issuer).unwrap(), &key)
    }
}

fn params(common_name: &str, names: &[&str], life: Duration) -> CertificateParams {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    let mut params = CertificateParams::new(names).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::now_utc() - Duration::hours(1);
    params.not_after = params.not_before + life;
    params
}

fn pair(cert: &rcgen::Certificate, key: &KeyPair) -> Pair {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let encode = |tag, der: &[u8]| pem::encode_config(&pem::Pem::new(tag, der), config);
    Pair { cert: encode("CERTIFICATE", cert.der()), key: encode("PRIVATE KEY", &key.serialize_der()) }
}

/// The DER of each block of a PEM text, in order.
pub fn certificates(pem: impl AsRef<[u8]>) -> Vec<Vec<u8>> {
    pem::parse_many(pem).unwrap().into_iter().map(pem::Pem::into_contents).collect()
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    STANDARD.encode(bytes)
}

pub fn unbase64(text: &str) -> Vec<u8> {
    STANDARD.decode(text).unwrap()
}
