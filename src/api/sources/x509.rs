//! The `ca` and `certificate` sources.

use std::net::IpAddr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{RemoteIssuer, Role, Source, SourceKind, X509, key::validate_format, leaf_issuer_kinds};
use crate::{
    api::{
        SecretSourceSpec, Span,
        crds::{DNS_LABEL, DNS_NAME, URI, openssh_rule, pkcs1_rule, rule},
        is_label, limits,
        names::{is_dns_name, is_uri},
        validate::Checker,
    },
    material::{Algorithm, KeyFormat, Subject, Usage},
};

pub(in crate::api) const SHORTEST_LIFE: Span = Span::seconds(10);
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [pkcs1_rule(), openssh_rule()]))]
pub struct CaSource {
    /// The common name in the CA's subject. By default, it is made from the namespace, this object's name and the source's name.
    #[schemars(length(min = 1, max = 64))]
    pub common_name: Option<String>,
    /// The organization in the CA's subject. Default: none.
    #[schemars(length(min = 1, max = 64))]
    pub organization: Option<String>,
    /// The other parts of the CA's subject: organizationalUnits, countries, provinces and localities. Default: none.
    pub subject: Option<Subject>,
    /// The DNS names in the CA's own certificate. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(max = 253), pattern(DNS_NAME)))]
    pub dns_names: Vec<String>,
    /// Certificates under this CA may have DNS names only in these domains and their subdomains. Default: no limit.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(min = 1, max = 253)))]
    pub permitted_domains: Vec<String>,
    /// How many intermediate CAs may follow this CA in a chain. With 0, it can sign only server and client certificates. Default: no limit.
    #[schemars(range(max = LONGEST_CHAIN))]
    pub max_path_length: Option<u8>,
    /// How long the CA is valid. Default: 3650d.
    pub duration: Option<Span>,
    /// How long before the CA expires the controller starts to replace it. Default: a third of its lifetime.
    pub renew_before: Option<Span>,
    /// The algorithm and size of the CA's key. Default: ECDSA-P256.
    pub algorithm: Option<Algorithm>,
    /// The format of the private key: PKCS8 (the default) or PKCS1. For an ECDSA key, PKCS1 means SEC1.
    pub format: Option<KeyFormat>,
    /// The name of the source that signs this CA, which makes it an intermediate CA. By default, the CA is a self-signed root.
    #[schemars(length(max = 40))]
    pub issuer: Option<String>,
    /// A Vault KV v2 path at which the controller also stores the CA, so that it outlives the cluster. If the path already holds a CA, the controller uses that CA. By default, the CA is stored only in the cluster.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(default, deserialize_with = "crate::api::vault_path::trimmed_if_set")]
    pub persist: Option<String>,
}

impl CaSource {
    pub const DEFAULT_DURATION: Span = Span::days(3650);
}

