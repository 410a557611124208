//! The generated keys and certificates of a render, and who signed what.

use std::collections::BTreeSet;

use super::{
    Renders,
    slots::{Mode, Sample, Secret, Slot},
    sources::{Known, Reference, SourceId, Sources},
};
use crate::{
    api::*,
    manifests::{
        bundles::{Bundle, find_bundles},
        pem::Block,
        pem::blocks,
    },
    material::{Certificate, PrivateKey},
};

struct Found<'a, T> {
    item: T,
    /// A Secret and a key; none for a CA that only a bundle holds.
    place: Option<(&'a Secret<'a>, &'a str)>,
    text: &'a str,
    generated: bool,
}

/// What has a source.
#[derive(Default)]
pub struct Pki {
    certificates: Vec<(Certificate, SourceId)>,
    /// Roots that are the private CA of a leaf's source.
    private_roots: Vec<(Certificate, SourceId)>,
    keys: Vec<(PrivateKey, Reference)>,
    /// Keys and certificates that cannot have a source, and why.
    refused: Vec<(String, &'static str)>,
}

fn certificate(block: &Block) -> Option<Certificate> {
    block.certificate()
}

fn private_key(block: &Block) -> Option<PrivateKey> {
    block.private_key()
}

fn survey<'a, T>(secrets: &'a [Secret<'a>], parse: fn(&Block) -> Option<T>) -> Vec<Found<'a, T>> {
    let slots = secrets.iter().flat_map(|secret| secret.slots.iter().map(move |slot| (secret, slot)));
    let in_slot = |(secret, slot): (&'a Secret<'a>, &'a Slot<'a>)| {
        let others = blocks(&slot.value.b);
        blocks(&slot.value.a).into_iter().filter_map(move |block| {
            let generated = slot.mode == Mode::Generate || others.iter().all(|other| other.text != block.text);
            Some(Found { item: parse(&block)?, place: Some((secret, slot.key)), text: block.text, generated })
        })
    };
    slots.flat_map(in_slot).collect()
}

impl Pki {
    pub fn draft(secrets: &[Secret], trusted: &[Bundle], renders: &Renders, sources: &mut Sources) -> Self {
        let (mut keys, mut found) = (survey(secrets, private_key), survey(secrets, certificate));
        for bundle in trusted {
            let twins = renders.twin(bundle.object).map(find_bundles).unwrap_or_default();
            found.extend(bundle.certificates.iter().map(|item| {
                let generated = !twins.iter().any(|twin| twin.certificates.contains(item));
                Found { item: item.clone(), place: None, text: "", generated }
            }));
        }
        spread(&mut found, &mut keys);
        let mut seen = BTreeSet::new();
        found.retain(|found| seen.insert(found.item.fingerprint().to_owned()));

        let mut pki = Self::default();
        for certificate in found.iter().filter(|certificate| certificate.generated) {
            if let Err(why) = pki.source_of(certificate, &found, &keys, sources, 0) {
                pki.refused.push((certificate.text.into(), why));
            }
        }
        for key in keys.iter().filter(|key| key.generated && !found.iter().any(|c| c.item.matches(&key.item))) {
            if let (Some(algorithm), None) = (key.item.algorithm(), pki.key(&key.item)) {
                let settings = KeySource { algorithm: set(algorithm), format: set(key.item.format()), persist: None };
                let source = sources.add(Source::Key(settings), stem(key.place, "key"));
                pki.keys.push((key.item.clone(), Reference::new(source, PRIVATE)));
            }
        }
        pki
    }

    /// `None` for a root that is the private CA of its only leaf.
    fn source_of(
        &mut self,
        this: &Found<Certificate>,
        all: &[Found<Certificate>],
        keys: &[Found<PrivateKey>],
        sources: &mut Sources,
        depth: usize,
    ) -> Result<Option<SourceId>, &'static str> {
        if let Some((_, source)) = self.certificates.iter().find(|(known, _)| *known == this.item) {
            return Ok(Some(*source));
        } else if depth > 8 {
            return Err("holds a certificate whose chain is too long");
        }
        let others = || all.iter().filter(|other| other.item != this.item);
        let key = keys.iter().find(|key| this.item.matches(&key.item));
        let issuer = others().find(|other| this.item.issued_by(&other.item));
        let issued: Vec<_> = others().filter(|other| other.item.issued_by(&this.item)).collect();
        if !this.generated {
            return self.supplied(this, key, sources).map(Some);
        }
        match (key, issued.as_slice()) {
            (None, []) => return Err("holds a generated certificate whose key is in no Secret"),
            (None, [only]) if issuer.is_none() && !only.item.is_ca() => return Ok(None),
            _ => {}
        }
        let signer = issuer.map(|issuer| self.source_of(issuer, all, keys, sources, depth + 1)).transpose()?.flatten();
        // Of a CA whose key the chart threw away, the kind of key is taken from what it signed.
        let like = key.or_else(|| keys.iter().find(|key| issued.iter().any(|leaf| leaf.item.matches(&key.item))));
        let place = key.and_then(|key| key.place);
        let namespace = place.map_or("", |(secret, _)| secret.namespace);
        let settings = settings(&this.item, like.map(|key| &key.item), namespace);
        let source = sources.add(settings, stem(place, "ca"));
        if let Some(draft) = sources.drafts.get_mut(source) {
            draft.issuer = signer;
        }
        self.private_roots.extend(issuer.filter(|_| signer.is_none()).map(|root| (root.item.clone(), source)));
        self.keys.extend(key.map(|key| (key.item.clone(), Reference::new(source, TLS_KEY))));
        self.certificates.push((this.item.clone(), source));
        Ok(Some(source))
    }

    /// A CA from the chart's values goes to Vault, in the shape that an issuer has.
    fn supplied(
        &mut self,
        ca: &Found<Certificate>,
        key: Option<&Found<PrivateKey>>,
        sources: &mut Sources,
    ) -> Result<SourceId, &'static str> {
        let (Some(key), Some((secret, name))) = (key, key.and_then(|key| key.place)) else {
            return Err(
                "holds a certificate from a fixed CA whose key is in no Secret; put that CA in Vault and write a `certificate` with it as `issuer`",
            );
        };
        let pem = if ca.text.is_empty() { ca.item.pem() } else { ca.text };
        let below = format!("issuer-{}", name.strip_suffix(".key").unwrap_or(name));
        let [source, _] = [(TLS_CRT, pem), (TLS_KEY, key.text)].map(|(field, text)| {
            let reference = sources.store(secret, Some(&below), field, text.as_bytes());
            let (source, namespace) = (reference.source, Some(secret.namespace.into()));
            sources.known.push(Known { value: Sample::new(text, text), reference, namespace });
            source
        });
        Ok(source)
    }

