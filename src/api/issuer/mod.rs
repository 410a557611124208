//! What a cluster issuer signs for a namespace. These rules are all that keeps tenants of one CA apart.

mod dns;
#[cfg(test)]
mod tests;
mod uri;

use std::net::IpAddr;

use ipnet::IpNet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::dns::ClusterDns;
use super::{
    CertificateSource, SHORTEST_LIFE, Source, Span, crds::rule, is_label, limits, matches_wildcard, validate::Checker,
    with_namespace,
};
use crate::material::{Host, Profile, Subject, canonical_dns_name};

/// The kinds of source that `issuer.from` may name.
pub(super) const SIGNING_KINDS: [&str; 7] = ["ca", "secret", "vault", "vaultPki", "awsSecret", "awsParameter", "sops"];
pub(super) const SIGNING_KINDS_RULE: &str =
    "must name a source of kind ca, secret, vault, vaultPki, awsSecret, awsParameter or sops";
const LONGEST_SUBJECT_PATTERN: usize = 128;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IssuerSpec {
    /// The name of the source that signs the certificates. It must be a ca, a vaultPki, or a source that reads a CA's tls.crt and tls.key from elsewhere. You cannot change this name later.
    #[schemars(length(max = 40), extend("x-kubernetes-validations" = [rule(
        "self == oldSelf",
        "cannot be changed; to move to another CA, change the source under the same name, which rotates to it safely",
    )]))]
    pub from: String,
    /// The longest time for which a certificate may be valid. A SecretSource that asks for more gets this duration. Default: 365d.
    pub max_duration: Option<Span>,
    /// The DNS names that a namespace may ask for, in addition to those of its own Services. {namespace} stands for the namespace's name. A first label of `*` matches one or more labels, and any other `*` matches within one label.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = 253)))]
    pub dns_names: Vec<String>,
    /// The URIs that a namespace may ask for; by default, none. {namespace} stands for the namespace's name. A last segment of `*` matches one or more path segments, and any other `*` matches within one segment.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = 1024)))]
    pub uris: Vec<String>,
    /// The ranges of IP addresses that a namespace may ask for, such as 10.0.0.0/8. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = 49)))]
    pub ip_addresses: Vec<String>,
    /// The common names that a namespace may ask for, in addition to its DNS names. {namespace} stands for the namespace's name, and `*` matches any text. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub common_names: Vec<String>,
    /// The organizations that a namespace may ask for. {namespace} stands for the namespace's name, and `*` matches any text. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub organizations: Vec<String>,
    /// The organizational units that a namespace may ask for. The patterns work as in organizations. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub organizational_units: Vec<String>,
    /// The countries that a namespace may ask for. The patterns work as in organizations. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub countries: Vec<String>,
    /// The states or provinces that a namespace may ask for. The patterns work as in organizations. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub provinces: Vec<String>,
    /// The localities that a namespace may ask for. The patterns work as in organizations. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = LONGEST_SUBJECT_PATTERN)))]
    pub localities: Vec<String>,
}

impl IssuerSpec {
    pub fn max_duration(&self) -> Span {
        self.max_duration.unwrap_or(CertificateSource::DEFAULT_DURATION)
    }

    /// Whether `namespace` may have a certificate with this profile. The error names the first thing that it may not.
    pub fn check(&self, profile: &Profile, namespace: &str, cluster_domain: &str) -> Result<(), String> {
        // Every field is named, so that a new one does not compile until it has a rule. Both usages are allowed.
        // Only a CA has constraints.
        let Profile {
            is_ca,
            common_name,
            organization,
            subject,
            dns_names,
            ip_addresses,
            uris,
            usages: _,
            constraints: _,
        } = profile;
        if !is_label(namespace) {
            return Err(format!("{namespace:?} is not the name of a namespace"));
        }
        if *is_ca {
            return Err("a cluster issuer never signs a CA; ask it for a certificate".into());
        }
        let refuse = |what: &str, name: &str, list: &str| {
            Err(format!(
                "namespace {namespace} may not have the {what} {name:?}; remove it, or ask an administrator to allow it in issuer.{list}"
            ))
        };
        let dns = ClusterDns::new(namespace, cluster_domain);
        for name in dns_names {
            match Host::parse(name) {
                Some(Host::Dns(name)) if dns.allows(&self.dns_names, &name) => {}
                // Some clients look for an address among the DNS names.
                Some(Host::Ip(address)) if self.allows_address(address) => {}
                Some(Host::Ip(_)) => return refuse("IP address", name, "ipAddresses"),
                Some(Host::Dns(_)) | None => return refuse("DNS name", name, "dnsNames"),
            }
        }
        for address in ip_addresses {
            if !self.allows_address(*address) {
                return refuse("IP address", &address.to_string(), "ipAddresses");
            }
        }
        for name in uris {
            if !self.uris.iter().any(|pattern| uri::matches(pattern, namespace, name)) {
                return refuse("URI", name, "uris");
            }
        }
        if !self.allows_common_name(common_name, profile, namespace, &dns) {
            return refuse("common name", common_name, "commonNames");
        }
        let check_each = |what: &str, values: &[String], patterns: &[String], list: &str| {
            let is_allowed = |value: &str| patterns.iter().any(|pattern| matches_subject(pattern, namespace, value));
            values.iter().find(|value| !is_allowed(value)).map_or(Ok(()), |value| refuse(what, value, list))
        };
        let Subject { organizational_units, countries, provinces, localities } = subject;
        check_each("organization", organization.as_slice(), &self.organizations, "organizations")?;
        check_each("organizational unit", organizational_units, &self.organizational_units, "organizationalUnits")?;
        check_each("country", countries, &self.countries, "countries")?;
        check_each("province", provinces, &self.provinces, "provinces")?;
        check_each("locality", localities, &self.localities, "localities")
    }

