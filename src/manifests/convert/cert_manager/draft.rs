//! Converts one Certificate, as far as that does not depend on the others.

use serde_json::{Value, json};

use super::{
    inventory::{API_VERSION, Certificate, CertificateId, Inventory},
    issuer::{Issuer, Signer},
    output::{Output, convert_output, source_name},
    schema::CertificateSpec,
    secrets::check_existing_secret,
    settings::convert_settings,
};
use crate::{
    api::Source,
    manifests::{
        convert::obstacle::{Obstacle, read_spec},
        emit::prune,
    },
};

const ISSUER_REF: &str = "spec.issuerRef";

pub struct Draft<'i, 'a> {
    pub id: CertificateId,
    pub certificate: &'i Certificate<'a>,
    pub issuer: &'i Issuer<'a>,
    /// This Certificate, and then those of the CAs above it.
    pub lineage: Vec<CertificateId>,
    /// It has no `issuer` yet.
    pub source: Source,
    pub output: Output,
}

impl<'i, 'a> Draft<'i, 'a> {
    pub fn of(id: CertificateId, inventory: &'i Inventory<'a>) -> Result<Self, Obstacle> {
        let certificate = &inventory.certificates[id];
        let spec: CertificateSpec = read_spec(certificate.object, API_VERSION)?;
        check_identity(certificate, inventory)?;
        let issuer = usable_issuer(id, inventory)?;
        let cycle = || Obstacle::at(ISSUER_REF, "leads into a cycle of CAs", "give the topmost a selfSigned issuer");
        let lineage = inventory.lineage(id).ok_or_else(cycle)?;
        if spec.is_ca {
            check_may_sign_ca(issuer, certificate)?;
        }
        if let Some(parent) = inventory.parent_of(id).map(|parent| inventory.certificates[parent].object)
            && parent.root.at("spec.isCA").to_json() != true
        {
            return Err(Obstacle::at(ISSUER_REF, format!("leads to {parent}, which is no CA"), "set isCA there"));
        }
        let source = convert_settings(&spec, issuer)?;
        let output = convert_output(&spec, certificate.secret.name)?;
        if let Some(secret) = inventory.secrets.get(&certificate.secret) {
            check_existing_secret(secret, &output)?;
        }
        Ok(Self { id, certificate, issuer, lineage, source, output })
    }

    pub fn source_name(&self) -> String {
        source_name(self.certificate.secret.name)
    }

    /// Whether a ClusterSecretSource signs it. A CA is signed directly, from the issuer's own Secret.
    pub fn uses_cluster_issuer(&self) -> bool {
        self.issuer.is_shared() && self.source.is_leaf()
    }

    pub fn source_under(&self, issuer: Option<&str>) -> Value {
        let mut source = json!(self.source);
        source[self.source.kind_name()]["issuer"] = issuer.into();
        prune(&mut source);
        source
    }
}

fn check_identity(certificate: &Certificate, inventory: &Inventory) -> Result<(), Obstacle> {
    if !certificate.place.is_valid() {
        return Err(Obstacle::at("metadata", "has an invalid name or namespace", "correct it"));
    }
    if !certificate.secret.is_valid() {
        return Err(Obstacle::at("spec.secretName", "is not the name of a Secret", "correct it"));
    }
    if inventory.writers.get(&certificate.secret).is_some_and(|writers| writers.len() > 1) {
        return Err(Obstacle::at("spec.secretName", "is that of another Certificate too", "give each its own"));
    }
    if !certificate.object.root.at("metadata.ownerReferences").items().is_empty() {
        let why = "shows that another object makes it, and would make it again";
        return Err(Obstacle::at("metadata.ownerReferences", why, "have its owner use a Certificate of your own"));
    }
    Ok(())
}

fn usable_issuer<'i, 'a>(id: CertificateId, inventory: &'i Inventory<'a>) -> Result<&'i Issuer<'a>, Obstacle> {
    if inventory.certificates[id].issuer.is_none() {
        return Err(Obstacle::at(ISSUER_REF, "names an external issuer", "keep cert-manager for it"));
    }
    let Some(issuer) = inventory.issuer_of(id) else {
        let remedy = "add that issuer to the input, as `kubectl get -o yaml` prints it";
        return Err(Obstacle::at(ISSUER_REF, "names an issuer that is not in the input", remedy));
    };
    if issuer.signer.is_err() {
        let why = format!("names {}, which cannot be converted", issuer.object);
        return Err(Obstacle::at(ISSUER_REF, why, "see the note on that"));
    }
    Ok(issuer)
}

fn check_may_sign_ca(issuer: &Issuer, certificate: &Certificate) -> Result<(), Obstacle> {
    match issuer.signer {
        Ok(Signer::Vault(_)) => {
            Err(Obstacle::at("spec.isCA", "asks for a CA, which a role in Vault does not sign", "remove it"))
        }
        Ok(Signer::Ca(secret)) if secret.namespace != certificate.place.namespace => {
            let why = "asks for a CA, which a cluster issuer never signs for another namespace";
            Err(Obstacle::at("spec.isCA", why, "have the ClusterIssuer sign the leaves itself"))
        }
        _ => Ok(()),
    }
}
