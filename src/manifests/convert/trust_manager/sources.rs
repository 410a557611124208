//! Turns the sources of a Bundle into sources of roots.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{CA_CRT, TLS_CRT},
    manifests::{
        Object,
        convert::{
            Estate,
            cert_manager::CertificateSecrets,
            obstacle::Obstacle,
            place::{Homes, Place},
        },
        encoding::plain_and_decoded,
        pem,
    },
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BundleSource {
    config_map: Option<Reference>,
    secret: Option<Reference>,
    in_line: Option<String>,
    #[serde(default, rename = "useDefaultCAs")]
    use_default_cas: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Reference {
    name: String,
    key: String,
    include_all_keys: bool,
}

/// The roots of one Bundle.
#[derive(Default)]
pub struct Roots {
    /// The sources that read an object in the home, in the Bundle's order.
    pub objects: Vec<Value>,
    /// The texts that the Bundle holds itself.
    pub inline: Vec<String>,
    pub has_public: bool,
}

/// The objects of the input that a Bundle could read.
pub struct Readable<'c, 'a> {
    pub config_maps: BTreeMap<Place<'a>, &'a Object>,
    certificates: &'c CertificateSecrets<'a>,
    homes: Homes<'a>,
}

impl<'c, 'a> Readable<'c, 'a> {
    pub fn of(estate: &Estate<'a, '_>, certificates: &'c CertificateSecrets<'a>) -> Self {
        let (config_maps, secrets) = (estate.core_objects("ConfigMap"), estate.core_objects("Secret"));
        let homes = Homes::among(config_maps.keys().chain(secrets.keys()).chain(&certificates.all).copied());
        Self { config_maps, certificates, homes }
    }

    /// Returns the namespace from which trust-manager reads these sources.
    pub fn home_of(&self, sources: &[BundleSource]) -> &'a str {
        let references = sources.iter().filter_map(|source| source.config_map.as_ref().or(source.secret.as_ref()));
        self.homes.of(references.map(|reference| reference.name.as_str()))
    }

    pub fn convert(&self, sources: &[BundleSource], home: &str) -> Result<Roots, Obstacle> {
        let mut roots = Roots::default();
        for (index, source) in sources.iter().enumerate() {
            let path = format!("spec.sources[{index}]");
            if let Some(reference) = &source.config_map {
                self.check_config_map(reference, home, &format!("{path}.configMap"))?;
                roots.objects.push(json!({"configMap": {"name": reference.name}}));
            } else if let Some(reference) = &source.secret {
                self.check_secret(reference, home, &format!("{path}.secret"))?;
                roots.objects.push(json!({"secret": {"name": reference.name}}));
            } else if let Some(text) = source.in_line.as_ref().filter(|text| !text.is_empty()) {
                let blocks = pem::blocks(text.as_bytes());
                if blocks.is_empty() || blocks.iter().any(|block| block.certificate().is_none()) {
                    let path = format!("{path}.inLine");
                    return Err(Obstacle::at(&path, "is not a list of certificates in PEM", "correct it"));
                }
                roots.inline.push(text.clone());
            } else if source.use_default_cas {
                roots.has_public = true;
            }
        }
        Ok(roots)
    }

    /// A `configMap` source gives the certificates in all keys, so the other keys must be known to have none.
    fn check_config_map(&self, reference: &Reference, home: &str, path: &str) -> Result<(), Obstacle> {
        if reference.key.is_empty() && reference.include_all_keys {
            return Ok(());
        }
        let why = "names one key, and the controller would trust the certificates in every key";
        let Some(config_map) = self.config_maps.get(&Place { namespace: home, name: &reference.name }) else {
            return Err(Obstacle::at(path, why, "add the ConfigMap to the input, or set includeAllKeys"));
        };
        let entries = ["data", "binaryData"].into_iter().flat_map(|section| config_map.root.get(section).entries());
        for (_, value) in entries.filter(|(key, _)| *key != reference.key) {
            let forms = plain_and_decoded(value.text().unwrap_or_default().as_bytes());
            if forms.iter().any(|form| !pem::blocks(form).is_empty()) {
                return Err(Obstacle::at(path, why, "move the other certificates out of the ConfigMap"));
            }
        }
        Ok(())
    }

    fn check_secret(&self, reference: &Reference, home: &str, path: &str) -> Result<(), Obstacle> {
        let is_self_signed = self.certificates.self_signed.contains(&Place { namespace: home, name: &reference.name });
        if reference.key == CA_CRT || (reference.key == TLS_CRT && is_self_signed) {
            return Ok(());
        }
        let why = format!("does not name the key {CA_CRT}, the only one from which the controller takes roots");
        Err(Obstacle::at(path, why, "use that key, or a ConfigMap"))
    }
}
