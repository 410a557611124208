//! Reading certificates, and how they relate to each other.

use std::collections::BTreeSet;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use x509_parser::prelude::{
    ASN1Time, AttributeTypeAndValue, FromDer, GeneralName, ParsedExtension, X509Certificate, X509Error,
};

use super::verify::is_signed_by;
use super::{Error, Host, PrivateKey, Subject, armor, because, public_digest};

const LABEL: &str = "CERTIFICATE";
const DAMAGED: &str = "a certificate is damaged";
/// Together these bound the signatures that `path` checks, whatever the pool holds.
const MAX_PATH_LENGTH: usize = 10;
const MAX_ISSUER_CANDIDATES: usize = 32;

/// What a certificate says, apart from its key and dates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Profile {
    pub is_ca: bool,
    pub common_name: String,
    pub organization: Option<String>,
    pub subject: Subject,
    pub dns_names: BTreeSet<String>,
    pub ip_addresses: BTreeSet<IpAddr>,
    pub uris: BTreeSet<String>,
    pub usages: BTreeSet<Usage>,
    pub constraints: Constraints,
}

/// The limits that we can put into a CA's certificate. They are only written: `validation` reads those of a certificate,
/// of which there are more kinds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Constraints {
    pub permitted_domains: BTreeSet<String>,
    pub max_path_length: Option<u8>,
}

