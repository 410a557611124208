//! Decides which Certificates are converted.
//!
//! A *family* is a Certificate with all those below it. It is converted as a whole or not at all, because cert-manager
//! would not follow when the controller rotates a CA, nor the controller's peers when cert-manager does.

use std::collections::BTreeMap;

use super::{
    cluster_issuer::cluster_issuer_spec,
    draft::Draft,
    inventory::{CertificateId, Inventory},
    issuer::IssuerId,
};
use crate::manifests::convert::obstacle::Obstacle;

pub struct Families<'i, 'a> {
    inventory: &'i Inventory<'a>,
    /// Why each Certificate stays, if the cause lies with itself.
    obstacles: BTreeMap<CertificateId, Obstacle>,
    /// The first member with an obstacle in each family that has one, by the family's topmost Certificate.
    culprits: BTreeMap<CertificateId, CertificateId>,
    drafts: Vec<Draft<'i, 'a>>,
}

impl<'i, 'a> Families<'i, 'a> {
    /// `needed` are the issuers that stay in any case.
    pub fn draft(inventory: &'i Inventory<'a>, needed: &BTreeMap<IssuerId<'a>, Obstacle>) -> Self {
        let mut families =
            Self { inventory, obstacles: BTreeMap::new(), culprits: BTreeMap::new(), drafts: Vec::new() };
        for id in 0..inventory.certificates.len() {
            match Draft::of(id, inventory) {
                Ok(draft) => families.drafts.push(draft),
                Err(obstacle) => families.keep(id, obstacle),
            }
        }
        for issuer in inventory.issuers.values().filter(|issuer| needed.contains_key(&issuer.id)) {
            if let Some(ca) = issuer.ca_secret.and_then(|secret| inventory.writer_of(secret)) {
                let why = format!("is the CA of {}, which stays", issuer.object);
                families.keep(ca, Obstacle::new(why, "see the note on that"));
            }
        }
        families.keep_users_of_invalid_cluster_issuers();
        families
    }

    fn top_of(&self, id: CertificateId) -> CertificateId {
        self.inventory.lineage(id).and_then(|lineage| lineage.last().copied()).unwrap_or(id)
    }

    /// Leaves a Certificate to cert-manager, and so its family.
    pub fn keep(&mut self, id: CertificateId, obstacle: Obstacle) {
        self.obstacles.entry(id).or_insert(obstacle);
        self.culprits.entry(self.top_of(id)).or_insert(id);
    }

    fn keep_users_of_invalid_cluster_issuers(&mut self) {
        let mut refused = Vec::new();
        for users in self.users_by_cluster_issuer().values() {
            if let Err(obstacle) = cluster_issuer_spec(users) {
                refused.extend(users.iter().map(|user| (user.id, obstacle.clone())));
            }
        }
        for (id, obstacle) in refused {
            self.keep(id, obstacle);
        }
    }

    /// Returns why the Certificate stays, or `None` if it is converted.
    pub fn obstacle_of(&self, id: CertificateId) -> Option<Obstacle> {
        if let Some(obstacle) = self.obstacles.get(&id) {
            return Some(obstacle.clone());
        }
        let culprit = self.inventory.certificates[*self.culprits.get(&self.top_of(id))?].object;
        Some(Obstacle::new(format!("shares a chain of trust with {culprit}, which stays"), "see the note on that"))
    }

    pub fn converted(&self) -> impl Iterator<Item = &Draft<'i, 'a>> {
        self.drafts.iter().filter(|draft| !self.culprits.contains_key(&self.top_of(draft.id)))
    }

    pub fn users_by_cluster_issuer(&self) -> BTreeMap<IssuerId<'a>, Vec<&Draft<'i, 'a>>> {
        let mut users = BTreeMap::<_, Vec<_>>::new();
        for draft in self.converted().filter(|draft| draft.uses_cluster_issuer()) {
            users.entry(draft.issuer.id).or_default().push(draft);
        }
        users
    }
}