    fn key(&self, key: &PrivateKey) -> Option<&Reference> {
        let public = key.public(KeyFormat::Pkcs8).ok()?;
        self.keys.iter().find(|(known, _)| known.has_public(public.expose())).map(|(_, reference)| reference)
    }

    /// The `key` source that `text` is the public half of.
    pub fn public(&self, text: &[u8]) -> Option<Reference> {
        let (_, key) = self.keys.iter().find(|(key, reference)| reference.field == PRIVATE && key.has_public(text))?;
        Some(Reference::new(key.source, PUBLIC))
    }

    /// The source whose `ca.crt` stands for a certificate that is trusted.
    pub fn trusting(&self, certificate: &Certificate) -> Option<SourceId> {
        let mut known = self.private_roots.iter().chain(&self.certificates);
        known.find(|(known, _)| known == certificate).map(|(_, source)| *source)
    }

    pub fn refusal(&self, block: &Block) -> Option<&'static str> {
        self.refused.iter().find(|(text, _)| text == block.text).map(|(_, why)| *why)
    }

    /// Whether `block` is part of the chain after `leaf`, which `tls.crt` brings along by itself.
    pub fn follows(&self, leaf: &Block, block: &Block) -> bool {
        let pair = certificate(leaf).zip(certificate(block));
        pair.is_some_and(|(leaf, next)| self.trusting(&next).is_some() && leaf.issued_by(&next))
    }

    /// The field that a block of one key of a Secret is.
    pub fn reference(&self, secret: &Secret, slot: &Slot, block: &Block) -> Option<Reference> {
        let Some(this) = certificate(block) else {
            let key = private_key(block).and_then(|key| self.key(&key).cloned());
            return key.or_else(|| self.public(block.text.as_bytes()));
        };
        let source = self.trusting(&this)?;
        let is_root = this.issued_by(&this) || self.private_roots.iter().any(|(root, _)| *root == this);
        // A root is there to be trusted, unless it is the copy that goes with its key.
        let holding = |holds: &dyn Fn(&Block) -> bool| -> Vec<&str> {
            secret.slots.iter().filter(|slot| blocks(&slot.value.a).iter().any(holds)).map(|slot| slot.key).collect()
        };
        let keys = holding(&|block| private_key(block).is_some_and(|key| this.matches(&key)));
        let copies = holding(&|block| certificate(block).is_some_and(|copy| copy == this));
        let paired = keys.first().and_then(|key| {
            let likeness = |name: &str| name.bytes().zip(key.bytes()).take_while(|(a, b)| a == b).count();
            copies.into_iter().max_by_key(|name| likeness(name))
        });
        Some(Reference::new(source, if !is_root || paired == Some(slot.key) { TLS_CRT } else { CA_CRT }))
    }
}