impl Profile {
    pub fn add_host(&mut self, host: Host) {
        match host {
            Host::Dns(name) => self.dns_names.insert(name),
            Host::Ip(address) => self.ip_addresses.insert(address),
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Usage {
    Server,
    Client,
}

/// Parsed once and cheap to clone; equal when the DER is; PEM text in JSON.
#[derive(Clone)]
pub struct Certificate(Arc<Parsed>);

struct Parsed {
    der: Vec<u8>,
    pem: String,
    fingerprint: String,
    not_before: Timestamp,
    not_after: Timestamp,
    subject: Vec<u8>,
    issuer: Vec<u8>,
    key_info: Vec<u8>,
    public_key: Vec<u8>,
    key_id: Option<Vec<u8>>,
    profile: Profile,
    /// The SubjectPublicKeyInfo that the signature was found to verify under, so that it is checked only once.
    signer: OnceLock<Vec<u8>>,
    /// The fingerprints of a path from it that has been verified, for the same reason.
    verified_path: OnceLock<String>,
    has_name_constraints: bool,
}

impl Certificate {
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        if der.len() > armor::MAX_BYTES {
            return Err(Error::new("a certificate is larger than the limit of 1 MiB"));
        }
        let Ok(([], x509)) = X509Certificate::from_der(der) else { return Err(Error::new(DAMAGED)) };
        let key_id = x509.extensions().iter().find_map(|extension| match extension.parsed_extension() {
            ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
            _ => None,
        });
        Ok(Self(Arc::new(Parsed {
            der: der.to_vec(),
            pem: armor::write(LABEL, der),
            fingerprint: public_digest(der),
            not_before: timestamp(x509.validity().not_before),
            not_after: timestamp(x509.validity().not_after),
            subject: x509.subject().as_raw().to_vec(),
            issuer: x509.issuer().as_raw().to_vec(),
            key_info: x509.public_key().raw.to_vec(),
            public_key: x509.public_key().subject_public_key.data.to_vec(),
            key_id,
            profile: read_profile(&x509).map_err(because(DAMAGED))?,
            signer: OnceLock::new(),
            verified_path: OnceLock::new(),
            has_name_constraints: !matches!(x509.name_constraints(), Ok(None)),
        })))
    }

    /// Every certificate in PEM text, in order. An error if there is none, or one is damaged.
    pub fn parse_all(pem: &[u8]) -> Result<Vec<Self>, Error> {
        let all = Self::from_blocks(armor::read(pem)?).collect::<Result<Vec<_>, _>>()?;
        if all.is_empty() {
            return Err(Error::new("there is no PEM certificate"));
        }
        Ok(all)
    }

    /// The certificates that can be read from any bytes, in order, even if their markers are untidy.
    pub fn salvage(pem: &[u8]) -> Vec<Self> {
        Self::from_blocks(armor::read_leniently(armor::tidy(pem).expose())).filter_map(Result::ok).collect()
    }

    /// How many certificates in PEM text are lost even to [`Self::salvage`].
    pub fn count_unreadable(pem: &[u8]) -> usize {
        armor::count_certificates(pem).saturating_sub(Self::salvage(pem).len())
    }

    /// How many certificates in PEM text are lost to a client that reads the text as it stands.
    pub fn count_skipped(pem: &[u8]) -> usize {
        let read = Self::from_blocks(armor::read_leniently(pem)).filter(Result::is_ok).count();
        armor::count_certificates(pem).saturating_sub(read)
    }

    /// Puts those that are valid now before the others, and keeps the order otherwise. In a pool that is sorted so,
    /// [`Self::path`] takes the renewal of a CA in place of its expired copy.
    pub fn sort_valid_first(pool: &mut [Self], now: Timestamp) {
        pool.sort_by_key(|certificate| !certificate.is_valid_at(now));
    }

    fn from_blocks(blocks: Vec<armor::Block<'_>>) -> impl Iterator<Item = Result<Self, Error>> {
        blocks.into_iter().filter(|block| block.label == LABEL).map(|block| Self::from_der(block.decode()?.expose()))
    }

    /// 64 columns, LF, a final newline.
    pub fn pem(&self) -> &str {
        &self.0.pem
    }

    /// 16 hex digits of the DER's SHA-256.
    pub fn fingerprint(&self) -> &str {
        &self.0.fingerprint
    }

    /// Big-endian, without leading zeros.
    pub fn serial_number(&self) -> Vec<u8> {
        let Ok((_, x509)) = X509Certificate::from_der(&self.0.der) else { return Vec::new() };
        x509.raw_serial().iter().copied().skip_while(|byte| *byte == 0).collect()
    }

    pub fn not_before(&self) -> Timestamp {
        self.0.not_before
    }

    pub fn not_after(&self) -> Timestamp {
        self.0.not_after
    }

    pub fn is_valid_at(&self, time: Timestamp) -> bool {
        (self.not_before()..self.not_after()).contains(&time)
    }

    /// Whether it gives the subject of `other` as its issuer. Its signature is not looked at.
    pub fn names_as_issuer(&self, other: &Self) -> bool {
        self.0.issuer == other.0.subject
    }

    /// Basic constraints say CA, and key usage, if present, allows signing certificates.
    pub fn is_ca(&self) -> bool {
        self.0.profile.is_ca
    }

    /// It equals [`PrivateKey::public_key`] of the certificate's key.
    pub fn public_key(&self) -> &[u8] {
        &self.0.public_key
    }

    pub fn matches(&self, key: &PrivateKey) -> bool {
        self.public_key() == key.public_key()
    }

    /// Whether both are CA certificates for one name and one key, whoever has signed them.
    pub fn is_same_ca(&self, other: &Self) -> bool {
        self.is_ca() && other.is_ca() && self.0.subject == other.0.subject && self.0.key_info == other.0.key_info
    }

    /// Names match and the signature verifies.
    pub fn issued_by(&self, issuer: &Self) -> bool {
        let key_info = &issuer.0.key_info;
        if self.0.issuer != issuer.0.subject {
            return false;
        }
        if self.0.signer.get() == Some(key_info) {
            return true;
        }
        let verified = is_signed_by(&self.0.der, key_info);
        if verified {
            self.0.signer.get_or_init(|| key_info.clone());
        }
        verified
    }

    /// Whether a DNS name is covered, wildcards included.
    pub fn covers(&self, dns_name: &str) -> bool {
        let name = dns_name.strip_suffix('.').unwrap_or(dns_name);
        self.0.profile.dns_names.iter().any(|own| own.eq_ignore_ascii_case(name) || wildcard_covers(own, name))
    }

    /// The subject, names and usages.
    pub fn profile(&self) -> Profile {
        self.0.profile.clone()
    }

    /// This certificate, then its issuers from `pool` as far as they reach, without repeats.
    /// A self-signed issuer is preferred, and ends the path.
    pub fn path(&self, pool: &[Self]) -> Vec<Self> {
        let mut path = vec![self.clone()];
        let mut last = self;
        while path.len() < MAX_PATH_LENGTH && !last.is_self_signed() {
            let Some(issuer) = last.find_issuer(pool, &path) else { break };
            path.push(issuer.clone());
            last = issuer;
        }
        path
    }

    /// The first self-signed issuer in `pool` or, without one, the first issuer.
    fn find_issuer<'a>(&self, pool: &'a [Self], excluded: &[Self]) -> Option<&'a Self> {
        let candidates = pool.iter().filter(|other| other.0.subject == self.0.issuer && !excluded.contains(other));
        let issuers: Vec<&Self> =
            candidates.take(MAX_ISSUER_CANDIDATES).filter(|other| self.issued_by(other)).collect();
        issuers.iter().find(|issuer| issuer.is_self_signed()).or(issuers.first()).copied()
    }

