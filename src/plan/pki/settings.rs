//! From a source's spec to the certificate that it stands for, and when that is renewed.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use crate::{
    api::{Algorithm, CaSource, CertificateSource, KeyFormat, Role, Usage, X509},
    material::{BACKDATE, Profile},
    model::{
        Observed, digests,
        state::{MadeFor, Pair},
    },
    plan::time::after,
};

const LONGEST_COMMON_NAME: usize = 64;

/// What a source's certificate should be, with the defaults filled in.
pub struct Settings {
    pub profile: Profile,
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
            dns_names: ca.dns_names.iter().map(|name| name.to_ascii_lowercase()).collect(),
            ..Profile::default()
        };
        Self::new(observed, name, ca, CaSource::DEFAULT_DURATION.get(), profile)
    }

    fn of_leaf(observed: &Observed, name: &str, leaf: &CertificateSource) -> Self {
        let (namespace, domain) = (&observed.owner.namespace, &observed.cluster_domain);
        let mut dns_names: BTreeSet<_> = leaf.dns_names.iter().map(|name| name.to_ascii_lowercase()).collect();
        for service in &leaf.services {
            let full = format!("{service}.{namespace}.svc");
            dns_names.extend([service.clone(), format!("{service}.{namespace}"), format!("{full}.{domain}"), full]);
        }
        let fitting = || dns_names.iter().filter(|name| name.len() <= LONGEST_COMMON_NAME);
        let default_name = fitting().find(|name| name.ends_with(".svc")).or_else(|| fitting().next());
        let profile = Profile {
            is_ca: false,
            common_name: leaf.common_name.as_ref().or(default_name).map_or(name, String::as_str).into(),
            organization: leaf.organization.clone(),
            ip_addresses: leaf.ip_addresses.iter().filter_map(|address| address.parse().ok()).collect(),
            uris: leaf.uris.iter().cloned().collect(),
            usages: if leaf.usages.is_empty() { [Usage::Server].into() } else { leaf.usages.iter().copied().collect() },
            dns_names,
        };
        Self::new(observed, name, &leaf.common_settings(), CertificateSource::DEFAULT_DURATION.get(), profile)
    }

    fn new(observed: &Observed, name: &str, common: &CaSource, default_life: SignedDuration, profile: Profile) -> Self {
        let life = common.duration.map_or(default_life, |span| span.get());
        let (algorithm, format) = (common.algorithm.unwrap_or_default(), common.format.unwrap_or_default());
        Self {
            made_for: MadeFor::Settings(digests::certificate_settings(&profile, life, algorithm, format)),
            profile,
            life,
            renew_before: common.renew_before.map(|span| span.get()),
            algorithm,
            format,
            jitter: digests::renewal_jitter(&observed.owner, name),
        }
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

/// Whether a certificate was made while the clock was far ahead, so that clients do not accept it yet.
pub fn is_from_the_future(pair: &Pair, now: Timestamp) -> bool {
    pair.certificate().not_before().min(pair.issued_at) > after(now, BACKDATE)
}
