//! Finds the issuers that something besides a Certificate may need.

use std::collections::BTreeMap;

use super::{
    inventory::{Inventory, is_cert_managers},
    issuer::IssuerId,
};
use crate::manifests::{
    Object,
    convert::{Estate, obstacle::Obstacle, place::Place},
};

/// A field whose path ends like this names an issuer. They are those of an Ingress or a Gateway, of cert-manager's CSI
/// driver, and of the custom resources whose operators make Certificates.
const ISSUER_FIELDS: [&str; 6] = [
    ".cert-manager.io/issuer",
    ".cert-manager.io/cluster-issuer",
    ".csi.cert-manager.io/issuer-name",
    ".issuerRef.name",
    ".issuerConf.name",
    ".issuerName",
];

/// Returns why each such issuer must stay.
pub fn needed_issuers<'a>(estate: &Estate<'a, '_>, inventory: &Inventory<'a>) -> BTreeMap<IssuerId<'a>, Obstacle> {
    if inventory.issuers.is_empty() {
        return BTreeMap::new();
    }
    let unused = Obstacle::new(
        "signs no Certificate of the input, and may be there for others",
        "add those to the input, or remove it",
    );
    let mut needed: BTreeMap<_, _> = inventory.issuers.keys().map(|id| (*id, unused.clone())).collect();
    for id in inventory.certificates.iter().filter_map(|certificate| certificate.issuer) {
        needed.remove(&id);
    }
    for object in estate.objects.iter().filter(|object| !is_cert_managers(object)) {
        let namespace = estate.place_of_object(object).namespace;
        for name in named_issuers(object) {
            for id in [IssuerId::Namespaced(Place { namespace, name }), IssuerId::Cluster(name)] {
                let why = format!("is named by {object}, which gets certificates from it");
                needed.insert(id, Obstacle::new(why, "give that a Certificate of its own"));
            }
        }
    }
    needed
}

fn named_issuers(object: &Object) -> Vec<&str> {
    let mut names = Vec::new();
    object.root.walk(&mut |path, node| {
        if let Some(name) = node.text()
            && ISSUER_FIELDS.iter().any(|ending| path.ends_with(ending))
        {
            names.push(name);
        }
    });
    names
}