    fn is_self_signed(&self) -> bool {
        self.issued_by(self)
    }

    /// The subject as it is encoded.
    pub(super) fn subject(&self) -> &[u8] {
        &self.0.subject
    }

    pub(super) fn der(&self) -> &[u8] {
        &self.0.der
    }

    pub(super) fn x509(&self) -> Result<X509Certificate<'_>, Error> {
        X509Certificate::from_der(&self.0.der).map(|(_, x509)| x509).map_err(because(DAMAGED))
    }

    pub(super) fn has_name_constraints(&self) -> bool {
        self.0.has_name_constraints
    }

    pub(super) fn verified_path(&self) -> &OnceLock<String> {
        &self.0.verified_path
    }

    pub(super) fn key_id(&self) -> Option<&[u8]> {
        self.0.key_id.as_deref()
    }
}

/// `*.example.com` covers exactly one label in front of `example.com`.
fn wildcard_covers(pattern: &str, name: &str) -> bool {
    let Some(domain) = pattern.strip_prefix("*.") else { return false };
    let Some((label, parent)) = name.split_once('.') else { return false };
    !label.is_empty() && parent.eq_ignore_ascii_case(domain)
}

/// "No expiry" is written as the last second of 9999, which is a day past what jiff holds.
fn timestamp(time: ASN1Time) -> Timestamp {
    Timestamp::from_second(time.timestamp().min(Timestamp::MAX.as_second())).unwrap_or(Timestamp::MIN)
}

fn read_profile(x509: &X509Certificate<'_>) -> Result<Profile, X509Error> {
    let text = |attribute: &AttributeTypeAndValue<'_>| attribute.as_str().ok().map(str::to_owned);
    let mut profile = Profile {
        is_ca: x509.basic_constraints()?.is_some_and(|constraints| constraints.value.ca)
            && x509.key_usage()?.is_none_or(|usage| usage.value.key_cert_sign()),
        common_name: x509.subject().iter_common_name().find_map(text).unwrap_or_default(),
        organization: x509.subject().iter_organization().find_map(text),
        subject: Subject::read(x509.subject()),
        ..Profile::default()
    };
    if let Some(names) = x509.subject_alternative_name()? {
        for name in &names.value.general_names {
            add_name(&mut profile, name);
        }
    }
    if let Some(extension) = x509.extended_key_usage()? {
        let usage = extension.value;
        if usage.any || usage.server_auth {
            profile.usages.insert(Usage::Server);
        }
        if usage.any || usage.client_auth {
            profile.usages.insert(Usage::Client);
        }
    }
    Ok(profile)
}

/// Skips the kinds of name that a profile does not hold, and an address of the wrong length.
fn add_name(profile: &mut Profile, name: &GeneralName<'_>) {
    match *name {
        GeneralName::DNSName(name) => {
            profile.dns_names.insert(name.to_owned());
        }
        GeneralName::URI(uri) => {
            profile.uris.insert(uri.to_owned());
        }
        GeneralName::IPAddress(octets) => {
            if let Ok(v4) = <[u8; 4]>::try_from(octets) {
                profile.ip_addresses.insert(IpAddr::from(v4));
            } else if let Ok(v6) = <[u8; 16]>::try_from(octets) {
                profile.ip_addresses.insert(IpAddr::from(v6));
            }
        }
        _ => {}
    }
}

impl PartialEq for Certificate {
    fn eq(&self, other: &Self) -> bool {
        self.0.der == other.0.der
    }
}

impl Eq for Certificate {}

impl Hash for Certificate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.fingerprint.hash(state);
    }
}

impl fmt::Debug for Certificate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Certificate({})", self.fingerprint())
    }
}

impl Serialize for Certificate {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.pem())
    }
}

impl<'de> Deserialize<'de> for Certificate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| de::Error::custom("expected PEM text"))?;
        let all = Self::parse_all(text.as_bytes()).map_err(de::Error::custom)?;
        let [only] = <[Self; 1]>::try_from(all).map_err(|_| de::Error::custom("expected one certificate"))?;
        Ok(only)
    }
}
