//! From a source's spec to the certificate that it stands for, and when that is renewed.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::planner::after;
use crate::{
    api::{Algorithm, CaSource, CertificateSource, KeyFormat, Source, Usage},
    material::Profile,
    model::{Observed, state::Pair},
};

const LONGEST_COMMON_NAME: usize = 64;

/// What a source's certificate should be, with the defaults filled in.
pub(super) struct Settings {
    pub profile: Profile,
    pub life: SignedDuration,
    renew_before: Option<SignedDuration>,
    pub algorithm: Algorithm,
    pub format: KeyFormat,
    /// Changes with every edit that calls for a new certificate.
    pub digest: String,
    /// From 0 to 999, and always the same for one source.
    jitter: i32,
}

impl Settings {
    fn new(seen: &Observed, name: &str, common: &CaSource, default_life: SignedDuration, profile: Profile) -> Self {
        let life = common.duration.map_or(default_life, |span| span.get());
        let (algorithm, format) = (common.algorithm.unwrap_or_default(), common.format.unwrap_or_default());
        Self {
            digest: crate::model::digests::certificate_settings(&profile, life, algorithm, format),
            profile,
            life,
            renew_before: common.renew_before.map(|span| span.get()),
            algorithm,
            format,
            jitter: crate::model::digests::renewal_jitter(&seen.owner, name),
        }
    }

    fn of_ca(seen: &Observed, name: &str, ca: &CaSource) -> Self {
        let default_name = || format!("{} {name} CA", seen.owner).chars().take(LONGEST_COMMON_NAME).collect();
        let profile = Profile {
            is_ca: true,
            common_name: ca.common_name.clone().unwrap_or_else(default_name),
            organization: ca.organization.clone(),
            dns_names: ca.dns_names.iter().map(|name| name.to_ascii_lowercase()).collect(),
            ..Profile::default()
        };
        Self::new(seen, name, ca, CaSource::DEFAULT_DURATION.get(), profile)
    }

    fn of_leaf(seen: &Observed, name: &str, leaf: &CertificateSource) -> Self {
        let (namespace, domain) = (&seen.owner.namespace, &seen.cluster_domain);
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
        Self::new(seen, name, &leaf.common_settings(), CertificateSource::DEFAULT_DURATION.get(), profile)
    }

    /// For a leaf or an intermediate.
    pub fn of_issued(seen: &Observed, name: &str, source: &Source) -> Option<Self> {
        match source {
            Source::Certificate(leaf) => Some(Self::of_leaf(seen, name, leaf)),
            Source::Ca(ca) if ca.issuer.is_some() => Some(Self::of_ca(seen, name, ca)),
            _ => None,
        }
    }

    /// For a root that we make.
    pub fn of_root(seen: &Observed, name: &str, source: &Source) -> Option<Self> {
        match source {
            Source::Ca(ca) => Some(Self::of_ca(seen, name, ca)),
            Source::Certificate(leaf) => {
                let duration = leaf.duration.map(|life| life.max(CaSource::DEFAULT_DURATION));
                let ca = CaSource { algorithm: leaf.algorithm, duration, ..CaSource::default() };
                // Editing a certificate must not rotate its private CA.
                Some(Self { digest: "private".into(), ..Self::of_ca(seen, name, &ca) })
            }
            _ => None,
        }
    }

    /// Up to a tenth early, so that certificates that were made together are not renewed together.
    pub fn renewal_time(&self, pair: &Pair) -> Timestamp {
        let end = pair.chain.first().not_after();
        let life = end.duration_since(pair.born).max(SignedDuration::ZERO);
        let before = self.renew_before.filter(|before| *before < life).unwrap_or(life / 3);
        let jitter = before.min(life - before) / 10_000 * self.jitter;
        after(end, -SignedDuration::from_secs((before + jitter).as_secs()))
    }
}
