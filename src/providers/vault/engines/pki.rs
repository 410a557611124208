//! The PKI engine, as an issuer for keys that it never sees.

use std::{fmt::Display, time::Instant};

use jiff::Timestamp;
use serde::Deserialize;
use vaultrs::api::pki::requests::{ReadIssuerCertificateRequest, ReadRoleRequest, SignCertificateRequest};

use super::{
    Reads,
    mount_cache::{look_up_mount, with_mount},
    mounts::{Engine, Mount},
};
use crate::{
    api::{PkiSource, check_vault_path},
    material::{Certificate, hex},
    model::{
        Fault, Reason,
        state::{Grant, LeaseMethod, LeaseRef},
        tasks::{CertificateCheck, Sign, SignedCertificate},
    },
    providers::{
        Caller,
        roles::CertificateIssuer,
        shared_reads::SharedReads,
        vault::{
            Vault,
            gate::{Operation, ReadOperation},
            http::{Advice, Request, malformed},
            identity::{Exchange, Identity},
            rules::Access,
        },
    },
};

const NO_ROLE: &str = "the role does not exist; create it, or correct role";
const NO_CA: &str = "the mount has no CA for this role; generate or import one";
const NO_NAME: &str = "the role requires a common name; set commonName";
const ADVICE: &Advice = &[
    ("unknown role", NO_ROLE),
    ("common_name", NO_NAME),
    ("common name", "the role does not allow the common name; see its allowed_domains, or set commonName"),
    ("subject alternate name", "the role does not allow one of the DNS names; see its allowed_domains"),
    ("ip subject alternative names", "the role does not allow IP addresses; see its allow_ip_sans"),
    ("uri subject alternative names", "the role does not allow one of the URIs; see its allowed_uri_sans"),
    ("role requires", "the role wants another kind of key; change algorithm, or the role's key_type and key_bits"),
    ("beyond the expiration", "the certificate would outlive the CA; shorten duration, or renew the CA"),
    ("no default issuer", NO_CA),
    ("unable to find pki issuer", NO_CA),
];

impl CertificateIssuer<PkiSource> for Vault {
    async fn read_issuer(&self, caller: &Caller, pki: &PkiSource, since: Instant) -> Result<Vec<Certificate>, Fault> {
        self.read(caller, pki, since).await
    }

    async fn sign(&self, caller: &Caller, pki: &PkiSource, task: &Sign) -> Result<SignedCertificate, Fault> {
        self.call(caller, &Signing { pki, task }).await
    }

    async fn check_certificate(
        &self,
        caller: &Caller,
        pki: &PkiSource,
        serial_number: &[u8],
    ) -> Result<CertificateCheck, Fault> {
        self.call(caller, &Lookup { pki, serial_number }).await
    }
}

/// Reads the CA that signs for a role. The rules treat that as signing, so that one entry in them allows both.
impl Operation for PkiSource {
    type Answer = Vec<Certificate>;

    fn path(&self) -> String {
        sign_path(self)
    }

    fn access(&self) -> Access {
        Access::Write
    }

    async fn run(&self, identity: &Identity) -> Result<Vec<Certificate>, Fault> {
        /// vaultrs's `ReadIssuerCertificateResponse` also requires the issuer's id and name, which older Vaults omit.
        #[derive(Deserialize)]
        struct Issuer {
            certificate: String,
            ca_chain: Option<Vec<String>>,
        }
        // Asking anew also shows that the token works. A denial of the role is then the policy's, and will last.
        require_pki(&look_up_mount(identity, &sign_path(self)).await?, self)?;
        let issuer = issuer_of_role(identity, self).await?.unwrap_or_else(|| "default".into());
        let endpoint = ReadIssuerCertificateRequest { mount: self.mount.clone(), issuer };
        let request = Request::from_endpoint("read-ca", &endpoint)?;
        check_vault_path(&request.path).map_err(|_| malformed())?;
        let response = identity.send(&request).await?;
        if response.advice(ADVICE) == Some(NO_CA) {
            return Err(Fault::waiting(Reason::NotFound, NO_CA));
        }
        response.check(&request, ADVICE)?;
        let Issuer { certificate, ca_chain } = response.data()?;
        chain(&[vec![certificate], ca_chain.unwrap_or_default()].concat())
    }
}

impl ReadOperation for PkiSource {
    fn shared(reads: &Reads) -> &SharedReads<Self, Vec<Certificate>> {
        &reads.issuers
    }
}

/// `None` if the role names no issuer, or may not be read.
async fn issuer_of_role(identity: &Identity, pki: &PkiSource) -> Result<Option<String>, Fault> {
    /// vaultrs's `ReadRoleResponse` requires every setting of a role, so it fails on a Vault that lacks any of them.
    #[derive(Deserialize)]
    struct Role {
        issuer_ref: Option<String>,
    }
    let endpoint = ReadRoleRequest { mount: pki.mount.clone(), name: pki.role.clone() };
    let request = Request::from_endpoint("read-role", &endpoint)?;
    let response = identity.send_optional(&request).await?;
    // Few policies grant this, and few roles have an issuer of their own.
    if response.is_denied() {
        return Ok(None);
    }
    if response.is_absent() {
        return Err(Fault::waiting(Reason::NotFound, NO_ROLE));
    }
    response.check(&request, ADVICE)?;
    Ok(response.data::<Role>()?.issuer_ref.filter(|name| !name.is_empty()))
}

struct Signing<'a> {
    pki: &'a PkiSource,
    task: &'a Sign,
}

