//! Making certificates and signing requests.

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, GeneralSubtree,
    IsCa, Issuer, KeyIdMethod, KeyUsagePurpose, NameConstraints, PublicKeyData, SanType, SerialNumber,
    SignatureAlgorithm, SigningKey,
};
use time::OffsetDateTime;

use super::{Certificate, Constraints, Error, PrivateKey, Profile, Usage, armor, because, hex, random};
use super::{key_pair::Pair, request::RequestedKey};

/// How far `notBefore` lies in the past, for clocks that are behind.
pub const BACKDATE: SignedDuration = SignedDuration::from_mins(5);

const FAILED: &str = "the certificate could not be signed";
const SERIAL_NUMBER_ATTRIBUTE: [u64; 4] = [2, 5, 4, 5];

/// Signs a certificate for `key`, valid from `now - BACKDATE` to `not_after`; self-signed without an issuer.
pub fn issue(
    profile: &Profile,
    key: &PrivateKey,
    now: Timestamp,
    not_after: Timestamp,
    issuer: Option<(&Certificate, &PrivateKey)>,
) -> Result<Certificate, Error> {
    let params = certificate_params(profile, &*key.pair, now, not_after)?;
    match issuer {
        None => {
            let draft = params.self_signed(&Unsigned(&key.pair)).map_err(because(FAILED))?;
            sign_draft(draft.der(), profile, None, key)
        }
        Some((issuer, issuer_key)) => issue_under(profile, params, &*key.pair, issuer, issuer_key),
    }
}

/// The same for the key of a signing request. Nothing else is taken from the request.
pub fn issue_for_request(
    profile: &Profile,
    request: &str,
    now: Timestamp,
    not_after: Timestamp,
    issuer: &Certificate,
    issuer_key: &PrivateKey,
) -> Result<Certificate, Error> {
    let key = RequestedKey::parse(request)?;
    issue_under(profile, certificate_params(profile, &key, now, not_after)?, &key, issuer, issuer_key)
}

fn certificate_params(
    profile: &Profile,
    key: &impl PublicKeyData,
    now: Timestamp,
    not_after: Timestamp,
) -> Result<CertificateParams, Error> {
    let mut params = common_params(profile, key)?;
    params.not_before = date(now.as_second() - BACKDATE.as_secs())?;
    params.not_after = date(not_after.as_second())?;
    if params.not_after < params.not_before {
        return Err(Error::new("the certificate would expire before it is valid"));
    }
    params.serial_number = Some(SerialNumber::from_slice(random(16)?.expose()));
    if profile.is_ca {
        let Constraints { permitted_domains, max_path_length } = &profile.constraints;
        params.is_ca = IsCa::Ca(max_path_length.map_or(BasicConstraints::Unconstrained, BasicConstraints::Constrained));
        if !permitted_domains.is_empty() {
            let permitted_subtrees = permitted_domains.iter().cloned().map(GeneralSubtree::DnsName).collect();
            params.name_constraints = Some(NameConstraints { permitted_subtrees, excluded_subtrees: Vec::new() });
        }
        // Some verifiers look a root up by its name alone, and then fail on a bundle that holds two generations.
        let id = hex(&params.key_identifier(key)).try_into().map_err(because(FAILED))?;
        params.distinguished_name.push(DnType::from_oid(&SERIAL_NUMBER_ATTRIBUTE), DnValue::PrintableString(id));
    } else {
        params.is_ca = IsCa::ExplicitNoCa;
    }
    Ok(params)
}

/// A certificate signing request, as PEM. It lacks the profile's `subject`, which no issuer takes from a request.
pub fn signing_request(profile: &Profile, key: &PrivateKey) -> Result<String, Error> {
    let request = common_params(profile, &*key.pair)?.serialize_request(&*key.pair);
    let request = request.map_err(because("the request could not be signed"))?;
    Ok(armor::write("CERTIFICATE REQUEST", request.der()))
}

