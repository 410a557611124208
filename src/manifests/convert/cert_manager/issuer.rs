//! Reads an Issuer or a ClusterIssuer.

use serde::{Deserialize, de::IgnoredAny};

use super::{
    inventory::API_VERSION,
    vault::{VaultIssuer, VaultRole},
};
use crate::manifests::{
    Object,
    convert::{
        obstacle::{Obstacle, read_spec},
        place::{Homes, Place},
    },
};

const CA_SECRET: &str = "spec.ca.secretName";
/// These fields name the Secrets that an issuer reads.
const SECRET_FIELDS: [&str; 5] = [
    CA_SECRET,
    "spec.vault.caBundleSecretRef.name",
    "spec.vault.auth.tokenSecretRef.name",
    "spec.vault.auth.appRole.secretRef.name",
    "spec.vault.auth.clientCertificate.secretName",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IssuerId<'a> {
    Namespaced(Place<'a>),
    Cluster(&'a str),
}

pub struct Issuer<'a> {
    pub object: &'a Object,
    pub id: IssuerId<'a>,
    /// The namespace of the Secrets and the ServiceAccount that it names.
    pub home: &'a str,
    /// It is known also if the issuer cannot be converted.
    pub ca_secret: Option<Place<'a>>,
    pub signer: Result<Signer<'a>, Obstacle>,
}

pub enum Signer<'a> {
    SelfSigned,
    /// A CA whose certificate and key are in this Secret.
    Ca(Place<'a>),
    Vault(VaultRole),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Spec {
    self_signed: Option<SelfSigned>,
    ca: Option<Ca>,
    vault: Option<VaultIssuer>,
    acme: Option<IgnoredAny>,
    venafi: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SelfSigned {}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Ca {
    secret_name: String,
}

impl<'a> Issuer<'a> {
    pub fn read(object: &'a Object, id: IssuerId<'a>, homes: &Homes<'a>) -> Self {
        let home = match id {
            IssuerId::Namespaced(place) => place.namespace,
            IssuerId::Cluster(_) => homes.of(SECRET_FIELDS.iter().filter_map(|field| object.root.at(field).text())),
        };
        let ca_secret = object.root.at(CA_SECRET).text().map(|name| Place { namespace: home, name });
        Self { object, id, home, ca_secret, signer: read_signer(object, id, home, ca_secret) }
    }

    pub fn vault_role(&self) -> Option<&VaultRole> {
        match &self.signer {
            Ok(Signer::Vault(role)) => Some(role),
            _ => None,
        }
    }

    /// Whether it becomes a ClusterSecretSource that signs for other namespaces.
    pub fn is_shared(&self) -> bool {
        matches!((self.id, &self.signer), (IssuerId::Cluster(_), Ok(Signer::Ca(_) | Signer::Vault(_))))
    }
}

fn read_signer<'a>(
    object: &Object,
    id: IssuerId,
    home: &str,
    ca_secret: Option<Place<'a>>,
) -> Result<Signer<'a>, Obstacle> {
    let Spec { self_signed, ca, vault, acme, venafi } = read_spec(object, API_VERSION)?;
    if !(Place { namespace: home, name: object.name() }).is_valid() {
        return Err(Obstacle::at("metadata", "has an invalid name or namespace", "correct it"));
    }
    for (path, is_set) in [("spec.acme", acme.is_some()), ("spec.venafi", venafi.is_some())] {
        if is_set {
            return Err(Obstacle::at(
                path,
                "is a kind of issuer that the controller lacks",
                "keep cert-manager for it",
            ));
        }
    }
    match (self_signed, ca, ca_secret, vault) {
        (Some(_), None, _, None) => Ok(Signer::SelfSigned),
        (None, Some(ca), Some(secret), None) if !ca.secret_name.is_empty() => Ok(Signer::Ca(secret)),
        (None, None, _, Some(vault)) => vault.convert(object, id, home).map(Signer::Vault),
        _ => Err(Obstacle::at("spec", "is not exactly one of selfSigned, ca and vault", "correct it")),
    }
}
