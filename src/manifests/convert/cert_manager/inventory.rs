//! Finds cert-manager's objects, and how they refer to each other.

use std::collections::BTreeMap;

use super::issuer::{Issuer, IssuerId};
use crate::manifests::{
    Object,
    convert::{
        Estate,
        place::{Homes, Place},
    },
};

pub const GROUP: &str = "cert-manager.io";
pub const API_VERSION: &str = "cert-manager.io/v1";
/// The group of cert-manager's first releases. Its objects are reported and never converted.
const OLD_GROUP: &str = "certmanager.k8s.io";
/// A chain of CAs that is longer than this is taken for a cycle.
const LONGEST_CHAIN: usize = 16;

/// A position in [`Inventory::certificates`].
pub type CertificateId = usize;

pub struct Certificate<'a> {
    pub object: &'a Object,
    pub place: Place<'a>,
    pub secret: Place<'a>,
    /// It is `None` for an issuer of another project.
    pub issuer: Option<IssuerId<'a>>,
}

pub struct Inventory<'a> {
    /// In the order of their Secrets.
    pub certificates: Vec<Certificate<'a>>,
    /// The Certificates that write each Secret. More than one is a mistake.
    pub writers: BTreeMap<Place<'a>, Vec<CertificateId>>,
    pub issuers: BTreeMap<IssuerId<'a>, Issuer<'a>>,
    pub secrets: BTreeMap<Place<'a>, &'a Object>,
}

pub fn is_cert_managers(object: &Object) -> bool {
    [GROUP, OLD_GROUP].contains(&object.group())
}

impl<'a> Certificate<'a> {
    fn read(object: &'a Object, place: Place<'a>) -> Self {
        let secret = Place { name: object.root.at("spec.secretName").text().unwrap_or_default(), ..place };
        let reference = object.root.at("spec.issuerRef");
        let name = reference.get("name").text().unwrap_or_default();
        let is_built_in = reference.get("group").non_empty_text().is_none_or(|group| group == object.group());
        let issuer = match reference.get("kind").non_empty_text() {
            None | Some("Issuer") if is_built_in => Some(IssuerId::Namespaced(Place { name, ..place })),
            Some("ClusterIssuer") if is_built_in => Some(IssuerId::Cluster(name)),
            _ => None,
        };
        Self { object, place, secret, issuer }
    }
}

impl<'a> Inventory<'a> {
    pub fn of(estate: &Estate<'a, '_>) -> Self {
        let theirs = || estate.objects.iter().filter(|object| is_cert_managers(object));
        let mut certificates = Vec::new();
        for object in theirs().filter(|object| object.kind() == "Certificate") {
            certificates.push(Certificate::read(object, estate.place_of_object(object)));
        }
        certificates.sort_by_key(|certificate| (certificate.secret, certificate.place));
        let mut writers = BTreeMap::<_, Vec<_>>::new();
        for (id, certificate) in certificates.iter().enumerate() {
            writers.entry(certificate.secret).or_default().push(id);
        }

        let secrets = estate.core_objects("Secret");
        let homes = Homes::among(writers.keys().chain(secrets.keys()).copied());
        let mut issuers = BTreeMap::new();
        for object in theirs() {
            let id = match object.kind() {
                "Issuer" => IssuerId::Namespaced(estate.place_of_object(object)),
                "ClusterIssuer" => IssuerId::Cluster(object.name()),
                _ => continue,
            };
            issuers.insert(id, Issuer::read(object, id, &homes));
        }
        Self { certificates, writers, issuers, secrets }
    }

    pub fn issuer_of(&self, id: CertificateId) -> Option<&Issuer<'a>> {
        self.issuers.get(&self.certificates[id].issuer?)
    }

    pub fn writer_of(&self, secret: Place<'a>) -> Option<CertificateId> {
        self.writers.get(&secret)?.first().copied()
    }

    /// Returns the Certificate of the CA that signs this one.
    pub fn parent_of(&self, id: CertificateId) -> Option<CertificateId> {
        self.writer_of(self.issuer_of(id)?.ca_secret?)
    }

    /// Returns this Certificate and then those above it. That is `None` if they form a cycle.
    pub fn lineage(&self, id: CertificateId) -> Option<Vec<CertificateId>> {
        let lineage = std::iter::successors(Some(id), |&id| self.parent_of(id));
        let lineage: Vec<_> = lineage.take(LONGEST_CHAIN + 1).collect();
        (lineage.len() <= LONGEST_CHAIN).then_some(lineage)
    }
}