/// What a certificate and a request have in common.
fn common_params(profile: &Profile, key: &impl PublicKeyData) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    if let Some(organization) = &profile.organization {
        params.distinguished_name.push(DnType::OrganizationName, organization.as_str());
    }
    if !profile.common_name.is_empty() {
        params.distinguished_name.push(DnType::CommonName, profile.common_name.as_str());
    }
    for name in &profile.dns_names {
        let name = name.as_str().try_into().map_err(because("a DNS name is not ASCII; write it in punycode"))?;
        params.subject_alt_names.push(SanType::DnsName(name));
    }
    params.subject_alt_names.extend(profile.ip_addresses.iter().copied().map(SanType::IpAddress));
    for uri in &profile.uris {
        let uri = uri.as_str().try_into().map_err(because("a URI is not ASCII; percent-encode it"))?;
        params.subject_alt_names.push(SanType::URI(uri));
    }
    params.key_usages.push(KeyUsagePurpose::DigitalSignature);
    if profile.is_ca {
        params.key_usages.extend([KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign]);
    } else if key.algorithm() == &rcgen::PKCS_RSA_SHA256 {
        params.key_usages.push(KeyUsagePurpose::KeyEncipherment);
    }
    params.extended_key_usages.extend(profile.usages.iter().map(|usage| match usage {
        Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
        Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
    }));
    Ok(params)
}

fn date(second: i64) -> Result<OffsetDateTime, Error> {
    match OffsetDateTime::from_unix_timestamp(second) {
        Ok(date) if date.year() >= 1950 => Ok(date),
        _ => Err(Error::new("a certificate's dates must lie between 1950 and 9999")),
    }
}

fn issue_under(
    profile: &Profile,
    mut params: CertificateParams,
    key: &impl PublicKeyData,
    issuer: &Certificate,
    issuer_key: &PrivateKey,
) -> Result<Certificate, Error> {
    if !issuer.matches(issuer_key) {
        return Err(Error::new("the issuer's key does not match its certificate"));
    }
    let mut issuer_params = CertificateParams::default();
    if let Some(id) = issuer.key_id() {
        issuer_params.key_identifier_method = KeyIdMethod::PreSpecified(id.to_vec());
        params.use_authority_key_identifier_extension = true;
    }
    let draft = params.signed_by(key, &Issuer::new(issuer_params, Unsigned(&issuer_key.pair)));
    sign_draft(draft.map_err(because(FAILED))?.der(), profile, Some(issuer), issuer_key)
}

/// rcgen cannot express every name (it keeps one `OU` of several), and Go matches an issuer to a subject byte for byte.
/// So rcgen lays out an unsigned draft, and both names go in here. Without an issuer, they are the same.
fn sign_draft(
    draft: &[u8],
    profile: &Profile,
    issuer: Option<&Certificate>,
    signer: &PrivateKey,
) -> Result<Certificate, Error> {
    let draft = elements(draft)?;
    let [content, algorithm, _signature] = draft.as_slice() else { return Err(Error::new(FAILED)) };
    let mut fields = elements(content)?;
    // The order is that of RFC 5280, 4.1.
    let [_version, _serial_number, _algorithm, issuer_name, _validity, subject, ..] = fields.as_mut_slice() else {
        return Err(Error::new(FAILED));
    };
    *subject = whole_subject(subject, profile)?;
    *issuer_name = issuer.map_or(subject.as_slice(), Certificate::subject).to_vec();

    let content = sequence(&fields);
    let signature = signer.pair.sign(&content).map_err(because(FAILED))?;
    let signature = yasna::construct_der(|writer| writer.write_bitvec_bytes(&signature, signature.len() * 8));
    Certificate::from_der(&sequence(&[content, algorithm.clone(), signature]))
}

/// The draft's name with the profile's `subject`, in the usual order: C, ST, L, O, OU, CN.
fn whole_subject(draft: &[u8], profile: &Profile) -> Result<Vec<u8>, Error> {
    let mut drafted = elements(draft)?.into_iter();
    let mut parts = profile.subject.places_der();
    if profile.organization.is_some() {
        parts.extend(drafted.next());
    }
    parts.extend(profile.subject.units_der());
    parts.extend(drafted);
    Ok(sequence(&parts))
}

fn sequence(elements: &[Vec<u8>]) -> Vec<u8> {
    yasna::construct_der(|writer| {
        writer.write_sequence(|writer| {
            for element in elements {
                writer.next().write_der(element);
            }
        });
    })
}

/// The DER of each element of a DER sequence.
fn elements(sequence: &[u8]) -> Result<Vec<Vec<u8>>, Error> {
    yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|element| element.read_der()))
        .map_err(because(FAILED))
}

/// Gives rcgen a key's algorithm, and signs nothing.
struct Unsigned<'a>(&'a Pair);

impl PublicKeyData for Unsigned<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0.der_bytes()
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        self.0.algorithm()
    }
}

impl SigningKey for Unsigned<'_> {
    fn sign(&self, _: &[u8]) -> Result<Vec<u8>, rcgen::Error> {
        Ok(vec![0])
    }
}
