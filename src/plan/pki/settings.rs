//! From a source's spec to the certificate that it stands for, and when that is renewed.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Algorithm, CaSource, CertificateSource, KeyFormat, RemoteIssuer, Role, Source, Usage, X509},
    material::{self, BACKDATE, Constraints, Host, Profile, canonical_dns_name},
    model::{
        Observed, digests,
        state::{MadeFor, Pair},
    },
    plan::time::after,
};

const LONGEST_COMMON_NAME: usize = 64;

/// What a source's certificate should be, with the defaults filled in.
#[derive(Clone)]
pub struct Settings {
    /// What the spec says. [`Self::profile_within`] gives what is signed.
    pub profile: Profile,
    /// The DNS names that are in the profile only as short forms of a Service's name.
    short_forms: BTreeSet<String>,
    /// The host that a leaf's `commonName` names, if the spec sets one that does.
    common_name_as_host: Option<Host>,
    /// What clients refuse in the certificate that is being renewed. A successor that is no worse may have them too,
    /// since the clients that do not mind would fail once the certificate expired.
    pub inherited_flaws: Vec<material::Error>,
    /// The stored certificate is not due, and a new one is wanted only if it has no flaw.
    pub is_optional: bool,
    pub life: SignedDuration,
    renew_before: Option<SignedDuration>,
    pub algorithm: Algorithm,
    pub format: KeyFormat,
    /// A certificate that was made for something else is made anew.
    pub made_for: MadeFor,
    /// See [`digests::renewal_jitter`].
    jitter: i32,
}

impl Settings {
    /// For a leaf or an intermediate.
    pub fn of_issued(observed: &Observed, name: &str) -> Option<Self> {
        match observed.spec.sources.get(name)?.role() {
            Role::X509(X509::Leaf(leaf)) => Some(Self::of_leaf(observed, name, leaf)),
            Role::X509(X509::Ca(ca)) if ca.issuer.is_some() => Some(Self::of_ca(observed, name, ca)),
            _ => None,
        }
    }

    /// For a root that we make: that of a `ca`, or the private one of a `certificate`.
    pub fn of_root(observed: &Observed, name: &str) -> Option<Self> {
        match observed.spec.sources.get(name)?.role() {
            Role::X509(X509::Ca(ca)) => Some(Self::of_ca(observed, name, ca)),
            Role::X509(X509::Leaf(leaf)) => {
                let duration = leaf.duration.map(|life| life.max(CaSource::DEFAULT_DURATION));
                let ca = CaSource { algorithm: leaf.algorithm, duration, ..CaSource::default() };
                Some(Self { made_for: MadeFor::PrivateRoot, ..Self::of_ca(observed, name, &ca) })
            }
            _ => None,
        }
    }

    fn of_ca(observed: &Observed, name: &str, ca: &CaSource) -> Self {
        let default_name = || format!("{} {name} CA", observed.owner).chars().take(LONGEST_COMMON_NAME).collect();
        let profile = Profile {
            is_ca: true,
            common_name: ca.common_name.clone().unwrap_or_else(default_name),
            organization: ca.organization.clone(),
            subject: ca.subject.clone().unwrap_or_default(),
            dns_names: canonical(&ca.dns_names),
            constraints: Constraints {
                permitted_domains: canonical(&ca.permitted_domains),
                max_path_length: ca.max_path_length,
            },
            ..Profile::default()
        };
        Self::new(observed, name, ca, CaSource::DEFAULT_DURATION.get(), profile)
    }

