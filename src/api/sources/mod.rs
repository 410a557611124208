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

/// One source of values. Set exactly one kind of source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, EnumIter, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
#[schemars(transform = exactly_one_of)]
pub enum Source {
    /// Reads a secret from a Vault KV engine of version 1 or 2. Each key of the secret is a field.
    Vault(VaultSource),
    /// Reads every secret below a path of a Vault KV engine. Each key of each secret is a field, named `<relative path>/<key>`.
    VaultFolder(FolderSource),
    /// Gets short-lived credentials from a Vault secrets engine. The controller renews or replaces them before they expire.
    VaultLease(LeaseSource),
    /// A Vault PKI role that a certificate source can name as its issuer. The certificate's private key is generated in the cluster. The only field is ca.crt.
    VaultPki(PkiSource),
    /// Reads a secret from AWS Secrets Manager. If the secret is a JSON object, each of its keys is a field. Otherwise the only field is named value.
    AwsSecret(AwsSecretSource),
    /// Reads parameters from AWS Systems Manager. With name, the only field is named value. With path, each parameter is a field, named relative to the path.
    AwsParameter(AwsParameterSource),
    /// Decrypts a SOPS file. Each top-level key of the file is a field. A binary file has one field, named data.
    Sops(SopsSource),
    /// The shared CA of a ClusterSecretSource, which a certificate source can name as its issuer. The certificate's private key is generated for this namespace alone. The only field is ca.crt.
    ClusterIssuer(ClusterIssuerRef),
    /// Reads another Secret. Each of its keys is a field.
    Secret(SecretRef),
    /// Reads a ConfigMap. Each of its keys is a field. When you use it in caBundles, it gives the certificates from all its keys.
    ConfigMap(ConfigMapRef),
    /// The public root certificates that the controller's own Pod trusts. The only field is ca.crt.
    PublicRoots(PublicRoots),
    /// Generates a random value once and keeps it. The field named value holds it, and the field named previous holds the value from before the last rotation.
    Password(PasswordSource),
    /// Generates a key pair once and keeps it. The fields are named private and public.
    Key(KeySource),
    /// Generates a certificate authority (CA), and replaces it before it expires. The fields are ca.crt (the roots to trust), tls.crt and tls.key.
    Ca(CaSource),
    /// Generates a certificate for a server or a client, and renews it before it expires. The fields are tls.crt, tls.key and ca.crt (the roots to trust).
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
