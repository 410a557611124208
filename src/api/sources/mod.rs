//! The kinds of source. Each has a file that says which [`Role`] it plays and which rules it must keep.

mod aws;
mod cluster_issuer;
mod config_map;
mod key;
mod location;
mod password;
mod public_roots;
mod role;
mod secret;
mod sops;
mod vault;
mod x509;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

pub use self::{
    aws::*, cluster_issuer::*, config_map::*, key::*, location::*, password::*, public_roots::*, role::*, secret::*,
    sops::*, vault::*, x509::*,
};
use super::{SecretSourceSpec, crds::exactly_one_of, validate::Checker};

/// Where values come from. Exactly one kind is set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumIter, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[schemars(transform = exactly_one_of)]
pub enum Source {
    /// A secret in a Vault KV engine, version 1 or 2. Its fields are its keys.
    Vault(VaultSource),
    /// Every secret below a path of a Vault KV engine. Its fields are <relative path>/<key>.
    VaultFolder(FolderSource),
    /// Leased credentials from a Vault secrets engine, renewed and replaced in time.
    VaultLease(LeaseSource),
    /// A Vault PKI role, as the issuer of certificates whose keys are made in the cluster.
    VaultPki(PkiSource),
    /// A secret in AWS Secrets Manager. Its fields are the keys of a JSON object, or else value.
    AwsSecret(AwsSecretSource),
    /// Parameters in AWS Systems Manager. Field: value; with path, the relative names.
    AwsParameter(AwsParameterSource),
    /// A file that SOPS has encrypted. Its fields are its top-level keys; that of a binary file is data.
    Sops(SopsSource),
    /// The issuer of a ClusterSecretSource, as the issuer of certificates whose keys are made here. Field: ca.crt.
    ClusterIssuer(ClusterIssuerRef),
    /// Another Secret. Its fields are its keys.
    Secret(SecretRef),
    /// A ConfigMap. Its fields are its keys. As a bundle, it is every certificate in them.
    ConfigMap(ConfigMapRef),
    /// The roots that the system of the controller's Pod trusts. Field: ca.crt.
    PublicRoots(PublicRoots),
    /// A random value, generated once. Fields: value, previous.
    Password(PasswordSource),
    /// A key pair, generated once. Fields: private, public.
    Key(KeySource),
    /// A certificate authority. Fields: ca.crt, tls.crt, tls.key.
    Ca(CaSource),
    /// A leaf certificate. Fields: tls.crt, tls.key, ca.crt.
    Certificate(CertificateSource),
}

/// What the settings of each kind of source must say about themselves.
pub trait SourceKind {
    fn role(&self) -> Role<'_>;

    /// Where it comes from, in a few words, for the command line.
    fn describe(&self) -> String;

    /// The name of the connection that it is read through, if it has one.
    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str>;

    /// Notes each broken rule of the source called `name`. `at` is the path to these settings in the spec.
    fn validate(&self, check: &mut Checker, name: &str, at: &str);
}

impl Source {
    pub fn kind(&self) -> &dyn SourceKind {
        match self {
            Self::Vault(kind) => kind,
            Self::VaultFolder(kind) => kind,
            Self::VaultLease(kind) => kind,
            Self::VaultPki(kind) => kind,
            Self::AwsSecret(kind) => kind,
            Self::AwsParameter(kind) => kind,
            Self::Sops(kind) => kind,
            Self::ClusterIssuer(kind) => kind,
            Self::Secret(kind) => kind,
            Self::ConfigMap(kind) => kind,
            Self::PublicRoots(kind) => kind,
            Self::Password(kind) => kind,
            Self::Key(kind) => kind,
            Self::Ca(kind) => kind,
            Self::Certificate(kind) => kind,
        }
    }

    /// Whether it has no fields, and no fault, while its values are not there.
    pub fn is_optional(&self) -> bool {
        let optional = match self {
            Self::Vault(kind) => kind.optional,
            Self::VaultFolder(kind) => kind.optional,
            Self::AwsSecret(kind) => kind.optional,
            Self::AwsParameter(kind) => kind.optional,
            Self::Sops(kind) => kind.optional,
            Self::Secret(kind) => kind.optional,
            Self::ConfigMap(kind) => kind.optional,
            Self::VaultLease(_)
            | Self::VaultPki(_)
            | Self::ClusterIssuer(_)
            | Self::PublicRoots(_)
            | Self::Password(_)
            | Self::Key(_)
            | Self::Ca(_)
            | Self::Certificate(_) => None,
        };
        optional == Some(true)
    }

    /// As a spec spells it, such as `vaultPki`.
    pub fn kind_name(&self) -> &'static str {
        self.into()
    }

    pub fn role(&self) -> Role<'_> {
        self.kind().role()
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn the_reference_describes_each_kind() {
        let reference =
            std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/sources.md")).unwrap();
        for source in Source::iter() {
            let name = format!("`{}`", source.kind_name());
            let mut first_cells = reference.lines().filter_map(|line| line.strip_prefix("| ")?.split(" | ").next());
            assert!(
                first_cells.any(|cell| cell.contains(&name)),
                "no table in docs/reference/sources.md has a row for {name}"
            );
        }
    }
}
