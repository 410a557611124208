//! Converts the settings that every operator has for Vault into those of a VaultConnection.

use serde_json::Value;

use super::{obstacle::Obstacle, setting::Setting};
use crate::manifests::{encoding::text_from_base64, pem::holds_private_key};

const PEM_START: &str = "-----BEGIN";

/// `spec` is that of the connection.
pub fn set_address(spec: &mut Value, address: &Setting) -> Result<(), Obstacle> {
    let url = address.required()?;
    let Some((scheme @ ("http" | "https"), rest)) = url.split_once("://") else {
        return Err(address.obstacle("is not an http or https URL; correct it"));
    };
    if rest.contains(['@', '?', '#']) {
        return Err(address.obstacle("has a user, a query or a fragment, which a connection cannot have; remove that"));
    }
    spec["address"] = url.trim_end_matches('/').into();
    if scheme == "http" {
        spec["allowPlaintext"] = true.into();
    }
    Ok(())
}

/// `bundle` holds PEM in base64. External Secrets also takes PEM that is in base64 twice.
pub fn set_ca_bundle(spec: &mut Value, bundle: &Setting) -> Result<(), Obstacle> {
    let once = text_from_base64(bundle.required()?);
    let pem = once.and_then(|text| if text.contains(PEM_START) { Some(text) } else { text_from_base64(&text) });
    let pem = pem.filter(|pem| pem.contains(PEM_START) && !holds_private_key(pem.as_bytes()));
    spec["caBundle"] = pem.ok_or_else(|| bundle.obstacle("is not certificates in base64; correct it"))?.into();
    Ok(())
}

/// `role` is that of a login as a ServiceAccount.
pub fn check_role(role: &Setting) -> Result<(), Obstacle> {
    if role.text().is_some_and(|name| name.contains("{namespace}")) {
        return Err(role.obstacle("holds `{namespace}`, which a connection would take for a pattern; rename the role"));
    }
    Ok(())
}
