//! Converts cert-manager's Certificates, issuers and injection annotations.
//!
//! 1. [`inventory`] finds the objects, and [`users`] the issuers that something else needs.
//! 2. [`draft`] converts each Certificate by itself: [`settings`] gives its source, and [`output`] its Secret.
//! 3. [`families`] keeps every Certificate that shares a chain of trust with one that cannot be converted.
//! 4. [`groups`] puts the others into SecretSources, with the targets that [`injection`] has found.
//! 5. [`writer`] adds those to the conversion, with what [`cluster_issuer`] and [`vault`] make of the issuers.
//! 6. [`hand_over`] writes the steps for a running cluster.

mod caveats;
mod cluster_issuer;
mod draft;
mod families;
mod groups;
mod hand_over;
mod injection;
mod inventory;
mod issuer;
mod output;
mod schema;
mod secrets;
mod settings;
#[cfg(test)]
mod tests;
mod usages;
mod users;
mod vault;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use self::{
    families::Families,
    groups::form_groups,
    hand_over::HandOver,
    injection::{Injections, find_injections},
    inventory::Inventory,
    issuer::{IssuerId, Signer},
    writer::Writer,
};
use super::{Conversion, Estate, obstacle::Obstacle, place::Place};
use crate::manifests::report::Report;
use crate::manifests::waves::wave_before;

/// The Secrets of the Certificates in the input, for the converters of objects that read them.
pub struct CertificateSecrets<'a> {
    pub all: BTreeSet<Place<'a>>,
    /// Those whose certificate signs itself, so that `ca.crt` holds what `tls.crt` does.
    pub self_signed: BTreeSet<Place<'a>>,
}

pub fn convert<'a>(estate: &Estate<'a, '_>, conversion: &mut Conversion<'a>) -> CertificateSecrets<'a> {
    let inventory = Inventory::of(estate);
    let injections = find_injections(estate, &inventory, &mut conversion.report);
    let mut needed = users::needed_issuers(estate, &inventory);
    let mut families = Families::draft(&inventory, &needed);
    keep_invalid_groups(estate, &injections, &mut families);
    report_what_stays(&inventory, &families, &mut needed, &mut conversion.report);
    caveats::report_caveats(estate, families.converted(), &mut conversion.report);
    let converted: BTreeSet<_> = families.converted().map(|draft| draft.certificate.secret).collect();
    secrets::claim_secrets(&inventory, &converted, conversion);

    let targets = injections.values().flatten().map(|injection| injection.object);
    let wave = wave_before(families.converted().map(|draft| draft.certificate.object).chain(targets));
    let hand_over = HandOver::default();
    let mut writer = Writer { conversion, inventory: &inventory, injections: &injections, hand_over, wave };
    let used_issuers: BTreeMap<_, _> = families.converted().map(|draft| (draft.issuer.id, draft.issuer)).collect();
    for issuer in used_issuers.into_values() {
        writer.add_connection(issuer);
    }
    for users in families.users_by_cluster_issuer().values() {
        writer.add_cluster_issuer(users);
    }
    for group in form_groups(estate, families.converted()) {
        if let Ok(manifest) = group.manifest(&injections) {
            writer.add_group(&group, manifest);
        }
    }
    writer.add_other_injections(&converted);
    writer.delete_issuers(&needed);
    let steps = writer.hand_over.steps();
    conversion.hand_over.extend(steps);
    CertificateSecrets::of(&inventory)
}

/// No group spans two families, so the groups that are left are all valid.
fn keep_invalid_groups(estate: &Estate, injections: &Injections, families: &mut Families) {
    let mut refused = Vec::new();
    for group in form_groups(estate, families.converted()) {
        if let (Err(obstacle), Some(top)) = (group.manifest(injections), group.members.first()) {
            refused.push((top.id, obstacle));
        }
    }
    for (id, obstacle) in refused {
        families.keep(id, obstacle);
    }
}

/// Also adds the issuer of each Certificate that stays to `needed`.
fn report_what_stays<'a>(
    inventory: &Inventory<'a>,
    families: &Families,
    needed: &mut BTreeMap<IssuerId<'a>, Obstacle>,
    report: &mut Report,
) {
    for (id, certificate) in inventory.certificates.iter().enumerate() {
        let Some(obstacle) = families.obstacle_of(id) else { continue };
        obstacle.report(certificate.object, report);
        secrets::report_literal_passwords(certificate.object, report);
        if let Some(issuer) = certificate.issuer {
            let why = format!("signs {}, which stays", certificate.object);
            needed.entry(issuer).or_insert(Obstacle::new(why, "see the note on that"));
        }
    }
}

impl<'a> CertificateSecrets<'a> {
    fn of(inventory: &Inventory<'a>) -> Self {
        let mut self_signed = BTreeSet::new();
        for (id, certificate) in inventory.certificates.iter().enumerate() {
            if inventory.issuer_of(id).is_some_and(|issuer| matches!(issuer.signer, Ok(Signer::SelfSigned))) {
                self_signed.insert(certificate.secret);
            }
        }
        Self { all: inventory.writers.keys().copied().collect(), self_signed }
    }
}
