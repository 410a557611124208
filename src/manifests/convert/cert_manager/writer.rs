//! Adds the resources, patches and summary of what has been decided to the conversion.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{
    cluster_issuer::{cluster_issuer_name, cluster_issuer_spec},
    draft::Draft,
    groups::Group,
    hand_over::HandOver,
    injection::{Injection, Injections},
    inventory::Inventory,
    issuer::{Issuer, IssuerId},
};
use crate::manifests::{
    convert::{
        Conversion,
        obstacle::Obstacle,
        place::Place,
        resource::{ResourceId, validate},
    },
    patch::Patch,
    waves::wave_before,
};

pub struct Writer<'c, 'i, 'a> {
    pub conversion: &'c mut Conversion<'a>,
    pub inventory: &'i Inventory<'a>,
    pub injections: &'i Injections<'a>,
    pub hand_over: HandOver<'i, 'a>,
    /// The earliest sync wave of the SecretSources. What they depend on must not come later.
    pub wave: i32,
}

impl<'i, 'a> Writer<'_, 'i, 'a> {
    pub fn add_group(&mut self, group: &Group<'_, 'a>, manifest: Value) {
        self.conversion.resources.push(manifest);
        for Draft { certificate, .. } in &group.members {
            let line = format!(
                "{} becomes the Secret {} of SecretSource {}",
                certificate.object, certificate.secret.name, group.place
            );
            self.conversion.summary.push(line);
            self.conversion.patches.push(Patch::delete(certificate.object));
            self.hand_over.certificates.push(certificate.place);
            for injection in self.injections.get(&certificate.secret).into_iter().flatten() {
                self.add_injection(injection, group.place);
            }
        }
    }

    fn add_injection(&mut self, injection: &'i Injection<'a>, owner: Place) {
        self.conversion.summary.push(format!("{} is injected by SecretSource {owner}", injection.object));
        self.conversion.patches.push(injection.patch(owner));
        self.hand_over.injections.push(injection);
    }

    /// Deals with the injections whose Secret is not that of a converted Certificate.
    pub fn add_other_injections(&mut self, converted: &BTreeSet<Place>) {
        for (&secret, injections) in self.injections.iter().filter(|(secret, _)| !converted.contains(secret)) {
            let outcome = match self.inventory.writer_of(secret) {
                Some(id) => {
                    let why = format!("gets its bundle from {}, which stays", self.inventory.certificates[id].object);
                    Err(Obstacle::new(why, "see the note on that"))
                }
                None => self.add_bundle_copy(secret, injections),
            };
            let Err(obstacle) = outcome else { continue };
            for injection in injections {
                obstacle.report(injection.object, &mut self.conversion.report);
            }
        }
    }

    /// Adds a SecretSource that publishes no Secret, and only fills bundles from somebody else's.
    fn add_bundle_copy(&mut self, secret: Place, injections: &'i [Injection<'a>]) -> Result<(), Obstacle> {
        let Some(first) = injections.first() else { return Ok(()) };
        let name = format!("{}-ca-bundle", secret.name);
        let targets: Vec<_> = injections.iter().filter_map(|injection| injection.target("roots")).collect();
        let spec =
            json!({"sources": {"roots": {"secret": {"name": secret.name}}}, "secrets": [], "caBundles": targets});
        validate(&name, &spec)?;
        let id = ResourceId { kind: "SecretSource", namespace: Some(secret.namespace), name: &name };
        let wave = wave_before(injections.iter().map(|injection| injection.object));
        self.conversion.resources.push(id.manifest(first.object, wave, spec));
        for injection in injections {
            self.add_injection(injection, Place { name: &name, ..secret });
        }
        Ok(())
    }

    pub fn add_cluster_issuer(&mut self, users: &[&Draft]) {
        let (Some(Draft { issuer, .. }), Ok(spec)) = (users.first(), cluster_issuer_spec(users)) else { return };
        let name = cluster_issuer_name(issuer);
        let id = ResourceId { kind: "ClusterSecretSource", namespace: None, name: &name };
        self.conversion.resources.push(id.manifest(issuer.object, self.wave, spec));
        self.conversion.summary.push(format!("{} becomes ClusterSecretSource {name}", issuer.object));
        let message = format!(
            "becomes a ClusterSecretSource that signs only the names of the converted Certificates, with {} as its \
             home; if that is not cert-manager's --cluster-resource-namespace, add the issuer's Secret to the input",
            issuer.home
        );
        self.conversion.report.note(issuer.object, message);
    }

    pub fn add_connection(&mut self, issuer: &Issuer) {
        let Some(role) = issuer.vault_role() else { return };
        let id = ResourceId { kind: "VaultConnection", namespace: None, name: &role.connection_name };
        self.conversion.resources.push(id.manifest(issuer.object, self.wave, role.connection_spec.clone()));
        self.conversion.summary.push(format!("{} logs in through VaultConnection {}", issuer.object, id.name));
        self.conversion.logins.service_accounts.extend(role.service_account.clone());
    }

    /// `needed` says why each issuer stays that something still uses.
    pub fn delete_issuers(&mut self, needed: &BTreeMap<IssuerId<'a>, Obstacle>) {
        for issuer in self.inventory.issuers.values() {
            match issuer.signer.as_ref().err().or(needed.get(&issuer.id)) {
                Some(obstacle) => obstacle.report(issuer.object, &mut self.conversion.report),
                None => {
                    self.conversion.patches.push(Patch::delete(issuer.object));
                    self.hand_over.issuers.push(issuer.id);
                    if matches!(issuer.id, IssuerId::Cluster(_)) {
                        let message = "leaves the build, and Certificates outside the input that use it would no \
                            longer be renewed; add those to the input, or deploy it by itself";
                        self.conversion.report.note(issuer.object, message);
                    }
                }
            }
        }
    }
}
