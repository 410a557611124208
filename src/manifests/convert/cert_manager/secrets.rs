//! Decides what becomes of the Secrets in the input that cert-manager writes.

use std::collections::BTreeSet;

use super::{
    inventory::Inventory,
    output::{Output, PUBLIC_PASSWORD},
};
use crate::manifests::{
    Object,
    convert::{Conversion, obstacle::Obstacle, place::Place},
    patch::Patch,
    report::Report,
    secret,
};

/// cert-manager puts this annotation on each Secret that it writes.
const CERTIFICATE_NAME: &str = "cert-manager.io/certificate-name";

/// The Component deletes a converted Certificate's Secret from the input, so that must lose nothing.
pub fn check_existing_secret(existing: &Object, output: &Output) -> Result<(), Obstacle> {
    let why = if existing.annotation(CERTIFICATE_NAME).is_none() {
        "names a Secret that the input defines itself"
    } else if secret::entries(existing).keys().any(|key| !output.has_key(key)) {
        "names a Secret that also has keys from another writer"
    } else {
        return Ok(());
    };
    Err(Obstacle::at("spec.secretName", why, "leave that Secret out of the input"))
}

/// None of these Secrets may go to Vault as a fixed value, since its certificate would never be renewed.
pub fn claim_secrets<'a>(inventory: &Inventory<'a>, converted: &BTreeSet<Place>, conversion: &mut Conversion<'a>) {
    for (place, &object) in &inventory.secrets {
        if object.annotation(CERTIFICATE_NAME).is_none() && !inventory.writers.contains_key(place) {
            continue;
        }
        conversion.claimed.insert(object.id());
        if converted.contains(place) {
            conversion.patches.push(Patch::delete(object));
        } else if secret::entries(object).values().any(|entry| !entry.text.is_empty()) {
            let message = "stays cert-manager's, and so keeps its values in the manifests; leave it out of the input";
            conversion.report.problem(object, message);
        }
    }
}

/// A Certificate that stays keeps a literal password in the manifests.
pub fn report_literal_passwords(certificate: &Object, report: &mut Report) {
    for path in ["spec.keystores.jks.password", "spec.keystores.pkcs12.password"] {
        if certificate.root.at(path).non_empty_text().is_some_and(|password| password != PUBLIC_PASSWORD) {
            report.problem_at(certificate, path, "is a password outside a Secret; use passwordSecretRef");
        }
    }
}
