//! Reading the fields of a fetched source as a bundle of roots.

use std::collections::BTreeSet;

use crate::{
    api::{CA_CRT, Fetched},
    material::{Certificate, Fields, Hidden},
    model::{Fault, Reason},
};

/// The fields in which a source keeps its roots.
pub fn field_names<'f>(from: &Fetched, fields: &'f Fields) -> Vec<&'f str> {
    match from {
        Fetched::ConfigMap(_) => fields.keys().map(String::as_str).collect(),
        Fetched::Secret(_) | Fetched::PublicRoots | Fetched::Remote(_) => vec![CA_CRT],
    }
}

/// The certificates that can be read from these fields, each once, and nothing else of their text.
pub fn gather(fields: &Fields, names: &[&str]) -> Result<Hidden, Fault> {
    let mut seen = BTreeSet::new();
    let mut text = String::new();
    for name in names {
        let Some(value) = fields.get(*name) else {
            return Err(Fault::waiting(Reason::KeyMissing, format!("it has no key {name}")));
        };
        for certificate in Certificate::salvage(value.expose()) {
            if seen.insert(certificate.pem().to_owned()) {
                text.push_str(certificate.pem());
            }
        }
    }
    if text.is_empty() {
        return Err(Fault::waiting(Reason::InvalidCa, "it holds no certificate; put its roots there as PEM"));
    }
    Ok(Hidden::new(text))
}

/// A fault that holds nothing up, if the root in `fields` had to be made without some of their certificates.
pub fn find_unreadable(fields: &Fields, names: &[&str]) -> Option<Fault> {
    let has_unreadable = |text: &Hidden| Certificate::count_unreadable(text.expose()) > 0;
    let name = names.iter().find(|name| fields.get(**name).is_some_and(has_unreadable))?;
    let message = format!(
        "{name} holds a certificate that cannot be read, and is left out; write it as a plain CERTIFICATE block"
    );
    Some(Fault::waiting(Reason::InvalidCertificate, message))
}
