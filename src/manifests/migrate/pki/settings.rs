//! Chooses the settings of a source, so that it makes keys and certificates like the ones that a chart has.

use crate::{
    api::{CaSource, CertificateSource, KeySource, Source, Span, Usage},
    manifests::services::names_of_service,
    material::{Certificate, PrivateKey, Subject},
};

const MAX_DAYS: i64 = 36_500;
/// X.509 allows no longer common name or organization.
const LONGEST_SUBJECT_NAME: usize = 64;

/// Returns `None` for an algorithm that the controller does not have.
pub fn key_source(key: &PrivateKey) -> Option<Source> {
    let (algorithm, format) = (unless_default(key.algorithm()?), unless_default(key.format()));
    Some(Source::Key(KeySource { algorithm, format, persist: None, rotate_every: None }))
}

/// Returns a `ca` or a `certificate` source without an issuer. Its key will be of the same kind as `model_key`.
/// `namespace` is that of the Secret which holds the certificate's key, if one does.
pub fn certificate_source(
    certificate: &Certificate,
    model_key: Option<&PrivateKey>,
    namespace: Option<&str>,
) -> Source {
    let profile = certificate.profile();
    let lifetime = lifetime_in_whole_days(certificate);
    let algorithm = model_key.and_then(PrivateKey::algorithm).and_then(unless_default);
    let format = model_key.map(PrivateKey::format).and_then(unless_default);
    let common_name = if_valid_subject_name(profile.common_name);
    let organization = profile.organization.and_then(if_valid_subject_name);
    let subject = unless_default(valid_part_of(profile.subject));
    let mut dns_names: Vec<String> = profile.dns_names.iter().map(|name| name.trim_end_matches('.').into()).collect();
    dns_names.dedup();

    if certificate.is_ca() {
        return Source::Ca(CaSource {
            common_name,
            organization,
            subject,
            dns_names,
            duration: (lifetime != CaSource::DEFAULT_DURATION).then_some(lifetime),
            algorithm,
            format,
            ..Default::default()
        });
    }
    let services = match namespace {
        Some(namespace) => extract_services(&mut dns_names, namespace),
        None => Vec::new(),
    };
    // The default usage is enough for a certificate that only serves.
    let usages =
        if profile.usages.contains(&Usage::Client) { profile.usages.into_iter().collect() } else { Vec::new() };
    Source::Certificate(CertificateSource {
        services,
        dns_names,
        ip_addresses: profile.ip_addresses.iter().map(ToString::to_string).collect(),
        uris: profile.uris.into_iter().collect(),
        common_name,
        organization,
        subject,
        usages,
        duration: (lifetime != CertificateSource::DEFAULT_DURATION).then_some(lifetime),
        algorithm,
        format,
        ..Default::default()
    })
}

/// Returns each Service that has all the names which an entry of `services` stands for, and removes those names.
fn extract_services(dns_names: &mut Vec<String>, namespace: &str) -> Vec<String> {
    let suffix = format!(".{namespace}.svc");
    let services: Vec<_> = dns_names
        .iter()
        .filter_map(|name| name.strip_suffix(&suffix))
        .filter(|service| !service.contains(['.', '*', '_']))
        .filter(|service| names_of_service(service, namespace).iter().all(|name| dns_names.contains(name)))
        .map(String::from)
        .collect();
    for service in &services {
        dns_names.retain(|name| !names_of_service(service, namespace).contains(name));
    }
    services
}

/// A previous Component may list a Service of whose names the chart has only some. That entry stays, because fewer
/// names would renew the live certificate.
pub fn keep_services(certificate: &mut CertificateSource, previous: &CertificateSource, namespace: &str) {
    for service in &previous.services {
        let names = names_of_service(service, namespace);
        if certificate.dns_names.iter().any(|name| names.contains(name)) {
            certificate.dns_names.retain(|name| !names.contains(name));
            certificate.services.push(service.clone());
        }
    }
}

fn lifetime_in_whole_days(certificate: &Certificate) -> Span {
    let hours = certificate.not_after().duration_since(certificate.not_before()).as_hours();
    let rounded_days = (hours + 12) / 24;
    Span::days(rounded_days.clamp(1, MAX_DAYS))
}

fn if_valid_subject_name(name: String) -> Option<String> {
    (1..=LONGEST_SUBJECT_NAME).contains(&name.chars().count()).then_some(name)
}

/// Leaves out the values that a spec may not have, such as a country that is spelt out.
fn valid_part_of(subject: Subject) -> Subject {
    let Subject { organizational_units, mut countries, provinces, localities } = subject;
    countries.retain(|code| code.len() == 2 && code.bytes().all(|byte| byte.is_ascii_uppercase()));
    Subject {
        organizational_units: valid_values(organizational_units, Subject::LONGEST_UNIT),
        countries: valid_values(countries, 2),
        provinces: valid_values(provinces, Subject::LONGEST_PLACE),
        localities: valid_values(localities, Subject::LONGEST_PLACE),
    }
}

fn valid_values(mut values: Vec<String>, longest: usize) -> Vec<String> {
    values.retain(|value| (1..=longest).contains(&value.chars().count()) && !value.contains(char::is_control));
    values.truncate(Subject::MOST_VALUES);
    values
}

/// A spec is easier to read without the settings that have their default.
fn unless_default<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

#[cfg(test)]
mod tests {
    use jiff::{SignedDuration, Timestamp};

    use super::*;
    use crate::material::{Algorithm, Profile, issue};

    fn carried_over(is_ca: bool, subject: &Subject) -> Option<Subject> {
        let profile = Profile { is_ca, common_name: "web".into(), subject: subject.clone(), ..Profile::default() };
        let (key, now) = (PrivateKey::generate(Algorithm::EcdsaP256).unwrap(), Timestamp::now());
        let certificate = issue(&profile, &key, now, now + SignedDuration::from_hours(48), None).unwrap();
        match certificate_source(&certificate, Some(&key), None) {
            Source::Ca(CaSource { subject, .. }) | Source::Certificate(CertificateSource { subject, .. }) => subject,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_subject_is_carried_over_as_far_as_a_spec_can_hold_it() {
        let valid = Subject {
            organizational_units: vec!["payments".into(), "batch".into()],
            countries: vec!["DE".into()],
            provinces: vec!["Hessen".into()],
            localities: vec!["Kassel".into()],
        };
        let mut wider = valid.clone();
        wider.countries.push("Germany".into());
        wider.organizational_units.push("x".repeat(Subject::LONGEST_UNIT + 1));
        for is_ca in [false, true] {
            assert_eq!(carried_over(is_ca, &wider).as_ref(), Some(&valid));
            assert_eq!(carried_over(is_ca, &Subject::default()), None);
        }
    }
}