/// `--generate` for one part of a chain of trust is meant for all of it: copies, keys, and who signed.
fn spread(certificates: &mut [Found<Certificate>], keys: &mut [Found<PrivateKey>]) {
    let named = |place: Option<(&Secret, &str)>| {
        place
            .is_some_and(|(secret, key)| secret.slots.iter().any(|slot| slot.key == key && slot.mode == Mode::Generate))
    };
    let is_named = |found: &&Found<Certificate>| {
        named(found.place) || keys.iter().any(|key| named(key.place) && found.item.matches(&key.item))
    };
    let mut pending: Vec<_> = certificates.iter().filter(is_named).map(|found| found.item.clone()).collect();
    let mut done = Vec::new();
    while let Some(this) = pending.pop() {
        keys.iter_mut().filter(|key| this.matches(&key.item)).for_each(|key| key.generated = true);
        for other in certificates.iter_mut() {
            other.generated |= other.item == this;
            let related = other.item.issued_by(&this) || this.issued_by(&other.item);
            if related && other.item != this && !done.contains(&other.item) {
                done.push(other.item.clone());
                pending.push(other.item.clone());
            }
        }
    }
}

fn stem<'a>(place: Option<(&Secret, &'a str)>, otherwise: &'a str) -> &'a str {
    place.map_or(otherwise, |(_, key)| key.rsplit_once('.').map_or(key, |(stem, _)| stem))
}

/// Defaults stay out of a spec.
fn set<T: Default + PartialEq>(value: T) -> Option<T> {
    (value != T::default()).then_some(value)
}

fn settings(certificate: &Certificate, key: Option<&PrivateKey>, namespace: &str) -> Source {
    let profile = certificate.profile();
    let hours = certificate.not_after().duration_since(certificate.not_before()).as_hours();
    let life = Span::days(((hours + 12) / 24).clamp(1, 36_500));
    let algorithm = key.and_then(PrivateKey::algorithm).and_then(set);
    let format = key.map(PrivateKey::format).and_then(set);
    let short = |text: &String| (1..=64).contains(&text.chars().count());
    let (common_name, organization) = (Some(profile.common_name).filter(short), profile.organization.filter(short));
    let mut dns_names: Vec<String> = profile.dns_names.iter().map(|name| name.trim_end_matches('.').into()).collect();
    dns_names.dedup();
    if certificate.is_ca() {
        let duration = (life != CaSource::DEFAULT_DURATION).then_some(life);
        return Source::Ca(CaSource {
            common_name,
            organization,
            dns_names,
            duration,
            algorithm,
            format,
            ..Default::default()
        });
    }
    let service = |name: &String| Some(name.strip_suffix(&format!(".{namespace}.svc"))?.to_owned());
    let services: Vec<_> =
        dns_names.iter().filter_map(service).filter(|name| !name.contains(['.', '*', '_'])).collect();
    let endings =
        ["".into(), format!(".{namespace}"), format!(".{namespace}.svc"), format!(".{namespace}.svc.cluster.local")];
    dns_names
        .retain(|name| !services.iter().any(|service| endings.iter().any(|end| *name == format!("{service}{end}"))));
    Source::Certificate(CertificateSource {
        services,
        dns_names,
        ip_addresses: profile.ip_addresses.iter().map(ToString::to_string).collect(),
        uris: profile.uris.into_iter().collect(),
        common_name,
        organization,
        usages: Some(profile.usages).filter(|usages| usages.contains(&Usage::Client)).into_iter().flatten().collect(),
        duration: (life != CertificateSource::DEFAULT_DURATION).then_some(life),
        algorithm,
        format,
        ..Default::default()
    })
}