/// vaultrs's `SignCertificateResponse` requires more, and a response that failed to parse would have us sign again.
#[derive(Deserialize)]
struct Signed {
    certificate: String,
    issuing_ca: Option<String>,
    ca_chain: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Leased {
    /// Empty unless the role has `generate_lease`.
    #[serde(default)]
    lease_id: String,
}

impl Operation for Signing<'_> {
    type Answer = SignedCertificate;

    fn path(&self) -> String {
        sign_path(self.pki)
    }

    fn access(&self) -> Access {
        Access::Write
    }

    async fn run(&self, identity: &Identity) -> Result<SignedCertificate, Fault> {
        with_mount(identity, &self.path(), |mount| async move {
            require_pki(&mount, self.pki)?;
            let mut request = self.request(&self.task.profile.common_name)?;
            let mut exchange = identity.send_for_lease(&request).await?;
            // Few policies let us read the role, so only its refusal tells that it has `require_cn`.
            if let Some(name) = &self.task.fallback_name
                && exchange.response.advice(ADVICE) == Some(NO_NAME)
            {
                request = self.request(name)?;
                exchange = identity.send_for_lease(&request).await?;
            }
            exchange.response.check(&request, ADVICE)?;
            self.answer(&exchange)
        })
        .await
    }
}

impl Signing<'_> {
    fn answer(&self, Exchange { response, token }: &Exchange) -> Result<SignedCertificate, Fault> {
        let Signed { certificate, issuing_ca, ca_chain } = response.data()?;
        let chain = chain(&[vec![certificate], Vec::from_iter(issuing_ca), ca_chain.unwrap_or_default()].concat())?;
        let Leased { lease_id } = response.parse()?;
        let mut lease = None;
        if !lease_id.is_empty() {
            // Revoking the token would now revoke the certificate.
            let ends = chain.first().map(Certificate::not_after);
            token.note_lease(&lease_id, ends);
            let (login, login_ends) = (token.name.clone(), token.ends());
            let grant = Grant { id: Some(lease_id), renewable: false, ends, login, login_ends };
            lease = Some(LeaseRef { path: self.path(), method: LeaseMethod::Post, grant });
        }
        Ok(SignedCertificate { chain, received: Timestamp::now(), lease })
    }

    /// The names are in the CSR and in the parameters, because the role decides which of the two Vault uses.
    fn request(&self, common_name: &str) -> Result<Request, Fault> {
        let profile = &self.task.profile;
        let endpoint = SignCertificateRequest {
            mount: self.pki.mount.clone(),
            role: self.pki.role.clone(),
            csr: Some(self.task.request.clone()),
            common_name: Some(common_name.into()),
            alt_names: comma_separated(&profile.dns_names),
            ip_sans: comma_separated(&profile.ip_addresses),
            uri_sans: comma_separated(&profile.uris),
            exclude_cn_from_sans: Some(true),
            ttl: Some(format!("{}s", self.task.life.as_secs().max(1))),
            ..SignCertificateRequest::default()
        };
        Ok(Request::from_endpoint("sign", &endpoint)?.not_repeatable())
    }
}

/// Looks a certificate up. Vault needs no policy for that, and the rules treat it as signing.
struct Lookup<'a> {
    pki: &'a PkiSource,
    serial_number: &'a [u8],
}

impl Operation for Lookup<'_> {
    type Answer = CertificateCheck;

    fn path(&self) -> String {
        sign_path(self.pki)
    }

    fn access(&self) -> Access {
        Access::Write
    }

    async fn run(&self, identity: &Identity) -> Result<CertificateCheck, Fault> {
        #[derive(Deserialize)]
        struct Stored {
            #[serde(default)]
            revocation_time: i64,
        }
        let bytes: Vec<_> = self.serial_number.chunks(1).map(hex).collect();
        let request = &Request::get("read-certificate", format!("{}/cert/{}", self.pki.mount, bytes.join("-")));
        with_mount(identity, &self.path(), |mount| async move {
            require_pki(&mount, self.pki)?;
            let response = identity.send_optional(request).await?;
            // A role with `no_store` keeps no record of a certificate.
            if response.is_absent() || response.is_denied() {
                return Ok(CertificateCheck::Valid);
            }
            response.check(request, &[])?;
            let is_revoked = response.data::<Stored>()?.revocation_time > 0;
            Ok(if is_revoked { CertificateCheck::Revoked } else { CertificateCheck::Valid })
        })
        .await
    }
}

fn sign_path(pki: &PkiSource) -> String {
    format!("{}/sign/{}", pki.mount, pki.role)
}

fn require_pki(found: &Mount, pki: &PkiSource) -> Result<(), Fault> {
    if found.engine == Engine::Pki && found.path.strip_suffix('/') == Some(&pki.mount) && !pki.role.contains('/') {
        return Ok(());
    }
    Err(Fault::stalled(Reason::WrongEngine, "mount is not where a PKI engine is mounted; correct it"))
}

/// `None` if there are no items.
fn comma_separated(items: impl IntoIterator<Item = impl Display>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { None } else { Some(items.join(",")) }
}

/// Returns the certificates in their order. Vault's `ca_chain` repeats the issuer, and may hold cross-signed ones.
fn chain(pems: &[String]) -> Result<Vec<Certificate>, Fault> {
    let mut all = Certificate::parse_all(pems.join("\n").as_bytes()).map_err(|_| malformed())?;
    all.dedup();
    Ok(all)
}