    /// An IPv4 address that is mapped into IPv6 counts as the IPv4 address, as it does for clients.
    fn allows_address(&self, address: IpAddr) -> bool {
        let mut ranges = self.ip_addresses.iter().filter_map(|text| parse_range(text));
        ranges.any(|range| range.contains(&address.to_canonical()))
    }

    /// The profile's DNS names must have been allowed already.
    fn allows_common_name(&self, name: &str, profile: &Profile, namespace: &str, dns: &ClusterDns) -> bool {
        if name.is_empty() {
            return true;
        }
        let mut patterns = self.common_names.iter().filter(|pattern| matches_subject(pattern, namespace, name));
        let Some(host) = canonical_dns_name(name) else {
            return patterns.next().is_some();
        };
        // Only ASCII counts as the same name. To a server that reads a user's name here, a look-alike is another user.
        let is_in_profile = || profile.dns_names.iter().any(|own| canonical_dns_name(own).as_ref() == Some(&host));
        let is_own = name.is_ascii() && (dns.is_own(&host) || is_in_profile());
        // Old clients take a common name for a host, so it is no way to a neighbour's name either.
        is_own || patterns.any(|pattern| dns.may_reach(pattern, &host))
    }

    pub(super) fn validate(&self, check: &mut Checker) {
        let Self {
            from,
            max_duration: _,
            dns_names,
            uris,
            ip_addresses,
            common_names,
            organizations,
            organizational_units,
            countries,
            provinces,
            localities,
        } = self;
        let kind = check.spec.sources.get(from).map(Source::kind_name);
        check.need(kind.is_some_and(|kind| SIGNING_KINDS.contains(&kind)), "issuer.from", SIGNING_KINDS_RULE);
        check.need(self.max_duration() >= SHORTEST_LIFE, "issuer.maxDuration", "must be at least 10s");
        check.each(dns_names, dns::is_pattern, "issuer.dnsNames", dns::FORM);
        check.each(uris, uri::is_pattern, "issuer.uris", uri::FORM);
        let range = "a range such as 10.0.0.0/8 that starts at its first address, with IPv4 not mapped into IPv6";
        check.each(ip_addresses, |text| parse_range(text).is_some(), "issuer.ipAddresses", range);
        let subject = "1 to 128 characters, with no control character, and with braces only in {namespace}";
        check.each(common_names, is_subject_pattern, "issuer.commonNames", subject);
        check.each(organizations, is_subject_pattern, "issuer.organizations", subject);
        check.each(organizational_units, is_subject_pattern, "issuer.organizationalUnits", subject);
        check.each(countries, is_subject_pattern, "issuer.countries", subject);
        check.each(provinces, is_subject_pattern, "issuer.provinces", subject);
        check.each(localities, is_subject_pattern, "issuer.localities", subject);
    }
}

/// A CIDR or a single address. `None` also for what could be meant in two ways, such as `10.1.2.3/8` or `010.0.0.0/8`.
fn parse_range(text: &str) -> Option<IpNet> {
    let range = match text.split_once('/') {
        Some((address, length)) => IpNet::new(address.parse().ok()?, length.parse().ok()?).ok()?,
        None => IpNet::from(text.parse::<IpAddr>().ok()?),
    };
    (range.addr() == range.network() && range.addr() == range.addr().to_canonical()).then_some(range)
}

fn is_subject_pattern(pattern: &str) -> bool {
    (1..=LONGEST_SUBJECT_PATTERN).contains(&pattern.chars().count())
        && !with_namespace(pattern, "x").contains(|c: char| c.is_control() || c == '{' || c == '}')
}

/// No pattern allows a control character, at which some programs stop reading.
fn matches_subject(pattern: &str, namespace: &str, text: &str) -> bool {
    !text.contains(char::is_control) && matches_wildcard(&with_namespace(pattern, namespace), text)
}
