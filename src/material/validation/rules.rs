//! What Go or OpenSSL demands of each certificate in a path, the root included.

use std::collections::BTreeSet;

use x509_parser::{
    oid_registry as oid,
    prelude::{ParsedExtension, X509Certificate, X509Version},
};

use super::constraints::uri_host;
use crate::material::{Error, Host, Profile, Usage};

/// Checks that a server has a name that clients look at, and that Go can parse each URI.
pub fn check_names(profile: &Profile) -> Result<(), Error> {
    if let Some(uri) = profile.uris.iter().find(|uri| !is_parsable_uri(uri)) {
        return Err(Error(format!("the URI {uri:.100?} has a malformed host, port or escape")));
    }
    // Clients compare an address only with IP addresses, and no name with the common name.
    let has_dns_name = profile.dns_names.iter().any(|name| !matches!(Host::parse(name), Some(Host::Ip(_))));
    let has_name = has_dns_name || !profile.ip_addresses.is_empty() || !profile.uris.is_empty();
    // A certificate for both usages whose common name is no host, such as `system:admin`, is a client's.
    let is_for_client = profile.usages.contains(&Usage::Client) && Host::parse(&profile.common_name).is_none();
    if profile.usages.contains(&Usage::Server) && !has_name && !is_for_client {
        return Err(Error::new("it is for a server, and has no DNS name, IP address or URI"));
    }
    Ok(())
}

/// Go cannot read a certificate at all if one of its URIs fails this.
fn is_parsable_uri(uri: &str) -> bool {
    let Some(host) = uri_host(uri) else { return true };
    let is_escape = |rest: &str| rest.get(..2).is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()));
    let before_query = uri.split('?').next().unwrap_or_default();
    let is_dns_like =
        || !host.contains([':', '%', '\\', '^', '`', '{', '|', '}']) && !host.split('.').any(str::is_empty);
    before_query.split('%').skip(1).all(is_escape) && (host.is_empty() || host.starts_with('[') || is_dns_like())
}

/// The flaws of the first certificate of a path.
pub fn flaws_of_end(end: &X509Certificate<'_>, usages: &BTreeSet<Usage>) -> Vec<Error> {
    let mut flaws = Vec::new();
    if has_unknown_critical_extension(end) {
        flaws.push(Error::new("it has a critical extension that clients do not know"));
    }
    for usage in usages {
        if !has_extended_usage(end, *usage) || !has_key_usage(end, *usage) {
            flaws.push(Error(format!("its key usages do not allow use by a {}", noun(*usage))));
        }
    }
    flaws
}

/// Checks a CA that has `intermediates` other CAs between itself and a leaf.
pub fn check_ca(ca: &X509Certificate<'_>, intermediates: usize, usages: &BTreeSet<Usage>) -> Result<(), Error> {
    let refuse = |why: &str| Err(Error(format!("a CA in its chain {why}")));
    let basic = ca.basic_constraints().ok().flatten().map(|extension| extension.value);
    // Version 1 has no extensions, so such a certificate is a CA if it is a root.
    let is_old_root = ca.version() == X509Version::V1 && ca.subject() == ca.issuer();
    let may_sign = ca.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()));
    let is_ca = is_old_root || (may_sign && basic.is_some_and(|basic| basic.ca));
    if !is_ca {
        return refuse("may not sign certificates");
    }
    if let Some(limit) = basic.and_then(|basic| basic.path_len_constraint)
        && intermediates > limit as usize
    {
        return refuse(&format!("limits the path length to {limit}, which allows no further intermediate"));
    }
    if has_unknown_critical_extension(ca) {
        return refuse("has a critical extension that clients do not know");
    }
    match usages.iter().find(|usage| !has_extended_usage(ca, **usage)) {
        Some(usage) => refuse(&format!("has extended key usages that do not allow use by a {}", noun(*usage))),
        None => Ok(()),
    }
}

/// Go enforces an intermediate's demand for certificate policies.
pub fn check_policies(end: &X509Certificate<'_>, issuers: &[X509Certificate<'_>]) -> Result<(), Error> {
    let Some((_root, intermediates)) = issuers.split_last() else { return Ok(()) };
    if end.extensions().iter().any(|extension| extension.oid == oid::OID_X509_EXT_CERTIFICATE_POLICIES) {
        return Ok(());
    }
    for (between, ca) in intermediates.iter().enumerate() {
        let exempt = ca.policy_constraints().ok().flatten().and_then(|found| found.value.require_explicit_policy);
        if exempt.is_some_and(|exempt| exempt as usize <= between + 1) {
            return Err(Error::new("a CA in its chain requires a certificate policy, and it has none"));
        }
    }
    Ok(())
}

/// OpenSSL does not take `anyExtendedKeyUsage` for either usage.
fn has_extended_usage(certificate: &X509Certificate<'_>, usage: Usage) -> bool {
    let Ok(Some(extension)) = certificate.extended_key_usage() else { return true };
    match usage {
        Usage::Server => extension.value.server_auth,
        Usage::Client => extension.value.client_auth,
    }
}

fn has_key_usage(end: &X509Certificate<'_>, usage: Usage) -> bool {
    let Ok(Some(extension)) = end.key_usage() else { return true };
    let allowed = extension.value;
    allowed.digital_signature() || allowed.key_agreement() || (usage == Usage::Server && allowed.key_encipherment())
}

/// An extension counts as known if both Go and OpenSSL handle it.
fn has_unknown_critical_extension(certificate: &X509Certificate<'_>) -> bool {
    let mut critical = certificate.extensions().iter().filter(|extension| extension.critical);
    critical.any(|extension| match extension.parsed_extension() {
        ParsedExtension::NameConstraints(found) => !super::constraints::are_known_to_go(found),
        ParsedExtension::BasicConstraints(_)
        | ParsedExtension::KeyUsage(_)
        | ParsedExtension::ExtendedKeyUsage(_)
        | ParsedExtension::SubjectAlternativeName(_)
        | ParsedExtension::CRLDistributionPoints(_)
        | ParsedExtension::CertificatePolicies(_)
        | ParsedExtension::PolicyMappings(_)
        | ParsedExtension::PolicyConstraints(_)
        | ParsedExtension::InhibitAnyPolicy(_) => false,
        _ => true,
    })
}

fn noun(usage: Usage) -> &'static str {
    match usage {
        Usage::Server => "server",
        Usage::Client => "client",
    }
}
