//! Drafts a source for each generated certificate and private key.

use super::{
    DraftedKey, Pki, find_source,
    inventory::{FoundCertificate, FoundKey, Inventory, Location},
    settings,
};
use crate::{
    api::{PRIVATE, TLS_CRT, TLS_KEY},
    manifests::migrate::{
        draws::Draws,
        recipe::Reference,
        sources::{SourceId, Sources},
    },
    material::Certificate,
};

/// This also ends the search if certificates sign each other in a circle.
const MAX_ISSUERS: usize = 8;

pub fn draft_sources(inventory: &Inventory, sources: &mut Sources) -> Pki {
    let mut drafter = Drafter { inventory, sources, pki: Pki::default() };
    for found in inventory.certificates.iter().filter(|found| found.is_generated) {
        if let Err(why) = drafter.draft_certificate(found, 0)
            && let Some(location) = found.location
        {
            drafter.pki.refusals.insert(location.pem.into(), why);
        }
    }
    for key in &inventory.keys {
        if key.is_generated && !inventory.has_certificate_for(&key.private_key) {
            drafter.draft_key_pair(key);
        }
    }
    drafter.pki
}

/// What takes the place of a certificate.
enum Replacement {
    Source(SourceId),
    /// The source of the one certificate that it signed brings its own root.
    PrivateRoot,
}

struct Drafter<'a, 'options> {
    inventory: &'a Inventory<'a>,
    sources: &'a mut Sources<'options>,
    pki: Pki,
}

impl Drafter<'_, '_> {
    /// Drafts the sources of the certificate's issuers, and then its own. `depth` counts the issuers followed so far.
    fn draft_certificate(&mut self, found: &FoundCertificate, depth: usize) -> Result<Replacement, &'static str> {
        let certificate = &found.certificate;
        if let Some(source) = find_source(&self.pki.certificates, certificate) {
            return Ok(Replacement::Source(source));
        }
        if depth > MAX_ISSUERS {
            return Err("holds a certificate whose chain is too long");
        }
        if !found.is_generated {
            return self.store_fixed_issuer(found).map(Replacement::Source);
        }

        let inventory = self.inventory;
        let key = inventory.key_of(certificate);
        let issuer = inventory.issuer_of(certificate);
        if key.is_none() {
            match inventory.issued_by(certificate).as_slice() {
                [] => return Err("holds a generated certificate whose key is in no Secret"),
                [only] if issuer.is_none() && !only.is_ca() => return Ok(Replacement::PrivateRoot),
                _ => {}
            }
        }
        let Some(issuer) = issuer else { return Ok(Replacement::Source(self.add_certificate(certificate, key))) };
        let issuer_replacement = self.draft_certificate(issuer, depth + 1)?;
        let source = self.add_certificate(certificate, key);
        match issuer_replacement {
            Replacement::Source(issuer_source) => self.sources[source].issuer = Some(issuer_source),
            Replacement::PrivateRoot => {
                self.pki.private_roots.insert(issuer.certificate.fingerprint().into(), source);
            }
        }
        Ok(Replacement::Source(source))
    }

    /// Drafts the source of one certificate, without its issuer.
    fn add_certificate(&mut self, certificate: &Certificate, key: Option<&FoundKey>) -> SourceId {
        // If the chart threw a CA's key away, the CA gets the same kind of key as something that it signed.
        let model_key = key.or_else(|| self.key_of_any_issued_by(certificate)).map(|key| &key.private_key);
        let namespace = key.map(|key| key.location.secret.namespace);
        let settings = settings::certificate_source(certificate, model_key, namespace);
        let source = self.sources.add(settings, key.map_or("ca", |key| name_hint(key.location)));

        self.pki.certificates.insert(certificate.fingerprint().into(), source);
        if let Some(key) = key {
            let reference = Reference::new(source, TLS_KEY);
            self.pki.private_keys.entry(key.private_key.public_key().into()).or_insert(reference);
        }
        source
    }

    fn key_of_any_issued_by(&self, issuer: &Certificate) -> Option<&FoundKey<'_>> {
        self.inventory.issued_by(issuer).into_iter().find_map(|certificate| self.inventory.key_of(certificate))
    }

    /// A CA from the chart's values goes to a Vault path of its own, with the two fields that an issuer needs.
    fn store_fixed_issuer(&mut self, ca: &FoundCertificate) -> Result<SourceId, &'static str> {
        let Some(FoundKey { location: key_location, .. }) = self.inventory.key_of(&ca.certificate) else {
            return Err("holds a certificate from a fixed CA whose key is in no Secret; put that CA in Vault and \
                        write a `certificate` with it as `issuer`");
        };
        let Location { secret, key, pem: key_pem } = *key_location;
        let certificate_pem = match ca.location {
            Some(location) => location.pem,
            None => ca.certificate.pem(),
        };
        let name = format!("issuer-{}", key.name.strip_suffix(".key").unwrap_or(key.name));
        let path = format!("{}/{name}", self.sources.path_of(secret));
        let source = self.sources.vault_source(path, None, &name);
        for (field, pem) in [(TLS_CRT, certificate_pem), (TLS_KEY, key_pem)] {
            let reference = self.sources.store_in(source, field, pem.as_bytes());
            self.sources.remember_stored(Draws::fixed(pem.as_bytes()), reference, secret);
        }
        Ok(source)
    }

    /// Drafts a `key` source, unless another copy of the key has one or the controller cannot make such a key.
    fn draft_key_pair(&mut self, key: &FoundKey) {
        if self.pki.private_key_reference(&key.private_key).is_some() {
            return;
        }
        let Some(settings) = settings::key_source(&key.private_key) else { return };
        let source = self.sources.add(settings, name_hint(key.location));
        let reference = Reference::new(source, PRIVATE);
        self.pki.private_keys.insert(key.private_key.public_key().into(), reference);
        self.pki.key_sources.push(DraftedKey { private_key: key.private_key.clone(), source });
    }
}

/// A source is named after the Secret's key without its extension, so `tls.key` gives `tls`.
fn name_hint<'a>(location: Location<'a>) -> &'a str {
    let name = location.key.name;
    name.rsplit_once('.').map_or(name, |(stem, _extension)| stem)
}