impl SourceKind for CaSource {
    fn role(&self) -> Role<'_> {
        Role::X509(X509::Ca(self))
    }

    fn describe(&self) -> String {
        "CA".into()
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, name: &str, at: &str) {
        validate_common(check, name, self, Self::DEFAULT_DURATION, at);
        check.path(self.persist.as_deref(), format_args!("{at}.persist"));
        let domain = "a domain such as example.com, with no wildcard or leading dot";
        check.each(&self.permitted_domains, is_domain, format_args!("{at}.permittedDomains"), domain);
        let fits = self.max_path_length.is_none_or(|length| usize::from(length) <= LONGEST_CHAIN);
        check.need(fits, format_args!("{at}.maxPathLength"), format_args!("must be at most {LONGEST_CHAIN}"));
        match self.issuer.as_ref().and_then(|issuer| check.spec.sources.get(issuer)).map(Source::role) {
            Some(Role::RemoteIssuer(issuer)) => {
                let message = match issuer {
                    RemoteIssuer::Vault(_) => "a Vault PKI role signs only leaf certificates",
                    RemoteIssuer::Cluster(_) => "a cluster issuer signs only leaf certificates",
                };
                check.need(false, format_args!("{at}.issuer"), message);
            }
            Some(Role::X509(X509::Ca(issuer))) => check.need(
                self.persist.is_none() || issuer.persist.is_some(),
                format_args!("{at}.persist"),
                "needs persist on the issuer too, because another cluster cannot use this CA without its issuer",
            ),
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(extend("x-kubernetes-validations" = [
    pkcs1_rule(),
    openssh_rule(),
    rule(
        "has(self.commonName) || (has(self.services) && size(self.services) > 0) || (has(self.dnsNames) && size(self.dnsNames) > 0) || (has(self.ipAddresses) && size(self.ipAddresses) > 0) || (has(self.uris) && size(self.uris) > 0)",
        "needs one of services, dnsNames, ipAddresses, uris or commonName",
    ),
]))]
pub struct CertificateSource {
    /// The names of Services in this namespace. The certificate gets the cluster DNS names of each: for web in the namespace shop, web, web.shop, web.shop.svc and web.shop.svc.cluster.local. Short forms that the issuer does not allow are left out.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(max = 63), pattern(DNS_LABEL)))]
    pub services: Vec<String>,
    /// The DNS names in the certificate. A name may start with a wildcard, as in `*.example.com`. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(max = 253), pattern(DNS_NAME)))]
    pub dns_names: Vec<String>,
    /// The IPv4 or IPv6 addresses in the certificate. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(max = 45)), transform = only_ip_addresses)]
    pub ip_addresses: Vec<String>,
    /// The URIs in the certificate, such as SPIFFE IDs. Default: none.
    #[serde(default)]
    #[schemars(length(max = limits::NAMES), inner(length(max = 1024), pattern(URI)))]
    pub uris: Vec<String>,
    /// The common name in the certificate's subject. Default: one of its DNS names that fits in 64 characters.
    #[schemars(length(min = 1, max = 64))]
    pub common_name: Option<String>,
    /// The organization in the certificate's subject. Default: none.
    #[schemars(length(min = 1, max = 64))]
    pub organization: Option<String>,
    /// The other parts of the certificate's subject: organizationalUnits, countries, provinces and localities. Default: none.
    pub subject: Option<Subject>,
    /// What the certificate may identify: a server, a client or both. Default: `[server]`.
    #[serde(default)]
    #[schemars(length(max = 2))]
    pub usages: Vec<Usage>,
    /// How long the certificate is valid. Default: 365d.
    pub duration: Option<Span>,
    /// How long before the certificate expires the controller renews it. Default: a third of its lifetime.
    pub renew_before: Option<Span>,
    /// The algorithm and size of the certificate's key. Default: ECDSA-P256.
    pub algorithm: Option<Algorithm>,
    /// The format of the private key: PKCS8 (the default) or PKCS1. For an ECDSA key, PKCS1 means SEC1.
    pub format: Option<KeyFormat>,
    /// The name of the source that signs the certificate. By default, the controller generates a private CA for this certificate alone.
    #[schemars(length(max = 40))]
    pub issuer: Option<String>,
}

/// Takes what CEL's `isIP` takes, which Kubernetes 1.30 does not allow in a CRD. The two formats are laxer: they let
/// through leading zeros, which some programs read as octal, and IPv4 addresses that are mapped into IPv6.
fn only_ip_addresses(list: &mut schemars::Schema) {
    let Some(item) = list.get_mut("items") else { return };
    item["anyOf"] = serde_json::json!([{"format": "ipv4"}, {"format": "ipv6"}]);
    item["x-kubernetes-validations"] = serde_json::json!([
        rule("!self.matches('(^|:)0[0-9]+[.]|[.]0[0-9]|[^:.]{5}')", "must be an IP address without leading zeros"),
        rule(
            "!self.matches('(?i)^[0:]*:ffff:([^:]+:[^:]+$|[^:]*[.])|^(0+:){5}ffff:')",
            "must be a plain IPv4 address, and not one that is mapped into IPv6",
        ),
    ]);
}

impl CertificateSource {
    pub const DEFAULT_DURATION: Span = Span::days(365);

    /// The settings that a CA has too.
    pub fn common_settings(&self) -> CaSource {
        let Self {
            common_name,
            organization,
            subject,
            dns_names,
            duration,
            renew_before,
            algorithm,
            format,
            issuer,
            ..
        } = self.clone();
        CaSource {
            common_name,
            organization,
            subject,
            dns_names,
            permitted_domains: Vec::new(),
            max_path_length: None,
            duration,
            renew_before,
            algorithm,
            format,
            issuer,
            persist: None,
        }
    }
}

impl SourceKind for CertificateSource {
    fn role(&self) -> Role<'_> {
        Role::X509(X509::Leaf(self))
    }

    fn describe(&self) -> String {
        "certificate".into()
    }

    fn connection<'s>(&self, _: &'s SecretSourceSpec) -> Option<&'s str> {
        None
    }

    fn validate(&self, check: &mut Checker, name: &str, at: &str) {
        validate_common(check, name, &self.common_settings(), Self::DEFAULT_DURATION, at);
        let Self { services, dns_names, ip_addresses, uris, common_name, .. } = self;
        check.each(services, is_label, format_args!("{at}.services"), "a Service's name");
        let is_ip = |text: &str| text.parse::<IpAddr>().is_ok();
        check.each(ip_addresses, is_ip, format_args!("{at}.ipAddresses"), "an IP address");
        check.each(uris, is_uri, format_args!("{at}.uris"), "a URI");
        check.at_most(self.usages.len(), 2, format_args!("{at}.usages"));
        let named = common_name.is_some() || [services, dns_names, ip_addresses, uris].iter().any(|l| !l.is_empty());
        check.need(named, at, "needs one of services, dnsNames, ipAddresses, uris or commonName");
    }
}

