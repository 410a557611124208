//! Lists the private keys and certificates of a render, and tells which are generated and who signed what.

use std::collections::BTreeSet;

use crate::{
    manifests::{
        bundles::{Bundle, find_bundles},
        migrate::{
            options::Mode,
            renders::Renders,
            secrets::{Secret, SecretKey},
        },
        pem,
    },
    material::{Certificate, PrivateKey},
};

/// A PEM block in a Secret.
#[derive(Clone, Copy)]
pub struct Location<'a> {
    pub secret: &'a Secret<'a>,
    pub key: &'a SecretKey<'a>,
    pub pem: &'a str,
}

impl Location<'_> {
    fn is_named_by_generate(&self) -> bool {
        self.key.mode == Mode::Generate
    }
}

pub struct FoundKey<'a> {
    pub private_key: PrivateKey,
    pub location: Location<'a>,
    /// It varies, or `--generate` asks for a new one.
    pub is_generated: bool,
}

pub struct FoundCertificate<'a> {
    pub certificate: Certificate,
    /// It is `None` for a certificate that only a trust bundle holds.
    pub location: Option<Location<'a>>,
    /// It varies, or `--generate` asks for a new one.
    pub is_generated: bool,
}

#[derive(Default)]
pub struct Inventory<'a> {
    pub keys: Vec<FoundKey<'a>>,
    /// A certificate that the render has several times is listed once, where it first appears.
    pub certificates: Vec<FoundCertificate<'a>>,
}

impl<'a> Inventory<'a> {
    pub fn take(secrets: &'a [Secret<'a>], bundles: &[Bundle], renders: &Renders) -> Self {
        let mut inventory = Self::default();
        for secret in secrets {
            for key in &secret.keys {
                inventory.add_blocks(secret, key);
            }
        }
        for bundle in bundles {
            inventory.add_bundle(bundle, renders);
        }
        inventory.extend_generate_to_chains();
        let mut seen = BTreeSet::new();
        inventory.certificates.retain(|found| seen.insert(found.certificate.fingerprint().to_owned()));
        inventory
    }

    fn add_blocks(&mut self, secret: &'a Secret<'a>, key: &'a SecretKey<'a>) {
        let last_blocks = pem::blocks(key.value.of_render(key.value.count() - 1));
        for block in pem::blocks(&key.value.first) {
            let location = Location { secret, key, pem: block.text };
            let is_fixed = last_blocks.iter().any(|last| last.text == block.text);
            let is_generated = !is_fixed || location.is_named_by_generate();
            if let Some(private_key) = block.private_key() {
                self.keys.push(FoundKey { private_key, location, is_generated });
            }
            if let Some(certificate) = block.certificate() {
                self.certificates.push(FoundCertificate { certificate, location: Some(location), is_generated });
            }
        }
    }

    fn add_bundle(&mut self, bundle: &Bundle, renders: &Renders) {
        let last_bundles =
            renders.versions(bundle.object).and_then(|mut all| all.pop()).map(find_bundles).unwrap_or_default();
        for certificate in bundle.certificates.iter().cloned() {
            let is_fixed = last_bundles.iter().any(|last| last.certificates.contains(&certificate));
            self.certificates.push(FoundCertificate { certificate, location: None, is_generated: !is_fixed });
        }
    }

    /// When `--generate` names one part of a chain of trust, all of the chain must be new. This marks every copy of
    /// the certificate, its key, its issuer and what it issued, and then does the same for those.
    fn extend_generate_to_chains(&mut self) {
        let named = self.certificates.iter().filter(|found| self.is_named_by_generate(found));
        let mut pending: Vec<_> = named.map(|found| found.certificate.clone()).collect();
        let mut visited = Vec::new();
        while let Some(current) = pending.pop() {
            if visited.contains(&current) {
                continue;
            }
            for key in &mut self.keys {
                if current.matches(&key.private_key) {
                    key.is_generated = true;
                }
            }
            for found in &mut self.certificates {
                if found.certificate == current {
                    found.is_generated = true;
                } else if found.certificate.issued_by(&current) || current.issued_by(&found.certificate) {
                    pending.push(found.certificate.clone());
                }
            }
            visited.push(current);
        }
    }

    /// Whether `--generate` names the certificate or its private key.
    fn is_named_by_generate(&self, found: &FoundCertificate) -> bool {
        found.location.is_some_and(|location| location.is_named_by_generate())
            || self
                .keys
                .iter()
                .any(|key| key.location.is_named_by_generate() && found.certificate.matches(&key.private_key))
    }

    pub fn key_of(&self, certificate: &Certificate) -> Option<&FoundKey<'a>> {
        self.keys.iter().find(|key| certificate.matches(&key.private_key))
    }

    pub fn has_certificate_for(&self, private_key: &PrivateKey) -> bool {
        self.certificates.iter().any(|found| found.certificate.matches(private_key))
    }

    /// Returns `None` for a self-signed certificate, and for one whose issuer is not in the render.
    pub fn issuer_of(&self, certificate: &Certificate) -> Option<&FoundCertificate<'a>> {
        let mut others = self.certificates.iter().filter(|other| other.certificate != *certificate);
        others.find(|other| certificate.issued_by(&other.certificate))
    }

    /// Returns the other certificates that `issuer` signed.
    pub fn issued_by(&self, issuer: &Certificate) -> Vec<&Certificate> {
        let all = self.certificates.iter().map(|found| &found.certificate);
        all.filter(|other| *other != issuer && other.issued_by(issuer)).collect()
    }
}