    fn of_leaf(observed: &Observed, name: &str, leaf: &CertificateSource) -> Self {
        let (namespace, domain) = (&observed.owner.namespace, &observed.cluster_domain);
        let issuer = leaf.issuer.as_ref().and_then(|issuer| observed.spec.sources.get(issuer));
        let is_in_domain = matches!(issuer.map(Source::role), Some(Role::RemoteIssuer(RemoteIssuer::Cluster(_))));
        let mut dns_names = canonical(&leaf.dns_names);
        let mut short_forms = BTreeSet::new();
        for service in &leaf.services {
            dns_names.insert(format!("{service}.{namespace}.svc.{domain}"));
            short_forms.insert(format!("{service}.{namespace}.svc"));
            // In a trust domain, these would also name somebody else's Service.
            if !is_in_domain {
                short_forms.extend([service.clone(), format!("{service}.{namespace}")]);
            }
        }
        short_forms.retain(|name| !dns_names.contains(name));
        dns_names.extend(short_forms.iter().cloned());
        let fitting = || dns_names.iter().filter(|name| name.len() <= LONGEST_COMMON_NAME);
        let default_name = fitting().find(|name| name.ends_with(".svc")).or_else(|| fitting().next());
        let profile = Profile {
            is_ca: false,
            common_name: leaf.common_name.as_ref().or(default_name).map_or(name, String::as_str).into(),
            organization: leaf.organization.clone(),
            subject: leaf.subject.clone().unwrap_or_default(),
            ip_addresses: leaf.ip_addresses.iter().filter_map(|address| address.parse().ok()).collect(),
            uris: leaf.uris.iter().cloned().collect(),
            usages: if leaf.usages.is_empty() { [Usage::Server].into() } else { leaf.usages.iter().copied().collect() },
            dns_names,
            constraints: Constraints::default(),
        };
        let default_life = CertificateSource::DEFAULT_DURATION.get();
        Self { short_forms, ..Self::new(observed, name, &leaf.common_settings(), default_life, profile) }
    }

    fn new(observed: &Observed, name: &str, common: &CaSource, default_life: SignedDuration, profile: Profile) -> Self {
        let life = common.duration.map_or(default_life, |span| span.get());
        let (algorithm, format) = (common.algorithm.unwrap_or_default(), common.format.unwrap_or_default());
        Self {
            made_for: MadeFor::Settings(digests::certificate_settings(&profile, life, algorithm, format)),
            profile,
            short_forms: BTreeSet::new(),
            common_name_as_host: common.common_name.as_deref().and_then(Host::parse),
            inherited_flaws: Vec::new(),
            is_optional: false,
            life,
            renew_before: common.renew_before.map(|span| span.get()),
            algorithm,
            format,
            jitter: digests::renewal_jitter(&observed.owner, name),
        }
    }

    /// The profile with the names that clients need, and without the short forms that the issuer does not permit.
    /// Neither goes into `made_for`, so a certificate that works without these changes is kept.
    pub fn profile_within(&self, permits: impl Fn(&Profile) -> bool) -> Profile {
        let permits_host = |host: &Host| {
            let mut alone = Profile::default();
            alone.add_host(host.clone());
            permits(&alone)
        };
        let mut profile = self.profile.clone();
        profile.dns_names.retain(|name| !self.short_forms.contains(name) || permits_host(&Host::Dns(name.clone())));
        if !profile.usages.contains(&Usage::Server) {
            return profile;
        }
        // Clients look for an address only among the IP addresses, and for no host in the common name.
        let mut implied: Vec<_> = profile.dns_names.iter().filter_map(|name| name.parse().ok()).map(Host::Ip).collect();
        if profile.dns_names.is_empty()
            && let Some(host) = self.common_name_as_host.clone()
        {
            implied.push(host);
        }
        // The only name is added even if it is forbidden, so that the refusal names it.
        let has_other_names = !profile.ip_addresses.is_empty() || !profile.uris.is_empty();
        for host in implied {
            if !has_other_names || permits_host(&host) {
                profile.add_host(host);
            }
        }
        profile
    }

    /// Up to a tenth early, so that certificates that were made together are not renewed together.
    pub fn renewal_time(&self, pair: &Pair) -> Timestamp {
        let end = pair.certificate().not_after();
        let life = end.duration_since(pair.issued_at).max(SignedDuration::ZERO);
        let before = self.renew_before.filter(|before| *before < life).unwrap_or(life / 3);
        let jitter = before.min(life - before) / 10_000 * self.jitter;
        after(end, -SignedDuration::from_secs((before + jitter).as_secs()))
    }
}

fn canonical(dns_names: &[String]) -> BTreeSet<String> {
    dns_names.iter().filter_map(|name| canonical_dns_name(name)).collect()
}

/// Whether a certificate was made while the clock was far ahead, so that clients do not accept it yet.
pub fn is_from_the_future(pair: &Pair, now: Timestamp) -> bool {
    pair.certificate().not_before().min(pair.issued_at) > after(now, BACKDATE)
}
