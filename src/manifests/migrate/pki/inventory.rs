//! Lists the private keys and certificates of a render, and tells which are generated and who signed what.

use std::collections::{BTreeMap, BTreeSet};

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
    /// The index of the first copy of each key, by its public half.
    key_indices: BTreeMap<Vec<u8>, usize>,
    /// The public keys of the certificates.
    certified: BTreeSet<Vec<u8>>,
    /// The index of each certificate's issuer, by the certificate's fingerprint.
    issuers: BTreeMap<String, usize>,
    /// The indices of what each certificate has signed, by its fingerprint.
    issued: BTreeMap<String, Vec<usize>>,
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
        inventory.certified =
            inventory.certificates.iter().map(|found| found.certificate.public_key().into()).collect();
        inventory.find_issuers();
        inventory
    }

    /// A large render may have thousands of CAs of one name, and only a signature tells them apart. Issuers mostly come
    /// in the order of what they have signed, so each search starts at the issuer that was found last.
    fn find_issuers(&mut self) {
        let count = self.certificates.len();
        let mut start = 0;
        for (index, FoundCertificate { certificate, .. }) in self.certificates.iter().enumerate() {
            if certificate.issued_by(certificate) {
                continue;
            }
            let mut outwards =
                (0..=count / 2).flat_map(|step| [(start + step) % count, (start + count - step) % count]);
            if let Some(issuer) = outwards.find(|other| certificate.issued_by(&self.certificates[*other].certificate)) {
                self.issuers.insert(certificate.fingerprint().into(), issuer);
                self.issued.entry(self.certificates[issuer].certificate.fingerprint().into()).or_default().push(index);
                start = issuer;
            }
        }
    }

    fn add_blocks(&mut self, secret: &'a Secret<'a>, key: &'a SecretKey<'a>) {
        let last_blocks = pem::blocks(key.value.of_render(key.value.count() - 1));
        for block in pem::blocks(&key.value.first) {
            let location = Location { secret, key, pem: block.text };
            let is_fixed = last_blocks.iter().any(|last| last.text == block.text);
            let is_generated = !is_fixed || location.is_named_by_generate();
            if let Some(private_key) = block.private_key() {
                self.key_indices.entry(private_key.public_key().into()).or_insert(self.keys.len());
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
        let named_keys = self.keys.iter().filter(|key| key.location.is_named_by_generate());
        let named_keys: BTreeSet<_> = named_keys.map(|key| key.private_key.public_key()).collect();
        let named = self.certificates.iter().filter(|found| {
            found.location.is_some_and(|location| location.is_named_by_generate())
                || named_keys.contains(found.certificate.public_key())
        });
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

    pub fn key_of(&self, certificate: &Certificate) -> Option<&FoundKey<'a>> {
        self.key_indices.get(certificate.public_key()).map(|index| &self.keys[*index])
    }

    pub fn has_certificate_for(&self, private_key: &PrivateKey) -> bool {
        self.certified.contains(private_key.public_key())
    }

    /// Returns `None` for a self-signed certificate, and for one whose issuer is not in the render.
    pub fn issuer_of(&self, certificate: &Certificate) -> Option<&FoundCertificate<'a>> {
        self.issuers.get(certificate.fingerprint()).map(|index| &self.certificates[*index])
    }

    /// Returns the other certificates that `issuer` signed.
    pub fn issued_by(&self, issuer: &Certificate) -> Vec<&Certificate> {
        let indices = self.issued.get(issuer.fingerprint()).into_iter().flatten();
        indices.map(|index| &self.certificates[*index].certificate).collect()
    }
}
