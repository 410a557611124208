//! The sources that Vault serves: `vault`, `vaultFolder`, `vaultLease` and `vaultPki`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fetched, KvFolder, KvSecret, Location, RemoteIssuer, Role, SourceKind};
use crate::api::{SecretSourceSpec, crds::free_object, limits, validate::Checker};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct VaultSource {
    /// The path of the secret, as you would give it to `vault kv get`, such as secret/apps/db.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(deserialize_with = "crate::api::vault_path::trimmed")]
    pub path: String,
    /// The version of a KV v2 secret to read. Default: the newest version.
    #[schemars(range(min = 1))]
    pub version: Option<u32>,
    /// If true, it is not an error when the secret does not exist or is deleted. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

impl SourceKind for VaultSource {
    fn role(&self) -> Role<'_> {
        Role::Fetched(Fetched::Remote(Location::Vault(KvSecret { path: self.path.clone(), version: self.version })))
    }

    fn describe(&self) -> String {
        match self.version {
            Some(version) => format!("Vault {}, version {version}", self.path),
            None => format!("Vault {}", self.path),
        }
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.vault_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.path(Some(&self.path), format_args!("{at}.path"));
        check.need(self.version != Some(0), format_args!("{at}.version"), "must be at least 1");
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FolderSource {
    /// The path of the folder, as you would give it to `vault kv list`, such as secret/apps.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(deserialize_with = "crate::api::vault_path::trimmed")]
    pub path: String,
    /// If true, it is not an error when the folder holds no secret. The source then has no fields. Default: false.
    pub optional: Option<bool>,
}

impl SourceKind for FolderSource {
    fn role(&self) -> Role<'_> {
        Role::Fetched(Fetched::Remote(Location::VaultFolder(KvFolder { path: self.path.clone() })))
    }

    fn describe(&self) -> String {
        format!("Vault folder {}", self.path)
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.vault_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.path(Some(&self.path), format_args!("{at}.path"));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LeaseSource {
    /// The Vault path that issues the credentials, such as database/creds/app.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(deserialize_with = "crate::api::vault_path::trimmed")]
    pub path: String,
    /// Parameters that the controller sends to Vault as the JSON body of a POST request. By default, it sends a GET request.
    #[schemars(schema_with = "free_object")]
    #[serde(default)]
    pub parameters: Option<BTreeMap<String, serde_json::Value>>,
}

impl LeaseSource {
    /// The parameters as JSON, if there are any.
    pub fn body(&self) -> Option<String> {
        self.parameters.as_ref().map(|parameters| serde_json::json!(parameters).to_string())
    }
}

impl SourceKind for LeaseSource {
    fn role(&self) -> Role<'_> {
        Role::Leased(self)
    }

    fn describe(&self) -> String {
        format!("Vault lease {}", self.path)
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.vault_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.path(Some(&self.path), format_args!("{at}.path"));
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PkiSource {
    /// The path at which the PKI engine is mounted in Vault, such as pki.
    #[schemars(length(min = 1, max = limits::PATH_BYTES))]
    #[serde(deserialize_with = "crate::api::vault_path::trimmed")]
    pub mount: String,
    /// The name of the PKI role that signs the certificates.
    #[schemars(length(min = 1, max = 253))]
    pub role: String,
}

impl SourceKind for PkiSource {
    fn role(&self) -> Role<'_> {
        Role::RemoteIssuer(RemoteIssuer::Vault(self.clone()))
    }

    fn describe(&self) -> String {
        format!("Vault PKI {}, role {}", self.mount, self.role)
    }

    fn connection<'s>(&self, spec: &'s SecretSourceSpec) -> Option<&'s str> {
        Some(spec.vault_connection())
    }

    fn validate(&self, check: &mut Checker, _: &str, at: &str) {
        check.path(Some(&self.mount), format_args!("{at}.mount"));
        check.path(Some(&format!("sign/{}", self.role)), format_args!("{at}.role"));
        check.need(!self.role.contains('/'), format_args!("{at}.role"), "must not contain a slash");
    }
}