/// The rules that a CA and a certificate have in common.
fn validate_common(check: &mut Checker, name: &str, settings: &CaSource, default_life: Span, at: &str) {
    validate_format(check, settings.algorithm, settings.format, at);
    let field = format_args!("{at}.format");
    check.need(settings.format != Some(KeyFormat::OpenSsh), field, "OpenSSH is only for a key source");
    check.text(settings.common_name.as_deref(), 64, format_args!("{at}.commonName"));
    check.text(settings.organization.as_deref(), 64, format_args!("{at}.organization"));
    if let Some(subject) = &settings.subject {
        validate_subject(check, subject, &format!("{at}.subject"));
    }
    check.each(
        &settings.dns_names,
        is_dns_name,
        format_args!("{at}.dnsNames"),
        "a DNS name, in punycode if it has ß or ς",
    );
    let life = settings.duration.unwrap_or(default_life);
    check.need(life >= SHORTEST_LIFE, format_args!("{at}.duration"), "must be at least 10s");
    let fits = settings.renew_before.is_none_or(|before| before > Span::seconds(0) && before < life);
    check.need(fits, format_args!("{at}.renewBefore"), "must be more than 0s and less than duration");
    if let Some(issuer) = &settings.issuer {
        let field = format_args!("{at}.issuer");
        let kinds = leaf_issuer_kinds();
        let signs = check.spec.sources.get(issuer).is_some_and(|issuer| kinds.contains(&issuer.kind_name()));
        check.need(signs, field, format_args!("must name a source of kind {}", one_of(&kinds)));
        check.need(
            check.spec.lineage(name).count() <= LONGEST_CHAIN,
            field,
            format_args!("issuers form a cycle, or a chain of more than {LONGEST_CHAIN}"),
        );
    }
}

fn validate_subject(check: &mut Checker, subject: &Subject, at: &str) {
    fn is_text(text: &str, longest: usize) -> bool {
        (1..=longest).contains(&text.chars().count()) && !text.contains(char::is_control)
    }
    let Subject { organizational_units, countries, provinces, localities } = subject;
    let mut each = |values: &[String], field: &str, fits: fn(&str) -> bool, what: &str| {
        check.each_up_to(Subject::MOST_VALUES, values, fits, format_args!("{at}.{field}"), what);
    };
    let text = |longest: usize| format!("1 to {longest} characters, with no control character");
    let is_unit = |unit: &str| is_text(unit, Subject::LONGEST_UNIT);
    let is_place = |place: &str| is_text(place, Subject::LONGEST_PLACE);
    let is_country = |code: &str| code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase());
    each(organizational_units, "organizationalUnits", is_unit, &text(Subject::LONGEST_UNIT));
    each(countries, "countries", is_country, "two capital letters, such as DE");
    each(provinces, "provinces", is_place, &text(Subject::LONGEST_PLACE));
    each(localities, "localities", is_place, &text(Subject::LONGEST_PLACE));
}

fn is_domain(text: &str) -> bool {
    is_dns_name(text) && !text.contains('*') && text.parse::<IpAddr>().is_err()
}

/// `a, b or c`
fn one_of(words: &[&str]) -> String {
    match words {
        [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
        _ => words.concat(),
    }
}
