//! Turns the spec of a Certificate into a `ca` or a `certificate` source, with cert-manager's defaults spelt out.

use super::{
    issuer::Issuer,
    schema::{CertificateSpec, PrivateKey},
    usages::{check_usages_are_for_tls, leaf_usages},
};
use crate::{
    api::{Algorithm, CaSource, CertificateSource, KeyFormat, Source, Span},
    manifests::convert::obstacle::Obstacle,
    material::Subject,
};

const DEFAULT_DURATION: Span = Span::days(90);

/// The source has no `issuer` yet.
pub fn convert_settings(spec: &CertificateSpec, issuer: &Issuer) -> Result<Source, Obstacle> {
    if !spec.email_addresses.is_empty() {
        return Err(Obstacle::unsupported("spec.emailAddresses"));
    }
    if spec.private_key.rotation_policy == "Never" {
        let why = "keeps one key for ever, and the controller makes a new one at each renewal";
        return Err(Obstacle::at("spec.privateKey.rotationPolicy", why, "set it to Always if nothing pins the key"));
    }
    let algorithm = algorithm(&spec.private_key)?;
    let duration = spec.duration.unwrap_or(DEFAULT_DURATION);
    let mut common = CaSource {
        common_name: Some(spec.common_name.clone()).filter(|name| !name.is_empty()),
        dns_names: spec.dns_names.clone(),
        duration: Some(duration),
        renew_before: renew_before(spec, duration),
        algorithm: Some(algorithm),
        format: Some(key_format(&spec.private_key, algorithm)?),
        ..CaSource::default()
    };
    // Vault takes the subject from its role, whoever asks.
    if issuer.vault_role().is_none() {
        copy_subject(spec, &mut common)?;
    }
    if spec.is_ca { ca(spec, common) } else { leaf(spec, issuer, common) }
}

fn ca(spec: &CertificateSpec, mut source: CaSource) -> Result<Source, Obstacle> {
    check_usages_are_for_tls(spec)?;
    for (path, names) in [("spec.ipAddresses", &spec.ip_addresses), ("spec.uris", &spec.uris)] {
        if !names.is_empty() {
            return Err(Obstacle::at(path, "cannot be in the certificate of a `ca`", "remove it if nothing needs it"));
        }
    }
    if let Some(constraints) = &spec.name_constraints {
        if !constraints.critical {
            let why = "is not set, and the controller writes only critical constraints";
            return Err(Obstacle::at("spec.nameConstraints.critical", why, "set it"));
        }
        source.permitted_domains.clone_from(&constraints.permitted.dns_domains);
    }
    Ok(Source::Ca(source))
}

fn leaf(spec: &CertificateSpec, issuer: &Issuer, common: CaSource) -> Result<Source, Obstacle> {
    if spec.name_constraints.is_some() {
        return Err(Obstacle::unsupported("spec.nameConstraints"));
    }
    let CaSource { common_name, organization, subject, dns_names, duration, renew_before, algorithm, format, .. } =
        common;
    Ok(Source::Certificate(CertificateSource {
        services: Vec::new(),
        dns_names,
        ip_addresses: spec.ip_addresses.clone(),
        uris: spec.uris.clone(),
        common_name,
        organization,
        subject,
        usages: leaf_usages(spec, issuer)?,
        duration,
        renew_before,
        algorithm,
        format,
        issuer: None,
    }))
}

fn copy_subject(spec: &CertificateSpec, source: &mut CaSource) -> Result<(), Obstacle> {
    let theirs = &spec.subject;
    if theirs.organizations.len() > 1 {
        let why = "has several values, and a source has one organization";
        return Err(Obstacle::at("spec.subject.organizations", why, "keep one"));
    }
    source.organization = theirs.organizations.first().cloned();
    let subject = Subject {
        organizational_units: theirs.organizational_units.clone(),
        countries: theirs.countries.clone(),
        provinces: theirs.provinces.clone(),
        localities: theirs.localities.clone(),
    };
    source.subject = (subject != Subject::default()).then_some(subject);
    Ok(())
}

/// A size of 0 is one that is not set. An Ed25519 key has only one size.
fn algorithm(key: &PrivateKey) -> Result<Algorithm, Obstacle> {
    match (key.algorithm.as_str(), key.size) {
        ("" | "RSA", 0 | 2048) => Ok(Algorithm::Rsa2048),
        ("" | "RSA", 3072) => Ok(Algorithm::Rsa3072),
        ("" | "RSA", 4096) => Ok(Algorithm::Rsa4096),
        ("ECDSA", 0 | 256) => Ok(Algorithm::EcdsaP256),
        ("ECDSA", 384) => Ok(Algorithm::EcdsaP384),
        ("Ed25519", _) => Ok(Algorithm::Ed25519),
        _ => {
            let remedy = "use RSA with 2048, 3072 or 4096 bits, ECDSA with 256 or 384, or Ed25519";
            Err(Obstacle::at("spec.privateKey", "is a kind of key that the controller does not make", remedy))
        }
    }
}

/// cert-manager writes an Ed25519 key as PKCS#8 whatever the encoding, since it has no other form.
fn key_format(key: &PrivateKey, algorithm: Algorithm) -> Result<KeyFormat, Obstacle> {
    match key.encoding.as_str() {
        "" | "PKCS1" if algorithm != Algorithm::Ed25519 => Ok(KeyFormat::Pkcs1),
        "" | "PKCS1" | "PKCS8" => Ok(KeyFormat::Pkcs8),
        _ => Err(Obstacle::at("spec.privateKey.encoding", "is neither PKCS1 nor PKCS8", "correct it")),
    }
}

/// Both controllers default to a third of the life. cert-manager also does so for a setting that is out of range.
fn renew_before(spec: &CertificateSpec, duration: Span) -> Option<Span> {
    let fixed = spec.renew_before.filter(|before| *before > Span::seconds(0) && *before < duration);
    let percentage = spec.renew_before_percentage.filter(|percentage| (1..100).contains(percentage));
    fixed.or(percentage.map(|percentage| Span::seconds(duration.get().as_secs() * i64::from(percentage) / 100)))
}
