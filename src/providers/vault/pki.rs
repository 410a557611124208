//! The PKI engine, as an issuer for keys that it never sees.

use std::fmt::Display;

use jiff::SignedDuration;
use serde::Deserialize;
use vaultrs::api::pki::requests::SignCertificateRequest;

use super::call::*;
use super::{
    identity::Identity,
    mounts::{self, Engine, Mount},
    reply::{Advice, Reply, malformed},
    request::Request,
};
use crate::{
    api::check_vault_path,
    material::{Certificate, Profile},
    model::{Fault, Reason},
};

const NO_ROLE: &str = "the role does not exist; create it, or correct role";
const NO_CA: &str = "the mount has no CA for this role; generate or import one";
const ADVICE: &Advice = &[
    ("unknown role", NO_ROLE),
    ("common name", "the role does not allow the common name; see its allowed_domains, or set commonName"),
    ("common_name", "the role requires a common name; set commonName"),
    ("subject alternate name", "the role does not allow one of the DNS names; see its allowed_domains"),
    ("ip subject alternative names", "the role does not allow IP addresses; see its allow_ip_sans"),
    ("uri subject alternative names", "the role does not allow one of the URIs; see its allowed_uri_sans"),
    ("role requires", "the role wants another kind of key; change algorithm, or the role's key_type and key_bits"),
    ("beyond the expiration", "the certificate would outlive the CA; shorten duration, or renew the CA"),
    ("no default issuer", NO_CA),
    ("unable to find pki issuer", NO_CA),
];

/// The path that the connection's rules are asked about, for the CA as well as for signing.
pub fn sign_path(mount: &str, role: &str) -> String {
    format!("{mount}/sign/{role}")
}

pub async fn chain(identity: &Identity, mount: &str, role: &str) -> Result<Answer, Fault> {
    #[derive(Deserialize)]
    struct Role {
        issuer_ref: Option<String>,
    }
    // Asked anew, which also shows that the token works: a denial below is then the policy's, and lasting.
    need_pki(&mounts::look_up(identity, &sign_path(mount, role)).await?, mount, role)?;
    let request = Request::get("read-role", format!("{mount}/roles/{role}"));
    let reply = identity.try_send(&request).await?;
    let issuer = match reply.status {
        // Few policies grant this, and few roles have an issuer of their own.
        403 => None,
        _ if reply.is_absent() => return Err(Fault::waiting(Reason::NotFound, NO_ROLE)),
        _ => reply.ok(("read", &request.path), ADVICE)?.data::<Role>()?.issuer_ref,
    };
    let issuer = issuer.as_deref().filter(|name| !name.is_empty()).unwrap_or("default");
    let request = Request::get("read-ca", format!("{mount}/issuer/{issuer}/json"));
    check_vault_path(&request.path).map_err(|_| malformed())?;
    let reply = identity.send(&request).await?;
    if reply.advice(ADVICE) == Some(NO_CA) {
        return Err(Fault::waiting(Reason::NotFound, NO_CA));
    }
    certificates(&reply.ok(("read", &request.path), ADVICE)?)
}

pub async fn sign(
    identity: &Identity,
    mount: &str,
    role: &str,
    csr: &str,
    profile: &Profile,
    life: SignedDuration,
) -> Result<Answer, Fault> {
    // The role decides whether the names are taken from the CSR or from the parameters.
    let endpoint = SignCertificateRequest {
        mount: mount.into(),
        role: role.into(),
        csr: Some(csr.into()),
        common_name: Some(profile.common_name.clone()),
        alt_names: list(&profile.dns_names),
        ip_sans: list(&profile.ip_addresses),
        uri_sans: list(&profile.uris),
        exclude_cn_from_sans: Some(true),
        ttl: Some(format!("{}s", life.as_secs().max(1))),
        ..SignCertificateRequest::default()
    };
    let request = &Request::of("sign", &endpoint)?.minting();
    mounts::on(identity, &request.path, |found| async move {
        need_pki(&found, mount, role)?;
        certificates(&identity.send(request).await?.ok(("update", &request.path), ADVICE)?)
    })
    .await
}

fn need_pki(found: &Mount, mount: &str, role: &str) -> Result<(), Fault> {
    if found.engine == Engine::Pki && found.path.strip_suffix('/') == Some(mount) && !role.contains('/') {
        return Ok(());
    }
    Err(Fault::stalled(Reason::WrongEngine, "mount is not where a PKI engine is mounted; correct it"))
}

fn list(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    (!items.is_empty()).then(|| items.join(","))
}

/// The reply's certificate, then its issuers. `ca_chain` may hold cross-signed ones too, so it is only a pool.
fn certificates(reply: &Reply) -> Result<Answer, Fault> {
    #[derive(Deserialize)]
    struct Signed {
        certificate: String,
        issuing_ca: Option<String>,
        ca_chain: Option<Vec<String>>,
    }
    let Signed { certificate, issuing_ca, ca_chain } = reply.data()?;
    let pems: Vec<_> = [certificate].into_iter().chain(issuing_ca).chain(ca_chain.into_iter().flatten()).collect();
    let pool = Certificate::parse_all(pems.join("\n").as_bytes()).map_err(|_| malformed())?;
    Ok(Answer::Chain(pool.first().ok_or_else(malformed)?.path(&pool)))
}
