//! Gives the generated keys and certificates of a render their sources, and tells which field of which source a PEM
//! block stands for.
//!
//! [`inventory`] finds the keys and certificates, [`draft`] drafts a source for each generated one, and [`settings`]
//! fills in that source.
//!
//! A chart often makes a CA only to sign one certificate, and throws the CA's key away. That CA is a *private root*.
//! It needs no source of its own, because a `certificate` source without an issuer has such a root.

mod draft;
mod inventory;
mod settings;

use std::collections::BTreeMap;

use self::inventory::Inventory;
pub use self::settings::keep_services;
use super::{
    recipe::Reference,
    renders::Renders,
    secrets::{Secret, SecretKey},
    sources::{SourceId, Sources},
};
use crate::{
    api::{CA_CRT, PUBLIC, TLS_CRT},
    manifests::{
        bundles::Bundle,
        pem::{self, Block},
        search::contains,
    },
    material::{Certificate, PrivateKey},
};

#[derive(Default)]
pub struct Pki {
    /// The source of each certificate, by its fingerprint.
    certificates: BTreeMap<String, SourceId>,
    /// The source of a private root is that of the certificate which it signed.
    private_roots: BTreeMap<String, SourceId>,
    /// The `tls.key` of a certificate's source or the `private` of a `key` source, by the key's public half.
    private_keys: BTreeMap<Vec<u8>, Reference>,
    key_sources: Vec<DraftedKey>,
    /// Why a generated certificate cannot have a source, by its PEM.
    refusals: BTreeMap<String, &'static str>,
}

struct DraftedKey {
    private_key: PrivateKey,
    source: SourceId,
}

impl Pki {
    pub fn draft(secrets: &[Secret], bundles: &[Bundle], renders: &Renders, sources: &mut Sources) -> Self {
        draft::draft_sources(&Inventory::take(secrets, bundles, renders), sources)
    }

    /// Returns the source that takes the place of a certificate, or of the leaf under a private root.
    pub fn source_of(&self, certificate: &Certificate) -> Option<SourceId> {
        find_source(&self.private_roots, certificate).or_else(|| find_source(&self.certificates, certificate))
    }

    /// Returns the field that takes the place of a PEM block in the value of `key`.
    pub fn reference_for(&self, block: Block, secret: &Secret, key: &SecretKey) -> Option<Reference> {
        if let Some(certificate) = block.certificate() {
            return self.certificate_reference(&certificate, secret, key);
        }
        if let Some(private_key) = block.private_key()
            && let Some(reference) = self.private_key_reference(&private_key)
        {
            return Some(reference.clone());
        }
        self.public_key_reference(block.text.as_bytes())
    }

    fn certificate_reference(&self, certificate: &Certificate, secret: &Secret, key: &SecretKey) -> Option<Reference> {
        let source = self.source_of(certificate)?;
        let is_root = certificate.issued_by(certificate) || find_source(&self.private_roots, certificate).is_some();
        // A copy of a root is there to be trusted, unless it is the copy that goes with the root's private key.
        let is_for_trust = is_root && copy_paired_with_private_key(certificate, secret) != Some(key.name);
        Some(Reference::new(source, if is_for_trust { CA_CRT } else { TLS_CRT }))
    }

    fn private_key_reference(&self, private_key: &PrivateKey) -> Option<&Reference> {
        self.private_keys.get(private_key.public_key())
    }

    /// If `text` is the public key of a `key` source, returns that field.
    pub fn public_key_reference(&self, text: &[u8]) -> Option<Reference> {
        let may_be_public_key = contains(text, b"PUBLIC KEY") || contains(text, b" AAAA");
        let mut candidates = self.key_sources.iter().take_while(|_| may_be_public_key);
        let drafted = candidates.find(|drafted| drafted.private_key.has_public(text))?;
        Some(Reference::new(drafted.source, PUBLIC))
    }

    /// Whether `next` is a certificate that has a source and that signed `previous`.
    pub fn continues_chain(&self, previous: Block, next: Block) -> bool {
        let (Some(previous), Some(next)) = (previous.certificate(), next.certificate()) else { return false };
        self.source_of(&next).is_some() && previous.issued_by(&next)
    }

    /// If the block is a generated certificate that could not be given a source, returns the reason.
    pub fn why_no_source(&self, block: Block) -> Option<&'static str> {
        self.refusals.get(block.text).copied()
    }
}

fn find_source(drafted: &BTreeMap<String, SourceId>, certificate: &Certificate) -> Option<SourceId> {
    drafted.get(certificate.fingerprint()).copied()
}

/// If a Secret holds a certificate's private key, returns the name of the key whose copy of the certificate goes with
/// it. That is the most similar name: `tls.key` goes with `tls.crt`, and not with `ca.crt`.
fn copy_paired_with_private_key<'a>(certificate: &Certificate, secret: &Secret<'a>) -> Option<&'a str> {
    let holder = secret.keys.iter().find(|key| holds_private_key_of(key, certificate))?;
    let copies = secret.keys.iter().filter(|key| holds_copy_of(key, certificate));
    copies.map(|key| key.name).max_by_key(|name| common_prefix_length(name, holder.name))
}

fn holds_private_key_of(key: &SecretKey, certificate: &Certificate) -> bool {
    let mut private_keys = pem::blocks(&key.value.first).into_iter().filter_map(Block::private_key);
    private_keys.any(|private_key| certificate.matches(&private_key))
}

fn holds_copy_of(key: &SecretKey, certificate: &Certificate) -> bool {
    pem::blocks(&key.value.first).into_iter().filter_map(Block::certificate).any(|copy| copy == *certificate)
}

fn common_prefix_length(a: &str, b: &str) -> usize {
    a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count()
}
