//! Name constraints, from RFC 5280, 4.2.1.10. Where Go and OpenSSL read one differently, the stricter reading counts.

use std::net::IpAddr;

use x509_parser::prelude::{GeneralName, GeneralSubtree, NameConstraints, X509Certificate, X509Name};

use crate::material::{Error, Host, Profile};

#[derive(Clone, Copy)]
enum Name<'n> {
    Dns(&'n str),
    Ip(IpAddr),
    Uri(&'n str),
    Subject(&'n X509Name<'n>),
}

#[derive(Clone, Copy, PartialEq)]
enum List {
    Permitted,
    Excluded,
}

/// A flaw for each name that `ca` forbids in a certificate below it.
pub fn flaws_of_names(ca: &X509Certificate<'_>, profile: &Profile) -> Vec<Error> {
    let constraints = match constraints_of(ca) {
        Ok(Some(constraints)) => constraints,
        Ok(None) => return Vec::new(),
        Err(error) => return vec![error],
    };
    let mut forbidden = Vec::new();
    for name in profile.dns_names.iter().filter(|name| !allows(constraints, Name::Dns(name))) {
        forbidden.push(format!("the DNS name {name:.253?}"));
    }
    for address in profile.ip_addresses.iter().filter(|address| !allows(constraints, Name::Ip(**address))) {
        forbidden.push(format!("the IP address {address}"));
    }
    for uri in profile.uris.iter().filter(|uri| !allows(constraints, Name::Uri(uri))) {
        forbidden.push(format!("the URI {uri:.100?}"));
    }
    // In a leaf without DNS names, OpenSSL takes a common name that has a dot for one.
    let name = &profile.common_name;
    let is_dns_like =
        name.is_ascii() && name.contains('.') && !name.contains([':', '*']) && Host::parse(name).is_some();
    if !profile.is_ca && profile.dns_names.is_empty() && is_dns_like && !allows(constraints, Name::Dns(name)) {
        forbidden.push(format!("the common name {name:?}"));
    }
    forbidden.iter().map(|what| Error(format!("a CA in its chain has name constraints that forbid {what}"))).collect()
}

/// Checks the subject of each certificate against the CAs above it.
pub fn check_subjects(end: &X509Certificate<'_>, issuers: &[X509Certificate<'_>]) -> Result<(), Error> {
    for (position, ca) in issuers.iter().enumerate() {
        let Some(constraints) = constraints_of(ca)? else { continue };
        let below = std::iter::once(end).chain(issuers.iter().take(position));
        let mut subjects = below.map(|below| below.subject()).filter(|subject| subject.iter().next().is_some());
        if subjects.any(|subject| !allows(constraints, Name::Subject(subject))) {
            return Err(Error::new("a CA in its chain has name constraints that forbid its subject"));
        }
    }
    Ok(())
}

/// Go refuses a CA whose constraints are critical and name any other kind of name than these.
pub fn are_known_to_go(constraints: &NameConstraints<'_>) -> bool {
    use GeneralName::{DNSName, IPAddress, RFC822Name, URI};
    let mut subtrees = constraints.permitted_subtrees.iter().chain(&constraints.excluded_subtrees).flatten();
    subtrees.all(|subtree| matches!(subtree.base, DNSName(_) | IPAddress(_) | URI(_) | RFC822Name(_)))
}

/// The host of a URI, without user and port. `None` for one such as `urn:a:b`, which has no authority.
pub fn uri_host(uri: &str) -> Option<&str> {
    let rest = uri.split_once(':')?.1.strip_prefix("//")?;
    let host_and_port = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    match host_and_port.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => Some(host),
        _ => Some(host_and_port),
    }
}

fn constraints_of<'c>(ca: &'c X509Certificate<'c>) -> Result<Option<&'c NameConstraints<'c>>, Error> {
    match ca.name_constraints() {
        Ok(extension) => Ok(extension.map(|extension| extension.value)),
        Err(_) => Err(Error::new("a CA in its chain has a name constraint that is malformed")),
    }
}

/// A kind of name that no permitted subtree mentions is not limited by them.
fn allows(constraints: &NameConstraints<'_>, name: Name<'_>) -> bool {
    let matches = |subtrees: &Option<Vec<GeneralSubtree<'_>>>, list| -> Vec<bool> {
        subtrees.iter().flatten().filter_map(|subtree| lies_in(name, &subtree.base, list)).collect()
    };
    let permitted = matches(&constraints.permitted_subtrees, List::Permitted);
    let excluded = matches(&constraints.excluded_subtrees, List::Excluded);
    (permitted.is_empty() || permitted.contains(&true)) && !excluded.contains(&true)
}

/// `None` if the subtree is for another kind of name.
fn lies_in(name: Name<'_>, subtree: &GeneralName<'_>, list: List) -> Option<bool> {
    Some(match (name, subtree) {
        (Name::Dns(name), GeneralName::DNSName(domain)) => {
            is_in_domain(name, domain) || (list == List::Excluded && may_stand_for(name, domain))
        }
        (Name::Ip(IpAddr::V4(address)), GeneralName::IPAddress(network)) => is_in_network(&address.octets(), network),
        (Name::Ip(IpAddr::V6(address)), GeneralName::IPAddress(network)) => is_in_network(&address.octets(), network),
        (Name::Uri(uri), GeneralName::URI(domain)) => is_uri_in_domain(uri, domain, list),
        (Name::Subject(subject), GeneralName::DirectoryName(prefix)) => starts_with(subject, prefix),
        _ => return None,
    })
}

/// `example.com` holds itself and all names below it, and `.example.com` only those below it.
fn is_in_domain(name: &str, domain: &str) -> bool {
    let (name, domain) = (name.to_ascii_lowercase(), domain.to_ascii_lowercase());
    let Some(front) = name.strip_suffix(&domain) else { return false };
    domain.is_empty() || domain.starts_with('.') || front.is_empty() || front.ends_with('.')
}

/// Whether `name` is a wildcard that covers `host`.
fn may_stand_for(name: &str, host: &str) -> bool {
    let (Some(domain), Some((_, parent))) = (name.strip_prefix("*."), host.split_once('.')) else { return false };
    domain.eq_ignore_ascii_case(parent)
}

/// A constraint is an address followed by its mask.
fn is_in_network(address: &[u8], constraint: &[u8]) -> bool {
    let Some((network, mask)) = constraint.split_at_checked(address.len()) else { return false };
    mask.len() == address.len()
        && address.iter().zip(network).zip(mask).all(|((address, network), mask)| address & mask == network & mask)
}

fn is_uri_in_domain(uri: &str, domain: &str, list: List) -> bool {
    let is_dns_name = |host: &&str| matches!(Host::parse(host), Some(Host::Dns(_)));
    match uri_host(uri).filter(is_dns_name) {
        // Under any constraint on URIs, Go refuses one that has no DNS name.
        None => list == List::Excluded,
        // Without a leading dot, OpenSSL means that one host. Go also means those below it.
        Some(host) if list == List::Permitted && !domain.starts_with('.') => host.eq_ignore_ascii_case(domain),
        Some(host) => is_in_domain(host, domain),
    }
}

/// Case and the type of string do not count.
fn starts_with(subject: &X509Name<'_>, prefix: &X509Name<'_>) -> bool {
    let attributes = |name: &X509Name<'_>| -> Vec<_> {
        name.iter_attributes()
            .map(|found| (found.attr_type().to_owned(), found.as_slice().to_ascii_lowercase()))
            .collect()
    };
    attributes(subject).starts_with(&attributes(prefix))
}
