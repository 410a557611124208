//! Translates a Certificate's `usages`, which mix key usages and extended key usages.

use super::{issuer::Issuer, schema::CertificateSpec};
use crate::{api::Usage, manifests::convert::obstacle::Obstacle, material::Host};

const PATH: &str = "spec.usages";
const SERVER: &str = "server auth";
const CLIENT: &str = "client auth";
const ANY: &str = "any";
/// The controller chooses the key usages itself, from the kind of key and of certificate. They are all that TLS needs.
const KEY_USAGES: [&str; 8] = [
    "signing",
    "digital signature",
    "key encipherment",
    "cert sign",
    "crl sign",
    "key agreement",
    "data encipherment",
    "content commitment",
];

/// A `ca` needs no more than this check. It has no extended key usage, so it is good for servers and clients.
pub fn check_usages_are_for_tls(spec: &CertificateSpec) -> Result<(), Obstacle> {
    let is_for_tls = |usage: &str| KEY_USAGES.contains(&usage) || [SERVER, CLIENT, ANY].contains(&usage);
    match spec.usages.iter().position(|usage| !is_for_tls(usage)) {
        Some(index) => {
            let why = "is not a usage of TLS, and the controller signs for no other";
            Err(Obstacle::at(&format!("{PATH}[{index}]"), why, "remove it if nothing needs it"))
        }
        None => Ok(()),
    }
}

/// cert-manager adds no extended key usage of its own, and a certificate without one is good for servers and clients.
pub fn leaf_usages(spec: &CertificateSpec, issuer: &Issuer) -> Result<Vec<Usage>, Obstacle> {
    check_usages_are_for_tls(spec)?;
    let asks_for = |wanted: &str| spec.usages.iter().any(|usage| usage == wanted);
    let is_unlimited = asks_for(ANY) || !(asks_for(SERVER) || asks_for(CLIENT));
    let has_names = [&spec.dns_names, &spec.ip_addresses, &spec.uris].iter().any(|names| !names.is_empty());
    let can_serve = has_names || Host::parse(&spec.common_name).is_some();

    let mut usages = Vec::new();
    if can_serve && (is_unlimited || asks_for(SERVER)) {
        usages.push(Usage::Server);
    }
    // A role in Vault sets the usages itself, and the controller refuses a certificate that lacks one it asked for.
    let is_left_to_role = issuer.vault_role().is_some() && can_serve;
    if asks_for(CLIENT) || (is_unlimited && !is_left_to_role) {
        usages.push(Usage::Client);
    }
    if usages.is_empty() {
        return Err(Obstacle::at(PATH, "is for a server, but the certificate names no host", "add dnsNames"));
    }
    Ok(usages)
}
